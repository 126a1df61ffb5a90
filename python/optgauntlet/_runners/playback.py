"""Takes an optimizer through a scenario, in the process that holds it."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._adapters.state import magnitude
from .._subject.loading import bare_adapter, find_signature
from .._subject.setup import Setup
from .._subject.values import Signature
from .executor import Built, Executor, executor_class
from .failures import describe_failure
from .progress import Progress, Raised
from .recipe import Driving, Recipe
from .scenario import Fields, Gradient, Scenario, Step


@dataclass
class Outcome:
    stop: dict[str, Any] | None = None
    state: dict[str, float | str] = field(default_factory=dict)
    stepped_groups: list[bool] = field(default_factory=list)
    # Only a trial fills these in.
    built: Built | None = None
    operations: int = 0

    def json(self) -> str:
        return json.dumps({key: vars(self)[key] for key in ("stop", "state", "stepped_groups")})


class Player:
    """Its public methods are the requests that a worker answers."""

    def __init__(self, setup: Setup, progress: Progress) -> None:
        self._setup, self._progress = setup, progress
        self.adapter = bare_adapter(setup)
        self._kind = executor_class(self.adapter)
        self._kind.preload()
        self._kind.configure()
        self._recipes: dict[Driving, Recipe] = {}

    def passed_on(self) -> tuple[tuple[str, object], ...]:
        declared = Signature.of(self.adapter).defaults
        self._progress.during("build")
        found = find_signature(self._setup).defaults
        return tuple((key, value) for key, value in found.items() if key not in declared)

    def play(self, driving: Driving, text: str, numbers: bytes) -> Outcome:
        return self._play(driving, text, numbers, is_trial=False)

    def trial(self, driving: Driving, text: str, numbers: bytes) -> Outcome:
        """Also tells what the optimizer is like, and counts its operations."""
        outcome, operations = self.adapter.counting_operations(
            lambda: self._play(driving, text, numbers, is_trial=True)
        )
        return replace(outcome, operations=operations)

    def _play(self, driving: Driving, text: str, numbers: bytes, is_trial: bool) -> Outcome:
        if driving not in self._recipes:
            self._recipes[driving] = Recipe(self._setup, driving)
        scenario, progress = Scenario(json.loads(text), numbers), self._progress
        executor = self._kind(self._recipes[driving], scenario, progress)
        outcome, initial = Outcome(), None
        try:
            executor.seed(0)
            executor.build()
            initial = _sums(executor)
            if is_trial:
                outcome.built = executor.built()
            _follow_links(executor)
        except Raised as raised:
            where = {"kind": "raised", "step": progress.step, "during": progress.phase}
            outcome.stop = where | describe_failure(raised.__cause__ or raised)
        if initial is not None:
            outcome.stepped_groups = executor.stepped_groups()
            outcome.state = _reported(_sums(executor), initial)
        return outcome


def _follow_links(executor: Executor) -> None:
    scenario, progress = executor.scenario, executor.progress
    rows = progress.rows(scenario.size)
    path = scenario.by_tensor(rows)

    def record(number: int) -> bool:
        """Whether the parameters are still finite."""
        for values, point in zip(path, executor.points(), strict=True):
            values[number] = point
        progress.wrote(rows.shape[1])
        return bool(np.isfinite(rows[number]).all())

    if not record(0):
        return
    progress.step = 1
    for link in scenario.links:
        for event in link.get("events", []):
            # A checkpoint builds an optimizer, which must meet the draws that the first one met.
            executor.seed(0)
            _apply(executor, event)
        gradients = [Gradient(g["pattern"], g.get("scale", 1.0)) for g in link["gradients"]]
        for _ in range(link["steps"]):
            executor.seed(progress.step)
            executor.step(Step(progress.step, gradients, scenario.given, path))
            if not record(progress.step):
                return
            progress.step += 1


def _apply(executor: Executor, event: Fields) -> None:
    match event["event"]:
        case "checkpoint":
            executor.checkpoint()
        case "set":
            executor.set_values({event["name"]: event["value"]})
        case "add_group":
            executor.add_group()
        case other:
            raise ValueError(f"unknown event `{other}`")


def _sums(executor: Executor) -> dict[str, float]:
    sums: dict[str, float] = {}
    for name, value in executor.state():
        # An optimizer may hold anything, such as a tensor that cannot be converted.
        with suppress(Exception):
            if (size := magnitude(value)) is not None:
                sums[name] = sums.get(name, 0.0) + size
    return sums


def _reported(sums: dict[str, float], initial: dict[str, float]) -> dict[str, float | str]:
    """Leaves out a part that is non-finite as it began, like a best loss or an absent limit."""
    return {
        name: size if math.isfinite(size) else str(size)
        for name, size in sums.items()
        if math.isfinite(size) or str(size) != str(initial.get(name))
    }
