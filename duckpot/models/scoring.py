"""A posterior for each record of a table, as one product of the records and the model.

The distinct records are one more factor. The optimizer restricts every large step to the
combinations that they hold, so the joint of the observed variables is never built.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np

from duckpot import algebra, reshape
from duckpot.engines.default import default_runner
from duckpot.engines.runner import Output, Runner
from duckpot.errors import InputError, UndefinedError, listed
from duckpot.models import cells, unseen
from duckpot.models.cells import Cells, Domain
from duckpot.models.conditional import Conditional
from duckpot.models.junction import computed
from duckpot.models.question import components, contract
from duckpot.nodes import Combine, Map, Node, Weight, intern
from duckpot.pot import Pot, runner_for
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
    question = model._question([*observed, *targets], {}, [], {})
    runner = runner_for([data, *(Pot._of(f, question.runner) for f in question.factors)])
    runner = runner or default_runner()
    (rows,) = computed(runner, [algebra.project(data._node, carried)])
    distinct = (
        rows if carried == observed else computed(runner, [algebra.project(rows, observed)])[0]
    )
    batch = _Batch(runner, distinct, model._domains(observed), [*model.vars, *carried], ignore)

    (joint,) = computed(
        runner, [contract(batch.factors(question.factors), [*batch.names, *targets])]
    )
    batch.refuse_impossible(joint)
    batch.refuse_unseen(model, question.factors, question.tables, targets)
    posterior = reshape.rename(algebra.normalize(joint, batch.names), batch.original)
    if carried != observed:
        posterior = contract([algebra.ones(rows), posterior], [*carried, *targets])
    return Pot._of(posterior, runner)


class _Batch:
    """Distinct records, and how their columns meet the model's variables.

    A column whose labels are all levels is the variable itself. Any other gets a new name and a
    table of ones that links each label to its level, or to every level if it tells nothing.
    """

    def __init__(
        self,
        runner: Runner,
        records: Node,
        domains: Mapping[str, Domain],
        taken: Sequence[str],
        ignore: bool,
    ) -> None:
        self.runner, self.domains = runner, domains
        self.links: list[Node] = []
        self.original: dict[str, str] = {}
        self.blanks: dict[str, tuple[Any, ...]] = {}  # the labels that tell nothing, by new name
        for seen, codes in _columns(runner, records):
            name = seen.var.name
            domain = domains[name]
            levels = {code: domain.find(seen.labels[code]) for code in codes}
            blanks = tuple(seen.labels[code] for code, level in levels.items() if level is None)
            if not ignore and (odd := [label for label in blanks if label is not None]):
                raise InputError(
                    f"{name!r} has the value {odd[0]!r}, which is not a level of the model: "
                    f"{listed(domain.labels)}. To sum such values out, pass unseen='ignore'."
                )
            if blanks or seen.var.kind != domain.var.kind:
                new = fresh(f"{name} as recorded", [*taken, *self.original])
                self.original[new], self.blanks[new] = name, blanks
                self.links.append(
                    _link(replace(seen, var=seen.var._replace(name=new)), domain, levels)
                )
        self.records = algebra.ones(
            reshape.rename(records, {old: new for new, old in self.original.items()})
        )
        self.names = list(self.records.vars)

    def factors(self, model: Sequence[Node]) -> list[Node]:
        """The model's factors with the records."""
        return [self.records, *self.links, *model]

    def _first(self, node: Node) -> dict[str, Any] | None:
        """The record at which `node` is largest, unless it is zero everywhere."""
        order = [(PVAL, True), *((name, False) for name in self.names)]
        (top,) = self.runner.fetch([Output(algebra.project(node, self.names), order, 1)])
        if not any(top[PVAL].to_pylist()):
            return None
        labels = (column[0].as_py() for column in top.columns)
        return dict(zip((self.original.get(n, n) for n in self.names), labels, strict=False))

    def refuse_impossible(self, joint: Node) -> None:
        """Raise if a record has no mass, and name it."""
        possible = unseen.possible(algebra.project(joint, self.names))
        record = self._first(intern(Combine((self.records, possible), "-")))
        if record is not None:
            shown = " and ".join(f"{name} = {label!r}" for name, label in record.items())
            raise UndefinedError(
                f"A record is impossible in this model: no mass has {shown or 'any levels'}. "
                "Leave it out, or smooth the model's tables."
            )

    def refuse_unseen(
        self,
        model: Model,
        factors: Sequence[Node],
        tables: Sequence[Conditional],
        targets: Sequence[str],
    ) -> None:
        """Raise if a record's posterior depends on a setting that a table has no row for."""
        if not any(table.partial for table in tables):
            return
        blank = {self.original[new] for new, labels in self.blanks.items() if labels}
        fixed = {self.original.get(name, name) for name in self.names} - blank
        scopes = [table.cells.names for table in tables]
        linked = [
            tables[i]
            for group in components(scopes, fixed)
            if any(target in scopes[i] for i in group for target in targets)
            for i in group
        ]
        if not (partial := [table for table in linked if table.partial]):
            return
        below = {table.child: {table.child} for table in tables}
        for table in reversed(tables):
            for parent in table.parents:
                below[parent] |= below[table.child]
        penalties = [self._penalty(t, below[t.child], fixed.union(targets)) for t in partial]
        marked = self.factors([*unseen.penalized(factors, partial), *penalties])
        (affected,) = computed(self.runner, [unseen.affected(marked, self.names)])
        if (record := self._first(affected)) is not None:
            known = {n: v for n, v in record.items() if self.domains[n].find(v) is not None}
            model._ask(targets, known)

    def _penalty(self, table: Conditional, below: set[str], always: set[str]) -> Node:
        """The penalty for a table's absent rows, in the records that observe something below it."""
        if below & always:
            return unseen.penalty(table)
        names = [new for new, old in self.original.items() if old in below]
        flag = table.completion.flag
        both = contract(
            [algebra.project(self.records, names), unseen.penalty(table)], [*names, flag]
        )
        tests = [OneOf(new, self.blanks[new], negated=True).sql(both.vars) for new in names]
        text = f"CASE WHEN {quote(flag)} AND ({' OR '.join(tests)}) THEN 2e0 ELSE 1e0 END"
        weight = Weight(Formula(text, (*names, flag)), magnitude=1)
        return intern(Map(both, algebra.refs(both.vars), weight))


def _columns(runner: Runner, records: Node) -> Iterator[tuple[Domain, list[int]]]:
    """Each column's domain, and the positions in it of the labels that occur."""
    parts = [records] if records.portable else [algebra.project(records, [n]) for n in records.vars]
    for table in cells.encode(cells.in_memory(runner, parts)):
        for domain, codes in zip(table.domains, table.codes, strict=True):
            yield domain, np.flatnonzero(np.bincount(codes)).tolist()


def _link(seen: Domain, domain: Domain, levels: Mapping[int, int | None]) -> Node:
    pairs = [
        (code, each)
        for code, level in levels.items()
        for each in (range(len(domain)) if level is None else [level])
    ]
    codes = np.array(pairs, np.int32).reshape(-1, 2).T
    return Cells((seen, domain), codes, np.ones(len(pairs))).node()
