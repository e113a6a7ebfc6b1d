"""A paragraph of methods for a paper, its references, and the way to repeat the fit."""

import re
import shlex
from dataclasses import dataclass, field
from typing import Any

REFERENCES = {
    "Albert and Chib 1993": ("Bayesian analysis of binary and polychotomous response data.", "JASA 88:669."),
    "Hoffman and Gelman 2014": (
        "The No-U-Turn sampler: adaptively setting path lengths in Hamiltonian Monte Carlo.",
        "J Mach Learn Res 15:1593.",
    ),
    "Kallioinen et al. 2024": (
        "Detecting and diagnosing prior and likelihood sensitivity with power-scaling.",
        "Stat Comput 34:57.",
    ),
    "Kang et al. 2010": (
        "Variance component model to account for sample structure in genome-wide association studies.",
        "Nat Genet 42:348.",
    ),
    "Martin et al. 2026": (
        "ArviZ: a modular and flexible library for exploratory analysis of Bayesian models.",
        "J Open Source Softw 11:9889.",
    ),
    "Newton et al. 2004": (
        "Detecting differential gene expression with a semiparametric hierarchical mixture method.",
        "Biostatistics 5:155.",
    ),
    "Phan et al. 2019": (
        "Composable effects for flexible and accelerated probabilistic programming in NumPyro.",
        "arXiv:1912.11554.",
    ),
    "Vehtari et al. 2017": (
        "Practical Bayesian model evaluation using leave-one-out cross-validation and WAIC.",
        "Stat Comput 27:1413.",
    ),
    "Vehtari et al. 2021": (
        "Rank-normalization, folding, and localization: an improved R-hat for assessing convergence of MCMC.",
        "Bayesian Anal 16:667.",
    ),
    "Wen 2016": (
        "Molecular QTL discovery incorporating genomic annotations using Bayesian false discovery rate control.",
        "Ann Appl Stat 10:1619.",
    ),
}
SAMPLERS = {
    "gibbs": "Markov chain Monte Carlo",
    "locus": "Markov chain Monte Carlo",
    "nuts": "the No-U-Turn sampler (Hoffman and Gelman 2014)",
}
DEFAULTS = {
    "method": "gibbs",
    "chains": 4,
    "tolerance": 0.02,
    "standardize": True,
    "intercept": True,
    "max_steps": None,
    "transform": None,
}


@dataclass(frozen=True)
class Methods:
    sentences: list[str]
    command: str
    sources: list[str] = field(default_factory=list)

    @property
    def paragraph(self) -> str:
        return " ".join(self.sentences)

    @property
    def references(self) -> list[str]:
        cited = [f"{key}. {title} {place}" for key, (title, place) in REFERENCES.items() if key in self.paragraph]
        return sorted([*cited, *(f"{source}." for source in self.sources)], key=str.lower)


def describe_methods(summary: dict[str, Any], checks: set[str], has_ppis: bool) -> Methods:
    """Of a fit with this summary, on which the named checks were run."""
    source = summary["prior"]["source"]
    sources = source.split("; ") if source else []
    cited = f" ({'; '.join(each[: _end_of_year(each)] for each in sources)})" if sources else ""
    sentences = [
        _model(summary),
        f"The effects had the {summary['prior']['name']} prior{cited}, set as {summary['prior']['definition']}.",
        *_structure(summary),
        _inference(summary),
    ]
    if count := summary.get("noise_factors"):
        sentences.insert(1, f"Noise that the traits share was first removed by a {count}-factor model.")
    if has_ppis:
        sentences.append(
            "False discovery rates were estimated from posterior inclusion probabilities (Newton et al. 2004)."
        )
    if "finemap" in summary:
        sentences.append(
            f"Models had up to {summary['finemap']['max_signals']} variants. Each 95% credible set covers one signal, "
            "and no two of its variants have an absolute correlation under 0.5."
        )
    tests = {
        "sensitivity": "sensitivity to the prior by weighting the draws (Kallioinen et al. 2024)",
        "loo": "the model by posterior predictive checks and leave-one-out cross-validation (Vehtari et al. 2017)",
    }
    if run := [text for name, text in tests.items() if name in checks]:
        sentences.append(f"We assessed {', and '.join(run)}, with ArviZ (Martin et al. 2026).")
    return Methods(sentences, command_line(summary) or _python_call(summary), sources)


