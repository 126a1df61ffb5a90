"""Finds out by experiment which short cuts the engine may take with an optimizer's runs."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np

from .._drivers.state import Part
from .._errors import headline
from .._formats import FORMATS, Array
from .._recipes import Recipe
from .batch import Batch
from .short_runs import STEPS, Path, gradients, scripted, walk

MOST_LANES = 4096
_ROUNDINGS = 64


@dataclass(frozen=True)
class Traits:
    coupling: str | None = "it takes no step on a unit test"
    position_free: bool = False
    symmetric: bool = False
    has_eval_point: bool = False
    checkpoint_loses_state: bool = False
    moves: bool = False


def first_step_error(recipe: Recipe) -> str | None:
    try:
        next(walk(recipe, gradients(1, unlike=False)))
    except Exception as error:
        return headline(error)
    return None


def find_traits(recipe: Recipe) -> Traits:
    slopes = gradients(10)
    alone = Path.of(walk(recipe, slopes))
    # A coarse format hides small effects, and may itself switch on code such as master weights.
    exact = replace(recipe, dtype="float64")
    formats = [recipe]
    if recipe.dtype != "float64" and not first_step_error(exact):
        formats.append(exact)
    return Traits(
        coupling=None if recipe.compiles else _coupling(formats, alone),
        position_free=all(map(_is_position_free, formats)),
        symmetric=_is_symmetric(recipe, alone)
        and all(_is_symmetric(each, Path.of(walk(each, slopes))) for each in formats[1:]),
        has_eval_point=recipe.start(np.zeros((1, 1))).has_eval_point,
        checkpoint_loses_state=recipe.packages == ("torch",)
        and not Path.of(walk(recipe, slopes, checkpoints=(1, 10, 30, 75))).matches(alone),
        moves=bool(Path.of(walk(recipe, gradients(1, unlike=False))).points.any()),
    )


def _coupling(formats: list[Recipe], alone: Path) -> str | None:
    """Why runs cannot share an instance, or `None` if they can."""
    recipe = formats[0]
    if alone.error:
        return f"it raised {alone.error} in the batching experiment"
    if recipe.way.closure or _reads_the_loss(recipe):
        return "it reads the loss"
    # Small batches first: a preconditioner over a wide one would take minutes.
    for each, dims in [(formats[-1], 1), (recipe, 10)]:
        slopes = gradients(dims)
        lone = alone if dims == 10 else Path.of(walk(each, slopes))
        beside_small = Path.of(walk(each, _among(slopes, np.full(64, 1e-3), lane=3)), lane=3)
        if not beside_small.matches(lone, _ROUNDINGS * FORMATS[each.dtype].epsilon * lone.extent()):
            return "a run among others differs from the same run alone"
        extreme_scales = np.resize([1e4, -1e-8, 0, -7, 1e12, 1e-30, 1e30], 64)
        if not beside_small.matches(
            Path.of(walk(each, _among(slopes, extreme_scales, 40, with_nonfinite=True)), lane=40)
        ):
            return "a run depends on the gradients of the runs beside it"
    if not beside_small.matches(Path.of(walk(recipe, _among(slopes, np.ones(MOST_LANES), lane=0)))):
        return "a run depends on the size of its tensor"
    return None


def _among(
    slopes: Array, scales: Array, lane: int, with_nonfinite: bool = False
) -> Iterator[Array]:
    """Puts `slopes` in one lane of a batch. Other lanes may be non-finite, as after a blow-up."""
    for step, (own, other) in enumerate(zip(slopes, slopes[::-1], strict=True)):
        gradient = (other + 0.5) * scales
        if with_nonfinite and step > STEPS * 3 // 4:
            gradient[:, :2] = np.inf, np.nan
        gradient[:, lane] = own[:, 0]
        yield gradient


def _reads_the_loss(recipe: Recipe) -> bool:
    batch, _ = next(walk(recipe, gradients(1, unlike=False)))
    return batch.evaluations > 0


def _is_symmetric(recipe: Recipe, path: Path) -> bool:
    """Whether opposite gradients give opposite points, to the last bit."""
    opposite = Path.of(walk(recipe, -gradients(10)))
    return not path.error and path.matches(replace(opposite, points=-opposite.points))


def _is_position_free(recipe: Recipe) -> bool:
    def place(step: int) -> float:
        return (0.5, -2.0, 0.0, 1.0, 64.0)[step // 3 % 5]

    slopes = gradients(2, unlike=False)
    home = Path.of(walk(recipe, slopes, oracle=scripted, place=lambda _: 0.0))
    away = Path.of(walk(recipe, slopes, oracle=scripted, place=place))
    if home.points.shape != away.points.shape or not len(home.points):
        return False
    places = np.array([place(step) for step in range(len(away.points))])[:, None, None]
    rounding = 8 * FORMATS[recipe.dtype].epsilon * (np.abs(places) + home.extent())
    return home.matches(replace(away, points=away.points - places), rounding)


def find_parts(recipe: Recipe, dims: int) -> list[Part]:
    """The parts of the state. A counter is one on which two different runs agree."""
    fresh = Batch(recipe, dims, 1).named_state()
    runs = [_states(recipe, gradients(dims, 1, unlike=False)), _states(recipe, -gradients(dims))]
    idle = _idle_state(recipe, dims)

    @cache
    def wider() -> dict[str, Array]:
        return _idle_state(recipe, dims + 1)

    parts = []
    for name in {name: None for run in runs for state in run for name in state}:
        first, second = ([state.get(name, np.empty((0, 1))) for state in run] for run in runs)
        width = max(map(len, first + second))
        initial = fresh.get(name, (first + second)[0])
        constant = all(_same(initial, value) for value in first + second)
        # `group.eps` and the like are settings unless they change. Plain names are always state.
        if width and not (constant and "." in name and name in fresh):
            sentinel = np.isinf(initial).any() and (constant or name in fresh)
            # Runs also agree on a tensor that neither changed, and on a part that both made NaN.
            untouched = constant and len(wider().get(name, ())) > width
            counts = not untouched and all(np.isfinite(value).all() for value in first)
            counter = all(map(_same, first, second)) and bool(counts or sentinel)
            parts.append(Part(name, width, counter, bool(sentinel), _unmade(idle, name, counter)))
    return parts


def _idle_state(recipe: Recipe, dims: int) -> dict[str, Array]:
    """State that is made at the first step is seen nearly fresh after a step without a gradient."""
    return next(iter(_states(recipe, np.zeros((1, dims, 1)))), {})


def _unmade(idle: dict[str, Array], name: str, counter: bool) -> Array:
    unmade = np.nan_to_num(idle.get(name, np.zeros((0, 1))), posinf=0, neginf=0)
    return 0 * unmade if counter and (unmade == 1).all() else unmade


def _states(recipe: Recipe, slopes: Array) -> list[dict[str, Array]]:
    states = []
    with suppress(Exception):
        for batch, _ in islice(walk(recipe, slopes), 0, None, 9):
            states.append(batch.named_state())
    return states


def _same(first: Array, second: Array) -> bool:
    return np.array_equal(first, second, equal_nan=True)
