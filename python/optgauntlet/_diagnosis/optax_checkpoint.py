"""Trains with optax, whose parameters and state are values that no arm changes."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax

from .._drivers.optax_driver import is_schedule, parts_of
from .._errors import InputError, headline
from .._networks.batches import fresh
from .._networks.jax_model import compiled_if_possible
from .._recipes import is_transformation
from .checkpoint import Arm, Checkpoint, aged, ageing, scalar
from .feed import Feed


class OptaxCheckpoint(Checkpoint):
    def __init__(
        self,
        params: Any,
        optimizer: Any,
        loss: Callable[..., Any],
        step: Callable[..., Any] | None,
        feed: Feed,
        held_out: Sequence[object],
    ) -> None:
        super().__init__(feed, held_out)
        is_pair = isinstance(optimizer, tuple | list) and len(optimizer) == 2
        if not (is_pair and is_transformation(optimizer[0])):
            raise InputError(
                "give a torch module with its optimizer, or JAX parameters with the pair "
                "(transformation, state)"
            )
        self._transformation, self._first_state = optimizer
        self._first_params, self._own_step = params, step
        _check_fit(params, *optimizer)
        self._loss = compiled_if_possible(loss)
        self._plain = compiled_if_possible(partial(_step, self._transformation, loss))
        self._steered = compiled_if_possible(partial(_steered, self._transformation, loss))
        self._scalars: list[str] = []

    def survey(self) -> None:
        names, parts, _ = parts_of(self._first_state, self._first_params)
        injected = _injected(self._first_state)
        real = {name: _real(part) for name, part in zip(names, parts, strict=True)}
        real = {name: leaves for name, leaves in real.items() if leaves}
        self.parts = [name for name, leaves in real.items() if any(leaf.ndim for leaf in leaves)]
        is_setting = {id(leaf) for leaf in injected.values()}.__contains__
        self._scalars = [
            name for name in real if name not in self.parts and not is_setting(id(real[name][0]))
        ]
        self.scalars = ", ".join(self._scalars) or None
        self.values = {key: float(f"{own:.7g}") for key, own in injected.items() if not own.ndim}

    @contextmanager
    def prepared(self, arm: Arm) -> Iterator[None]:
        self._params, self._state = self._first_params, self._first_state
        if arm.fresh:
            self._state = self._anew()
        elif arm.replaced:
            self._state = self._with_donated(arm)
        elif arm.values:
            lowered = {key: jnp.asarray(value) for key, value in arm.values.items()}
            self._state = _with_injected(self._state, lowered)
        yield
        del self._params, self._state

    def _anew(self) -> Any:
        """Schedules and injected values stay as they are."""

        def has_settings(node: object) -> bool:
            return is_schedule(node) or hasattr(node, "hyperparams")

        def chosen(old: Any, new: Any) -> Any:
            if not hasattr(old, "hyperparams"):
                return old if is_schedule(old) else new
            return old._replace(inner_state=anew(old.inner_state, new.inner_state))

        def anew(old: Any, new: Any) -> Any:
            return jax.tree.map(chosen, old, new, is_leaf=has_settings)

        return anew(self._first_state, self._transformation.init(self._first_params))

    def _with_donated(self, arm: Arm) -> Any:
        """The arm's parts are those of a new state that has watched, scaled to the old count."""
        names, parts, structure = parts_of(self._first_state, self._first_params)
        wanted = {*arm.replaced, *(self._scalars if self.scalars in arm.replaced else ())}
        counts = [part for name, part in zip(names, parts, strict=True) if name.endswith("count")]
        age = float(next(iter(counts), math.inf))
        order, self._state = [arm.seen[0], *arm.seen], self._anew()
        sizes: list[list[float]] = []
        for number in order:
            self.step(self.batch(number), Arm(arm.name), number)
            self._params = self._first_params
            watched = parts_of(self._state, self._params)[1]
            if len(sizes) < 2:
                sizes.append([sum(float(abs(own).sum()) for own in _real(p)) for p in watched])
        for index in (index for index, name in enumerate(names) if name in wanted):
            factor = ageing(sizes[0][index], sizes[1][index], len(order), age)
            factor = factor if names[index] in self.parts else 1
            parts[index] = jax.tree.map(partial(_scaled, factor=factor), watched[index])
        return structure.unflatten(parts)

    def step(self, batch: object, arm: Arm, number: int) -> tuple[float, float]:
        params, state, norm = self._params, self._state, math.nan
        is_skipped, rate = number in arm.skipped, arm.rate(number)
        if self._own_step:
            loss, norm = self._step_of_user(self._own_step, batch, arm, is_skipped)
        elif arm.clip or is_skipped:
            limit = arm.clip or math.inf
            self._params, self._state, loss, norm = self._steered(params, state, batch, limit)
        else:
            self._params, self._state, loss = self._plain(params, state, batch)
        if is_skipped:
            on_schedule = jax.tree.map(
                lambda old, new: new if is_schedule(old) else old,
                state,
                self._state,
                is_leaf=is_schedule,
            )
            self._params, self._state = params, on_schedule
        elif rate != 1:
            self._params = _between(params, self._params, rate)
        return scalar(loss), float(norm)

    def _step_of_user(
        self, step: Callable[..., Any], batch: object, arm: Arm, is_skipped: bool
    ) -> tuple[float, float]:
        norms = [math.nan]

        def update(grads: Any, *arguments: Any, **keywords: Any) -> Any:
            grads, norm = _clipped(grads, arm.clip or math.inf)
            jax.debug.callback(lambda norm: norms.append(float(norm)), norm)
            return self._transformation.update(grads, *arguments, **keywords)

        def stepped() -> object:
            own = self._transformation
            own = type(own)(own.init, update) if arm.clip or is_skipped else own
            # The step may donate its arguments' memory.
            params, state = jax.tree.map(_copied, (self._params, self._state))
            self._params, self._state, *told = step(params, (own, state), batch)
            return told[0] if told else None

        loss = self.loss_of_own_step(
            lambda: scalar(self._loss(self._params, fresh(batch))), stepped
        )
        jax.effects_barrier()
        return loss, norms[-1]

    def moves(self) -> dict[str, float]:
        now = jax.tree.leaves(self._params)
        named = zip(jax.tree.leaves_with_path(self._first_params), now, strict=True)
        return {
            jax.tree_util.keystr(path, simple=True, separator=".") or "params": float(
                _rms(new, old)
            )
            for (path, old), new in named
            if _real(old)
        }

    def held_out_losses(self, batches: Iterator[object]) -> list[float]:
        params = self._params
        if isinstance(self._state, optax.contrib.ScheduleFreeState):
            params = optax.contrib.schedule_free_eval_params(self._state, params)
        return [scalar(self._loss(params, batch)) for batch in batches]


