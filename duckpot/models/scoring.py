"""A posterior for each record of a table, as one product of the records and the model.

The distinct records are one more factor. The optimizer restricts every large step to the
combinations that they hold, so the joint of the observed variables is never built.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from duckpot import algebra, reshape
from duckpot.engines.runner import Runner
from duckpot.errors import InputError, UndefinedError, listed
from duckpot.models import cells, unseen
from duckpot.models.cells import Cells, Domain
from duckpot.models.conditional import Conditional
from duckpot.models.question import contract
from duckpot.nodes import Combine, Map, Node, Weight, intern, scan, sources
from duckpot.pot import Pot, engine_for
from duckpot.sqltext import fresh, quote
from duckpot.terms import Formula, OneOf
from duckpot.variables import PVAL, schema

if TYPE_CHECKING:
    from duckpot.models.model import Model


def predict(model: Model, data: Pot, targets: Sequence[str], ignore: bool) -> Pot:
    """P(targets | record), over the data's other variables and the targets."""
    carried = [name for name in data.vars if name not in targets]
    observed = [name for name in carried if name in model._vars]
    schema([*model._vars.values(), *(data._node.vars[n] for n in carried if n not in observed)])
    if not targets or carried and not observed:
        raise InputError(
            "predict() needs a target, and data with some of the model's other variables. "
            f"The data has {listed(data.vars)}, and the model has {listed(model.vars)}."
        )
    runner = engine_for([data, *model._pots])
    (rows,) = runner.computed([algebra.project(data._node, carried)])
    columns = {c.name: c for c in _columns(runner, rows, observed, model._domains(observed))}
    for column in () if ignore else columns.values():
        column.refuse_unknown()
    fixed = {name for name, column in columns.items() if not column.blanks}
    tables, factors = model._for_records(targets, observed, fixed)
    read = {name for factor in factors for name in factor.vars}
    used = [name for name in observed if name in read]
    distinct = rows if used == carried else runner.computed([algebra.project(rows, used)])[0]
    batch = _Batch(runner, distinct, columns, [*model.vars, *carried])

    joint = batch.named(contract(batch.factors(factors), [*batch.names, *targets]))
    shares = Pot._of(algebra.normalize(joint, used), runner)
    posterior: Node = scan(runner.compute([shares._output()])[0])
    batch.refuse_impossible(posterior)
    if (record := batch.first_undefined(factors, tables, fixed.union(targets))) is not None:
        model._ask(targets, {n: v for n, v in record.items() if v not in columns[n].blanks})
    if used != carried:
        posterior = contract([algebra.ones(rows), posterior], [*carried, *targets])
    return Pot._of(posterior, runner)


class _Column(NamedTuple):
    """A column of the records, and the model's level for each label that occurs in it."""

    seen: Domain
    domain: Domain
    levels: dict[int, int | None]

    @property
    def name(self) -> str:
        return self.seen.var.name

    @property
    def blanks(self) -> tuple[Any, ...]:
        """The labels that are no level, and so tell nothing."""
        return tuple(self.seen.labels[code] for code, to in self.levels.items() if to is None)

    def refuse_unknown(self) -> None:
        if odd := [label for label in self.blanks if label is not None]:
            advice = "To sum such values out, pass unseen='ignore'."
            if len(odd) > 1 and len(self.blanks) == len(self.levels):
                advice = "Nor is any other. Recode it, or bin it at the edges of the model's data."
            raise InputError(
                f"{self.name!r} has the value {odd[0]!r}, which is not a level of the model: "
                f"{listed(self.domain.labels)}. {advice}"
            )

    def link(self, name: str) -> Node:
        """Ones that join each label, under this name, to its level or else to every level."""
        pairs = [
            (code, each)
            for code, level in self.levels.items()
            for each in (range(len(self.domain)) if level is None else [level])
        ]
        renamed = replace(self.seen, var=self.seen.var._replace(name=name))
        codes = np.array(pairs, np.int32).reshape(-1, 2).T
        return Cells((renamed, self.domain), codes, np.ones(len(pairs))).node()


def _columns(
    runner: Runner, rows: Node, names: Sequence[str], domains: Mapping[str, Domain]
) -> Iterator[_Column]:
    parts = [rows] if rows.portable else [algebra.project(rows, [name]) for name in names]
    for table in cells.encode(cells.in_memory(runner, parts)):
        for seen, codes in zip(table.domains, table.codes, strict=True):
            if seen.var.name in names:
                domain, present = domains[seen.var.name], np.flatnonzero(np.bincount(codes))
                yield _Column(
                    seen, domain, {c: domain.find(seen.labels[c]) for c in present.tolist()}
                )


