"""Short runs on made-up gradients, from which experiments learn how an optimizer behaves."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import count

import numpy as np

from .._drivers.driver import Oracle
from .._formats import Array
from .._recipes import Recipe
from .batch import Batch

STEPS = 128
# Some optimizers only gather statistics at first, as RAdam's variants do for five steps.
FEWEST_STEPS = 10
# Runs on a large model are shortened to this many numbers.
_MOST_NUMBERS = 1_000_000
# L-BFGS does twenty iterations in a step, each slower than the last.
_MOST_EVALUATIONS = 2 * STEPS
_SCALES = np.array([1, 1e-2, 30, 1e-4, 0.3, 1e3, 3, 1e-6, 0.05, 100])


def gradients(dims: int, seed: int = 0, *, unlike: bool = True, length: int | None = None) -> Array:
    """Noisy slopes for one lane, shaped (steps, dims, 1), that turn round and change in size.

    `unlike` gives coordinates very different scales, and some steps no gradient at all.
    """
    length = length or min(max(_MOST_NUMBERS // dims, FEWEST_STEPS), STEPS)
    draws = np.random.Generator(np.random.PCG64(seed)).random((length, dims))
    steps = np.arange(length)[:, None]
    slopes = (0.25 + draws) * np.where(steps % (61 + 7 * seed) < 45, -1, 1)
    if unlike:
        slopes *= np.resize(_SCALES, dims) * np.where(steps % 50 < 40, 1, 20) * (steps % 37 < 34)
    shaped: Array = slopes[:, :, None]
    return shaped


def bowl(x: Array, gradient: Array) -> Oracle:
    """A bowl that has this gradient at `x`."""

    def evaluate(point: Array) -> tuple[Array, Array]:
        slope = gradient + np.where(point == x, 0, point - x)
        return 1 + (slope**2).sum(axis=0) / 2, slope

    return evaluate


def scripted(x: Array, gradient: Array) -> Oracle:
    """Answers that do not depend on where they are asked, so no rounding of `x` reaches them."""
    shrinking = (0.25**asked for asked in count())

    def evaluate(point: Array) -> tuple[Array, Array]:
        slope = gradient * next(shrinking)
        return 1 + (slope**2).sum(axis=0) / 2, slope

    return evaluate


def walk(
    recipe: Recipe,
    slopes: Iterable[Array],
    *,
    oracle: Callable[[Array, Array], Oracle] = bowl,
    place: Callable[[int], float] | None = None,
    checkpoints: Collection[int] = (),
) -> Iterator[tuple[Batch, Array]]:
    """Yields the batch and its points after each step. `place` says where each step begins."""
    batch = None
    for step, gradient in enumerate(slopes):
        if batch is None:
            batch, x = Batch(recipe, *gradient.shape), np.zeros(gradient.shape)
        if place is not None:
            x = np.full(gradient.shape, place(step))
        if step in checkpoints:
            batch.checkpoint(0)
        x = batch.step(x, gradient, oracle(x, gradient))
        yield batch, x
        if batch.evaluations > _MOST_EVALUATIONS:
            return


@dataclass(frozen=True)
class Path:
    """One lane's parameters and scored point after each step, up to any error."""

    points: Array
    error: str | None

    @classmethod
    def of(cls, steps: Iterator[tuple[Batch, Array]], lane: int = 0) -> "Path":
        points, error = [], None
        try:
            for batch, x in steps:
                points.append(np.array([x[:, lane], batch.eval_points(x)[:, lane]]))
        except Exception as raised:
            error = type(raised).__name__
        return cls(np.array(points), error)

    def matches(self, other: "Path", tolerance: Array | float = 0.0) -> bool:
        if self.error != other.error or self.points.shape != other.points.shape:
            return False
        # Before NumPy 2, `isclose` fails on an array of tolerances if any point is not finite.
        ours, theirs = self.points, other.points
        with np.errstate(all="ignore"):
            is_close = np.abs(ours - theirs) <= tolerance
        is_close &= np.isfinite(theirs)
        return bool((is_close | (ours == theirs) | (np.isnan(ours) & np.isnan(theirs))).all())

    def extent(self) -> Array:
        """Each coordinate's furthest finite distance from 0 up to each step."""
        sizes = np.where(np.isfinite(self.points), np.abs(self.points), 0)
        return np.maximum.accumulate(sizes, axis=0)
