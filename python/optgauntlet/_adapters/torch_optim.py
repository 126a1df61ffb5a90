"""A `torch.optim.Optimizer`, made by a class or a function that may add schedulers."""

import copy
import inspect
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from torch.overrides import TorchFunctionMode

from .._formats import LAYOUTS, Array
from .interface import Adapter, Instance, Oracle, T
from .signatures import signature
from .state import Slot, gathered, scatter
from .torch_configuration import configuration
from .torch_schedulers import has_ended, plateau_metric, reads_the_loss
from .torch_state import Group, optimizer_slots, scheduler_slots
from .torch_tensor_values import CallersTensors, copied


class TorchAdapter(Adapter):
    packages = ("torch",)
    layouts = LAYOUTS
    closures = ("closure",)
    has_checkpoints = True
    has_groups = True

    def _instance(self, x: Array) -> Instance:
        torch.default_generator.manual_seed(0)
        return TorchInstance(self, x)

    @classmethod
    @contextmanager
    def session(cls) -> Iterator[None]:
        with super().session(), torch.random.fork_rng(devices=[]):
            # Threads only slow tensors this small, and the order of their sums would change bits.
            threads = torch.get_num_threads()
            torch.set_num_threads(1)
            try:
                yield
            finally:
                torch.set_num_threads(threads)

    def survives_fork(self) -> bool:
        """torch's optimizers query any accelerator, and its driver does not survive a fork."""
        return not (torch.cuda.is_available() or torch.xpu.is_available())

    def counting_operations(self, work: Callable[[], T]) -> tuple[T, int]:
        counter = _OperationCounter()
        with counter:
            return work(), counter.count

    def parameters(self) -> list[inspect.Parameter]:
        return super().parameters()[1:]

    @property
    def takes_model(self) -> bool:
        return next(iter(signature(self.source).parameters), None) == "model"

    def build(self, params: list[Any]) -> list[Any]:
        """The optimizer for these parameters or groups, and whatever is stepped after it."""
        given: Any = params
        if self.takes_model:
            given = torch.nn.ParameterList(params)
        elif self.layout == "muon":
            groups = {use: [p for p in params if (p.ndim >= 2) == use] for use in (True, False)}
            given = [{"params": held, "use_muon": use} for use, held in groups.items() if held]
        with CallersTensors() as callers:
            made = self.source(given, **{k: copied(v) for k, v in self.keywords.items()})
        parts = list(made) if isinstance(made, tuple | list) else [made]
        if not parts or not all(hasattr(part, "step") for part in parts):
            raise TypeError(
                "a function of `params` must return a torch optimizer or (optimizer, scheduler), "
                f"not {type(made).__name__}; a function that makes an optax transformation takes "
                "only hyper-parameters, each with a default or a given value"
            )
        defaults = [getattr(part, "defaults", None) for part in parts]
        callers.unshare([*parameter_groups(parts), *(d for d in defaults if isinstance(d, dict))])
        return parts

    @staticmethod
    def title(parts: Sequence[object]) -> str:
        return "_".join(type(part).__name__ for part in parts)


def parameter_groups(parts: Sequence[object]) -> list[Group]:
    """A factory may return further optimizers, which are stepped as schedulers are."""
    groups = (group for part in parts for group in getattr(part, "param_groups", ()))
    return list({id(group): group for group in groups}.values())


def is_optimizer(part: object) -> bool:
    return hasattr(part, "param_groups")


def can_be_saved(part: object) -> bool:
    return hasattr(part, "state_dict") and hasattr(part, "load_state_dict")


class _OperationCounter(TorchFunctionMode):
    count = 0

    def __torch_function__(
        self, func: Callable[..., T], types: object, args: Iterable[object] = (), kwargs: Any = None
    ) -> T:
        self.count += 1
        return func(*args, **(kwargs or {}))


