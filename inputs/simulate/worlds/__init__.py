"""Worlds: simulated studies that each break the plain sparse regression in one way, as real studies do."""

from priorzoo.inputs.simulate.worlds.catalogue import WORLDS, simulate_world
from priorzoo.inputs.simulate.worlds.world import World

__all__ = ["WORLDS", "World", "simulate_world"]
