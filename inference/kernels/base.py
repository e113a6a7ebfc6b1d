"""What the driver needs of a kernel, beyond what NumPyro does."""

from dataclasses import dataclass
from typing import Any, ClassVar, NamedTuple

import numpy as np
from numpyro.infer.mcmc import MCMCKernel

from priorzoo.inference.kernels.guide import LEAD_IMPORTANCE, Guide, clump, make_guide
from priorzoo.inference.kernels.hints import pair_hints
from priorzoo.inference.kernels.problem import Problem
from priorzoo.models.likelihood import Likelihood
from priorzoo.models.predictors import Array


class Costs(NamedTuple):
    """Rough microseconds. They set the schedule in place of a clock, so that a seed gives one result."""

    step: float
    estimate: float


@dataclass(frozen=True)
class Kernel(MCMCKernel):
    """A NumPyro kernel whose one model argument is a `Problem`. It runs in double precision."""

    prior: Any
    likelihood: Likelihood

    tuned: ClassVar[bool] = True  # it follows the guide, and compiles as one function
    warmup: ClassVar[tuple[int, ...]] = (64, 128, 256)  # steps before each renewal of the guide
    watches_effects: ClassVar[bool] = False  # for kernels whose scores can settle long before their effects do
    model: ClassVar[None] = None  # ArviZ's converter asks for it

    @property
    def sample_field(self) -> str:
        return "draw"

    def sample(self, state: Any, model_args: tuple, model_kwargs: Any) -> Any:
        return self.described(self.advance(state, *model_args), *model_args)

    def advance(self, state: Any, problem: Problem) -> Any:
        """One step, which need not bring `state.draw` up to date, since most draws are not kept."""
        raise NotImplementedError

    def described(self, state: Any, problem: Problem) -> Any:
        """The state with `draw` up to date."""
        return state

    def prepare(self, problem: Problem) -> Problem:
        """Add what this kernel needs of the genotypes to `extras`."""
        return problem

    def estimate(self, state: Any, problem: Problem, key: Array) -> Array:
        """Unbiased estimates (3, variant) of the PPI or weight, the effect's mean, and its mean square."""
        raise NotImplementedError

    def effects(self, state: Any, problem: Problem) -> Array:
        """The current effects (variant,), or None if the draws list them or nothing needs them."""
        return None

    def guide(self, problem: Problem, scores: Array) -> Guide:
        """Where to look, given the PPIs or weights (variant,) so far."""
        scores = np.maximum(scores, problem.hints / 2)
        return make_guide(scores, clump(problem.design, scores))

    def hinted(self, problem: Problem) -> Problem:
        """The problem with its hints, and with a first guide that follows them too."""
        return self.following_hints(problem._replace(hints=pair_hints(problem)))

    def following_hints(self, problem: Problem) -> Problem:
        guide = problem.guide
        if not np.any(problem.hints > LEAD_IMPORTANCE):
            return problem
        return problem._replace(guide=Kernel.guide(self, problem, np.diff(guide.cumulative)[guide.places]))

    def costs(self, problem: Problem, draws: dict[str, Array] | None) -> Costs:
        """Of one step and one estimate, judged by the latest draws if there are any."""
        raise NotImplementedError

    def wants_leaps(self, problem: Problem, scores: Array) -> bool:
        """Whether dearer moves after each round will pay, judged by the PPIs or weights of the warm-up."""
        return False

    def leaper(self) -> "Kernel":
        """The kernel that makes them."""
        raise NotImplementedError

    def leap_axes(self, state: Any, problem: Problem, earlier: Any) -> Any:
        """What a leaper needs from NumPy's linear algebra, which a compiled round cannot call."""
        raise NotImplementedError

    def enlarged(self, state: Any) -> Any:
        """The state with more room, where `state.cramped` says that it needs it."""
        raise NotImplementedError
