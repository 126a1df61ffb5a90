"""Finds which of an optimizer's keywords scenarios can vary, and of what kind each is."""

import math
import re
from collections.abc import Mapping, Sequence
from enum import Enum
from inspect import Parameter
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

from .values import spread

Kind = Literal["switch", "count", "number"]

_SWITCHES = ("foreach", "fused")
_NAMED_LIKE_A_NUMBER = re.compile(r"(.*_)?(lr|rate|decay|momentum|dampening|beta|eps)\d*")


class Option(NamedTuple):
    name: str
    kind: Kind
    value: bool | int | float | None


def find_options(arguments: Sequence[Parameter], keywords: Mapping[str, object]) -> list[Option]:
    """`keywords` has the value of every keyword: the user's, or else the default."""
    annotations = {each.name: _types(each.annotation) for each in arguments}
    options = []
    for name, value in spread({key: _uniform(each) for key, each in keywords.items()}).items():
        if kind := _kind(name, value, annotations.get(name, set())):
            convert: Any = {"switch": bool, "count": int, "number": float}[kind]
            options.append(Option(name, kind, None if value is None else convert(value)))
    return options


def _uniform(value: object) -> object:
    """In a tuple such as `(1e-6, 50)`, the whole number is no count."""
    if isinstance(value, tuple) and any(isinstance(item, float) for item in value):
        return tuple(float(item) if type(item) is int else item for item in value)
    return value


def _kind(name: str, value: object, types: set[str]) -> Kind | None:
    is_number = types == {"float"} or _NAMED_LIKE_A_NUMBER.fullmatch(name)
    if value is None:
        if types == {"bool"} or name in _SWITCHES:
            return "switch"
        return "count" if types == {"int"} else "number" if is_number else None
    if isinstance(value, Enum):
        return None
    if isinstance(value, bool):
        return "switch"
    if isinstance(value, Integral):
        return "number" if is_number else "count"
    return "number" if isinstance(value, Real) and math.isfinite(value) else None


def _types(annotation: object) -> set[str]:
    """The scalar types that an annotation allows. It may be a string, so its text is read."""
    found, previous = set(), ""
    within: list[str] = []
    for token in re.findall(r"\w+|[][]", str(annotation)):
        if token == "[":
            within.append(previous)
        elif token == "]":
            del within[-1:]
        elif token in ("bool", "int", "float") and set(within) <= {"Optional", "Union"}:
            found.add(token)
        previous = token
    return found
