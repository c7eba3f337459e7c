"""From nodes to results: optimize, read the sources, compile, and run."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple, TypeVar

import pyarrow as pa

from duckpot import optimizer
from duckpot.compiler import Order, Statement, cut_points, needs_logs
from duckpot.engines import counting, sizing
from duckpot.engines.cache import CountCache
from duckpot.engines.database import Database, TextTable
from duckpot.engines.scans import Scans, by_table
from duckpot.engines.statistics import measure
from duckpot.engines.zeros import compared_with_zero, with_zeros
from duckpot.errors import OutOfRangeError, TooLargeError
from duckpot.keys import match_keys
from duckpot.nodes import Contract, Node, Source, moved, rewrite, scan, walk
from duckpot.optimizer.estimate import Estimates
from duckpot.optimizer.shrink import shrink
from duckpot.tables import Memory, Table
from duckpot.variables import PVAL

DEFAULT_MAX_CELLS = 100_000_000
_CLUSTER_STEPS = 12  # of one statement: Spark plans all of it again after each stage

T = TypeVar("T")
Read = Callable[[Table, Sequence[Source]], Mapping[Source, Node]]


class Output(NamedTuple):
    """A node, and the order of its rows. Its columns come in the order of its variables."""

    node: Node
    order: Order = ()
    limit: int | None = None

    def sql(self, statement: Statement, as_stored: bool = False, lasting: bool = False) -> str:
        """The last statement of its plan."""
        names = list(self.node.vars)
        return statement.sql(
            names, order=self.order, limit=self.limit, as_stored=as_stored, lasting=lasting
        )


class Runner:
    """Runs plans on one database."""

    def __init__(self, db: Database, cache: CountCache, max_cells: int, optimize: bool) -> None:
        self.db, self.scans = db, Scans(db, cache)
        self.max_cells, self.optimize = max_cells, optimize

    def fetch(self, outputs: Sequence[Output]) -> list[pa.Table]:
        """The results, in Arrow."""

        def finish(output: Output, last: Statement) -> pa.Table:
            if quicker := last.unchecked():  # a result with mass is its own check
                result = self._fetch(output, quicker)
                if result[PVAL].to_numpy().any():
                    return result
            return self._fetch(output, last)

        return self.run(outputs, finish, summed=lambda output, root, data: data)

    def _fetch(self, output: Output, last: Statement, as_stored: bool = False) -> pa.Table:
        if not self.db.distributed or not output.order or output.limit is not None:
            if last.tiny:
                return self.db.fetch_tiny(output.sql(last, as_stored), last.inputs)
            db = self.db.aside() if last.portable else self.db
            return db.fetch(output.sql(last, as_stored), last.inputs)
        # A cluster would sample and shuffle the rows to sort them, and they all come here anyway.
        rows = self.db.fetch(Output(output.node).sql(last, as_stored), last.inputs)
        keys = ", ".join(last.sort_keys(output.order))
        return self.db.fetch(f"SELECT * FROM fetched ORDER BY {keys}", {"fetched": rows})

    def compute(self, outputs: Sequence[Output]) -> list[Table]:
        """The results as tables to build on. Values too small for a double are kept."""
        estimates = Estimates()

        def kept(output: Output, root: Node, data: pa.Table, log: bool = False) -> Table:
            small = counting.in_memory(root, list(output.node.vars), data, log)
            small.order = tuple(output.order)
            return small

        def keep(output: Output, last: Statement) -> Table:
            names = list(output.node.vars)
            if estimates[last.root].rows <= sizing.SMALL and last.root.portable:
                data = self._fetch(output, last, as_stored=True)
            else:
                held = self.db.hold(last.sql(names, as_stored=True), last.inputs)
                table = counting.in_database(last.root, names, held, last.log)
                if held.rows > sizing.SMALL:
                    return table
                again = Statement(last.root, held={last.root: table})
                data = self._fetch(output, again, as_stored=True)
            return kept(output, last.root, data, last.log)

        return self.run(outputs, keep, kept, measured=True)

    def computed(self, nodes: Sequence[Node]) -> list[Node]:
        """The nodes as tables, planned together."""
        return [scan(table) for table in self.compute([Output(node) for node in nodes])]

    def numbers(self, nodes: Sequence[Node]) -> list[float]:
        """The pval of each of these nodes, which have one cell."""
        return [table[PVAL][0].as_py() for table in self.fetch([Output(node) for node in nodes])]

    def largest(self, node: Node) -> dict[str, Any] | None:
        """The levels of the largest cell, the first in a tie, or None if there is no mass."""
        order = [(PVAL, True), *((name, False) for name in node.vars)]
        (top,) = self.fetch([Output(node, order, 1)])
        if not any(top[PVAL].to_pylist()):
            return None
        return dict(zip(node.vars, (column[0].as_py() for column in top.columns), strict=False))

    def download(self, nodes: Sequence[Node], order: Order = ()) -> list[Memory]:
        """The results in Arrow, as tables to build on. Values too small for a double are kept."""

        def keep(output: Output, last: Statement) -> Memory:
            data = self._fetch(output, last, as_stored=True)
            return counting.in_memory(last.root, list(output.node.vars), data, last.log)

        return self.run([Output(node, order) for node in nodes], keep)

    def run(
        self,
        outputs: Sequence[Output],
        finish: Callable[[Output, Statement], T],
        summed: Callable[[Output, Node, pa.Table], T] | None = None,
        measured: bool = False,
    ) -> list[T]:
        """Plan the outputs together, and hand the last statement of each to `finish`.

        `summed` gets the cells of those that need no statement.
        """
        with self.db.running():
            roots = self._sourced([output.node for output in outputs], self.scans.read)
            done: dict[int, T] = {}
            for i, (output, root) in enumerate(zip(outputs, roots, strict=True)):
                if summed and self.optimize:
                    data = self.scans.marginals.of(root, list(output.node.vars), output.order)
                    if data is not None:
                        done[i] = summed(output, root, data.slice(0, output.limit))
            if rest := [i for i in range(len(outputs)) if i not in done]:
                roots = self._ordered([roots[i] for i in rest], measured, not self.db.distributed)
                cells = sizing.blown_up(roots, self.max_cells)
                self.check_cells(cells, "The largest step of this product")
                execute = partial(self._execute, [outputs[i] for i in rest], roots, finish)
                try:
                    results = execute(log=False)
                except OutOfRangeError:
                    results = execute(log=True)
                done.update(zip(rest, results, strict=True))
            return [done[i] for i in range(len(outputs))]

    def _execute(
        self,
        outputs: Sequence[Output],
        roots: Sequence[Node],
        finish: Callable[[Output, Statement], T],
        log: bool,
    ) -> list[T]:
        held: dict[Node, Table] = {}
        raw = sizing.summed_by_reader(roots)
        remote = self.db.distributed and not all(root.portable for root in roots)
        sides = sizing.small_sides(roots) if remote else set()
        for node in cut_points(roots, sides, _CLUSTER_STEPS) if remote else cut_points(roots):
            part = Statement(node, log=log, held=held, raw=raw)
            if part.tiny:
                data = self.db.fetch_tiny(part.sql(as_stored=True), part.inputs)
                held[node] = counting.in_memory(node, list(node.vars), data, part.log)
                measure(self.db, held[node], node.vars)
                continue
            table = self.db.hold(part.sql(as_stored=True), part.inputs)
            held[node] = counting.in_database(node, list(node.vars), table, part.log)
            if remote and table.rows <= sizing.SMALL and node not in sides:
                data = self.db.fetch(f"SELECT * FROM {table.name}")  # what follows may run here
                held[node] = counting.in_memory(node, list(node.vars), data, part.log)
        lasts = (Statement(root, log=log, held=held, raw=raw) for root in roots)
        return [finish(output, last) for output, last in zip(outputs, lasts, strict=True)]

    def sql(self, output: Output) -> str:
        """One statement that gives the result on any connection."""
        with self.db.running():
            (root,) = self._ordered(self._sourced([output.node], self.scans.standalone))
        raw = sizing.summed_by_reader([root])
        return output.sql(Statement(root, log=needs_logs(root), raw=raw, standalone=True))

    def foresee(self, node: Node) -> Node:
        """The plan as it would run. This reads no more than the first rows of a table."""
        with self.db.running():
            return self._ordered(self._sourced([node], self.scans.foreseen), measured=True)[0]

    def _sourced(self, roots: Sequence[Node], read: Read) -> list[Node]:
        """The roots on the tables that they will read, as `read` decides."""
        if self.optimize:
            for step in optimizer.BEFORE_SCANS:
                roots = step(roots)
        replaced = self._read(walk(roots), read)
        return match_keys(rewrite(roots, lambda node: replaced.get(node, node)))

    def _ordered(
        self, roots: Sequence[Node], measured: bool = False, shrunk: bool = False
    ) -> list[Node]:
        """The roots with their products in order. With `measured`, every table has statistics."""
        if self.optimize and shrunk:
            roots = shrink(roots)

        order = walk(roots)
        products = [node for node in order if isinstance(node, Contract) and len(node.factors) > 1]
        if not measured and sizing.is_trivial(order):
            return list(roots)
        if products or measured:
            for source in order:
                if isinstance(source, Source):
                    tested = (name for term in source.conditions for name in term.names)
                    measure(self.db, source.table, dict.fromkeys([*source.keep, *tested]))
        for cells, what in sizing.filled_in(products):
            self.check_cells(cells, what)
        if self.optimize and products:
            for step in optimizer.AFTER_SCANS:
                roots = step(roots)
        return list(roots)

    def _read(self, order: Sequence[Node], read: Read) -> dict[Node, Node]:
        """What takes the place of each source, from its table as that is now."""
        leaves, zeros = [n for n in order if isinstance(n, Source)], compared_with_zero(order)
        tables = dict.fromkeys(source.table for source in leaves)
        current = {table: with_zeros(self.db, table.current(), zeros) for table in tables}
        now = {source: moved(source, current[source.table]) for source in leaves}

        def blurred(n: Node) -> Node:
            return moved(n, with_zeros(self.db, n.table, zeros)) if isinstance(n, Source) else n

        answers: dict[Source, Node] = {}
        for table, group in by_table(list(now.values())).items():
            if isinstance(table, TextTable):  # whose floats are known only once it is counted
                for source, counts in read(table, group).items():
                    (answers[source],) = rewrite([counts], blurred) if zeros else [counts]
            elif self.optimize:
                answers.update(read(table, group))
        return {old: answers.get(new, new) for old, new in now.items()}

    def check_cells(self, cells: float, what: str) -> None:
        """Refuse a dense table that passes the limit."""
        if cells > self.max_cells:
            raise TooLargeError(
                f"{what} needs about {cells:.3g} cells, past the limit of {self.max_cells:,}. "
                "Use fewer variables or levels, or raise the engine's max_cells."
            )
