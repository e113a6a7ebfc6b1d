"""Running chains side by side until they have converged."""

import math
import os
import signal
import threading
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import astuple, dataclass
from importlib.metadata import version
from typing import Any

import jax
import numpy as np
from tqdm.auto import tqdm

from priorzoo.inference.chains.checkpoints import Checkpoints, Saved, flattened, restored
from priorzoo.inference.chains.convergence import MOST_EFFECT_ERROR, UNWATCHED, Mixing, mixing, objections
from priorzoo.inference.chains.rounds import DRAWS_PER_ROUND, compiled, first_state, run_round
from priorzoo.inference.chains.tally import FEWEST_BATCHES, Tally, tally_bytes
from priorzoo.inference.kernels.base import Costs, Kernel
from priorzoo.inference.kernels.compiling import current_device, random_key
from priorzoo.inference.kernels.problem import Problem
from priorzoo.inference.posterior import Posterior
from priorzoo.inputs.memory import require_memory

# In modelled microseconds, for one chain.
SHORTEST_ROUND = 1e4
DEFAULT_BUDGET = 9e8
STEPS_PER_ESTIMATE_COST = 2.0
FEWEST_ESTIMATES = 6
WORKING_BYTES = 200  # for each variant in each chain
LEAPS_PER_ROUND, STEPS_BETWEEN_LEAPS = 8, 12


