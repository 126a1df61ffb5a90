"""Puts a user's torch objects back as they were, in place."""

import random
from collections import deque
from collections.abc import Callable, Collection, Iterable
from functools import partial
from types import ModuleType
from typing import Any

import numpy as np
import torch

_ENTERED = (torch.nn.Module, torch.optim.Optimizer, torch.amp.GradScaler)


class Kept:
    """Records all that the roots hold, and restores it when its block ends.

    `spared` has the id of a dict, and the id of a value in it that is about to be taken out. That
    value is put back, but not copied.
    """

    def __init__(self, roots: Iterable[object], spared: Collection[tuple[int, int]] = ()) -> None:
        self._spared, self._seen = spared, set[int]()
        self._undo: list[Callable[[], object]] = []
        # Each tensor's numbers and gradient, by its id.
        self.numbers: dict[int, torch.Tensor] = {}
        self.gradients: dict[int, torch.Tensor] = {}
        for root in roots:
            self._visit(root, enters_all=not isinstance(root, torch.nn.Module))

    def __enter__(self) -> "Kept":
        return self

    def __exit__(self, *_: object) -> None:
        interrupt = None
        while self._undo:
            try:
                self._undo[-1]()
                self._undo.pop()
            except KeyboardInterrupt as error:
                interrupt = error
        self.numbers.clear()
        if interrupt:
            raise interrupt

    def _visit(self, held: Any, enters_all: bool) -> None:
        """A model's other attributes are not entered, since one may be a trainer with its data."""
        if isinstance(held, int | float | str | None) or id(held) in self._seen:
            return
        self._seen.add(id(held))
        inner: Iterable[object] = ()
        if isinstance(held, torch.Tensor):
            self._keep_tensor(held)
        elif isinstance(held, np.ndarray) and held.flags.writeable:
            self._undo.append(partial(np.copyto, held, held.copy()))
        elif isinstance(held, dict):
            self._undo.append(partial(_refill, held, dict(held.items())))
            inner = [own for own in held.values() if (id(held), id(own)) not in self._spared]
        elif isinstance(held, list | deque | set):
            self._undo.append(partial(_refill, held, inner := list(held)))
        elif isinstance(held, tuple):
            inner = held
        elif undo := _rewinding(held):
            self._undo.append(undo)
        elif isinstance(held, torch.nn.Module):
            enters_all, inner = False, [vars(held), *held.parameters(False), *held.buffers(False)]
        elif enters_all and not (callable(held) or isinstance(held, ModuleType)):
            inner = [getattr(held, "__dict__", None)]
        elif isinstance(held, _ENTERED):
            inner = [vars(held)]
        for each in inner:
            self._visit(each, enters_all)

    def _keep_tensor(self, tensor: torch.Tensor) -> None:
        # An expanded tensor cannot be written, and a lazy or a meta one has no numbers.
        is_dense = tensor.layout == torch.strided and not torch.nn.parameter.is_lazy(tensor)
        if not is_dense or tensor.is_meta or tensor.is_inference() or _is_expanded(tensor):
            return
        memory, gradient = tensor.data, tensor.grad if tensor.is_leaf else None
        numbers = self.numbers[id(tensor)] = memory.clone()
        if gradient is not None:
            self.gradients[id(tensor)], tensor.grad = gradient, None

        def undo() -> None:
            memory.copy_(numbers)
            if tensor.is_leaf:
                # A step may have given it other memory.
                tensor.data, tensor.grad = memory, gradient

        self._undo.append(undo)


def _is_expanded(tensor: torch.Tensor) -> bool:
    return any(
        size > 1 and not step for size, step in zip(tensor.shape, tensor.stride(), strict=True)
    )


def _refill(container: Any, items: Any) -> None:
    if isinstance(container, dict) and list(container) == list(items):
        # Some dicts, such as frozen ones, allow no change and have had none.
        items = {key: own for key, own in items.items() if container[key] is not own}
    else:
        container.clear()
    if items:
        (container.update if isinstance(container, dict | set) else container.extend)(items)


def _rewinding(held: Any) -> Callable[[], object] | None:
    """For a random generator, what takes it back to where it stands now."""
    if isinstance(held, torch.Generator | np.random.RandomState):
        return partial(held.set_state, held.get_state())  # type: ignore[arg-type]
    if isinstance(held, np.random.Generator):
        return partial(setattr, held.bit_generator, "state", held.bit_generator.state)
    return partial(held.setstate, held.getstate()) if type(held) is random.Random else None
