"""Plots that show a Pot level by level: bars and heat maps."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from duckpot.plot import canvas
from duckpot.plot.canvas import COLOURS, PLAIN, label, number
from duckpot.plot.reduction import largest
from duckpot.pot import Pot

_MOST_ROWS = 25
_MOST_COLUMNS = 24
_MOST_BESIDE = 6  # bars in one group
_MOST_WRITTEN = 12  # columns of a heat map whose values are written in


class _Matrix(NamedTuple):
    values: Any
    rows: list[str]
    columns: list[str]
    notes: list[str]


def _matrix(pot: Pot, ranking: Pot, most_rows: int, most_columns: int) -> _Matrix:
    """The last of several variables across, and the others down."""
    split = max(len(pot.vars) - 1, 1)
    down = largest(pot, pot.vars[:split], most_rows, ranking)
    across = largest(pot, pot.vars[split:], most_columns, ranking)
    cells = across.of(down.of(pot)).to_dict()
    values = np.array([[cells.get(r + c, 0) for c in across.keys] for r in down.keys], float)
    rows, columns = ([label(key) for key in cut.keys] for cut in (down, across))
    return _Matrix(values, rows, columns, [down.note, across.note])


def bars(pot: Pot, ax: Any, value: str, ranking: Pot, most: int | None) -> tuple[Any, list[str]]:
    """A bar for each cell, with its value. The last of several variables gives the colours."""
    beside = _MOST_BESIDE if len(pot.vars) > 1 else 1
    values, rows, columns, notes = _matrix(
        pot, ranking, most or _MOST_ROWS // min(beside, 2), beside
    )
    first = pot._node.vars[pot.vars[0]]
    upright = first.kind in ("integer", "float") and len(pot.vars) == 1 and not any(notes)
    size = (max(6.4, 0.45 * len(rows)), 3.8) if upright else (6.4, 1.4 + 0.27 * values.size)
    ax = canvas.new_axes(ax, *size)
    thickness = 0.8 / len(columns)
    drawn = []
    for i, lengths in enumerate(values.T):
        places = np.arange(len(rows)) - 0.4 + (i + 0.5) * thickness
        drawn.append((ax.bar if upright else ax.barh)(places, lengths, thickness, color=COLOURS[i]))
        ax.bar_label(drawn[-1], [number(each) for each in lengths], padding=3, fontsize=8)
    levels, lengths = (ax.xaxis, ax.yaxis) if upright else (ax.yaxis, ax.xaxis)
    canvas.ticks(levels, rows, int(size[0] * 11) if upright else None)
    levels.set_label_text(label(pot.vars[:-1] or pot.vars), **PLAIN)
    lengths.set_label_text(value, **PLAIN)
    if upright:
        ax.margins(x=0.02, y=0.1)
    else:
        ax.margins(x=0.12)
        ax.set_ylim(len(rows) - 0.4, -0.6)
    if len(pot.vars) > 1:
        canvas.legend(
            ax, drawn, columns, label(pot.vars[-1:]), loc="upper left", bbox_to_anchor=(1, 1)
        )
    return ax, notes


def heatmap(pot: Pot, ax: Any, value: str, ranking: Pot, most: int | None) -> tuple[Any, list[str]]:
    """The last variable across, and the others down."""
    values, rows, columns, notes = _matrix(pot, ranking, most or _MOST_ROWS, most or _MOST_COLUMNS)
    texts = [[number(each) for each in row] for row in values]
    ax, image = coloured_table(ax, values, rows, columns, texts, cmap="Blues", vmin=0)
    ax.figure.colorbar(image, ax=ax).set_label(value, **PLAIN)
    ax.set_xlabel(label(pot.vars[-1:]), **PLAIN)
    ax.set_ylabel(label(pot.vars[:-1]), **PLAIN)
    return ax, notes


def coloured_table(
    ax: Any,
    values: Any,
    rows: Sequence[str],
    columns: Sequence[str],
    texts: Sequence[Sequence[str]],
    **colours: Any,
) -> tuple[Any, Any]:
    """Coloured cells, with their texts if there is room. Gives the axes and the image."""
    written = len(columns) <= _MOST_WRITTEN
    lines = [line for row in texts for text in row for line in text.split("\n")]
    cell = max(0.7, 0.075 * max(map(len, lines))) if written else 0.3
    inside = max(cell * len(columns), 2.6)
    height = 1.4 + max(0.2 * len(lines) / len(columns) + 0.12 * written * len(rows), 1.6)
    ax = canvas.new_axes(ax, 2 + 0.08 * max(map(len, rows)) + inside, height)
    image = ax.imshow(values, aspect="auto", interpolation="nearest", **colours)
    ax.spines[:].set_visible(False)
    canvas.ticks(ax.xaxis, columns, int(inside * 11))
    canvas.ticks(ax.yaxis, rows)
    if written:
        shades = image.to_rgba(values)
        for i, j in np.ndindex(values.shape):
            is_dark = shades[i, j, :3] @ [0.3, 0.59, 0.11] < 0.5
            colour = "white" if is_dark else "0.1"
            ax.text(j, i, texts[i][j], ha="center", va="center", fontsize=8.5, color=colour)
    return ax, image
