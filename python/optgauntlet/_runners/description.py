"""Finds by short trials how an optimizer is driven, and which scenarios it can be given."""

import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from .._adapters import Adapter
from .._errors import InputError
from .._formats import Layout
from .._subject.experiments import COUNTED_STEPS, HEAVY_OPERATIONS, check_layout, hinted, refusal
from .._subject.loading import bare_adapter, short_name
from .._subject.setup import Setup
from .._subject.short_runs import gradients
from .._subject.values import Signature
from .class_source import LONGEST_CHOICE
from .executor import Built, executor_class
from .playback import Outcome
from .pool import Pool, Request
from .recipe import Driving, Recipe

Shapes = Sequence[tuple[int, ...]]

_ABILITIES = (
    "checkpoint",
    "groups",
    "set",
    "add_group",
    "absent",
    "strides",
    "reuse_grad",
    "eager",
)
_MATRIX, _VECTOR = (4, 3), (3,)


@dataclass(frozen=True)
class Description:
    driving: Driving
    # A name for an optimizer whose source has none.
    title: str
    # The JSON's fields, apart from the name.
    fields: dict[str, Any]


class _Trial(NamedTuple):
    driving: Driving
    shapes: Shapes
    outcome: Outcome
    rows: bytes

    @property
    def raised(self) -> bool:
        return self.outcome.stop is not None and self.outcome.stop["kind"] == "raised"

    @property
    def reason(self) -> str:
        return str(self.outcome.stop["message"]) if self.outcome.stop else ""


def describe(setup: Setup, pool: Pool) -> Description:
    bare = bare_adapter(setup)
    check_layout(bare, setup.layout)
    driving = Driving()
    if Signature.of(bare).may_pass_on(bare):
        passed_on = pool.answers([Request(("passed_on",))], 1)[0].value
        driving = Driving(passed_on=() if isinstance(passed_on, Outcome) else passed_on)
    first = _first_step(pool, setup, driving)
    driving, operations = first.driving, 0.0
    kind = executor_class(bare)
    if not first.outcome.stop and not kind.compiles:
        driving, operations = _after_more_steps(pool, bare, first)
    built = first.outcome.built
    if built is None and first.outcome.stop and first.outcome.stop["during"] != "build":
        # The worker was lost before it could tell.
        built = _try(pool, driving, first.shapes, steps=0).outcome.built
    has_groups = bool(built and built.shapes) and _keeps_groups(pool, driving, first.shapes)
    built = built or Built()
    denied = {
        "checkpoint": not built.has_checkpoints,
        "groups": not has_groups,
        "add_group": not (has_groups and built.adds_groups),
        "set": "groups" in kind.abilities and not built.shapes,
    }
    fields = {
        "dtype": bare.dtype,
        "facts": {"framework": bare.versions(), "dtype": bare.dtype},
        "options": _options(Recipe(setup, driving), built),
        "can": {name: name in kind.abilities and not denied.get(name) for name in _ABILITIES},
        "scheduled": built.scheduled,
        "evaluates_loss": driving.closure is not None,
        "heavy": operations > HEAVY_OPERATIONS,
        "very_heavy": operations > 5 * HEAVY_OPERATIONS,
        "compiles": kind.compiles,
    }
    return Description(driving, built.title, fields)


def _try(pool: Pool, driving: Driving, shapes: Shapes, steps: int, groups: int = 0) -> _Trial:
    """Each of the `groups`, if there are any, has a tensor of each shape."""
    tensors = [{"shape": each, "group": n} for n in range(groups or 1) for each in shapes]
    scenario = {
        "groups": [{}] * groups,
        "tensors": tensors,
        "links": [{"steps": steps, "gradients": [{"pattern": "noise"}] * len(tensors)}],
    }
    width = (groups or 1) * sum(map(math.prod, shapes))
    numbers = gradients(width, unlike=False)[: steps + 1].tobytes()
    request = Request(("trial", driving, json.dumps(scenario), numbers), len(numbers))
    return _Trial(driving, shapes, *pool.answers([request], 1)[0])


