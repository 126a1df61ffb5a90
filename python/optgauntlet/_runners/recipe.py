"""How an optimizer is built for a scenario. Nothing here runs the user's code."""

from dataclasses import dataclass, replace
from typing import Any

from .._adapters import Adapter
from .._formats import Layout
from .._subject.loading import bare_adapter, short_name
from .._subject.setup import Setup
from .._subject.values import Signature
from .options import find_options
from .scenario import Fields, Scenario


@dataclass(frozen=True)
class Driving:
    """What trials have found out about the way to drive an optimizer."""

    layout: Layout = "vector"
    closure: str | None = None
    # The defaults of the values that a function of `**values` passes on.
    passed_on: tuple[tuple[str, object], ...] = ()


class Recipe:
    def __init__(self, setup: Setup, driving: Driving) -> None:
        bare, self._name = bare_adapter(setup), short_name(setup)
        signature = Signature.of(bare)
        signature = replace(signature, defaults={**dict(driving.passed_on), **signature.defaults})
        own = signature.keywords(setup.values, self._name)
        self.adapter = replace(bare, keywords=own, layout=driving.layout, closure=driving.closure)
        current = {
            key: tuple(value) if isinstance(value, list) else value
            for key, value in {**signature.defaults, **own}.items()
        }
        self.options = find_options(bare, current)
        self.current, self.takes_any = current, signature.takes_any
        # A default of `None` does not tell `Signature` that 5.0 must be passed as 5.
        counts = {name: 0 for name, kind, value in self.options if (kind, value) == ("count", None)}
        self._signature = replace(signature, defaults=current | counts)
        # For whatever an executor keeps from one scenario to the next.
        self.cache: dict[object, Any] = {}

    def adapter_for(self, scenario: Scenario) -> Adapter:
        keywords = {**self.adapter.keywords, **self.keywords(scenario.values, {})}
        return replace(self.adapter, keywords=keywords, dtype=scenario.dtype or self.adapter.dtype)

    def keywords(self, values: Fields, current: Fields) -> dict[str, object]:
        """The keywords that change `current` ones to these values."""
        defaults = {**self._signature.defaults, **current}
        return replace(self._signature, defaults=defaults).keywords(values, self._name)

    def group_entries(self, values: Fields, current: Fields) -> dict[str, object]:
        """The same for a parameter group, which takes any key and calls its rate `lr`."""
        defaults = {**self._signature.defaults, **current}
        defaults.pop("learning_rate", None)
        return Signature(defaults, takes_any=True).keywords(values, self._name)
