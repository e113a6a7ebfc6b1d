"""The chains of one fit, advanced side by side a round at a time."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from priorzoo.inference.chains.checkpoints import Saved, flattened, restored
from priorzoo.inference.chains.rounds import DRAWS_PER_ROUND, compiled, first_state, run_round
from priorzoo.inference.kernels.base import Costs, Kernel
from priorzoo.inference.kernels.compiling import current_device, random_key
from priorzoo.inference.kernels.problem import Problem

SHORTEST_ROUND = 1e4  # in modelled microseconds, for one chain
STEPS_PER_ESTIMATE_COST = 2.0
FEWEST_ESTIMATES = 6
LEAPS_PER_ROUND, STEPS_BETWEEN_LEAPS = 8, 12


class Chains:
    """The states of all chains. Each has its own random stream, so the number of threads changes nothing."""

    def __init__(self, kernel: Kernel, problem: Problem, seed: int, count: int, pool: ThreadPoolExecutor) -> None:
        self.kernel, self.pool, self.compiling = kernel, pool, threading.Lock()
        self.problem, self.on_device = problem, jax.device_put(problem, may_alias=True)
        keys = [random_key(child) for child in np.random.SeedSequence(seed).spawn(count)]
        start = compiled(first_state, kernel, keys[0], self.on_device)
        self.states = [start(key, self.on_device) for key in keys]
        self.costs, self.axes = kernel.costs(problem, None), [None] * count
        self.leaper: Kernel | None = None
        self.device = current_device()
        self._compile()

    def _compile(self) -> None:
        self.run = compiled(run_round, self.kernel, *self.states[0], self.on_device, np.int64(0), np.int64(0))

    def schedule(self, most_steps: float = math.inf) -> tuple[int, int]:
        """Estimates in a round, and steps before each. Estimates take about a third of the time at most."""
        gap = math.ceil(STEPS_PER_ESTIMATE_COST * self.costs.estimate / self.costs.step + 1e-9)
        gap = int(min(gap, max(1, most_steps // 2)))
        fewest = DRAWS_PER_ROUND if self.leaper is None else STEPS_BETWEEN_LEAPS
        steps = max(fewest, min(most_steps, max(FEWEST_ESTIMATES * gap, SHORTEST_ROUND / self.costs.step)))
        return math.ceil(steps / gap), gap

    def advance(self, schedule: tuple[int, int]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """One round: mean estimates (chain, 3, variant) and draws (chain, draw, ...)."""
        arguments = (self.on_device, *map(np.int64, schedule))

        def advance_one(chain: int) -> tuple:
            with jax.enable_x64(True), jax.default_device(self.device):  # the settings are per thread
                state, key, moments, draws = jax.block_until_ready(self.run(*self.states[chain], *arguments))
                if self.leaper is None:
                    return state, key, moments, draws
                self.axes[chain] = axes = self.leaper.leap_axes(state, self.problem, self.axes[chain])
                given = (state, key, self.on_device._replace(axes=axes), np.int64(LEAPS_PER_ROUND), np.int64(1))
                with self.compiling:
                    leap = compiled(run_round, self.leaper, *given)
                state, key, more, leapt = leap(*given)
                # Only a small study has long rounds. In short ones the shared parameters move in the leaps alone.
                if math.prod(schedule) > DRAWS_PER_ROUND:
                    return state, key, moments, draws
                return state, key, (np.asarray(moments) + np.asarray(more)) / 2, leapt

        results = list(self.pool.map(advance_one, range(len(self.states))))
        self.states = [result[:2] for result in results]
        return jax.tree.map(lambda *chains: np.stack(chains), *(result[2:] for result in results))

    def make_room(self) -> bool:
        """Enlarge the states if a chain has met the end of a fixed-size array, and say so."""
        if not any(getattr(state, "cramped", False) for state, _ in self.states):
            return False
        self.states = [(self.kernel.enlarged(state), key) for state, key in self.states]
        self._compile()
        return True

    def steer(self, moments: np.ndarray, lead: bool) -> None:
        """Point the proposals at what the chains have found, given mean estimates (3, variant)."""
        changes: dict[str, Any] = {}
        if self.kernel.tuned:
            changes["guide"] = self.kernel.guide(self.problem, np.nan_to_num(moments[0]).clip(0, 1))
        if lead:
            self.leaper = self.kernel.leaper() if self.kernel.wants_leaps(self.problem, moments[0]) else None
            changes["leading"] = np.sort(np.argsort(-np.abs(moments[1]), kind="stable")[: len(self.problem.leading)])
        self._change(changes)

    def _change(self, changes: dict[str, Any]) -> None:
        self.problem = self.problem._replace(**changes)
        self.on_device = self.on_device._replace(**jax.device_put(changes))

    def saved(self) -> Saved:
        arrays = flattened("chains", (self.states, self.problem.guide, self.problem.leading))
        return {"costs": list(map(float, self.costs)), "leaping": self.leaper is not None}, arrays

    def restore(self, record: dict[str, Any], arrays: dict[str, np.ndarray]) -> None:
        states, guide, leading = restored("chains", (self.states, self.problem.guide, self.problem.leading), arrays)
        self.states, self.costs = jax.device_put(states), Costs(*record["costs"])
        self.leaper = self.kernel.leaper() if record["leaping"] else None
        self._change({"guide": guide, "leading": leading})
        self._compile()
