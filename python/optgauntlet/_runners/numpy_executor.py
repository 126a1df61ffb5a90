"""Carries out a scenario on a function `step(x, gradient, state)`."""

import pickle
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from .._adapters.numpy_step import NumpyAdapter
from .executor import Built, Executor
from .scenario import Fields, Step


class NumpyExecutor(Executor):
    abilities = frozenset({"checkpoint", "set", "strides", "reuse_grad"})
    adapter: NumpyAdapter

    def build(self) -> None:
        dtype, count = self.adapter.numpy_dtype, len(self.scenario.tensors)
        self._given = [self.scenario.stored(index).astype(dtype) for index in range(count)]
        self._points = [rows[0, ...].copy("K") for rows in self._given]
        self._gradients = [np.empty_like(point) for point in self._points]
        self._states: list[dict[object, object]] = [{} for _ in range(count)]

    def step(self, step: Step) -> None:
        for index, (pattern, _) in enumerate(step.gradients):
            if pattern == "absent":
                continue
            gradient = self._gradients[index]
            if not self.scenario.reuse_grad:
                gradient = np.empty_like(gradient)
            is_bowl = pattern == "bowl"
            gradient[...] = (
                step.bowl_gradient(index) if is_bowl else self._given[index][step.number]
            )
            with self.progress.during("step"):
                x = self._points[index]
                self._points[index] = self.adapter.step(x, gradient, self._states[index])

    def checkpoint(self) -> None:
        with self.progress.during("checkpoint"):
            self._states = pickle.loads(pickle.dumps(self._states))

    def set_values(self, values: Fields) -> None:
        current = self.adapter.keywords
        changed = self.recipe.keywords(values, current)
        self.adapter = replace(self.adapter, keywords={**current, **changed})

    def points(self) -> list[Any]:
        return self._points

    def state(self) -> Iterator[tuple[str, object]]:
        return ((str(name), value) for state in self._states for name, value in state.items())

    def built(self) -> Built:
        return Built(title="step")
