"""Prints Adam's training steps a second on one core: ours, a plain torch loop's and compiled JAX's.

All three train `language_model` in float32 and the other built-in networks in float64, and are
timed by CPU time. Only ours is also charged for starting up, drawing batches and measuring held-out
losses. Name networks as arguments to time only those. Linux only.
"""

import os

# Thread pools take their size when their libraries load.
# ruff: noqa: E402
os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
os.environ["XLA_FLAGS"] = "--xla_cpu_multi_thread_eigen=false --xla_cpu_prefer_vector_width=512"

import resource
import sys
import time
from collections.abc import Callable
from statistics import geometric_mean
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import torch
from make_network_fixtures import DATA, RUN, start
from paper_findings import print_table
from prediction import optgauntlet

from optgauntlet._scripts.networks import NETWORKS, BuiltIn, LanguageModel, Phase

RATE = 0.003
REPEATS = 2
# How many runs JAX stacks. The fastest counts.
WIDTHS = (1, 13, 64)
JAX_STEPS = 4000


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def speed(work: Callable[[], int]) -> float:
    """Steps a second in the best of a few tries. `work` returns how many steps it took."""

    def once() -> float:
        before = cpu_seconds()
        return work() / (cpu_seconds() - before)

    return max(once() for _ in range(REPEATS))


def batches(network: BuiltIn, steps: int) -> Any:
    return np.array([Phase().draw(network, RUN, 0, step)[0] for step in range(steps)])


def made(kind: type[BuiltIn], xp: Any, nn: Any) -> BuiltIn:
    dtype = xp.float32 if kind is LanguageModel else xp.float64
    return kind((DATA / kind.file).read_bytes(), xp, nn, dtype)


def our_speed(name: str) -> float:
    return speed(lambda: optgauntlet("train", "adam", "--network", name, "--threads", "1")["steps"])


def torch_speed(kind: type[BuiltIn]) -> float:
    network = made(kind, torch, torch.nn.functional)
    tensors, rows = start(network), torch.asarray(batches(network, kind.steps))
    optimizer = torch.optim.Adam(tensors.values(), lr=RATE)

    def train() -> int:
        for examples in rows:
            optimizer.zero_grad()
            network.loss(tensors, (examples, examples)).backward()
            optimizer.step()
        return len(rows)

    return speed(train)


def jax_speed(kind: type[BuiltIn], width: int) -> float:
    """The runs differ only in their rates, so XLA may do their work on a batch once."""
    network = made(kind, jnp, jax.nn)
    tensors, rows = network.start(RUN), jnp.asarray(batches(network, JAX_STEPS // width))

    counts = np.arange(1, len(rows) + 1)
    corrections = np.array([1 / (1 - 0.9**counts), 1 / np.sqrt(1 - 0.999**counts)], network.dtype)

    def train(rate: jax.Array) -> Any:
        # Faster than optax.adam, which divides each coordinate three times.
        def step(carry: Any, inputs: Any) -> Any:
            (x, m, v), (examples, first, second) = carry, inputs
            g = jax.grad(network.loss)(x, (examples, examples))
            m = {k: 0.9 * m[k] + 0.1 * g[k] for k in x}
            v = {k: 0.999 * v[k] + 0.001 * g[k] ** 2 for k in x}
            x = {k: x[k] - rate * first * m[k] / (jnp.sqrt(v[k]) * second + 1e-8) for k in x}
            return (x, m, v), None

        zeros = jax.tree.map(jnp.zeros_like, tensors)
        return jax.lax.scan(step, (tensors, zeros, zeros), (rows, *corrections))[0][0]

    rates = jnp.geomspace(RATE, RATE / 10, width, dtype=network.dtype)
    compiled = jax.jit(jax.vmap(train)).lower(rates).compile()

    def train_all() -> int:
        jax.block_until_ready(compiled(rates))
        return width * len(rows)

    return speed(train_all)


def main() -> None:
    torch.set_num_threads(1)
    jax.config.update("jax_enable_x64", True)
    rows, ratios = [], []
    for name in sys.argv[1:] or NETWORKS:
        kind, ours = NETWORKS[name], our_speed(name)
        others = [torch_speed(kind), max(jax_speed(kind, width) for width in WIDTHS)]
        ratios.append([ours / other for other in others])
        speeds = (f"{each:,.0f}" for each in (ours, *others))
        rows.append([f"`{name}`", *speeds, *(f"{ratio:.1f}" for ratio in ratios[-1])])
    means = (f"{geometric_mean(column):.1f}" for column in zip(*ratios, strict=True))
    header = ["network", "optgauntlet", "torch", "JAX", "times torch", "times JAX"]
    print_table(header, [*rows, ["geometric mean", "", "", "", *means]])


if __name__ == "__main__":
    main()
