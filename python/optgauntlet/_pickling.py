"""Pickles the user's code by value, as cloudpickle does, whatever its annotations name."""

import io
import sys
from types import FunctionType, GetSetDescriptorType
from typing import Any

import cloudpickle

_SLOTS = ("__dict__", "__weakref__")


class Pickler(cloudpickle.Pickler):  # type: ignore[misc]
    if sys.version_info >= (3, 14):

        def reducer_override(self, value: Any) -> Any:
            """cloudpickle evaluates annotations, which may name imports for type checkers only."""
            if isinstance(value, GetSetDescriptorType) and value.__name__ in _SLOTS:
                # A class's annotations hold its namespace, in which Python puts these again.
                return type(None), ()
            try:
                return super().reducer_override(value)
            except NameError:
                if not isinstance(value, FunctionType):
                    raise
            from annotationlib import Format, get_annotations

            annotate = value.__annotate__
            value.__annotations__ = get_annotations(value, format=Format.STRING)
            try:
                return super().reducer_override(value)
            finally:
                value.__annotate__ = annotate


def dumps(value: object) -> bytes:
    file = io.BytesIO()
    Pickler(file).dump(value)
    return file.getvalue()
