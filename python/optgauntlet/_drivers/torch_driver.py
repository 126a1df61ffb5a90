"""Drives whatever torch optimizers and schedulers a class or a function makes."""

import copy
import io
import warnings
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, Self

import numpy as np
import torch

from .driver import Driver, Entries, Oracle, Tensor, laid_out
from .state import Array, Slot
from .torch_giving import Named, is_own
from .torch_schedulers import Metric, has_ended, reads_the_loss, step_schedulers
from .torch_state import Group, optimizer_slots, scheduler_slots


class TorchDriver(Driver):
    """`make` builds on named parameters: the model's `own`, or else new ones that start at `x`.

    A `closure` calls `backward()`, unless it is "loss": that only tells the step's own loss.
    """

    # Whether gradients are written into the last one's memory, as after `zero_grad(False)`.
    reuses_gradients = False
    # Makes each group that was added after the optimizer was built.
    added: tuple[Callable[[Named], Group], ...] = ()

    def __init__(
        self,
        make: Callable[[Named], Any],
        tensors: Sequence[Tensor],
        x: Array,
        closure: str | None = None,
        metric: Metric = lambda scheduler, loss: loss,
        own: Sequence[torch.Tensor] = (),
    ) -> None:
        super().__init__(tensors, x)
        self.make, self.closure, self.metric, self.own = make, closure, metric, own
        self.build(x)
        self.train()

    def build(self, x: Array) -> None:
        self.parameters = self.own or [
            torch.nn.Parameter(self.placed(laid_out(t, piece)).to(getattr(torch, t.dtype)))
            for t, piece in zip(self.tensors, self.split(x), strict=True)
        ]
        if self.own:
            self.move_to(x)
        self.named = [(t.name, p) for t, p in zip(self.tensors, self.parameters, strict=True)]
        self.made = self.make(list(self.named))
        self.members = members(self.made)
        self.optimizers = [each for each in self.members if hasattr(each, "param_groups")]
        self.optimizers = self.optimizers or self.members[:1]
        self.schedulers = [each for each in self.members if each not in self.optimizers]
        self.has_eval_point = any(hasattr(each, "eval") for each in self.optimizers)
        self.has_checkpoints = all(hasattr(each, "load_state_dict") for each in self.members)

    def placed(self, numbers: Array) -> torch.Tensor:
        return torch.from_numpy(numbers)

    def train(self) -> None:
        for optimizer in self.optimizers:
            if callable(getattr(optimizer, "train", None)):
                optimizer.train()

    def position(self) -> Array:
        return self.joined([_as_array(p.data) for p in self.parameters])

    def move_to(self, x: Array) -> None:
        for parameter, piece in zip(self.parameters, self.split(x), strict=True):
            parameter.data.copy_(self.placed(piece))

    def step(self, gradient: Array, oracle: Oracle, absent: Collection[int] = ()) -> None:
        def closure() -> torch.Tensor:
            is_known = self.closure == "loss" and np.array_equal(self.position(), start, True)
            if not (is_known or torch.is_grad_enabled()):
                raise RuntimeError(
                    "the closure cannot call backward(), since autograd is off; "
                    "call it under torch.enable_grad()"
                )
            loss, gradient = oracle(self.position())
            self.give(gradient, absent)
            return torch.tensor(np.sum(loss), dtype=self.parameters[0].dtype)

        wants_loss = any(map(reads_the_loss, self.schedulers))
        start = self.position() if wants_loss or self.closure == "loss" else gradient
        loss = float(np.sum(oracle(start)[0])) if wants_loss else 0.0
        self.give(gradient, absent)
        first, *others = self.optimizers
        self.step_at_rate(first, *[closure] * bool(self.closure))
        for optimizer in others:
            self.step_at_rate(optimizer)
        step_schedulers(self.schedulers, self.metric, loss)

    def skip_schedule(self, steps: int) -> None:
        """What a plateau scheduler has seen is state like any other, so it stays fresh."""
        timed = [each for each in self.schedulers if not reads_the_loss(each)]
        # Torch warns of a scheduler that steps before its optimizer has.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            for scheduler in timed * steps:
                if not has_ended(scheduler):
                    scheduler.step()

    def give(self, gradient: Array, absent: Collection[int]) -> None:
        """As autograd does, in memory of its own with the parameter's format and strides."""
        for index, (p, piece) in enumerate(zip(self.parameters, self.split(gradient), strict=True)):
            if index in absent:
                p.grad = None
            elif self.reuses_gradients and p.grad is not None:
                p.grad.data.copy_(self.placed(piece))
            else:
                p.grad = torch.empty_like(p).copy_(self.placed(piece))

    def step_at_rate(self, optimizer: Any, *arguments: object) -> None:
        step_scaled(optimizer, self.rate_factor, optimizer.step, *arguments)

    def eval_point(self) -> Array:
        x = self.position()
        for optimizer in self.optimizers:
            if hasattr(optimizer, "eval"):
                optimizer.eval()
        point = self.position()
        self.train()
        # Switching back rounds the parameters, which would change the run.
        self.move_to(x)
        return point

    def resumed(self) -> Self:
        file, x, new = io.BytesIO(), self.position(), copy.copy(self)
        torch.save([each.state_dict() for each in self.members], file)
        # Old versions of torch warn of their own defaults, and of the casts that loading makes.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            saved = torch.load(io.BytesIO(file.getvalue()))
            new.build(x)
            for group in self.added:
                new.optimizers[0].add_param_group(group(new.named))
            new.move_to(x)
            for member, state in zip(new.members, saved, strict=True):
                member.load_state_dict(state)
        new.train()
        return new

    def set_values(self, entries: Entries) -> None:
        for group in self.groups():
            group.update(entries(group))

    def add_group(self, group: Callable[[Named], Group]) -> None:
        self.optimizers[0].add_param_group(group(self.named))
        self.added += (group,)

    def groups(self) -> list[Group]:
        groups = (g for each in self.optimizers for g in getattr(each, "param_groups", ()))
        return list({id(group): group for group in groups}.values())

    def slots(self) -> list[tuple[str, Slot]]:
        stepped = [
            each
            for each in self.optimizers
            if any(any(map(is_own, g["params"])) for g in getattr(each, "param_groups", ()))
        ]
        slots = [slot for each in stepped or self.optimizers for slot in optimizer_slots(each)]
        return slots + scheduler_slots(self.schedulers)

    def state_with(self, names: Iterable[str]) -> Mapping[str, object]:
        own: Any = getattr(self.optimizers[0], "state", {}).get(self.parameters[0])
        is_enough = len(self.parameters) == 1 and isinstance(own, dict) and own.keys() >= {*names}
        return own if is_enough else self.state()


