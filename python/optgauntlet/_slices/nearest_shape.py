"""Which of the catalogue's shapes a measured slice is most like."""

import json
from functools import cache

import numpy as np

from .._commands.call import call
from .._formats import Array

_GRID = np.linspace(0, 1, 400 + 2)[1:-1]
# A slice may show only part of a shape: a bowl's minimum need not lie in the middle.
_WINDOWS = [(0.0, 1.0)] + [
    window for cut in np.arange(1, 21) / 40 for window in ((cut, 1.0), (0.0, 1 - cut))
]
# Among near-equal fits, the whole of a simple shape is preferred.
_COST_OF_CUTTING = 0.04
_COST_OF_A_PIECE = 0.01


def nearest_shape(slopes: Array) -> tuple[str, float]:
    """The test whose slopes, stretched and scaled, best match evenly spaced `slopes`."""
    if not slopes.any():
        return "line:scale=0", 0.0
    unit = slopes / np.abs(slopes).max()
    unit /= np.linalg.norm(unit)
    fits = []
    for name, known in _catalogue().items():
        # `gauss_bowl` is within 1% of `quad_bowl`, which is the plainer answer.
        intricacy = name.count("-") + name.count("gauss") / 2
        for start, end in _WINDOWS:
            seen = np.interp(np.linspace(start, end, len(unit)), _GRID, known)
            for mirrored, profile in enumerate((seen, -seen[::-1])):
                likeness = max(0.0, unit @ profile) / (np.linalg.norm(profile) or 1.0)
                misfit = float(np.sqrt(max(0.0, 1 - likeness**2)))
                cost = _COST_OF_CUTTING * (1 - end + start) + _COST_OF_A_PIECE * intricacy
                fits.append((round(misfit + cost, 6), ":" in name, mirrored, name, misfit))
    *_, mirrored, name, misfit = min(fits)
    return (f"{name}{',' if ':' in name else ':'}mirror" if mirrored else name), misfit


@cache
def _catalogue() -> dict[str, Array]:
    """The slopes of every one-dimensional shape, entered downhill and uphill."""
    names = json.loads(call("list tests", [], {}).json)["tests"]
    slopes = {}
    for name in names:
        shape, _, options = name.partition(":")
        if options in ("", "scale=saddle") and not set(shape) & set("+@"):
            shown = call("show", [name], {"at": _GRID.tolist()})
            slopes[name] = np.array([at["gradient"][0] for at in json.loads(shown.json)["points"]])
    return slopes
