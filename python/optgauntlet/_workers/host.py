"""Answers requests about a subject and its variants, in whichever process it is."""

from dataclasses import replace

from .._adapters.batch import Batch
from .._adapters.state import Part
from .._formats import Shapes
from .._subject.subject import Change, Examined, Subject
from .._subject.tensors import Fit

VariantKey = tuple[tuple[Change, ...], Examined]
"""The changes that lead from the given subject to a variant, and what is known of the variant."""


class Host:
    def __init__(self, subject: Subject) -> None:
        self.given = subject

    def examine(self, key: VariantKey, change: Change) -> Examined:
        variant = self._subject(key).changed(change)
        return replace(variant.examined, description=variant.description)

    def parts(self, key: VariantKey, dims: int) -> list[Part]:
        return self._subject(key).parts(dims)

    def batch(self, key: VariantKey, dims: int, lanes: int) -> Batch:
        return self._subject(key).batch(dims, lanes)

    def fit(self, key: VariantKey, shapes: Shapes) -> Fit:
        return self._subject(key).fit(shapes)

    def batch_for(self, key: VariantKey, shapes: Shapes) -> Batch:
        return self._subject(key).batch_for(shapes)

    def _subject(self, key: VariantKey) -> Subject:
        changes, examined = key
        subject = self.given
        for change in changes:
            subject = subject.variant(change)
        subject.learn(examined)
        return subject
