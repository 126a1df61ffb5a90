"""How a defect's script makes the optimizer, as runs in other processes have confirmed."""

import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import wraps
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from .._adapters.interface import is_transformation
from .._runners.recipe import Recipe
from .._runners.runner import Runner
from .._subject.setup import Setup
from .assembly import unused
from .copies import copy_of
from .scenario import Scenario
from .source import UNKNOWN, Source, first_faithful

Job = tuple[dict[str, Any], bytes]
"""A scenario's fields and its numbers."""


class Part(NamedTuple):
    """An optimizer or a scheduler that a torch factory returns."""

    name: str
    is_optimizer: bool = True
    has_train: bool = False
    reads_the_loss: bool = False
    can_end: bool = False


class Maker:
    """`scenarios` are those that the script will run. The optimizer is never stepped here."""

    def __init__(self, runner: Runner, scenarios: Sequence[Mapping[str, Any]]) -> None:
        self._runner, self.recipe = runner, Recipe(runner.setup, runner.driving)
        self.dtype, self.framework = self.recipe.adapter.dtype, self.recipe.adapter.packages[0]
        self._jobs = [(dict(each), Scenario.read(each).numbers().tobytes()) for each in scenarios]
        self._expected = _outcomes(runner, self._jobs)
        self.source = self._recovered()
        self.seeders = self._seeders()
        self.looks_ahead = any("steps_since_sync" in each.state for each in self._expected)
        self.parts, self.returns_a_list = [Part("optimizer")], False
        # Copies of the package's functions that the script may need, by name.
        self.helpers: dict[str, str] = {}
        if self.framework == "torch":
            self._find_parts([tensor["shape"] for tensor in scenarios[0]["tensors"]])
        # The user's code and values, by the name that stands for them while a script is written.
        self.verbatim: dict[str, str] = {}

    def call(self, values: Mapping[str, object], first: str = "") -> str:
        """The call of the source with these values on top of the user's own."""
        function = self._stand_in(self.source.expression)
        if is_transformation(self.recipe.adapter.source):
            return function
        keywords = self._written(self._keywords(values))
        given = [first, *(f"{key}={value}" for key, value in keywords.items())]
        return f"{function}({', '.join(filter(None, given))})"

    def group_entries(
        self, of_group: Mapping[str, object], values: Mapping[str, object]
    ) -> dict[str, str]:
        return self._written(self.recipe.group_entries(of_group, self._keywords(values)))

    def _keywords(self, values: Mapping[str, object]) -> dict[str, object]:
        return {**self.recipe.adapter.keywords, **self.recipe.keywords(values, {})}

    def _written(self, keywords: Mapping[str, object]) -> dict[str, str]:
        written = {}
        for key, value in keywords.items():
            try:
                text = self.source.write(value)
            except Exception:
                text = _at_top_level(self.source, f"own_{key}", "your_value_here")
            written[key] = self._stand_in(text)
        return written

    def _stand_in(self, text: str) -> str:
        name = f"_verbatim_{len(self.verbatim)}_"
        self.verbatim[name] = text
        return name

    def _recovered(self) -> Source:
        setup = self._runner.setup
        source = first_faithful([lambda source: source.write(setup.optimizer)], self._is_faithful)
        source = source or _by_name(setup)
        if source.expression == UNKNOWN or "(" in source.expression:
            source.expression = _at_top_level(source, "make", source.expression)
        return source

    def _is_faithful(self, source: Source) -> bool:
        setup = self._runner.setup
        made, values = source.evaluate(f"{source.expression}, {source.write(dict(setup.values))}")
        if made is setup.optimizer and values == setup.values:
            return True
        with closing(Runner(replace(setup, optimizer=made, values=values))) as copy:
            return _outcomes(copy, self._jobs) == self._expected

    def _seeders(self) -> list[str]:
        """The functions that seed the generators, if the moves depend on random draws."""
        reseeded = [({**each, "seed": each.get("seed", 0) + 1}, data) for each, data in self._jobs]
        if self.framework == "optax" or _outcomes(self._runner, reseeded) == self._expected:
            return []
        module = sys.modules.get(getattr(self.recipe.adapter.source, "__module__", ""))
        loaded = [each for each in vars(module or sys).values() if isinstance(each, ModuleType)]
        uses_numpy = self.framework == "numpy" or np in loaded
        uses_numpy |= any("numpy" in line for line in self.source.imports)
        in_torch = ["torch.manual_seed"] * (self.framework == "torch")
        return ["random.seed", *["np.random.seed"] * uses_numpy, *in_torch]

    def _find_parts(self, shapes: list[list[int]]) -> None:
        """Builds it here, but only on tensors on which it has been built in another process."""
        import torch

        from .._adapters.torch_schedulers import has_ended

        self.helpers["has_ended"] = copy_of(has_ended)
        own: Any = self.recipe.adapter

        @wraps(own.source, updated=())
        def noted(*arguments: object, **keywords: object) -> object:
            made = own.source(*arguments, **keywords)
            self.returns_a_list = isinstance(made, tuple | list)
            return made

        adapter = replace(own, source=noted)
        for tried in (shapes, [[4, 3], [3]], [[4, 3]]):
            fields = {"tensors": [{"shape": shape, "start": 0.1} for shape in tried], "links": []}
            job = fields, Scenario.read(fields).numbers().tobytes()
            if _outcomes(self._runner, [job])[0].stop is None:
                dtype = getattr(torch, self.dtype)
                params = [torch.nn.Parameter(torch.ones(shape, dtype=dtype)) for shape in tried]
                with adapter.session():
                    self.parts = _described(adapter.build(params))
                return


class _Outcome(NamedTuple):
    stop: tuple[str, int] | None
    state: dict[str, object]
    rows: bytes


def _outcomes(runner: Runner, jobs: Sequence[Job]) -> list[_Outcome]:
    outcomes = []
    for text, rows in runner.run([(json.dumps(fields), data) for fields, data in jobs], 1):
        answer = json.loads(text)
        stop = answer["stop"] and (answer["stop"]["kind"], answer["stop"]["step"])
        outcomes.append(_Outcome(stop, answer["state"], rows))
    return outcomes


def _at_top_level(source: Source, name: str, expression: str) -> str:
    """There a blank that was not filled in stops the script, and is not taken for the defect."""
    if source.definitions.get(name) != f"{name} = {expression}":
        name = unused(name, source.definitions)
        source.definitions[name] = f"{name} = {expression}"
    return name


def _by_name(setup: Setup) -> Source:
    """An object with no name of its own, such as a `partial`, may have been given by its path."""
    source = Source(UNKNOWN, copies=False)
    module, _, name = str(setup.name).rpartition(".")
    if module != "__main__" and getattr(sys.modules.get(module), name, None) is setup.optimizer:
        source.expression = source.imported(f"{module}.{name}")
    return source


def _described(built: list[object]) -> list[Part]:
    from .._adapters.torch_schedulers import can_end, reads_the_loss

    parts: list[Part] = []
    for each in built:
        is_optimizer = not parts or hasattr(each, "param_groups")
        number = 1 + sum(part.is_optimizer == is_optimizer for part in parts)
        name = ("optimizer" if is_optimizer else "scheduler") + str(number) * (number > 1)
        has_train = callable(getattr(each, "train", None))
        parts.append(Part(name, is_optimizer, has_train, reads_the_loss(each), can_end(each)))
    return parts
