"""A pytree of parameters and a loss written in JAX. Its floating-point leaves are trained."""

import re
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from .._errors import InputError
from .._formats import Array, Packing
from .model import Loss, Model


class JaxModel(Model):
    def __init__(self, params: object, loss: Loss) -> None:
        with_paths, self._tree = jax.tree.flatten_with_path(params)
        self._leaves, self._loss = [leaf for _, leaf in with_paths], loss
        trained = {n: jnp.asarray(leaf) for n, leaf in enumerate(self._leaves) if _is_real(leaf)}
        if not trained:
            raise InputError(
                "the model has no trainable parameters: it is neither a torch module nor a pytree "
                f"with floating-point arrays, but a {type(params).__name__}"
            )
        self._dtypes = {index: leaf.dtype for index, leaf in trained.items()}
        self._dtype = jnp.result_type(*self._dtypes.values())
        self.names = [_name(with_paths[index][0]) for index in trained]
        self.packing = Packing(leaf.shape for leaf in trained.values())
        self.start = np.concatenate([np.asarray(t, np.float64) for t in trained.values()], None)
        self._value = _compiled_if_possible(self._at)
        self._value_and_gradient = _compiled_if_possible(jax.value_and_grad(self._at))

    def gradient(self, x: Array, batch: object) -> tuple[float, Array]:
        loss, gradient = self._value_and_gradient(x.astype(self._dtype), batch)
        return float(loss), np.array(gradient, np.float64)

    def held_out_loss(self, x: Array, batch: object) -> float:
        return float(self._value(x.astype(self._dtype), batch))

    def _at(self, x: Any, batch: object) -> Any:
        leaves, pieces = list(self._leaves), self.packing.split(jnp.asarray(x))
        for (index, dtype), piece in zip(self._dtypes.items(), pieces, strict=True):
            leaves[index] = piece.astype(dtype)
        loss = self._loss(jax.tree.unflatten(self._tree, leaves), batch)
        if getattr(loss, "size", None) != 1:
            given = f"shape {list(loss.shape)}" if hasattr(loss, "shape") else type(loss).__name__
            raise InputError(f"loss(params, batch) must return a scalar array, not {given}")
        return loss.reshape(())


def _is_real(leaf: Any) -> bool:
    if isinstance(leaf, jax.Array | np.ndarray | np.generic):
        return bool(jnp.issubdtype(leaf.dtype, jnp.floating) and leaf.size)
    return isinstance(leaf, float)


def _name(path: Any) -> str:
    """Without the signs that the name of a phase reserves."""
    spelt = jax.tree_util.keystr(path, simple=True, separator=".")
    return re.sub(r"[^\w-]+", ".", spelt).strip(".") or "params"


def _compiled_if_possible(function: Callable[[Any, Any], Any]) -> Callable[[Any, Any], Any]:
    """A loss that branches on its data, or a batch that holds text, cannot be traced."""
    chosen: Any = jax.jit(function)

    def call(x: Any, batch: Any) -> Any:
        nonlocal chosen
        try:
            return chosen(x, batch)
        except (TypeError, IndexError):
            answer = function(x, batch)
            chosen = function
            return answer

    return call
