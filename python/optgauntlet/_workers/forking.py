"""When a process may be forked, and forking it."""

import multiprocessing
import os
import sys
import threading
import warnings
from contextlib import suppress

from .._adapters import Adapter
from .._errors import InputError


def can_fork(adapter: Adapter) -> bool:
    """Only the main thread of the main process forks: in an executor the cores are in use."""
    is_main = threading.current_thread() is threading.main_thread()
    is_main &= multiprocessing.parent_process() is None
    return sys.platform == "linux" and is_main and adapter.survives_fork()


def flush() -> None:
    for stream in filter(None, (sys.stdout, sys.stderr)):
        with suppress(OSError, ValueError):
            stream.flush()


def fork() -> int:
    flush()
    # Python warns of other threads, and JAX of its own. The worker needs none of them.
    with warnings.catch_warnings(action="ignore"):
        try:
            return os.fork()
        except OSError as error:
            raise InputError(f"cannot start a process ({error}); give fewer threads") from error
