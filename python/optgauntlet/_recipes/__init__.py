"""Recipes, which make drivers for a user's optimizer. A framework is imported on use."""

import sys
from collections.abc import Callable, Collection
from functools import partial
from typing import Any

from .._errors import InputError
from .._signatures import signature
from .recipe import Recipe, is_transformation

__all__ = ["Recipe", "is_transformation", "recipe_class"]


def recipe_class(source: object, given: Collection[str]) -> type[Recipe]:
    """Tells frameworks apart by how many arguments `source` needs beyond the `given` values."""
    if is_transformation(source):
        return _optax()
    if not callable(source):
        raise InputError(
            f"cannot test an object of type {type(source).__name__}; give a name, a function "
            "`lambda params: torch.optim.Adam(params)`, an optax transformation or a NumPy "
            "function `step(x, gradient, state)`"
        )
    function = source.func if isinstance(source, partial) else source
    if _is_torch_class(function):
        return _torch()
    needed = _needed_arguments(source, given)
    if not needed or str(getattr(function, "__module__", "")).startswith("optax."):
        return _optax()
    if len(needed) < 3 or (needed[0] == "params" and "grad" not in needed[1]):
        return _torch()
    from .numpy_recipe import NumpyRecipe

    return NumpyRecipe


def _is_torch_class(source: object) -> bool:
    optim = sys.modules.get("torch.optim")
    return optim is not None and isinstance(source, type) and issubclass(source, optim.Optimizer)


def _needed_arguments(function: Callable[..., Any], given: Collection[str]) -> list[str]:
    try:
        parameters = signature(function).parameters.values()
    except ValueError as error:
        raise InputError(f"cannot test {function!r}: {error}") from error
    return [
        parameter.name
        for parameter in parameters
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.POSITIONAL_OR_KEYWORD)
        and parameter.default is parameter.empty
        and parameter.name not in given
        and not (parameter.name == "learning_rate" and "lr" in given)
    ]


def _torch() -> type[Recipe]:
    from .torch_recipe import TorchRecipe

    return TorchRecipe


def _optax() -> type[Recipe]:
    from .optax_recipe import OptaxRecipe

    return OptaxRecipe
