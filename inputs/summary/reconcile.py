"""From z-scores and LD to a square-root design: a regression with few rows and the same likelihood."""

from typing import Any, NamedTuple

import numpy as np

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.labels import examples
from priorzoo.inputs.summary.joining import Linkage
from priorzoo.inputs.summary.noise import TINY, Noise, fit_noise
from priorzoo.inputs.summary.suspects import FLIP, SIGNAL, STRAY, Search, Terms, signs_of

MOST_REPAIR, MOST_MEAN_REPAIR = 0.25, 0.05  # PLINK skips missing calls pair by pair, which can need this much
ROUNDING_RIDGES, LEAST_BORROWED_RIDGE, MOST_RIDGE = (1e-4, 0.05), 0.01, 0.3
SMALLEST_PANEL = 60  # LD that errs more than that of so few samples would is not just borrowed, but wrong
TYPICAL_PANEL = 200
CLEAR_DEVIANCE = 12.0  # which chance exceeds about once in a thousand loci
MOST_SUSPECT_SHARE, MOST_SUSPECTS = 0.05, 60
NUM_ROUNDS = 4


class Reconciled(NamedTuple):
    """response = columns' b + noise of variance `inflation`, for effects b on the scale of z.

    Attributes:
        columns: (variant, row), and `response` (row,).
        own_ld: whether the LD behaves as the study's own, so that the residual variance can be learned.
        expected: (variant,) each z as the others predict it.
        flipped, stray: the variants whose sign in the LD was reversed, and those whose own z was set aside.
    """

    columns: np.ndarray
    response: np.ndarray
    own_ld: bool
    inflation: float
    expected: np.ndarray
    flipped: list[int]
    stray: list[int]
    record: dict[str, Any]


def reconcile(z: np.ndarray, linkage: Linkage, n: float, names: np.ndarray, where: str) -> Reconciled:
    """`z` (variant,) is sqrt(n) times each variant's correlation with the trait."""
    spectrum, axes, record = _decompose(linkage.correlations, where)
    search, terms, noise = _diagnose(z, spectrum, axes, ~linkage.confirmed)
    flipped, stray, signals = (sorted(j for own, j in terms if own == kind) for kind in (FLIP, STRAY, SIGNAL))
    signs, residual = signs_of(terms, len(z)), search.residual(terms)
    mended, among = (signs * z)[signals], linkage.correlations[np.ix_(signals, signals)]
    strength = float(mended @ np.linalg.solve(among + 0.05 * np.eye(len(signals)), mended))

    rounding = float(np.clip(-2 * record["smallest_eigenvalue"], *ROUNDING_RIDGES))
    tolerable = fit_noise(
        spectrum, residual, MOST_RIDGE + 1.5 * _unseen_share(spectrum, rounding), 1.5 + strength / SMALLEST_PANEL
    )
    if len(flipped + stray) > search.most or tolerable.deviance > noise.deviance + CLEAR_DEVIANCE:
        worst = np.argsort(-np.abs(z - search.expected(terms)))
        raise InputError(
            f"The z-scores in {where} contradict the LD throughout, most of all at {examples(names[worst])}. Check "
            "that both list the variants in one order and count the same alleles, that the LD is r and not r², and "
            "that it comes from the same population."
        )

    coordinates, panel_size = (signs * z) @ axes, linkage.record.get("samples", n)
    ridge = None if stray or panel_size < 0.9 * n else _own_ridge(spectrum, coordinates, residual, noise, rounding, n)
    own_ld, inflation = ridge is not None, 1.0
    if ridge is None:
        # A panel's sampling error alone adds this much, whether or not the locus has enough variants to show it.
        least = 1 + strength * max(0, 1 / panel_size - 1 / n)
        inflation, ridge = max(noise.inflation, least), max(noise.ridge, LEAST_BORROWED_RIDGE)

    kept = spectrum > 10 * TINY
    faults = axes[:, kept] / np.sqrt(spectrum[kept] + ridge)
    columns, response = signs[:, None] * faults * spectrum[kept], coordinates[kept] / np.sqrt(spectrum[kept] + ridge)
    if stray:
        # Their own z is integrated out. They stay candidates, judged by their neighbours.
        basis = np.linalg.qr(faults[stray].T)[0]
        columns, response = columns - columns @ basis @ basis.T, response - basis @ (response @ basis)
    record |= {"behaves_as_own": own_ld, "inflation": inflation, "ridge": ridge, "rank": int(kept.sum())}
    return Reconciled(columns, response, own_ld, inflation, search.expected(terms), flipped, stray, record)