def step_scaled(optimizer: Any, factor: float, step: Callable[..., Any], *arguments: object) -> Any:
    """The rates are scaled for this call only, so schedulers and checkpoints see their own."""
    groups = optimizer.param_groups if factor != 1 else []
    rates = [(group, group["lr"], group["lr"] * factor) for group in groups]
    for group, _, scaled in rates:
        group["lr"] = scaled
    result = step(*arguments)
    for group, own, scaled in rates:
        if group["lr"] is scaled:
            group["lr"] = own
    return result


def _as_array(tensor: torch.Tensor) -> Any:
    """NumPy widens the formats that it has faster than torch does."""
    is_plain = tensor.is_cpu and tensor.dtype is torch.float32
    return (tensor if is_plain else tensor.to("cpu", torch.float64)).numpy()


def members(made: object) -> list[Any]:
    """The optimizers and schedulers in what a function returned, such as `([a, b], [c, d])`."""
    if isinstance(made, tuple | list) and made:
        return [member for each in made for member in members(each)]
    if not hasattr(made, "step"):
        raise TypeError(
            "a function of `params` must return a torch optimizer or (optimizer, scheduler), "
            f"not {type(made).__name__}; a function that makes an optax transformation takes "
            "only hyper-parameters, each with a default or a given value"
        )
    return [made]
