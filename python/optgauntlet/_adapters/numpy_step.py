"""A plain function `step(x, gradient, state, **values)` that returns the next `x`."""

import inspect

import numpy as np

from .._formats import Array, parameter_shape
from .interface import Adapter, Instance, Oracle


class NumpyAdapter(Adapter):
    packages = ("numpy",)

    def _instance(self, x: Array) -> Instance:
        return _NumpyInstance(self, x)

    def parameters(self) -> list[inspect.Parameter]:
        return super().parameters()[3:]


class _NumpyInstance(Instance):
    def __init__(self, adapter: NumpyAdapter, x: Array) -> None:
        if adapter.dtype == "bfloat16":
            import ml_dtypes  # noqa: F401  (importing it teaches NumPy the format)

        self._adapter = adapter
        self._dtype = np.dtype(adapter.dtype)
        self._shape = parameter_shape(adapter.layout, *x.shape)
        self._state: dict[object, object] = {}

    def step(self, x: Array, gradient: Array, oracle: Oracle) -> Array:
        given = (array.astype(self._dtype).reshape(self._shape) for array in (x, gradient))
        moved = self._adapter.source(*given, self._state, **self._adapter.keywords)
        if getattr(moved, "shape", None) != self._shape:
            raise TypeError(
                f"the step function must return the next x, an array of shape {self._shape}, "
                f"not {moved!r:.80}"
            )
        return np.asarray(moved, self._dtype).astype(np.float64).reshape(x.shape)

    def state(self) -> dict[str, object]:
        return {str(name): value for name, value in self._state.items()}

    def replace(self, name: str, value: object) -> None:
        self._state |= {key: value for key in self._state if str(key) == name}
