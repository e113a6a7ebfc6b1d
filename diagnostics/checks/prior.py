"""Whether the prior and the data agree, and how far the findings move with the prior."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats
from scipy.special import ndtri, softmax

from priorzoo.diagnostics.findings import QUANTITIES, in_sentence
from priorzoo.diagnostics.verdict import Check, counted, listed
from priorzoo.inference.results.fit import Fit
from priorzoo.inference.results.signals import visits

LEAST_TAIL = 0.005
FEWEST_PRIOR_DRAWS = 150  # so that a posterior beyond all of them has a tail under LEAST_TAIL
LEFTOVER_LEVEL = 0.001  # over all variants
POWERS, ODDS_FACTORS = 2 ** np.linspace(-1, 1, 17), 2 ** np.linspace(-2, 2, 65)
LEAST_EFFECTIVE_SHARE = 0.2
LEAST_SPAN, LEAST_SIDE = 0.5, 0.25  # log-scale shares of a range, and of each side of it, that an "ok" must have tried
MOST_FOLLOWED = 50
SMALL_STEP = 1.01


def prior_table(fit: Fit) -> pd.DataFrame:
    """Medians, 95% ranges, and the chance that a prior draw exceeds a posterior one, with ties counting half."""
    rows = []
    for name in QUANTITIES:
        if name in fit.draws_of("prior") and name in fit.draws_of("posterior") and fit.draws_of("prior")[name].size:
            prior, posterior = (
                np.sort(fit.draws_of(group)[name].values, axis=None) for group in ("prior", "posterior")
            )
            below = np.mean([np.searchsorted(prior, posterior, side) for side in ("left", "right")])
            ranges = np.quantile(prior, [0.5, 0.025, 0.975]), np.quantile(posterior, [0.5, 0.025, 0.975])
            rows.append((name, *ranges[0], *ranges[1], 1 - (below + 0.5) / (len(prior) + 1)))
    ends = [f"{group}{end}" for group in ("prior", "posterior") for end in ("", "_lower", "_upper")]
    return pd.DataFrame(rows, columns=["quantity", *ends, "prior_above"])


def _span(lower: float, upper: float) -> str:
    return " to ".join(dict.fromkeys(f"{end:.3g}" for end in (lower, upper)))


def leftover_threshold(fit: Fit) -> float:
    return float(-ndtri(LEFTOVER_LEVEL / 2 / len(fit.variants)))


def check_prior(fit: Fit, table: pd.DataFrame) -> Check:
    """A prior that gives way has the posterior far in its tail. One that holds leaves effects in the residuals."""
    findings, fixes = [], []
    for row in table.itertuples() if fit.draws_of("prior").sizes["draw"] >= FEWEST_PRIOR_DRAWS else ():
        if not LEAST_TAIL < row.prior_above < 1 - LEAST_TAIL:
            higher = row.prior_above < 0.5
            findings.append(
                f"The data pull the {in_sentence(row.quantity)} {'up' if higher else 'down'} to {row.posterior:.3g}, "
                f"where the prior expects {_span(row.prior_lower, row.prior_upper)}."
            )
            what = ("less", "more") if row.quantity == "pve" else ("fewer", "more")
            fixes.append(f"{what[higher]} {'variance explained' if row.quantity == 'pve' else 'signals'}")
    z = fit.details["residual_z"].values
    if left := int(np.sum(abs(z) > leftover_threshold(fit))):
        worst = int(abs(z).argmax())
        findings.append(
            f"The residuals are still associated with {counted(left, 'variant')}, led by "
            f"{fit.variants['variant'].iloc[worst]} at z = {z[worst]:.1f}, so real effects are shrunk away."
        )
        fixes.append("more or larger effects")
    if not findings:
        finding = "The posterior lies within the prior's range, and no variant is associated with the residuals."
        return Check("prior", "ok", finding)
    advice = (
        f"Fit again with a prior that allows {' and '.join(dict.fromkeys(fixes))} (expected_signals, expected_pve), "
        "or one that learns them, such as pve."
    )
    if not fit.converged:
        return Check(
            "prior", "note", " ".join(findings), "Unfinished chains can cause this: look again once they converge."
        )
    return Check("prior", "problem", f"The prior conflicts with the data. {' '.join(findings)}", advice)


@dataclass(frozen=True, eq=False)
class Sensitivity:
    """Posterior means under nearby priors, by weighting the draws. Priors that too few draws speak for are left out.

    Attributes:
        by_power: rows for the powers of the hyperprior, if there is one (Kallioinen et al. 2024).
        by_odds: rows for factors on every signal's prior odds, if the prior has indicators.
        narrow: whether the draws speak for too little of either range to vouch for the findings.
        names: of the signals, or else the effects, that are columns 0, 1, ... of both, after the global quantities.
        distances: for each global quantity, ArviZ's sensitivity to the power of the hyperprior and of the likelihood.
    """

    by_power: pd.DataFrame
    by_odds: pd.DataFrame
    narrow: bool
    names: list[str]
    of_signals: bool
    distances: pd.DataFrame

    @property
    def table(self) -> pd.DataFrame:
        """Each quantity as fitted, and at the ends of both ranges."""
        fitted = self.by_power.loc[1.0]
        kind = "signal" if self.of_signals else "effect"
        labels = [name if isinstance(name, str) else f"{kind} {self.names[name]}" for name in fitted.index]
        columns = {"quantity": labels, "fitted": fitted.to_numpy()}
        for heading, table in (("power ", self.by_power), ("odds × ", self.by_odds)):
            columns |= {f"{heading}{end:.2f}": table.loc[end].to_numpy() for end in table.index[[0, -1]] if end != 1}
        return pd.DataFrame(columns)


def sensitivity(fit: Fit) -> Sensitivity:
    posterior, log_prior = fit.draws_of("posterior"), fit.draws_of("log_prior")["hyperparameters"].values
    quantities = {name: posterior[name].values.astype(float) for name in QUANTITIES if name in posterior}
    names, followed = _followed(fit)
    draws = pd.DataFrame({name: values.ravel() for name, values in quantities.items()} | dict(enumerate(followed)))

    def weighted(settings: np.ndarray, exponents: np.ndarray, log_ratio: np.ndarray) -> pd.DataFrame:
        if not _varies(log_ratio):
            return draws.mean().to_frame(1.0).T
        weights = softmax(np.outer(exponents, log_ratio), axis=1)
        usable = 1 / np.sum(weights**2, axis=1) >= LEAST_EFFECTIVE_SHARE * len(draws)
        return pd.DataFrame(weights[usable] @ draws.to_numpy(), settings[usable], draws.columns)

    def distance(values: np.ndarray, log_density: np.ndarray) -> float:
        if not (_varies(log_density) and np.ptp(values)):
            return np.nan
        lower, upper = (softmax((power - 1) * log_density) for power in (1 / SMALL_STEP, SMALL_STEP))
        return float(array_stats.power_scale_sense(values, lower, upper, 1 / SMALL_STEP, SMALL_STEP, 0, 1))

    densities = log_prior, fit.draws_of("sample_stats")["total_log_likelihood"].values
    distances = [(name, *(distance(values, each) for each in densities)) for name, values in quantities.items()]
    sizes = quantities.get("model_size", np.zeros(1))
    by_power, by_odds = weighted(POWERS, POWERS - 1, log_prior), weighted(ODDS_FACTORS, np.log(ODDS_FACTORS), sizes)
    return Sensitivity(
        by_power,
        by_odds,
        (_varies(log_prior) and _is_narrow(by_power, POWERS)) or (_varies(sizes) and _is_narrow(by_odds, ODDS_FACTORS)),
        names,
        "signals" in fit.tables,
        pd.DataFrame(distances, columns=["quantity", "prior_sensitivity", "likelihood_sensitivity"]),
    )


def _varies(log_density: np.ndarray) -> bool:
    return bool(np.isfinite(log_density).all() and np.ptp(log_density) > 1e-9)


def _is_narrow(tried: pd.DataFrame, settings: np.ndarray) -> bool:
    sides = (np.log(tried.index.to_numpy()[[0, -1]]) / np.log(settings[[0, -1]])).round(9)
    return bool(sides.mean() < LEAST_SPAN or sides.min() < LEAST_SIDE)


def _followed(fit: Fit) -> tuple[list[str], np.ndarray]:
    """Names and draws (followed, draw): whether each leading signal is in the model, or else the clearest effects."""
    if "signals" in fit.tables:
        models, leads = fit.draws_of("models")["variant_index"].values, fit.details["cluster_lead"].values
        wanted = fit.details["signal_lead"].values[:MOST_FOLLOWED]
        row, present = np.full(len(leads), len(wanted)), np.zeros((len(wanted) + 1, models[..., 0].size))
        row[wanted] = np.arange(len(wanted))  # the last row takes all the others
        draw, lead = visits(models, leads)
        present[row[lead], draw] = 1
        # A signal's probability can exceed its share of the draws. The excess is spread over the draws that lack it.
        signals, absent = fit.signals.head(MOST_FOLLOWED), 1 - present[:-1]
        kept = (1 - signals["probability"].to_numpy()) / absent.mean(axis=1).clip(1e-300)
        return signals["lead"].tolist(), 1 - absent * kept[:, None]
    effects = fit.draws_of("posterior")["effect"]
    draws = effects.values.reshape(-1, effects.shape[-1]).T
    clearest = np.argsort(-abs(draws.mean(axis=1)) / draws.std(axis=1).clip(1e-300), kind="stable")[:10]
    return effects["variant"].values[clearest].tolist(), draws[clearest]


def check_sensitivity(found: Sensitivity) -> Check:
    """Never a problem: it is no fault of a fit that weak evidence leans on the prior."""
    ranges = [
        f"{what} {round(table.index[0], 2):g} to {round(table.index[-1], 2):g}"
        for what, table in (("the hyperprior to a power of", found.by_power), ("the prior odds times", found.by_odds))
        if len(table) > 1
    ]
    refit = "Fit again with other settings of the prior, and compare."
    if not ranges:
        cause = (
            "the draws speak for no other prior" if found.narrow else "the prior learns nothing to weight the draws by"
        )
        return Check("sensitivity", "note", f"Not measured: {cause}.", refit)
    both = pd.concat([found.by_power, found.by_odds])
    finding = f"With {', or '.join(ranges)}, the PVE is {_span(both['pve'].min(), both['pve'].max())}"
    likely = [i for i in range(len(found.names)) if found.of_signals and found.by_power.loc[1.0, i] > 0.5]
    if fragile := [found.names[i] for i in likely if both[i].min() <= 0.5]:
        share = f"{len(fragile)} of {counted(len(likely), 'likely signal')}"
        finding += f", and {share} can fall under one half: {listed(fragile)}."
        return Check("sensitivity", "note", finding, "Treat those as suggestive.")
    finding += ", and every likely signal stays likely" * bool(likely) + "."
    if found.narrow:
        return Check("sensitivity", "note", f"Only a narrow range of priors could be tried. {finding}", refit)
    return Check("sensitivity", "ok", finding)
