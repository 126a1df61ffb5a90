"""Trains a torch model in place, and puts everything back after each arm."""

import inspect
import math
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from functools import partial, wraps
from typing import Any

import torch

from .._drivers.torch_driver import step_scaled
from .._drivers.torch_practices import set_value
from .._drivers.torch_schedulers import metric_on_a_network, step_schedulers
from .._errors import InputError
from .._networks.batches import fresh
from .._networks.torch_copies import ModuleState
from .._networks.torch_model import frozen_parts
from .._recipes.values import Signature, numbers
from .checkpoint import Arm, Checkpoint, Refusal, aged, ageing, refusing, scalar
from .feed import Feed
from .torch_keeping import Kept
from .torch_parts import (
    Entry,
    age,
    entries,
    is_count,
    is_scalar,
    mapped,
    size,
    start_anew,
    with_inner,
)

# Some optimizers divide by their rate, so one that only watches gets nearly none.
_WATCHING = 1e-8
_NOT_ITS_OWN = (
    "the optimizer is not this model's: it holds none of its parameters. "
    "Build it after the model has been loaded and moved to its device"
)


class TorchCheckpoint(Checkpoint):
    def __init__(
        self,
        model: torch.nn.Module,
        optimizer: Any,
        loss: Callable[..., Any],
        scheduler: Any,
        step: Callable[..., object] | None,
        feed: Feed,
        held_out: Sequence[object],
    ) -> None:
        super().__init__(feed, held_out)
        self._model, self._given, self._loss, self._own_step = model, optimizer, loss, step
        self._optimizers = _listed(optimizer, "optimizer", "param_groups")
        self._schedulers = [] if scheduler is None else _listed(scheduler, "scheduler", "step")
        groups = (group for each in self._optimizers for group in each.param_groups)
        self._stepped = [p for group in groups for p in group["params"]]
        self._named = {name: p for name, p in model.named_parameters() if p.requires_grad}
        own = {id(p) for p in model.parameters()}
        self._are_apart = not all(
            any(id(p) in own for group in each.param_groups for p in group["params"])
            for each in self._optimizers
        )
        # The user's step may copy master weights into the model.
        if self._are_apart and step is None:
            raise InputError(_NOT_ITS_OWN)
        nested = [inner for each in self._optimizers for inner in with_inner(each)]
        if any(getattr(each, "optimizer", nested[0]) not in nested for each in self._schedulers):
            raise InputError("the scheduler is not this optimizer's")
        if not model.training:
            self.notes.append("The model was in eval mode, and each arm put it in train mode.")
        self._roots = [model, *self._optimizers, *self._schedulers, *_scalers(step)]
        self._states = [each.state for each in nested if hasattr(each, "state")]
        self._before = {own.address: size(own.value) for own in self._entries(per_parameter=False)}
        self._was_empty = not self._entries(per_parameter=True)
        # The addresses of the state that is kept in groups and attributes.
        self._changing: set[tuple[str, int]] = set()
        self._scalars: list[str] = []

    def _entries(self, per_parameter: bool) -> list[Entry]:
        held = (entry for optimizer in self._optimizers for entry in entries(optimizer))
        return [entry for entry in held if entry.is_per_parameter == per_parameter]

    def _state(self, optimizer: Any) -> list[Entry]:
        held = entries(optimizer)
        return [own for own in held if own.is_per_parameter or own.address in self._changing]

    def survey(self) -> None:
        if not self._has_stepped:
            raise InputError("`step` never called this optimizer's step()")
        if self._are_apart and not any(self.moves().values()):
            raise InputError(_NOT_ITS_OWN)
        defaults = [getattr(each, "defaults", {}) for each in self._optimizers]
        for entry in self._entries(per_parameter=False):
            now = size(entry.value)
            firsts = [size(own[entry.key]) for own in defaults if entry.key in own]
            is_shared = all(len(each.param_groups) == 1 for each in self._optimizers)
            if now != self._before.get(entry.address) or (
                is_shared and firsts and now not in firsts
            ):
                self._changing.add(entry.address)
        held = [own for each in self._optimizers for own in self._state(each) if not is_count(own)]
        self.parts = list({own.name: None for own in held if not is_scalar(own.value)})
        self._scalars = list({own.name: None for own in held if own.name not in self.parts})
        self.scalars = ", ".join(self._scalars) or None
        if self._was_empty and self._entries(per_parameter=True):
            self.notes.append("The optimizer held no state at the checkpoint. Was it loaded?")
            self.parts, self.scalars = [], None
        for group in (group for each in self._optimizers for group in each.param_groups):
            for key, value in numbers(_settings(group)).items():
                self.values[key] = max(value, self.values.get(key, value))
        self.values = {key: value for key, value in self.values.items() if math.isfinite(value)}

    @contextmanager
    def prepared(self, arm: Arm) -> Iterator[None]:
        if arm.fresh:
            with self._started_anew():
                yield
            return
        donated = self._donated(arm) if arm.replaced else {}
        held = [own for each in self._optimizers for own in self._state(each)]
        replaced = [own for own in held if own.address in donated]
        if arm.replaced and not replaced:
            raise Refusal("the checkpoint holds no such part")
        with self._started({(id(own.holder), id(own.value)) for own in replaced}):
            for entry in replaced:
                entry.holder[entry.key] = donated.pop(entry.address)
            yield

    @contextmanager
    def _started(self, spared: set[tuple[int, int]]) -> Iterator[None]:
        with Kept(self._roots, spared) as self._kept, torch.enable_grad():
            frozen = frozen_parts(self._model)
            self._model.train()
            for part in frozen:
                part.training = False
            # A step that clears the gradients last adds to those that are there.
            for p in self._stepped if self._own_step else ():
                if id(p) in self._kept.gradients:
                    p.grad = self._kept.gradients[id(p)].clone()
            self._has_stepped = False
            for optimizer in self._optimizers:
                if callable(getattr(optimizer, "train", None)):
                    optimizer.train()
                optimizer.step = wraps(optimizer.step)(self._steering(optimizer, optimizer.step))
            yield

    @contextmanager
    def _started_anew(self) -> Iterator[None]:
        """The old state is set aside and not copied, so that this takes no more memory."""
        has_modes = any(hasattr(each, "train") for each in self._optimizers)
        states = [] if has_modes else self._states
        with self._started({(id(own), id(held)) for own in states for held in own.values()}):
            for optimizer in self._optimizers:
                changing = [own for own in self._state(optimizer) if not own.is_per_parameter]
                with refusing("starting anew"):
                    start_anew(optimizer, changing)
            if not has_modes:
                self._move_back()
            yield

    def _move_back(self) -> None:
        for p in [*self._stepped, *self._named.values()]:
            if id(p) in self._kept.numbers:
                p.data.copy_(self._kept.numbers[id(p)])

    def _donated(self, arm: Arm) -> dict[tuple[str, int], object]:
        """The arm's parts from a new optimizer that has watched, scaled to the old count."""
        names = {*arm.replaced, *(self._scalars if self.scalars in arm.replaced else ())}
        ages = [age(self._state(each)) for each in self._optimizers]
        watching = Arm(arm.name, fresh=True, rates=[_WATCHING] * len(self.feed.batches))
        order = [arm.seen[0], *arm.seen]

        def wanted(optimizer: Any, name: str) -> list[Entry]:
            return [own for own in self._state(optimizer) if own.name == name]

        parts = [(optimizer, name) for optimizer in self._optimizers for name in names]
        with self._started_anew():
            sizes: list[list[float]] = []
            for number in order:
                self.step(self.batch(number), watching, number)
                self._move_back()
                if len(sizes) < 2:
                    sizes.append([size([own.value for own in wanted(*part)]) for part in parts])
            donated = {}
            for (optimizer, name), first, second in zip(parts, *sizes, strict=True):
                factor = ageing(first, second, len(order), ages[self._optimizers.index(optimizer)])
                for entry in wanted(optimizer, name):
                    donated[entry.address] = mapped(entry.value, partial(_scaled, factor=factor))
            return donated

    def _steering(self, optimizer: Any, step: Callable[..., Any]) -> Callable[..., Any]:
        """Stands in for `optimizer.step`, so that an arm applies within the user's step too."""

        def steered(*arguments: Any, **keywords: Any) -> Any:
            arm, self._has_stepped = self._arm, True
            if self._number in arm.skipped:
                closure = next(iter(arguments), keywords.get("closure"))
                loss = closure() if callable(closure) else None
                self._norm = float(torch.nn.utils.clip_grad_norm_(self._stepped, math.inf))
                return loss
            if arm.clip:
                torch.nn.utils.clip_grad_norm_(self._stepped, arm.clip)
            for group in optimizer.param_groups if arm.values else ():
                _lower(group, arm)
            is_changed = arm.fresh or arm.replaced or arm.values or arm.rates
            with refusing("its step") if is_changed and not self._is_lost() else nullcontext():
                call = partial(step, **keywords)
                return step_scaled(optimizer, arm.rate(self._number), call, *arguments)

        return steered

    def _is_lost(self) -> bool:
        return not math.isfinite(self._last_loss)

    def step(self, batch: object, arm: Arm, number: int) -> tuple[float, float]:
        self._arm, self._number, self._norm = arm, number, math.nan
        self._last_loss = 0.0
        epochs = [getattr(each, "last_epoch", None) for each in self._schedulers]
        # A batch that is skipped must not reach the running statistics either.
        statistics = ModuleState(self._model) if number in arm.skipped else None
        if self._own_step:
            own = partial(self._own_step, self._model, self._given, batch)
            loss = self.loss_of_own_step(partial(self._loss_alone, batch), own)
        else:
            loss = self._plain_step(batch)
        if statistics:
            statistics.write_into(self._model)
        pairs = zip(self._schedulers, epochs, strict=True)
        unstepped = [each for each, epoch in pairs if getattr(each, "last_epoch", None) == epoch]
        # Torch warns of a scheduler that steps where its optimizer has not.
        with warnings.catch_warnings(action="ignore") if statistics else nullcontext():
            step_schedulers(unstepped, metric_on_a_network, loss)
        return loss, self._norm

    def _plain_step(self, batch: object) -> float:
        def closure() -> Any:
            for each in (self._model, *self._optimizers):
                each.zero_grad()
            loss = self._loss(self._model, batch)
            losses.append(scalar(loss))
            loss.backward()
            return loss

        losses: list[float] = []
        first, *others = self._optimizers
        asked = inspect.signature(type(first).step).parameters.get("closure")
        if asked and asked.default is asked.empty:
            first.step(closure)
        else:
            closure()
            self._last_loss = losses[0]
            first.step()
        for optimizer in others:
            optimizer.step()
        return losses[0]

    def _loss_alone(self, batch: object) -> float:
        statistics = ModuleState(self._model)
        # A loss may take derivatives itself, so they stay enabled.
        self._last_loss = scalar(self._loss(self._model, fresh(batch)))
        statistics.write_into(self._model)
        return self._last_loss

    def moves(self) -> dict[str, float]:
        def moved(p: torch.Tensor) -> float:
            return float(torch.dist(p.data, self._kept.numbers[id(p)])) / math.sqrt(p.numel())

        named = self._named.items()
        return {name: moved(p) for name, p in named if p.numel() and id(p) in self._kept.numbers}

    def held_out_losses(self, batches: Iterator[object]) -> list[float]:
        for each in (self._model, *self._optimizers):
            if callable(getattr(each, "eval", None)):
                each.eval()
        return [scalar(self._loss(self._model, batch)) for batch in batches]


