"""Digests that change when an optimizer does.

One covers what the optimizer does on a few runs. The other covers the code and constants that it
can reach, since an edit may only show on gradients or at steps that those runs do not visit.
"""

import hashlib
import sys
from argparse import Namespace
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from types import CodeType, FunctionType, MethodType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from .._adapters import Adapter
from .._adapters.state import rows
from .short_runs import Path, gradients, walk

_LIBRARIES = sys.stdlib_module_names | {"torch", "jax", "jaxlib", "optax", "numpy", "optgauntlet"}
# Python fills these in, some only on first use or on pickling.
_CLASS_BOOKKEEPING = {"__doc__", "__module__", "__firstlineno__", "__slotnames__", "_abc_impl"}


def behaviour(adapter: Adapter) -> list[Path]:
    sizes = [adapter.packing(1).size] if adapter.shapes else [1, 10]
    return [Path.of(walk(adapter, gradients(dims))) for dims in sizes]


def behaviour_digest(adapter: Adapter) -> str:
    return _digest(repr((path.points.tolist(), path.error)) for path in behaviour(adapter))


def code_digest(adapter: Adapter) -> str:
    settings = adapter.start(np.zeros((1, 1))).settings()
    described = [adapter.dtype, adapter.layout, adapter.keywords, adapter.source, settings]
    return _digest(_tokens([adapter.versions(), described], {}))


def _digest(tokens: Iterable[str]) -> str:
    return hashlib.sha256("\0".join(tokens).encode(errors="replace")).hexdigest()[:16]


def is_library(value: object) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return str(module).partition(".")[0] in _LIBRARIES


def names_in(code: CodeType) -> list[str]:
    """The globals and attributes that the code, or code defined in it, mentions."""
    inner = (item for item in code.co_consts if isinstance(item, CodeType))
    return [*code.co_names, *(name for item in inner for name in names_in(item))]


def closure_of(function: FunctionType) -> dict[str, object]:
    values = {}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        with suppress(ValueError):  # The cell is empty.
            values[name] = cell.cell_contents
    return values


def _tokens(value: Any, seen: dict[int, object]) -> Iterator[str]:
    # torch wraps a class's `step` when the class is first instantiated.
    if isinstance(value, FunctionType) and getattr(value, "hooked", False):
        value = vars(value).get("__wrapped__", value)
    if value is None or isinstance(value, int | float | complex | str | bytes | np.generic):
        yield repr(value)
    elif isinstance(value, set | frozenset):
        yield from sorted("".join(_tokens(item, {})) for item in value)
    elif hasattr(type(value), "__array__"):
        array = value if hasattr(value, "requires_grad") else np.asarray(value)
        yield hashlib.sha256(rows(array, 1).tobytes()).hexdigest()
    elif isinstance(value, tuple) or id(value) not in seen:
        # Kept alive, so that no later object takes its id.
        seen[id(value)] = value
        yield type(value).__name__
        for item in _contents(value):
            yield from _tokens(item, seen)


def _contents(value: Any) -> list[object]:
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if isinstance(value, FunctionType):
        own = [value.__code__, value.__defaults__, value.__kwdefaults__]
        captured = list(closure_of(value).values())
        if str(value.__globals__.get("__name__")).partition(".")[0] in _LIBRARIES:
            return [value.__qualname__, captured]
        return [*own, captured, _globals_of(value)]
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, staticmethod | classmethod):
        return [value.__func__]
    if isinstance(value, property):
        return [value.fget]
    if isinstance(value, type) and not is_library(value):
        members = {k: v for k, v in vars(value).items() if k not in _CLASS_BOOKKEEPING}
        return [value.__bases__, members]
    if isinstance(value, type | ModuleType):
        return [value.__name__]
    if hasattr(value, "__wrapped__"):
        return [value.__wrapped__]
    if is_library(type(value)) and not isinstance(value, SimpleNamespace | Namespace):
        return [getattr(value, "__name__", None)]
    return [type(value), getattr(value, "__dict__", None)]


def _globals_of(function: FunctionType) -> list[object]:
    names = names_in(function.__code__)
    found = [function.__globals__[name] for name in names if name in function.__globals__]
    reached = [*found, *closure_of(function).values()]
    modules = [item for item in reached if isinstance(item, ModuleType) and not is_library(item)]
    for module in modules:
        for member in (vars(module)[name] for name in names if name in vars(module)):
            found.append(member)
            if isinstance(member, ModuleType) and not is_library(member) and member not in modules:
                modules.append(member)
    return found
