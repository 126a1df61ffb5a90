"""Unit tests as Python source."""

import json
import math
from typing import Any

from .._commands.call import call

_MOST_SEGMENTS = 12


def shown(name: str) -> dict[str, Any]:
    fields: dict[str, Any] = json.loads(call("show", [name], {}).json)
    return fields


def has_short_formula(test: dict[str, Any]) -> bool:
    return 0 < len(test.get("segments", ())) <= _MOST_SEGMENTS and test["start"] == [0]


def is_mirrored(test: dict[str, Any]) -> bool:
    return bool(test["test"].endswith((":mirror", ",mirror")))


def function(name: str, test: dict[str, Any]) -> str:
    """A function from x to the loss and the slope."""
    lines = [f"def {name}(x):  # {plain(test['test'])}"]
    if is_mirrored(test):
        lines.append("    x = -x")
    segments = test["segments"]
    for segment, following in zip(segments, [*segments[1:], None], strict=True):
        body = _formula(segment, is_mirrored(test))
        if following is None:
            lines += [f"    {line}" for line in body]
        else:
            lines += [f"    if x < {following['from']}:", *(f"        {line}" for line in body)]
    return "\n".join(lines) + "\n"


def _formula(segment: dict[str, Any], mirrored: bool) -> list[str]:
    ((form, c),) = segment["form"].items()
    lines, u = ([f"u = x - {segment['from']}"], "u") if segment["from"] else ([], "x")
    if form == "quadratic" and not c["curvature"]:
        loss, slope = f"{c['slope']} * {u}", f"{c['slope']}"
    elif form == "quadratic":
        loss = f"{u} * ({c['slope']} + {c['curvature'] / 2} * {u})"
        slope = f"{c['slope']} + {c['curvature']} * {u}"
    elif form == "exponential":
        lines.append(f"growth = math.exp(min({c['rate']} * {u}, 709))")
        loss, slope = f"{c['height']} * (growth - 1)", f"{c['slope']} * growth"
    else:
        lines += [f"z = {c['z0']} + {c['rate']} * {u}", "bell = math.exp(-z * z)"]
        loss, slope = f"{c['height']} * ({c['bell0']} - bell)", f"{c['gain']} * (z * bell)"
    if segment["value"]:
        loss = f"{segment['value']} + {loss}"
    if segment["kink"]:
        slope = f"{slope} if {u} else 0.0"
    lines.append(f"return {loss}, -({slope})" if mirrored else f"return {loss}, {slope}")
    return [line.replace("+ -", "- ").replace("- -", "+ ") for line in lines]


def literal(value: Any) -> str:
    if isinstance(value, list):
        return f"[{', '.join(map(literal, value))}]"
    if isinstance(value, tuple):
        return f"({', '.join(map(literal, value))})"
    return repr(value) if value is None or math.isfinite(value) else f'float("{value}")'


def plain(text: str) -> str:
    """Text that cannot end the comment that it is put in."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
