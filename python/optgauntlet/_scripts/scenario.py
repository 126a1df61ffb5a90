"""A scenario as a defect's file gives it, and the formulas of its numbers."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from .._formats import FORMATS, Dtype

NOISE = '''def noise(stream, step, i):
    """Fixed numbers between -1 and 1, one for each position in i."""
    k = 1 + i + 4099 * step + 1000003 * stream
    return {arrays}.sin(k * k)
'''

_PATTERNS = {
    "noise": "noise({stream}, step, {i})",
    "constant": "noise({stream}, 1, {i})",
    "bowl": "noise({stream}, 1, {i})",
    "zero_rows": "{arrays}.where({row} % 2 == 1, noise({stream}, step, {i}), 0)",
    "rank_one": "noise({stream}, step, {row}) * noise({stream}, step, {rows} + {i} % {columns})",
    "rare_rows": "{arrays}.where((step + {row}) % 8 == 0, noise({stream}, step, {i}), 0)",
    "mixed_scales": "noise({stream}, step, {i}) * 10 ** -({i} % 7)",
}
PATTERNS = (*_PATTERNS, "zero", "absent")


@dataclass(frozen=True)
class Gradient:
    pattern: str
    scale: float


@dataclass(frozen=True)
class Tensor:
    number: int
    shape: tuple[int, ...]
    # What the model calls it.
    path: str
    stream: int
    start: float
    group: int
    strided: bool
    transposed: bool
    narrow: bool

    @property
    def name(self) -> str:
        return f"p{self.number}"

    @property
    def positions(self) -> str:
        """The name of the array that holds each number's position in the tensor."""
        return f"i{self.number}"

    @property
    def drawn_shape(self) -> tuple[int, ...]:
        return self.shape[::-1] if self.transposed else self.shape

    def positions_formula(self, arrays: str) -> str:
        """`arrays` is `torch` or `np`, here and below."""
        counted = f"{arrays}.arange({math.prod(self.shape)}, dtype={arrays}.float64)"
        shaped = f".reshape({self.drawn_shape})" * (len(self.shape) != 1)
        return counted + shaped + ".T" * self.transposed

    def start_formula(self) -> str | None:
        """`None` for zeros, here and below."""
        drawn = f"noise({self.stream}, 0, {self.positions})"
        return _scaled(self.start, drawn) if self.start else None

    def gradient_formula(self, gradient: Gradient, arrays: str) -> str | None:
        if gradient.pattern not in _PATTERNS:
            return None
        rows, *others = self.drawn_shape or (1,)
        columns, i = math.prod(others), self.positions
        row = i if columns == 1 else f"{i} // {columns}"
        formula = _PATTERNS[gradient.pattern].format(
            arrays=arrays, stream=self.stream, i=i, row=row, rows=rows, columns=columns
        )
        return _scaled(gradient.scale, formula)


@dataclass(frozen=True)
class Event:
    kind: str
    name: str
    value: object


@dataclass(frozen=True)
class Link:
    events: list[Event]
    # Counted from 1 over all links.
    steps: range
    gradients: list[Gradient]


@dataclass(frozen=True)
class Scenario:
    dtype: Dtype | None
    values: Mapping[str, object]
    groups: list[Mapping[str, object]]
    tensors: list[Tensor]
    links: list[Link]
    reuse_grad: bool
    eager: bool
    generator: bool
    practice: str | None
    resumed_with: Mapping[str, object]
    seed: int

    @classmethod
    def read(cls, fields: Mapping[str, Any]) -> "Scenario":
        """Whatever a script will hold as code is converted to a number or checked here."""
        tensors = [
            Tensor(
                number=number,
                shape=tuple(map(int, tensor["shape"])),
                path=str(tensor.get("name") or _usual_name(number, len(tensor["shape"]))),
                stream=int(tensor.get("stream", 0)),
                start=finite(tensor.get("start", 0)),
                group=int(tensor.get("group", 0)),
                strided=bool(tensor.get("strided")),
                transposed=bool(tensor.get("transposed")),
                narrow=bool(tensor.get("narrow")),
            )
            for number, tensor in enumerate(fields["tensors"])
        ]
        if fields.get("dtype") not in (None, *FORMATS):
            raise ValueError(f"unknown dtype {fields['dtype']!r}")
        if fields.get("jitter"):
            raise ValueError("a scenario with jitter has no formulas")
        if not tensors or any(size < 0 for tensor in tensors for size in tensor.shape):
            raise ValueError("a scenario needs tensors, with no size below 0")
        scenario = cls(
            dtype=fields.get("dtype"),
            values=_values(fields.get("values", {})),
            groups=[_values(group) for group in fields.get("groups", [])],
            tensors=tensors,
            links=list(_links(fields["links"], len(tensors))),
            reuse_grad=bool(fields.get("reuse_grad")),
            eager=bool(fields.get("eager")),
            generator=bool(fields.get("generator")),
            practice=fields.get("practice"),
            resumed_with=_values(fields.get("resumed_with", {})),
            seed=int(fields.get("seed", 0)),
        )
        if scenario.has_event("add_group") and len(scenario.groups) < 2:
            raise ValueError("there is no group to add")
        return scenario

    @property
    def steps(self) -> int:
        return sum(len(link.steps) for link in self.links)

    def has_event(self, kind: str) -> bool:
        return any(event.kind == kind for link in self.links for event in link.events)

    def patterns_of(self, tensor: Tensor) -> set[str]:
        return {link.gradients[tensor.number].pattern for link in self.links}


def _usual_name(number: int, axes: int) -> str:
    layer = "norm.bias" if axes < 2 else "mlp.weight" if axes == 2 else "conv.weight"
    return f"blocks.{number}.{layer}"


def finite(value: Any) -> float:
    if not math.isfinite(number := float(value)):
        raise ValueError(f"{value} is not finite")
    return number


def _links(links: list[Mapping[str, Any]], tensors: int) -> Iterator[Link]:
    first = 1
    for link in links:
        gradients = [
            Gradient(gradient["pattern"], finite(gradient.get("scale", 1)))
            for gradient in link["gradients"]
        ]
        if len(gradients) != tensors or any(each.pattern not in PATTERNS for each in gradients):
            raise ValueError(f"a link needs one of {', '.join(PATTERNS)} for each tensor")
        steps = range(first, first + int(link["steps"]))
        yield Link([*map(_event, link.get("events", []))], steps, gradients)
        first = steps.stop


def _event(fields: Mapping[str, Any]) -> Event:
    if fields["event"] == "set":
        ((name, value),) = _values({fields["name"]: fields["value"]}).items()
        return Event("set", name, value)
    if fields["event"] not in ("checkpoint", "add_group"):
        raise ValueError(f"unknown event {fields['event']!r}")
    return Event(fields["event"], "", None)


def _values(values: Mapping[str, object]) -> Mapping[str, object]:
    for name, value in values.items():
        if not (name.isidentifier() and isinstance(value, int | float | str)):
            raise ValueError(f"{name!r} is not the name of a number, a switch or a word")
    return values


def _scaled(scale: float, formula: str) -> str:
    if scale == 1:
        return formula
    return f"{scale!r} * ({formula})" if " * " in formula else f"{scale!r} * {formula}"
