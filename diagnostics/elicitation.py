"""Prior predictive summaries and plots, for choosing a prior before the trait is seen."""

from dataclasses import dataclass
from functools import partial

import jax
import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from priorzoo.diagnostics.findings import QUANTITIES
from priorzoo.inference.fitting import match_prior
from priorzoo.inference.kernels.compiling import numerics, random_key
from priorzoo.inference.setup import describe_variants
from priorzoo.inputs.data import Data
from priorzoo.inputs.errors import InputError
from priorzoo.models.predictive import KAPPA_BINS, draw_summaries
from priorzoo.models.predictors import Predictors
from priorzoo.models.prior import Prior

COLOUR = "#1f4e8c"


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
            edges = np.linspace(0, 1, 26)
            if name != "pve":
                edges = np.unique(np.floor(np.geomspace(1, 2 + values.max(), 30))) - 1
                axes.set_xscale("symlog", linthresh=1)
            axes.stairs(np.histogram(values, edges)[0] / len(values), edges, fill=True, color=COLOUR)
            axes.set(xlabel=QUANTITIES[str(name)], ylabel="Prior probability", xlim=(0, edges[-1]))
        if self.kappa is not None:
            panels[-1].stairs(self.kappa, np.linspace(0, 1, KAPPA_BINS + 1), fill=True, color=COLOUR)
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
        prior, keys = prior.completed(predictors), jax.random.split(random_key(np.random.SeedSequence(seed)), draws)
        found = jax.device_get(jax.lax.map(partial(draw_summaries, prior, jax.device_put(predictors)), keys))
    allowed, kappa = found.pop("allowed"), found.pop("kappa", None)
    if not allowed.any():
        raise InputError(f"None of {draws:,} draws from {prior!r} is within its own limits.")
    if kappa is not None:
        middles = pd.Index((np.arange(KAPPA_BINS) + 0.5) / KAPPA_BINS, name="kappa")
        kappa = pd.Series(kappa[allowed].mean(axis=0) * KAPPA_BINS, middles, name="density")
    table = pd.DataFrame({name: found[name][allowed] for name in QUANTITIES if name in found})
    return PriorPredictive(prior, table, kappa)
