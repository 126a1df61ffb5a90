"""A subject and its variants in one process, named so that any process can make them."""

from .._adapters.batch import Batch
from .._adapters.state import Part
from .._subject.subject import Change, Description, Examined, Subject

Recipe = tuple[tuple[Change, ...], Examined]
"""The changes that make a subject from the one that was given, and what is known of it."""


class Host:
    def __init__(self, subject: Subject) -> None:
        self.given = subject

    def vary(self, recipe: Recipe, change: Change) -> tuple[Description, Examined] | None:
        variant = self._subject(recipe).changed(change)
        return None if variant is None else (variant.description, variant.examined)

    def parts(self, recipe: Recipe, dims: int) -> list[Part]:
        return self._subject(recipe).parts(dims)

    def batch(self, recipe: Recipe, dims: int, lanes: int) -> Batch:
        return self._subject(recipe).batch(dims, lanes)

    def _subject(self, recipe: Recipe) -> Subject:
        changes, examined = recipe
        subject = self.given
        for change in changes:
            subject = subject.remade(change)
        subject.learn(examined)
        return subject
