"""From z-scores and LD to a square-root design: a regression with few rows and the same likelihood."""

from typing import Any, NamedTuple

import numpy as np

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.labels import examples
from priorzoo.inputs.summary.joining import Linkage
from priorzoo.inputs.summary.noise import TINY, Noise, fit_noise
from priorzoo.inputs.summary.suspects import FLIP, SIGNAL, STRAY, Search, Terms, signs_of

MOST_REPAIR = 0.1  # to any one correlation
ROUNDING_RIDGE, LEAST_BORROWED_RIDGE, MOST_RIDGE = 1e-4, 0.01, 0.3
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
    spectrum, axes = np.linalg.eigh(linkage.correlations)
    negative, lowest = spectrum < 0, float(spectrum[0])
    repair = float(np.max(axes[:, negative] ** 2 @ -spectrum[negative]))  # its largest entry is on the diagonal
    if repair > MOST_REPAIR:
        raise InputError(
            f"The LD for {where} is not a correlation matrix: its smallest eigenvalue is {lowest:.3g}, and mending it "
            f"would change an entry by {repair:.2g}, which is more than rounding. Compute it on one set of samples."
        )
    spectrum = spectrum.clip(0)
    most = int(np.clip(MOST_SUSPECT_SHARE * len(z), 3, MOST_SUSPECTS))
    noise, terms = Noise(1, LEAST_BORROWED_RIDGE, 0), Terms()
    for number in range(NUM_ROUNDS):
        floored = noise._replace(ridge=max(noise.ridge, LEAST_BORROWED_RIDGE))
        search, before = Search(z, spectrum, axes, floored, ~linkage.confirmed, most), terms
        terms = search.run()
        residual = search.residual(terms)
        noise = fit_noise(spectrum, residual)
        if terms == before and (number or noise.inflation < 1.2 and noise.ridge < LEAST_BORROWED_RIDGE):
            break
    flipped, stray, signals = (sorted(j for own, j in terms if own == kind) for kind in (FLIP, STRAY, SIGNAL))
    loose = fit_noise(spectrum, residual, most_ridge=MOST_RIDGE).deviance > noise.deviance + CLEAR_DEVIANCE / 3
    if loose or len(flipped + stray) > most:
        share = noise.ridge / (1 + noise.ridge)
        found = f"{share:.0%} of their noise ignores it" if loose else f"{examples(names[flipped + stray])} and more"
        raise InputError(
            f"The z-scores in {where} contradict the LD throughout ({found}). Check that both list the variants in one "
            "order and count the same alleles, that the LD is r and not r², and that it comes from the same population."
        )

    signs, panel_size = signs_of(terms, len(z)), linkage.record.get("samples", n)
    coordinates, rounding = (signs * z) @ axes, max(ROUNDING_RIDGE, -2 * lowest)
    exact = fit_noise(spectrum, residual, most_ridge=rounding, most_inflation=1)
    # A regression cannot explain more than all of the trait.
    ridges = [
        r for r in np.geomspace(exact.ridge, rounding, 20) if np.sum(coordinates**2 / (spectrum + r)) <= n * 1.000001
    ]
    own_ld = bool(ridges) and not stray and panel_size >= 0.9 * n and exact.deviance < noise.deviance + CLEAR_DEVIANCE
    if own_ld:
        inflation, ridge = 1.0, float(ridges[0])
    else:
        strength = z[signals] @ np.linalg.pinv(linkage.correlations[np.ix_(signals, signals)], 0.01) @ z[signals]
        # A panel's sampling error alone adds this much, whether or not the locus has enough variants to show it.
        least = 1 + strength * max(0, 1 / panel_size - 1 / n)
        inflation, ridge = max(noise.inflation, float(least)), max(noise.ridge, LEAST_BORROWED_RIDGE)

    kept = spectrum > 10 * TINY
    faults = axes[:, kept] / np.sqrt(spectrum[kept] + ridge)
    columns, response = signs[:, None] * faults * spectrum[kept], coordinates[kept] / np.sqrt(spectrum[kept] + ridge)
    if stray:
        # Their own z is integrated out. They stay candidates, judged by their neighbours.
        basis = np.linalg.qr(faults[stray].T)[0]
        columns, response = columns - columns @ basis @ basis.T, response - basis @ (response @ basis)
    record = {"behaves_as_own": own_ld, "inflation": inflation, "ridge": ridge, "rank": int(kept.sum())}
    record |= {"smallest_eigenvalue": lowest, "largest_repair": repair}
    return Reconciled(columns, response, own_ld, inflation, search.expected(terms), flipped, stray, record)
