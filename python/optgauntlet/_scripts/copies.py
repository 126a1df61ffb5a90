"""Copies this package's own code into a script, so that both do the same."""

import ast
import inspect
import re
import symtable
from collections.abc import Iterator, Mapping
from functools import cache
from types import ModuleType


@cache
def definitions_in(*modules: ModuleType) -> dict[str, str]:
    """The text of whatever binds a name at the top level, apart from imports of each other."""
    found = {}
    for module in modules:
        lines = inspect.getsource(module).split("\n")
        for node in ast.parse("\n".join(lines)).body:
            match node:
                case ast.Import([ast.alias(name, short)]):
                    found[short or name.partition(".")[0]] = ast.unparse(node)
                case ast.ImportFrom(source, aliases, level=0):
                    found |= {each.name: f"from {source} import {each.name}" for each in aliases}
                case ast.Assign([ast.Name(name)]) | ast.FunctionDef(name) | ast.ClassDef(name):
                    found[name] = "\n".join(lines[number] for number in _line_numbers(node))
    return found


def used_by(code: str, helpers: Mapping[str, str]) -> list[str]:
    """The helpers that the code needs, and of each class only the methods that it needs."""
    used: list[str] = []
    while True:
        names = {name for text in (code, *used) for name in global_names(text)}
        attributes = {name for text in (code, *used) for name in _attributes(text)}
        found = [_with_methods(text, attributes) for name, text in helpers.items() if name in names]
        if found == used:
            return used
        used = found


@cache
def global_names(text: str) -> list[str]:
    def within(table: symtable.SymbolTable) -> Iterator[str]:
        for symbol in table.get_symbols():
            # A class body reads the global in `eps = eps`, though it also binds the name.
            is_global = symbol.is_global() or table.get_type() == "class"
            if is_global and symbol.is_referenced():
                yield symbol.get_name()
        for child in table.get_children():
            yield from within(child)

    return list(within(symtable.symtable(text, "script", "exec")))


@cache
def _attributes(text: str) -> set[str]:
    return {node.attr for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Attribute)}


def _with_methods(text: str, wanted: set[str]) -> str:
    dropped = {
        number
        for name, numbers, is_abstract in _methods(text)
        for number in numbers
        if is_abstract or not (name in wanted or name.startswith("__"))
    }
    kept = (line for number, line in enumerate(text.split("\n")) if number not in dropped)
    return re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip()


@cache
def _methods(text: str) -> list[tuple[str, range, bool]]:
    (definition, *_) = ast.parse(text).body
    return [
        (each.name, _line_numbers(each), ast.unparse(each.body[-1]) == "raise NotImplementedError")
        for each in (definition.body if isinstance(definition, ast.ClassDef) else [])
        if isinstance(each, ast.FunctionDef)
    ]


def _line_numbers(node: ast.stmt) -> range:
    """Counted from 0, with any decorators."""
    first = min(each.lineno for each in [node, *getattr(node, "decorator_list", [])])
    return range(first - 1, node.end_lineno or first)
