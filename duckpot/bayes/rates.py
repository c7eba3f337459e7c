"""The posterior of a rate, on a grid that each group places around its own data."""

from __future__ import annotations

import math
from dataclasses import dataclass
from numbers import Real

from duckpot import algebra, groups
from duckpot.arguments import Names, whole_number
from duckpot.bayes.grids import steps
from duckpot.bayes.observations import Event, Observations
from duckpot.errors import InputError, TooLargeError
from duckpot.nodes import Node, Weight
from duckpot.pot import Pot
from duckpot.sqltext import fail, literal, quote
from duckpot.terms import Formula, Vars
from duckpot.variables import Var

_MOST_POINTS = 10_000
_FEWEST_POINTS = 500  # keep the ends of a 95% interval within 1% of its width
_USUAL_CELLS = 2_000_000  # the groups share these, between those two bounds
_REACH = 6  # standard deviations; the mass beyond is about 1e-7 at most
_MAGNITUDE = 100  # of the density within that reach, relative to that at the mean


@dataclass(frozen=True, eq=False)
class _Placed(Formula):
    """The points of a grid that covers only its own posterior."""

    def var(self, name: str, variables: Vars) -> Var:
        return Var(name, self.type, clipped=True)


def rate(
    p: Pot,
    event: Event = None,
    by: Names = (),
    *,
    prior: tuple[float, float] = (1, 1),
    points: int | None = None,
    name: str = "rate",
) -> Pot:
    """The posterior of the share of the counts in `p` that meet `event`, for each group.

    `prior` is the (a, b) of a beta distribution, flat by default. Each group's grid spans only its
    own posterior, so the accuracy does not depend on the amount of data. A grid has 10,000 points,
    or down to 500 where there are many groups, unless `points` is given.

    >>> tosses = Pot({"side": ["water", "land"], "pval": [6, 3]})
    >>> round(rate(tosses, {"side": "water"}).mean("rate"), 4)
    0.6364
    """
    pair = list(prior) if algebra.is_many(prior) else []
    if len(pair) != 2 or not all(isinstance(x, Real) and 0 < float(x) < math.inf for x in pair):
        raise InputError(f"prior= is the two positive shapes of a beta, not {prior!r:.100}.")
    seen = Observations(p, by, [name])
    if name.lower() in map(str.lower, seen.by):
        raise InputError(f"{name!r} is in by=. Give the rate another name with name=.")
    sums, outcomes = seen.trials(event)
    wanted = ("a", "b", "low", "width", "i", "size", "step")
    a, b, low, width, i, size, step = groups.spare([*sums.vars, name], *wanted)

    shapes = [f"({n} + {literal(float(x))})" for n, x in zip(outcomes, pair, strict=True)]
    start, stop = _span(*shapes)
    columns = {a: shapes[0], b: shapes[1], low: start, width: f"{stop} - {start}"}
    spans = groups.rows(sums, seen.by, columns, algebra.ONE)
    cells = algebra.product(spans, _places(spans, points, seen.pot._engine.max_cells, i, size))
    centre = _Placed(f"{low} + {width} * ({i} + 0.5e0) / {size}")
    centres: groups.Columns = {name: centre, step: f"{width} / {size}"}
    placed = groups.rows(cells, [*seen.by, a, b], centres, algebra.ONE)

    x = quote(name)
    log = f"{_log_factor(x, a, b, step)} + {_log_factor(f'(1 - {x})', b, a, step)}"
    density = Weight(Formula(f"exp({log})"), magnitude=_MAGNITUDE)
    posterior = algebra.normalize(groups.rows(placed, [*seen.by, name], {}, density), seen.by)
    return seen.pot._new(posterior)


def _span(a: str, b: str) -> tuple[str, str]:
    """The ends of the grid. On the arcsine scale a beta's spread depends on a + b alone."""
    centre, reach = f"asin(sqrt({a} / ({a} + {b})))", f"{_REACH} / (2 * sqrt({a} + {b}))"
    low, high = f"greatest({centre} - {reach}, 0)", f"least({centre} + {reach}, pi() / 2)"
    return f"power(sin({low}), 2)", f"power(sin({high}), 2)"


def _places(spans: Node, points: int | None, limit: int, i: str, size: str) -> Node:
    """1 for each place `i` in a group's grid, with the number of places."""
    most = _MOST_POINTS if points is None else whole_number(points, "points", 2)
    fewest = _FEWEST_POINTS if points is None else most
    chosen = f"least(greatest(floor({_USUAL_CELLS} / count(*)), {fewest}), {most})"
    message = (
        f"Rates for {{}} groups need {fewest:,} points each, past the limit of {limit:,} cells. "
        "Use fewer groups or points=, or raise the engine's max_cells."
    )
    error = fail(TooLargeError, message, "count(*)")
    sql = f"CASE WHEN count(*) * {chosen} > {limit} THEN {error} ELSE {chosen} END"
    sized = groups.aggregate(spans, (), {size: sql}, algebra.ONE)
    places = algebra.product(sized, steps(i, most, expected=fewest))
    return algebra.keep_rows(places, [Formula(f"{i} < {size}", (i, size), "BOOLEAN")])


def _log_factor(x: str, own: str, other: str, step: str) -> str:
    """The logarithm of x^(own - 1), up to a constant that keeps it small.

    Below 1 the power has a pole at 0, so its value at a cell's centre gives way to its integral.
    """
    start = f"CASE WHEN {x} < {step} THEN 0 ELSE {x} - {step} / 2 END"
    edges = f"power({x} + {step} / 2, {own}) - power({start}, {own})"
    smooth = f"({own} - 1) * ln({x} * ({own} + {other}) / {own})"
    return f"CASE WHEN {own} < 1 THEN ln({edges}) ELSE {smooth} END"
