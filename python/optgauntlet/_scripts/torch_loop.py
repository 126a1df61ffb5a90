"""A scenario's lines for a torch optimizer."""

import re
from collections.abc import Iterator, Mapping
from typing import ClassVar

from .driving import given
from .loops import Loop, indented
from .scenario import Event, Link, Tensor

_FINITE = """def finite(value, depth=6):
    if isinstance(value, (float, torch.Tensor)):
        return bool(torch.as_tensor(value, dtype=torch.float64).isfinite().all())
    if not isinstance(value, (dict, list, tuple, collections.deque)):
        value = getattr(value, "__dict__", ())
    items = value.values() if hasattr(value, "values") else value
    return depth == 0 or all(finite(item, depth - 1) for item in items)"""

_REUSED = '''def reused(p):
    """The memory of the last gradient, as zero_grad(set_to_none=False) leaves it."""
    return torch.empty_like(p) if p.grad is None else p.grad'''

_LOSS = '''def loss_on(bowls):
    """A loss that has each prescribed gradient where the step began."""
    slopes = ((slope + c * (p.double() - centre), c) for p, slope, c, centre in bowls)
    terms = (slope.square().sum() / (2 * c) for slope, c in slopes)
    return sum(terms, torch.zeros((), dtype=torch.float64, requires_grad=True))'''

_CLOSURE = """def closure(bowls, reuses_gradients):
    for p, *_ in bowls:
        p.grad = p.grad.zero_() if reuses_gradients and p.grad is not None else None
    (loss := loss_on(bowls)).backward()
    return loss.detach()"""

# The driver's function that a practice calls before each step, or in place of it.
_BEFORE_STEPS = {
    "attributes": "read_attributes",
    "graph": "check_detached",
    "validating": "validate",
}
_STEPS = {
    "closure": "step_by_closure",
    "loss-scaling": "step_after_overflow",
    "compiling": "step_compiled",
}


