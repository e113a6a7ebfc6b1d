"""From z-scores and LD to a square-root design: a regression with few rows and the same likelihood."""

from typing import Any, NamedTuple

import numpy as np

from priorzoo.inputs.errors import InputError
from priorzoo.inputs.labels import examples
from priorzoo.inputs.summary.joining import Linkage
from priorzoo.inputs.summary.noise import LOOSEST, TINY, Noise, deviance_without_ld, fit_noise
from priorzoo.inputs.summary.panel_error import (
    CLEAR_DEVIANCE,
    EASY_RIDGE,
    LEAST_BORROWED_RIDGE,
    Panel,
    borrowed_noise,
    own_ridge,
)
from priorzoo.inputs.summary.quality import Quality
from priorzoo.inputs.summary.spectrum import Basis, decompose, eigenbasis, linked_blocks
from priorzoo.inputs.summary.suspects import FLIP, SIGNAL, STRAY, Search, Terms, signs_of

ROUNDING_RIDGES = (1e-4, 0.05)
TYPICAL_PANEL = 200
FEW_LINKS = 0.1  # as a share of all pairs of variants
MOST_SUSPECT_SHARE, MOST_SUSPECTS = 0.05, 60
MOST_FAULT_SHARE, MOST_FAULTS_SOUGHT = 0.15, 12  # these count the harmless ones too
NUM_ROUNDS = 4
MOST_JUDGES = 250  # variants, on which the ways that quality may act are compared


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

    def variants(self, kind: int) -> list[int]:
        return sorted(variant for own, variant in self.terms if own == kind)


class Assessment(NamedTuple):
    """`strength` is the signals' joint chi-square, and `is_widespread` whether z contradicts the LD throughout."""

    found: Diagnosis
    panel: Panel
    strength: float
    is_widespread: bool


def reconcile(
    z: np.ndarray, linkage: Linkage, qualities: list[Quality], n: float, names: np.ndarray, where: str
) -> Reconciled:
    """`z` (variant,) is each variant's correlation with the trait, times the square root of its number of samples."""
    basis, record = decompose(linkage.correlations, where)
    rounding = float(np.clip(-2 * record["smallest_eigenvalue"], *ROUNDING_RIDGES))
    quality = _likeliest_quality(z, linkage, qualities)
    (found, panel, strength, is_widespread), num_blocks = _whole_or_split(z, linkage, basis, quality, rounding)

    search, terms, basis = found.search, found.terms, found.search.basis
    flipped, stray = found.variants(FLIP), found.variants(STRAY)
    signs, expected = signs_of(terms, len(z)), search.expected(terms) * quality.attenuation
    if is_widespread:
        order = np.argsort(-np.abs(z - expected))
        raise InputError(
            f"The z-scores in {where} contradict the LD throughout, most of all at {examples(names[order])}. Check "
            "that both list the variants in one order and count the same alleles, that the LD is r and not r², and "
            "that it comes from the same population."
        )

    coordinates, residual = (signs * search.z) @ basis.axes, search.residual(terms)
    may_be_own = not stray and num_blocks == 1
    ridge = own_ridge(basis.spectrum, coordinates, residual, panel, strength, n) if may_be_own else None
    own_ld, inflation = ridge is not None, 1.0
    if ridge is None:
        inflation, ridge = borrowed_noise(basis.spectrum, residual, panel, strength, n)
    columns, response = _whiten(basis, coordinates, ridge, stray)
    columns *= signs[:, None]
    record |= {"behaves_as_own": own_ld, "inflation": inflation, "ridge": ridge, "rank": len(response)}
    record |= {"blocks": num_blocks, "weighted_by": list(quality.columns), "nesting": quality.nesting}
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


def _likeliest_quality(z: np.ndarray, linkage: Linkage, qualities: list[Quality]) -> Quality:
    """Judged on the variants in most LD with the associations, since that is where attenuation shows."""
    if len(qualities) == 1:
        return qualities[0]
    ld = linkage.correlations
    near = np.argsort(-np.einsum("ij,ij,j->i", ld, ld, z**4), kind="stable")[:MOST_JUDGES]
    basis = eigenbasis(ld[np.ix_(near, near)])

    def cost(quality: Quality) -> float:
        own = quality.of(near)
        found = _diagnose(z[near] / own.attenuation, basis.with_quality(own), ~linkage.confirmed[near])
        return found.cost + 2 * np.log(own.attenuation).sum()

    return min(qualities, key=cost)


def _whole_or_split(
    z: np.ndarray, linkage: Linkage, basis: Basis, quality: Quality, rounding: float
) -> tuple[Assessment, int]:
    """Assess the LD as it was given, or cut into blocks if that is likelier. Returns the number of blocks too.

    Between unlinked variants a panel's correlations are all error, which adds up if there are many of them.
    """
    whole = _assess(z, linkage, basis, quality, rounding)
    is_troubled = whole.is_widespread or bool(whole.found.variants(STRAY))
    if not is_troubled and whole.found.noise.ridge < EASY_RIDGE:
        return whole, 1
    blocks = linked_blocks(linkage.correlations, linkage.record.get("samples", TYPICAL_PANEL))
    linked = blocks == blocks[:, None]
    # Only if hardly any pair is linked can those errors pass for a conflict. Otherwise a cut would hide a real one.
    is_sparse = linked.mean() < FEW_LINKS
    if linked.all() or (whole.is_widespread and not is_sparse):
        return whole, 1
    split = _assess(z, linkage, eigenbasis(linkage.correlations * linked), quality, rounding)
    margin = -CLEAR_DEVIANCE if is_troubled and is_sparse else CLEAR_DEVIANCE
    return (split, int(blocks.max()) + 1) if split.found.cost + margin < whole.found.cost else (whole, 1)


def _assess(z: np.ndarray, linkage: Linkage, basis: Basis, quality: Quality, rounding: float) -> Assessment:
    found = _diagnose(z / quality.attenuation, basis.with_quality(quality), ~linkage.confirmed)
    panel, signals = Panel.of(basis.spectrum, linkage.record.get("samples"), rounding), found.variants(SIGNAL)
    mended, among = (signs_of(found.terms, len(z)) * z)[signals], linkage.correlations[np.ix_(signals, signals)]
    joint = float(mended @ np.linalg.solve(among + 0.05 * np.eye(len(signals)), mended))
    strength = max(joint, np.max(np.delete(z, found.variants(STRAY)) ** 2, initial=0) / 1.05)
    return Assessment(found, panel, strength, _is_widespread(found, panel, strength, quality.attenuation))


def _is_widespread(found: Diagnosis, panel: Panel, strength: float, attenuation: np.ndarray) -> bool:
    """Whether the conflict is more than a few faults and the error of a panel."""
    z, kinds = found.search.z * attenuation, [kind for kind, _ in found.terms if kind != SIGNAL]
    spectrum, residual, worst = found.search.basis.spectrum, found.search.residual(found.terms), panel.worst(strength)

    def loss(most: Noise) -> float:
        return fit_noise(spectrum, residual, most, found.noise).deviance - found.noise.deviance

    if len(kinds) > _most_suspects(len(z)) or found.num_faults > _most_faults(len(z)):
        return True
    gain = deviance_without_ld(z) - found.cost - 2 * np.log(attenuation).sum()
    # A polygenic trait or stratification inflates every z alike. That is no conflict while proxies still agree, and
    # the LD clearly predicts the z-scores.
    is_inflated = (
        gain > CLEAR_DEVIANCE * (2 + found.num_faults)
        and loss(panel.usual(strength)._replace(inflation=LOOSEST.inflation)) < CLEAR_DEVIANCE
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
