"""Python source that builds a user's optimizer again, for scripts that stand alone.

The source is assembled from live objects that the user passed, never from a file of ours, and is
kept only if what it builds behaves as the original does.
"""

import ast
import inspect
import math
import symtable
import sys
import textwrap
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from .._adapters import Adapter
from .._adapters.interface import is_transformation
from .._subject import names
from .._subject.fingerprint import behaviour, closure_of, is_library
from .._subject.short_runs import Path


class _Unwritable(Exception):
    pass


@dataclass
class Source:
    """`expression` makes the optimizer, from `params` if torch's, or is the NumPy step."""

    expression: str = ""
    imports: set[str] = field(default_factory=set)
    definitions: dict[str, str] = field(default_factory=dict)

    def preamble(self) -> str:
        return "\n\n\n".join(filter(None, self.definitions.values()))

    def write(self, value: Any) -> str:
        if value is None or isinstance(value, bool | int | str):
            return repr(value)
        if isinstance(value, float):
            return repr(float(value)) if math.isfinite(value) else f'float("{value}")'
        if isinstance(value, tuple) and is_transformation(value):
            return self._optax_call(value.update)  # type: ignore[attr-defined]
        if isinstance(value, tuple):
            return f"({', '.join(map(self.write, value))}{',' * (len(value) == 1)})"
        if isinstance(value, list):
            return f"[{', '.join(map(self.write, value))}]"
        if isinstance(value, dict):
            return (
                "{" + ", ".join(f"{self.write(k)}: {self.write(v)}" for k, v in value.items()) + "}"
            )
        if isinstance(value, partial):
            self.imports.add("import functools")
            return self.call("functools.partial", [value.func, *value.args], value.keywords)
        if path := _installed_path(value):
            module = "torch" if path.startswith("torch.") else path.rpartition(".")[0]
            self.imports.add(f"import {module}")
            return path
        if isinstance(value, FunctionType) and str(value.__module__).startswith("optax."):
            return self._optax_call(value)
        if isinstance(value, FunctionType | type):
            return self._define(value)
        raise _Unwritable

    def call(self, function: str, positional: Any, keywords: Any, first: str = "") -> str:
        written = [*map(self.write, positional)]
        written += [f"{key}={self.write(value)}" for key, value in keywords.items()]
        return f"{function}({', '.join(filter(None, [first, *written]))})"

    def _optax_call(self, inner: FunctionType) -> str:
        """optax keeps no record of its arguments, but its closures hold them by name."""
        maker = getattr(sys.modules["optax"], inner.__qualname__.partition(".")[0], None)
        held: dict[str, Any] = closure_of(inner)
        if maker is None:
            raise _Unwritable
        self.imports.add("import optax")
        if maker.__name__ == "with_extra_args_support":
            return self.write(held["tx"])
        if maker.__name__ == "chain":
            return f"optax.chain({', '.join(map(self._optax_call, held['update_fns']))})"
        if getattr(held.get("step_size_fn"), "__qualname__", "").startswith("scale_by_learning"):
            return self._optax_call(held["step_size_fn"])
        parameters = inspect.signature(maker).parameters
        keywords = {
            k: held[k] for k in parameters if k in held and held[k] != parameters[k].default
        }
        return self.call(f"optax.{maker.__name__}", [], keywords)

    def _define(self, value: Any) -> str:
        """Copies in the user's own function or class, after everything that it refers to."""
        name = value.__name__
        if name in self.definitions:
            return str(name)
        is_lambda = name == "<lambda>"
        text = _lambda_text(value) if is_lambda else textwrap.dedent(inspect.getsource(value))
        if not is_lambda:
            self.definitions[name] = ""
        scope = _scope_of(value)
        for used in _global_names(symtable.symtable(text, name, "exec")):
            if used in scope and used not in self.definitions:
                self._bind(used, scope[used])
        if is_lambda:
            return f"({text})"
        del self.definitions[name]
        self.definitions[name] = text.rstrip()
        return str(name)

    def _bind(self, name: str, value: object) -> None:
        if isinstance(value, ModuleType):
            self.imports.add(f"import {value.__name__}" + f" as {name}" * (name != value.__name__))
        elif (written := self.write(value)) != name:
            self.definitions[name] = f"{name} = {written}"