def _decompose(correlations: np.ndarray, where: str) -> tuple[np.ndarray, np.ndarray, dict[str, Any]]:
    """Eigenvalues, with those that rounding made negative at zero; eigenvectors; and the size of that repair."""
    spectrum, axes = np.linalg.eigh(correlations)
    negative, lowest = spectrum < 0, float(spectrum[0])
    repairs = axes[:, negative] ** 2 @ -spectrum[negative]  # to the diagonal, where they are largest
    if (repair := float(repairs.max())) > MOST_REPAIR or repairs.mean() > MOST_MEAN_REPAIR:
        raise InputError(
            f"The LD for {where} is not a correlation matrix: its smallest eigenvalue is {lowest:.3g}, and mending it "
            f"would change an entry by {repair:.2g}. Compute it on one set of samples, or give the panel's genotypes."
        )
    return spectrum.clip(0), axes, {"smallest_eigenvalue": lowest, "largest_repair": repair}


def _diagnose(z: np.ndarray, spectrum: np.ndarray, axes: np.ndarray, unsure: np.ndarray) -> tuple[Search, Terms, Noise]:
    """Take turns to find the signals and faults given the noise, and the noise given those.

    Enough false signals can absorb the error of a strong one, so the search also starts from a panel's inflation.
    """
    most, found = int(np.clip(MOST_SUSPECT_SHARE * len(z), 3, MOST_SUSPECTS)), []
    for inflation in sorted({1, 1 + int(np.max(z**2) / TYPICAL_PANEL)}):
        noise, before = Noise(inflation, LEAST_BORROWED_RIDGE, 0), None
        for _ in range(NUM_ROUNDS):
            floored = noise._replace(ridge=max(noise.ridge, LEAST_BORROWED_RIDGE))
            search = Search(z, spectrum, axes, floored, unsure, most)
            terms = search.run()
            noise = fit_noise(spectrum, search.residual(terms))
            if terms == before:
                break
            before = terms
        found.append((search.explain(terms).cost + np.log(floored.variances(spectrum)).sum(), search, terms, noise))
    return min(found, key=lambda outcome: outcome[0])[1:]


def _unseen_share(spectrum: np.ndarray, rounding: float) -> float:
    """With fewer samples than variants, the share of a new sample's variance that lies outside the panel's span.

    That is the distance of each sample from the span of the others, which the harmonic mean of the spectrum gives.
    """
    seen = spectrum[spectrum > rounding]
    return 0.0 if len(seen) > 0.75 * len(spectrum) else float(len(seen) ** 2 / np.sum(1 / seen) / len(spectrum))


def _own_ridge(
    spectrum: np.ndarray, coordinates: np.ndarray, residual: np.ndarray, best: Noise, rounding: float, n: float
) -> float | None:
    """The smallest ridge, up to what rounding explains, at which the LD passes for the study's own. Or None."""
    exact = fit_noise(spectrum, residual, rounding, 1)
    ridges = np.geomspace(TINY, rounding, 40)
    fitting = [
        exact._replace(ridge=ridge).misfit(spectrum, residual) < best.deviance + CLEAR_DEVIANCE for ridge in ridges
    ]
    # A regression cannot explain more than all of the trait.
    possible = [np.sum(coordinates**2 / (spectrum + ridge)) <= n * (1 + 1e-6) for ridge in ridges]
    return float(ridges[max(np.argmax(fitting), np.argmax(possible))]) if any(fitting) and any(possible) else None
