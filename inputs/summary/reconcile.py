"""From z-scores and LD to a square-root design: a regression with few rows and the same likelihood."""

from typing import Any, NamedTuple

import numpy as np

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.labels import examples
from priorzoo.inputs.summary.joining import Linkage
from priorzoo.inputs.summary.noise import LOOSEST, TINY, Noise, deviance_without_ld, fit_noise, most_inflation
from priorzoo.inputs.summary.suspects import FLIP, SIGNAL, STRAY, Search, Terms, signs_of

MOST_REPAIR, MOST_MEAN_REPAIR = 0.25, 0.05  # PLINK skips missing calls pair by pair, which can need this much
ROUNDING_RIDGES, LEAST_BORROWED_RIDGE, MOST_RIDGE = (1e-4, 0.05), 0.01, 0.3
SMALLEST_PANEL = 60  # LD that errs more than that of so few samples would is not just borrowed, but wrong
TYPICAL_PANEL = 200
ASSUMED_PANEL = 400  # LD that is not the study's own errs as that of this many samples, unless the locus shows less
CLEAR_DEVIANCE = 12.0  # which chance exceeds about once in a thousand loci
MOST_SUSPECT_SHARE, MOST_SUSPECTS = 0.05, 60
MOST_FAULT_SHARE, MOST_FAULTS_SOUGHT = 0.15, 12  # these count the harmless ones too
EASY_RIDGE = 0.05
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


class Diagnosis(NamedTuple):
    """`terms` leaves out the harmless faults, which `num_faults` and `cost` (-2 log posterior) count."""

    cost: float
    search: Search
    terms: Terms
    noise: Noise
    num_faults: int


def reconcile(z: np.ndarray, linkage: Linkage, n: float, names: np.ndarray, where: str) -> Reconciled:
    """`z` (variant,) is sqrt(n) times each variant's correlation with the trait."""
    spectrum, axes, record = _decompose(linkage.correlations, where)
    found = _diagnose(z, spectrum, axes, ~linkage.confirmed)
    search, terms, noise = found.search, found.terms, found.noise
    flipped, stray, signals = (sorted(j for own, j in terms if own == kind) for kind in (FLIP, STRAY, SIGNAL))
    signs, residual = signs_of(terms, len(z)), search.residual(terms)
    mended, among = (signs * z)[signals], linkage.correlations[np.ix_(signals, signals)]
    strength = float(mended @ np.linalg.solve(among + 0.05 * np.eye(len(signals)), mended))
    strength = max(strength, np.max(np.delete(z, stray) ** 2, initial=0) / 1.05)

    rounding = float(np.clip(-2 * record["smallest_eigenvalue"], *ROUNDING_RIDGES))
    worst = Noise(
        1.5 + strength / SMALLEST_PANEL, MOST_RIDGE + 1.5 * _unseen_share(spectrum, rounding), LOOSEST.background
    )
    if _is_widespread(found, residual, worst):
        order = np.argsort(-np.abs(z - search.expected(terms)))
        raise InputError(
            f"The z-scores in {where} contradict the LD throughout, most of all at {examples(names[order])}. Check "
            "that both list the variants in one order and count the same alleles, that the LD is r and not r², and "
            "that it comes from the same population."
        )

    # In weak LD a panel's error looks just like many small effects, and it is the safer of the two to believe.
    plain = fit_noise(spectrum, residual, worst._replace(background=TINY), noise)
    noise = plain if plain.deviance < noise.deviance + CLEAR_DEVIANCE / 2 else noise
    coordinates, panel_size = (signs * z) @ axes, linkage.record.get("samples", n)
    exact = fit_noise(spectrum, residual, Noise(1, rounding, TINY if noise is plain else LOOSEST.background))
    possible = not stray and panel_size >= 0.9 * n
    ridge = _own_ridge(spectrum, coordinates, residual, noise, exact, rounding, n) if possible else None
    own_ld, inflation = ridge is not None, 1.0
    if ridge is None:
        # A panel's sampling error alone adds this much, whether or not the locus has enough variants to show it.
        least = 1 + strength * max(0, 1 / panel_size - 1 / n)
        inflation = max(least, most_inflation(spectrum, residual, noise, 1 + strength / ASSUMED_PANEL))
        ridge = max(noise.ridge * noise.inflation / inflation, LEAST_BORROWED_RIDGE)

    kept = spectrum > 10 * TINY
    faults = axes[:, kept] / np.sqrt(spectrum[kept] + ridge)
    columns, response = signs[:, None] * faults * spectrum[kept], coordinates[kept] / np.sqrt(spectrum[kept] + ridge)
    if stray:
        # Their own z is integrated out. They stay candidates, judged by their neighbours.
        basis = np.linalg.qr(faults[stray].T)[0]
        columns, response = columns - columns @ basis @ basis.T, response - basis @ (response @ basis)
    record |= {"behaves_as_own": own_ld, "inflation": inflation, "ridge": ridge, "rank": int(kept.sum())}
    return Reconciled(columns, response, own_ld, inflation, search.expected(terms), flipped, stray, record)


