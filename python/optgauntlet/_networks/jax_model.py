"""A pytree of parameters and a loss written in JAX. Its floating-point leaves are trained."""

import re
from collections.abc import Callable, Iterable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .._errors import InputError
from .._formats import Array, Packing
from .model import Gradient, Loss, Model, check_dtypes


class JaxModel(Model):
    """`compiled` has the losses of earlier models by seed, which later ones reuse if they can."""

    def __init__(self, tree: object, loss: Loss, seed: int, compiled: dict[int, Any]) -> None:
        with_paths, structure = jax.tree.flatten_with_path(tree)
        leaves = [leaf for _, leaf in with_paths]
        trained = {n: jnp.asarray(leaf) for n, leaf in enumerate(leaves) if _is_real(leaf)}
        if not trained:
            raise InputError(
                "the model has no trainable parameters: it is neither a torch module nor a pytree "
                f"with floating-point arrays, but a {type(tree).__name__}"
            )
        self.tree, self.trained = tree, list(trained)
        self.names = [_name(with_paths[index][0]) for index in trained]
        self.dtypes = [leaf.dtype.name for leaf in trained.values()]
        check_dtypes(self.dtypes)
        self.packing = Packing(leaf.shape for leaf in trained.values())
        self.start = np.concatenate([np.asarray(t, np.float64) for t in trained.values()], None)
        if seed not in compiled:
            fixed = [None if index in trained else leaf for index, leaf in enumerate(leaves)]
            own = _FlatLoss(loss, structure, fixed, self.dtypes, self.packing)
            first = next(iter(compiled.values()), own)
            compiled[seed] = first if first.is_like(own) else own
        self._loss = compiled[seed]

    def gradient(self, x: Array, batch: object, scale: float = 1.0) -> Gradient:
        slopes, loss = self._loss.gradient(x.astype(self._loss.dtype), batch, scale)
        return Gradient(float(loss), np.array(slopes, np.float64), [True] * len(self.names))

    def held_out_losses(self, x: Array, batches: Iterable[object]) -> list[float]:
        return [float(self._loss.value(x.astype(self._loss.dtype), batch)) for batch in batches]

    def copy(self) -> Model:
        return self


class _FlatLoss:
    """The loss as a function of one vector. `fixed` has the leaves, with None for trained ones."""

    def __init__(
        self, loss: Loss, structure: Any, fixed: list[Any], dtypes: list[str], packing: Packing
    ) -> None:
        self._loss, self._structure, self._fixed = loss, structure, fixed
        self._dtypes, self._packing, self.dtype = dtypes, packing, jnp.result_type(*dtypes)
        self.value = compiled_if_possible(self._at)
        self.gradient = compiled_if_possible(jax.grad(self._scaled, has_aux=True))

    def is_like(self, other: "_FlatLoss") -> bool:
        return self._structure == other._structure and all(map(_is_same, self._fixed, other._fixed))

    def _scaled(self, x: Any, batch: object, scale: Any) -> tuple[Any, Any]:
        loss = self._at(x, batch)
        return scale * loss, loss

    def _at(self, x: Any, batch: object) -> Any:
        pieces = map(jnp.asarray, self._packing.split(jnp.asarray(x)), self._dtypes)
        leaves = [next(pieces) if leaf is None else leaf for leaf in self._fixed]
        loss = self._loss(jax.tree.unflatten(self._structure, leaves), batch)
        if getattr(loss, "size", None) != 1:
            given = f"shape {list(loss.shape)}" if hasattr(loss, "shape") else type(loss).__name__
            raise InputError(f"loss(params, batch) must return a scalar array, not {given}")
        return loss.reshape(())


def _is_same(leaf: Any, other: Any) -> bool:
    if leaf is other or type(leaf) is not type(other):
        return leaf is other
    return np.shape(leaf) == np.shape(other) and bool(np.all(leaf == other))


def _is_real(leaf: Any) -> bool:
    if isinstance(leaf, jax.Array | np.ndarray | np.generic):
        return bool(jnp.issubdtype(leaf.dtype, jnp.floating) and leaf.size)
    return isinstance(leaf, float)


def _name(path: Any) -> str:
    """Without the signs that the name of a phase reserves."""
    spelt = jax.tree_util.keystr(path, simple=True, separator=".")
    return re.sub(r"[^\w-]+", ".", spelt).strip(".") or "params"


def compiled_if_possible(function: Callable[..., Any]) -> Callable[..., Any]:
    """A loss that branches on its data, or a batch that holds text, cannot be traced."""
    chosen: Any = jax.jit(function)

    def call(*arguments: Any) -> Any:
        nonlocal chosen
        try:
            return chosen(*arguments)
        except (TypeError, IndexError):
            answer = function(*arguments)
            chosen = function
            return answer

    return call
