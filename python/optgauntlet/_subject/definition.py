"""Digests all the code and data that an object can reach, and notes what it could not read.

A library is known by its version, but whatever its closures and objects hold is read.
"""

import hashlib
import io
import os
import random
import sys
import threading
import weakref
from collections.abc import Iterator
from enum import Enum
from functools import partial
from types import (
    CodeType,
    FunctionType,
    GetSetDescriptorType,
    MappingProxyType,
    MemberDescriptorType,
    MethodType,
    ModuleType,
)
from typing import Any

import numpy as np

from .names import import_path
from .references import closure_of, codes_in, globals_read, modules_imported

_LIBRARIES = sys.stdlib_module_names | {"torch", "jax", "jaxlib", "optax", "numpy", "optgauntlet"}
_PLAIN = (type(None), type(...), bool, int, float, complex, str, bytes)
_LOCKS = (type(threading.Lock()), type(threading.RLock()))
_HEAP_TYPE = 1 << 9
# These are seeded for each instance. Any other generator goes on from wherever it has got to.
_SEEDED = [getattr(draw, "__self__", None) for draw in (random.random, np.random.rand)]
_GENERATORS = (random.Random, np.random.Generator, np.random.RandomState)
# Code that uses these depends on something that is known only when it runs.
_OPAQUE_BUILTINS = {"open", "eval", "exec", "globals", "input", "__import__"}
_OPAQUE_NAMES = {
    *("environ", "getenv", "import_module", "modules", "read", "read_bytes", "read_csv"),
    *("read_text", "fromfile", "genfromtxt", "load", "loadtxt", "memmap"),
}


def is_library(value: object) -> bool:
    module = value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
    return _package(module) in _LIBRARIES


class Definition:
    def __init__(self, value: object) -> None:
        # What could not be read, so that an equal digest does not prove an equal definition.
        self.unread: set[str] = set()
        # Objects are kept alive, so that no later one takes an id.
        self._known: dict[int, tuple[object, str]] = {}
        self._depth = 0
        self.digest = self._digest(value)

    def _digest(self, value: object) -> str:
        if type(value) in _PLAIN:
            return repr(value)
        if id(value) not in self._known:
            self._depth += 1
            self._known[id(value)] = value, f"cycle {self._depth}"
            try:
                parts = [self._digest(item) for item in self._contents(value)]
            except Exception:
                parts = self._unreadable(f"an object of type {type(value).__name__}")
            self._depth -= 1
            text = repr([type(value).__name__, parts])
            self._known[id(value)] = value, hashlib.sha256(ascii(text).encode()).hexdigest()
        return self._known[id(value)][1]

    def _unreadable(self, what: str) -> list[Any]:
        self.unread.add(what)
        return []

    def _contents(self, value: Any) -> list[Any]:
        if type(value) in (list, tuple):
            return list(value)
        if type(value) in (dict, MappingProxyType):
            return list(value.items())
        if type(value) in (set, frozenset):
            return sorted(map(self._digest, value))
        if isinstance(value, CodeType):
            arguments = value.co_varnames[: value.co_argcount + value.co_kwonlyargcount]
            return [value.co_code, value.co_consts, value.co_names, arguments]
        if isinstance(value, FunctionType):
            return self._function(_unhooked(value))
        if isinstance(value, type):
            return self._class(value)
        if isinstance(value, ModuleType):
            return self._module(value)
        if isinstance(value, partial):
            return [value.func, value.args, value.keywords]
        if isinstance(value, MethodType):
            return [value.__func__, value.__self__]
        if isinstance(value, staticmethod | classmethod):
            return [value.__func__]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if isinstance(value, weakref.ref):
            return [value()]
        if isinstance(value, Enum):
            return [type(value), value.name, value.value]
        return _array(value) or self._object(value)

    def _function(self, function: FunctionType) -> list[object]:
        code, scope = function.__code__, function.__globals__
        held = [function.__defaults__, function.__kwdefaults__, closure_of(function)]
        if _package(scope.get("__name__")) in _LIBRARIES:
            return [_release(scope["__name__"]), code.co_qualname, code, held]
        paths = globals_read(function)
        reached = [_followed(scope[name], rest) for name, *rest in paths if name in scope]
        if _is_installed(str(scope.get("__file__"))):
            return [code, held, reached, _release(scope.get("__name__"))]
        builtins = {name for name, *_ in paths if name not in scope} & _OPAQUE_BUILTINS
        names = {name for each in codes_in(code) for name in each.co_names} & _OPAQUE_NAMES
        self.unread |= {f"what `{name}` gives in {function.__name__}" for name in builtins | names}
        return [code, held, reached, list(modules_imported(function)), _attributes(function)]

    def _class(self, kind: type) -> list[object]:
        is_member = "." in kind.__qualname__ and "<locals>" not in kind.__qualname__
        is_named = is_member or import_path(kind)
        if not kind.__flags__ & _HEAP_TYPE or (is_library(kind) and is_named):
            return self._compiled(kind.__module__, kind.__qualname__)
        members = {name: each for name, each in vars(kind).items() if _defines(kind, name, each)}
        # Pickling sorts a class's members.
        return [type(kind) if type(kind) is not kind else None, kind.__bases__, _sorted(members)]

    def _module(self, module: ModuleType) -> list[object]:
        """One that is used as a whole, so that any of its members may matter."""
        file = getattr(module, "__file__", None) or ".py"
        if is_library(module) or _is_installed(file) or not file.endswith(".py"):
            return self._compiled(module.__name__, "")
        return [_attributes(module)]

    def _compiled(self, module: str, name: str) -> list[object]:
        """What is known only by its name and the version of its package."""
        release = _release(module)
        if release[1] is None and _package(module) not in _LIBRARIES:
            self._unreadable(f"the code of {module}")
        return [release, name]

    def _object(self, value: Any) -> list[object]:
        kind, held = type(value), getattr(value, "__dict__", {})
        if isinstance(value, _LOCKS) or any(value is each for each in _SEEDED):
            return []
        if isinstance(value, io.IOBase) and not value.readable():
            return []
        if isinstance(value, _GENERATORS) or (kind.__name__ == "Generator" and is_library(kind)):
            return self._unreadable("a random generator of its own")
        if value is os.environ:
            return self._unreadable("the environment")
        if is_library(kind) and hasattr(value, "__wrapped__"):
            # A compiled or cached function, whose private attributes are its caches.
            return [value.__wrapped__, _sorted({k: v for k, v in held.items() if k[0] != "_"})]
        reduced = value.__reduce_ex__(4)
        if isinstance(reduced, str):
            module = getattr(value, "__module__", None)
            reduced = self._compiled(module or kind.__module__, reduced)
        # A user's `__getstate__` may leave something out.
        own = None if is_library(kind) else _sorted(held)
        return [kind, own, *(list(x) if isinstance(x, Iterator) else x for x in reduced)]


