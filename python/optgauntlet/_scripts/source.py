"""Python source that builds a user's optimizer again, for scripts that stand alone.

The source is assembled from live objects that the user passed, never from a file of ours, and is
kept only if what it builds behaves as the original does.
"""

import builtins
import math
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from inspect import Parameter
from itertools import product
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from .._recipes import Recipe, is_transformation
from .._signatures import signature
from .._subject import names
from .._subject.definition import is_library
from .._subject.references import closure_of
from .copies import global_names
from .texts import assignments, definition_text, functions_of, lambda_text

UNKNOWN = "your_optimizer_here"
_MODULE = "_exported_script"
_LAZY_ANNOTATIONS = "from __future__ import annotations"


class _Unwritable(Exception):
    pass


@dataclass
class Source:
    """`expression` makes the optimizer, from `params` if torch's, or is the NumPy step."""

    expression: str = ""
    imports: set[str] = field(default_factory=set)
    definitions: dict[str, str] = field(default_factory=dict)
    # Whether the user's own code is copied in even where it could be imported.
    copies: bool = True
    # Statements that restore the user's tensors, which a scheduler changes in place.
    resets: list[str] = field(default_factory=list)

    def preamble(self) -> str:
        return "\n\n\n".join(filter(None, self.definitions.values()))

    def evaluate(self, expression: str) -> Any:
        """What the expression gives in a script that has these imports and definitions."""
        # A dataclass looks its module up while it is being defined.
        module = sys.modules[_MODULE] = ModuleType(_MODULE)
        try:
            exec("\n".join([*sorted(self.imports), self.preamble()]), vars(module))
            return eval(expression, vars(module))
        finally:
            sys.modules.pop(_MODULE, None)

    def write(self, value: Any) -> str:
        if value is None or type(value) in (bool, int, str):
            return repr(value)
        if isinstance(value, float):
            return repr(float(value)) if math.isfinite(value) else f'float("{value}")'
        if isinstance(value, np.number | np.bool_):
            self.imports.add("import numpy as np")
            return self.call(f"np.{type(value).__name__}", [value.item()], {})
        if type(value).__name__ == "PRNGKeyArray":
            self.imports |= {"import jax", "import numpy as np"}
            keys = sys.modules["jax"].random
            data = f'np.array({keys.key_data(value).tolist()}, "uint32")'
            return f'jax.random.wrap_key_data({data}, impl="{keys.key_impl(value)}")'
        if isinstance(value, tuple) and is_transformation(value):
            return self._optax_call(value.update, value.init)  # type: ignore[attr-defined]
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
        if _is_tensor(value):
            return self.call("torch.tensor", [value.tolist()], {"dtype": value.dtype})
        if path := _installed_path(value) or (not self.copies and _own_path(value)):
            return self.imported(path)
        if isinstance(value, FunctionType) and str(value.__module__).startswith("optax."):
            return self._optax_call(value)
        if isinstance(value, FunctionType | type):
            return self._define(value)
        raise _Unwritable

    def imported(self, path: str) -> str:
        module = path.rpartition(".")[0]
        # `import torch` loads the subpackages that optimizers use.
        is_loaded = module.startswith(("torch.optim", "torch.nn"))
        self.imports.add(f"import {'torch' if is_loaded else module}")
        return path

    def call(self, function: str, positional: Any, keywords: Any, first: str = "") -> str:
        written = [*map(self.write, positional)]
        written += [f"{key}={self.write(value)}" for key, value in keywords.items()]
        return f"{function}({', '.join(filter(None, [first, *written]))})"

    def _optax_call(self, inner: FunctionType, init: object = None) -> str:
        """optax keeps no record of its arguments, but its closures hold them by name."""
        maker = getattr(sys.modules["optax"], inner.__qualname__.partition(".")[0], None)
        held: dict[str, Any] = closure_of(init) if isinstance(init, FunctionType) else {}
        held |= closure_of(inner)
        if maker is None:
            raise _Unwritable
        self.imports.add("import optax")
        if maker.__name__ == "with_extra_args_support":
            return self.write(held["tx"])
        if maker.__name__ == "chain":
            return f"optax.chain({', '.join(map(self._optax_call, held['update_fns']))})"
        if getattr(held.get("step_size_fn"), "__qualname__", "").startswith("scale_by_learning"):
            return self._optax_call(held["step_size_fn"])
        parameters = signature(maker).parameters
        keywords = {
            k: held[k] for k in parameters if k in held and not _is_default(held[k], parameters[k])
        }
        return self.call(f"optax.{maker.__name__}", [], keywords)

    def _define(self, value: Any) -> str:
        """Copies in the user's own function or class, after everything that it refers to."""
        name = value.__name__
        if name in self.definitions:
            return str(name)
        if name == "<lambda>":
            text = lambda_text(value)
            self._bind_names_in(text, value)
            return f"({text})"
        self._add(name, definition_text(value), value)
        return str(name)

    def _add(self, name: str, text: str, owner: Any) -> None:
        # Entered first, since the text may refer to itself, and moved behind what it needs.
        self.definitions[name] = ""
        self._bind_names_in(text, owner)
        del self.definitions[name]
        self.definitions[name] = text

    def _bind_names_in(self, text: str, owner: Any) -> None:
        scope, needed = _scope_of(owner), global_names(f"{_LAZY_ANNOTATIONS}\n{text}")
        if set(global_names(text)) - {*needed, *vars(builtins)}:
            self.imports.add(_LAZY_ANNOTATIONS)
        for name in needed:
            if name in scope and name not in self.definitions:
                self._bind(name, scope[name], owner)

    def _bind(self, name: str, value: Any, owner: Any) -> None:
        if isinstance(value, ModuleType):
            self.imports.add(f"import {value.__name__}" + f" as {name}" * (name != value.__name__))
            return
        try:
            written = self.write(value)
        except _Unwritable:
            # An object such as a logger or an array is made as the user's file makes it.
            if not (text := assignments(owner).get(name)):
                raise
            self._add(name, text, owner)
        else:
            if written != name:
                self.definitions[name] = f"{name} = {written}"
            if _is_tensor(value) and value.numel() == 1:
                self.resets.append(f"{name}.copy_({written})")


