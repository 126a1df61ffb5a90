"""Finds out by experiment how an optimizer can be driven, and what may be assumed of it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np

from .._adapters import Adapter
from .._adapters.batch import Batch
from .._adapters.state import Part
from .._errors import InputError, headline
from .._formats import FORMATS, Array, Layout
from .short_runs import STEPS, Path, gradients, scripted, walk

MOST_LANES = 4096
_ROUNDINGS = 64
# A step's cost is counted in tensor operations, since timings vary from run to run.
# Most optimizers do 25 to 120, and L-BFGS 1,800.
HEAVY_OPERATIONS = 150
COUNTED_STEPS = 16

_HINTS = {
    "does not require grad": "it needs second derivatives, and tests give only losses and slopes",
    "obj_fn": "it needs second derivatives, and tests give only losses and slopes",
    "NotImplementedError": "it has no step(), as when it updates during the backward pass",
    "process group": "it needs torch.distributed to be set up",
    "does not support dense": "tests give dense gradients",
}


@dataclass(frozen=True)
class Traits:
    coupling: str | None
    position_free: bool
    symmetric: bool
    has_eval_point: bool
    checkpoint_loses_state: bool
    moves: bool
    heavy: bool


def check_layout(adapter: Adapter, layout: Layout | None) -> None:
    if layout not in (None, *adapter.layouts):
        raise InputError(f'layout {layout!r} is for torch optimizers; use "matrix"')


def drivable(adapter: Adapter, layout: Layout | None, name: str, like: Adapter | None) -> Adapter:
    """The adapter in the first layout that takes a step, with a closure if that matters."""
    check_layout(adapter, layout)
    errors: list[Exception] = []
    for candidate in [layout] if layout else adapter.layouts:
        for closure in (like.closure,) if like else (None, *adapter.closures):
            attempt = replace(adapter, layout=candidate, closure=closure)
            if error := _first_step_error(attempt):
                errors.append(error)
            elif closure is None and not like and _closure_matters(attempt):
                return replace(attempt, closure=adapter.closures[0])
            else:
                return attempt
    raise InputError(refusal(name, [headline(error) for error in errors])) from errors[0]


def _first_step_error(adapter: Adapter) -> Exception | None:
    try:
        next(walk(adapter, gradients(1, unlike=False)))
    except Exception as error:
        return error
    return None


def hinted(reasons: list[str]) -> str | None:
    """What the optimizer needs and cannot be given, if one of its errors tells."""
    for sign, hint in _HINTS.items():
        for reason in reasons:
            if sign in reason:
                return f"{hint} ({reason})"
    return None


def refusal(name: str, reasons: list[str]) -> str:
    if hint := hinted(reasons):
        return f"cannot drive {name}: {hint}"
    if "required positional argument" in reasons[0]:
        return f"cannot drive {name}: give the missing value, as in NAME:key=value ({reasons[0]})"
    return f"cannot drive {name}: building it and taking one step raised {reasons[0]}"


def _closure_matters(plain: Adapter) -> bool:
    # An optax transformation that wants the loss refuses to step without it.
    if not plain.closures or plain.isolates_lanes:
        return False
    with_closure = replace(plain, closure=plain.closures[0])
    if _first_step_error(with_closure):
        return False
    slopes = gradients(2, unlike=False)
    return not Path.of(walk(plain, slopes)).matches(Path.of(walk(with_closure, slopes)))


def find_traits(adapter: Adapter) -> Traits:
    slopes = gradients(10)
    alone = Path.of(walk(adapter, slopes))
    # A coarse format hides small effects, and may itself switch on code such as master weights.
    exact = replace(adapter, dtype="float64")
    formats = [adapter]
    if adapter.dtype != "float64" and not _first_step_error(exact):
        formats.append(exact)
    return Traits(
        coupling=None if adapter.isolates_lanes else _coupling(formats, alone),
        position_free=all(map(_is_position_free, formats)),
        symmetric=_is_symmetric(adapter, alone)
        and all(_is_symmetric(each, Path.of(walk(each, slopes))) for each in formats[1:]),
        has_eval_point=adapter.start(np.zeros((1, 1))).has_eval_point,
        checkpoint_loses_state=adapter.has_checkpoints
        and not Path.of(walk(adapter, slopes, checkpoints=(1, 10, 30, 75))).matches(alone),
        moves=bool(Path.of(walk(adapter, gradients(1, unlike=False))).points.any()),
        heavy=_is_heavy(adapter),
    )


def _is_heavy(adapter: Adapter) -> bool:
    steps = islice(walk(adapter, gradients(1, unlike=False)), COUNTED_STEPS)
    path, operations = adapter.counting_operations(lambda: Path.of(steps))
    return operations > HEAVY_OPERATIONS * max(len(path.points), 1)


def _coupling(formats: list[Adapter], alone: Path) -> str | None:
    """Why runs cannot share an instance, or `None` if they can."""
    adapter = formats[0]
    if alone.error:
        return f"it raised {alone.error} in the batching experiment"
    if adapter.closure or _reads_the_loss(adapter):
        return "it reads the loss"
    # Small batches first: a preconditioner over a wide one would take minutes.
    for each, dims in [(formats[-1], 1), (adapter, 10)]:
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
    if not beside_small.matches(
        Path.of(walk(adapter, _among(slopes, np.ones(MOST_LANES), lane=0)))
    ):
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


def _reads_the_loss(adapter: Adapter) -> bool:
    batch, _ = next(walk(adapter, gradients(1, unlike=False)))
    return batch.evaluations > 0


def _is_symmetric(adapter: Adapter, path: Path) -> bool:
    """Whether opposite gradients give opposite points, to the last bit."""
    opposite = Path.of(walk(adapter, -gradients(10)))
    return not path.error and path.matches(replace(opposite, points=-opposite.points))


def _is_position_free(adapter: Adapter) -> bool:
    def place(step: int) -> float:
        return (0.5, -2.0, 0.0, 1.0, 64.0)[step // 3 % 5]

    slopes = gradients(2, unlike=False)
    home = Path.of(walk(adapter, slopes, oracle=scripted, place=lambda _: 0.0))
    away = Path.of(walk(adapter, slopes, oracle=scripted, place=place))
    if home.points.shape != away.points.shape or not len(home.points):
        return False
    places = np.array([place(step) for step in range(len(away.points))])[:, None, None]
    rounding = 8 * FORMATS[adapter.dtype].epsilon * (np.abs(places) + home.extent())
    return home.matches(replace(away, points=away.points - places), rounding)


def find_parts(adapter: Adapter, dims: int) -> list[Part]:
    """The parts of the state. A counter is one on which two different runs agree."""
    fresh = Batch(adapter, dims, 1).named_state()
    runs = [_states(adapter, gradients(dims, 1, unlike=False)), _states(adapter, -gradients(dims))]
    idle = _idle_state(adapter, dims)

    @cache
    def wider() -> dict[str, Array]:
        if adapter.shapes is None:
            return _idle_state(adapter, dims + 1)
        return _idle_state(replace(adapter, shapes=adapter.shapes * 2), dims * 2)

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


def refreshed(parts: list[Part], adapter: Adapter, dims: int) -> list[Part]:
    """The parts of the same optimizer at another rate, on which their first values may depend."""
    idle = _idle_state(adapter, dims)
    return [part._replace(fresh=_unmade(idle, part.name, part.counter)) for part in parts]


def _idle_state(adapter: Adapter, dims: int) -> dict[str, Array]:
    """State that is made at the first step is seen nearly fresh after a step without a gradient."""
    return next(iter(_states(adapter, np.zeros((1, dims, 1)))), {})


def _unmade(idle: dict[str, Array], name: str, counter: bool) -> Array:
    unmade = np.nan_to_num(idle.get(name, np.zeros((0, 1))), posinf=0, neginf=0)
    return 0 * unmade if counter and (unmade == 1).all() else unmade


def _states(adapter: Adapter, slopes: Array) -> list[dict[str, Array]]:
    states = []
    with suppress(Exception):
        for batch, _ in islice(walk(adapter, slopes), 0, None, 9):
            states.append(batch.named_state())
    return states


def _same(first: Array, second: Array) -> bool:
    return np.array_equal(first, second, equal_nan=True)
