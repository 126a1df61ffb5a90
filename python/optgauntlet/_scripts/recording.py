"""Notes down what the engine gives an optimizer, so that a script can give it the same."""

from dataclasses import dataclass

import numpy as np

from .._drivers.driver import Oracle
from .._formats import Array
from .._subject.batch import Batch
from .._subject.subject import Subject
from .._workers.pool import Workers


@dataclass
class Step:
    moved_to: list[float] | None
    checkpoint: bool
    answers: list[tuple[float, list[float]]]
    end: list[float]


class Recorder(Subject):
    """The subject, with the steps of its first batch kept. A replay runs the chain first."""

    def __init__(self, subject: Subject) -> None:
        vars(self).update(subject.__getstate__(), workers=Workers())
        self.steps: list[Step] = []

    def batch(self, dims: int, lanes: int) -> Batch:
        if self.steps:
            return super().batch(dims, lanes)
        return _RecordedBatch(self, dims)


class _RecordedBatch(Batch):
    def __init__(self, recorder: Recorder, dims: int) -> None:
        super().__init__(recorder.recipe, dims, 1, recorder.parts(dims))
        self._steps = recorder.steps
        self._checkpointed = False

    def checkpoint(self, lane: int) -> None:
        self._checkpointed = True
        super().checkpoint(lane)

    def step(self, x: Array, gradient: Array, oracle: Oracle) -> Array:
        def noted(point: Array) -> tuple[Array, Array]:
            loss, slope = oracle(point)
            step.answers.append((float(loss[0]), slope[:, 0].tolist()))
            return loss, slope

        place = x[:, 0].tolist()
        stayed = bool(self._steps) and np.array_equal(self._steps[-1].end, place, equal_nan=True)
        step = Step(None if stayed else place, self._checkpointed, [], place)
        self._steps.append(step)
        self._checkpointed = False
        noted(x)
        moved = super().step(x, gradient, noted)
        step.end = moved[:, 0].tolist()
        return moved
