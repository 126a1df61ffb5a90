"""When a process may be forked, and forking it."""

import gc
import multiprocessing
import os
import signal
import sys
import threading
import warnings
from contextlib import suppress

from .._errors import InputError
from .._recipes import Recipe
from .lifetime import become_worker

# Python counts idle threads too, and JAX warns once it is loaded. `can_fork` keeps whatever may
# call JAX out of a fork. Any other warning is shown.
_EXPECTED_WARNINGS = (
    (r"This process .* is multi-threaded", DeprecationWarning),
    (r"os\.fork\(\) was called.*JAX", RuntimeWarning),
)


def can_fork(recipe: Recipe) -> bool:
    """Only the main thread of the main process forks: in an executor the cores are in use."""
    is_main = threading.current_thread() is threading.main_thread()
    is_main &= multiprocessing.parent_process() is None
    is_allowed = sys.platform == "linux" and os.environ.get("OPTGAUNTLET_FORK") != "0"
    return is_allowed and is_main and recipe.survives_fork()


def flush() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError, ValueError):
            stream.flush()


def fork() -> int:
    """As `os.fork`, for a worker: it dies with this process, and has none of its interrupts."""
    flush()
    parent = os.getpid()
    # Until the worker has dropped this process's handlers, no signal may run them there.
    blocked = signal.pthread_sigmask(signal.SIG_BLOCK, (signal.SIGINT, signal.SIGTERM))
    try:
        with warnings.catch_warnings():
            for message, category in _EXPECTED_WARNINGS:
                warnings.filterwarnings("ignore", message, category)
            process = os.fork()
        if not process:
            _begin_worker(parent)
        return process
    except OSError as error:
        raise InputError(f"cannot start a process ({error}); give fewer threads") from error
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


def _begin_worker(parent: int) -> None:
    try:
        # A collection would copy every page of inherited objects.
        gc.freeze()
        become_worker(parent)
    except BaseException:
        # An exception would carry on into the caller's program, as a second copy of it.
        os._exit(1)
