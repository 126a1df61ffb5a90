"""The number formats and layouts in which an optimizer can be given its parameters."""

import math
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from ._errors import InputError

Array = NDArray[np.float64]
Dtype = Literal["float64", "float32", "bfloat16", "float16"]
Layout = Literal["vector", "matrix", "muon"]
Shape = tuple[int, ...]
Shapes = tuple[Shape, ...]

DEFAULT_DTYPE: Dtype = "float32"
LAYOUTS: tuple[Layout, ...] = get_args(Layout)


class NumberFormat(NamedTuple):
    largest: float
    epsilon: float


FORMATS: dict[Dtype, NumberFormat] = {
    "float64": NumberFormat((2 - 2.0**-52) * 2.0**1023, 2.0**-52),
    "float32": NumberFormat((2 - 2.0**-23) * 2.0**127, 2.0**-23),
    "bfloat16": NumberFormat((2 - 2.0**-7) * 2.0**127, 2.0**-7),
    "float16": NumberFormat((2 - 2.0**-10) * 2.0**15, 2.0**-10),
}


def check_choices(dtype: object, layout: object) -> None:
    if dtype not in (None, *FORMATS):
        raise InputError(f"unknown dtype {dtype!r}; give one of the strings {', '.join(FORMATS)}")
    if layout not in (None, *LAYOUTS):
        raise InputError(f"unknown layout {layout!r}; allowed: {', '.join(LAYOUTS)}")


def parameter_shape(layout: Layout, dims: int, lanes: int = 1) -> Shape:
    """One run's matrix is as square as its size allows. Further lanes widen it."""
    if layout == "vector":
        return (dims * lanes,)
    columns = max(n for n in range(1, math.isqrt(dims) + 1) if dims % n == 0)
    return (dims // columns, columns * lanes)


class Packing:
    """Tensors in one vector: one after the other, each row by row."""

    def __init__(self, shapes: Iterable[Iterable[int]]) -> None:
        self.shapes: Shapes = tuple(map(tuple, shapes))
        self.size, self._places = 0, []
        for shape in self.shapes:
            self._places.append((slice(self.size, self.size + math.prod(shape)), shape))
            self.size += math.prod(shape)

    def split(self, vector: Any) -> list[Any]:
        """Views of a vector of NumPy, torch or JAX."""
        return [vector[place].reshape(shape) for place, shape in self._places]
