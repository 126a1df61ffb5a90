"""Names such as `torch.optim.AdamW:lr=1e-3`. Only a user's own argument may be passed here."""

import ast
import pkgutil
import re
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from .._errors import InputError

_DOTTED = re.compile(r"[^\W\d]\w*(\.[^\W\d]\w*)+")
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^()]*\))")
_WORDS = {"true": True, "false": False, "none": None}


def is_importable(text: str) -> bool:
    """Whether the name is a Python one. No built-in rule has a dot in its name."""
    return _DOTTED.fullmatch(text.partition(":")[0].strip()) is not None


def parse(text: str) -> tuple[str, dict[str, object]]:
    path, _, assignments = text.partition(":")
    values: dict[str, object] = {}
    for assignment in filter(None, _COMMA_OUTSIDE_BRACKETS.split(assignments)):
        key, _, value = (part.strip() for part in assignment.partition("="))
        if not key.isidentifier() or not value:
            raise InputError(f"cannot read `{assignment}` in `{text}`; write key=value")
        if key in values:
            raise InputError(f"`{key}` is given twice in `{text}`")
        values[key] = _value(value)
    return path.strip(), values


def load(path: str) -> object:
    try:
        return pkgutil.resolve_name(path)
    except ModuleNotFoundError as error:
        raise InputError(f"cannot import {path}: {error}; install it, or check the name") from error
    except Exception as error:
        raise InputError(f"cannot import {path}: {type(error).__name__}: {error}") from error


def spell(base: str, values: Mapping[str, object]) -> str:
    assignments = ",".join(f"{key}={_spelt(value)}" for key, value in values.items())
    return f"{base}:{assignments}" if assignments else base


def plain(value: Any) -> Any:
    """With Python's numbers for NumPy's and JAX's. torch treats a tensor differently: it stays."""
    if type(value) in (tuple, list):
        return type(value)(map(plain, value))
    return value.item() if _is_scalar(value) and not hasattr(value, "requires_grad") else value


def _is_scalar(value: object) -> bool:
    is_key = str(getattr(value, "dtype", "")).startswith("key")
    return getattr(value, "shape", None) == () and hasattr(value, "item") and not is_key


def import_path(value: object) -> str | None:
    """The shortest dotted name under which a class or function is already loaded, if any."""
    module, name = getattr(value, "__module__", None), getattr(value, "__qualname__", None)
    if not isinstance(module, str) or not isinstance(name, str):
        return None
    packages = module.split(".")
    for depth in range(1, len(packages) + 1):
        package = ".".join(packages[:depth])
        if getattr(sys.modules.get(package), "__dict__", {}).get(name) is value:
            return f"{package}.{name}"
    return None


def _value(text: str) -> object:
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if _DOTTED.fullmatch(text):
        return load(text)
    for read in (ast.literal_eval, float):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return read(text)
    return text


def _spelt(value: Any) -> str:
    if _is_scalar(value):
        value = value.item()
    if value is None or isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple | list):
        return f"({','.join(map(_spelt, value))})"
    if isinstance(value, int | float | str):
        return str(value)
    if type(value).__name__ == "dtype":
        return str(value)
    return import_path(value) or type(value).__name__