def command_line(summary: dict[str, Any]) -> str | None:
    return shlex.join(summary["command"]) if "command" in summary else None


def _end_of_year(source: str) -> int:
    found = re.search(r"\b(19|20)\d\d\b", source)
    return found.end() if found else len(source)


def _model(summary: dict[str, Any]) -> str:
    data = summary["data"]
    trait, samples, covariates = data["trait"], f"{data['samples']['kept']:,} samples", data["covariates"]["kept"]
    variants = f"{data['variants']['kept']:,} {'standardised ' * summary['standardize']}variants"
    variants += f" ({data['coding']} coding)" * (data["coding"] != "additive")
    regression = "probit regression (Albert and Chib 1993)" if trait["binary"] else "linear regression"
    if trait["binary"]:
        samples = f"{trait['cases']:,} cases and {trait['controls']:,} controls"
    if "ld" in data:
        ld = "a reference panel" if data["ld"]["source"] == "panel" else "a correlation matrix"
        samples = f"summary statistics of {samples}, with LD from {ld}"
    if covariates:
        samples += (
            f", adjusting for {', '.join(covariates) if len(covariates) <= 8 else f'{len(covariates)} covariates'}"
        )
    return (
        f"We fitted a Bayesian {regression} of {trait['name']} on {variants}, using {samples}, with priorzoo "
        f"{summary['versions']['priorzoo']}, which builds on NumPyro (Phan et al. 2019)."
    )


def _structure(summary: dict[str, Any]) -> list[str]:
    """What was done about relatives and a skewed trait, beyond the prior."""
    sentences, data, kinship = [], summary["data"], summary.get("structure", {}).get("kinship", {})
    if "transform" in data["trait"]:
        sentences.append("The trait was first replaced by its rank-based normal scores.")
    if kinship.get("variance"):
        source = "a given matrix" if kinship["source"] == "matrix" else f"{kinship['variants']:,} variants"
        sentences.append(
            f"A random effect with kinship from {source} allowed for relatedness, with its heritability fixed at the "
            f"estimate of {kinship['heritability']:.2g} (Kang et al. 2010)."
        )
    if "offset" in data:
        sentences.append("A polygenic prediction from the other chromosomes was a further covariate.")
    return sentences


def _inference(summary: dict[str, Any]) -> str:
    unfinished = " The fit did not converge." * (not summary["converged"])
    if summary["method"] == "exact":
        return "The posterior was computed by listing every model." + unfinished
    if summary["method"] == "variational":
        return "The posterior was approximated by annealed variational inference." + unfinished
    sentence = (
        f"The posterior was sampled by {SAMPLERS[summary['method']]}, in {summary['chains']} chains of "
        f"{summary['steps']:,} steps after warm-up (seed {summary['seed']})."
    )
    if not (mixing := summary["mixing"].values()):
        return sentence + unfinished
    rhat, ess = max(each["rhat"] for each in mixing), min(each["ess"] for each in mixing)
    return (
        f"{sentence} Over the global parameters, R-hat was at most {rhat:.3f} and the effective sample size at least "
        f"{ess:,.0f} (Vehtari et al. 2021).{unfinished}"
    )


def _python_call(summary: dict[str, Any]) -> str:
    options = {"seed": summary["seed"]}
    options |= {name: summary[name] for name, default in DEFAULTS.items() if summary.get(name, default) != default}
    if options.get("method") == "locus":
        del options["method"]
    elif summary.get("many_traits") or "max_signals" in summary["prior"]["python"]:
        options["method"] = summary["method"]
    if summary.get("known_sigma") and "ld" not in summary["data"]:
        options["sigma"] = summary["known_sigma"]
    prior, function = summary["prior"]["python"], "finemap" if "finemap" in summary else "fit"
    arguments = "".join(f", {name}={value!r}" for name, value in options.items())
    imports = "import numpyro.distributions as dist\n" * ("dist." in prior) + "import priorzoo as pz\n"
    return f"{imports}\nprior = {prior}\nfit = pz.{function}(data, prior{arguments})"