class TorchInstance(Instance):
    def __init__(self, adapter: TorchAdapter, x: Array) -> None:
        self._adapter = adapter
        self._points = x.shape
        self._packing = adapter.packing(*x.shape)
        self._dtype = getattr(torch, adapter.dtype)
        self._shares_numpy = adapter.dtype in ("float32", "float64")
        # The parameters are views of one NumPy array if possible, since its calls cost far less.
        self._memory = self._vector(x)
        self._parameters = list(map(torch.nn.Parameter, self._tensors(self._memory)))
        self._ids = set(map(id, self._parameters))
        self._addresses = [parameter.data_ptr() for parameter in self._parameters]

        self.optimizer, *self.schedulers = adapter.build(list(self._parameters))
        # Read first, since `train` sets a flag in the groups.
        self._settings = {key: copied(value) for key, value in self._group_settings().items()}
        if self.has_eval_point:
            self.optimizer.train()

    def step(self, x: Array, gradient: Array, oracle: Oracle) -> Array:
        def closure() -> torch.Tensor:
            loss, gradient = oracle(self._position())
            self._give(gradient)
            return torch.tensor(loss.sum(), dtype=self._dtype)

        self._move_to(x)
        self._give(gradient)
        if self._adapter.closure:
            self._step(self.optimizer, closure)
        else:
            self._step(self.optimizer)
        for scheduler in self.schedulers:
            if reads_the_loss(scheduler):
                is_network = self._adapter.shapes is not None
                scheduler.step(plateau_metric(scheduler, float(closure()), is_network))
            elif not has_ended(scheduler):
                self._step(scheduler)
        return self._position()

    def _step(self, part: Any, *arguments: object) -> None:
        """The rates are scaled for this call only, so schedulers and checkpoints see their own."""
        if self.rate_factor == 1:
            part.step(*arguments)
            return
        groups = parameter_groups([part])
        rates = [(group["lr"], group["lr"] * self.rate_factor) for group in groups]
        for group, (_, scaled) in zip(groups, rates, strict=True):
            group["lr"] = scaled
        part.step(*arguments)
        for group, (own, scaled) in zip(groups, rates, strict=True):
            if group["lr"] is scaled:
                group["lr"] = own

    @property
    def has_eval_point(self) -> bool:
        return hasattr(self.optimizer, "train") and hasattr(self.optimizer, "eval")

    def eval_point(self, x: Array) -> Array:
        self._move_to(x)
        self.optimizer.eval()
        point = self._position()
        self.optimizer.train()
        # Switching back to `train` rounds the parameters, which would change the run.
        self._move_to(x)
        return point

    def state(self) -> dict[str, object]:
        return gathered(self._slots())

    def state_with(self, names: Iterable[str]) -> Mapping[str, object]:
        if len(self._parameters) > 1:
            return self.state()
        own = getattr(self.optimizer, "state", {}).get(self._parameters[0])
        return own if isinstance(own, dict) and all(name in own for name in names) else self.state()

    def replace(self, name: str, value: object) -> None:
        scatter(self._slots(), name, value)

    def _slots(self) -> list[tuple[str, Slot]]:
        """The parameters may be in any of the groups, and of any of the optimizers."""
        optimizers = [self.optimizer, *filter(is_optimizer, self.schedulers)]
        stepped = set(map(id, self._stepped(self._groups())))
        slots = [
            slot
            for optimizer in optimizers
            if not is_optimizer(optimizer) or stepped & set(map(id, optimizer.param_groups))
            for slot in optimizer_slots(optimizer, self._is_own, self._stepped)
        ]
        return slots + scheduler_slots([part for part in self.schedulers if not is_optimizer(part)])

    def _is_own(self, parameter: object) -> bool:
        return id(parameter) in self._ids

    @property
    def has_checkpoints(self) -> bool:
        return all(map(can_be_saved, (self.optimizer, *self.schedulers)))

    def resumed(self) -> Instance:
        saved = copy.deepcopy([part.state_dict() for part in (self.optimizer, *self.schedulers)])
        resumed = TorchInstance(self._adapter, self._position())
        # torch warns of the casts that loading makes. Their harm is what is being measured.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            for part, state in zip((resumed.optimizer, *resumed.schedulers), saved, strict=True):
                part.load_state_dict(state)
        return resumed

    def settings(self) -> dict[str, object]:
        return self._settings

    def _group_settings(self) -> dict[str, object]:
        defaults = dict(getattr(self.optimizer, "defaults", {}))
        groups = self._groups()
        if not groups:
            return defaults
        group = self._stepped(groups)[0]
        if self.schedulers:
            # A scheduler overwrites the group's values as soon as it is made.
            if len(groups) == 1:
                return defaults
            group = {**group, "lr": group.get("initial_lr", group.get("lr"))}
        return {key: group.get(key, default) for key, default in defaults.items()}

    def stepped_groups(self) -> list[bool]:
        stepped = self._stepped(self._groups())
        return [any(group is each for each in stepped) for group in self._groups()]

    def configuration(self) -> bytes | None:
        return configuration([self.optimizer, *self.schedulers], self._stepped(self._groups()))

    def _groups(self) -> list[Group]:
        return parameter_groups([self.optimizer, *self.schedulers])

    def _stepped(self, groups: list[Group]) -> list[Group]:
        """The groups that hold a parameter or, failing that, a copy such as master weights."""
        filled = [group for group in groups if group.get("params")]
        own = [group for group in filled if any(map(self._is_own, group["params"]))]
        return own or filled or groups[:1]

    def title(self) -> str:
        return self._adapter.title([self.optimizer, *self.schedulers])

    def _vector(self, array: Array) -> Any:
        """A flat copy in the optimizer's number format, in NumPy if that has the format."""
        if self._shares_numpy:
            return array.astype(self._adapter.dtype).ravel()
        return torch.from_numpy(array.ravel()).to(self._dtype)

    def _tensors(self, vector: Any) -> Iterator[torch.Tensor]:
        return map(
            torch.from_numpy if self._shares_numpy else torch.clone, self._packing.split(vector)
        )

    def _give(self, gradient: Array) -> None:
        tensors = self._tensors(self._vector(gradient))
        for parameter, tensor in zip(self._parameters, tensors, strict=True):
            parameter.grad = tensor

    def _is_in_memory(self) -> bool:
        """An optimizer may give a parameter other memory."""
        for parameter, address in zip(self._parameters, self._addresses, strict=True):
            if parameter.data_ptr() != address or not parameter.is_contiguous():
                return False
        return self._shares_numpy

    def _move_to(self, x: Array) -> None:
        if self._is_in_memory():
            self._memory[...] = x.ravel()
            return
        for parameter, piece in zip(self._parameters, self._packing.split(x.ravel()), strict=True):
            parameter.data.copy_(torch.from_numpy(piece))

    def _position(self) -> Array:
        if self._is_in_memory():
            position: Array = self._memory.astype(np.float64)
        else:
            position = np.concatenate([p.data.double().numpy() for p in self._parameters], None)
        return position.reshape(self._points)
