"""Makes the user's code depend on a seed alone, and leaves the caller's settings as they were."""

import os
import random
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

# Random generators and thread counts belong to the process, so threads take turns.
_global_settings = threading.RLock()


def _reset_lock() -> None:
    """The thread that held the lock does not exist in a forked process."""
    global _global_settings
    _global_settings = threading.RLock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_reset_lock)


@contextmanager
def session() -> Iterator[None]:
    """Surrounds any use of the user's optimizer or model."""
    with _global_settings, np.errstate(all="ignore"), generators_kept(), _one_torch_thread():
        yield


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Seeds the global generators, and then puts them back, since other code draws too."""
    with generators_kept():
        random.seed(seed)
        np.random.seed(seed % 2**32)
        for generator in _torch_generators():
            generator.manual_seed(seed)
        yield


class Draws:
    """Where the global generators stand now."""

    def __init__(self) -> None:
        self._of_torch = [(generator, generator.get_state()) for generator in _torch_generators()]
        self._of_python, self._of_numpy = random.getstate(), np.random.get_state()

    def rewind(self) -> None:
        random.setstate(self._of_python)
        np.random.set_state(self._of_numpy)
        for generator, state in self._of_torch:
            generator.set_state(state)


@contextmanager
def generators_kept() -> Iterator[None]:
    draws = Draws()
    try:
        yield
    finally:
        draws.rewind()


def _torch_generators() -> list[Any]:
    torch = sys.modules.get("torch")
    return [torch.default_generator, *torch.cuda.default_generators] if torch else []


@contextmanager
def _one_torch_thread() -> Iterator[None]:
    """Threads only slow small tensors, and the order of their sums would change bits."""
    if (torch := sys.modules.get("torch")) is None:
        yield
        return
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(threads)
