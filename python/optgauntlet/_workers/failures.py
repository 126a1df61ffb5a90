"""Says what an optimizer raised, where, and whether it meant to."""

import dis
import linecache
import sys
from pathlib import PurePath
from types import FrameType, TracebackType

from .._errors import Breakdown, headline
from .interpreters import is_installed

_LONGEST = 300
_FRAMEWORKS = frozenset({"torch", "jax", "jaxlib", "numpy", *sys.stdlib_module_names})
_HARNESS = __name__.partition(".")[0]


def breakdown(error: BaseException) -> Breakdown:
    if isinstance(error, Breakdown):
        return error
    entries = []
    entry = error.__traceback__
    while entry is not None:
        entries.append(entry)
        entry = entry.tb_next
    packages = _packages([each.tb_frame for each in entries])
    own = [each for each in entries if _is_own(each.tb_frame, packages)]
    is_deliberate = bool(own) and own[-1] is entries[-1] and _is_raise(own[-1])
    place = _printable(_place(own[-1])) if own else None
    return Breakdown("raised", _printable(headline(error)), place, is_deliberate)


def _module(frame: FrameType) -> str:
    return str(frame.f_globals.get("__name__", ""))


def _package(frame: FrameType) -> str:
    return _module(frame).partition(".")[0]


def _packages(frames: list[FrameType]) -> set[str]:
    """Those of the function that was called, and of any torch optimizer's methods below it."""
    outside = [frame for frame in frames if _package(frame) not in {*_FRAMEWORKS, _HARNESS}]
    base = getattr(sys.modules.get("torch.optim"), "Optimizer", ())
    methods = [frame for frame in frames if isinstance(frame.f_locals.get("self"), base)]
    # The base class only does what every optimizer needs, such as refusing an empty list.
    methods = [frame for frame in methods if _module(frame) != "torch.optim.optimizer"]
    return {"optax", *map(_package, outside[:1] + methods)}


def _is_own(frame: FrameType, packages: set[str]) -> bool:
    package, module = _package(frame), _module(frame)
    if package == "torch":
        is_optimizer = module.startswith("torch.optim.") and module != "torch.optim.optimizer"
        return is_optimizer and package in packages
    if package in packages:
        return True
    return package not in {*_FRAMEWORKS, _HARNESS} and not is_installed(frame.f_code.co_filename)


def _is_raise(entry: TracebackType) -> bool:
    """An `assert` compiles to the same instruction."""
    return dis.opname[entry.tb_frame.f_code.co_code[entry.tb_lasti]] == "RAISE_VARARGS"


def _place(entry: TracebackType) -> str:
    frame = entry.tb_frame
    path = PurePath(frame.f_code.co_filename)
    depth = _module(frame).count(".") + 1 + (path.name == "__init__.py")
    short = "/".join(path.relative_to(path.anchor).parts[-depth:])
    line = linecache.getline(frame.f_code.co_filename, entry.tb_lineno or 0, frame.f_globals)
    return f"{short}:{entry.tb_lineno}: {line.strip()}".removesuffix(": ")


def _printable(text: str) -> str:
    text = " ".join(text.split()).encode(errors="replace").decode()
    return text if len(text) <= _LONGEST else f"{text[:_LONGEST]}..."