def _is_widespread(found: Diagnosis, residual: np.ndarray, worst: Noise) -> bool:
    """Whether the conflict is more than a few faults and the error of a panel, which is `worst` at most."""
    z, noise, kinds = found.search.z, found.noise, [kind for kind, _ in found.terms if kind != SIGNAL]

    def loss(most: Noise) -> float:
        return fit_noise(found.search.spectrum, residual, most, noise).deviance - noise.deviance

    if len(kinds) > _most_suspects(len(z)) or found.num_faults > _most_faults(len(z)) or loss(worst) > CLEAR_DEVIANCE:
        return True
    # A few faults and a ridge can mend any small locus. LD that needs them must tell more of z than no LD would.
    return found.cost > deviance_without_ld(z) - CLEAR_DEVIANCE / 2 and (
        STRAY in kinds or len(kinds) > 2 or loss(worst._replace(ridge=EASY_RIDGE)) > CLEAR_DEVIANCE / 2
    )


def _most_suspects(count: int) -> int:
    return int(np.clip(MOST_SUSPECT_SHARE * count, 3, MOST_SUSPECTS))


def _most_faults(count: int) -> int:
    return max(5, int(MOST_FAULT_SHARE * count))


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


def _diagnose(z: np.ndarray, spectrum: np.ndarray, axes: np.ndarray, unsure: np.ndarray) -> Diagnosis:
    """Take turns to find the signals and faults given the noise, and the noise given those.

    Enough false signals can absorb the error of a strong one, so the search also starts from a panel's inflation.
    """
    most, found = max(_most_suspects(len(z)), min(_most_faults(len(z)), MOST_FAULTS_SOUGHT)), []
    for inflation in sorted({1, 1 + int(np.max(z**2) / TYPICAL_PANEL)}):
        noise, before = Noise(inflation, LEAST_BORROWED_RIDGE, 0), None
        for _ in range(NUM_ROUNDS):
            floored = noise._replace(ridge=max(noise.ridge, LEAST_BORROWED_RIDGE))
            search = Search(z, spectrum, axes, floored, unsure, most)
            every = search.run()
            terms = every - search.harmless(every)
            if terms != before:
                noise = fit_noise(spectrum, search.residual(terms))
            cost = search.explain(every).cost + np.log(floored.variances(spectrum)).sum()
            found.append(Diagnosis(cost, search, terms, noise, sum(kind != SIGNAL for kind, _ in every)))
            if terms == before:
                break
            before = terms
    return min(found, key=lambda outcome: outcome.cost)


def _unseen_share(spectrum: np.ndarray, rounding: float) -> float:
    """With fewer samples than variants, the share of a new sample's variance that lies outside the panel's span.

    That is the distance of each sample from the span of the others, which the harmonic mean of the spectrum gives.
    """
    seen = spectrum[spectrum > rounding]
    return 0.0 if len(seen) > 0.75 * len(spectrum) else float(len(seen) ** 2 / np.sum(1 / seen) / len(spectrum))


def _own_ridge(
    spectrum: np.ndarray,
    coordinates: np.ndarray,
    residual: np.ndarray,
    best: Noise,
    exact: Noise,
    rounding: float,
    n: float,
) -> float | None:
    """The smallest ridge, up to what rounding explains, at which the LD passes for the study's own. Or None."""
    ridges = np.geomspace(TINY, rounding, 40)
    fitting = [
        exact._replace(ridge=ridge).misfit(spectrum, residual) < best.deviance + CLEAR_DEVIANCE for ridge in ridges
    ]
    # A regression cannot explain more than all of the trait.
    possible = [np.sum(coordinates**2 / (spectrum + ridge)) <= n * (1 + 1e-6) for ridge in ridges]
    return float(ridges[max(np.argmax(fitting), np.argmax(possible))]) if any(fitting) and any(possible) else None
