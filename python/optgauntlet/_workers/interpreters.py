"""Workers that are new interpreters, for where a fork is not safe.

Such a worker imports the optimizer again, and so may lose what was set at run time. It is used
only once it is known to hold the same code and data as this process.
"""

import atexit
import os
import site
import subprocess
import sys
import sysconfig
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from functools import cache, partial
from types import ModuleType
from typing import Any

import cloudpickle

from .. import _pickling
from .._errors import Breakdown, InputError, headline
from .worker import Worker

_PACKAGE = __name__.partition(".")[0]
_START = (
    "import sys; sys.path[:] = sys.argv[3:]; "
    f"from {_PACKAGE}._workers.server import serve; serve(None, *map(int, sys.argv[1:3]))"
)
# Workers fill the cores between them, and none should claim an accelerator's memory.
_VARIABLES = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "JAX_PLATFORMS": "cpu",
}
_INSTALLED = tuple(
    os.path.join(folder, "")
    for folder in (
        sysconfig.get_path("stdlib"),
        *site.getsitepackages(),
        site.getusersitepackages(),
    )
)
_TIME_TO_LOAD = 300.0

# With these, XLA compiles a step on tiny tensors several times sooner.
_xla_flags = ["--xla_cpu_use_fusion_emitters=false", "--xla_cpu_parallel_codegen_split_count=1"]
# Those that no subject is using. Starting one takes seconds.
_kept: list[Worker] = []


def is_installed(file: str) -> bool:
    return file.startswith(_INSTALLED)


def get(subject: Any) -> Worker:
    """An interpreter that has loaded the subject."""
    definition, problem = subject.definition(), ""

    def has_loaded(worker: Worker, by_value: bool) -> bool:
        nonlocal problem
        packed, problem = _packed(subject, by_value), "it has other code or data there"
        given = packed, _path(), os.getcwd(), _environment()
        try:
            digest = worker.ask("load", *given, limit=_TIME_TO_LOAD, watched=True)
        except Breakdown as error:
            problem = str(error)
            return False
        return bool(digest == definition.digest)

    with suppress(IndexError):
        # It may hold an older version of what cannot be read.
        if has_loaded(worker := _kept.pop(), False) and not definition.unread:
            return worker
        worker.end()
    worker = Worker(_start)
    is_loaded = has_loaded(worker, False)
    if worker.is_lost and _xla_flags:
        # Another version of XLA may not know them.
        _xla_flags.clear()
        return get(subject)
    if is_loaded or (not worker.is_lost and has_loaded(worker, True)):
        return worker
    worker.end()
    raise InputError(
        f"cannot load {subject.bare.name} in another process, which is needed where this one "
        f"cannot fork: {problem}. Pass what is set at run time as its values"
    )


def keep(worker: Worker) -> None:
    if worker.users or worker.is_lost or worker.is_interrupted:
        worker.end()
    else:
        worker.keys.clear()
        _kept.append(worker)


def _packed(subject: Any, by_value: bool) -> bytes:
    """By value, the user's modules go with the values that their globals have now."""
    with ExitStack() as stack:
        for module in _own_modules(subject.setup.optimizer) if by_value else []:
            cloudpickle.register_pickle_by_value(module)
            stack.callback(cloudpickle.unregister_pickle_by_value, module)
        kind: Callable[..., object] = type(subject)
        try:
            return _pickling.dumps(partial(kind, subject.setup, supervised=True))
        except Exception as error:
            raise InputError(
                f"cannot send {subject.bare.name} to another process: {headline(error)}"
            ) from error


def _own_modules(source: object) -> list[ModuleType]:
    """Those that are not installed, and the package of the optimizer unless it is a framework."""
    home = str(getattr(source, "__module__", "")).partition(".")[0]
    skipped = {_PACKAGE, "torch", "jax", "optax", "numpy", *sys.stdlib_module_names}
    skipped |= cloudpickle.list_registry_pickle_by_value()

    def is_own(name: str, module: object) -> bool:
        held = object.__getattribute__(module, "__dict__") if type(module) is ModuleType else {}
        file, package = str(held.get("__file__")), name.partition(".")[0]
        is_source = held.get("__name__") == name and file.endswith(".py")
        return is_source and package not in skipped and (package == home or not is_installed(file))

    return [module for name, module in sys.modules.copy().items() if is_own(name, module)]


def _environment() -> dict[str, str]:
    flags = " ".join([*_xla_flags, *filter(None, [os.environ.get("XLA_FLAGS")])])
    return {**os.environ, **_VARIABLES, "XLA_FLAGS": flags}


def _path() -> list[str]:
    return [os.path.abspath(folder) for folder in sys.path]


@cache
def _starter() -> ThreadPoolExecutor:
    """Linux kills a worker when the thread that started it ends, and this one lasts."""
    return ThreadPoolExecutor(1)


def _start(end: int) -> Callable[[], int]:
    start: Callable[..., subprocess.Popen[bytes]] = subprocess.Popen
    started = _starter().submit(
        start,
        [sys.executable, "-c", _START, str(end), str(os.getpid()), *_path()],
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        pass_fds=[end],
        env=_environment(),
        # Ctrl-C must not reach it while it imports, before it can ignore the signal.
        start_new_session=True,
    )
    try:
        process = started.result()
    except OSError as error:
        raise InputError(f"cannot start a process ({error}); give fewer threads") from error

    def end_it() -> int:
        process.kill()
        return process.wait()

    return end_it


@atexit.register
def _end_kept() -> None:
    while _kept:
        _kept.pop().end()


def _forget() -> None:
    _kept.clear()
    _starter.cache_clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget)
