"""One run on a model's tensors, in a scenario or in training, which the native module drives."""

import json
from collections import deque
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

from .._drivers.state import rewritten, rows
from .._formats import Array
from .._recipes.parameters import Parameters
from .._recipes.recipe import Recipe
from .._workers.messages import Evaluate, Reply
from .batch import handles_state


class TensorRun:
    def __init__(
        self,
        recipe: Recipe,
        parameters: Parameters,
        sentinels: frozenset[str] = frozenset(),
        scales_rate: bool = False,
    ) -> None:
        self._recipe, self._parameters = recipe, parameters
        self._sentinels, self._scales_rate = sentinels, scales_rate
        self._size, self._steps = parameters.size, 0

    def answer(self, method: str, argument: str, numbers: Array, evaluate: Evaluate) -> Reply:
        """The numbers end with `x` if the caller has changed it."""

        def oracle(point: Array) -> tuple[float, Array]:
            answers = evaluate(point)
            return answers[0], answers[1:]

        if method == "build":
            self._seed(0)
            self._driver = self._recipe.build(self._parameters, numbers)
            return "scales_rate" * self._scales_rate, self._driver.position()
        if method == "replace":
            self._replace(argument, numbers)
            return None
        gradient, x = numbers[: self._size * (method == "step")], numbers[-self._size or None :]
        if len(numbers) > len(gradient):
            self._driver.move_to(x)
        match method:
            case "step":
                self._steps += 1
                if self._parameters.purpose == "scenario":
                    self._seed(self._steps)
                factor, *absent = argument.split()
                self._driver.rate_factor = float(factor)
                self._driver.step(gradient, oracle, set(map(int, absent)))
            case "apply" if not self._apply(json.loads(argument)):
                return "declined", np.empty(0)
            case "skip_schedule":
                self._driver.skip_schedule(int(argument))
            case "eval_point":
                return self._driver.eval_point()
            case "state":
                return self._state()
            case "is_finite":
                return np.array([self._is_finite()], np.float64)
            case "stepped_groups":
                return np.array(self._recipe.stepped_groups(self._driver), np.float64)
        return self._driver.position()

    def _seed(self, step: int) -> None:
        """A scenario's draws depend on the step alone, so that no event shifts the later ones."""
        self._recipe.seed((self._parameters.seed * 1_000_003 + step) % 2**32)

    def _apply(self, event: dict[str, Any]) -> bool:
        driver: Any = self._driver
        given = self._parameters
        recipe: Any = self._recipe.with_values(given.options)
        if given.purpose == "scenario":
            # A checkpoint builds an optimizer, which must meet the draws that the first one met.
            self._seed(0)
        match event["event"]:
            case "checkpoint" if driver.has_checkpoints:
                self._driver = driver.resumed()
            case "set":
                values = {event["name"]: event["value"]}
                driver.set_values(recipe.entries(values, in_group="groups" in recipe.abilities))
            case "add_group":
                driver.add_group(partial(recipe.group, given, -1))
            case _:
                return False
        return True

    @handles_state
    def _state(self) -> tuple[str, Array]:
        parts = {}
        for name, value in self._driver.state().items():
            # An optimizer may hold anything, such as a tensor that cannot be converted.
            with suppress(Exception):
                is_switch = type(value[0] if type(value) is list else value) is bool
                if not is_switch and len(numbers := rows(value, 1).ravel()):
                    parts[name] = numbers
        widths = json.dumps([[name, len(numbers)] for name, numbers in parts.items()])
        return widths, np.concatenate([np.empty(0), *parts.values()])

    @handles_state
    def _replace(self, name: str, numbers: Array) -> None:
        if name in (state := self._driver.state()):
            self._driver.replace(name, rewritten(state[name], deque(numbers)))

    @handles_state
    def _is_finite(self) -> bool:
        return bool(self._driver.non_finite_parts() <= self._sentinels)
