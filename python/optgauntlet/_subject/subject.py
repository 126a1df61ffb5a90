"""An optimizer that has been examined and is ready for the engine."""

import copy
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from .. import _native
from .._adapters import Adapter
from .._adapters.batch import Batch
from .._adapters.state import Part
from .._errors import InputError
from .._formats import FORMATS, Packing, Shapes
from .._runners.runner import Runner
from . import names
from .coverage import describe_groups, describe_shapes
from .experiments import MOST_LANES, Traits, find_parts, find_traits
from .fingerprint import Fingerprint, code_digest
from .loading import Loaded, load, spelt_name
from .setup import Setup
from .tensors import Fit, find_fit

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

    fingerprint: Fingerprint | None = None
    traits: Traits | None = None
    description: Description | None = None
    # By the number of dimensions.
    parts: dict[int, list[Part]] = field(default_factory=dict)
    # By the true shapes of a network's tensors.
    fits: dict[Shapes, Fit] = field(default_factory=dict)


class Subject:
    """The native module reads `description` and calls the methods below it, within a session."""

    def __init__(self, setup: Setup) -> None:
        loaded = load(setup)
        self._setup = loaded.setup
        self._loaded: Loaded | None = loaded
        # For a variant that is not loaded yet, the subject whose way of stepping it takes over.
        self._like: Subject | None = None
        # For a variant that differs only in its rate, the subject whose fits it takes over.
        self._at_own_rate: Subject | None = None
        # Kept for each network, since JAX compiles once for each adapter.
        self._fitted: dict[Shapes, Adapter] = {}
        # Every subject made from this one by changes, by name, so that each is examined once.
        self.variants: dict[str, Subject] = {}
        # The runners of this subject and its variants, by name.
        self._runners: dict[str, Runner] = {}
        self.examined = Examined()
        # Stands for whatever cannot be read of its definition, which may differ next time.
        self._nonce = secrets.token_hex(8)

    @property
    def loaded(self) -> Loaded:
        """A variant is built on first use, which may be in a worker only."""
        if self._loaded is None:
            like = self._like.loaded if self._like else None
            self._loaded, self._like = load(self._setup, like), None
        return self._loaded

    @property
    def adapter(self) -> Adapter:
        return self.loaded.adapter

    @property
    def base_name(self) -> str:
        return str(self._setup.name)

    @property
    def name(self) -> str:
        """For an importable optimizer, this is also the command-line argument that makes it."""
        return spelt_name(self._setup)

    def __str__(self) -> str:
        return self.name

    @property
    def identity(self) -> str:
        code, behaviour, unread = self._fingerprint
        return f"{self.name}#{code}{self._nonce if unread else behaviour}"

    @property
    def _fingerprint(self) -> Fingerprint:
        if self.examined.fingerprint is None:
            with self.adapter.session():
                self.examined.fingerprint = Fingerprint.of(self.adapter)
        return self.examined.fingerprint

    def has_same_code(self) -> bool:
        """Whether this process has the code that the process which examined it had."""
        with self.adapter.session():
            return code_digest(self.adapter) == self._fingerprint.code

    def __getstate__(self) -> dict[str, object]:
        """Examined before it is sent, so that every worker stores its rows under one identity."""
        examined = replace(self.examined, fingerprint=self._fingerprint, traits=self.traits)
        return {
            **vars(self),
            "examined": examined,
            "variants": {},
            "_runners": {},
            "_loaded": self.loaded,
            "_like": None,
            "_at_own_rate": None,
            "_fitted": {},
        }

    @property
    def traits(self) -> Traits:
        if self.examined.traits is None:
            with self.adapter.session():
                self.examined.traits = find_traits(self.adapter)
        return self.examined.traits

    def learn(self, examined: Examined) -> None:
        """Takes over what was found out about the same subject in another process."""
        known = self.examined
        known.fingerprint = known.fingerprint or examined.fingerprint
        known.traits = known.traits or examined.traits
        known.description = known.description or examined.description
        known.parts.update(examined.parts)
        known.fits.update(examined.fits)

    @property
    def max_lanes(self) -> int:
        return MOST_LANES if self._setup.batched and not self.traits.coupling else 1

    @property
    def facts(self) -> list[tuple[str, str]]:
        adapter, traits = self.adapter, self.traits
        facts = {"framework": adapter.versions(), "dtype": adapter.dtype, "layout": adapter.layout}
        facts["shapes"] = describe_shapes(adapter.layout)
        with adapter.session():
            if groups := describe_groups(adapter):
                facts["groups"] = groups
        if self.loaded.unused:
            facts["no effect"] = ", ".join(self.loaded.unused)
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
        if self.loaded.settings:
            facts["settings"] = names.spell("", self.loaded.settings).removeprefix(":")
        if adapter.closure:
            facts["closure"] = "may evaluate the loss within a step"
        if traits.has_eval_point:
            facts["scored at"] = "its evaluation point"
        if unread := self._fingerprint.unread:
            facts["stored rows"] = f"never reused, since {' and '.join(unread)} cannot be read"
        if not traits.moves:
            facts["warning"] = f"it never moves one parameter laid out as a {adapter.layout}"
        return list(facts.items())

    @property
    def description(self) -> Description:
        if self.examined.description is None:
            self.examined.description = Description(
                self.name,
                self.identity,
                list(self.loaded.values.items()),
                self.facts,
                self.max_lanes,
                *FORMATS[self.adapter.dtype],
                self.traits,
            )
        return self.examined.description

    def parts(self, dims: int) -> list[Part]:
        if dims not in self.examined.parts:
            self.examined.parts[dims] = find_parts(self.adapter, dims)
        return self.examined.parts[dims]

    def batch(self, dims: int, lanes: int) -> Batch:
        return Batch(self.adapter, dims, lanes, self.parts(dims))

    def fit(self, shapes: Shapes) -> Fit:
        known = self.examined.fits
        if shapes not in known and self._at_own_rate:
            known[shapes] = self._at_own_rate.fit(shapes).at_rate_of(self._fitted_adapter(shapes))
        elif shapes not in known:
            known[shapes] = find_fit(self.adapter, shapes, self.name)
        return known[shapes]

    def _fitted_adapter(self, shapes: Shapes) -> Adapter:
        if shapes not in self._fitted:
            # In a worker, the variant's fit may be known though the original's is not.
            original = self._at_own_rate or self
            fit = self.examined.fits.get(shapes) or original.fit(shapes)
            fitted = original._fitted.setdefault(shapes, fit.applied_to(original.adapter))
            self._fitted[shapes] = fitted if original is self else fitted.at_rate_of(self.adapter)
        return self._fitted[shapes]

    def parts_for(self, shapes: Iterable[Iterable[int]]) -> list[Part]:
        return self.fit(Packing(shapes).shapes).parts

    def batch_for(self, shapes: Iterable[Iterable[int]]) -> Batch:
        """One run on tensors of these shapes."""
        packing = Packing(shapes)
        parts = self.parts_for(packing.shapes)
        return Batch(self._fitted_adapter(packing.shapes), packing.size, 1, parts)

    def runner(self) -> Runner:
        if self.name not in self._runners:
            self._runners[self.name] = Runner(self._setup)
        return self._runners[self.name]

    def close_runners(self) -> None:
        for runner in self._runners.values():
            runner.close()

    def with_value(self, key: str, value: float) -> "Subject":
        return self.changed((key, value))

    def in_float64(self) -> "Subject | None":
        return None if self.is_float64 else self.changed(None)

    @property
    def is_float64(self) -> bool:
        return self._setup.dtype == "float64"

    def changed(self, change: Change) -> "Subject":
        """The variant, with this subject's traits if they are known to hold for it."""
        variant = self.variant(change)
        if variant.examined.traits is None and self._traits_hold_after(change):
            variant.examined.traits = self.traits
        return variant

    def _traits_hold_after(self, change: Change) -> bool:
        # The experiments cover float64 too, and that variant only replays chains.
        if change is None:
            return True
        key, rate = change
        own = self.loaded.values.get("lr", 0)
        if not (key == "lr" and self.traits.moves and 0 < rate <= max(own, _HIGHEST_RATE)):
            return False
        # A higher rate may trigger new behaviour, such as a limit on the norm of a step.
        try:
            return rate <= own or self.variant(("lr", _HIGHEST_RATE)).traits == self.traits
        except InputError:
            return False

    def variant(self, change: Change) -> "Subject":
        """Runs none of the user's code, so any thread may call it."""
        variant = copy.copy(self)
        if change is None:
            variant._setup = replace(self._setup, dtype="float64")
        else:
            key, value = change
            variant._setup = replace(self._setup, values={**self._setup.values, key: value})
        variant._like = self if change is None or change[0] == "lr" else None
        variant._at_own_rate = (self._at_own_rate or self) if change and variant._like else None
        variant._loaded, variant._fitted, variant.examined = None, {}, Examined()
        return self.variants.setdefault(variant.name, variant)

    def renamed(self, base_name: str) -> "Subject":
        twin = copy.copy(self)
        twin._setup = replace(self._setup, name=base_name)
        twin.examined = replace(self.examined, description=None)
        return twin

    def __copy__(self) -> "Subject":
        """Without it `copy` would call `__getstate__`, which examines the optimizer."""
        twin = object.__new__(Subject)
        vars(twin).update(vars(self))
        return twin
