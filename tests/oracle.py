"""The algebra by brute force: every operation visits every combination of levels.

It shares no code with duckpot. `None` is a level like any other. An absent cell counts as zero,
and the levels of a variable are the values that it takes in stored cells, stored zeros included.
"""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

Key = tuple[Any, ...]
Point = dict[str, Any]


class Undefined(Exception):
    """The result has no value."""


class UnknownVariable(Exception):
    """An argument names a variable that the table lacks."""


@dataclass(frozen=True)
class Table:
    """Variables, and rows that hold a value for each and then a weight. Rows may repeat."""

    vars: tuple[str, ...]
    rows: tuple[Key, ...]

    def cells(self) -> dict[Key, Any]:
        """The weight of each stored combination, with duplicates summed."""
        cells: dict[Key, Any] = {}
        for row in self.rows:
            cells[row[:-1]] = cells.get(row[:-1], 0) + row[-1]
        return cells

    def columns(self) -> dict[str, list[Any]]:
        """The rows as columns, the last of them named `pval`."""
        return {name: [row[i] for row in self.rows] for i, name in enumerate((*self.vars, "pval"))}

    def levels(self, var: str) -> list[Any]:
        """The values that `var` takes, none if it is not a variable of this table."""
        return list(dict.fromkeys(self.columns().get(var, [])))

    def at(self, point: Point) -> Any:
        """The weight where the variables are as in `point`, or None if no row is stored there."""
        key = tuple(point[var] for var in self.vars)
        weights = [row[-1] for row in self.rows if row[:-1] == key]
        return sum(weights) if weights else None


def table(variables: Iterable[str], *rows: Key) -> Table:
    """Make a Table. A string gives one variable for each letter: `table("AB", (0, 1, 5))`."""
    return Table(tuple(variables), rows)


def same(a: Table, b: Table, tolerance: float = 1e-9) -> bool:
    """Whether two tables are one function, whatever their order and stored zeros.

    Two integers must be equal. Other weights may differ by the relative tolerance.
    """
    if sorted(a.vars) != sorted(b.vars):
        return False
    for stored in (a, b):
        for row in stored.rows:
            point = dict(zip(stored.vars, row[:-1], strict=True))
            x, y = a.at(point) or 0, b.at(point) or 0
            exact = isinstance(x, int) and isinstance(y, int)
            if not (x == y if exact else math.isclose(x, y, rel_tol=tolerance)):
                return False
    return True


def _points(variables: Sequence[str], *tables: Table) -> Iterator[Point]:
    levels = [dict.fromkeys(x for t in tables for x in t.levels(var)) for var in variables]
    for values in itertools.product(*levels):
        yield dict(zip(variables, values, strict=True))


def _tabulate(variables: Sequence[str], weight: Callable[[Point], Any], *tables: Table) -> Table:
    """Store `weight` at every combination of the tables' levels where it is not None."""
    rows = ((*point.values(), weight(point)) for point in _points(variables, *tables))
    return Table(tuple(variables), tuple(row for row in rows if row[-1] is not None))


def _cellwise(p: Table, q: Table, combine: Callable[[Any, Any], Any]) -> Table:
    variables = list(dict.fromkeys(p.vars + q.vars))
    return _tabulate(variables, lambda point: combine(p.at(point), q.at(point)), p, q)


def _require(p: Table, variables: Iterable[str]) -> None:
    for var in variables:
        if var not in p.vars:
            raise UnknownVariable(var)


def _reduce(p: Table, keep: Sequence[str], reduction: Callable[[list[Any]], Any]) -> Table:
    _require(p, keep)
    rest = list(_points([var for var in p.vars if var not in keep], p))

    def weight(point: Point) -> Any:
        stored = [x for other in rest if (x := p.at(point | other)) is not None]
        if stored:
            return reduction(stored)
        return None if keep else 0

    return _tabulate(keep, weight, p)


def project(p: Table, keep: Sequence[str]) -> Table:
    """Sum out every variable but `keep`. The total of an empty table is a stored zero."""
    return _reduce(p, keep, sum)


def max_to(p: Table, keep: Sequence[str]) -> Table:
    """Maximise out every variable but `keep`."""
    return _reduce(p, keep, max)


def get_slice(p: Table, evidence: Mapping[str, Any]) -> Table:
    """Fix a value and drop its variable, or keep the values in a list and the variable too."""
    _require(p, evidence)
    allowed = {var: x for var, x in evidence.items() if isinstance(x, list)}
    fixed = {var: x for var, x in evidence.items() if var not in allowed}

    def weight(point: Point) -> Any:
        return p.at(point | fixed) if all(point[v] in xs for v, xs in allowed.items()) else None

    return _tabulate([var for var in p.vars if var not in fixed], weight, p)


def product(p: Table, q: Table) -> Table:
    """Multiply cell by cell."""
    return _cellwise(p, q, lambda x, y: None if x is None or y is None else float(x) * float(y))


def divide(p: Table, q: Table) -> Table:
    """Divide cell by cell. 0/0 is 0, and anything else over zero or an absent cell is undefined."""

    def quotient(x: Any, y: Any) -> float | None:
        if not x:
            return None if x is None or y is None else 0.0
        if not y:
            raise Undefined(f"{x} / 0")
        return float(x / y)

    if not q.rows and any(row[-1] for row in p.rows):
        raise Undefined("division by an empty table")
    return _cellwise(p, q, quotient)


def add(p: Table, q: Table) -> Table:
    """Add cell by cell. A variable that one side lacks ranges over the other side's levels."""
    return _cellwise(p, q, lambda x, y: None if x is None and y is None else (x or 0) + (y or 0))


def subtract(p: Table, q: Table) -> Table:
    """Subtract as `add` adds. A negative cell is undefined."""
    result = add(p, Table(q.vars, tuple((*row[:-1], -row[-1]) for row in q.rows)))
    if any(row[-1] < 0 for row in result.rows):
        raise Undefined("negative difference")
    return result


def add_count(p: Table, k: float) -> Table:
    """Add `k` to every combination of levels, absent ones too."""
    return _tabulate(p.vars, lambda point: (p.at(point) or 0) + k, p)


def normalize(p: Table, given: Sequence[str] = ()) -> Table:
    """Divide by the projection on `given`, where 0/0 is 0. With no `given`, zero is undefined."""
    totals = project(p, given)
    if not given and not totals.at({}):
        raise Undefined("zero mass")
    return divide(p, totals)


def prob(p: Table, variables: Sequence[str], given: Sequence[str] = ()) -> Table:
    """P(variables | given)."""
    return normalize(project(p, [*given, *variables]), given)


def assimilate(prior: Table, likelihood: Table) -> Table:
    """Bayes' rule on the prior's variables, in fractions so that it can't underflow."""
    if likelihood.vars and not set(likelihood.vars) & set(prior.vars):
        raise UnknownVariable(likelihood.vars[0])
    exact = _cellwise(
        prior, likelihood, lambda x, y: None if None in (x, y) else Fraction(x) * Fraction(y)
    )
    return project(normalize(exact), prior.vars)
