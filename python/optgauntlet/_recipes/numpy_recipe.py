"""A plain function `step(x, gradient, state, **values)`."""

import inspect

import ml_dtypes  # noqa: F401  (importing it teaches NumPy bfloat16)

from .._drivers.numpy_driver import NumpyDriver
from .._formats import Array
from .parameters import Parameters
from .recipe import Recipe


class NumpyRecipe(Recipe):
    packages = ("numpy",)
    abilities = frozenset({"checkpoint", "set", "strides", "reuse_grad"})

    def build(self, parameters: Parameters, x: Array) -> NumpyDriver:
        values = self.with_values(parameters.options).keywords
        return NumpyDriver(self.source, parameters.tensors, x, values, parameters.reuse_grad)

    def arguments(self) -> list[inspect.Parameter]:
        return super().arguments()[3:]
