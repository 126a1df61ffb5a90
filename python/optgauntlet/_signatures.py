"""Reads a function's signature without needing its annotations to be defined."""

import inspect
import sys
from collections.abc import Callable

if sys.version_info >= (3, 14):
    from annotationlib import Format

    def signature(function: Callable[..., object]) -> inspect.Signature:
        """An annotation may name what was imported only under `TYPE_CHECKING`."""
        return inspect.signature(function, annotation_format=Format.FORWARDREF)

else:

    def signature(function: Callable[..., object]) -> inspect.Signature:
        return inspect.signature(function)
