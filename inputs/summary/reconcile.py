"""From z-scores and LD to a square-root design: a regression with few rows and the same likelihood."""

from typing import Any, NamedTuple

import numpy as np

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.labels import examples
from priorzoo.inputs.summary.joining import Linkage
from priorzoo.inputs.summary.noise import LOOSEST, TINY, Noise, deviance_without_ld, fit_noise, most_inflation
from priorzoo.inputs.summary.quality import Quality
from priorzoo.inputs.summary.spectrum import Basis, decompose, eigenbasis, linked_blocks
from priorzoo.inputs.summary.suspects import FLIP, SIGNAL, STRAY, Search, Terms, signs_of

ROUNDING_RIDGES, LEAST_BORROWED_RIDGE, MOST_RIDGE = (1e-4, 0.05), 0.01, 0.3
SMALLEST_PANEL = 60  # LD that errs more than that of so few samples would is not just borrowed, but wrong
TYPICAL_PANEL = 200
ASSUMED_PANEL = 400  # LD that is not the study's own errs as that of this many samples, unless the locus shows less
CLEAR_DEVIANCE = 12.0  # which chance exceeds about once in a thousand loci
MOST_SUSPECT_SHARE, MOST_SUSPECTS = 0.05, 60
MOST_FAULT_SHARE, MOST_FAULTS_SOUGHT = 0.15, 12  # these count the harmless ones too
EASY_RIDGE = 0.05
NUM_ROUNDS = 4
MOST_JUDGES = 500  # variants, on which the ways that quality may act are compared


class Reconciled(NamedTuple):
    """response = columns' b + noise of variance `inflation`, for effects b on the scale of an unattenuated z.

    Attributes:
        columns: (variant, row), and `response` (row,).
        own_ld: whether the LD behaves as the study's own, so that the residual variance can be learned.
        attenuation: (variant,) each z's share of the signal that a typed variant would show in all samples.
        expected: (variant,) each z as the others predict it.
        flipped, stray: the variants whose sign in the LD was reversed, and those whose own z was set aside.
    """

    columns: np.ndarray
    response: np.ndarray
    own_ld: bool
    inflation: float
    attenuation: np.ndarray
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

    def refit(self, most: Noise) -> Noise:
        """The likeliest noise within these bounds."""
        return fit_noise(self.search.basis.spectrum, self.search.residual(self.terms), most, self.noise)


def reconcile(
    z: np.ndarray, linkage: Linkage, qualities: list[Quality], n: float, names: np.ndarray, where: str
) -> Reconciled:
    """`z` (variant,) is each variant's correlation with the trait, times the square root of its number of samples."""
    unsure, panel_size = ~linkage.confirmed, linkage.record.get("samples")
    basis, record = decompose(linkage.correlations, where)
    rounding = float(np.clip(-2 * record["smallest_eigenvalue"], *ROUNDING_RIDGES))
    unseen = _unseen_share(basis.spectrum, rounding)
    quality = _likeliest_quality(z, linkage.correlations, qualities, unsure)
    z = z / quality.attenuation
    found = _diagnose(z, basis.with_quality(quality), unsure)

    # Between unlinked variants a panel's correlations are all error, which adds up if there are many of them.
    blocks = linked_blocks(linkage.correlations, panel_size or TYPICAL_PANEL)
    is_split = False
    if blocks.any() and found.noise.ridge > EASY_RIDGE:
        basis = eigenbasis(linkage.correlations * (blocks == blocks[:, None]))
        split = _diagnose(z, basis.with_quality(quality), unsure)
        if is_split := split.cost < found.cost - CLEAR_DEVIANCE:
            found = split

    search, terms = found.search, found.terms
    flipped, stray, signals = (sorted(j for own, j in terms if own == kind) for kind in (FLIP, STRAY, SIGNAL))
    signs, expected = signs_of(terms, len(z)), search.expected(terms) * quality.attenuation
    mended, among = (signs * z)[signals], linkage.correlations[np.ix_(signals, signals)]
    strength = float(mended @ np.linalg.solve(among + 0.05 * np.eye(len(signals)), mended))
    strength = max(strength, np.max(np.delete(z * quality.attenuation, stray) ** 2, initial=0) / 1.05)
    if _is_widespread(found, strength, unseen, quality.attenuation):
        order = np.argsort(-np.abs(z * quality.attenuation - expected))
        raise InputError(
            f"The z-scores in {where} contradict the LD throughout, most of all at {examples(names[order])}. Check "
            "that both list the variants in one order and count the same alleles, that the LD is r and not r², and "
            "that it comes from the same population."
        )

    spectrum, residual = search.basis.spectrum, search.residual(terms)
    noise = _likeliest_noise(found, strength, unseen, panel_size)
    exact = fit_noise(
        spectrum, residual, Noise(1, rounding, LOOSEST.background if noise.background > 2 * TINY else TINY)
    )
    possible = not stray and not is_split and (panel_size or n) >= 0.9 * n
    coordinates = (signs * z) @ search.basis.axes
    ridge = _own_ridge(spectrum, coordinates, residual, noise, exact, rounding, n) if possible else None
    own_ld, inflation = ridge is not None, 1.0
    if ridge is None:
        # A panel's sampling error alone adds this much, whether or not the locus has enough variants to show it.
        least = 1 + strength * max(0, 1 / (panel_size or n) - 1 / n)
        inflation = max(least, most_inflation(spectrum, residual, noise, 1 + strength / ASSUMED_PANEL))
        ridge = max(noise.ridge * noise.inflation / inflation, LEAST_BORROWED_RIDGE)

    columns, response = _whiten(search.basis, coordinates, ridge, stray)
    record |= {"behaves_as_own": own_ld, "inflation": inflation, "ridge": ridge, "rank": len(response)}
    record |= {"blocks": int(blocks.max()) + 1 if is_split else 1}
    record |= {"weighted_by": list(quality.columns), "nesting": quality.nesting}
    columns *= signs[:, None]
    return Reconciled(columns, response, own_ld, inflation, quality.attenuation, expected, flipped, stray, record)


