"""How a defect's script makes the optimizer, as runs in other processes have confirmed."""

import json
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from types import ModuleType
from typing import Any

import numpy as np

from .. import _native
from .._recipes import is_transformation
from .._recipes.recipe import Built
from .._subject.subject import Subject
from .assembly import unused
from .source import UNKNOWN, Source, first_faithful


class Maker:
    """`scenarios` are those that the script will run. The optimizer is never built here."""

    def __init__(self, subject: Subject, scenarios: Sequence[Mapping[str, Any]]) -> None:
        self._subject, self._scenarios = subject, scenarios
        self.recipe, self.built = subject.recipe, subject.driving.built or Built()
        self.dtype, self.framework = self.recipe.dtype, self.recipe.packages[0]
        self._expected = _outcomes(subject, scenarios)
        self.source = self._recovered()
        self.seeders = self._seeders()
        # The user's code and values, by the name that stands for them while a script is written.
        self.verbatim: dict[str, str] = {}

    def call(self, values: Mapping[str, object], first: str = "", rate: str = "") -> str:
        """The call of the source with these values on top of the user's own. `rate` is code."""
        function = self._stand_in(self.source.expression)
        if is_transformation(self.recipe.source):
            return function
        keywords = self._written(self.recipe.with_values(values).keywords)
        keywords |= dict.fromkeys(self.recipe.entries({"lr": 1.0})({}) if rate else (), rate)
        given = [first, *(f"{key}={value}" for key, value in keywords.items())]
        return f"{function}({', '.join(filter(None, given))})"

    def group_entries(
        self, of_group: Mapping[str, object], values: Mapping[str, object]
    ) -> dict[str, str]:
        entries = self.recipe.with_values(values).entries(of_group, in_group=True)
        return self._written(entries({}))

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
        setup = self._subject.setup
        source = first_faithful([lambda source: source.write(setup.optimizer)], self._is_faithful)
        source = source or _by_name(self._subject)
        if source.expression == UNKNOWN or "(" in source.expression:
            source.expression = _at_top_level(source, "make", source.expression)
        return source

    def _is_faithful(self, source: Source) -> bool:
        setup = self._subject.setup
        made, values = source.evaluate(f"{source.expression}, {source.write(dict(setup.values))}")
        if made is setup.optimizer and values == setup.values:
            return True
        with closing(Subject(replace(setup, optimizer=made, values=values), True)) as copy:
            return _outcomes(copy, self._scenarios) == self._expected

    def _seeders(self) -> list[str]:
        """The functions that seed the generators, if the moves depend on random draws."""
        reseeded = [{**each, "seed": each.get("seed", 0) + 1} for each in self._scenarios]
        if self.framework == "optax" or _outcomes(self._subject, reseeded) == self._expected:
            return []
        module = sys.modules.get(getattr(self.recipe.source, "__module__", ""))
        loaded = [each for each in vars(module or sys).values() if isinstance(each, ModuleType)]
        uses_numpy = self.framework == "numpy" or np in loaded
        uses_numpy |= any("numpy" in line for line in self.source.imports)
        in_torch = ["torch.manual_seed"] * (self.framework == "torch")
        return ["random.seed", *["np.random.seed"] * uses_numpy, *in_torch]


def _outcomes(subject: Subject, scenarios: Sequence[Mapping[str, Any]]) -> list[tuple[str, bytes]]:
    played = _native.paths_on(subject, json.dumps(scenarios))
    return [(ending, np.array(path).tobytes()) for ending, path in played]


def _at_top_level(source: Source, name: str, expression: str) -> str:
    """There a blank that was not filled in stops the script, and is not taken for the defect."""
    if source.definitions.get(name) != f"{name} = {expression}":
        name = unused(name, source.definitions)
        source.definitions[name] = f"{name} = {expression}"
    return name


def _by_name(subject: Subject) -> Source:
    """An object with no name of its own, such as a `partial`, may have been given by its path."""
    source = Source(UNKNOWN, copies=False)
    module, _, name = subject.base_name.rpartition(".")
    if (
        module != "__main__"
        and getattr(sys.modules.get(module), name, None) is subject.setup.optimizer
    ):
        source.expression = source.imported(f"{module}.{name}")
    return source
