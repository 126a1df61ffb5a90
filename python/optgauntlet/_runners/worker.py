"""One worker process, as its parent sees it."""

import atexit
import os
import socket
import subprocess
import sys
import tempfile
import threading
from contextlib import suppress
from multiprocessing.connection import Connection

from .._errors import InputError
from .._subject.setup import Setup
from .._workers import lifetime
from .._workers.forking import fork
from . import modules, progress
from .server import serve

_START = (
    "import sys; sys.path[:] = sys.argv[4:]; "
    f"from {serve.__module__} import serve; serve(*map(int, sys.argv[1:4]))"
)
# Workers fill the cores between them, and none should claim an accelerator's memory.
_VARIABLES = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "JAX_PLATFORMS": "cpu",
}

# With these, XLA compiles a step on tiny tensors several times sooner.
_xla_flags = ["--xla_cpu_use_fusion_emitters=false", "--xla_cpu_parallel_codegen_split_count=1"]

# Fresh interpreters that no runner is using. Starting one takes seconds.
_idle: list["Worker"] = []
_idle_lock = threading.Lock()


def _environment() -> dict[str, str]:
    flags = " ".join([*_xla_flags, *filter(None, [os.environ.get("XLA_FLAGS")])])
    return {**os.environ, **_VARIABLES, "XLA_FLAGS": flags}


def _path() -> list[str]:
    return [os.path.abspath(folder) for folder in sys.path]


class Worker:
    """A fork that inherits `setup` or, without one, a fresh interpreter."""

    def __init__(self, setup: Setup | None) -> None:
        self._parent = os.getpid()
        # Linux kills a worker when the thread that started it ends.
        self._outlives_call = threading.current_thread() is threading.main_thread()
        self._interpreter: subprocess.Popen[bytes] | None = None
        self._versions: modules.Versions = {}
        self._ending: str | None = None
        self.is_loading = self.was_killed = False
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self.file = self._file.fileno()
        progress.reset(self.file, 0)
        ours, theirs = socket.socketpair()
        # Sockets take over any default timeout, which makes them non-blocking.
        ours.setblocking(True)
        theirs.setblocking(True)
        self.connection = Connection(ours.detach())
        with theirs:
            numbers = theirs.fileno(), self.file, self._parent
            if setup is None:
                self._interpreter = _interpreter(numbers)
                self._process = self._interpreter.pid
            elif process := fork():
                self._process = process
            else:
                self.connection.close()
                serve(*numbers, setup)

    @classmethod
    def forked(cls, setup: Setup) -> "Worker":
        worker = cls(setup)
        worker._load(b"")
        return worker

    @classmethod
    def fresh(cls, packed: bytes) -> "Worker":
        """An interpreter that is loading the pickled setup."""
        versions = modules.versions()
        worker = _reusable(versions) or cls(None)
        worker._versions |= versions
        worker._load(packed)
        return worker

    def _load(self, packed: bytes) -> None:
        self.is_loading, self._has_xla_flags = True, bool(_xla_flags)
        self.ask(("load", packed, _path(), os.getcwd(), _environment()))

    def ask(self, request: tuple[object, ...], size: int = 0) -> None:
        progress.reset(self.file, size)
        # That the worker is dead shows when its answer is read.
        with suppress(ConnectionError):
            self.connection.send(request)

    def give_up_xla_flags(self) -> bool:
        """Whether it had flags that another version of XLA may not know. No later worker will."""
        _xla_flags.clear()
        return self._has_xla_flags

    def has_other_code(self, versions: modules.Versions) -> bool:
        return any(versions.get(name, seen) != seen for name, seen in self._versions.items())

    def is_alive_and_idle(self) -> bool:
        return not self.connection.poll()

    def end(self) -> str:
        """Kills it if it lives, and says how it ended."""
        if self._ending is None and os.getpid() == self._parent:
            self._ending = "an unknown cause"
            with suppress(ProcessLookupError, ChildProcessError):
                if self._interpreter:
                    self._interpreter.kill()
                    code = self._interpreter.wait()
                else:
                    code = lifetime.end(self._process)
                self._ending, self.was_killed = lifetime.ending(code), lifetime.was_killed(code)
        return self._ending or ""

    def close(self) -> None:
        self.end()
        self.connection.close()
        self._file.close()

    def release(self) -> None:
        """Keeps an interpreter that is not at work for the next runner, and ends any other."""
        if self._interpreter and self._outlives_call and not self.is_loading:
            _idle.append(self)
        else:
            self.close()


def _interpreter(numbers: tuple[int, int, int]) -> "subprocess.Popen[bytes]":
    try:
        return subprocess.Popen(
            [sys.executable, "-c", _START, *map(str, numbers), *_path()],
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            pass_fds=numbers[:2],
            env=_environment(),
            # Ctrl-C must not reach it while it imports, before it can ignore the signal.
            start_new_session=True,
        )
    except OSError as error:
        raise InputError(f"cannot start a process ({error}); give fewer threads") from error


def _reusable(versions: modules.Versions) -> Worker | None:
    with _idle_lock:
        while _idle:
            worker = _idle.pop()
            if worker.is_alive_and_idle() and not worker.has_other_code(versions):
                return worker
            worker.close()
    return None


@atexit.register
def end_idle_workers() -> None:
    while _idle:
        _idle.pop().close()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_idle.clear)
