"""A user's description of an optimizer."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field

from .._formats import Dtype, Layout, check_choices
from .names import plain


@dataclass(frozen=True)
class Setup:
    """An optimizer with the way to drive it. Every analysis takes one, or a bare `optimizer`.

    Attributes:
        optimizer: A torch optimizer class; a function `factory(params, **values)` that returns a
            torch optimizer or `(optimizer, scheduler)`; an optax transformation, or a function of
            values that returns one; a NumPy function `step(x, gradient, state, **values)`; or the
            dotted name of any of these, as in `"torch.optim.AdamW:lr=1e-3"`.
        values: Hyper-parameters, passed by keyword.
        dtype: The number format of parameters and gradients; `"float32"` unless given.
        layout: The shape of the parameters; the first that the optimizer accepts unless given.
        name: What results call the optimizer.
        batched: `False` gives every run its own instance, whatever the experiment finds.
    """

    optimizer: object
    _: KW_ONLY
    values: Mapping[str, object] = field(default_factory=dict)
    dtype: Dtype | None = None
    layout: Layout | None = None
    name: str | None = None
    batched: bool = True

    def __post_init__(self) -> None:
        check_choices(self.dtype, self.layout)
        if isinstance(self.values, Mapping):
            object.__setattr__(self, "values", {k: plain(v) for k, v in self.values.items()})
