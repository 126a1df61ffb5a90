"""An optax transformation, or a function of hyper-parameters that makes one."""

import inspect
from collections.abc import Callable
from functools import cached_property
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax

from .._formats import Array
from .interface import Adapter, Instance, Oracle, is_transformation
from .optax_lookahead import holds, looks_ahead, on_fast_weights
from .plateau import positive_loss
from .traced_oracle import TracedOracle


class OptaxAdapter(Adapter):
    packages = ("optax", "jax")
    closures = ("value", "value_fn", "grad_fn")
    isolates_lanes = True
    is_compiled = True

    def _instance(self, x: Array) -> Instance:
        with self.precision():
            return OptaxInstance(self, self._compiled, x)

    def width(self, lanes: int) -> int:
        """Few widths, since each is compiled anew."""
        return next(width for width in (1, 256, 4096, lanes) if width >= lanes)

    def parameters(self) -> list[inspect.Parameter]:
        return [] if is_transformation(self.source) else super().parameters()

    def precision(self) -> Any:
        return jax.enable_x64(self.dtype == "float64")

    def at_rate_of(self, other: Adapter) -> Adapter:
        changed = super().at_rate_of(other)
        if self.traces_rate:
            vars(changed)["_compiled"] = self._compiled
        return changed

    def traced_keywords(self) -> dict[str, float]:
        if not self.traces_rate:
            return {}
        values = {each.name: each.default for each in self.parameters()}
        values.update(self.keywords)
        key = "learning_rate" if "learning_rate" in values else "lr"
        return {key: float(values[key])}

    def transformation(self, **changed: object) -> Any:
        keywords = {**self.keywords, **changed}
        made = self.source if is_transformation(self.source) else self.source(**keywords)
        if not is_transformation(made):
            raise TypeError(
                "a function that needs no `params` must return an optax transformation, "
                f"not {type(made).__name__}"
            )
        return made

    @cached_property
    def _compiled(self) -> "_Compiled":
        return _Compiled(self)

    def __getstate__(self) -> dict[str, object]:
        return {name: value for name, value in vars(self).items() if name != "_compiled"}


def extra_arguments(
    closure: str | None, loss: Callable[[Any], Any], params: Any, gradient: Any
) -> dict[str, object]:
    """What `update` takes by keyword, for each of the ways of asking for the loss."""
    if closure == "value_fn":
        return {"value": loss(params), "grad": gradient, "value_fn": loss}
    if closure == "value":
        return {"value": loss(params)}
    if closure == "grad_fn":
        return {"grad_fn": lambda point, _: jax.grad(loss)(point)}
    return {}


def is_key(leaf: object) -> bool:
    return isinstance(leaf, jax.Array) and jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key)


def is_per_tensor(node: object) -> bool:
    """A list in the state mirrors the list of parameters, so it is one part."""
    return type(node) is list


def packed(tensors: Any) -> jax.Array:
    return jnp.concatenate([jnp.ravel(tensor) for tensor in jax.tree.leaves(tensors)])


class _Compiled:
    """One run's functions, mapped over lanes on the last axis."""

    def __init__(self, adapter: OptaxAdapter) -> None:
        self.oracle = TracedOracle()
        fixed = None if adapter.traces_rate else adapter.transformation()

        def made(traced: dict[str, Any]) -> Any:
            return adapter.transformation(**traced) if traced else fixed

        def shaped(x: jax.Array) -> Any:
            tensors = adapter.packing(x.size).split(x)
            return tensors if adapter.shapes else tensors[0]

        def init(traced: dict[str, Any], x: jax.Array) -> Any:
            transformation, params = made(traced), shaped(x)
            if looks_ahead(transformation, params):
                transformation = on_fast_weights(transformation)
            return transformation.init(params)

        def step(
            traced: dict[str, Any], x: jax.Array, gradient: jax.Array, state: Any
        ) -> tuple[jax.Array, Any]:
            params, gradient, loss = shaped(x), shaped(gradient), self.oracle.loss_function()
            extra = extra_arguments(adapter.closure, lambda at: loss(packed(at)), params, gradient)
            transformation = made(traced)
            if holds(state, optax.LookaheadState):
                transformation = on_fast_weights(transformation)
            updates, state = transformation.update(gradient, state, params, **extra)
            return packed(optax.apply_updates(params, updates)), state

        def eval_point(x: jax.Array, state: Any) -> jax.Array:
            return packed(optax.contrib.schedule_free_eval_params(state, shaped(x)))

        self.init = jax.jit(jax.vmap(init, in_axes=(None, -1), out_axes=-1))
        self.step = jax.jit(jax.vmap(step, in_axes=(None, -1, -1, -1), out_axes=-1))
        self.eval_point = jax.jit(jax.vmap(eval_point, in_axes=-1, out_axes=-1))


