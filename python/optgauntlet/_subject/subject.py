"""An optimizer as the native module uses it, with what has been found out about it."""

import copy
import json
import secrets
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np

from .. import _native
from .._drivers.state import Part
from .._errors import Breakdown
from .._formats import Layout
from .._recipes.parameters import Parameters
from .._recipes.recipe import Recipe, Way
from .._recipes.values import numbers
from .._workers.messages import Run
from .._workers.pool import Workers
from .._workers.ranks import OnTwoRanks
from . import names
from .batch import Batch
from .coverage import describe_groups, describe_shapes, unused_values
from .definition import Definition
from .experiments import MOST_LANES, Traits, find_parts, find_traits, first_step_error
from .fingerprint import Fingerprint
from .fit import Fit, find_fit
from .interface import REST_OF_MODEL, interface
from .loading import bare_recipe, base_name, imported, is_anonymous, spelt_name
from .merging import can_merge, merged
from .probe import Driving, Trial, cannot_drive, find_driving, find_passed_on
from .setup import Setup
from .tensor_run import TensorRun

# The top of a frontier's usual grid.
_HIGHEST_RATE = 10.0

Change = tuple[str, float] | None
"""A new value for a key, or `None` for the same optimizer in float64."""
Method = TypeVar("Method", bound=Callable[..., Any])


class Profile(NamedTuple):
    """What the engine must know before it runs an optimizer."""

    identity: str
    values: list[tuple[str, float]]
    facts: list[tuple[str, str]]
    max_lanes: int
    traits: Traits


@dataclass
class Shared:
    """What was found for a subject, and holds for its variants too."""

    driving: Driving | None = None
    layout: Layout | None = None
    # Why it cannot take a step on a unit test.
    errors: Sequence[str] = ()
    # The values that have no effect there.
    unused: list[str] | None = None


@dataclass
class Findings:
    """What was found for one variant."""

    fingerprint: Fingerprint | None = None
    traits: Traits | None = None
    profile: Profile | None = None
    # By the number of dimensions.
    parts: dict[int, list[Part]] = field(default_factory=dict)
    fits: dict[object, Fit] = field(default_factory=dict)
    merges: dict[object, bool] = field(default_factory=dict)

    def learn(self, other: "Findings") -> None:
        self.fingerprint = self.fingerprint or other.fingerprint
        self.traits, self.profile = self.traits or other.traits, self.profile or other.profile
        self.parts.update(other.parts)
        self.fits.update(other.fits)
        self.merges.update(other.merges)


def _where_it_runs(method: Method) -> Method:
    """For a method that runs the user's code. On the engine's threads, a worker calls it."""

    @wraps(method)
    def routed(self: "Subject", *arguments: object) -> object:
        if self.workers.serve_this_thread():
            return self._in_a_worker(method.__name__, *arguments)
        with self.bare.session():
            return method(self, *arguments)

    return cast(Method, routed)


