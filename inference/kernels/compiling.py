"""Compiling a chain of small sequential steps so that it runs at the speed of a C loop."""

import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from math import prod
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import platformdirs
from jax.experimental.scheduling_groups import xla_metadata_call
from jax.extend.random import define_prng_impl

from priorzoo.models.predictors import Array

# Library fusions cannot run inside one compiled function, and tree reductions defeat its vectoriser.
# Do not add xla_cpu_copy_insertion_use_region_analysis: it is faster, but drops copies that loops here need.
CPU_OPTIONS = {
    "xla_cpu_experimental_ynn_fusion_type": "",
    "xla_disable_hlo_passes": "tree_reduction_rewriter",
}
NEEDS_RUNTIME = ("custom_call", "stablehlo.sort", "stablehlo.scatter", "stablehlo.fft", "stablehlo.convolution")
GOLDEN = np.uint64(0x9E3779B97F4A7C15)


@contextmanager
def numerics(wide: bool = False) -> Iterator[None]:
    """Double precision, a device and a disk cache of compiled code for one fit. Global settings are restored after.

    A GPU gets the work only if its steps are `wide`, or if the user has chosen it as JAX's default device:
    small steps in sequence are hundreds of times slower there.
    """
    with ExitStack() as stack:
        if not wide and jax.default_device.value is None and "cpu" in (jax.config.values["jax_platforms"] or "cpu"):
            stack.enter_context(jax.default_device("cpu"))
        stack.enter_context(jax.enable_x64(True))
        stack.enter_context(numpyro.validation_enabled(False))
        if jax.config.values["jax_compilation_cache_dir"] is None and (folder := _cache_folder()):
            for name, value in [("compilation_cache_dir", folder), ("persistent_cache_min_compile_time_secs", 0.05)]:
                stack.callback(jax.config.update, f"jax_{name}", jax.config.values[f"jax_{name}"])
                jax.config.update(f"jax_{name}", value)
        yield


def _cache_folder() -> str | None:
    folder = platformdirs.user_cache_dir("priorzoo")
    try:
        os.makedirs(folder, mode=0o700, exist_ok=True)  # private, because JAX runs what it finds there
    except OSError:
        return None
    return folder if os.access(folder, os.W_OK) else None


def current_device() -> jax.Device:
    """Where this thread's work goes."""
    return jax.device_put(0).device


def compile_whole(function: Callable, *arguments: Any) -> Callable:
    """Compile for these shapes: on a CPU as one function, unless a prior uses an operation that rules it out.

    XLA otherwise dispatches each small operation on its own, which costs ten times the arithmetic here.
    """
    if current_device().platform == "cpu":
        lowered = jax.jit(_as_one_call(function), compiler_options=CPU_OPTIONS).lower(*arguments)
        text = lowered.as_text()
        if not any(operation in text for operation in NEEDS_RUNTIME):
            whole = lowered.compile()
            return lambda *values: whole(*values)[0]
        return jax.jit(function, compiler_options=CPU_OPTIONS).lower(*arguments).compile()
    return jax.jit(function).lower(*arguments).compile()


def _as_one_call(function: Callable) -> Callable:
    """XLA aborts if such a call has an unused argument, so it returns a number from each and takes no empty one."""

    def outer(*arguments: Any) -> tuple:
        leaves, structure = jax.tree.flatten(arguments)

        def inner(given: list) -> tuple:
            filled = [jnp.zeros_like(leaf) if item is None else item for item, leaf in zip(given, leaves, strict=True)]
            plain = [
                jax.random.key_data(x) if jnp.issubdtype(x.dtype, jax.dtypes.prng_key) else x
                for x in jax.tree.leaves(given)
            ]
            return function(*jax.tree.unflatten(structure, filled)), sum(x[(0,) * x.ndim].astype(float) for x in plain)

        call = xla_metadata_call(inner, xla_cpu_small_call="true", inlineable="false")
        return call([leaf if leaf.size else None for leaf in leaves])

    return outer


def random_key(seed: np.random.SeedSequence) -> Array:
    """A key of the SplitMix64 generator (Steele, Lea and Flood 2014), which is 20 times faster here than Threefry."""
    return jax.random.wrap_key_data(jnp.asarray(seed.generate_state(2, np.uint32)), impl=SPLITMIX)


def _mix(key: Array, counters: Array, stream: int) -> Array:
    state = (key[0].astype(jnp.uint64) << 32 | key[1]) ^ np.uint64(stream)
    state = state + GOLDEN * (counters.astype(jnp.uint64) + 1)
    state = (state ^ state >> 30) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ state >> 27) * np.uint64(0x94D049BB133111EB)
    return state ^ state >> 31


def _as_keys(states: Array) -> Array:
    return jnp.stack([states >> 32, states], axis=-1).astype(jnp.uint32)


def _counters(shape: tuple[int, ...]) -> Array:
    return jnp.arange(prod(shape)).reshape(shape)


SPLITMIX = define_prng_impl(
    key_shape=(2,),
    seed=lambda seed: _as_keys(seed.astype(jnp.uint64)),
    split=jax.jit(lambda key, shape: _as_keys(_mix(key, _counters(shape), 0x5851F42D4C957F2D)), static_argnums=1),
    fold_in=jax.jit(lambda key, number: _as_keys(_mix(key, number, 0xD1342543DE82EF95))),
    random_bits=jax.jit(
        lambda key, width, shape: (_mix(key, _counters(shape), 0) >> 64 - width).astype(f"uint{width}"),
        static_argnums=(1, 2),
    ),
    name="splitmix64",
    tag="mix",
)
