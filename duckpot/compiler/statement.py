"""One SQL statement for one node: a flat list of named steps, and a last SELECT."""

from __future__ import annotations

import copy
from collections.abc import Collection, Mapping, Sequence

import pyarrow as pa
from sqlglot import exp

from duckpot.compiler import leaves
from duckpot.compiler.arithmetic import at_risk, finite
from duckpot.compiler.bounds import stays_tiny
from duckpot.compiler.select import cte, generate, select, union
from duckpot.compiler.steps import Input, Step, count, step
from duckpot.errors import UndefinedError
from duckpot.nodes import Combine, Contract, Node, Normalize, Source, walk
from duckpot.sqltext import fail, literal, position, quote
from duckpot.tables import Memory, Relation, Table
from duckpot.variables import PVAL

Order = Sequence[tuple[str, bool]]  # the names to sort by, each with whether it descends

_LEAST_LOG = -708  # of a double with all its digits
_LOST = fail(UndefinedError, "Every value is too small for a double. Normalize before writing.")
_FEW_STEPS = 24
_MANY_STEPS = 500  # DuckDB allows 1,000 named steps, so past this in-memory tables get no name


class Statement:
    """The steps that compute `root`.

    `held` has the nodes that earlier statements computed. The sources in `raw` are left for their
    one reader to sum. A `standalone` statement holds its in-memory tables as text.
    """

    def __init__(
        self,
        root: Node,
        *,
        log: bool = False,
        held: Mapping[Node, Table] | None = None,
        raw: Collection[Node] = (),
        standalone: bool = False,
    ) -> None:
        self.root = root
        self.inputs: dict[str, pa.Table] = {}
        self._standalone = standalone
        self._steps: list[exp.CTE] = []
        self._relations: dict[Table, str] = {}
        self._checks: dict[Node, tuple[Input, str]] = {}
        held = held or {}
        order = walk([root], stop=held.__contains__)
        self._crowded = len(order) > _MANY_STEPS
        tables = {node.table for node in order if isinstance(node, Source)}
        read = [*tables, *(held[node] for node in order if node in held)]
        self.portable = all(table.portable for table in read)
        self.tiny = not standalone and stays_tiny(order, held)
        self._inlined = self.tiny and len(order) <= _FEW_STEPS
        self._read = " ".join(t.sql for t in tables if isinstance(t, Relation)).lower()
        done: dict[Node, Input] = {}
        for node in order:
            if node in held:
                complete = frozenset(name for name, var in held[node].vars.items() if var.complete)
                done[node] = Input(self._relation(held[node]), held[node].log, complete=complete)
            elif not isinstance(node, Source):
                inputs = [done[child] for child in node.children]
                done[node] = self._add(_title(node), step(node, inputs, log))
                if isinstance(node, Normalize) and node.if_empty:
                    self._checks[node] = inputs[0], node.if_empty
            elif leaves.is_whole(node):
                done[node] = Input(self._relation(node.table), node.table.log)
            else:
                is_raw = node in raw
                counts = count(node, self._relation(node.table), is_raw)
                done[node] = self._add("rows" if is_raw else "counts", counts)._replace(raw=is_raw)
        self._result = done[root]

    @property
    def log(self) -> bool:
        """Whether the result's pvals are logarithms, unless `sql` is told to convert them."""
        return self._result.log

    def unchecked(self) -> Statement | None:
        """The statement without its check that the root has mass, if it has that check."""
        if self.root not in self._checks:
            return None
        other = copy.copy(self)
        other._checks = {node: each for node, each in self._checks.items() if node is not self.root}
        return other

    def sql(
        self,
        names: Sequence[str] | None = None,
        *,
        order: Order = (),
        limit: int | None = None,
        as_stored: bool = False,
        lasting: bool = False,
    ) -> str:
        """The statement, with the variables in the order of `names` and then `pval`.

        A `lasting` result is to be kept, so it is an error if every pval would round to zero.
        """
        columns = [quote(name) for name in (self.root.vars if names is None else names)]
        pval = PVAL
        if not as_stored:
            pval = self._result.value().linear()
            pval = finite(pval) if self.log or at_risk(self.root) else pval
        last = PVAL if pval == PVAL else f"{pval} AS {PVAL}"
        rows: str | exp.Query = self._result.name
        # An empty table has no row in which to raise an error, so each check adds one if it fails.
        checks = []
        for table, message in self._checks.values():
            error = fail(UndefinedError, "{}", literal(message))
            empty = table.value()._replace(sql=f"max({PVAL})").is_zero()
            checks.append(select([*["NULL"] * len(columns), error], table.name, having=empty))
        if lasting and self.log:
            lost = f"max({PVAL}) < {_LEAST_LOG}"
            checks.append(select([*["NULL"] * len(columns), _LOST], self._result.name, having=lost))
        if checks:
            rows = union([select([*columns, PVAL], rows), *checks])
        query = select([*columns, last], rows, order=self.sort_keys(order), limit=limit)
        return generate(self._steps, query, pretty=self._standalone)

    def sort_keys(self, order: Order, prefix: str = "") -> list[str]:
        """The terms of an ORDER BY: declared levels in their order, and missing last."""
        keys = []
        for name, descending in order:
            column, way = prefix + quote(name), "DESC" if descending else "ASC"
            if name != PVAL and (levels := self.root.vars[name].levels):
                place = position(levels, column)
                keys.append(f"{place} {way} NULLS LAST")
                column = f"CASE WHEN {place} IS NULL THEN {column} END"  # text is slow to sort
            keys.append(f"{column} {way} NULLS LAST")
        return keys

    def _name(self, title: str) -> str:
        """A name for a step that hides none of the user's tables."""
        name = f"{title}_{len(self._steps) + len(self.inputs) + 1}"
        while name in self._read:
            name += "_"
        return name

    def _add(self, title: str, new: Step) -> Input:
        # DuckDB plans a long chain of groupings far quicker when each is materialised, and it
        # would otherwise scan a file twice for a window above its counts.
        name = self._name(title)
        self._steps.append(
            cte(name, new.query, materialized=not self._inlined and "group" in new.query.args)
        )
        return Input(name, new.log)

    def _relation(self, table: Table) -> str:
        if isinstance(table, Relation):
            return table.sql
        if table not in self._relations:
            assert isinstance(table, Memory)
            if (lists := leaves.as_lists(table)) is not None:
                self._relations[table] = lists
            elif self._standalone and self._crowded:
                self._relations[table] = f"({generate([], leaves.values(table))})"
            elif self._standalone or leaves.is_tiny(table):
                self._relations[table] = self._add("data", Step(leaves.values(table))).name
            else:
                self._relations[table] = name = self._name("duckpot_input")
                self.inputs[name] = table.data
        return self._relations[table]


def _title(node: Node) -> str:
    if isinstance(node, Contract):
        return "product" if len(node.factors) > 1 else node.op
    if isinstance(node, Combine):
        return {"+": "sum", "-": "difference", "/": "quotient"}[node.op]
    return type(node).__name__.lower()
