"""The lines of a script that carry out one scenario. They do what the drivers do."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar

from .maker import Maker
from .scenario import Event, Gradient, Link, Scenario, Tensor


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


class Loop(ABC):
    """`watched` is the tensor whose positions the lines collect in `x`, if any."""

    arrays: ClassVar[str] = "np"
    # The imports and functions that the lines may use, by the name that they bind.
    helpers: ClassVar[dict[str, str]] = {
        "np": "import numpy as np",
        "pickle": "import pickle",
        "flat": "def flat(p):\n    return np.array(p, np.float64).ravel()",
    }

    def __init__(self, maker: Maker, scenario: Scenario, watched: Tensor | None) -> None:
        self.maker, self.scenario, self.watched = maker, scenario, watched
        self.tensors, self.dtype = scenario.tensors, scenario.dtype or maker.dtype

    def lines(self) -> Iterator[str]:
        for tensor in self.tensors:
            if tensor.start or self.scenario.patterns_of(tensor) - {"zero", "absent"}:
                yield f"{tensor.positions} = {tensor.positions_formula(self.arrays)}"
        yield from self._seeding("0")
        yield from self._start()
        for tensor in self.tensors:
            if "bowl" in self.scenario.patterns_of(tensor):
                yield f"start{tensor.number} = {self._exact(tensor)}"
        if self.watched:
            yield f"x = [{self.position(self.watched)}]"
        for link in self.scenario.links:
            for event in link.events:
                yield from self._seeding("0")
                yield from self._event(event)
            body = [*self._seeding("step"), *self._step(link)]
            if self.watched:
                body.append(f"x.append({self.position(self.watched)})")
            if link.steps:
                yield f"for step in range({link.steps.start}, {link.steps.stop}):"
                yield from indented(body)

    @property
    def decorators(self) -> list[str]:
        """Those of the function that holds the lines."""
        return []

    def format_of(self, tensor: Tensor) -> str:
        return "bfloat16" if tensor.narrow else self.dtype

    def position(self, tensor: Tensor) -> str:
        return f"flat({self.parameter(tensor)}{'.T' * tensor.transposed})"

    def parameter(self, tensor: Tensor) -> str:
        return f"params[{tensor.number}]"

    @abstractmethod
    def state_part(self, part: str) -> str:
        """An expression for what the optimizer holds under this name."""

    @abstractmethod
    def _start(self) -> Iterator[str]: ...

    @abstractmethod
    def _event(self, event: Event) -> Iterator[str]: ...

    @abstractmethod
    def _step(self, link: Link) -> Iterator[str]: ...

    def _exact(self, tensor: Tensor) -> str:
        """A copy of the parameter in float64."""
        return f"np.array({self.parameter(tensor)}, np.float64)"

    def _zeros(self, tensor: Tensor) -> str:
        return f"{self.arrays}.zeros({tensor.shape})"

    def _slope(self, tensor: Tensor, gradient: Gradient) -> str:
        return tensor.gradient_formula(gradient, self.arrays) or self._zeros(tensor)

    def _gradient(self, tensor: Tensor, gradient: Gradient) -> str:
        slope = self._slope(tensor, gradient)
        return self._on_bowl(tensor, gradient, slope) if gradient.pattern == "bowl" else slope

    def _on_bowl(self, tensor: Tensor, gradient: Gradient, slope: str) -> str:
        return f"{slope} + {gradient.scale!r} * ({self._exact(tensor)} - start{tensor.number})"

    def bowl_gradients(self, tensor: Tensor) -> tuple[str, str]:
        """The gradient of the tensor's bowl where the scenario began, and where it is now."""
        gradient = self.scenario.links[-1].gradients[tensor.number]
        return self._slope(tensor, gradient), self._gradient(tensor, gradient)

    def _bowl(self, tensor: Tensor, gradient: Gradient) -> str:
        """The slope at a centre, the curvature and the centre, for optimizers that read a loss."""
        centre = f"start{tensor.number}" if gradient.pattern == "bowl" else self._exact(tensor)
        return f"{self._slope(tensor, gradient)}, {abs(gradient.scale) or 1.0!r}, {centre}"

    def _seeding(self, step: str) -> Iterator[str]:
        offset = self.scenario.seed * 1_000_003 % 2**32
        for function in self.maker.seeders:
            yield f"{function}({offset} + {step})" if offset else f"{function}({step})"

    def _given(self, link: Link) -> Iterator[tuple[Tensor, Gradient]]:
        return zip(self.tensors, link.gradients, strict=True)