def _is_default(value: object, parameter: Parameter) -> bool:
    return not hasattr(value, "shape") and value == parameter.default


def _is_tensor(value: object) -> bool:
    return type(value).__name__ == "Tensor" and type(value).__module__ == "torch"


def first_faithful(
    attempts: list[Callable[[Source], str]], is_faithful: Callable[[Source], bool]
) -> Source | None:
    """Tries the attempts with the user's code copied in, and then with it imported."""
    for copies, attempt in product((True, False), attempts):
        # Reading source and running it can fail in any way; then the next attempt is tried.
        with suppress(Exception):
            source = Source(copies=copies)
            source.expression = attempt(source)
            if is_faithful(source):
                return source
    return None


def source_for(recipe: Recipe, expression: str | None, moves: Callable[[Recipe], object]) -> Source:
    """The user's expression, or else a source that `moves` alike, or else a blank to fill in."""
    if expression:
        return Source(expression)

    def is_faithful(source: Source) -> bool:
        made = f"lambda params: {source.expression}" if is_torch else source.expression
        return moves(replace(recipe, source=source.evaluate(made), keywords={})) == expected

    with recipe.session():
        is_torch, expected = "torch" in recipe.packages, moves(recipe)
        return first_faithful(list(_attempts(recipe)), is_faithful) or Source(UNKNOWN)


def _attempts(recipe: Recipe) -> Iterator[Callable[[Source], str]]:
    made_by, keywords = recipe.source, recipe.keywords
    if is_transformation(made_by):
        yield lambda source: source.write(made_by)
    elif "optax" in recipe.packages:
        yield lambda source: source.call(source.write(made_by), [], keywords)
        yield lambda source: source.write(made_by(**keywords))
    elif "torch" in recipe.packages:
        yield partial(_constructor_call, recipe)
        yield lambda source: source.call(source.write(made_by), [], keywords, "params")
    else:
        yield lambda source: source.write(partial(made_by, **keywords) if keywords else made_by)


def _constructor_call(recipe: Recipe, source: Source) -> str:
    """`torch.optim.Adam(params, lr=0.1)`, read off the object that a plain factory returns."""
    driver: Any = recipe.start(np.zeros((1, 1)))
    (optimizer,) = driver.members
    has_hooks = optimizer._optimizer_step_pre_hooks or optimizer._optimizer_step_post_hooks
    if has_hooks or "step" in vars(optimizer) or len(optimizer.param_groups) > 1:
        raise _Unwritable
    kind, settings = type(optimizer), recipe.settings(driver)
    parameters = signature(kind).parameters
    if kind is recipe.source or not settings.keys() >= parameters.keys() - {"params"}:
        raise _Unwritable
    changed = {k: v for k, v in settings.items() if k in parameters and v != parameters[k].default}
    return source.call(source.write(kind), [], changed, "params")


def _installed_path(value: object) -> str | None:
    """The dotted name of what a reader can install, as opposed to the user's own code."""
    if type(value).__name__ == "dtype" and type(value).__module__ == "torch":
        return str(value)
    path = names.import_path(value)
    if path is None or is_library(value):
        return path
    file = getattr(sys.modules[path.rpartition(".")[0]], "__file__", None) or ""
    return path if "-packages" in file else None


def _own_path(value: object) -> str | None:
    path = names.import_path(value)
    return None if path is None or path.startswith("__main__.") else path


def _scope_of(value: Any) -> dict[str, object]:
    scope = dict(vars(sys.modules[value.__module__])) if value.__module__ in sys.modules else {}
    for function in functions_of(value):
        scope |= function.__globals__ | closure_of(function)
    if isinstance(value, type):
        scope |= {base.__name__: base for base in value.__bases__ if base.__name__ not in scope}
    return scope
