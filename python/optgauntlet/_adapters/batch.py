"""A batch of runs that the engine steps together, one in each lane (a column of its arrays)."""

from collections import deque
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any, ParamSpec

import numpy as np
from numpy.typing import NDArray

from .._errors import InputError, headline
from .._formats import Array
from .interface import Adapter, Instance, Oracle, T
from .state import Part, finite, is_plainly_finite, rewritten, rows, table

P = ParamSpec("P")


def _handles_state(method: Callable[P, T]) -> Callable[P, T]:
    """The engine takes any other exception for a finding, but here the fault would be ours."""

    @wraps(method)
    def guarded(*arguments: P.args, **keywords: P.kwargs) -> T:
        try:
            return method(*arguments, **keywords)
        except Exception as error:
            raise InputError(f"cannot handle the optimizer's state: {headline(error)}") from error

    return guarded


class Batch:
    """Lanes that share one instance until a checkpoint gives some of them another.

    A checkpoint may lose what all lanes share, such as a step count, so it cannot be applied to
    a few columns of an instance. Each instance steps every lane and answers for those it owns.
    """

    def __init__(self, adapter: Adapter, dims: int, lanes: int, parts: Sequence[Part] = ()) -> None:
        self._adapter = adapter
        self._dims, self._lanes, self._width = dims, lanes, adapter.width(lanes)
        self.shape, self.evaluations = (dims, lanes), 0
        self._parts = parts
        self._checked = [part for part in parts if not part.may_be_infinite]
        self._checked_names = [part.name for part in self._checked]
        # Made at the first step, since an optimizer may copy the parameters that it is built on.
        self._instances: dict[int, Instance] = {}
        self._owners = np.zeros(lanes, np.intp)
        self._resumed_since_step: dict[int, int] = {}
        self._rate_factor = 1.0

    def step(self, x: Array, gradient: Array, oracle: Oracle) -> Array:
        def padded_oracle(point: Array) -> tuple[Array, Array]:
            self.evaluations += 1
            loss, gradient = oracle(np.ascontiguousarray(point[:, : self._lanes]))
            return self._padded(loss[None])[0], self._padded(gradient)

        x, gradient = self._padded(x), self._padded(gradient)
        if not self._instances:
            self._instances[0] = self._adapter.start(x)
        if self._resumed_since_step:
            self._instances = {owner: self._instances[owner] for owner in np.unique(self._owners)}
            self._resumed_since_step.clear()
        for instance in self._instances.values():
            instance.rate_factor = self._rate_factor
        return self._owned([each.step(x, gradient, padded_oracle) for each in self._each()])

    def eval_points(self, x: Array) -> Array:
        if not self._instances or not self._each()[0].has_eval_point:
            return x
        return self._owned([instance.eval_point(self._padded(x)) for instance in self._each()])

    @_handles_state
    def state(self) -> Array:
        return self._owned([table(i.state(), self._parts, self._width) for i in self._each()])

    @_handles_state
    def finite_lanes(self) -> Array | None:
        """One row, with 1 where a lane's state is finite and else 0. `None` if all are."""
        states = [instance.state_with(self._checked_names) for instance in self._each()]
        if all(is_plainly_finite(state, self._checked_names) for state in states):
            return None
        answers = [finite(state, self._checked, self._width) for state in states]
        return self._owned(answers).astype(np.float64)

    @_handles_state
    def write(self, numbers: Sequence[float]) -> None:
        """Replaces the state of a lone lane, touching only the parts that differ."""
        if not self._instances:
            return
        instance = self._instances[int(self._owners[0])]
        state = instance.state()
        ends = np.cumsum([part.width for part in self._parts])
        for part, new in zip(self._parts, np.split(np.array(numbers), ends), strict=False):
            old = table(state, [part], 1)[:, 0]
            if part.name in state and not np.array_equal(old, new, equal_nan=True):
                instance.replace(part.name, rewritten(state[part.name], deque(new)))

    def checkpoint(self, lane: int) -> None:
        if not (self._instances and self._each()[0].has_checkpoints):
            return
        owner = int(self._owners[lane])
        if owner not in self._resumed_since_step:
            new_owner = max(self._instances) + 1
            self._instances[new_owner] = self._instances[owner].resumed()
            self._resumed_since_step[owner] = new_owner
        self._owners[lane] = self._resumed_since_step[owner]

    def set_rate_factor(self, factor: float) -> Array | None:
        """`None` if the optimizer cannot scale its own rate. The engine then scales its moves."""
        if not self._adapter.scales_rate:
            return None
        self._rate_factor = factor
        return np.ones((1, 1))

    @_handles_state
    def named_state(self) -> dict[str, Array]:
        """Every number that the first instance holds, whether or not it is in a part."""
        state = self._each()[0].state()
        return {name: rows(value, self._width) for name, value in state.items()}

    def _each(self) -> list[Instance]:
        if not self._instances:
            return [self._adapter.start(np.zeros((self._dims, self._width)))]
        return list(self._instances.values())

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
        for owner, answer in list(zip(self._instances, answers, strict=False))[1:]:
            np.copyto(merged, answer[:, : self._lanes], where=self._owners == owner)
        return merged
