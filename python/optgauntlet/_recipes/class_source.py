"""What an optimizer's code tells of its options that its signature does not."""

import ast
import dis
import inspect
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from types import CodeType
from typing import Any

# The longest word that a scenario can hold.
LONGEST_CHOICE = 40
_SET_UP = ("__init__", "__setstate__")


@dataclass(frozen=True)
class ClassSource:
    # The names and strings in its function, or in all methods but the constructor, if known.
    mentioned: set[str] | None = None
    # For each name, the strings that its module compares it with.
    choices: dict[str, list[str]] = field(default_factory=dict)
    # The keys that its class reads as `group.get("key")`, which are off unless given.
    switches: list[str] = field(default_factory=list)


def read_classes(kinds: list[type]) -> ClassSource:
    mentioned: set[str] = set()
    is_opaque = False
    for kind in {base for each in kinds for base in each.__mro__}:
        for name, member in vars(kind).items():
            code = getattr(inspect.unwrap(getattr(member, "__func__", member)), "__code__", None)
            if name not in _SET_UP and isinstance(code, CodeType):
                mentioned.update(_words(code))
            # It hands its options on without naming them.
            is_opaque |= name == "__init__" and "locals" in getattr(code, "co_names", ())
    return _with_module_of(kinds[0], None if is_opaque else mentioned)


def read_function(function: Any) -> ClassSource:
    function = inspect.unwrap(function.func if isinstance(function, partial) else function)
    if not inspect.isfunction(function):
        return ClassSource()
    code, mentioned = function.__code__, set(function.__code__.co_cellvars)
    for step in dis.get_instructions(code):
        if "FAST" in step.opname:
            mentioned.update([step.argval] if isinstance(step.argval, str) else step.argval)
    # These reach its arguments without their names.
    is_opaque = code.co_flags & inspect.CO_VARKEYWORDS or {"locals", "vars"} & {*code.co_names}
    return _with_module_of(function, None if is_opaque else mentioned)


def _with_module_of(maker: Any, mentioned: set[str] | None) -> ClassSource:
    choices: dict[str, list[str]] = {}
    switches: list[str] = []
    # Code from a notebook or from `exec` may have no source.
    with suppress(OSError, TypeError, SyntaxError):
        for node in ast.walk(ast.parse(inspect.getsource(inspect.getmodule(maker) or maker))):
            if isinstance(node, ast.Compare):
                known = choices.setdefault(_last_name(node.left), [])
                known += [word for word in _strings(node.comparators[0]) if word not in known]
            elif isinstance(node, ast.ClassDef) and node.name == maker.__name__:
                switches = sorted(set(_optional_keys(node)))
    return ClassSource(
        mentioned, {name: words for name, words in choices.items() if words}, switches
    )


def _words(code: CodeType) -> Iterator[str]:
    yield from (*code.co_names, *code.co_varnames, *code.co_freevars)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _words(constant)
        else:
            items = constant if isinstance(constant, tuple) else (constant,)
            yield from (item for item in items if isinstance(item, str))


def _last_name(node: ast.expr) -> str:
    """`mode` for `mode`, `self.mode` and `group["mode"]`."""
    match node:
        case ast.Name(id=name) | ast.Attribute(attr=name):
            return name
        case ast.Subscript(slice=ast.Constant(value=str(name))):
            return name
    return ""


def _strings(node: ast.expr) -> list[str]:
    items = node.elts if isinstance(node, ast.Tuple | ast.List | ast.Set) else [node]
    values = (item.value for item in items if isinstance(item, ast.Constant))
    return [
        each
        for each in values
        if isinstance(each, str) and 0 < len(each.encode()) <= LONGEST_CHOICE
    ]


def _optional_keys(tree: ast.AST) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Call(
                func=ast.Attribute(value=ast.Name(id="group"), attr="get"),
                args=[ast.Constant(value=str(key))]
                | [ast.Constant(value=str(key)), ast.Constant(value=False)],
            ):
                yield key
