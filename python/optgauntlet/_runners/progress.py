"""A file in which a worker notes how far it has got, so that this outlives a hang or a crash."""

import mmap
import os
import struct
from types import TracebackType
from typing import Literal, NamedTuple, get_args

import numpy as np

from .._errors import Aborted, reason_to_abort
from .._formats import Array

During = Literal["build", "step", "scheduler", "checkpoint", "event"]

_PHASES: tuple[During, ...] = get_args(During)
_HEADER = struct.Struct("5q")


class Raised(Exception):
    """Its cause was raised by the optimizer, and not by the code that drives it."""


class Mark(NamedTuple):
    # How many calls of the optimizer's code have begun in this request.
    calls: int = 0
    step: int = 0
    phase: int = 0
    # The multiple of the usual time limit that the current call is allowed.
    allowance: int = 1
    # How many numbers of the parameters' rows follow the header.
    written: int = 0

    @property
    def during(self) -> During:
        return _PHASES[self.phase]


def reset(file: int, size: int) -> None:
    """Makes room for `size` bytes of rows."""
    if os.fstat(file).st_size < _HEADER.size + size:
        os.ftruncate(file, _HEADER.size + size)
    os.pwrite(file, _HEADER.pack(*Mark()), 0)


def read_mark(file: int) -> Mark:
    return Mark(*_HEADER.unpack(os.pread(file, _HEADER.size, 0)))


def read_rows(file: int) -> bytes:
    return os.pread(file, 8 * read_mark(file).written, _HEADER.size)


class Progress:
    """The worker's side. `with progress.during(...)` surrounds each call of the optimizer."""

    def __init__(self, file: int) -> None:
        self._file = file
        self._memory = mmap.mmap(file, 0)
        self.begin()

    def begin(self) -> None:
        if len(self._memory) < self._memory.size():
            self._memory = mmap.mmap(self._file, 0)
        self.step = self._calls = self._phase = self._written = 0

    @property
    def phase(self) -> During:
        return _PHASES[self._phase]

    def rows(self, size: tuple[int, int]) -> Array:
        return np.ndarray(size, np.float64, self._memory, _HEADER.size)

    def wrote(self, count: int) -> None:
        self._written += count
        self.allow(1)

    def allow(self, allowance: int) -> None:
        mark = self._calls, self.step, self._phase, allowance, self._written
        # Not `pack_into`, which first clears the bytes that the parent may be reading.
        self._memory[: _HEADER.size] = _HEADER.pack(*mark)

    def during(self, phase: During, allowance: int = 1) -> "Progress":
        self._calls += 1
        self._phase = _PHASES.index(phase)
        self.allow(allowance)
        return self

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, _: TracebackType | None) -> None:
        if isinstance(error, Exception):
            if reason := reason_to_abort(error):
                raise Aborted(reason)
            raise Raised from error
