"""Whether the fit allowed for what the data show: relatives, ancestry, a polygenic background, a skewed trait."""

import math

from priorzoo.diagnostics.findings import option
from priorzoo.diagnostics.verdict import Check
from priorzoo.inference.results.fit import Fit

DECISIVE = math.log(1000)  # a log Bayes factor. Signals too faint to place can give one of a hundred.


def check_structure(fit: Fit) -> Check:
    own, kinship = (fit.summary["structure"].get(name, {}) for name in ("background", "kinship"))
    parts = [
        (own, "a polygenic background, relatives or ancestry"),
        (kinship, "relatives or ancestry, by the kinship of the rest of the genome"),
    ]
    shown = [
        f"{what} (heritability {part['heritability']:.2g}, log Bayes factor {part['log_bayes_factor']:.0f})"
        for part, what in parts
        if part and not part["modelled"] and part.get("log_bayes_factor", 0) > DECISIVE
    ]
    if shown:
        finding = f"The data show {', and '.join(shown)}. The prior has no place for that, and can take it for signals."
        advice = "Use the default prior, mixed, or give a point-mass prior the setting background=true."
        return Check("structure", "problem", finding, advice)

    findings = []
    if heritability := fit.summary.get("background_heritability"):
        ends = "{mean:.2g} ({lower:.2g} to {upper:.2g})".format(**heritability)
        chance = float(fit.draws_of("posterior")["has_background"].mean())
        findings.append(f"A polygenic background has a probability of {chance:.2f}, and a heritability of {ends}.")
    else:
        findings.append("The prior is polygenic." if own["modelled"] else "The data show no polygenic background.")
    if kinship.get("variance"):
        source = (
            "the given matrix" if kinship["source"] == "matrix" else f"{kinship['variants']:,} variants of the file"
        )
        findings.append(f"Kinship from {source} is allowed for, with a heritability of {kinship['heritability']:.2g}.")
    elif kinship:
        findings.append("The trait shows no clear sign of following the samples' kinship.")
    if left_out := fit.summary["prediction_leaves_out"]:
        findings.append(f"Predictions and weights leave out {' and '.join(left_out)}.")
    if axes := next((part["axes"] for part in (own, kinship) if part.get("modelled") and "axes" in part), None):
        findings.append(f"The study is so large that {axes} leading axes stand for its kinship.")
        advice = "Those hold ancestry and large families, but neither pairs of relatives nor most of a polygenic trait."
        advice += f" Remove close relatives, or fit one chromosome with an offset ({option(fit, 'offset')})."
        return Check("structure", "note", " ".join(findings), advice)
    return Check("structure", "ok", " ".join(findings))


def check_transform(fit: Fit) -> Check:
    finding = (
        "The trait is too far from normal for the rarest variants (skewness {skewness:.2g}, excess kurtosis "
        "{kurtosis:.2g}), so its normal scores were fitted, and effects are on that scale. Predictions are not. "
        "Sample {farthest_sample} is the farthest out, at {farthest_value:.4g}."
    ).format(**fit.summary["data"]["trait"]["before_transform"])
    return Check("transform", "note", finding, "Check that the extreme values are real.")
