"""Drives an optax transformation on a nested dict of parameters, or on a model's own pytree."""

import copy
import pickle
from collections.abc import Callable, Collection, Mapping, Sequence
from functools import reduce
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import optax

from .driver import Driver, Oracle, Tensor
from .optax_lookahead import holds, looks_ahead, on_fast_weights
from .state import Array
from .traced_oracle import TracedOracle


class Compiled:
    """A transformation's functions under `jit`, mapped over lanes on the last axis if asked.

    `make` gets a driver's `traced` values, if it has any, so that one compilation serves all.
    """

    def __init__(
        self,
        make: Callable[..., Any],
        closure: TracedOracle | None = None,
        has_lanes: bool = False,
        jit: bool = True,
    ) -> None:
        self.closure, self.has_lanes = closure, has_lanes
        made: list[Any] = []

        def transformation(traced: Mapping[str, Any]) -> Any:
            if not (traced or made):
                made.append(make())
            return make(**traced) if traced else made[0]

        def init(traced: Mapping[str, Any], params: Any) -> Any:
            own = transformation(traced)
            return (on_fast_weights(own) if looks_ahead(own, params) else own).init(params)

        def step(traced: Mapping[str, Any], params: Any, grads: Any, state: Any) -> Any:
            own = transformation(traced)
            if holds(state, optax.LookaheadState):
                own = on_fast_weights(own)
            extra = closure.arguments(params, grads) if closure else {}
            updates, state = own.update(grads, state, params, **extra)
            return optax.apply_updates(params, updates), state

        self.init: Any = init
        self.step: Any = jax.jit(step) if jit else step
        self.eval_params: Any = optax.contrib.schedule_free_eval_params
        if has_lanes:
            self.init = jax.jit(jax.vmap(init, (None, -1), -1))
            self.step = jax.jit(jax.vmap(step, (None, -1, -1, -1), -1))
            self.eval_params = jax.jit(jax.vmap(self.eval_params, -1, -1))


class OptaxDriver(Driver):
    """`numbered` is the parameters' pytree, with each tensor's number in its place."""

    def __init__(
        self,
        compiled: Compiled,
        tensors: Sequence[Tensor],
        x: Array,
        traced: Mapping[str, float] | None = None,
        numbered: Any = None,
    ) -> None:
        lanes = x.shape[1:] * compiled.has_lanes
        super().__init__([t._replace(shape=t.shape + lanes) for t in tensors], x)
        self.compiled, self.traced = compiled, traced or {}
        self.structure: Any
        self.order, self.structure = jax.tree.flatten(
            nested([tensor.name for tensor in tensors]) if numbered is None else numbered
        )
        self.is_precise = any(tensor.dtype == "float64" for tensor in tensors)
        self.move_to(x)
        with jax.enable_x64(self.is_precise):
            self.held = compiled.init(self.traced, jax.device_put(self.params))
        self.has_eval_point = holds(self.held, optax.contrib.ScheduleFreeState)

    def tree(self, x: Array) -> Any:
        pieces = self.split(x)
        return self.structure.unflatten(pieces[n].astype(self.tensors[n].dtype) for n in self.order)

    def flat(self, tree: Any) -> Array:
        numbered = dict(zip(self.order, self.structure.flatten_up_to(tree), strict=True))
        return self.joined([np.asarray(numbered[n], np.float64) for n in sorted(numbered)])

    def position(self) -> Array:
        return self.flat(self.params)

    def move_to(self, x: Array) -> None:
        self.params = self.tree(x)

    def step(self, gradient: Array, oracle: Oracle, absent: Collection[int] = ()) -> None:
        def work() -> None:
            with jax.enable_x64(self.is_precise):
                given = self.params, self.tree(gradient)
                if not hasattr(self.compiled.step, "lower"):
                    given = jax.device_put(given)
                self.params, self.held = self.compiled.step(self.traced, *given, self.held)

        def finished() -> None:
            work()
            jax.block_until_ready((self.params, self.held))

        def evaluate(leaves: list[Any]) -> tuple[Any, list[Any]]:
            loss, slope = oracle(self.flat(self.structure.unflatten(leaves)))
            return loss, jax.tree.leaves(self.tree(slope))

        if self.compiled.closure:
            self.compiled.closure.serve(evaluate, finished)
        else:
            work()

    def skip_schedule(self, steps: int) -> None:
        def skipped(node: Any, later: Any) -> Any:
            if not is_schedule(node):
                return node
            return later if accumulates else node._replace(count=node.count + steps)

        # Only stepping tells how often an accumulator lets its inner schedule move.
        ahead, zeros = copy.copy(self), np.zeros(self.shape)
        if accumulates := holds(self.held, optax.MultiStepsState):
            for _ in range(steps):
                ahead.step(zeros, lambda x: (zeros[0], zeros))
        self.held = jax.tree.map(skipped, self.held, ahead.held, is_leaf=is_schedule)

    def eval_point(self) -> Array:
        def is_wanted(node: object) -> bool:
            return isinstance(node, optax.contrib.ScheduleFreeState)

        for state in filter(is_wanted, jax.tree.leaves(self.held, is_wanted)):
            with jax.enable_x64(self.is_precise):
                return self.flat(self.compiled.eval_params(state, self.params))
        return self.position()

    def resumed(self) -> Self:
        """The leaves are saved, and fill the structure of a new state."""
        new = copy.copy(self)
        with jax.enable_x64(self.is_precise):
            saved = pickle.dumps(jax.tree.leaves(self.held))
            fresh = self.compiled.init(self.traced, jax.device_put(self.params))
            new.held = jax.tree.unflatten(jax.tree.structure(fresh), pickle.loads(saved))
        return new

    def state(self) -> dict[str, object]:
        names, parts, _ = parts_of(self.held, self.params)
        return {
            name: [np.asarray(leaf) for leaf in jax.tree.leaves(part) if not is_key(leaf)]
            for name, part in zip(names, parts, strict=True)
        }

    def replace(self, name: str, value: Any) -> None:
        (names, parts, structure), new = parts_of(self.held, self.params), iter(value)
        index = names.index(name)
        parts[index] = jax.tree.map(lambda old: old if is_key(old) else next(new), parts[index])
        self.held = structure.unflatten(parts)


def parts_of(state: Any, params: Any) -> tuple[list[str], list[Any], Any]:
    """Names, parts and their structure. What mirrors the parameters is one part."""

    def top(node: object) -> object:
        return jax.tree.structure(node, lambda inner: inner is not node)

    outline = top(params)
    found, structure = jax.tree.flatten_with_path(state, lambda node: top(node) == outline)
    paths = [jax.tree_util.keystr(path, simple=True, separator=".") for path, _ in found]
    ends = [path.rpartition(".")[2] or "state" for path in paths]
    # `mu` where that is unambiguous, else `0.mu`.
    names = [end if ends.count(end) == 1 else p for p, end in zip(paths, ends, strict=True)]
    return names, [part for _, part in found], structure


def nested(names: Sequence[str]) -> dict[str, Any]:
    """`{"head": {"weight": 0}}` for `head.weight`."""
    tree: dict[str, Any] = {}
    for number, name in enumerate(names):
        *path, own = name.split(".")
        reduce(lambda node, key: node.setdefault(key, {}), path, tree)[own] = number
    return tree


def is_schedule(node: object) -> bool:
    """Whether it counts a schedule's steps. optax does not export `inject_hyperparams`' class."""
    return type(node).__name__ in ("ScaleByScheduleState", "WrappedScheduleState")


def is_key(leaf: object) -> bool:
    return isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)
