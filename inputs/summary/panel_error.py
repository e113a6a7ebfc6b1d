"""The noise to allow for: none beyond the study's own, or that of LD borrowed from other samples.

A panel of B samples errs in what the signals predict at other variants, which inflates the noise by about S / B for
signals whose joint chi-square is S. The residual decides where it can, and that rule where it cannot.
"""

from typing import NamedTuple

import numpy as np

from priorzoo.inputs.summary.noise import LOOSEST, TINY, Noise, fit_noise, most_inflation

LEAST_BORROWED_RIDGE, EASY_RIDGE, MOST_RIDGE = 0.01, 0.05, 0.3
SMALLEST_PANEL = 60  # LD that errs more than that of so few samples would is not just borrowed, but wrong
ASSUMED_PANEL = 400  # LD that is not the study's own errs as that of this many samples, unless the locus shows less
CLEAR_DEVIANCE = 12.0  # which chance exceeds about once in a thousand loci


class Panel(NamedTuple):
    """What is known of the samples behind the LD.

    Attributes:
        size: their number, if their genotypes were given.
        rounding: the largest eigenvalue of the LD that may be a rounded zero.
        rank: the number of larger eigenvalues.
        unseen: the share of a new sample's variance that lies outside their span.
    """

    size: int | None
    rounding: float
    rank: int
    unseen: float

    @classmethod
    def of(cls, spectrum: np.ndarray, size: int | None, rounding: float) -> "Panel":
        """`unseen` is each sample's distance from the span of the others, which the spectrum's harmonic mean gives."""
        seen = spectrum[spectrum > rounding]
        is_full = len(seen) > 0.75 * len(spectrum)
        unseen = 0.0 if is_full else float(len(seen) ** 2 / np.sum(1 / seen) / len(spectrum))
        return cls(size, rounding, len(seen), unseen)

    def worst(self, strength: float) -> Noise:
        """The most that any panel errs, beside signals whose joint chi-square is `strength`."""
        return Noise(1.5 + strength / SMALLEST_PANEL, MOST_RIDGE + 1.5 * self.unseen, LOOSEST.background)

    def usual(self, strength: float) -> Noise:
        """The most that this panel would err if it came from the study's own population."""
        inflation = 1 + strength / (self.size or ASSUMED_PANEL)
        return Noise(inflation, EASY_RIDGE + 1.5 * self.unseen, LOOSEST.background)


def likeliest_noise(spectrum: np.ndarray, residual: np.ndarray, panel: Panel, strength: float) -> Noise:
    """The first of three accounts of the residual (axis,) that fits about as well as any.

    In weak LD, inflation looks just like many small effects. It is the safer of the two to believe as far as the panel
    explains it. Beyond that it would drown real signals, so it is believed only if small effects will not do.
    """
    best = fit_noise(spectrum, residual)
    inflated = panel.usual(2 * strength) if panel.size else panel.worst(strength)
    bounds = (inflated._replace(background=TINY), panel.usual(strength))
    fits = (fit_noise(spectrum, residual, most, best) for most in bounds)
    return next((own for own in fits if own.deviance < best.deviance + CLEAR_DEVIANCE / 2), best)


def own_ridge(
    spectrum: np.ndarray, coordinates: np.ndarray, residual: np.ndarray, panel: Panel, strength: float, n: float
) -> float | None:
    """The smallest ridge, up to what rounding explains, at which the LD passes for the study's own. Or None."""
    if (panel.size or n) < 0.9 * n:
        return None
    best, ridges = likeliest_noise(spectrum, residual, panel, strength), np.geomspace(TINY, panel.rounding, 40)
    most_background = LOOSEST.background if best.background > 2 * TINY else TINY
    exact = fit_noise(spectrum, residual, Noise(1, panel.rounding, most_background))
    fitting = [
        exact._replace(ridge=ridge).misfit(spectrum, residual) < best.deviance + CLEAR_DEVIANCE for ridge in ridges
    ]
    # A regression cannot explain more than all of the trait.
    possible = [np.sum(coordinates**2 / (spectrum + ridge)) <= n * (1 + 1e-6) for ridge in ridges]
    return float(ridges[max(np.argmax(fitting), np.argmax(possible))]) if any(fitting) and any(possible) else None


def borrowed_noise(
    spectrum: np.ndarray, residual: np.ndarray, panel: Panel, strength: float, n: float
) -> tuple[float, float]:
    """The inflation and the ridge, for a spectrum (axis,) in rising order.

    They are fitted within the panel's span, which is all that the effects can reach. A new sample varies much less
    outside it than along its weakest axes (Ledoit and Péché 2011, Probab Theory Relat Fields 151:233). One fit to both
    would find too small a ridge, and make up for it with an inflation that costs every signal its evidence.
    """
    everywhere = likeliest_noise(spectrum, residual, panel, strength)
    spectrum, residual = spectrum[-panel.rank :], residual[-panel.rank :]
    noise = likeliest_noise(spectrum, residual, panel, strength)
    # A panel's sampling error alone adds this much, whether or not the locus has enough variants to show it.
    least = 1 + strength * max(0, 1 / (panel.size or n) - 1 / n)
    inflation = max(least, most_inflation(spectrum, residual, noise, 1 + strength / ASSUMED_PANEL))
    floor = max(own.inflation * own.ridge for own in (noise, everywhere))
    return inflation, max(floor / inflation, LEAST_BORROWED_RIDGE)