def source_of(adapter: Adapter) -> Source | None:
    expected = behaviour(adapter)
    for attempt in _attempts(adapter):
        # Reading source and running it can fail in any way; then the next attempt is tried.
        with suppress(Exception):
            source = Source()
            source.expression = attempt(source)
            if all(map(Path.matches, behaviour(_rebuilt(adapter, source)), expected)):
                return source
    return None


def _attempts(adapter: Adapter) -> Iterator[Callable[[Source], str]]:
    made_by, keywords = adapter.source, adapter.keywords
    if is_transformation(made_by):
        yield lambda source: source.write(made_by)
    elif "optax" in adapter.packages:
        yield lambda source: source.call(source.write(made_by), [], keywords)
        yield lambda source: source.write(made_by(**keywords))
    elif "torch" in adapter.packages:
        yield partial(_constructor_call, adapter)
        yield lambda source: source.call(source.write(made_by), [], keywords, "params")
    else:
        yield lambda source: source.write(partial(made_by, **keywords) if keywords else made_by)


def _constructor_call(adapter: Adapter, source: Source) -> str:
    """`torch.optim.Adam(params, lr=0.1)`, read off the object that a plain factory returns."""
    instance: Any = adapter.start(np.zeros((1, 1)))
    if instance.schedulers or instance.optimizer._optimizer_step_pre_hooks:
        raise _Unwritable
    if "step" in vars(instance.optimizer) or instance.optimizer._optimizer_step_post_hooks:
        raise _Unwritable
    kind, settings = type(instance.optimizer), instance.settings()
    parameters = inspect.signature(kind).parameters
    if kind is adapter.source or not settings.keys() >= parameters.keys() - {"params"}:
        raise _Unwritable
    changed = {k: v for k, v in settings.items() if k in parameters and v != parameters[k].default}
    return source.call(source.write(kind), [], changed, "params")


def _rebuilt(adapter: Adapter, source: Source) -> Adapter:
    first = "model" if getattr(adapter, "takes_model", False) else "params"
    made = f"lambda {first}: (lambda params: {source.expression})({first})"
    expression = made if "torch" in adapter.packages else source.expression
    scope: dict[str, Any] = {"__name__": "script"}
    exec("\n".join([*source.imports, source.preamble(), f"_made = {expression}"]), scope)
    return replace(adapter, source=scope["_made"], keywords={})


def _installed_path(value: object) -> str | None:
    """The dotted name of what a reader can install, as opposed to the user's own code."""
    if type(value).__name__ == "dtype" and type(value).__module__ == "torch":
        return str(value)
    path = names.import_path(value)
    if path is None or is_library(value):
        return path
    file = getattr(sys.modules[path.rpartition(".")[0]], "__file__", None) or ""
    return path if "-packages" in file else None


def _global_names(table: symtable.SymbolTable) -> Iterator[str]:
    yield from (symbol.get_name() for symbol in table.get_symbols() if symbol.is_global())
    for child in table.get_children():
        yield from _global_names(child)


def _scope_of(value: Any) -> dict[str, object]:
    members = vars(value).values() if isinstance(value, type) else [value]
    functions = [inspect.unwrap(each) for each in members if isinstance(each, FunctionType)]
    scope = dict(vars(sys.modules[value.__module__])) if value.__module__ in sys.modules else {}
    for function in functions:
        scope |= function.__globals__ | closure_of(function)
    if isinstance(value, type):
        scope |= {base.__name__: base for base in value.__bases__ if base.__name__ not in scope}
    return scope


def _lambda_text(function: FunctionType) -> str:
    """Of the lambdas on its line, the innermost one that holds all of its code."""
    code = function.__code__
    lines, _ = inspect.findsource(function)
    spans = [span for span in code.co_positions() if None not in span and span[2:] != (0, 0)]
    text = "".join(lines)
    found = [
        node
        for node in ast.walk(ast.parse(text))
        if isinstance(node, ast.Lambda)
        and node.lineno == code.co_firstlineno
        and all(_contains(node.body, span) for span in spans)
    ]
    return ast.unparse(found[-1])


def _contains(node: Any, span: Any) -> bool:
    line, end_line, column, end_column = span
    begins, ends = (node.lineno, node.col_offset), (node.end_lineno, node.end_col_offset)
    return bool(begins <= (line, column) and (end_line, end_column) <= ends)