def _whiten(basis: Basis, coordinates: np.ndarray, ridge: float, stray: list[int]) -> tuple[np.ndarray, np.ndarray]:
    """The columns (variant, row) and the response (row,), for z-scores with these coordinates (axis,)."""
    kept = basis.spectrum > 10 * TINY
    spreads = np.sqrt(basis.spectrum[kept] + ridge)
    columns, response = basis.loadings[:, kept] / spreads, coordinates[kept] / spreads
    if stray:
        # Their own z is integrated out. They stay candidates, judged by their neighbours.
        faults = np.linalg.qr((basis.axes[stray][:, kept] / spreads).T)[0]
        columns, response = columns - columns @ faults @ faults.T, response - faults @ (response @ faults)
    return columns, response


def _likeliest_quality(
    z: np.ndarray, correlations: np.ndarray, qualities: list[Quality], unsure: np.ndarray
) -> Quality:
    """Judged on the variants in most LD with the associations, since that is where attenuation shows."""
    if len(qualities) == 1:
        return qualities[0]
    near = np.argsort(-np.einsum("ij,ij,j->i", correlations, correlations, z**4), kind="stable")[:MOST_JUDGES]
    basis = eigenbasis(correlations[np.ix_(near, near)])

    def cost(quality: Quality) -> float:
        own = quality.of(near)
        found = _diagnose(z[near] / own.attenuation, basis.with_quality(own), unsure[near])
        return found.cost + 2 * np.log(own.attenuation).sum()

    return min(qualities, key=cost)


def _worst_panel(strength: float, unseen: float) -> Noise:
    """The most that any panel errs, beside signals whose joint chi-square is `strength`."""
    return Noise(1.5 + strength / SMALLEST_PANEL, MOST_RIDGE + 1.5 * unseen, LOOSEST.background)


def _likeliest_noise(found: Diagnosis, strength: float, unseen: float, panel_size: int | None) -> Noise:
    """The first of three accounts of the residual that fits about as well as any.

    In weak LD, inflation looks just like many small effects. It is the safer of the two to believe as far as the panel
    explains it. Beyond that it would drown real signals, so it is believed only if small effects will not do.
    """
    usual = Noise(1 + strength / (panel_size or ASSUMED_PANEL), EASY_RIDGE + 1.5 * unseen, LOOSEST.background)
    panel = usual._replace(inflation=2 * usual.inflation - 1) if panel_size else _worst_panel(strength, unseen)
    fits = (found.refit(most) for most in (panel._replace(background=TINY), usual))
    return next((own for own in fits if own.deviance < found.noise.deviance + CLEAR_DEVIANCE / 2), found.noise)


def _is_widespread(found: Diagnosis, strength: float, unseen: float, attenuation: np.ndarray) -> bool:
    """Whether the conflict is more than a few faults and the error of a panel."""
    z, kinds = found.search.z * attenuation, [kind for kind, _ in found.terms if kind != SIGNAL]
    worst = _worst_panel(strength, unseen)

    def loss(most: Noise) -> float:
        return found.refit(most).deviance - found.noise.deviance

    if len(kinds) > _most_suspects(len(z)) or found.num_faults > _most_faults(len(z)):
        return True
    gain = deviance_without_ld(z) - found.cost - 2 * np.log(attenuation).sum()
    # A polygenic trait or stratification inflates every z alike. That is no conflict while proxies still agree, and
    # the LD clearly predicts the z-scores.
    is_inflated = (
        gain > CLEAR_DEVIANCE * (1 + found.num_faults)
        and loss(LOOSEST._replace(ridge=EASY_RIDGE + 1.5 * unseen)) < CLEAR_DEVIANCE
    )
    if loss(worst) > CLEAR_DEVIANCE and not is_inflated:
        return True
    # A few faults and a ridge can mend any small locus. LD that needs them must tell more of z than no LD would.
    return gain < CLEAR_DEVIANCE / 2 and (
        STRAY in kinds or len(kinds) > 2 or loss(worst._replace(ridge=EASY_RIDGE)) > CLEAR_DEVIANCE / 2
    )


def _most_suspects(count: int) -> int:
    return int(np.clip(MOST_SUSPECT_SHARE * count, 3, MOST_SUSPECTS))


def _most_faults(count: int) -> int:
    return max(5, int(MOST_FAULT_SHARE * count))


def _diagnose(z: np.ndarray, basis: Basis, unsure: np.ndarray) -> Diagnosis:
    """Take turns to find the signals and faults given the noise, and the noise given those.

    Enough false signals can absorb the error of a strong one, so the search also starts from a panel's inflation.
    """
    most, found = max(_most_suspects(len(z)), min(_most_faults(len(z)), MOST_FAULTS_SOUGHT)), []
    for inflation in sorted({1, 1 + int(np.max(z**2) / TYPICAL_PANEL)}):
        noise, before = Noise(inflation, LEAST_BORROWED_RIDGE, 0), None
        for _ in range(NUM_ROUNDS):
            floored = noise._replace(ridge=max(noise.ridge, LEAST_BORROWED_RIDGE))
            search = Search(z, basis, floored, unsure, most)
            every = search.run()
            terms = every - search.harmless(every)
            if terms != before:
                noise = fit_noise(basis.spectrum, search.residual(terms))
            cost = search.explain(every).cost + np.log(floored.variances(basis.spectrum)).sum()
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
