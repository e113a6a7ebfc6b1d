"""A fit in the layouts that the original TORUS program prints, which DAP-G, SuSiE and users' scripts read."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from priorzoo.inference.torus.result import TorusFit


def progress(fit: TorusFit) -> Iterator[str]:
    """The counts and the iterations, for standard error."""
    pairs, likelihood = fit.likelihood.pairs, fit.likelihood
    yield f"Read in {len(pairs.locus_names)} loci, {len(pairs)} locus-SNP pairs ... \n"
    yield "  Iter          loglik          Intercept    " + "".join(f"{label}\t" for label in fit.labels[1:]) + "\n"
    for number, (log_likelihood, coefficients, weights) in enumerate(fit.path.trace, start=1):
        values = [*likelihood.design.uncentre @ coefficients]
        if likelihood.learns_weights and pairs.z is None:
            values += list(weights)
        yield f"{number:4d}        {log_likelihood:10.3f}        " + "".join(f"{x:9.3f}  " for x in values) + "\n"


def estimates(fit: TorusFit, null_proportion: float | None = None) -> Iterator[str]:
    """The output of -est."""
    yield "\n"
    for label, estimate, lower, upper in zip(fit.labels, fit.coefficients, *fit.limits, strict=True):
        yield f"{label:>25}  {estimate:9.3f}     {lower:9.3f}  {upper:9.3f}\n"
    if fit.likelihood.learns_weights:
        points = zip(fit.likelihood.grid, fit.path.posterior.weights, strict=True)
        yield "\n\n"
        if fit.likelihood.pairs.z is None:
            yield from (f"{'grid_weight':>25} {number:3d}   {weight:9.3e}\n" for number, weight in points)
        else:
            yield f"{'Effect size (phi)':>28}  {'Weight':>9}\n"
            yield from (f"{'':16}{size:9.3e}       {weight:9.3e}\n" for size, weight in points)
    if null_proportion is not None:
        yield f"\nfixed_pi0  {null_proportion:.3f}  log10_likelihood  {fit.log_likelihood / np.log(10):.3f}\n"


def with_previous_weights(fit: TorusFit) -> TorusFit:
    """The fit with the grid weights from before their last update, which the original's -qtl uses without -est."""
    if not fit.likelihood.learns_weights or len(fit.path.trace) < 2:
        return fit
    posterior = fit.likelihood.posterior(fit.path.posterior.coefficients, fit.path.trace[-2].weights)
    return replace(fit, path=fit.path._replace(posterior=posterior))


def locus_calls(fit: TorusFit, fdr: float, lead_variants: bool) -> Iterator[str]:
    """The output of -qtl."""
    for rank, (locus, _, null, level, lead) in enumerate(fit.table("loci").iter_rows(), start=1):
        yield f"{rank:5d}  {locus:>20}    {null:9.3e}    {level <= fdr:d}" + (
            f"\t{lead:>20}\n" if lead_variants else "\n"
        )


def prior_files(fit: TorusFit, by_evidence: bool) -> Iterator[tuple[str, str]]:
    """The name and text of each file of -dump_prior."""
    for locus, _, variants, priors in _loci(fit, False, by_evidence):
        # A slash in a locus's name must not lead out of the folder.
        name = locus.replace("/", "%2F").replace("\\", "%5C").replace("\0", "%00")
        yield f"{name}.prior", "".join(map("{}  {}\n".format, variants, priors))


def pips(fit: TorusFit, ranked: bool, by_evidence: bool) -> Iterator[str]:
    """The file of -dump_pip, a locus at a time."""
    for locus, rows, variants, priors in _loci(fit, ranked, by_evidence):
        values = zip(variants, fit.pips[rows].tolist(), priors, strict=True)
        yield "".join([f"{variant}\t{locus}\t{pip:.4e}\t{prior}\n" for variant, pip, prior in values])


def grid_posteriors(fit: TorusFit, ranked: bool) -> Iterator[str]:
    """The file of -dump_wv."""
    joint = fit.likelihood.grid_posterior(fit.path.posterior)
    for locus in fit.locus_ranking if ranked else range(len(joint)):
        name, size = fit.likelihood.pairs.locus_names[locus], len(fit.locus_rows[locus])
        yield f"{name}\t{size}\t\t{joint[locus].sum():.3e}\t\t" + "\t".join(f"{x:.3e}" for x in joint[locus]) + "\n"


def _loci(fit: TorusFit, ranked: bool, by_evidence: bool) -> Iterator[tuple[str, np.ndarray, list[str], list[str]]]:
    """Each locus's name, rows, variants and printed priors."""
    pairs = fit.likelihood.pairs
    for locus in fit.locus_ranking if ranked else range(len(pairs.locus_names)):
        rows = fit.locus_rows[locus]
        if by_evidence:
            rows = rows[np.argsort(-fit.log_bayes_factors[rows], kind="stable")]
        priors = fit.pair_priors[rows].tolist()
        printed = {prior: f"{prior:.4e}" for prior in set(priors)}
        yield pairs.locus_names[locus], rows, pairs.variant.gather(rows).to_list(), [printed[x] for x in priors]
