"""Carries out a scenario on an optax transformation. The parameters are a list of arrays."""

import pickle
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from .._adapters.optax_lookahead import holds
from .._adapters.optax_transformation import (
    OptaxAdapter,
    extra_arguments,
    is_key,
    is_per_tensor,
    short_names,
)
from .executor import Built, Executor
from .progress import Progress
from .scenario import Step, seed_generators

# Multiples of the time limit. Outside `jit` too, each new operation is compiled.
_WHILE_TRACING = 3
_WHILE_COMPILING = 12


class OptaxExecutor(Executor):
    abilities = frozenset({"checkpoint", "eager"})
    compiles = True
    adapter: OptaxAdapter

    @classmethod
    def configure(cls) -> None:
        # The innermost frame tells whether an error was deliberate.
        jax.config.update("jax_traceback_filtering", "off")
        # Compiling takes far longer than all the steps of a scenario.
        jax.config.update("jax_disable_most_optimizations", True)
        jax.config.update("jax_cpu_enable_async_dispatch", False)
        # XLA aborts on a flag that it does not know, which must not be blamed on an optimizer.
        jnp.zeros(1).block_until_ready()

    def build(self) -> None:
        self._dtype = jnp.dtype(self.adapter.dtype)
        self._given = [rows.astype(self._dtype) for rows in self.scenario.given]
        key = (self.adapter.dtype, *sorted(self.scenario.values.items()))
        with self.adapter.precision():
            self._params: Any = jax.device_put([rows[0] for rows in self._given])
            if key not in self.recipe.cache:
                # Scenarios share it, so it must not depend on which of them came first.
                seed_generators(0, 0)
                with self.progress.during("build", _WHILE_TRACING):
                    made = self.adapter.transformation()
                eager = partial(_update, made, self.adapter.closure)
                self.recipe.cache[key] = made, eager, _jitted(eager, self.progress)
                self.seed(0)
            self._transformation, eager, jitted = self.recipe.cache[key]
            self._update = eager if self.scenario.eager else jitted
            with self.progress.during("build", _WHILE_TRACING):
                self._state = self._transformation.init(self._params)
                if holds(self._state, optax.LookaheadState):
                    self._params = optax.LookaheadParams.init_synced(self._params)
                    self._state = self._transformation.init(self._params)

    def step(self, step: Step) -> None:
        gradients = [
            step.bowl_gradient(index).astype(self._dtype)
            if pattern == "bowl"
            else self._given[index][step.number, ...]
            for index, (pattern, _) in enumerate(step.gradients)
        ]
        quadratics = [
            [np.asarray(term).astype(self._dtype) for term in step.quadratic(index)]
            for index in range(len(gradients) if self.adapter.closure else 0)
        ]
        with self.adapter.precision():
            given, allowance = (gradients, quadratics), 1
            if self.scenario.eager:
                given, allowance = jax.device_put(given), _WHILE_COMPILING
            with self.progress.during("step", allowance):
                self._params, self._state = self._update(self._params, self._state, *given)
                self.require_shapes(self.points())

    def checkpoint(self) -> None:
        with self.adapter.precision(), self.progress.during("checkpoint", _WHILE_TRACING):
            saved = pickle.dumps([_saved(leaf) for leaf in jax.tree.leaves(self._state)])
            structure = jax.tree.structure(self._transformation.init(self._params))
            leaves = [_loaded(*each) for each in pickle.loads(saved)]
            self._state = jax.tree.unflatten(structure, leaves)

    def points(self) -> list[Any]:
        return [np.asarray(point) for point in _fast(self._params)]

    def state(self) -> Iterator[tuple[str, object]]:
        parts = jax.tree.leaves_with_path(self._state, is_leaf=is_per_tensor)
        for name, (_, part) in zip(short_names([path for path, _ in parts]), parts, strict=True):
            for leaf in jax.tree.leaves(part):
                if not is_key(leaf):
                    yield name, np.asarray(leaf)

    def built(self) -> Built:
        scheduled = holds(self._state, optax.ScaleByScheduleState) or callable(
            self.adapter.keywords.get("learning_rate")
        )
        return Built(title="optax", scheduled=scheduled)


def _fast(params: Any) -> Any:
    return params.fast if isinstance(params, optax.LookaheadParams) else params


def _update(
    transformation: Any, closure: str | None, params: Any, state: Any, grads: Any, quadratics: Any
) -> tuple[Any, Any]:
    def loss(points: Any) -> Any:
        terms = zip(_fast(points), quadratics, strict=True)
        return sum(jnp.sum((g + c * (x - a)) ** 2) / (2 * c) for x, (g, c, a) in terms)

    extra = extra_arguments(closure, loss, params, grads)
    updates, state = transformation.update(grads, state, params, **extra)
    return optax.apply_updates(params, updates), state


def _jitted(update: Callable[..., Any], progress: Progress) -> Any:
    def traced(*arguments: Any) -> Any:
        """Runs only when `jit` meets new shapes, and is followed by their compilation."""
        progress.allow(_WHILE_TRACING)
        result = update(*arguments)
        progress.allow(_WHILE_COMPILING)
        return result

    return jax.jit(traced)


def _saved(leaf: Any) -> tuple[object, object]:
    """A leaf's numbers, and the kind of random key that they make, if any."""
    if is_key(leaf):
        return np.asarray(jax.random.key_data(leaf)), str(jax.random.key_impl(leaf))
    return (np.asarray(leaf) if isinstance(leaf, jax.Array) else leaf), None


def _loaded(numbers: Any, kind_of_key: str | None) -> object:
    if kind_of_key:
        return jax.random.wrap_key_data(numbers, impl=kind_of_key)
    return jax.device_put(numbers) if isinstance(numbers, np.ndarray) else numbers
