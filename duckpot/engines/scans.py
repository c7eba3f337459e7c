"""Deciding how the sources of a plan are read: from the cache, by shared scans, or in place."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace

from duckpot.compiler.spark_text import reads_spark
from duckpot.engines import counting, widths
from duckpot.engines.cache import CountCache
from duckpot.engines.cubes import Cube
from duckpot.engines.database import Database, Held, TextTable
from duckpot.engines.marginals import Marginals
from duckpot.engines.statistics import measure
from duckpot.engines.tally import can_read, pays, tally
from duckpot.errors import InputError
from duckpot.nodes import Node, Source, intern, moved, scan
from duckpot.optimizer.estimate import of_table
from duckpot.optimizer.pushdown import Ask, derive, merged
from duckpot.tables import Memory, Relation, Table

_SMALL = 100_000  # rows of an in-memory table that is simply read by every step that needs it
_WORTH_NARROWING = 4000  # rows of a cached table
_FEW_SCANS = 6  # more are dearer than one that brings the rows into memory, where they fit
_FEW_TEXT_SCANS = 3  # more are dearer than one scan into a table of all that is needed


def _ask(source: Source) -> Ask:
    return Ask(frozenset(source.keep), source.conditions)


def _source(table: Table, ask: Ask) -> Source:
    return intern(Source(table, tuple(n for n in table.vars if n in ask.keep), ask.conditions))


def _read_by(source: Source) -> frozenset[str]:
    return _ask(source).lifted.keep


def by_table(sources: Sequence[Source]) -> dict[Table, list[Source]]:
    """The sources that are worth planning for, by their tables."""
    groups = defaultdict(list)
    for source in sources:
        if source.table.points:
            continue  # a grid is quicker to read again than to count
        if not isinstance(source.table, Memory) or source.table.data.num_rows > _SMALL:
            groups[source.table].append(source)
    return groups


class Scans:
    """Reads the sources of an engine's plans, and counts the passes made over tables."""

    def __init__(self, db: Database, cache: CountCache) -> None:
        self.db, self.cache = db, cache
        self.made = 0
        self.marginals = Marginals()

    def cached(self, table: Table, sources: Sequence[Source]) -> dict[Source, Source]:
        """Those sources that the cache can answer, as queries on its tables."""
        found = self.cache.find(table.version, map(_ask, sources))
        return {s: _from(s, *found[_ask(s)]) for s in sources if _ask(s) in found}

    def read(self, table: Table, sources: Sequence[Source]) -> dict[Source, Node]:
        """Scan ahead for the sources of one table. Those not returned are read in place."""
        found = self.cached(table, sources)
        waiting = [source for source in sources if source not in found]
        earlier = None
        if self.cache.budget and table.version is not None:
            earlier = self.cache.recall(table.version, (n for s in sources for n in _read_by(s)))
        if waiting:
            found |= self._tallied(table, waiting, earlier)
            waiting = [source for source in sources if source not in found]
        asked = frozenset(earlier or ()).union(*map(_read_by, sources))
        answers: dict[Source, Node] = {**self._narrowed_all(table, found, asked)}
        if not waiting:
            return answers
        wanted = widths.shared(self.db, table, [_ask(source) for source in waiting])
        is_text = isinstance(table, TextTable)
        if copy := self._copy(table, wanted):
            inner = {source: _from(source, merged(wanted), copy) for source in waiting}
            read = self.read(copy, list(inner.values()))
            return answers | {source: read.get(each, each) for source, each in inner.items()}
        for ask in wanted:
            served = [s for s in waiting if s not in answers and _ask(s).within(ask)]
            if not served:
                continue
            if not is_text and self._streams(table, ask, len(served)):
                self.made += not isinstance(table, Memory)
                continue
            wider = (
                ask
                if earlier is None or len(wanted) > 1
                else widths.widened(self.db, table, ask, earlier)
            )
            try:
                counts = self._count(table, wider)
            except InputError:
                if wider == ask:
                    raise
                wider, counts = ask, self._count(table, ask)  # the fault may be in what was added
            answers |= {source: _from(source, wider, counts) for source in served}
        return answers

    def _tallied(
        self, table: Table, sources: Sequence[Source], earlier: Sequence[str] | None
    ) -> dict[Source, Source]:
        """Those sources that one pass can count into cubes, as queries on those."""
        if not can_read(table):
            return {}
        shared = merged([_ask(source) for source in sources]).conditions
        if earlier is None and shared and not isinstance(table, Memory):
            return {}  # the database may skip most of the rows
        needs, threads = set(map(_read_by, sources)), self.db.threads
        wanted, most = widths.cubes(self.db, table, needs, earlier, self.cache.budget)
        if not (wanted and pays(table, wanted, threads)):
            return {}
        cubes = tally(table, wanted, most, threads)
        self.made += bool(cubes) and not isinstance(table, Memory)
        homes: dict[frozenset[str], Cube] = {}
        for cube in cubes:
            self.cache.store(table.version, Ask(frozenset(cube.vars)), cube)
            homes |= {need: cube for need in needs if need <= cube.vars.keys()}
        return {s: moved(s, homes[_read_by(s)]) for s in sources if _read_by(s) in homes}

    def _narrowed_all(
        self, table: Table, found: Mapping[Source, Source], asked: frozenset[str]
    ) -> dict[Source, Source]:
        """Queries on kept tables, as queries on their small sums.

        A large cube is first summed to all that has been asked about, which later questions find.
        """
        smaller: dict[Table, Cube] = {}
        for cube in {source.table for source in found.values()}:
            if isinstance(cube, Cube):
                names = asked.intersection(cube.vars)
                smaller[cube] = cube if len(names) == len(cube.vars) else cube.sum_to(names)
                self.cache.store(table.version, Ask(names), smaller[cube])
        return {
            source: moved(each, smaller[each.table].sum_to(_read_by(each)).cells())
            if each.table in smaller
            else self._narrowed(each)
            for source, each in found.items()
        }

    def _copy(self, table: Table, wanted: Sequence[Ask]) -> Table | None:
        """All that many scans would read, from one, where it is quicker to read again."""
        if isinstance(table, TextTable):
            return self._count(table, merged(wanted)) if len(wanted) > _FEW_TEXT_SCANS else None
        if isinstance(table, Memory) or len(wanted) <= _FEW_SCANS:
            return None
        rows = counting.records(self.db, _source(table, merged(wanted)), self.cache.budget)
        self.made += rows is not None
        return rows

    def _narrowed(self, source: Source) -> Source:
        """A query on a kept table, on just the columns it needs: those sum quicker in numpy."""
        table = source.table
        lifted = _source(table, _ask(source).lifted)
        if (table.rows or 0) >= _WORTH_NARROWING and len(lifted.vars) < len(table.vars):
            summed = self.marginals.of(lifted, lifted.keep, [(name, False) for name in lifted.keep])
            if summed is not None:
                return moved(source, counting.in_memory(lifted, lifted.keep, summed))
        return source

    def _streams(self, table: Table, ask: Ask, readers: int) -> bool:
        """Whether the counts are too many to be worth a table of their own."""
        if self.db.distributed and readers == 1:
            return True  # nothing is cached there, and a held table costs a job
        if table.rows is None or readers > 1:
            return False
        if table.unique and len(ask.keep) == len(table.vars):
            return True
        if table.rows <= _SMALL:
            return False
        measure(self.db, table, sorted(ask.lifted.keep))
        expected = of_table(table).filtered(ask.conditions).summed_to(ask.keep).rows
        return expected > min(counting.MOST_IN_MEMORY, max(table.rows / 2, _SMALL))

    def _count(self, table: Table, ask: Ask) -> Table:
        self.made += not isinstance(table, Memory)
        counts = counting.count(self.db, _source(table, ask))
        if isinstance(counts, Memory):
            counts.label = f"{counts.data.num_rows:,} cached counts of {table.label}"
            self.cache.store(table.version, ask, counts)
        return counts

    def standalone(self, table: Table, sources: Sequence[Source]) -> Mapping[Source, Node]:
        """The sources as steps of one statement that needs nothing that this engine holds."""
        wanted = widths.shared(self.db, table, [_ask(source) for source in sources])
        if isinstance(table, TextTable):
            self.made += 1
            table = table.typed(self.db, [n for n in table.vars if n in merged(wanted).keep])
            wanted = [merged([_ask(source) for source in sources])] if len(wanted) == 1 else wanted
        if (
            isinstance(table, Relation)
            and isinstance(table.keeps, Held)
            and not reads_spark(table.sql)
        ):
            data = self.db.fetch(f"SELECT * FROM {table.sql}")
            table = counting.in_memory(scan(table), list(table.vars), data, table.log)
        return _as_steps(table, sources, wanted)

    def foreseen(self, table: Table, sources: Sequence[Source]) -> Mapping[Source, Node]:
        """How the sources would be read, without reading them."""
        answers: dict[Source, Node] = {**self.cached(table, sources)}
        if waiting := [source for source in sources if source not in answers]:
            answers |= _as_steps(
                table, waiting, widths.shared(self.db, table, [_ask(s) for s in waiting])
            )
        return answers


def _as_steps(table: Table, sources: Sequence[Source], wanted: Sequence[Ask]) -> dict[Source, Node]:
    answers = {}
    for source in sources:
        ask = _ask(source)
        shared = next(each for each in wanted if ask.within(each))
        answers[source] = derive(
            _source(table, shared), ask.keep, ask.conditions - shared.conditions
        )
    return answers


def _from(source: Source, held: Ask, counts: Table) -> Source:
    return intern(replace(source, table=counts, conditions=source.conditions - held.conditions))
