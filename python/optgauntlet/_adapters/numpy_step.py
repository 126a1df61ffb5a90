"""A plain function `step(x, gradient, state, **values)` that returns the next `x`."""

import inspect
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._formats import Array, parameter_shape
from .interface import Adapter, Instance, Oracle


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
        self._shape = parameter_shape(adapter.layout, *x.shape)
        self._state: dict[object, object] = {}

    def step(self, x: Array, gradient: Array, oracle: Oracle) -> Array:
        point, slope = (array.astype(self._dtype).reshape(self._shape) for array in (x, gradient))
        return self._adapter.step(point, slope, self._state).astype(np.float64).reshape(x.shape)

    def state(self) -> dict[str, object]:
        return {str(name): value for name, value in self._state.items()}

    def replace(self, name: str, value: object) -> None:
        self._state |= {key: value for key in self._state if str(key) == name}