def _step(transformation: Any, loss: Any, params: Any, state: Any, batch: Any) -> Any:
    value, grads = jax.value_and_grad(loss)(params, batch)
    updates, state = transformation.update(grads, state, params)
    return optax.apply_updates(params, updates), state, value


def _steered(own: Any, loss: Any, params: Any, state: Any, batch: Any, limit: float) -> Any:
    """As `_step`, which is compiled apart so that it keeps a plain loop's bits."""
    value, grads = jax.value_and_grad(loss)(params, batch)
    grads, norm = _clipped(grads, limit)
    updates, state = own.update(grads, state, params)
    return optax.apply_updates(params, updates), state, value, norm


def _clipped(grads: Any, limit: float) -> tuple[Any, Any]:
    norm = optax.tree.norm(grads)
    factor = jnp.where(norm > limit, limit / norm, 1)
    return jax.tree.map(lambda g: g * factor.astype(g.dtype), grads), norm


@jax.jit
def _between(old: Any, new: Any, share: float) -> Any:
    return jax.tree.map(lambda a, b: (a + share * (b - a)).astype(b.dtype), old, new)


@jax.jit
def _rms(new: Any, old: Any) -> Any:
    return jnp.sqrt(jnp.mean(jnp.square((new - old).astype(jnp.float32))))


def _real(tree: Any) -> list[Any]:
    leaves = (leaf for leaf in jax.tree.leaves(tree) if hasattr(leaf, "dtype") and leaf.size)
    return [leaf for leaf in leaves if jnp.issubdtype(leaf.dtype, jnp.floating)]


def _scaled(leaf: Any, factor: float) -> Any:
    return aged(leaf, factor) if _real(leaf) else leaf


def _copied(leaf: Any) -> Any:
    return leaf.copy() if isinstance(leaf, jax.Array) else leaf


def _injected(state: Any) -> dict[str, Any]:
    """The values of `inject_hyperparams`, which alone can be changed without the source."""
    nodes = jax.tree.leaves(state, lambda node: hasattr(node, "hyperparams"))
    return {key: own for node in nodes for key, own in getattr(node, "hyperparams", {}).items()}


def _with_injected(state: Any, values: dict[str, Any]) -> Any:
    def changed(node: Any) -> Any:
        own = getattr(node, "hyperparams", {})
        new = {key: values[key].astype(own[key].dtype) for key in values.keys() & own.keys()}
        return node._replace(hyperparams=own | new) if new else node

    return jax.tree.map(changed, state, is_leaf=lambda node: hasattr(node, "hyperparams"))


def _check_fit(params: Any, transformation: Any, state: Any) -> None:
    def outline(tree: Any) -> object:
        return jax.tree.structure(tree), [jnp.shape(leaf) for leaf in jax.tree.leaves(tree)]

    try:
        expected = jax.eval_shape(transformation.init, params)
    except Exception as error:
        raise InputError(
            f"the transformation cannot start on `model`: {headline(error)}"
        ) from error
    if outline(expected) != outline(state):
        raise InputError(
            "the optimizer is not this model's: `init` gives another state for these parameters"
        )