class Subject:
    """Making one runs none of the user's code. The native module uses the public members.

    One that is `supervised` is never built or stepped in this process, and runs only scenarios.
    """

    def __init__(self, setup: Setup, supervised: bool = False) -> None:
        self.setup, self.is_supervised = imported(setup), supervised
        self.bare = bare_recipe(self.setup)
        self.workers = Workers()
        # Every subject made from this one by changes, by name, so that each is examined once.
        self.variants: dict[str, Subject] = {}
        self._shared, self._findings = Shared(), Findings()
        self._made_from: tuple[Subject, Change] | None = None
        # Stands for whatever cannot be read of its definition, which may differ next time.
        self._nonce = secrets.token_hex(8)

    @property
    def base_name(self) -> str:
        built = is_anonymous(self.setup) and self.driving.built
        return base_name(self.setup, built.title) if built else base_name(self.setup)

    @property
    def name(self) -> str:
        """For an importable optimizer, this is also the command-line argument that makes it."""
        layout = self.setup.layout if self.is_supervised else self._layout
        return spelt_name(replace(self.setup, name=self.base_name, layout=layout))

    def __str__(self) -> str:
        return self.name

    @property
    def identity(self) -> str:
        if self.is_supervised:
            return f"{self.name}#{id(self.setup.optimizer)}{self.setup.values}"
        code, behaviour, unread = self._fingerprint
        return f"{self.name}#{code}{self._nonce if unread else behaviour}"

    @property
    def driving(self) -> Driving:
        if self._shared.driving is None:
            passed_on: dict[str, object] = {}
            if self.bare.signature.takes_any and not isinstance(self.bare.source, type):
                passed_on = self._probing("passed_on") or {}
            recipe = replace(self.bare, passed_on=passed_on).with_values(self.setup.values)
            driving = find_driving(
                recipe,
                [Way("muon")] if self.setup.layout == "muon" else list(recipe.ways()),
                lambda *given: self._probing("trial", passed_on, *given) or Trial(is_lost=True),
            )
            self._shared.driving = replace(driving, passed_on=passed_on)
        return self._shared.driving

    def _probing(self, method: str, *arguments: object) -> Any:
        """`None` if the optimizer hangs or dies, which only a supervised subject survives."""
        if not self.is_supervised:
            with self.bare.session():
                return getattr(self, method)(*arguments)
        try:
            return self._in_a_worker(method, *arguments, watched=True)
        except Breakdown:
            return None

    def passed_on(self) -> dict[str, object]:
        return find_passed_on(self.bare, self.setup.values)

    def trial(self, passed_on: Any, way: Way, parameters: Parameters, steps: int) -> Trial:
        recipe = replace(self.bare, passed_on=passed_on, way=way)
        return Trial.of(recipe.with_values(self.setup.values), parameters, steps)

    @property
    def _driven(self) -> Recipe:
        driven = replace(self.bare, passed_on=self.driving.passed_on, way=self.driving.way)
        return driven.with_values(self.setup.values)

    @property
    def _layout(self) -> Layout:
        """The first in which it takes a step on a unit test."""
        if self._shared.layout is None:
            recipe, given = self._driven, self.setup.layout
            layouts: list[Layout] = [given] if given else ["vector", "matrix"]
            layouts = ["muon"] if recipe.way.form == "muon" else layouts
            errors = []
            with recipe.session():
                for layout in layouts:
                    if not (error := first_step_error(replace(recipe, layout=layout))):
                        break
                    errors.append(error)
                else:
                    layout, self._shared.errors = layouts[0], self.driving.errors or errors
            self._shared.layout = layout
        return self._shared.layout

    @property
    def recipe(self) -> Recipe:
        return self._driven if self.is_supervised else replace(self._driven, layout=self._layout)

    def _recipe_for_tests(self) -> Recipe:
        recipe = self.recipe
        if self._shared.errors:
            raise cannot_drive(recipe.name, self._shared.errors)
        return recipe

    @property
    def values(self) -> dict[str, float]:
        """The numeric values that can be swept."""
        unused = self._unused()
        return {
            k: v for k, v in numbers(self._driven.signature.defaults).items() if k not in unused
        }

    def _unused(self) -> list[str]:
        if self._shared.unused is None and not self.is_supervised:
            with self.bare.session():
                recipe = self.recipe
                self._shared.unused = [] if self._shared.errors else unused_values(recipe)
        return self._shared.unused or []

    def interface(self) -> str:
        """What `check` must know. The thread that calls this must be the caller's own."""
        if self.driving.is_bad_input:
            raise cannot_drive(self.bare.name, self.driving.errors)
        self.workers.prepare(self.root)
        return json.dumps({"name": self.name, **interface(self._driven, self.driving)})

    @property
    def _fingerprint(self) -> Fingerprint:
        if self._findings.fingerprint is None:
            with self.bare.session():
                self._findings.fingerprint = Fingerprint.of(self.recipe, self.definition())
        return self._findings.fingerprint

    def has_same_code(self) -> bool:
        """Whether this process has the code that the process which examined it had."""
        return self.definition().digest.startswith(self._fingerprint.code)

    def definition(self) -> Definition:
        return Definition([self.bare.versions(), self.setup.optimizer, dict(self.setup.values)])

    @property
    def traits(self) -> Traits:
        if self._findings.traits is None:
            if self._made_from and self._made_from[0]._traits_hold_after(self._made_from[1]):
                self._findings.traits = self._made_from[0].traits
            else:
                with self.bare.session():
                    recipe = self.recipe
                    self._findings.traits = Traits() if self._shared.errors else find_traits(recipe)
        return self._findings.traits

    def _traits_hold_after(self, change: Change) -> bool:
        # The experiments cover float64 too, and that variant only replays chains.
        if change is None:
            return True
        (key, rate), own = change, self.values.get("lr", 0)
        if not (key == "lr" and self.traits.moves and 0 < rate <= max(own, _HIGHEST_RATE)):
            return False
        if rate <= own or rate == _HIGHEST_RATE:
            return rate <= own
        # A higher rate may trigger new behaviour, such as a limit on the norm of a step.
        highest = self.variant(("lr", _HIGHEST_RATE))
        return not first_step_error(highest.recipe) and highest.traits == self.traits

    @property
    def has_checkpoints(self) -> bool:
        return bool(self.driving.built and self.driving.built.has_checkpoints)

    @property
    def is_scheduled(self) -> bool:
        return bool(self.driving.built and self.driving.built.scheduled)

    @property
    def max_lanes(self) -> int:
        return MOST_LANES if self.setup.batched and not self.traits.coupling else 1

    @property
    def profile(self) -> Profile:
        return self._findings.profile or self.examine()

    @_where_it_runs
    def examine(self) -> Profile:
        """One that is written for the user's own model may fail on any other, and yet train."""
        recipe, errors = self.recipe, self._shared.errors
        if errors and (self.driving.needs_more_than_gradients or not recipe.needs_the_users_model):
            raise cannot_drive(recipe.name, errors)
        if self._made_from and not errors and (error := first_step_error(recipe)):
            raise cannot_drive(recipe.name, [error])
        values, facts = list(self.values.items()), list(self._facts(recipe).items())
        self._findings.profile = Profile(self.identity, values, facts, self.max_lanes, self.traits)
        return self._findings.profile

    def _facts(self, recipe: Recipe) -> dict[str, str]:
        facts = {"framework": recipe.versions(), "dtype": recipe.dtype}
        if self._shared.errors:
            return facts
        traits = self.traits
        facts |= {"layout": recipe.layout, "shapes": describe_shapes(recipe.layout)}
        if recipe.way.rest_of_model:
            facts["model"] = REST_OF_MODEL
        if groups := describe_groups(recipe):
            facts["groups"] = groups
        if self._unused():
            facts["no effect"] = ", ".join(self._unused())
        if self.max_lanes > 1:
            facts["batching"] = "many runs in one instance, as they were found not to interact"
        else:
            reason = traits.coupling if self.setup.batched else "that was asked for"
            suite = _native.default_suite(self.max_lanes, self.driving.operations)
            facts["batching"] = (
                f"an instance per run, since {reason}; "
                f"the default suite is `{suite}` and default budgets are smaller"
            )
        facts["position"] = "position-free" if traits.position_free else "position matters"
        if settings := recipe.settings(recipe.start(np.zeros((1, 1)))):
            facts["settings"] = names.spell("", settings).removeprefix(":")
        if recipe.way.closure:
            facts["closure"] = "may evaluate the loss within a step"
        if traits.has_eval_point:
            facts["scored at"] = "its evaluation point"
        if unread := self._fingerprint.unread:
            facts["stored rows"] = f"never reused, since {' and '.join(unread)} cannot be read"
        if not traits.moves:
            facts["warning"] = f"it never moves one parameter laid out as a {recipe.layout}"
        return facts

    def parts(self, dims: int) -> list[Part]:
        known = self._findings.parts
        return known[dims] if dims in known else self.find_parts(dims)

    @_where_it_runs
    def find_parts(self, dims: int) -> list[Part]:
        return self._findings.parts.setdefault(dims, find_parts(self._recipe_for_tests(), dims))

    @_where_it_runs
    def batch(self, dims: int, lanes: int) -> Batch:
        return Batch(self._recipe_for_tests(), dims, lanes, self.parts(dims))

    def run(self, text: str, owner: object = None) -> object:
        """One run on the native module's `Parameters`."""
        parameters = Parameters.read(text, owner)
        if parameters.purpose == "scenario":
            key = (parameters.tensors, str(parameters.options)) if self.bare.compiles else None
            is_slow = parameters.practice in ("sharding", "compiling")
            return self._in_a_worker("scenario", parameters, watched=True, key=key, is_slow=is_slow)
        return self.training(parameters)

    def scenario(self, parameters: Parameters) -> Run:
        run = TensorRun(self._driven, parameters)
        return OnTwoRanks(run, self.bare.join_ranks) if parameters.practice == "sharding" else run

    @_where_it_runs
    def training(self, parameters: Parameters) -> TensorRun:
        fit = self.fit(parameters)
        recipe, fitted = fit.applied_to(self._driven, parameters)
        # The user's model may leave a tensor without a gradient.
        if not parameters.owner and self.max_lanes > 1 and self._merges(parameters):
            fitted = merged(fitted)
        return TensorRun(recipe, fitted, self.driving.sentinels, fit.scales_rate)

    def _merges(self, parameters: Parameters) -> bool:
        source, change = self._made_from or (None, None)
        # Another rate or memory changes no operation, unless it switches a part off.
        if source and change and change[0] in ("lr", "beta1", "beta2", "momentum") and change[1]:
            return source._merges(parameters)
        known = self._findings.merges
        if parameters.tensors not in known:
            fit = self.fit(parameters)
            fitted = fit.applied_to(self._driven, parameters)
            known[parameters.tensors] = can_merge(*fitted, fit.scales_rate)
        return known[parameters.tensors]

    def fit(self, parameters: Parameters) -> Fit:
        recipe = self._driven
        is_asked_format = all(self.setup.dtype in (None, t.dtype) for t in parameters.tensors)
        if not (is_asked_format and recipe.can_train_in_place(parameters.owner)):
            parameters = replace(parameters, owner=None)
        key = parameters.tensors, parameters.owner is None
        if self._at_another_rate:
            return self._at_another_rate.fit(parameters)
        if key not in self._findings.fits:
            ways = [recipe.way]
            if self.driving.errors and not parameters.owner:
                raise cannot_drive(recipe.name, self.driving.errors)
            if self.driving.errors:
                closures = (None, *recipe.closures)
                ways = [replace(way, closure=each) for way in recipe.ways() for each in closures]
            self._findings.fits[key] = find_fit(recipe, parameters, ways)
        return self._findings.fits[key]

    @property
    def _at_another_rate(self) -> "Subject | None":
        """The subject that this one was made from, if only the rate was changed."""
        source, change = self._made_from or (None, None)
        return source if change and change[0] == "lr" else None

    def with_value(self, key: str, value: float) -> "Subject":
        return self.variant((key, value))

    def in_float64(self) -> "Subject | None":
        return None if self.setup.dtype == "float64" else self.variant(None)

    def variant(self, change: Change) -> "Subject":
        """Runs none of the user's code once this one is examined, so any thread may call it."""
        variant = copy.copy(self)
        if change is None:
            variant.setup = replace(self.setup, dtype="float64")
            variant.bare = replace(self.bare, dtype="float64")
        else:
            variant.setup = replace(self.setup, values={**self.setup.values, change[0]: change[1]})
        self._unused()
        variant._made_from, variant._findings = (self, change), Findings()
        return self.variants.setdefault(variant.name, variant)

    def supervised(self) -> "Subject":
        """The same optimizer with workers of its own, to run scenarios."""
        twin = Subject(self.setup, supervised=True)
        twin._shared = self._shared
        return twin

    def renamed(self, base_name: str) -> "Subject":
        twin = Subject(replace(self.setup, name=base_name), self.is_supervised)
        twin._shared, twin._findings = self._shared, replace(self._findings, profile=None)
        return twin

    @property
    def _lineage(self) -> list["Subject"]:
        return [*self._made_from[0]._lineage, self] if self._made_from else [self]

    @property
    def root(self) -> "Subject":
        return self._lineage[0]

    def _in_a_worker(
        self, method: str, *arguments: object, watched: bool = False, **how: Any
    ) -> Any:
        """Calls a method of this subject's copy in a worker, and shares what either has found."""
        lineage = self._lineage
        changes = [each._made_from[1] for each in lineage if each._made_from]
        # A scenario needs nothing that experiments have found.
        findings = [] if watched else [each._findings for each in lineage]
        request = changes, self._shared, findings, method, arguments
        answer, found = self.workers.call(self.root, request, watched, **how)
        for each, theirs in zip(lineage, found, strict=False):
            each._findings.learn(theirs)
        return answer

    def serve(
        self,
        changes: list[Change],
        shared: Shared,
        findings: list[Findings],
        method: str,
        arguments: Sequence[object],
    ) -> tuple[object, list[Findings]]:
        """The other end of `_in_a_worker`."""
        vars(self._shared).update(vars(shared))
        lineage = [self]
        for change in changes:
            lineage.append(lineage[-1].variant(change))
        for each, known in zip(lineage, findings, strict=False):
            each._findings.learn(known)
        answer = getattr(lineage[-1], method)(*arguments)
        return answer, [each._findings for each in lineage[: len(findings)]]

    def close(self) -> None:
        """Ends its workers. It starts others if it is used again."""
        self.workers.close()

    def __getstate__(self) -> dict[str, object]:
        """Examined before it is sent, so that every process stores its rows under one identity."""
        if not self.is_supervised:
            self.profile  # noqa: B018
        return {**vars(self), "variants": {}, "_made_from": None}

    def __copy__(self) -> "Subject":
        """Without it `copy` would call `__getstate__`, which examines the optimizer."""
        twin = object.__new__(Subject)
        vars(twin).update(vars(self))
        return twin
