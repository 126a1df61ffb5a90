"""A plain function `step(x, gradient, state, **values)` that returns the next `x`."""

import inspect
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._formats import Array
from .interface import Adapter, Instance, Oracle
from .state import Slot, gathered, scatter


class NumpyAdapter(Adapter):
    packages = ("numpy",)

    def _instance(self, x: Array) -> Instance:
        return _NumpyInstance(self, x)

    def parameters(self) -> list[inspect.Parameter]:
        return super().parameters()[3:]

    @cached_property
    def numpy_dtype(self) -> np.dtype[Any]:
        if self.dtype == "bfloat16":
            import ml_dtypes  # noqa: F401  (importing it teaches NumPy the format)
        return np.dtype(self.dtype)

    def step(self, x: NDArray[Any], gradient: NDArray[Any], state: object) -> NDArray[Any]:
        shape = x.shape
        moved = self.source(x, gradient, state, **self.keywords)
        if getattr(moved, "shape", () if isinstance(moved, float) else None) != shape:
            raise TypeError(
                f"the step function must return the next x, an array of shape {shape}, "
                f"not {moved!r:.80}"
            )
        return np.asarray(moved, self.numpy_dtype)


class _NumpyInstance(Instance):
    def __init__(self, adapter: NumpyAdapter, x: Array) -> None:
        self._adapter = adapter
        self._dtype = adapter.numpy_dtype
        self._packing = adapter.packing(*x.shape)
        self._states: list[dict[object, object]] = [{} for _ in self._packing.shapes]

    def step(self, x: Array, gradient: Array, oracle: Oracle) -> Array:
        given = (self._packing.split(array.astype(self._dtype).ravel()) for array in (x, gradient))
        moved = list(map(self._adapter.step, *given, self._states))
        return np.concatenate(moved, axis=None).astype(np.float64).reshape(x.shape)

    def state(self) -> dict[str, object]:
        return gathered(self._slots())

    def replace(self, name: str, value: object) -> None:
        scatter(self._slots(), name, value)

    def _slots(self) -> list[tuple[str, Slot]]:
        return [(str(key), (state, key)) for state in self._states for key in state]