def _ones(runner: Runner, records: Node) -> Node:
    """1 for each record. In memory that is a table of its own, which the optimizer can number."""
    if not records.portable:
        return algebra.ones(records)
    (table,) = cells.in_memory(runner, [records])
    data = table.data.set_column(len(table.vars), PVAL, [np.ones(table.data.num_rows, np.int64)])
    return scan(replace(table, data=data, exact=True, log=False, magnitude=None))


class _Batch:
    """Distinct records, and how their columns meet the model's variables.

    A column whose labels are all levels is the variable itself. Any other gets a new name, and a
    link to the variable.
    """

    def __init__(
        self, runner: Runner, records: Node, columns: Mapping[str, _Column], taken: Sequence[str]
    ) -> None:
        self.runner, self.columns, self.distinct = runner, columns, records
        self.renamed: dict[str, str] = {}
        for name in records.vars:
            column = columns[name]
            if column.blanks or column.seen.var.kind != column.domain.var.kind:
                self.renamed[name] = fresh(f"{name} as recorded", [*taken, *self.renamed.values()])
        self.records = reshape.rename(_ones(runner, records), self.renamed)
        self.names = list(self.records.vars)

    def factors(self, model: Sequence[Node]) -> list[Node]:
        """The model's factors with the records."""
        links = (self.columns[name].link(new) for name, new in self.renamed.items())
        return [self.records, *links, *model]

    def named(self, node: Node) -> Node:
        """A result on the records, with their columns' own names."""
        return reshape.rename(node, {new: name for name, new in self.renamed.items()})

    def _first(self, node: Node) -> dict[str, Any] | None:
        """The record at which `node` is largest, unless it is zero everywhere."""
        return self.runner.largest(algebra.project(node, self.distinct.vars))

    def refuse_impossible(self, posterior: Node) -> None:
        """Raise if a record has no mass, and name it. Every other record's posterior sums to 1."""
        (stored,) = sources([self.distinct])
        if float(Pot._of(algebra.total(posterior), self.runner)) + 0.5 > (stored.table.rows or 0):
            return
        possible = unseen.possible(algebra.project(posterior, self.distinct.vars))
        record = self._first(intern(Combine((algebra.ones(self.distinct), possible), "-")))
        shown = " and ".join(f"{name} = {label!r}" for name, label in (record or {}).items())
        raise UndefinedError(
            f"A record is impossible in this model: no mass has {shown or 'any levels'}. "
            "Leave it out, or smooth the model's tables."
        )

    def first_undefined(
        self, factors: Sequence[Node], tables: Sequence[Conditional], always: Collection[str]
    ) -> dict[str, Any] | None:
        """A record whose posterior depends on a setting that a table has no row for, if any."""
        if not (partial := [table for table in tables if table.partial]):
            return None
        below = {table.child: {table.child} for table in tables}
        for table in reversed(tables):
            for parent in table.parents:
                below.get(parent, set()).update(below[table.child])
        penalties = [
            self._penalty(table, below[table.child])
            if below[table.child].isdisjoint(always)
            else unseen.penalty(table)
            for table in partial
        ]
        marked = self.factors([*unseen.penalized(factors, partial), *penalties])
        return self._first(
            self.runner.computed([self.named(unseen.affected(marked, self.names))])[0]
        )

    def _penalty(self, table: Conditional, below: set[str]) -> Node:
        """The penalty for a table's absent rows, in the records that observe something below it."""
        blanks = {new: self.columns[n].blanks for n, new in self.renamed.items() if n in below}
        flag = table.completion.flag
        both = contract(
            [algebra.project(self.records, blanks), unseen.penalty(table)], [*blanks, flag]
        )
        tests = [OneOf(new, labels, negated=True).sql(both.vars) for new, labels in blanks.items()]
        text = f"CASE WHEN {quote(flag)} AND ({' OR '.join(tests)}) THEN 2e0 ELSE 1e0 END"
        weight = Weight(Formula(text, (*blanks, flag)), magnitude=1)
        return intern(Map(both, algebra.refs(both.vars), weight))
