"""A `torch.optim.Optimizer`, made by a class or by a function that may add others."""

import inspect
import re
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
import torch._dynamo

from .._drivers.torch_driver import TorchDriver, members
from .._drivers.torch_giving import Named, as_module, as_muon_groups, with_rest_of_model
from .._drivers.torch_practices import ScenarioDriver, compiler
from .._drivers.torch_schedulers import (
    can_end,
    metric_on_a_network,
    metric_on_a_test,
    reads_the_loss,
)
from .._drivers.torch_sharding import ShardedDriver, join_ranks
from .._drivers.torch_state import Group, stepped
from .._formats import LAYOUTS, Array
from .._signatures import signature
from .class_source import read_classes
from .parameters import Parameters
from .recipe import Built, Member, Recipe, T, Way
from .torch_configuration import configuration
from .torch_operations import OperationCounter, PointwiseWatcher
from .torch_tensor_values import CallersTensors, copied
from .values import spread


class TorchRecipe(Recipe):
    packages = ("torch",)
    layouts = LAYOUTS
    closures = ("closure", "loss")
    abilities = frozenset(
        {"checkpoint", "groups", "set", "add_group", "absent", "strides", "reuse_grad", "formats"}
    )

    def build(self, parameters: Parameters, x: Array) -> TorchDriver:
        own, owner = self.with_values(parameters.options), parameters.owner
        if parameters.practice == "tensor-rate":
            own = own.with_values({"lr": torch.tensor(own.rate)})
        make, remake = (
            lambda named, recipe=recipe: recipe._made(recipe._given(parameters, named))
            for recipe in (own, own.with_values(parameters.resumed_with))
        )
        tensors, closure = parameters.tensors, self.way.closure
        if parameters.purpose != "scenario":
            metric = metric_on_a_test if parameters.purpose == "test" else metric_on_a_network
            return TorchDriver(make, tensors, x, closure, metric, owner.parameters if owner else ())
        kind = ShardedDriver if parameters.practice == "sharding" else ScenarioDriver
        driver = kind(make, remake, tensors, x, closure, parameters.practice)
        driver.reuses_gradients = parameters.reuse_grad
        return driver

    def _given(self, parameters: Parameters, named: Named) -> object:
        way, owner = self.way, parameters.owner
        if count := len(parameters.groups) - parameters.holds_back_last_group:
            return [self.group(parameters, number, named) for number in range(count)]
        if owner:
            named = list(owner.module.named_parameters())
        elif way.rest_of_model:
            named = with_rest_of_model(named, way.rest_of_model == "zero")
        if way.form == "module":
            return owner.module if owner else as_module(named)
        if way.form == "muon":
            return as_muon_groups(named)
        listed = named if way.form == "named" else [p for _, p in named]
        return (each for each in listed) if way.as_generator or parameters.generator else listed

    def group(self, parameters: Parameters, number: int, named: Named) -> Group:
        values, held = parameters.groups[number]
        listed = [named[index] if self.way.form == "named" else named[index][1] for index in held]
        return {"params": listed, **(self.entries(values, in_group=True)({}) if values else {})}

    def _made(self, given: object) -> object:
        with CallersTensors() as callers:
            made = self.source(given, **{k: copied(v) for k, v in self.keywords.items()})
        groups = {id(g): g for each in members(made) for g in getattr(each, "param_groups", ())}
        defaults = (getattr(each, "defaults", None) for each in members(made))
        callers.unshare([*groups.values(), *(d for d in defaults if isinstance(d, dict))])
        return made

    def seed(self, number: int) -> None:
        super().seed(number)
        torch.default_generator.manual_seed(number)

    @property
    def is_class(self) -> bool:
        return isinstance(self.source.func if type(self.source) is partial else self.source, type)

    @property
    def _hint(self) -> Any:
        first = next(iter(signature(self.source).parameters), "")
        if re.search("model|module|net", first) and "param" not in first:
            return "module"
        return "named" if "named" in first else "tensors"

    def ways(self) -> Iterator[Way]:
        forms: tuple[Any, ...] = (self._hint, "tensors", "named", "module", "muon")
        for form in dict.fromkeys(forms):
            if self.is_class and form in ("tensors", "named"):
                yield Way(form, as_generator=True)
            yield Way(form)

    def can_train_in_place(self, owner: object) -> bool:
        return hasattr(owner, "module")

    @property
    def needs_the_users_model(self) -> bool:
        return not self.is_class or self._hint != "tensors"

    def arguments(self) -> list[inspect.Parameter]:
        return super().arguments()[1:]

    def built(self, driver: Any) -> Built:
        names = {
            id(each): kind + str(number) * (number > 1)
            for kind, held in (("optimizer", driver.optimizers), ("scheduler", driver.schedulers))
            for number, each in enumerate(held, 1)
        }

        def unpacked(made: object) -> str:
            if not isinstance(made, tuple | list):
                return names[id(made)]
            return f"({', '.join(map(unpacked, made))}{',' * (len(made) == 1)})"

        def member(each: object) -> Member:
            has_train = callable(getattr(each, "train", None))
            is_optimizer = each in driver.optimizers
            return Member(
                names[id(each)], is_optimizer, has_train, reads_the_loss(each), can_end(each)
            )

        return Built(
            title="_".join(type(each).__name__ for each in driver.members),
            scheduled=bool(driver.schedulers),
            has_checkpoints=driver.has_checkpoints,
            adds_groups=len(driver.members) == 1 and hasattr(driver.members[0], "add_param_group"),
            members=tuple(map(member, [*driver.optimizers, *driver.schedulers])),
            unpacked=re.sub(r"^\((.*)\)$", r"\1", unpacked(driver.made)),
            shapes=[[tuple(p.shape) for p in group["params"]] for group in driver.groups()],
            values=[_plain_values(group) for group in driver.groups()],
            source=read_classes([type(each) for each in driver.members]),
            stored=_stored(driver),
            is_stock=all(map(_is_stock, driver.optimizers)),
            has_tensor_values=any(
                map(torch.is_tensor, (v for g in driver.groups() for v in g.values()))
            ),
            practices=self._practices(driver),
        )

    def _practices(self, driver: Any) -> tuple[str, ...]:
        has_groups = all(hasattr(each, "param_groups") for each in driver.optimizers)
        reads_loss = self.way.closure or any(map(reads_the_loss, driver.schedulers))
        can_fork = sys.platform == "linux" and self.survives_fork()
        can_shard = can_fork and torch.distributed.is_available() and torch.__version__ >= "2.5"
        takes_closure = all("closure" in signature(o.step).parameters for o in driver.optimizers)
        applies = {
            "closure": has_groups and takes_closure and not self.way.closure,
            "sharding": can_shard and not (reads_loss or self.way.rest_of_model),
            "compiling": not self.way.closure,
            "validating": driver.has_eval_point,
            "tensor-rate": self.rate is not None,
            "loss-scaling": has_groups and not self.way.closure,
        }
        always = ("attributes", "slices", "gradient-strides", "default-bfloat16", "copying")
        return (*always, "graph", "accumulating", "scheduler", *filter(applies.get, applies))

    def join_ranks(self, rank: int, meeting_place: int) -> None:
        join_ranks(rank, meeting_place)

    def settings(self, driver: Any) -> dict[str, object]:
        groups = driver.groups()
        group = next(iter(stepped(groups)), {})
        holders = (each for each in driver.optimizers if hasattr(each, "param_groups"))
        owner = next((o for o in holders if any(g is group for g in o.param_groups)), None)
        defaults = getattr(owner or driver.optimizers[0], "defaults", {})
        # A scheduler overwrites the group's values as soon as it is made.
        if driver.schedulers:
            rate = group.get("initial_lr", group.get("lr"))
            group = {**group, "lr": rate} if len(groups) > 1 else {}
        return {key: copied(group.get(key, default)) for key, default in defaults.items()}

    def stepped_groups(self, driver: Any) -> list[bool]:
        used = stepped(driver.groups())
        return [any(group is each for each in used) for group in driver.groups()]

    def configuration(self, driver: Any) -> bytes | None:
        return configuration(driver.members, stepped(driver.groups()))

    def counting_operations(self, work: Callable[[], T]) -> tuple[T, int]:
        with OperationCounter() as counter:
            result = work()
        return result, counter.count

    def is_pointwise(self, work: Callable[[], object]) -> bool:
        watcher = PointwiseWatcher()
        with watcher:
            work()
        return watcher.are_all_pointwise

    @contextmanager
    def session(self) -> Iterator[None]:
        # A step under `torch.compile` would take many seconds for each new shape.
        with super().session(), torch.enable_grad(), compiler(is_on=False):
            yield

    def survives_fork(self) -> bool:
        """torch's optimizers query any accelerator, and its driver does not survive a fork."""
        return not (torch.cuda.is_available() or torch.xpu.is_available())


