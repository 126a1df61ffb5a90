"""The package's exceptions, and the wording of an optimizer's own."""

import traceback
from pathlib import Path

_PACKAGE = str(Path(__file__).parent)


class InputError(ValueError):
    """Bad input, an optimizer that cannot be driven included. The command exits 2 on it."""


class Relayed(Exception):
    """An optimizer's error from another process, as it was described there."""


def headline(error: BaseException) -> str:
    return f"{type(error).__name__}: {error}".strip().removesuffix(":")


def describe(error: Exception) -> str:
    """The error's traceback, without this package's frames."""
    if isinstance(error, Relayed):
        return str(error)
    report = traceback.TracebackException.from_exception(error)
    report.stack[:] = [frame for frame in report.stack if not frame.filename.startswith(_PACKAGE)]
    return "".join(report.format()).rstrip().encode(errors="replace").decode()
