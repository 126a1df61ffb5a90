"""Lets long work in a worker tell its parent that it has not hung."""

from collections.abc import Callable

beat: Callable[[], None] = lambda: None  # noqa: E731  (a worker replaces it)
