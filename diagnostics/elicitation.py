"""Prior predictive summaries and plots, for choosing a prior before the trait is seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from priorzoo.diagnostics.findings import QUANTITIES
from priorzoo.diagnostics.plots.prior import draw_distribution
from priorzoo.diagnostics.style import BLUE
from priorzoo.inference.fitting import match_prior
from priorzoo.inference.kernels.compiling import numerics
from priorzoo.inference.results.prior_record import simulate_prior
from priorzoo.inference.setup import describe_variants
from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.models.predictive import KAPPA_BINS
from priorzoo.models.predictors import Predictors
from priorzoo.models.prior import Prior


@dataclass(frozen=True, eq=False)
class PriorPredictive:
    """`draws` of the PVE, model size and m_eff, and the density of a variant's shrinkage factor `kappa`."""

    prior: Prior
    draws: pd.DataFrame
    kappa: pd.Series | None

    def summary(self) -> pd.DataFrame:
        return self.draws.describe(percentiles=[0.05, 0.5, 0.95]).T[["mean", "5%", "50%", "95%"]]

    def plot(self) -> Figure:
        count = self.draws.shape[1] + (self.kappa is not None)
        figure = Figure(figsize=(3.2 * count, 3), layout="constrained")
        panels = figure.subplots(1, count, squeeze=False)[0]
        for axes, (name, values) in zip(panels, self.draws.items(), strict=False):
            draw_distribution(axes, str(name), values.to_numpy(), values.max(), fill=True, color=BLUE)
            axes.set_ylabel("Prior probability")
        if self.kappa is not None:
            panels[-1].stairs(self.kappa, np.linspace(0, 1, KAPPA_BINS + 1), fill=True, color=BLUE)
            panels[-1].set(xlabel="κ: 0 is unshrunk, 1 is shrunk away", ylabel="Density", yscale="log")
        for axes in panels:
            axes.spines[["top", "right"]].set_visible(False)
        return figure


def prior_predictive(
    prior: Prior | str, study: Data | tuple[int, int], *, draws: int = 2000, seed: int = 0
) -> PriorPredictive:
    """Simulate from a prior, for a study or for its numbers of samples and variants. The trait is not used."""
    if isinstance(study, Data):
        prior, predictors = match_prior(prior, study), describe_variants(study)
    elif np.shape(study) == (2,) and min(study) >= 1:
        prior, predictors = match_prior(prior, None), Predictors.of(int(study[0]), np.ones(int(study[1])))
    else:
        raise InputError(f"The study must be a Data, or its numbers of samples and variants, not {study!r}.")
    with numerics():
        prior = prior.completed(predictors)
        found = simulate_prior(prior, predictors, draws, seed, kappa=True)
    kappa = found.pop("kappa", None)
    if not len(found["pve"]):
        raise InputError(f"None of {draws:,} draws from {prior!r} is within its own limits.")
    if kappa is not None:
        middles = pd.Index((np.arange(KAPPA_BINS) + 0.5) / KAPPA_BINS, name="kappa")
        kappa = pd.Series(kappa.mean(axis=0) * KAPPA_BINS, middles, name="density")
    table = pd.DataFrame({name: found[name] for name in QUANTITIES if name in found})
    return PriorPredictive(prior, table, kappa)
