"""Hyper-parameters under the names that built-in rules use: `lr`, and `beta1` for `betas[0]`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from inspect import Parameter
from numbers import Real
from typing import Any

import numpy as np

from .._errors import InputError

# The built-in Rprop's names for the members of torch's `etas` and `step_sizes`.
_ALIASES = {
    "eta_minus": "eta1",
    "eta_plus": "eta2",
    "min_step": "step_size1",
    "max_step": "step_size2",
}


def may_be_member(key: str) -> bool:
    """Whether the name can stand for a member of a tuple."""
    return key[-1].isdigit() or key in _ALIASES


@dataclass(frozen=True)
class Signature:
    """The keywords that an optimizer's source takes."""

    defaults: Mapping[str, object]
    takes_any: bool

    @classmethod
    def of(cls, arguments: Sequence[Parameter]) -> "Signature":
        defaults = {
            each.name: None if each.default is each.empty else each.default
            for each in arguments
            if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)
        }
        return cls(defaults, any(each.kind is each.VAR_KEYWORD for each in arguments))

    def keywords(self, values: Mapping[str, Any], name: str) -> dict[str, object]:
        """The arguments that give the source these values."""
        keywords: dict[str, Any] = {}
        members = _members(self.defaults)
        for key, value in values.items():
            if isinstance(value, float) and np.isnan(value):
                raise InputError(f"{key} of {name} is NaN; give a number")
            if key == "lr" and "learning_rate" in self.defaults:
                key = "learning_rate"
            if key not in self.defaults and _ALIASES.get(key) in members:
                key = _ALIASES[key]
            if key in members:
                whole, index = members[key]
                items = list(keywords.get(whole, self.defaults[whole]))
                # A group may keep a copy of `betas[0]` as `beta1`, and read either.
                if key not in self.defaults or self.defaults[key] == items[index]:
                    items[index] = _typed_like(items[index], value)
                    keywords[whole] = tuple(items)
            if key in self.defaults or (self.takes_any and key not in members):
                keywords[key] = _typed_like(self.defaults.get(key), value)
            elif key not in members:
                raise InputError(_unknown(key, [*self.defaults, *members], name))
        return keywords


def _typed_like(default: object, value: object) -> object:
    """A whole number in its default's type, since optimizers refuse 0 for 0.0 and 5.0 for 5."""
    if isinstance(default, tuple) and type(value) is tuple and len(value) == len(default):
        return tuple(map(_typed_like, default, value))
    if type(default) is int and isinstance(value, float) and value.is_integer():
        return int(value)
    return float(value) if type(default) is float and type(value) is int else value


def _is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def _members(keywords: Mapping[str, object]) -> dict[str, tuple[str, int]]:
    return {
        f"{key.removesuffix('s')}{index + 1}": (key, index)
        for key, value in keywords.items()
        if isinstance(value, tuple) and all(map(_is_number, value))
        for index in range(len(value))
    }


def spread(keywords: Mapping[str, Any]) -> dict[str, Any]:
    """Every value under its own name, with `lr` for `learning_rate` and tuples also split up."""
    whole = {
        "lr" if key == "learning_rate" else key: value
        for key, value in keywords.items()
        if key != "learning_rate" or _is_number(value) or "lr" not in keywords
    }
    members = _members(keywords).items()
    return whole | {member: keywords[key][index] for member, (key, index) in members}


def numbers(keywords: Mapping[str, Any]) -> dict[str, float]:
    """The values that sweeps, frontiers and repairs can vary."""
    return {key: float(value) for key, value in spread(keywords).items() if _is_number(value)}


def _unknown(key: str, known: list[str], name: str) -> str:
    if not known:
        return (
            f"{name} takes no values, so `{key}` cannot be set; give a function with keyword "
            "arguments, such as `lambda params, lr=1e-3: torch.optim.Adam(params, lr=lr)` "
            "or `lambda lr=1e-3: optax.adam(lr)`"
        )
    nearest = get_close_matches(key, known, n=1, cutoff=0)[0]
    return f"unknown value `{key}` of {name}; did you mean `{nearest}`? Allowed: {', '.join(known)}"
