"""Cutting a Pot down, in the engine, to what a picture can show."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

from duckpot import algebra, groups, reshape
from duckpot.nodes import Contract, Filter, Normalize
from duckpot.plot.canvas import label
from duckpot.pot import Pot
from duckpot.sqltext import literal, quote
from duckpot.terms import Formula, Term

_TAIL = 1e-4  # of the mass, that zooming in may leave out on each side
_NARROW = 0.35  # of an axis: a distribution in less than this is zoomed in on


class Cut(NamedTuple):
    """The combinations of levels to show, in order, and a note if others are left out."""

    keys: list[tuple[Any, ...]]
    note: str = ""
    chosen: Pot | None = None

    def of(self, pot: Pot) -> Pot:
        """The cells that have these combinations."""
        if self.chosen is None:
            return pot
        return pot._new(algebra.product(pot._node, algebra.ones(self.chosen._node)), self.chosen)


def largest(pot: Pot, names: Sequence[str], most: int, ranking: Pot) -> Cut:
    """The `most` combinations of these variables that have the most mass in `ranking`."""
    if not names:
        return Cut([()])
    margin = pot if list(names) == pot.vars else pot[names]
    if (count := margin.n) <= most:
        return Cut(list(margin.to_dict()))
    chosen = ranking[names].top(most).cache()
    what = "levels" if len(names) == 1 else "combinations"
    note = f"Showing the top {most} of {count:,} {what} of {label(names)}."
    return Cut(list(chosen.to_dict()), note, chosen)


def conditioning(pot: Pot) -> Pot | None:
    """If `pot` is a conditional table or a slice of one, the counts of its groups.

    In those groups an absent cell is a share of zero. Elsewhere the share is undefined.
    """
    node, terms = pot._node, list[Term]()
    while isinstance(node, Filter) or isinstance(node, Contract) and len(node.factors) == 1:
        terms += node.conditions if isinstance(node, Filter) else ()
        (node,) = node.children
    if not isinstance(node, Normalize) or not (given := [n for n in pot.vars if n in node.given]):
        return None
    terms = [term for term in terms if term.names.intersection(node.given)]
    if not all(term.names <= set(node.given) for term in terms):
        return None
    return pot._new(algebra.project(algebra.keep_rows(node.child, terms), given))


class Scale(NamedTuple):
    """The levels of a numeric variable."""

    name: str
    size: int
    low: float
    high: float
    even: bool  # they are evenly spaced
    whole: bool  # they are integers

    @property
    def step(self) -> float:
        """The mean distance between neighbours."""
        return (self.high - self.low) / (self.size - 1) if self.size > 1 else 1.0


def on_axis(pot: Pot, name: str) -> Pot:
    """The cells that have a place on a variable's axis, with dates as matplotlib's numbers."""
    column = quote(name)
    place = f"epoch({column}) / 86400" if is_time(pot, name) else column
    double = Formula(f"CAST({place} AS DOUBLE)", (name,))
    node = reshape.replace(pot._node, {name: double})
    return pot._new(algebra.keep_rows(node, [Formula(f"isfinite({column})", (name,), "BOOLEAN")]))


def is_time(pot: Pot, name: str) -> bool:
    """Whether a variable holds dates or timestamps."""
    return pot._node.vars[name].kind in ("date", "timestamp")


def scale(pot: Pot, name: str) -> Scale:
    """Measure a variable of doubles. Even spacing shows in the moments, with no sort."""
    x = quote(name)
    columns = {
        "size": "count(*)",
        "low": f"min({x})",
        "high": f"max({x})",
        "mean": f"avg({x})",
        "std": f"stddev_pop({x})",
        "fraction": f"max(abs({x} - round({x})))",
    }
    levels = algebra.ones(algebra.project(pot._node, [name]))
    found = groups.fetch(pot._engine, groups.aggregate(levels, (), columns)).to_pylist()
    if not found:
        return Scale(name, 0, 0.0, 0.0, False, False)
    size, low, high, mean, std, fraction, _ = found[0].values()
    spread = (high - low) * math.sqrt((size + 1) / max(size - 1, 1) / 12)
    even = max(abs(mean - (low + high) / 2), abs(std - spread)) <= 1e-6 * spread
    return Scale(name, int(size), low, high, even, not fraction)


def zoomed(pot: Pot, axis: Scale) -> tuple[Pot, Scale]:
    """The part of a narrow distribution that has nearly all its mass."""
    low, high = pot.quantile(axis.name, [_TAIL, 1 - _TAIL])
    margin = max((high - low) / 10, 2 * axis.step)
    if high - low + 2 * margin >= _NARROW * (axis.high - axis.low) or not axis.even:
        return pot, axis
    near = pot.where({axis.name: algebra.between(low - margin, high + margin)})
    return near, scale(near, axis.name)


def binned(pot: Pot, axis: Scale, most: int) -> tuple[Pot, float, float, int]:
    """The Pot with a last variable that numbers equal bins; their start, width and number."""
    start, width = axis.low, (axis.high - axis.low) / most or 1.0
    if axis.even or axis.whole:  # every bin then spans equally many points
        unit = axis.step if axis.even else 1.0
        points = round((axis.high - axis.low) / unit) + 1
        each = math.ceil(points / most)
        start, width, most = axis.low - unit / 2, unit * each, math.ceil(points / each)
    place = f"floor(({quote(axis.name)} - {literal(start)}) / {literal(width)})"
    index = Formula(f"CAST(least({place}, {most - 1}) AS BIGINT)", (axis.name,), "BIGINT")
    (name,) = groups.spare(pot.vars, "bin")
    return pot._new(groups.rows(pot._node, pot.vars, {name: index})), start, width, most
