"""Choosing the plot that suits a Pot's variables."""

from __future__ import annotations

from typing import Any, Literal

from duckpot.arguments import share, whole_number
from duckpot.errors import InputError, UndefinedError, import_extra
from duckpot.nodes import Normalize
from duckpot.plot import canvas, continuous, discrete
from duckpot.plot.reduction import conditioning, is_time, on_axis, scale
from duckpot.pot import Pot

Kind = Literal["bars", "curves", "heatmap"]

_MOST_BARS = 25  # levels of a number, past which it gets an axis
_SMALLEST_GRID = 5


def draw(
    pot: Pot,
    ax: Any = None,
    *,
    kind: Kind | None = None,
    top: int | None = None,
    mass: float | None = 0.95,
    title: str | None = None,
) -> Any:
    """Draw a Pot and return the matplotlib axes. This is `Pot.plot`."""
    import_extra("matplotlib", "plot")
    if kind not in (None, "bars", "curves", "heatmap"):
        raise InputError(f"kind must be 'bars', 'curves' or 'heatmap', not {kind!r}.")
    if len(pot.vars) < 1 + (kind == "heatmap"):
        raise InputError(f"There are too few variables to plot: {pot.vars}.")
    most = None if top is None else whole_number(top, "top", 1)
    if most and kind is None and len(pot.vars) == 1:
        kind = "bars"
    mass = None if mass is None else share(mass, "mass", ends=False)
    node, held, groups = pot._node, pot.cache(), conditioning(pot)
    groups = None if groups is None else groups.cache()
    if groups is not None and groups.vars == pot.vars:
        held = (held + groups * 0).cache()
    if not float(held.max_to()):
        raise UndefinedError(
            "There is nothing to plot: no cell has mass. If the values are only too small for a "
            "double, normalize them first."
        )
    ranking, given, value = held, [], "count" if held._node.exact else "pval"
    if isinstance(node, Normalize):  # the groups of a conditional table rank by their counts
        ranking, given = pot._new(node.child) if node.given else held, list(node.given)
        sides = ([name for name in pot.vars if name not in given], given)
        value = f"P({' | '.join(canvas.label(side) for side in sides if side)})"

    axes = [name for name in pot.vars if kind != "bars" and _has_axis(held, name, kind == "curves")]
    axes = [name for name in axes if name not in given] or axes
    if kind == "curves" and not axes:
        raise InputError(f"Curves need a variable of numbers or dates, and {pot.vars} has none.")
    if kind != "curves" and len(axes) == len(pot.vars) == 2:
        ax, notes = continuous.surface(held, ax, value)
    elif axes and kind != "heatmap":
        ax, notes = continuous.curves(held, ax, value, axes[-1], ranking, groups, most, mass)
    elif kind == "bars" or len(pot.vars) == 1:
        ax, notes = discrete.bars(held, ax, value, ranking, most)
    else:
        ax, notes = discrete.heatmap(held, ax, value, ranking, most)
    return canvas.finish(ax, title, notes)


def _has_axis(pot: Pot, name: str, forced: bool) -> bool:
    """Whether a variable is better shown on a scale than level by level."""
    var = pot._node.vars[name]
    if var.kind not in ("integer", "decimal", "float") and not is_time(pot, name):
        return False
    axis = scale(on_axis(pot[name], name), name)
    if forced or var.levels:
        return forced and axis.size > 0
    return (
        axis.size > _MOST_BARS or var.kind == "float" and axis.even and axis.size >= _SMALLEST_GRID
    )
