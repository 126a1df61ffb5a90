"""The package's exceptions, and the wording of an optimizer's own."""

import errno
import signal
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

_PACKAGE = str(Path(__file__).parent)
# torch and JAX report a failed allocation as a `RuntimeError`.
_FAILED_ALLOCATIONS = ("can't allocate memory", "out of memory", "bad_alloc")


class InputError(ValueError):
    """Bad input, an optimizer that cannot be driven included. The command exits 2 on it."""


class Relayed(Exception):
    """An optimizer's error from another process, as it was described there."""


class Breakdown(Exception):
    """What an optimizer did in a scenario: it `raised`, `hung` or `died`."""

    def __init__(
        self, kind: str, message: str, place: str | None = None, deliberate: bool = False
    ) -> None:
        super().__init__(kind, message, place, deliberate)
        self.kind, self.message = kind, message

    def __str__(self) -> str:
        return self.message


class Aborted(BaseException):
    """Ends an analysis without a verdict. Not an `Exception`, which would become a finding."""


def headline(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip().removesuffix(":")


def describe(error: Exception) -> str:
    """The error's traceback, without this package's frames. Raises `Aborted` for no finding."""
    if reason := reason_to_abort(error):
        raise Aborted(reason)
    if isinstance(error, Relayed):
        return str(error)
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_PACKAGE)]
    return "".join(report.format()).rstrip().encode(errors="replace").decode()


def reason_to_abort(error: BaseException) -> str | None:
    """Why no verdict can follow this error, if that is so."""
    if isinstance(error, Aborted):
        return str(error)
    if isinstance(error, SystemExit) and not _is_from_signal_handler(error):
        return f"the code under test called sys.exit({error.code!r}){_place(error)}"
    if _is_out_of_memory(error):
        return f"memory ran out ({headline(error)}){_place(error)}; the optimizer may leak it"
    return None


@contextmanager
def aborts_as_input_errors() -> Iterator[None]:
    """Surrounds whatever a user calls, so that the code under test cannot end their program."""
    try:
        yield
    except BaseException as error:
        if reason := reason_to_abort(error):
            raise InputError(reason) from error
        raise


def _is_out_of_memory(error: BaseException) -> bool:
    if isinstance(error, RuntimeError):
        return any(sign in str(error).lower() for sign in _FAILED_ALLOCATIONS)
    if isinstance(error, OSError):
        return error.errno == errno.ENOMEM
    return isinstance(error, MemoryError)


def _is_from_signal_handler(error: BaseException) -> bool:
    """A program that exits on a signal means it, though its handler runs amid the optimizer."""
    handlers = [signal.getsignal(number) for number in signal.valid_signals()]
    codes = [getattr(handler, "__code__", None) for handler in handlers]
    return any(frame.f_code in codes for frame, _ in traceback.walk_tb(error.__traceback__))


def _place(error: BaseException) -> str:
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if not frame.f_code.co_filename.startswith((_PACKAGE, "<frozen")):
            return f" at {frame.f_code.co_filename}:{line}"
    return ""
