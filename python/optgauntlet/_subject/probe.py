"""Finds out by short trials how an optimizer is driven."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from .._drivers.driver import Driver, Tensor
from .._errors import InputError, headline, reason_to_abort
from .._formats import Array, Shape
from .._recipes.parameters import Parameters
from .._recipes.recipe import Built, Recipe, Way
from .._recipes.values import may_be_member, numbers
from .._workers import heartbeat
from .short_runs import bowl, gradients

_COUNTED_STEPS = 16
_MATRIX, _VECTOR = (4, 3), (3,)
_MODELS: tuple[list[Shape], ...] = ([_MATRIX, _VECTOR], [_MATRIX], [_VECTOR])
_UNPAIRED = "two matrices that cannot be multiplied"
_HINTS = {
    "does not require grad": "it needs second derivatives, and tests give only losses and slopes",
    "obj_fn": "it needs second derivatives, and tests give only losses and slopes",
    "NotImplementedError": "it has no step(), as when it updates during the backward pass",
    "process group": "it needs torch.distributed to be set up",
    "does not support dense": "tests give dense gradients",
    _UNPAIRED: "it takes matrices in pairs, as low-rank factors",
}


@dataclass(frozen=True)
class Driving:
    way: Way
    passed_on: Mapping[str, object] = field(default_factory=dict)
    # `None` if it could not be built.
    built: Built | None = None
    # What its first step raised in every way of driving it, the most telling first.
    errors: Sequence[str] = ()
    keeps_groups: bool = False
    # In a step on one tensor. Timings would vary from run to run.
    operations: float = 0.0
    # The parts of its state that are infinite by design, such as the best loss so far.
    sentinels: frozenset[str] = frozenset()

    @property
    def needs_more_than_gradients(self) -> bool:
        return _hinted(self.errors) is not None

    @property
    def is_bad_input(self) -> bool:
        """Whether its failure says nothing of its code."""
        return bool(self.errors) and (not self.built or self.needs_more_than_gradients)


@dataclass(frozen=True)
class Trial:
    """Where some steps led, if the optimizer could be built. It runs wherever it is asked to."""

    built: Built | None = None
    error: str | None = None
    path: bytes = b""
    operations: int = 0
    sentinels: frozenset[str] = frozenset()
    # Whether it hung or took its process with it.
    is_lost: bool = False

    @classmethod
    def of(cls, recipe: Recipe, parameters: Parameters, steps: int) -> "Trial":
        trial = cls()
        try:
            recipe.seed(0)
            x = np.full(parameters.size, 0.1)
            driver = recipe.build(parameters, x)
            trial = cls(recipe.built(driver), sentinels=frozenset(driver.non_finite_parts()))
            slopes = gradients(parameters.size, unlike=False)[:steps, :, 0]
            path, operations = recipe.counting_operations(lambda: list(_steps(driver, x, slopes)))
            # One that ignores the loss can only have called its closure for the gradients.
            if recipe.way.closure == "loss" and steps:
                recipe.seed(0)
                unlike = list(_steps(recipe.build(parameters, x), x, slopes, 1e-6))
                if np.array_equal(path, unlike):
                    return replace(trial, error="it makes no use of the loss")
        except Exception as error:
            if reason_to_abort(error):
                raise
            return replace(trial, error=headline(error))
        return replace(trial, path=np.array(path).tobytes(), operations=operations)


def _steps(driver: Driver, x: Array, slopes: Array, factor: float = 1) -> Iterator[Array]:
    def oracle(point: Array) -> tuple[Array, Array]:
        loss, slope = bowl(x, gradient)(point)
        return factor * loss, slope

    for gradient in slopes:
        heartbeat.beat()
        driver.step(gradient, oracle)
        yield (x := driver.position())


def _model(recipe: Recipe, shapes: Sequence[Shape], groups: int = 0) -> Parameters:
    """Each of the `groups`, if there are any, has a tensor of each shape."""
    tensors = tuple(
        Tensor(f"blocks.{n}.{'mlp.weight' if len(shape) > 1 else 'norm.bias'}", shape, recipe.dtype)
        for n, shape in enumerate([*shapes] * (groups or 1))
    )
    held = [range(n * len(shapes), (n + 1) * len(shapes)) for n in range(groups)]
    return Parameters(tensors, "scenario", groups=[({}, each) for each in held])


Attempt = Callable[[Way, Parameters, int], Trial]


def find_driving(recipe: Recipe, ways: Sequence[Way], attempt: Attempt) -> Driving:
    """`attempt` makes a `Trial` of the recipe, in this process or in a worker."""

    def tried(way: Way, shapes: Sequence[Shape], steps: int = 1) -> Trial:
        return attempt(way, _model(recipe, shapes), steps)

    failed: list[tuple[Way, Sequence[Shape], Trial]] = []
    for way, shapes in _candidates(recipe, ways, lambda: any(each[2].built for each in failed)):
        if not (first := tried(way, shapes)).error:
            break
        failed.append((way, shapes, first))
    else:
        # An error that asks for the closure would hide the optimizer's own.
        failed.sort(key=lambda each: (not each[2].built, _asks_for_closure(each[0], each[2])))
        way, _, first = failed[0]
        errors = [str(trial.error) for _, _, trial in failed if trial.built or not first.built]
        return Driving(way, built=first.built, errors=errors)

    if "groups" in recipe.abilities and not first.is_lost and (error := _unpaired(way, tried)):
        return Driving(way, built=first.built, errors=[f"{_UNPAIRED} gave {error}"])
    operations = 0.0
    if first.is_lost:
        first = tried(way, shapes, 0)
    elif not recipe.compiles:
        way = _with_rest_if_needed(way, tried) if "groups" in recipe.abilities else way
        longer = tried(way, shapes, _COUNTED_STEPS)
        for closure in recipe.closures if longer.path and not way.closure else ():
            if (other := tried(replace(way, closure=closure), shapes, _COUNTED_STEPS)).path:
                if other.path != longer.path:
                    way, longer = replace(way, closure=closure), other
                break
        operations = longer.operations / (_COUNTED_STEPS * len(shapes))
    built, keeps_groups = first.built or Built(), False
    if built.shapes and way.form in ("tensors", "named") and not way.rest_of_model:
        grouped = attempt(way, _model(recipe, shapes, groups=2), 0).built
        keeps_groups = grouped is not None and grouped.shapes == [list(shapes)] * 2
    return Driving(way, {}, built, (), keeps_groups, operations, first.sentinels)


def _candidates(
    recipe: Recipe, ways: Sequence[Way], was_built: Callable[[], bool]
) -> Iterator[tuple[Way, Sequence[Shape]]]:
    both, *lone = _MODELS
    rests: list[Any] = ["absent", "zero"] * ("groups" in recipe.abilities)
    for way in ways:
        # If it could be built, the form is right and its step is at fault. Only Muons look for
        # the mark of their groups that late.
        if was_built() and way.form != "muon":
            continue
        models = [(None, both), *((None, each) for each in lone), *((rest, both) for rest in rests)]
        for rest, shapes in models:
            for closure in (None, *recipe.closures):
                yield replace(way, rest_of_model=rest, closure=closure), shapes


def _with_rest_if_needed(way: Way, tried: Callable[[Way, Sequence[Shape]], Trial]) -> Way:
    """An optimizer that routes tensors by shape or name may need one for each of its parts."""

    def steps_each_alone(way: Way) -> bool:
        return all(tried(way, shapes).path for shapes in _MODELS[1:])

    rests: tuple[Any, ...] = (way.rest_of_model, "absent", "zero")
    candidates = (replace(way, rest_of_model=rest) for rest in rests)
    return next(filter(steps_each_alone, candidates), way)


def _unpaired(way: Way, tried: Callable[[Way, Sequence[Shape]], Trial]) -> str | None:
    """What it raises on any two matrices that are not the factors of one, if it steps those."""
    error = tried(way, [_MATRIX, (2, 5)]).error
    needs_factors = error and tried(way, [_MATRIX] * 2).error and tried(way, [(2, 3), (4, 2)]).path
    return error if needs_factors else None


def _asks_for_closure(way: Way, trial: Trial) -> bool:
    return way.closure is None and "closure" in str(trial.error).lower()


def _hinted(errors: Sequence[str]) -> str | None:
    """What the optimizer needs and cannot be given, if one of its errors tells."""
    hints = (f"{hint} ({each})" for sign, hint in _HINTS.items() for each in errors if sign in each)
    return next(hints, None)


def cannot_drive(name: str, errors: Sequence[str]) -> InputError:
    reason = f"building it and taking one step raised {errors[0]}"
    if "required positional argument" in errors[0]:
        reason = f"give the missing value, as in NAME:key=value ({errors[0]})"
    return InputError(f"cannot drive {name}: {_hinted(errors) or reason}")


def find_passed_on(bare: Recipe, values: Mapping[str, object]) -> dict[str, object]:
    """What a function of `**values` passes on, as the optimizer that it builds tells."""
    # `beta1` can be passed on only once it is known that there are `betas`.
    recipe = bare.with_values({key: v for key, v in values.items() if not may_be_member(key)})

    def settings(recipe: Recipe, shapes: Sequence[Shape]) -> dict[str, Any]:
        heartbeat.beat()
        model = _model(recipe, shapes)
        try:
            return recipe.settings(recipe.build(model, np.zeros(model.size)))
        except Exception:
            return {}

    def is_passed_on(key: str, value: Any) -> bool:
        if isinstance(value, tuple):
            changed: object = tuple(item * 0.99 for item in value)
        else:
            changed = value + 1 if isinstance(value, int) else value * 0.99 or 1e-3
        variant = replace(recipe, keywords={**recipe.keywords, key: changed})
        return bool(settings(variant, shapes).get(key) == changed)

    for way, shapes in _candidates(recipe, list(recipe.ways()), lambda: False):
        if found := settings(recipe := replace(recipe, way=way), shapes):
            return {k: v for k, v in found.items() if numbers({k: v}) and is_passed_on(k, v)}
    return {}
