"""Plots with a numeric axis: curves, and the surface over two axes."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from duckpot.errors import import_extra
from duckpot.plot import canvas
from duckpot.plot.canvas import COLOURS, PLAIN, label
from duckpot.plot.reduction import Scale, binned, is_time, largest, on_axis, scale, zoomed
from duckpot.pot import Pot

_MOST_POINTS = 2000  # of a curve
_MOST_MARKED = 30
_BINS = 40  # of a histogram
_MOST_PIXELS = 250  # along one side of a surface
_THINNED = "Each spot shows the largest of the cells that it covers."


class _Curve(NamedTuple):
    x: Any
    y: Any
    width: float  # of the stretch of the axis that each value stands for
    stepped: bool = False
    thinned: bool = False


def _curve(pot: Pot, axis: Scale, additive: bool) -> _Curve:
    """The points of a line, or a histogram where masses lie at uneven places."""
    stepped = additive and not axis.even
    if axis.size <= _MOST_POINTS and not stepped:
        x, y = (column.to_numpy() for column in pot.to_arrow().columns)
        return _Curve(x, y, axis.step)
    coded, start, width, count = binned(pot, axis, _BINS if stepped else _MOST_POINTS)
    reduced = coded[coded.vars[-1]] if stepped else coded.max_to(coded.vars[-1])
    bins, values = (column.to_numpy() for column in reduced.to_arrow().columns)
    if not stepped:
        return _Curve(start + (bins + 0.5) * width, values, axis.step, thinned=True)
    edges = start + np.arange(count + 1) * width
    return _Curve(edges.repeat(2)[1:-1], np.bincount(bins, values, count).repeat(2), width, True)


def curves(
    pot: Pot,
    ax: Any,
    value: str,
    name: str,
    ranking: Pot,
    groups: Pot | None,
    most: int | None,
    mass: float | None,
) -> tuple[Any, list[str]]:
    """A curve along `name` for each combination of the other variables."""
    others = [each for each in pot.vars if each != name]
    placed = on_axis(pot, name).cache()
    # Along a given variable, a share is defined wherever its group has records.
    defined = on_axis(groups, name) if groups is not None and name in groups.vars else None
    cut = largest(pot, others, most or len(COLOURS), ranking)
    totals = cut.of(pot)[others].to_dict()
    keys = [key for key in cut.keys if totals[key]]
    each_is_one = all(math.isclose(totals[key], 1) for key in keys)
    is_distribution = defined is None and (each_is_one or math.isclose(float(pot[None]), 1))
    is_float = pot._node.vars[name].kind == "float"
    shaded = mass if is_distribution and each_is_one and not is_time(pot, name) else None

    ax = canvas.new_axes(ax, 7.4 if others else 6.4, 3.8)
    handles, texts, summed, thinned = [], [], False, False
    for key in keys:
        levels = dict(zip(others, key, strict=True))
        series = placed[levels]
        if not float(series[None]):
            continue
        if defined is not None:
            series += defined[{n: x for n, x in levels.items() if n in defined.vars}] * 0
        near, axis = series, scale(series, name)
        if is_distribution:
            near, axis = zoomed(series, axis)
        curve = _curve(near, axis, is_distribution or pot._node.exact)
        summed |= curve.stepped
        thinned |= curve.thinned and not (is_float and is_distribution)  # a fine grid is smooth
        y = curve.y / curve.width if is_distribution and (is_float or curve.stepped) else curve.y
        colour = COLOURS[len(ax.lines) % len(COLOURS)]
        # A line across a gap would hide the cells that are absent there.
        has_gaps = not axis.even or axis.size == 2 < placed[name].n
        dotted = has_gaps and defined is None and not curve.stepped
        marker = "o" * (len(y) <= _MOST_MARKED and not curve.stepped)
        style = marker or "." if dotted else f"{marker}-"
        handles += ax.plot(curve.x, y, style, color=colour, markersize=4)
        texts.append(label(key))
        if shaded:
            low, high = series.interval(name, shaded)
            x = np.concatenate([[low], curve.x[(low < curve.x) & (curve.x < high)], [high]])
            area = ax.fill_between(
                x, np.interp(x, curve.x, y), color=colour, alpha=0.2, linewidth=0
            )
            texts[-1] += f"{': ' * bool(others)}{_span(low, high)}"
            handles[-1] = handles[-1] if others else area

    interval = [f"{100 * shaded:g}% interval"] if shaded else []
    if others:
        heading = ": ".join([label(others), *interval])
        canvas.legend(ax, handles, texts, heading, loc="upper left", bbox_to_anchor=(1, 1))
    elif shaded:
        canvas.legend(ax, handles, texts, interval[0], loc="best")
    _name_axis(ax.xaxis, pot, name)
    ax.set_ylabel("density" if is_distribution and (is_float or summed) else value, **PLAIN)
    headroom = 1.25 if shaded and not others else 1.06
    ax.set_ylim(0, headroom * max((np.max(line.get_ydata()) for line in ax.lines), default=1))
    ax.margins(x=0.01)
    histogram = f"The levels of {label([name])} are summed in equal bins." * summed
    lost = (
        _unplaced(pot, placed) if groups is None or defined is None else _unplaced(groups, defined)
    )
    return ax, [cut.note, histogram, _THINNED * thinned, lost]


def _span(low: float, high: float) -> str:
    """Two ends, with the digits that tell them apart."""
    largest_end = max(abs(low), abs(high))
    if low.is_integer() and high.is_integer() and largest_end < 1e12:
        return f"{low:,.0f} to {high:,.0f}"
    digits = 3 + (max(0, math.floor(math.log10(largest_end / (high - low)))) if high > low else 0)
    return f"{low:.{digits}g} to {high:.{digits}g}"


def _name_axis(axis: Any, pot: Pot, name: str) -> None:
    axis.set_label_text(label([name]), **PLAIN)
    if is_time(pot, name):
        dates = import_extra("matplotlib.dates", "plot")
        axis.axis_date()
        axis.set_major_formatter(dates.ConciseDateFormatter(axis.get_major_locator()))


def _unplaced(pot: Pot, placed: Pot) -> str:
    """A note on the mass that has no place on the axes."""
    lost = 1 - float(placed[None]) / float(pot[None])
    return f"Not shown: {100 * lost:.3g}% of the mass, at missing or infinite levels." * (
        lost > 1e-9
    )


def surface(pot: Pot, ax: Any, value: str) -> tuple[Any, list[str]]:
    """The first variable across and the second up, with the pvals as colours."""
    names = pot.vars
    near = placed = on_axis(on_axis(pot, names[0]), names[1]).cache()
    axes = []
    for name in names:
        near, axis = zoomed(near, scale(near, name))
        axes.append(axis)
    is_grid = all(axis.even for axis in axes)
    edges = []
    for axis in axes:
        near, start, width, count = binned(near, axis, _MOST_PIXELS if is_grid else _BINS)
        edges.append(start + np.arange(count + 1) * width)
    reduced = near.max_to(near.vars[2:]) if is_grid else near[near.vars[2:]]
    across, up, pvals = (column.to_numpy() for column in reduced.to_arrow().columns)
    values = np.zeros((len(edges[1]) - 1, len(edges[0]) - 1))
    values[up, across] = pvals

    ax = canvas.new_axes(ax, 6.4, 4.6)
    mesh = ax.pcolormesh(*edges, values, cmap="Blues", vmin=0, rasterized=True)
    ax.figure.colorbar(mesh, ax=ax).set_label(value, **PLAIN)
    _name_axis(ax.xaxis, pot, names[0])
    _name_axis(ax.yaxis, pot, names[1])
    note = "The levels are summed in equal bins." * (not is_grid)
    if is_grid and values.size < axes[0].size * axes[1].size:
        note = _THINNED
    return ax, [note, _unplaced(pot, placed)]
