"""Finds the text of a user's function or class, in a file or in a notebook's cell."""

import ast
import inspect
import linecache
import sys
from contextlib import suppress
from types import FunctionType
from typing import Any


def functions_of(value: Any) -> list[FunctionType]:
    """The function itself, or the methods that the class's body defines, without decorators."""
    members = vars(value).values() if isinstance(value, type) else [value]
    held = (getattr(member, "fget", member) for member in members)
    bare = (inspect.unwrap(member) for member in held if callable(member) or _is_method(member))
    functions = [each for each in bare if isinstance(each, FunctionType)]
    # torch puts an inherited `step` into a class, and a dataclass has methods with no text.
    return [
        each
        for each in functions
        if not isinstance(value, type)
        or (each.__code__.co_qualname.startswith(f"{value.__qualname__}.") and _text_of(each))
    ]


def _is_method(member: object) -> bool:
    return isinstance(member, classmethod | staticmethod)


def definition_text(value: Any) -> str:
    """With its decorators, and without the indentation that it has within a function."""
    functions = functions_of(value)
    line = functions[0].__code__.co_firstlineno if functions else None
    for text in _texts_around(value):
        for node in _nodes(text)[::-1]:
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and node.name == value.__name__:
                first = min(each.lineno for each in [node, *node.decorator_list])
                if line is None or first <= line <= (node.end_lineno or first):
                    lines = text.split("\n")[first - 1 : node.end_lineno]
                    margin = lines[0][: node.col_offset]
                    return "\n".join(each.removeprefix(margin) for each in lines)
    raise OSError(f"no source for {value.__name__}")


def assignments(value: Any) -> dict[str, str]:
    """By name, the last statement that assigns it at the top level of the file of `value`."""
    found = {}
    for text in _texts_around(value)[:1]:
        for node in ast.parse(text).body:
            match node:
                case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
                    found[name] = ast.unparse(node)
    return found


def lambda_text(function: FunctionType) -> str:
    """Of the lambdas on its line, the innermost one that holds all of its code."""
    code = function.__code__
    spans = [span for span in code.co_positions() if None not in span and span[2:] != (0, 0)]
    found = [
        node
        for node in _nodes(_text_of(function))
        if isinstance(node, ast.Lambda)
        and node.lineno == code.co_firstlineno
        and all(_contains(node.body, span) for span in spans)
    ]
    return ast.unparse(found[-1])


def _texts_around(value: Any) -> list[str]:
    """The files or cells that may define it, the likeliest first."""
    if functions := functions_of(value):
        return [_text_of(functions[0])]
    if file := getattr(sys.modules.get(value.__module__), "__file__", None):
        return ["".join(linecache.getlines(file))]
    # A notebook has no file, and enters each cell in the cache with no time of change.
    cells = [entry for entry in linecache.cache.values() if len(entry) == 4 and entry[1] is None]
    return ["".join(cell[2]) for cell in reversed(cells)]


def _text_of(function: FunctionType) -> str:
    file = function.__code__.co_filename
    linecache.checkcache(file)
    return "".join(linecache.getlines(file, function.__globals__))


def _nodes(text: str) -> list[ast.AST]:
    with suppress(SyntaxError):
        return list(ast.walk(ast.parse(text)))
    return []


def _contains(node: Any, span: Any) -> bool:
    line, end_line, column, end_column = span
    begins, ends = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    return bool(begins <= (line, column) and (end_line, end_column) <= ends)
