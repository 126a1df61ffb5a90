"""An optimizer that scenarios can be run on. It is never built or stepped in this process."""

import json
import weakref
from collections.abc import Hashable, Sequence
from dataclasses import replace
from functools import cached_property

from .._subject.loading import base_name, imported, is_anonymous, spelt_name
from .._subject.setup import Setup
from .description import Description, describe
from .pool import Pool, Request
from .recipe import Driving


class Runner:
    """The native module calls `describe` and `run`. Its workers start on use."""

    def __init__(self, setup: Setup) -> None:
        self._setup = imported(setup)
        self._pool = Pool(self._setup)
        weakref.finalize(self, self._pool.close).atexit = False

    @cached_property
    def _description(self) -> Description:
        return describe(self._setup, self._pool)

    @cached_property
    def base_name(self) -> str:
        if is_anonymous(self._setup):
            return base_name(self._setup, self._description.title)
        return base_name(self._setup)

    @property
    def driving(self) -> Driving:
        return self._description.driving

    @property
    def setup(self) -> Setup:
        return replace(self._setup, name=self.base_name)

    @property
    def name(self) -> str:
        return spelt_name(self.setup)

    def __str__(self) -> str:
        return self.name

    @property
    def identity(self) -> str:
        """Tells apart the runners of one process."""
        return f"{self.name}#{id(self._setup.optimizer)}{self._setup.values}"

    def renamed(self, base_name: str) -> "Runner":
        self.close()
        return Runner(replace(self._setup, name=base_name))

    def describe(self) -> str:
        return json.dumps({"name": self.name, **self._description.fields})

    def run(self, jobs: Sequence[tuple[str, bytes]], workers: int) -> list[tuple[str, bytes]]:
        """For each scenario and its numbers: how it ended, and the parameters after each step."""
        driving, compiles = self.driving, self._description.fields["compiles"]
        requests = [
            Request(
                ("play", driving, text, numbers), len(numbers), _key(text) if compiles else None
            )
            for text, numbers in jobs
        ]
        return [(outcome.json(), rows) for outcome, rows in self._pool.answers(requests, workers)]

    def close(self) -> None:
        self._pool.close()


def _key(text: str) -> Hashable:
    """Equal for scenarios that need the same compiled code."""
    fields = json.loads(text)
    values = "eager" if fields.get("eager") else fields.get("values")
    shapes = [tensor["shape"] for tensor in fields["tensors"]]
    return json.dumps([fields.get("dtype"), values, shapes], sort_keys=True)