def _is_stock(optimizer: object) -> bool:
    step = inspect.unwrap(getattr(type(optimizer), "step", repr))
    return str(step.__module__).startswith("torch.optim.")


def _stored(driver: Any) -> list[tuple[str, object]]:
    # A schedule that is a function may depend on any value, and no checkpoint holds it.
    if not driver.has_checkpoints or any(map(_has_function, driver.schedulers)):
        return []
    holders = [*driver.groups(), *(each.state_dict() for each in driver.schedulers)]
    return [
        item for each in holders if isinstance(each, dict) for item in _plain_values(each).items()
    ]


def _has_function(scheduler: object) -> bool:
    inner = getattr(scheduler, "_schedulers", ())
    return hasattr(scheduler, "lr_lambdas") or any(map(_has_function, inner))


def _plain_values(group: Group) -> dict[str, object]:
    # As it prints, so that a float32 0.001 is 0.001.
    values = {key: copied(v, lambda own: float(f"{own.item():.7g}")) for key, v in group.items()}
    values = {key: tuple(v) if isinstance(v, list) else v for key, v in values.items()}
    # A scheduler overwrites the rate as soon as it is made.
    if "initial_lr" in values:
        values["lr"] = values["initial_lr"]
    return {k: v for k, v in spread(values).items() if isinstance(v, int | float | None)}