def _ways(setup: Setup, driving: Driving) -> Iterator[tuple[Driving, Shapes]]:
    adapter = bare_adapter(setup)
    # Scenarios have their own shapes, so only `muon` differs from the other layouts.
    layouts: list[Layout] = [] if setup.layout == "muon" else ["vector"]
    if "muon" in adapter.layouts and setup.layout in (None, "muon"):
        layouts.append("muon")
    for layout in layouts:
        for shapes in ([_MATRIX, _VECTOR], [_MATRIX], [_VECTOR]):
            for closure in (None, *adapter.closures):
                yield replace(driving, layout=layout, closure=closure), shapes


def _first_step(pool: Pool, setup: Setup, driving: Driving) -> _Trial:
    """The first way in which a step does not raise or, failing that, the optimizer is built."""
    failed = []
    for way, shapes in _ways(setup, driving):
        trial = _try(pool, way, shapes, steps=1)
        if not trial.raised:
            return trial
        failed.append(trial)
    built = [trial for trial in failed if trial.outcome.built]
    reasons = [trial.reason for trial in built or failed]
    if not built or hinted(reasons):
        raise InputError(refusal(short_name(setup), reasons))
    # An error that asks for the closure would hide the optimizer's own.
    return next((trial for trial in built if "closure" not in trial.reason.lower()), built[0])


def _after_more_steps(pool: Pool, adapter: Adapter, first: _Trial) -> tuple[Driving, float]:
    """The way to drive it, with a closure if that matters, and its operations per tensor step."""
    trial = _try(pool, first.driving, first.shapes, COUNTED_STEPS)
    if adapter.closures and not first.driving.closure and not trial.outcome.stop:
        driving = replace(first.driving, closure=adapter.closures[0])
        other = _try(pool, driving, first.shapes, COUNTED_STEPS)
        if not other.outcome.stop and other.rows != trial.rows:
            trial = other
    return trial.driving, trial.outcome.operations / (COUNTED_STEPS * len(first.shapes))


def _keeps_groups(pool: Pool, driving: Driving, shapes: Shapes) -> bool:
    if driving.layout == "muon":
        return False
    built = _try(pool, driving, shapes, steps=0, groups=2).outcome.built
    return built is not None and built.shapes == [list(shapes)] * 2


def _options(recipe: Recipe, built: Built) -> list[dict[str, object]]:
    def in_groups(name: str, value: object) -> bool:
        return bool(built.values) and all(group.get(name, ...) == value for group in built.values)

    options = [
        {**each._asdict(), "in_constructor": True, "in_groups": in_groups(each.name, each.value)}
        for each in recipe.options
    ]
    source = built.source
    for option in options:
        # The members of a tuple such as `betas` have no names of their own in the code.
        is_keyword = option["name"] in recipe.current and source.mentioned is not None
        option["unmentioned"] = is_keyword and option["name"] not in (source.mentioned or ())
    for name, value in recipe.current.items():
        is_word = isinstance(value, str) and len(value.encode()) <= LONGEST_CHOICE
        if name in source.choices and (is_word or value is None):
            choice = {
                "name": name,
                "kind": "choice",
                "value": value,
                "choices": source.choices[name],
            }
            options.append({**choice, "in_constructor": True, "in_groups": in_groups(name, value)})
    if recipe.takes_any and isinstance(recipe.adapter.source, type):
        for name in source.switches:
            if name not in recipe.current and not any(name in group for group in built.values):
                switch = {"name": name, "kind": "switch", "value": False}
                options.append({**switch, "in_constructor": True, "in_groups": False})
    rates = [group.get("lr") for group in built.values]
    is_listed = any(each.name == "lr" for each in recipe.options)
    if not is_listed and rates and all(isinstance(r, int | float) and r < math.inf for r in rates):
        rate = {"name": "lr", "kind": "number", "value": rates[0], "in_constructor": False}
        options.insert(0, {**rate, "in_groups": in_groups("lr", rates[0])})
    return options
