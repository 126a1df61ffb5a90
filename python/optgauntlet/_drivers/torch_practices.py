"""What else a training loop does with a torch optimizer, where a scenario asks for it."""

import copy
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, Self

import torch

from .driver import Entries, Oracle, Tensor
from .state import Array
from .torch_driver import TorchDriver
from .torch_giving import Named


def read_attributes(*optimizers: Any) -> list[object]:
    """As trainers and loggers do with anything that is an `Optimizer`."""
    stock = (each for each in optimizers if isinstance(each, torch.optim.Optimizer))
    return [(each.state, each.defaults, each.param_groups) for each in stock]


def check_detached(*optimizers: Any) -> None:
    """A few operations behind a tensor are harmless, but a graph that grows fills the memory."""
    states = (own for each in optimizers for own in getattr(each, "state", {}).values())
    for name, value in (item for own in states if isinstance(own, dict) for item in own.items()):
        nodes = {value.grad_fn} if getattr(value, "grad_fn", None) else set()
        for _ in range(20):
            nodes = {earlier for node in nodes for earlier, _ in node.next_functions} - {None}
        if nodes:
            raise RuntimeError(f"`{name}` keeps a deep autograd graph in memory")


def step_by_closure(optimizer: Any) -> None:
    held = (p for group in optimizer.param_groups for p in group["params"])
    given = [(p, p.grad) for p in held if p.grad is not None]

    def closure() -> torch.Tensor:
        loss = torch.ones((), requires_grad=True)
        for p, gradient in given:
            p.grad, loss = None, loss + ((p - p.detach()) * gradient).sum()
        torch.autograd.backward(loss)
        return loss

    optimizer.step(closure=closure)


def validate(*optimizers: Any) -> None:
    for optimizer in filter(lambda each: hasattr(each, "eval"), optimizers):
        optimizer.eval()
        optimizer.train()


def step_after_overflow(optimizer: Any) -> None:
    """Under a GradScaler: a step that it skips, and then one on the scaled gradients."""
    scaler = torch.amp.GradScaler("cpu", init_scale=8.0)
    held = (p for group in optimizer.param_groups for p in group["params"])
    given = [(p, p.grad) for p in held if p.grad is not None]
    for factor in (torch.inf, 1.0):
        for p, gradient in given:
            p.grad = scaler.scale(gradient * factor).to(p.dtype)
        scaler.step(optimizer)
        scaler.update()


def compiler(is_on: bool) -> Any:
    """Where torch has stances, merely disabling it would make `fullgraph=True` raise."""
    if hasattr(torch.compiler, "set_stance"):
        return torch.compiler.set_stance("default" if is_on else "force_eager")
    return torch._dynamo.config.patch(disable=not is_on)


def step_compiled(optimizer: Any) -> None:
    """Traced as by default, but run without generated kernels, which need a C++ compiler."""
    with compiler(is_on=True):
        torch.compile(optimizer.step, backend="aot_eager")()


def set_value(group: dict[str, Any], key: str, value: Any) -> None:
    """As torch's schedulers do, which keep a tensor and change its number."""
    if isinstance(group.get(key), torch.Tensor):
        group[key].fill_(value)
    else:
        group[key] = value


def sliced(tensor: torch.Tensor) -> torch.Tensor:
    """The same numbers, as every other column of a wider tensor."""
    return tensor.repeat_interleave(2, -1)[..., ::2] if tensor.ndim else tensor


def check_formats(parameters: Sequence[torch.Tensor], formats: Sequence[torch.dtype]) -> None:
    for p, dtype in zip(parameters, formats, strict=True):
        if p.dtype != dtype:
            raise TypeError(f"the step has turned a {dtype} parameter into {p.dtype}")


@contextmanager
def default_bfloat16() -> Iterator[None]:
    before = torch.get_default_dtype()
    torch.set_default_dtype(torch.bfloat16)
    try:
        yield
    finally:
        torch.set_default_dtype(before)


class ScenarioDriver(TorchDriver):
    """`remake` builds the optimizer that a checkpoint is loaded into."""

    def __init__(
        self,
        make: Callable[[Named], Any],
        remake: Callable[[Named], Any],
        tensors: Sequence[Tensor],
        x: Array,
        closure: str | None,
        practice: str | None,
    ) -> None:
        def on_slices(named: Named) -> Any:
            for _, p in named:
                p.data = sliced(p.data)
            return make(named)

        if practice == "compiling":
            # What earlier runs compiled would count towards the limit, past which nothing is.
            torch._dynamo.reset()
        self.remake, self.practice = remake, practice
        self.setting = default_bfloat16 if practice == "default-bfloat16" else nullcontext
        with self.setting():
            super().__init__(on_slices if practice == "slices" else make, tensors, x, closure)
        for optimizer in self.optimizers if practice == "scheduler" else ():
            torch.optim.lr_scheduler.LambdaLR(optimizer, lambda _: 1.0)

    def step(self, gradient: Array, oracle: Oracle, absent: Collection[int] = ()) -> None:
        match self.practice:
            case "attributes":
                read_attributes(*self.optimizers)
            case "graph":
                check_detached(*self.optimizers)
            case "validating":
                validate(*self.optimizers)
            case "copying":
                held = (self.parameters, self.members, self.optimizers, self.schedulers)
                copied = copy.deepcopy(held)
                self.parameters, self.members, self.optimizers, self.schedulers = copied
        formats = [p.dtype for p in self.parameters]
        with self.setting():
            super().step(gradient, oracle, absent)
        check_formats(self.parameters, formats)

    def give(self, gradient: Array, absent: Collection[int]) -> None:
        left = [p.grad for p in self.parameters] if self.practice == "accumulating" else []
        super().give(gradient, absent)
        for p, old in zip(self.parameters, left, strict=False):
            p.grad = p.grad if old is None or p.grad is None else p.grad + old
        for p in self.parameters if self.practice == "gradient-strides" else ():
            p.grad = None if p.grad is None else p.grad.contiguous()

    def step_at_rate(self, optimizer: Any, *arguments: object) -> None:
        if self.practice == "loss-scaling":
            step_after_overflow(optimizer)
        elif self.practice == "closure":
            step_by_closure(optimizer)
        elif self.practice == "compiling":
            step_compiled(optimizer)
        else:
            optimizer.step(*arguments)

    def resumed(self) -> Self:
        self.make = self.remake
        return super().resumed()

    def set_values(self, entries: Entries) -> None:
        for group in self.groups():
            for key, value in entries(group).items():
                set_value(group, key, value)
