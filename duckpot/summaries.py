"""Summaries of a potential, weighted by pval: one for all of it, or one for each group."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from duckpot import algebra, groups
from duckpot.arguments import share, whole_number
from duckpot.coverage import within_reach
from duckpot.engines.runner import Runner
from duckpot.errors import InputError, TypeMismatchError, UndefinedError
from duckpot.groups import expected, spare
from duckpot.nodes import Map, Node, Normalize, Weight, intern, scan
from duckpot.sqltext import literal, over, position, quote
from duckpot.tables import listed_table
from duckpot.terms import Formula, Ref, Term, Vars, Within
from duckpot.variables import PVAL, Var

_NOISE = 1e-12  # a share of the mass that rounding can account for
_TIE = 1e-13  # pvals this close, relatively, differ only by the order of a parallel sum


class Interval(NamedTuple):
    """The two ends of an interval, both included."""

    low: Any
    high: Any


class NotFiniteError(UndefinedError):
    """A moment that is infinite or not a number."""


@dataclass(frozen=True, eq=False)
class _Ordered(Ref):
    """A variable as it is, which must have an order that means something."""

    def sql(self, variables: Vars) -> str:
        var = variables[self.name]
        if var.kind == "text" and not var.levels:
            raise TypeMismatchError(
                f"This needs an order, but {var.name!r} holds text labels. Declare their order "
                "with with_levels(), or give them numbers with recode()."
            )
        return super().sql(variables)


def _position(var: Var) -> str:
    """What a variable sorts by."""
    return position(var.levels, quote(var.name)) if var.levels else quote(var.name)


def _first(node: Node, by: Sequence[str], count: int, leading: Sequence[str] = ()) -> Node:
    """The first cells of each group, by the leading sort keys and then in the order of output."""
    keys = [*leading, *(_position(var) for name, var in node.vars.items() if name not in by)]
    (place,) = spare(node.vars, "place")
    order = ", ".join(f"{key} NULLS LAST" for key in keys or [PVAL])
    numbered = Formula(f"row_number() {over(by, order)}", type="BIGINT")
    ranked = intern(Map(node, (*algebra.refs(node.vars), (place, numbered)), None, "window"))
    return algebra.project(algebra.keep_rows(ranked, [Within(place, None, count)]), node.vars)


def top(node: Node, k: int, by: Sequence[str]) -> Node:
    """The `k` largest cells of each group."""
    return _first(node, by, whole_number(k, "k"), [f"{PVAL} DESC"])


class Summary:
    """The summaries of one node within groups. With no groups each gives plain values."""

    def __init__(self, runner: Runner, node: Node, by: Sequence[str]) -> None:
        self._runner, self._by = runner, list(by)
        self._if_empty = None
        if isinstance(node, Normalize) and set(node.given) <= set(by):
            self._if_empty, node = node.if_empty, node.child  # the scale of a group is immaterial
        self._node = within_reach(node)

    def _cells(self, names: Sequence[str]) -> Node:
        groups.apart(vars=names, by=self._by)
        return groups.relative(algebra.project(self._node, [*self._by, *names]), self._by)

    def _table(self, node: Node) -> pa.Table:
        table = groups.fetch(self._runner, node, self._by)
        if not table.num_rows and (self._if_empty or not self._by):
            raise UndefinedError(self._if_empty or "There is nothing to summarize: no mass.")
        return table.drop_columns(PVAL)

    def _values(
        self, cells: Node, columns: groups.Columns, weight: Weight | str = groups.MASS
    ) -> Any:
        """A table with a row for each group, or without groups a list of the values."""
        named = dict(zip(spare(self._by, *columns), columns.values(), strict=True))
        table = self._table(groups.aggregate(cells, self._by, named, weight))
        return table if self._by else [column[0].as_py() for column in table.columns]

    def _moment(self, cells: Node, title: str, sql: str, name: str) -> Any:
        moment = Formula(sql, (name,), numeric=(name,))
        found = self._values(cells, {title: moment}, groups.additive(cells, groups.MASS))
        if not np.isfinite(found.columns[-1].to_numpy() if self._by else found).all():
            raise NotFiniteError(f"The {title} is undefined: {name!r} has infinite or huge values.")
        return found if self._by else found[0]

    def mean(self, name: str) -> Any:
        """The expected value."""
        cells = self._cells([name])
        if cells.vars[name].complete:  # no cell needs a check, unless its level is infinite
            with suppress(NotFiniteError):
                return self._moment(cells, "mean", expected(f"CAST({quote(name)} AS DOUBLE)"), name)
        return self._moment(cells, "mean", expected(groups.number(name)), name)

    def std(self, name: str) -> Any:
        """The standard deviation, from distances to the mean so that a large mean does no harm."""
        cells, x = self._cells([name]), groups.number(name)
        (gap,) = spare(cells.vars, "gap")
        distance = f"{x} - {expected(x, over(self._by))}"
        centred = groups.window(cells, {gap: distance}, groups.additive(cells))
        return self._moment(centred, "std", f"sqrt({expected(f'{gap} * {gap}')})", name)

    def _cumulated(self, name: str, key: str) -> tuple[Node, str, str]:
        """The cells, with the mass up to and including each and the mass of its group."""
        cells = self._cells([name])
        below, total, checked = spare(cells.vars, "below", "total", "checked")
        frame = f"{key} ROWS BETWEEN UNBOUNDED PRECEDING AND"
        columns: groups.Columns = {
            below: f"sum(pval) {over(self._by, f'{frame} CURRENT ROW')}",
            total: f"sum(pval) {over(self._by, f'{frame} UNBOUNDED FOLLOWING')}",
            checked: _Ordered(name),
        }
        return groups.window(cells, columns), below, total

    def _quantiles(self, name: str, shares: dict[str, float]) -> Any:
        key = _position(algebra.project(self._node, [name]).vars[name])
        cells, below, total = self._cumulated(name, key)
        x = groups.if_present(name)

        def reaching(q: float) -> Term:
            reached = f"{below} >= {literal(q * (1 - _NOISE))} * {total}" if q < 1 else "TRUE"
            place = f"CASE WHEN pval > 0 AND {reached} THEN {key} END"
            return Formula(f"{'min_by' if q < 1 else 'max_by'}({x}, {place})", like=name)

        return self._values(cells, {title: reaching(q) for title, q in shares.items()})

    def quantile(self, name: str, q: float | Iterable[float]) -> Any:
        """The least level with a share `q` of the mass at or below it, for one `q` or several."""
        if not isinstance(q, Iterable) or not algebra.is_many(q):
            found = self._quantiles(name, {"quantile": share(q, "q")})
            return found if self._by else found[0]
        shares = [share(each, "q") for each in q]
        if not shares or len(set(shares)) < len(shares):
            raise InputError(f"q must list one or more different shares, not {shares}.")
        return self._quantiles(name, {f"quantile_{each}": each for each in shares})

    def interval(self, name: str, mass: float, kind: str) -> Any:
        """An interval that holds at least this share of the mass."""
        if kind not in ("equal-tailed", "hdi"):
            raise InputError(f"kind must be 'equal-tailed' or 'hdi', not {kind!r}.")
        tail = (1 - share(mass, "mass")) / 2
        if kind == "hdi" and tail:
            found = self._narrowest(name, float(mass))
        else:
            found = self._quantiles(name, {"low": tail, "high": 1 - tail})
        return found if self._by else Interval(*found)

    def _narrowest(self, name: str, mass: float) -> Any:
        """Pair each level with the first that completes the mass, and choose among the pairs.

        Each level appears twice on the scale of cumulated mass: where it ends, and where an
        interval that starts with it must end. One sort then brings the pairs together. On a grid
        many are equally narrow, and the densest of those is the one with the most mass.
        """
        column, by = quote(name), self._by
        cells, below, total = self._cumulated(name, column)
        wanted = ("is_end", "reach", "last_level", "held", "narrow")
        is_end, reach, end, held, narrow = spare(cells.vars, *wanted)
        need = f"{literal(mass * (1 - _NOISE))} * {total}"
        twice = algebra.product(cells, scan(listed_table("ends", {is_end: [False, True]})))
        place = f"{below} + CASE WHEN {is_end} THEN 0 ELSE greatest({need} - pval, 0) END"
        level, x = groups.if_present(name), groups.number(name)
        placed = groups.window(twice, {reach: f"CASE WHEN {level} IS NOT NULL THEN {place} END"})
        useful = Formula(f"{reach} BETWEEN {need} AND {total}", (reach, total), "BOOLEAN")

        beyond = over(by, f"{reach} DESC, {is_end} DESC ROWS UNBOUNDED PRECEDING")
        first_level, up_to = (
            f"min(CASE WHEN {is_end} THEN {v} END) {beyond}" for v in (column, below)
        )
        pairs: groups.Columns = {
            end: Formula(first_level, like=name, numeric=(name,)),
            held: f"({up_to} - {below} + pval) / {total}",
        }
        paired = groups.window(algebra.keep_rows(placed, [useful]), pairs)
        width = f"CASE WHEN NOT {is_end} THEN CAST({end} AS DOUBLE) - {x} END"
        least = f"min({width}) {over(by)} + 2e-15 * max(abs({x})) {over(by)}"
        marked = groups.window(paired, {narrow: Formula(f"{width} <= {least}", type="BOOLEAN")})
        rank = f"CASE WHEN {narrow} THEN [-round({held}, 12), {x}] END"
        ends = {"low": column, "high": end}
        return self._values(
            marked, {n: Formula(f"min_by({sql}, {rank})", like=name) for n, sql in ends.items()}
        )

    def mode(self, names: Sequence[str]) -> Any:
        """The levels of the largest cell, the first in the order of output if several tie."""
        cells = self._cells(names)
        (best,) = spare(cells.vars, "best")
        flag = Formula(f"pval >= {literal(1 - _TIE)} * max(pval) {over(self._by)}", type="BOOLEAN")
        tied = algebra.get_slice(groups.window(cells, {best: flag}), {best: True})
        table = self._table(_first(tied, self._by, 1))
        return table if self._by else {name: table[name][0].as_py() for name in names}

    def entropy(self, names: Sequence[str], given: Sequence[str]) -> Any:
        """H(names | given), in bits."""
        groups.apart(vars=names, given=given, by=self._by)
        cells = self._cells([*given, *names])
        (nats,) = spare(cells.vars, "nats")
        spread = "sum(pval) * ln(NULLIF(sum(pval), 0)) - sum(pval * ln(NULLIF(pval, 0)))"
        strata = groups.aggregate(cells, [*self._by, *given], {nats: spread})
        bits = f"greatest(sum({nats}) / NULLIF(sum(pval), 0) / ln(2), 0e0)"
        found = self._values(strata, {"entropy": bits})
        return found if self._by else found[0]