class TorchLoop(Loop):
    arrays = "torch"
    helpers: ClassVar[dict[str, str]] = {
        **Loop.helpers,
        "torch": "import torch",
        "io": "import io",
        "collections": "import collections",
        "flat": "def flat(p):\n    return p.detach().double().flatten().clone()",
        "finite": _FINITE,
        "reused": _REUSED,
        "loss_on": _LOSS,
        "closure": _CLOSURE,
    }
    _has_added = False

    def lines(self) -> Iterator[str]:
        if self.scenario.practice == "default-bfloat16":
            return iter(["with default_bfloat16():", *indented(super().lines())])
        return super().lines()

    @property
    def _optimizers(self) -> list[str]:
        return [part.name for part in self.maker.built.members if part.is_optimizer]

    @property
    def decorators(self) -> list[str]:
        return ["@in_two_processes"] * self._is_sharded

    @property
    def _is_sharded(self) -> bool:
        return self.scenario.practice == "sharding"

    def parameter(self, tensor: Tensor) -> str:
        return tensor.name + ".full_tensor()" * self._is_sharded

    def _placed(self, formula: str) -> str:
        return f"sharded({formula})" if self._is_sharded else formula

    def state_part(self, part: str) -> str:
        """The name is one that `torch_state` gives."""
        owners = self._optimizers
        schedulers = [each.name for each in self.maker.built.members if not each.is_optimizer]
        while "." in part:
            prefix, part = part.split(".", 1)
            if number := re.fullmatch(r"scheduler(\d*)", prefix):
                prefix, owners = "self", schedulers[int(number[1] or 1) - 1 :][:1]
            if prefix == "self":
                return f"[{', '.join(f'getattr({owner}, {part!r}, None)' for owner in owners)}]"
            if prefix == "group":
                groups = " + ".join(f"{owner}.param_groups" for owner in owners)
                return f"[group.get({part!r}) for group in {groups}]"
            owners = [f"getattr({owner}, {prefix!r}, {owner})" for owner in owners]
        held = ", ".join(f"{owner}.state, *{owner}.state.values()" for owner in owners)
        return f"[held.get({part!r}) for held in ({held}) if isinstance(held, dict)]"

    def _exact(self, tensor: Tensor) -> str:
        return f"{self.parameter(tensor)}.detach().double().clone()"

    def _start(self) -> Iterator[str]:
        for tensor in self.tensors:
            start, dtype = tensor.start_formula(), f"torch.{self.format_of(tensor)}"
            made = f"({start}).to({dtype})"
            if not start:
                made = f"torch.zeros({tensor.shape}, dtype={dtype})"
            elif tensor.transposed:
                made += ".contiguous()"
            made += _striding(tensor)
            made = f"sliced({made})" if self.scenario.practice == "slices" else made
            yield f"{tensor.name} = torch.nn.Parameter({self._placed(made)})"
        yield from self._construction(self.scenario.values)
        yield from self._training()

    def _construction(self, values: Mapping[str, object]) -> Iterator[str]:
        held_back = self.scenario.has_event("add_group")
        groups = [*map(self._group, range(len(self.scenario.groups) - held_back))]
        named, listed = (self._listed(self.tensors, with_names) for with_names in (True, False))
        params = given(self.maker.recipe.way, named, listed, self.scenario.generator)
        yield "params = " + (f"[{', '.join(groups)}]" if groups else params)
        yield from self.maker.source.resets
        rate = f"torch.tensor({self.maker.recipe.with_values(values).rate})"
        call = self.maker.call(values, "params", rate * (self.scenario.practice == "tensor-rate"))
        yield f"{self.maker.built.unpacked} = {call}"

    def _listed(self, tensors: list[Tensor], with_names: bool) -> str:
        items = (f"({each.path!r}, {each.name})" if with_names else each.name for each in tensors)
        return f"[{', '.join(items)}]"

    def _group(self, number: int) -> str:
        own = [tensor for tensor in self.tensors if tensor.group == number]
        held = self._listed(own, self.maker.recipe.way.form == "named")
        entries = self.maker.group_entries(self.scenario.groups[number], self.scenario.values)
        written = (f', "{key}": {value}' for key, value in entries.items())
        return f'{{"params": {held}{"".join(written)}}}'

    def _training(self) -> Iterator[str]:
        return (f"{part.name}.train()" for part in self.maker.built.members if part.has_train)

    def _event(self, event: Event) -> Iterator[str]:
        if event.kind == "checkpoint":
            yield from self._checkpoint()
        elif event.kind == "add_group":
            self._has_added = True
            yield self._addition()
        else:
            yield f"for group in {' + '.join(f'{name}.param_groups' for name in self._optimizers)}:"
            yield f"    {self._assignment(event)}"

    def _assignment(self, event: Event) -> str:
        entries = self.maker.group_entries({event.name: event.value}, self.scenario.values)
        ((key, value),) = entries.items()
        if key == event.name and (
            self.maker.built.has_tensor_values or self.scenario.practice == "tensor-rate"
        ):
            return f'set_value(group, "{key}", {value})'
        if key == event.name:
            return f'group["{key}"] = {value}'
        # One member of a tuple, whose other members may differ from group to group.
        held, index = f'group["{key}"]', int(event.name.removeprefix(key.removesuffix("s")))
        return f"{held} = (*{held}[:{index - 1}], {event.value!r}, *{held}[{index}:])"

    def _addition(self) -> str:
        return f"optimizer.add_param_group({self._group(len(self.scenario.groups) - 1)})"

    def _checkpoint(self) -> Iterator[str]:
        parts = [part.name for part in self.maker.built.members]
        names = ", ".join(tensor.name for tensor in self.tensors)
        yield "# Save a checkpoint, and resume from it with new parameters and a new optimizer."
        yield f"file, saved = io.BytesIO(), [p.detach().clone() for p in [{names}]]"
        yield f"torch.save([{', '.join(f'{part}.state_dict()' for part in parts)}], file)"
        yield "loaded = torch.load(io.BytesIO(file.getvalue()))"
        for tensor in self.tensors:
            yield f"{tensor.name} = torch.nn.Parameter(saved[{tensor.number}].clone())"
        yield from self._construction({**self.scenario.values, **self.scenario.resumed_with})
        if self._has_added:
            yield self._addition()
        for tensor in self.tensors:
            yield f"{tensor.name}.detach().copy_(saved[{tensor.number}])"
        for index, part in enumerate(parts):
            yield f"{part}.load_state_dict(loaded[{index}])"
        yield from self._training()

    def _step(self, link: Link) -> Iterator[str]:
        reuses, practice, bowls = self.scenario.reuse_grad, self.scenario.practice, []
        parameters = ", ".join(tensor.name for tensor in self.tensors)
        if practice in _BEFORE_STEPS:
            yield f"{_BEFORE_STEPS[practice]}({', '.join(self._optimizers)})"
        elif practice == "copying":
            held = ", ".join([parameters, *(part.name for part in self.maker.built.members)])
            yield f"{held} = copy.deepcopy(({held}))"
        for tensor, gradient in self._given(link):
            name = tensor.name
            if gradient.pattern == "absent":
                yield f"{name}.grad = None"
                continue
            bowls.append(f"({name}, {self._bowl(tensor, gradient)})")
            memory = f"reused({name})" if reuses else f"torch.empty_like({name})"
            if gradient.pattern != "zero":
                numbers = self._placed(self._gradient(tensor, gradient))
                yield f"{name}.grad = {memory}.copy_({numbers})"
            else:
                yield f"{name}.grad = " + (
                    f"{memory}.zero_()" if reuses else f"torch.zeros_like({name})"
                )
            if practice == "gradient-strides":
                yield f"{name}.grad = {name}.grad.contiguous()"
        has_closure, (_, *others) = self.maker.recipe.way.closure, self.maker.built.members
        if has_closure or any(part.reads_the_loss for part in others):
            yield f"bowls = [{', '.join(bowls)}]"
        if any(part.reads_the_loss for part in others):
            yield "loss = loss_on(bowls).item()"
        loss = "loss_on(bowls).detach()" if has_closure == "loss" else f"closure(bowls, {reuses})"
        closure = f"lambda: {loss}.to(torch.{self.format_of(self.tensors[0])})"
        for part in self.maker.built.members:
            given = closure if has_closure and part.name == "optimizer" else ""
            step = f"{part.name}.step({given}{'loss' * part.reads_the_loss})"
            if part.is_optimizer and practice in _STEPS:
                step = f"{_STEPS[practice]}({part.name})"
            yield from (
                [f"if not has_ended({part.name}):", f"    {step}"] if part.can_end else [step]
            )
        if any(self.format_of(tensor) != "float32" for tensor in self.tensors):
            formats = ", ".join(f"torch.{self.format_of(tensor)}" for tensor in self.tensors)
            yield f"check_formats([{parameters}], [{formats}])"


def _striding(tensor: Tensor) -> str:
    if not tensor.strided or len(tensor.shape) < 2:
        return ""
    if len(tensor.shape) == 4:
        return ".permute(0, 2, 3, 1).contiguous().permute(0, 3, 1, 2)"
    axes = tuple(reversed(range(len(tensor.shape))))
    reverse = ".T" if len(axes) == 2 else f".permute{axes}"
    return f"{reverse}.contiguous(){reverse}"
