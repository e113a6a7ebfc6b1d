"""Bayesian variable selection for genetics. Names are imported on first use, so that commands start quickly."""

from importlib import import_module
from typing import Any

_HOMES = {
    "inputs.data": ["Data"],
    "inputs.errors": ["InputError"],
    "inputs.files.load": ["load"],
    "inputs.selection.loci": ["GenomeStatistics"],
    "inputs.simulate": ["simulate"],
    "inputs.simulate.worlds": ["World", "simulate_world"],
    "inputs.summary.data": ["SummaryData"],
    "models.background": ["Background"],
    "models.global_local": ["GlobalLocal"],
    "models.horseshoes": [
        "CoDataHorseshoe",
        "GroupedHorseshoe",
        "HierarchicalGroupedHorseshoe",
        "Horseshoe",
        "HorseshoePlus",
        "RegularisedHorseshoe",
    ],
    "models.inclusion": ["CoData", "Inclusion", "LogUniform", "UniformSize"],
    "models.many_traits.hotspots": [
        "Hotspot",
        "Independent",
        "MultiHorseshoe",
        "Multiplicative",
        "SharedBeta",
        "SpikeBeta",
    ],
    "models.many_traits.tissues": ["Covariances", "CrossTissue", "RowSpikeSlab"],
    "models.many_traits.zoo": ["MANY_TRAIT_PRIORS"],
    "inference.many_traits.gibbs.patterns": ["learn_covariances"],
    "models.prior": ["Prior", "ScaleMixture", "TwoGroup"],
    "models.scale_mixtures": [
        "GroupLasso",
        "Lasso",
        "NormalBetaPrime",
        "R2D2",
        "Ridge",
        "StrawdermanBerger",
        "StudentT",
    ],
    "models.settings": ["hyper"],
    "models.two_group": ["CoDataSpikeSlab", "GPrior", "Mixed", "PVE", "SpikeSlab"],
    "models.wide_spikes": ["BSLMM", "GroupSpikeSlab", "SSVS", "SpikeSlabLasso", "SpikeSlabT"],
    "models.zoo": ["PRIORS"],
    "inference.fitting": ["fit"],
    "inference.finemap.fitting": ["finemap"],
    "inference.finemap.priors": ["AtMost"],
    "inference.finemap.many.genome": ["finemap_genome"],
    "inference.results.fit": ["Fit", "open_fit"],
    "diagnostics.elicitation": ["PriorPredictive", "prior_predictive"],
    "diagnostics.calibration.local_fdr": ["local_fdr"],
    "diagnostics.calibration.probabilities": ["fdr_calibration", "ppi_calibration"],
    "diagnostics.calibration.ranks": ["simulation_ranks"],
    "diagnostics.reports.fit": ["report"],
    "diagnostics.checks.diagnosis": ["diagnose"],
    "diagnostics.checks.kfold": ["kfold"],
    "diagnostics.verdict": ["Verdict"],
    "inference.torus.exact": ["ExactTorus", "torus_exact"],
    "inference.torus.fit": ["torus"],
    "inference.torus.result": ["TorusFit"],
    "inputs.torus.cis": ["scan_cis"],
    "inputs.torus.simulate": ["simulate_loci"],
    "diagnostics.reports.torus": ["save_torus"],
    "studies.comparison": ["Comparison", "compare"],
}
_MODULES = {name: module for module, names in _HOMES.items() for name in names}
__all__ = sorted(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'priorzoo' has no attribute {name!r}")
    return getattr(import_module(f"priorzoo.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
