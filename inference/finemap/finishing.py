"""What every fit of one trait gains once it is labelled: its findings, and its own form for summary statistics."""

from dataclasses import replace
from functools import partial

import numpy as np

from priorzoo.inference.finemap.credible import candidates_of
from priorzoo.inference.finemap.if_included import effects_if_included, with_effects
from priorzoo.inference.finemap.missing_leads import MissingLeads, find_missing_leads, merge_proxies
from priorzoo.inference.finemap.unresolved import find_unresolved
from priorzoo.inference.kernels.design import Design
from priorzoo.inference.results.fit import Fit
from priorzoo.inference.results.inflation import genomic_inflation
from priorzoo.inference.results.odds_ratios import Risks, with_odds_ratios
from priorzoo.inference.results.scales import effect_scale, marginal_effect_scale
from priorzoo.inference.results.signals import Correlations, count_signals, find_signals, follow_sets, leads_of_sets
from priorzoo.inference.results.summary import interval
from priorzoo.inference.square_root import gram_of, is_kept
from priorzoo.inputs.data import Data
from priorzoo.inputs.genotypes import block_slices
from priorzoo.inputs.machine.threads import map_blocks
from priorzoo.inputs.summary.data import SET_ASIDE, SummaryData

MOST_PLOTTED_SETS = 12
BY_SAMPLE = ["observed_data", "log_likelihood", "linear_predictor"]


def finish(fit: Fit, data: Data, design: Design) -> Fit:
    """With its odds ratios, signals, credible sets and unresolved associations, and the figures to quote."""
    if isinstance(data, SummaryData):
        fit = _for_summary(fit, data)
    risks = Risks.of(data, fit.draws, fit.variants) if data.binary else None
    if risks:
        variants = with_odds_ratios(fit.variants, fit.draws_of("posterior"), risks)
        fit = replace(fit, tables=fit.tables | {"variants": variants})
    if "models" in fit.draws:
        has_gram = fit.summary["method"] == "locus" and is_kept(design)
        fit = _with_signals(fit, data, partial(_correlations, data, design, has_gram=has_gram), risks)
    scales = {"effect_scale": effect_scale(fit.summary), "marginal_effect_scale": marginal_effect_scale(fit.summary)}
    return replace(fit, summary=fit.summary | scales | genomic_inflation(fit.marginal))


def _with_signals(fit: Fit, data: Data, correlations: Correlations, risks: Risks | None) -> Fit:
    """The three tables, the LD from which other sets can be built, and the LD of the sets' leads, for plots."""
    ppi, models = fit.variants["ppi"].to_numpy(), fit.draws_of("models")
    candidates, (missing, set_aside) = candidates_of(ppi), _unused_scores(fit, data)
    ld = np.abs(correlations(candidates, candidates)).clip(max=1)
    details = fit.details.assign(ld_variant=("ld_row", candidates), ld=(("ld_row", "ld_column"), ld))
    if len(missing.table):
        details["withheld"] = ("withheld_row", np.flatnonzero(missing.nearby >= 0))
    sets = replace(fit, details=details).credible_sets()
    first = leads_of_sets(sets)

    leads = follow_sets(merge_proxies(details["cluster_lead"].values, missing.nearby, ppi), sets, correlations)
    signals = find_signals(fit.variants, models["variant_index"].values, leads, first)
    effects = effects_if_included(models, leads, sets.index.to_numpy(), candidates, risks)
    details = details.assign({name: ("ld_row", column.to_numpy()) for name, column in effects.items()})
    details = details.assign(
        cluster_lead=("variant", leads),
        signal_lead=("signal", signals.index.to_numpy()),
        lead_ld=(("set", "variant"), correlations(first[:MOST_PLOTTED_SETS], np.arange(data.num_variants))),
    )
    fit = replace(fit, details=details)
    tables = {
        "signals": signals.reset_index(drop=True),
        "credible_sets": with_effects(sets, fit.variants, details).reset_index(drop=True),
        "unresolved": find_unresolved(fit, sets, missing, set_aside, correlations),
    }
    counts = count_signals(tables) | {"unresolved": len(tables["unresolved"])}
    return replace(fit, summary=fit.summary | {"signals": counts}, tables=fit.tables | tables)


def _unused_scores(fit: Fit, data: Data) -> tuple[MissingLeads, np.ndarray]:
    """The leads that the model lacks, and which of its own variants (variant,) had their z set aside."""
    z, set_aside = fit.marginal["z"].to_numpy(), np.zeros(data.num_variants, bool)
    left_out = fit.variants[:0].assign(z=0.0, reason="")
    if isinstance(data, SummaryData):
        # A variant whose z is set aside stays a candidate, so it is not missing.
        is_candidate = data.left_out["reason"] == SET_ASIDE
        left_out, keys = data.left_out[~is_candidate], ["variant", "z"]
        set_aside = fit.marginal.set_index(keys).index.isin(data.left_out[is_candidate].set_index(keys).index)
    return find_missing_leads(left_out, fit.variants, np.where(set_aside, 0, z)), set_aside


def _correlations(data: Data, design: Design, rows: np.ndarray, columns: np.ndarray, has_gram: bool) -> np.ndarray:
    """(row, column), with the covariates projected out, from whatever is at hand."""
    if not (len(rows) and len(columns)):
        return np.empty((len(rows), len(columns)), np.float32)
    if isinstance(data, SummaryData):
        return data.correlations[np.ix_(rows, columns)]
    if has_gram:
        spreads = np.sqrt(design.norms, dtype=np.float32)
        products = gram_of(design).take(rows, 0).take(columns, 1).astype(np.float32)
        return products / spreads[rows, None] / spreads[columns]

    def unit(variants: np.ndarray) -> np.ndarray:
        return (design.dense(variants) / np.sqrt(design.norms[variants, None])).astype(np.float32)

    left = np.empty((len(rows), data.num_samples), np.float32)
    for block in block_slices(data.num_samples, len(rows)):
        left[block] = unit(rows[block])
    if rows is columns:
        return left @ left.T
    blocks = block_slices(data.num_samples, len(columns))
    return np.hstack(list(map_blocks(lambda block: left @ unit(columns[block]).T, blocks)))


def _for_summary(fit: Fit, data: SummaryData) -> Fit:
    # The rows of a square-root design are not samples, so nothing may be read from them one by one.
    draws, summary = fit.draws.drop_nodes(BY_SAMPLE), fit.summary
    if data.known_sigma:
        # Sigma then stands for the trait's whole spread and the error of the LD, not for what the variants leave.
        relative = draws["posterior"]["pve"] / (1 - draws["posterior"]["pve"])
        draws["posterior"]["pve"] = (relative * (data.known_sigma / data.trait_scale) ** 2).clip(max=1)
        summary = summary | {"pve": interval(draws["posterior"]["pve"])}
    details = fit.details.assign(mean=("variant", data.means), intercept=0 * fit.details["intercept"])
    return Fit(summary, fit.tables | {"marginal": data.marginal, "suspects": data.suspects}, draws, details, fit.layout)
