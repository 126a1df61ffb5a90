"""Carries out a scenario on a torch optimizer and its schedulers."""

import importlib
import io
from collections.abc import Iterator
from functools import partial
from itertools import filterfalse
from typing import Any

import torch

from .._adapters.torch_optim import TorchAdapter, can_be_saved, is_optimizer, parameter_groups
from .._adapters.torch_schedulers import has_ended, reads_the_loss
from .._adapters.torch_state import optimizer_slots, scheduler_slots
from .._formats import Array
from .._subject.values import spread
from .class_source import read_classes
from .executor import Built, Executor
from .scenario import Fields, Step, seed_generators


class TorchExecutor(Executor):
    abilities = frozenset(
        {"checkpoint", "groups", "set", "add_group", "absent", "strides", "reuse_grad"}
    )
    adapter: TorchAdapter

    @classmethod
    def preload(cls) -> None:
        importlib.import_module("torch._dynamo")

    @classmethod
    def configure(cls) -> None:
        # A step under `torch.compile` would take many seconds for each new shape.
        torch._dynamo.config.disable = True

    def seed(self, step: int) -> None:
        torch.default_generator.manual_seed(seed_generators(self.scenario.seed, step))

    def build(self) -> None:
        torch.set_grad_enabled(True)
        self._dtype = getattr(torch, self.adapter.dtype)
        self._given = [
            torch.from_numpy(self.scenario.stored(index)).to(self._dtype).unbind()
            for index in range(len(self.scenario.tensors))
        ]
        self._parameters = [torch.nn.Parameter(rows[0].clone()) for rows in self._given]
        self._has_added = False
        params = self._params()
        with self.progress.during("build"):
            self._construct(params)
            self._train()
            self.require_shapes(self._parameters)

    def _params(self) -> list[Any]:
        count = len(self.scenario.groups) - self.scenario.adds_group
        return [self._group(number) for number in range(count)] or list(self._parameters)

    def _group(self, number: int) -> dict[str, object]:
        pairs = zip(self.scenario.tensors, self._parameters, strict=True)
        entries = self.recipe.group_entries(self.scenario.groups[number], self.adapter.keywords)
        return {"params": [p for tensor, p in pairs if tensor.group == number], **entries}

    def _construct(self, params: list[Any]) -> None:
        self._parts = self.adapter.build(params)

    def _train(self) -> None:
        for part in self._parts:
            if callable(getattr(part, "train", None)):
                part.train()

    def step(self, step: Step) -> None:
        for index, (pattern, _) in enumerate(step.gradients):
            if pattern == "bowl":
                self._give_array(index, step.bowl_gradient(index))
            elif pattern == "absent":
                self._parameters[index].grad = None
            else:
                self._give(index, self._given[index][step.number])
        optimizer, *others = self._parts
        with self.progress.during("step"):
            if self.adapter.closure:
                optimizer.step(partial(self._closure, step))
            else:
                optimizer.step()
            self.require_shapes(self._parameters)
        for part in filterfalse(has_ended, others):
            loss = [step.evaluate(self.points())[0]] if reads_the_loss(part) else []
            with self.progress.during("step" if is_optimizer(part) else "scheduler"):
                part.step(*loss)
                self.require_shapes(self._parameters)

    def _closure(self, step: Step) -> torch.Tensor:
        loss, gradients = step.evaluate(self.points())
        for index, gradient in enumerate(gradients):
            if gradient is not None:
                self._give_array(index, gradient)
        return torch.tensor(loss, dtype=self._dtype)

    def _give_array(self, index: int, gradient: Array) -> None:
        self._give(index, torch.from_numpy(gradient))

    def _give(self, index: int, gradient: torch.Tensor) -> None:
        """As autograd does, in memory of its own with the parameter's format and strides."""
        parameter = self._parameters[index]
        if self.scenario.reuse_grad and parameter.grad is not None:
            parameter.grad.detach().copy_(gradient)
        else:
            parameter.grad = torch.empty_like(parameter).copy_(gradient)

    def checkpoint(self) -> None:
        saved = [parameter.detach().clone() for parameter in self._parameters]
        file = io.BytesIO()
        with self.progress.during("checkpoint"):
            torch.save([p.state_dict() if can_be_saved(p) else None for p in self._parts], file)
        file.seek(0)
        self._parameters = [torch.nn.Parameter(values.clone()) for values in saved]
        params = self._params()
        added = self._group(len(self.scenario.groups) - 1) if self._has_added else None
        with self.progress.during("checkpoint"):
            states = torch.load(file, weights_only=False)
            self._construct(params)
            if added:
                self._parts[0].add_param_group(added)
            for parameter, values in zip(self._parameters, saved, strict=True):
                parameter.detach().copy_(values)
            for part, state in zip(self._parts, states, strict=True):
                if can_be_saved(part):
                    part.load_state_dict(state)
            self._train()

    def set_values(self, values: Fields) -> None:
        for group in parameter_groups(self._parts):
            group.update(self.recipe.group_entries(values, {**self.adapter.keywords, **group}))

    def add_group(self) -> None:
        group = self._group(len(self.scenario.groups) - 1)
        with self.progress.during("event"):
            self._parts[0].add_param_group(group)
        self._has_added = True

    def points(self) -> list[Any]:
        return [
            (p.detach().float() if p.dtype is torch.bfloat16 else p).numpy(force=True)
            for p in self._parameters
        ]

    def state(self) -> Iterator[tuple[str, object]]:
        optimizer, *others = self._parts
        slots = scheduler_slots([part for part in others if not is_optimizer(part)])
        for part in (optimizer, *filter(is_optimizer, others)):
            slots += optimizer_slots(part, lambda key: not isinstance(key, str), list)
        return ((name, holder[key]) for name, (holder, key) in slots)

    def stepped_groups(self) -> list[bool]:
        return [len(group.get("params", ())) > 0 for group in parameter_groups(self._parts)]

    def built(self) -> Built:
        groups = parameter_groups(self._parts)
        return Built(
            title=self.adapter.title(self._parts),
            scheduled=not all(map(is_optimizer, self._parts[1:])),
            has_checkpoints=all(map(can_be_saved, self._parts)),
            adds_groups=len(self._parts) == 1 and hasattr(self._parts[0], "add_param_group"),
            shapes=[[tuple(p.shape) for p in group.get("params", ())] for group in groups],
            values=[_plain_values(group) for group in groups],
            source=read_classes([type(part) for part in self._parts]),
        )


def _plain_values(group: dict[str, Any]) -> dict[str, object]:
    values = {key: tuple(v) if isinstance(v, list) else v for key, v in group.items()}
    # A scheduler overwrites the rate as soon as it is made.
    if "initial_lr" in values:
        values["lr"] = values["initial_lr"]
    return {k: v for k, v in spread(values).items() if isinstance(v, int | float | None)}