class OptaxInstance(Instance):
    def __init__(self, adapter: OptaxAdapter, compiled: _Compiled, x: Array) -> None:
        self._adapter = adapter
        self._compiled = compiled
        self._dtype = jnp.dtype(adapter.dtype)
        self._traced = adapter.traced_keywords()
        self._state: Any = compiled.init(self._traced, x.astype(self._dtype))
        self._is_part = is_per_tensor if adapter.shapes else None
        paths = [path for path, _ in jax.tree.leaves_with_path(self._state, self._is_part)]
        self._names = short_names(paths)
        self.looks_ahead = holds(self._state, optax.LookaheadState)
        # A network has a true loss, and a line search needs the one that its gradients belong to.
        self.needs_positive_loss = (
            adapter.closure == "value"
            and adapter.shapes is None
            and holds(self._state, optax.contrib.ReduceLROnPlateauState)
        )

    def step(self, x: Array, gradient: Array, oracle: Oracle) -> Array:
        def work() -> Array:
            with self._adapter.precision():
                given = x.astype(self._dtype), gradient.astype(self._dtype)
                moved, self._state = self._compiled.step(self._traced, *given, self._state)
                if self._adapter.closure:
                    jax.block_until_ready(self._state)
                return np.asarray(moved).astype(np.float64)

        def shown(point: Array) -> tuple[Array, Array]:
            loss, slope = oracle(point)
            return np.vectorize(positive_loss)(loss) if self.needs_positive_loss else loss, slope

        return self._compiled.oracle.serve(shown, work) if self._adapter.closure else work()

    @property
    def has_eval_point(self) -> bool:
        return bool(self._schedule_free_states())

    def eval_point(self, x: Array) -> Array:
        with self._adapter.precision():
            state = self._schedule_free_states()[0]
            point = self._compiled.eval_point(x.astype(self._dtype), state)
            return np.asarray(point).astype(np.float64)

    def title(self) -> str:
        return "optax"

    def _schedule_free_states(self) -> list[object]:
        def is_wanted(node: object) -> bool:
            return isinstance(node, optax.contrib.ScheduleFreeState)

        return list(filter(is_wanted, jax.tree.leaves(self._state, is_leaf=is_wanted)))

    def state(self) -> dict[str, object]:
        parts = zip(self._names, jax.tree.leaves(self._state, self._is_part), strict=False)
        return {name: _in_numpy(part) for name, part in parts if not is_key(part)}

    def replace(self, name: str, value: Any) -> None:
        parts, tree = jax.tree.flatten(self._state, self._is_part)
        index = self._names.index(name)
        new = iter(jax.tree.leaves(value))
        parts[index] = jax.tree.map(lambda old: old if is_key(old) else next(new), parts[index])
        self._state = jax.tree.unflatten(tree, parts)


def _in_numpy(part: Any) -> object:
    if not is_per_tensor(part):
        return np.asarray(part)
    return [np.asarray(leaf) for leaf in jax.tree.leaves(part) if not is_key(leaf)]


def short_names(paths: list[Any]) -> list[str]:
    """`mu` where that is unambiguous, else `0.mu`."""
    names = [jax.tree_util.keystr(path, simple=True, separator=".") or "state" for path in paths]
    last = [name.rpartition(".")[2] for name in names]
    return [end if last.count(end) == 1 else name for name, end in zip(names, last, strict=True)]
