"""The count tables that scores need, asked for in batches."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from duckpot import algebra, coded, reshape
from duckpot.errors import NO_COUNTS, InputError, listed
from duckpot.nodes import Source
from duckpot.optimizer import cover
from duckpot.optimizer.cover import Names
from duckpot.pot import Pot, collect
from duckpot.sqltext import fresh, literal, quote
from duckpot.tables import Memory, Table
from duckpot.terms import Formula
from duckpot.variables import PVAL

_MOST_CODED = 100  # levels of a variable whose labels are replaced by one byte
_LEAST_BUDGET = 2**24  # bytes of distinct records that move to memory even with the cache off
_COVER_CELLS = 2**15  # of a table in memory that serves several needs
_FEW_ROWS = 4096  # are summed for each need, with no table in between
_BATCH_NEEDS = 2048
_BATCH_CELLS = 8_000_000  # of the results of one batch
_FEW_RECORDS = 50  # may all differ in a variable that is no identifier


class Tally(NamedTuple):
    """All that a score needs of a count table: its pvals, and how many cells have each."""

    pvals: coded.Floats
    repeats: coded.Floats | float = 1.0


def table_of(computed: Pot) -> Table:
    """The table behind a result of `collect`."""
    assert isinstance(computed._node, Source)
    return computed._node.table


def tally(computed: Pot) -> Tally:
    """The tally of a result of `collect`. A large one is tallied where it is held."""
    table = table_of(computed)
    if isinstance(table, Memory) and not table.log:
        return Tally(table.data[PVAL].to_numpy().astype(float))
    name = fresh("count", computed.vars)
    histogram = computed._new(algebra.pval_as(computed._node, name))[name].to_arrow()
    return Tally(*(column.to_numpy().astype(float) for column in histogram.columns))


def settled(counts: Pot) -> Pot:
    """The counts, fit to be read many times: text files are parsed once and held."""
    return counts if all(var.type for var in counts._node.vars.values()) else counts.cache()


class Counts:
    """A count Pot with its total and the number of levels of each variable.

    The tables for `first` come from the same scans as the levels.
    """

    def __init__(self, pot: Pot, first: Collection[Names] = ()) -> None:
        self._pot = pot
        self._joint: coded.Coded | None = None
        singles = {name: frozenset([name]) for name in pot.vars}
        self._known = self._collect([*singles.values(), *first])
        self._margins = {name: self._known[single] for name, single in singles.items()}
        self.sizes = {name: _levels(margin, name) for name, margin in self._margins.items()}
        whole = tally(self._margins[pot.vars[0]])
        self.total = float(np.sum(whole.pvals * whole.repeats))
        if not self.total:
            raise InputError(NO_COUNTS)

    def _refuse_identifiers(self) -> None:
        """Raise for a variable with a level per record, which seems to explain all the others."""
        names = [
            name
            for name, margin in self._margins.items()
            if table_of(margin).rows == self.total > _FEW_RECORDS and margin._node.exact
        ]
        if names:
            raise InputError(
                f"Nothing can be learned about {listed(names)}, with another level in each of the "
                f"{self.total:,.0f} records. Leave out such variables with sum_out() or --ignore, "
                "or group their levels with bin() in Python."
            )

    def records(self) -> Pot:
        """The distinct records to search through, held, with bytes for their labels."""
        self._refuse_identifiers()
        codes = {}
        for name, margin in self._margins.items():
            kind = margin._node.vars[name].kind
            if kind in ("text", "integer", "boolean") and self.sizes[name] <= _MOST_CODED:
                labels = [label for (label,) in margin.to_dict() if label is not None]
                if labels:
                    text = f"CAST({_numbered(name, labels)} AS TINYINT)"
                    codes[name] = Formula(text, (name,), "TINYINT")
        return self._pot._new(reshape.replace(self._pot._node, codes)).cache()

    def prepare(self) -> None:
        """Count from `records` from now on: in memory, if the count cache could hold them."""
        self._pot = pot = self.records()
        held = table_of(pot)
        width = 8 + sum(1 if var.type == "TINYINT" else 16 for var in held.vars.values())
        budget = max(_LEAST_BUDGET, pot._engine.scans.cache.budget)
        if not held.log and (held.rows or 0) * width <= budget:
            (table,) = pot._engine.download([pot._node])
            if coded.is_codable(table, pot.vars):
                self._joint = coded.encode(table, pot.vars)[0]

    def tallies(self, needs: Iterable[Names]) -> Iterator[tuple[Names, Tally]]:
        """The tally of each set of variables, in any order."""
        waiting = []
        for need in needs:
            if not need:
                yield need, Tally(np.array([self.total]))
            elif need in self._known:
                yield need, tally(self._known[need])
            else:
                waiting.append(need)
        if self._joint is not None:
            yield from _summed(self._joint, waiting)
            return
        for batch in self._batches(waiting):
            for need, table in self._collect(batch).items():
                yield need, tally(table)

    def _batches(self, needs: Iterable[Names]) -> Iterator[list[Names]]:
        batch: list[Names] = []
        size = 0.0
        for need in needs:
            batch.append(need)
            size += min(cover.cells(need, self.sizes), _BATCH_CELLS / 8)
            if size >= _BATCH_CELLS or len(batch) == _BATCH_NEEDS:
                yield batch
                batch, size = [], 0.0
        if batch:
            yield batch

    def _collect(self, needs: Iterable[Names]) -> dict[Names, Pot]:
        return collect({need: self._pot[sorted(need)] for need in needs if need})


def _numbered(name: str, labels: Sequence[Any]) -> str:
    """SQL for the place of a variable's level among the labels. Any other comes after them."""
    whens = (f"WHEN {literal(label)} THEN {i}" for i, label in enumerate(labels))
    return f"CASE {quote(name)} {' '.join(whens)} ELSE {len(labels)} END"


def _levels(margin: Pot, name: str) -> int:
    if margin._node.vars[name].levels:
        return margin._new(algebra.levels(margin._node, name)).n
    return int(table_of(margin).rows or 0)


def _summed(joint: coded.Coded, needs: Collection[Names]) -> Iterator[tuple[Names, Tally]]:
    """The tallies from a table in memory, through a few smaller ones that cover the needs."""
    waiting = set(needs)
    few = len(joint.pvals) <= _FEW_ROWS
    for names in [frozenset(joint.sizes)] if few else cover.cover(needs, joint.sizes, _COVER_CELLS):
        served = [need for need in waiting if need <= names]
        waiting.difference_update(served)
        shared = joint if few or len(served) == 1 else joint.sum_to(sorted(names))
        for need in served:
            yield need, Tally(shared.totals(sorted(need)))