def _listed(given: Any, kind: str, attribute: str) -> list[Any]:
    listed = list(given) if isinstance(given, list | tuple) else [given]
    if not all(hasattr(each, attribute) for each in listed) or not (listed or kind == "scheduler"):
        raise InputError(f"give the live {kind} or a list of them, not {type(given).__name__}")
    return listed


def _scalers(step: Any) -> list[object]:
    """Each `GradScaler` that the user's step names, since arms must start at the same scale."""
    named = [*getattr(step, "args", ()), *getattr(step, "keywords", {}).values()]
    named += getattr(getattr(step, "__self__", None), "__dict__", {}).values()
    with suppress(TypeError, ValueError):
        found = inspect.getclosurevars(getattr(step, "func", step))
        named += [*found.nonlocals.values(), *found.globals.values()]
    return [each for each in named if isinstance(each, torch.amp.GradScaler)]


def _settings(group: dict[str, Any]) -> dict[str, object]:
    plain = {key: own for key, own in group.items() if key != "params"}
    return {key: tuple(own) if isinstance(own, list) else own for key, own in plain.items()}


def _lower(group: dict[str, Any], arm: Arm) -> None:
    settings = _settings(group)
    values = {key: new for key, new in arm.values.items() if numbers(settings).get(key, 0) > new}
    for key, value in Signature(settings, False).keywords(values, "the optimizer").items():
        set_value(group, key, value)


def _scaled(number: Any, factor: float) -> Any:
    is_real = torch.is_tensor(number) and number.is_floating_point() and number.ndim
    return aged(number, factor) if is_real else number
