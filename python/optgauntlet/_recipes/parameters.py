"""What an optimizer is built on. It mirrors the native module's `Parameters`."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from .._drivers.driver import Tensor

Values = Mapping[str, Any]


@dataclass(frozen=True)
class Parameters:
    tensors: tuple[Tensor, ...]
    purpose: Literal["test", "scenario", "training"]
    # Given to the constructor, on top of the user's own values.
    options: Values = field(default_factory=dict)
    # Each group's own values, and the numbers of its tensors.
    groups: Sequence[tuple[Values, Sequence[int]]] = ()
    holds_back_last_group: bool = False
    seed: int = 0
    reuse_grad: bool = False
    eager: bool = False
    # Whether a class gets a generator, though it was found to need a list.
    generator: bool = False
    # What else the training loop does.
    practice: str | None = None
    # The further values of the optimizer that a checkpoint is loaded into.
    resumed_with: Values = field(default_factory=dict)
    # Whether compiled code takes the rate as an input, so that all rates share it.
    traces_rate: bool = False
    # The user's live model, to be trained in place.
    owner: Any = None

    @classmethod
    def read(cls, text: str, owner: object = None) -> "Parameters":
        fields = json.loads(text)
        tensors, usage = fields.pop("tensors"), fields.pop("usage")
        groups = [
            (values, [index for index, each in enumerate(tensors) if each["group"] == number])
            for number, values in enumerate(fields.pop("groups"))
        ]
        return cls(
            tuple(Tensor(t["name"], tuple(t["shape"]), t["dtype"], t["strided"]) for t in tensors),
            "scenario" if usage.pop("is_scenario") else "training",
            groups=groups,
            owner=owner,
            **fields,
            **usage,
        )

    @property
    def size(self) -> int:
        return sum(math.prod(tensor.shape) for tensor in self.tensors)