@dataclass(frozen=True)
class Limits:
    """When to stop, and where to save progress. `max_steps` counts the steps of one chain after warm-up."""

    chains: int = 4
    tolerance: float = 0.02
    max_steps: int | None = None
    max_seconds: float | None = None
    checkpoints: str | os.PathLike[str] | None = None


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

    def schedule(self, most_steps: float = math.inf) -> tuple[int, int]:
        """Estimates in a round, and steps before each. Estimates take about a third of the time at most."""
        gap = math.ceil(STEPS_PER_ESTIMATE_COST * self.costs.estimate / self.costs.step + 1e-9)
        gap = int(min(gap, max(1, most_steps // 2)))
        fewest = DRAWS_PER_ROUND if self.leaper is None else STEPS_BETWEEN_LEAPS
        steps = max(fewest, min(most_steps, max(FEWEST_ESTIMATES * gap, SHORTEST_ROUND / self.costs.step)))
        return math.ceil(steps / gap), gap

    def advance(self, schedule: tuple[int, int]) -> tuple[np.ndarray, dict[str, np.ndarray]]:
        """One round: mean estimates (chain, 3, variant) and draws (chain, draw, ...)."""
        arguments, device = (self.on_device, *map(np.int64, schedule)), current_device()
        run = compiled(run_round, self.kernel, *self.states[0], *arguments)

        def advance_one(chain: int) -> tuple:
            with jax.enable_x64(True), jax.default_device(device):  # the settings are per thread
                state, key, moments, draws = jax.block_until_ready(run(*self.states[chain], *arguments))
                if self.leaper is None:
                    return state, key, moments, draws
                self.axes[chain] = axes = self.leaper.leap_axes(state, self.problem, self.axes[chain])
                given = (state, key, self.on_device._replace(axes=axes), np.int64(LEAPS_PER_ROUND), np.int64(1))
                with self.compiling:
                    leap = compiled(run_round, self.leaper, *given)
                # Only the leaps' draws are kept, since the shared parameters hardly move in the others.
                state, key, more, draws = leap(*given)
                return state, key, (np.asarray(moments) + np.asarray(more)) / 2, draws

        results = list(self.pool.map(advance_one, range(len(self.states))))
        self.states = [result[:2] for result in results]
        return jax.tree.map(lambda *chains: np.stack(chains), *(result[2:] for result in results))

    def make_room(self) -> bool:
        """Enlarge the states if a chain has met the end of a fixed-size array, and say so."""
        if not any(getattr(state, "cramped", False) for state, _ in self.states):
            return False
        self.states = [(self.kernel.enlarged(state), key) for state, key in self.states]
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


def sample(kernel: Kernel, problem: Problem, seed: int, limits: Limits, progress: bool | None) -> Posterior:
    """Warm up, then sample until the stopping rule holds, a limit is reached or the user interrupts."""
    deadline = time.monotonic() + (limits.max_seconds or math.inf)
    count = problem.predictors.count
    require_memory(tally_bytes(limits.chains, count) + WORKING_BYTES * limits.chains * count, "The fit")
    hidden = None if progress is None else not progress
    layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}"
    with (
        ThreadPoolExecutor(min(limits.chains, _num_cores())) as pool,
        tqdm(total=1, desc="Compiling", bar_format=layout, disable=hidden, leave=False) as bar,
    ):
        chains = Chains(kernel, kernel.prepare(problem), seed, limits.chains, pool)
        compiled(run_round, kernel, *chains.states[0], chains.on_device, np.int64(0), np.int64(0))
        with _interruptions() as interrupted:
            run = _Run(chains, limits, deadline, interrupted, bar)
            ending = run.converge() if run.resume() else run.warm_up() or run.converge()
    return run.posterior(ending)


class _Run:
    """The course of one fit. Its phases return why they ended early, or None."""

    def __init__(
        self, chains: Chains, limits: Limits, deadline: float, interrupted: threading.Event, bar: tqdm
    ) -> None:
        self.chains, self.limits, self.deadline, self.interrupted, self.bar = chains, limits, deadline, interrupted, bar
        self.tally, self.steps, self.warm, self.precise = Tally(), 0, False, False
        self.mixing: dict[str, Mixing] = {}
        self.checkpoints: Checkpoints | None = None

    def resume(self) -> bool:
        """Take up the saved progress of this very fit, if there is any."""
        chains, limits = self.chains, self.limits
        if limits.checkpoints is None:
            return False
        # A trial step shows a change in the prior's own code, which its settings would not.
        start, trial = chains.states, chains.advance((1, 1))
        chains.states = start
        names = f"{chains.kernel!r} {limits.tolerance} {version('priorzoo')} {jax.__version__}"
        self.checkpoints = Checkpoints(limits.checkpoints, (chains.problem, trial, np.array(names)))
        if (saved := self.checkpoints.load()) is None:
            return False
        record, arrays = saved
        if limits.max_steps and record["steps"] >= limits.max_steps:
            return False
        chains.restore(record["chains"], arrays)
        self.tally.restore(record["tally"], arrays)
        self.steps, self.precise = record["steps"], record["precise"]
        self.mixing = {name: Mixing(*values) for name, values in record["mixing"].items()}
        return True

    def _saved(self) -> Saved:
        (chains, states), (tally, sums) = self.chains.saved(), self.tally.saved()
        record = {"chains": chains, "tally": tally, "steps": self.steps, "precise": bool(self.precise)}
        return record | {"mixing": {name: astuple(found) for name, found in self.mixing.items()}}, states | sums

    def _stopped(self) -> str | None:
        if self.interrupted.is_set():
            return "The fit was interrupted"
        return "The time limit was reached" if time.monotonic() > self.deadline else None

    def warm_up(self) -> str | None:
        self.bar.set_description_str("Warming up")
        for length in self.chains.kernel.warmup:
            tally, done = Tally(), 0
            while done < length:
                schedule = self.chains.schedule(length - done)
                moments, draws = self.chains.advance(schedule)
                self.chains.costs = self.chains.kernel.costs(self.chains.problem, draws)
                done += math.prod(schedule)
                tally.add(moments, draws)
                self.tally = tally
                if ending := self._stopped():
                    return f"{ending} during warm-up."
                if self.chains.make_room():
                    tally, done = Tally(), 0
            self.chains.steer(tally.chain_means().mean(axis=0), lead=True)
        self.tally = Tally()
        return None

    def converge(self) -> str | None:
        chains, limits = self.chains, self.limits
        budget = limits.max_steps or int(np.clip(DEFAULT_BUDGET / chains.costs.step, 20_000, 5_000_000))
        schedule, self.warm = chains.schedule(budget), True
        while True:
            # Once the variants are known well enough, all the time goes to the global parameters.
            self.tally.add(*chains.advance((1, math.prod(schedule)) if self.precise else schedule))
            self.steps += math.prod(schedule)
            cramped = chains.make_room()
            at_boundary = len(self.tally.complete) == len(self.tally.batches) >= FEWEST_BATCHES
            if at_boundary and not cramped and self._has_converged():
                return None
            if self.steps >= budget:
                return f"The budget of {budget:,} steps ran out."
            if ending := self._stopped():
                return f"{ending}."
            if cramped:
                self.tally = Tally()
            elif self.tally.is_full and self.tally.batch_rounds > 1:
                chains.steer(self.tally.chain_means().mean(axis=0), lead=False)
            if self.checkpoints:
                self.checkpoints.save_if_due(self._saved)

    def _has_converged(self) -> bool:
        error = self.tally.errors().max()
        shortfall = max(error / self.limits.tolerance, self._effect_error() / MOST_EFFECT_ERROR) ** 2
        self.precise = shortfall < 0.8 and self.chains.costs.estimate > 0  # free estimates are all kept
        note = f"Error {error:.3f}, to fall under {self.limits.tolerance:g}"
        if shortfall < 1:
            # The worst so far comes first, and spares the others' cost for as long as it fails.
            for name in sorted(self._watched(), key=lambda n: -self.mixing.get(n, Mixing(math.inf, 1)).shortfall):
                self.mixing[name] = latest = mixing(self.tally.draws(name))
                if (shortfall := latest.shortfall) >= 1:
                    note = f"Error {error:.3f}; {name} has R-hat {latest.rhat:.3f} and ESS {latest.ess:.0f}"
                    break
        self.bar.n = min(1, 1 / shortfall) if shortfall > 0 else 0
        self.bar.set_description_str(note)
        return shortfall < 1

    def _effect_error(self) -> float:
        """The largest Monte Carlo error of an effect over its posterior standard deviation, if the kernel asks."""
        if not self.chains.kernel.watches_effects:
            return 0.0
        _, mean, square = self.tally.chain_means().mean(axis=0)
        return float(np.max(self.tally.errors(1) / np.sqrt((square - mean**2).clip(1e-12 * square + 1e-300))))

    def _watched(self) -> list[str]:
        return [name for name in self.tally.strides if name not in UNWATCHED]

    def posterior(self, ending: str | None) -> Posterior:
        tally = self.tally
        draws = {name: tally.draws(name) for name in tally.strides}
        errors = tally.errors()
        if ending:
            self.mixing = {name: mixing(draws[name]) for name in self._watched()}
        divergences = int(np.sum(draws.get("diverging", 0)))
        problems = objections(errors, self.limits.tolerance, self._effect_error(), self.mixing, divergences)
        if ending and (problems or not self.warm or len(tally.batches) < FEWEST_BATCHES):
            problems.insert(0, ending)
        return Posterior(
            chain_moments=tally.chain_means(),
            score_errors=errors,
            effect_errors=tally.errors(1),
            draws=draws,
            leading=self.chains.problem.leading,
            predictor_stride=tally.strides.get("linear_predictor", 0) // tally.strides.get("pve", 1),
            mixing=self.mixing,
            problems=problems,
            steps=self.steps,
        )


def _num_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def _interruptions() -> Iterator[threading.Event]:
    """Turn the first Ctrl-C into an event, so that the round in hand is finished and kept. A second one aborts."""
    event = threading.Event()
    previous = signal.getsignal(signal.SIGINT)
    if threading.current_thread() is not threading.main_thread() or previous is not signal.default_int_handler:
        yield event
        return

    def note(*_: Any) -> None:
        event.set()
        signal.signal(signal.SIGINT, previous)

    signal.signal(signal.SIGINT, note)
    try:
        yield event
    finally:
        signal.signal(signal.SIGINT, previous)
