"""One-dimensional slices of a real model's loss, as unit tests."""

import json
import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _native
from .._display import html_table

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

_PLOT_COLUMNS = 4
_CAVEAT = "Slices cannot choose a rate. For that, give the model to `train` as a `Network`."


@dataclass(frozen=True)
class Slice:
    """The loss along one line through the model's parameters, which lie at position 0.

    `nearest` is the catalogue shape whose slopes are most alike, and `misfit` the relative size
    of what it leaves unexplained, from 0 to 1.
    """

    name: str
    direction: str
    nearest: str
    misfit: float
    positions: list[float]
    losses: list[float]
    slopes: list[float]


@dataclass(frozen=True)
class Slices:
    """What `slice_model` measured."""

    slices: Sequence[Slice]

    def to_dict(self) -> dict[str, Any]:
        return {"slices": [asdict(each) for each in self.slices]}

    def to_frame(self) -> "DataFrame":
        import pandas

        return pandas.DataFrame(self._rows())

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Writes a suite that any command takes as `suite=`."""
        text = "\n".join(["format = 1\n", *map(_table_test, self.slices)])
        _native.save([(Path(path), text.encode())])
        return Path(path)

    def plot(self, path: str | os.PathLike[str] | None = None) -> "Figure":
        """Draws every slice with matplotlib, and saves the figure if given a path."""
        from matplotlib.figure import Figure

        columns = min(len(self.slices), _PLOT_COLUMNS)
        rows = -(-len(self.slices) // columns)
        figure = Figure(figsize=(3 * columns, 2.3 * rows), layout="constrained")
        for index, each in enumerate(self.slices):
            axes = figure.add_subplot(rows, columns, index + 1)
            axes.plot(each.positions, each.losses)
            axes.plot(0, np.interp(0, each.positions, each.losses), "o", color="black")
            title = f"{each.direction}\n{each.nearest} (misfit {each.misfit:.2f})"
            axes.set_title(title, fontsize=8, parse_math=False)
            axes.tick_params(labelsize=7)
        figure.supxlabel("distance from the model's parameters", fontsize=9)
        figure.supylabel("loss", fontsize=9)
        if path is not None:
            figure.savefig(path, dpi=120)
        return figure

    def _rows(self) -> list[dict[str, object]]:
        columns = ("name", "direction", "nearest", "misfit")
        return [{column: getattr(each, column) for column in columns} for each in self.slices]

    def __repr__(self) -> str:
        lines = (
            f"{each.name}  {each.direction}  {each.nearest}  misfit {each.misfit:.2f}"
            for each in self.slices
        )
        return "\n".join([*lines, _CAVEAT])

    def _repr_html_(self) -> str:
        return f"{html_table(self._rows())}<p>{_CAVEAT}</p>"


def _table_test(each: Slice) -> str:
    points = [list(point) for point in zip(each.positions, each.slopes, strict=True)]
    gap = each.positions[1] - each.positions[0]
    points = [*_beyond(points[0], -gap)[::-1], *points, *_beyond(points[-1], gap)]
    rows = "".join(f"  {point},\n" for point in points)
    return (
        f"# Along {json.dumps(each.direction)}. Nearest shape: {each.nearest}, "
        f"misfit {each.misfit:.3f}.\n"
        f'[[test]]\nname = "{each.name}"\nstart = 0.0\ngradient = [\n{rows}]\n'
    )


def _beyond(end: list[float], gap: float) -> list[list[float]]:
    """Two points past a table's end: a rising loss goes on straight, a falling one levels off."""
    position, slope = end
    kept = slope if slope * gap > 0 else 0.0
    return [[position + gap, kept], [position + 2 * gap, kept]]
