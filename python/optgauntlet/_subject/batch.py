"""A batch of runs that the engine steps together, one in each lane (a column of its arrays)."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec

import numpy as np
from numpy.typing import NDArray

from .._drivers.driver import Driver, Oracle
from .._drivers.state import Part, finite, is_plainly_finite, rewritten, rows, table
from .._errors import InputError, headline
from .._formats import Array
from .._recipes.recipe import Recipe, T
from .._workers.messages import Evaluate

P = ParamSpec("P")


def handles_state(method: Callable[P, T]) -> Callable[P, T]:
    """The engine takes any other exception for a finding, but here the fault would be ours."""

    @wraps(method)
    def guarded(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            return method(*arguments, **keywords)
        except Exception as error:
            raise InputError(f"cannot handle the optimizer's state: {headline(error)}") from error

    return guarded


class Batch:
    """Lanes that share one driver until a checkpoint gives some of them another.

    A checkpoint may lose what all lanes share, such as a step count, so it cannot be applied to
    a few columns of a driver. Each driver steps every lane and answers for those it owns.
    """

    def __init__(self, recipe: Recipe, dims: int, lanes: int, parts: Sequence[Part] = ()) -> None:
        self._recipe = recipe
        self._dims, self._lanes, self._width = dims, lanes, recipe.width(lanes)
        self.evaluations = 0
        self._parts = parts
        self._checked = [part for part in parts if not part.may_be_infinite]
        self._checked_names = [part.name for part in self._checked]
        # Made at the first step, since an optimizer may copy the parameters that it is built on.
        self._drivers: dict[int, Driver] = {}
        self._skipped = 0
        self._owners = np.zeros(lanes, np.intp)
        self._resumed_since_step: dict[int, int] = {}

    def answer(
        self, method: str, argument: str, numbers: Array, evaluate: Evaluate
    ) -> Array | None:
        """Carries out a request of the native module."""

        def oracle(points: Array) -> tuple[Array, Array]:
            answers = evaluate(points).reshape(-1, self._lanes)
            return answers[0], answers[1:]

        match method:
            case "step":
                x, gradient = numbers.reshape(2, self._dims, self._lanes)
                return self.step(x, gradient, oracle)
            case "eval_points":
                return self.eval_points(numbers.reshape(self._dims, self._lanes))
            case "finite_lanes":
                return self.finite_lanes()
            case "state":
                return self.state()
            case "write":
                self.write(numbers.tolist())
            case "skip_schedule":
                self._skipped = int(argument)
            case "checkpoint":
                self.checkpoint(int(argument))
        return None

    def step(self, x: Array, gradient: Array, oracle: Oracle) -> Array:
        def padded_oracle(point: Array) -> tuple[Array, Array]:
            self.evaluations += 1
            loss, gradient = oracle(np.ascontiguousarray(point[:, : self._lanes]))
            return self._padded(loss[None])[0], self._padded(gradient)

        x, gradient = self._padded(x), self._padded(gradient)
        if not self._drivers:
            self._drivers[0] = self._recipe.start(x)
            if self._skipped:
                self._drivers[0].skip_schedule(self._skipped)
        if self._resumed_since_step:
            self._drivers = {owner: self._drivers[owner] for owner in np.unique(self._owners)}
            self._resumed_since_step.clear()
        for driver in self._each():
            driver.move_to(x)
            driver.step(gradient, padded_oracle)
        return self._owned([driver.position() for driver in self._each()])

    def eval_points(self, x: Array) -> Array:
        if not self._drivers or not self._each()[0].has_eval_point:
            return x
        for driver in self._each():
            driver.move_to(self._padded(x))
        return self._owned([driver.eval_point() for driver in self._each()])

    @handles_state
    def state(self) -> Array:
        return self._owned([table(d.state(), self._parts, self._width) for d in self._each()])

    @handles_state
    def finite_lanes(self) -> Array | None:
        """One row, with 1 where a lane's state is finite and else 0. `None` if all are."""
        states = [driver.state_with(self._checked_names) for driver in self._each()]
        if all(is_plainly_finite(state, self._checked_names) for state in states):
            return None
        answers = [finite(state, self._checked, self._width) for state in states]
        return self._owned(answers).astype(np.float64)

    @handles_state
    def write(self, numbers: Sequence[float]) -> None:
        """Replaces the state of a lone lane, touching only the parts that differ."""
        if not self._drivers:
            return
        driver = self._drivers[int(self._owners[0])]
        state = driver.state()
        ends = np.cumsum([part.width for part in self._parts])
        for part, new in zip(self._parts, np.split(np.array(numbers), ends), strict=False):
            old = table(state, [part], 1)[:, 0]
            if part.name in state and not np.array_equal(old, new, equal_nan=True):
                driver.replace(part.name, rewritten(state[part.name], deque(new)))

    def checkpoint(self, lane: int) -> None:
        if not (self._drivers and self._each()[0].has_checkpoints):
            return
        owner = int(self._owners[lane])
        if owner not in self._resumed_since_step:
            new_owner = max(self._drivers) + 1
            self._drivers[new_owner] = self._drivers[owner].resumed()
            self._resumed_since_step[owner] = new_owner
        self._owners[lane] = self._resumed_since_step[owner]

    @handles_state
    def named_state(self) -> dict[str, Array]:
        """Every number that the first driver holds, whether or not it is in a part."""
        state = self._each()[0].state()
        return {name: rows(value, self._width) for name, value in state.items()}

    def _each(self) -> list[Driver]:
        if not self._drivers:
            return [self._recipe.start(np.zeros((self._dims, self._width)))]
        return list(self._drivers.values())

    def _padded(self, array: Array) -> Array:
        if self._width == self._lanes:
            return array
        padded = np.empty((len(array), self._width))
        padded[:, : self._lanes], padded[:, self._lanes :] = array, 1
        return padded

    def _owned(self, answers: list[NDArray[Any]]) -> NDArray[Any]:
        merged = np.ascontiguousarray(answers[0][:, : self._lanes])
        if len(answers) == 1:
            return merged
        for owner, answer in list(zip(self._drivers, answers, strict=False))[1:]:
            np.copyto(merged, answer[:, : self._lanes], where=self._owners == owner)
        return merged