def _array(value: Any) -> list[object] | None:
    torch, jax = sys.modules.get("torch"), sys.modules.get("jax")
    if torch and isinstance(value, torch.Tensor):
        flat = (
            value.detach().cpu().to_dense().flatten().clone(memory_format=torch.contiguous_format)
        )
        return [str(value.dtype), tuple(value.shape), flat.view(torch.uint8).numpy()]
    if jax and isinstance(value, jax.Array):
        is_key = jax.dtypes.issubdtype(value.dtype, jax.dtypes.prng_key)
        return [str(value.dtype), np.asarray(jax.random.key_data(value) if is_key else value)]
    if type(value) is np.ndarray and not value.dtype.hasobject:
        return [str(value.dtype), value.shape, hashlib.sha256(value.tobytes()).hexdigest()]
    return None


def _followed(value: object, attributes: list[str]) -> object:
    """Of a module that is only asked for a member, just that member matters."""
    for name in attributes:
        if not isinstance(value, ModuleType) or is_library(value) or name not in vars(value):
            break
        value = vars(value)[name]
    return value


def _defines(kind: type, name: str, member: Any) -> bool:
    """Whether its author wrote the member. Python adds others, some on first use or on pickling."""
    if isinstance(member, GetSetDescriptorType | MemberDescriptorType) or name == "_abc_impl":
        return False
    if name.startswith("__annotate"):
        return False
    if name.startswith("_") and name.endswith("_"):
        return callable(member) or isinstance(member, staticmethod | classmethod | property)
    # torch puts an inherited `step` into a class when it is first instantiated.
    inherited = (_unhooked(getattr(base, name, None)) for base in kind.__mro__[1:])
    return name != "step" or all(each is not _unhooked(member) for each in inherited)


def _unhooked(value: Any) -> Any:
    """torch wraps a class's `step` when the class is first instantiated."""
    while isinstance(value, FunctionType) and "profile_hook_step" in value.__code__.co_qualname:
        value = closure_of(value)["func"]
    return value


def _attributes(owner: object) -> list[tuple[str, object]]:
    # torch marks the functions that it has wrapped.
    skipped = ("__", "_torchdynamo")
    return _sorted({k: v for k, v in vars(owner).items() if not k.startswith(skipped)})


def _sorted(members: dict[str, object]) -> list[tuple[str, object]]:
    return [(name, members[name]) for name in sorted(members)]


def _package(module: object) -> str:
    return str(module).partition(".")[0]


def _release(module: object) -> tuple[str, str | None]:
    version = getattr(sys.modules.get(_package(module)), "__dict__", {}).get("__version__")
    return str(module), None if version is None else str(version)


def _is_installed(file: str) -> bool:
    return "-packages" in file
