"""An optimizer that has been examined and is ready for the engine."""

import copy
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from .. import _native
from .._adapters import Adapter, adapter_class
from .._adapters.batch import Batch
from .._adapters.state import Part
from .._errors import InputError
from .._formats import DEFAULT_DTYPE, FORMATS
from . import names
from .experiments import MOST_LANES, Traits, drivable, find_parts, find_traits
from .fingerprint import behaviour_digest, code_digest
from .setup import Setup
from .values import Signature

# The top of a frontier's usual grid.
_HIGHEST_RATE = 10.0

Change = tuple[str, float] | None
"""A new value for a key, or `None` for the same optimizer in float64."""


class Description(NamedTuple):
    """What the native module reads."""

    name: str
    identity: str
    values: list[tuple[str, float]]
    facts: list[tuple[str, str]]
    max_lanes: int
    largest_gradient: float
    epsilon: float
    traits: Traits
    concurrent: bool = False


@dataclass
class Examined:
    """What experiments have found out so far."""

    digests: tuple[str, str] | None = None
    traits: Traits | None = None
    # By the number of dimensions.
    parts: dict[int, list[Part]] = field(default_factory=dict)


class Subject:
    """The native module reads `description` and calls the methods below it, within a session."""

    def __init__(self, setup: Setup, like: Adapter | None = None) -> None:
        """If it is `like` an adapter, it takes a closure if that does."""
        self._setup = setup = _loaded(setup)
        kind = adapter_class(setup.optimizer, setup.values)
        called = _called(setup).removeprefix("python.")
        bare = kind(setup.optimizer, {}, setup.dtype or DEFAULT_DTYPE)
        with kind.session():
            signature = Signature.of(bare)
            # `beta1` can be passed on only once it is known that there are `betas`.
            whole = {key: value for key, value in setup.values.items() if not key[-1].isdigit()}
            first = replace(bare, keywords=signature.keywords(whole, called))
            signature = signature.with_settings_of(first, setup.layout)
            keywords = signature.keywords(setup.values, called)
            self.adapter = drivable(replace(bare, keywords=keywords), setup.layout, called, like)
            instance = self.adapter.start(np.zeros((1, 1)))
        self._settings = instance.settings()
        self.schedulers = instance.scheduler_names()
        # All that were made from this one by changing values, by name, so each is examined once.
        self.variants: dict[str, Subject] = {}
        self._remade: dict[tuple[str, Change], Subject] = {}
        self.examined = Examined()
        self.base_name = _called(setup, instance.title())
        self.values = list(signature.numbers(keywords).items())

    @property
    def name(self) -> str:
        """With the dotted name of something importable, this is the argument that makes it."""
        shown = dict(self._setup.values)
        if self.adapter.dtype != DEFAULT_DTYPE:
            shown["dtype"] = self.adapter.dtype
        if self.adapter.layout != "vector":
            shown["layout"] = self.adapter.layout
        if not self._setup.batched:
            shown["batched"] = False
        return names.spell(self.base_name, shown)

    def __str__(self) -> str:
        return self.name

    @property
    def identity(self) -> str:
        return f"{self.name}#{''.join(self._digests)}"

    @property
    def _digests(self) -> tuple[str, str]:
        if self.examined.digests is None:
            with self.adapter.session():
                self.examined.digests = code_digest(self.adapter), behaviour_digest(self.adapter)
        return self.examined.digests

    def has_same_code(self) -> bool:
        """Whether this process has the code that the process which examined it had."""
        with self.adapter.session():
            return code_digest(self.adapter) == self._digests[0]

    def __getstate__(self) -> dict[str, object]:
        """Examined before it is sent, so that every worker stores its rows under one identity."""
        examined = replace(self.examined, digests=self._digests, traits=self.traits)
        return {**vars(self), "examined": examined, "variants": {}, "_remade": {}}

    @property
    def traits(self) -> Traits:
        if self.examined.traits is None:
            with self.adapter.session():
                self.examined.traits = find_traits(self.adapter)
        return self.examined.traits

    def learn(self, examined: Examined) -> None:
        """Takes over what was found out about the same subject in another process."""
        self.examined = replace(examined, parts=self.examined.parts | examined.parts)

    @property
    def max_lanes(self) -> int:
        return MOST_LANES if self._setup.batched and not self.traits.coupling else 1

    @property
    def facts(self) -> list[tuple[str, str]]:
        adapter, traits = self.adapter, self.traits
        facts = {"framework": adapter.versions(), "dtype": adapter.dtype, "layout": adapter.layout}
        if self.max_lanes > 1:
            facts["batching"] = "many runs in one instance, as they were found not to interact"
        else:
            reason = traits.coupling if self._setup.batched else "that was asked for"
            suite = _native.default_suite([self])
            facts["batching"] = (
                f"an instance per run, since {reason}; "
                f"the default suite is `{suite}` and default budgets are smaller"
            )
        facts["position"] = "position-free" if traits.position_free else "position matters"
        if self._settings:
            facts["settings"] = names.spell("", self._settings).removeprefix(":")
        if adapter.closure:
            facts["closure"] = "may evaluate the loss within a step"
        if traits.has_eval_point:
            facts["scored at"] = "its evaluation point"
        if traits.checkpoint_loses_state:
            facts["checkpoint"] = "saving and loading its state changes what it does next"
        if not traits.moves:
            facts["warning"] = f"it never moves one parameter laid out as a {adapter.layout}"
        return list(facts.items())

    @property
    def description(self) -> Description:
        return Description(
            self.name,
            self.identity,
            self.values,
            self.facts,
            self.max_lanes,
            *FORMATS[self.adapter.dtype],
            self.traits,
        )

    def parts(self, dims: int) -> list[Part]:
        if dims not in self.examined.parts:
            self.examined.parts[dims] = find_parts(self.adapter, dims)
        return self.examined.parts[dims]

    def batch(self, dims: int, lanes: int) -> Batch:
        return Batch(self.adapter, dims, lanes, self.parts(dims))

    def with_value(self, key: str, value: float) -> "Subject":
        variant = self.remade((key, value))
        if key == "lr" and variant.examined.traits is None and self._vouches_for_rate(value):
            variant.examined.traits = self.traits
        return variant

    def _vouches_for_rate(self, rate: float) -> bool:
        """Smaller moves wake nothing new. Larger ones may, as when a limit on their norm is met."""
        own = dict(self.values).get("lr", 0)
        if not (self.traits.moves and 0 < rate <= max(own, _HIGHEST_RATE)):
            return False
        try:
            return rate <= own or self.remade(("lr", _HIGHEST_RATE)).traits == self.traits
        except InputError:
            return False

    def in_float64(self) -> "Subject | None":
        """It only replays chains, and the experiments have covered both formats."""
        if self.adapter.dtype == "float64":
            return None
        twin = self.remade(None)
        twin.examined.traits = twin.examined.traits or self.traits
        return twin

    def changed(self, change: Change) -> "Subject | None":
        return self.in_float64() if change is None else self.with_value(*change)

    def remade(self, change: Change) -> "Subject":
        if (self.name, change) not in self._remade:
            setup = replace(self._setup, name=self.base_name, layout=self.adapter.layout)
            if change is None:
                setup = replace(setup, dtype="float64")
            else:
                setup = replace(setup, values={**setup.values, change[0]: change[1]})
            drives_alike = change is None or change[0] == "lr"
            variant = Subject(setup, self.adapter if drives_alike else None)
            variant.variants = self.variants
            self._remade[self.name, change] = self.variants.setdefault(variant.name, variant)
        return self._remade[self.name, change]

    def renamed(self, base_name: str) -> "Subject":
        twin = copy.copy(self)
        twin.base_name = base_name
        return twin


def _loaded(setup: Setup) -> Setup:
    if not isinstance(setup.optimizer, str):
        return setup
    if not names.is_importable(setup.optimizer):
        raise InputError(
            f"`{setup.optimizer}` is not a dotted Python name such as torch.optim.Adam"
        )
    path, values = names.parse(setup.optimizer)
    options: Mapping[str, Any] = {
        key: values.pop(key) for key in ("dtype", "layout", "batched") if key in values
    }
    source, name = names.load(path), setup.name or path
    if isinstance(source, Setup):
        inner = _loaded(source)
        given = {key: getattr(setup, key) or getattr(inner, key) for key in ("dtype", "layout")}
        setup = replace(setup, batched=setup.batched and inner.batched, **given)
        source, values = inner.optimizer, {**inner.values, **values}
    return replace(setup, optimizer=source, name=name, values={**values, **setup.values}, **options)


def _called(setup: Setup, title: str = "optimizer") -> str:
    """Always dotted, so that a file that names it is never replayed on a built-in rule."""
    name = setup.name or names.import_path(setup.optimizer)
    if name is None:
        own = getattr(setup.optimizer, "__name__", "")
        name = own if own.isidentifier() else title
    return name if "." in name else f"python.{name}"
