"""What a search finds before the chains start: where they should look first, and which modes they must exchange."""

import numpy as np

from priorzoo.inference.kernels.hints import pair_hints
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.kernels.two_group.exchange import MOST_EXCHANGED, NUM_EXCHANGES
from priorzoo.inference.polygenic.axes import Axes
from priorzoo.inference.polygenic.evidence import along_own_axes, shares_of, shortlist, weigh_background
from priorzoo.inference.polygenic.scan import Scan
from priorzoo.inference.setup import first_guide
from priorzoo.inference.stepwise import Variants, local_optima, with_a_tag

SMALL_MOVE = 2  # variants on each side, which a page's own moves can exchange
RIVAL = 10.0  # in nats: a mode that falls further short of the best is of interest only if greedy steps end there


def scouted(problem: Problem, axes: Axes | None, learns_sigma: bool) -> Problem:
    """With hints and exchanges. Among relatives most variants are associated, so any background is taken out first."""
    short, odds, plain = shortlist(problem, learns_sigma), 0.0, problem
    if axes:
        short = along_own_axes(short, problem, axes)
        odds = weigh_background(short).odds
    if axes and odds:
        shares = shares_of(odds, short.spectrum)
        z = Scan.of(problem).less(axes.columns, short.trait, shares).standardised(problem.degrees_of_freedom)
        problem = problem._replace(guide=first_guide(z**2)[0])
        values = axes.combine(problem.design, (shares * short.trait)[None, None])[0, 0]
        plain = problem._replace(trait=problem.linear_trait() - values, kinship=None)
    sums, hints = short.given(odds), pair_hints(plain)
    found = local_optima(sums)
    greedy, best = next(iter(found)), max(found, key=found.__getitem__)
    hints[short.variants[_only_in(best, greedy)]] = 1
    rivals, exchanges = [model for model in found if found[model] > found[best] - RIVAL], []
    for model in dict.fromkeys([greedy, *with_a_tag(sums, best), *rivals]):
        sides = [short.variants[_only_in(model, best)], short.variants[_only_in(best, model)]]
        if SMALL_MOVE < max(map(len, sides)) <= MOST_EXCHANGED:
            exchanges.append([np.pad(side, (0, MOST_EXCHANGED - len(side)), constant_values=-1) for side in sides])
    table = np.resize(exchanges, (NUM_EXCHANGES, 2, MOST_EXCHANGED)) if exchanges else None
    return problem._replace(hints=hints, exchanges=table)


def _only_in(model: Variants, other: Variants) -> list[int]:
    return [variant for variant in model if variant not in other]
