"""Deciding how the sources of a plan are read: from the cache, by shared scans, or in place."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from duckpot.compiler.spark_text import reads_spark
from duckpot.engines import counting
from duckpot.engines.cache import CountCache
from duckpot.engines.cubes import Cube
from duckpot.engines.database import Database, Held, TextTable
from duckpot.engines.marginals import Marginals
from duckpot.engines.statistics import measure
from duckpot.engines.tally import can_tally, cell_bytes, pays, tally
from duckpot.errors import InputError
from duckpot.nodes import Node, Source, intern, moved, scan
from duckpot.optimizer.cover import cells, cover, widen
from duckpot.optimizer.estimate import of_table
from duckpot.optimizer.pushdown import Ask, derive, merged, names_in
from duckpot.tables import Memory, Relation, Table
from duckpot.terms import Term

_SMALL = 100_000  # rows of an in-memory table that is simply read by every step that needs it
_WORTH_NARROWING = 4000  # rows of a cached table
_SHARED_CELLS = 2**17  # of a table that serves several asks
_GUESSED_CELLS = 2**17  # of a table widened by variables that nobody has asked about yet
_MOST_GUESSED = 12  # variables of such a table
_GUESSED_FROM = 64  # columns are looked at for that
_SUMMED_CELLS = 2**14  # of a table summed in memory for several asks
_CUBE_CELLS = 2**24
_GUESSED_CUBE = 2**21  # cells that the processor's cache holds; more take twice as long to fill
_SMALL_CUBE = 2**18  # cells that cost next to nothing, however few the rows
_SHARED_CUBE = 2**16  # cells of each of several cubes
_LEAST_ROOM = 2**23  # bytes of cubes that a pass may fill, even with the cache off
_FEW_SCANS = 6  # more are dearer than one that brings the rows into memory, where they fit
_FEW_TEXT_SCANS = 3  # more are dearer than one scan into a table of all that is needed


def _ask(source: Source) -> Ask:
    return Ask(frozenset(source.keep), source.conditions)


def _source(table: Table, ask: Ask) -> Source:
    return intern(Source(table, tuple(n for n in table.vars if n in ask.keep), ask.conditions))


def _lifted(ask: Ask) -> Ask:
    """The ask with its conditions left for later, and their variables kept instead."""
    return Ask(ask.keep | names_in(ask.conditions))


def _read_by(source: Source) -> frozenset[str]:
    return _lifted(_ask(source)).keep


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
        wanted = self.plan(table, [_ask(source) for source in waiting])
        is_text = isinstance(table, TextTable)
        if is_text and len(wanted) > _FEW_TEXT_SCANS:
            everything = self._count(table, merged(wanted))
            inner = {source: moved(source, everything) for source in waiting}
            read = self.read(everything, list(inner.values()))
            return answers | {source: read.get(each, each) for source, each in inner.items()}
        if len(wanted) > _FEW_SCANS and (summed := self._in_one_scan(table, waiting)):
            return answers | summed
        for ask in wanted:
            served = [s for s in waiting if s not in answers and _ask(s).within(ask)]
            if not served:
                continue
            if not is_text and self._streams(table, ask, len(served)):
                self.made += 1
                continue
            wider = (
                ask if earlier is None or len(wanted) > 1 else self._widened(table, ask, earlier)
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
        if not (isinstance(table, Relation) and table.batches):
            return {}
        if earlier is None and merged([_ask(source) for source in sources]).conditions:
            return {}  # the database may skip most of the rows
        measure(self.db, table, sorted(frozenset[str]().union(*map(_read_by, sources))))
        sizes, room = table.distinct, max(self.cache.budget, _LEAST_ROOM) / cell_bytes(table)
        limit = min(room / 2, _CUBE_CELLS, max(table.rows or 0, _SMALL_CUBE))
        needs = {
            names
            for names in map(_read_by, sources)
            if names and all(can_tally(table, n) for n in names) and cells(names, sizes) <= limit
        }
        if not needs:
            return {}
        wanted = cover(needs, sizes, _SHARED_CUBE)
        if sum(cells(names, sizes) for names in wanted) > room:
            return {}
        if earlier is not None and len(wanted) == 1:
            guesses = self._guesses(table, wanted[0], earlier)[:_MOST_GUESSED]
            extras = [name for name in guesses if can_tally(table, name)]
            asked = widen(wanted[0], [name for name in extras if name in earlier], sizes, limit)
            wanted = [widen(asked, extras, sizes, min(limit, _GUESSED_CUBE))]
        threads = self.db.threads
        if not (cubes := pays(table, wanted, threads) and tally(table, wanted, 2 * limit, threads)):
            return {}
        self.made += 1
        for names, cube in zip(wanted, cubes, strict=True):
            self.cache.store(table.version, Ask(names), cube)
        homes = {need: next(c for c in cubes if need <= c.vars.keys()) for need in needs}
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

    def _in_one_scan(self, table: Table, sources: Sequence[Source]) -> dict[Source, Node]:
        """The sources from one copy of the rows in memory, or nothing if that is too large."""
        together = merged([_ask(source) for source in sources])
        rows = counting.records(self.db, _source(table, together), self.cache.budget)
        if rows is None:
            return {}
        self.made += 1
        waiting = {source: _from(source, together, rows) for source in sources}
        needs = {source: _read_by(each) for source, each in waiting.items()}
        answers: dict[Source, Node] = {}
        for names in cover(needs.values(), of_table(rows).sizes, _SUMMED_CELLS):
            counts = self._narrowed(_source(rows, Ask(names))).table
            for source in [source for source in waiting if needs[source] <= names]:
                answers[source] = moved(waiting.pop(source), counts)
        return answers

    def _narrowed(self, source: Source) -> Source:
        """A query on a kept table, on just the columns it needs: those sum quicker in numpy."""
        table = source.table
        lifted = _source(table, _lifted(_ask(source)))
        if (table.rows or 0) >= _WORTH_NARROWING and len(lifted.vars) < len(table.vars):
            summed = self.marginals.of(lifted, lifted.keep, [(name, False) for name in lifted.keep])
            if summed is not None:
                return moved(source, counting.in_memory(lifted, lifted.keep, summed))
        return source

    def plan(self, table: Table, asks: Collection[Ask]) -> list[Ask]:
        """The count tables from which all the asks can be derived, one scan for each."""
        is_text = isinstance(table, TextTable)
        if is_text:  # a type holds for the whole file, so no row may be left out
            asks = [_lifted(ask) for ask in asks]
        together = merged(asks)
        if together in asks or table.rows is None:
            return [together]
        measure(self.db, table, sorted(_lifted(together).keep))
        sizes = of_table(table).sizes
        limit = _limit(table, counting.MOST_IN_MEMORY if is_text else _SHARED_CELLS)
        groups: dict[frozenset[Term], list[frozenset[str]]] = defaultdict(list)
        for ask in asks:
            shared = merged([ask, Ask(frozenset(), together.conditions)])
            chosen = shared if cells(shared.keep, sizes) <= limit else ask
            groups[chosen.conditions].append(chosen.keep)
        return [
            Ask(names, terms)
            for terms, needs in groups.items()
            for names in cover(needs, sizes, limit)
        ]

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
        measure(self.db, table, sorted(_lifted(ask).keep))
        expected = of_table(table).filtered(ask.conditions).summed_to(ask.keep).rows
        return expected > min(counting.MOST_IN_MEMORY, max(table.rows / 2, _SMALL))

    def _widened(self, table: Table, ask: Ask, earlier: Sequence[str]) -> Ask:
        """A wider table for a source that is being explored, so that later questions find it."""
        names = _lifted(ask).keep
        guesses = self._guesses(table, names, earlier)
        sizes = of_table(table).sizes
        if cells(names, sizes) > _limit(table, counting.MOST_IN_MEMORY):
            return ask
        names = widen(names, earlier, sizes, _limit(table, counting.MOST_IN_MEMORY))
        others = [name for name in guesses if name not in earlier]
        del others[max(0, _MOST_GUESSED - len(names)) :]
        return Ask(widen(names, others, sizes, _limit(table, _GUESSED_CELLS)))

    def _guesses(self, table: Table, names: Collection[str], earlier: Sequence[str]) -> list[str]:
        """The other variables, measured, with those likeliest to be asked about next first."""
        others = [name for name in table.vars if name not in names and name not in earlier]
        del others[_GUESSED_FROM:]
        measure(self.db, table, [*sorted(names), *earlier, *others])
        sizes = of_table(table).sizes
        # Words are categories, while a number may as well be a measure or a part of a time.
        others.sort(key=lambda name: (not _has_words(table, name), sizes[name]))
        return [*(name for name in earlier if name not in names), *others]

    def _count(self, table: Table, ask: Ask) -> Table:
        self.made += 1
        counts = counting.count(self.db, _source(table, ask))
        if isinstance(counts, Memory):
            counts.label = f"{counts.data.num_rows:,} cached counts of {table.label}"
            self.cache.store(table.version, ask, counts)
        return counts

    def standalone(self, table: Table, sources: Sequence[Source]) -> Mapping[Source, Node]:
        """The sources as steps of one statement that needs nothing that this engine holds."""
        wanted = self.plan(table, [_ask(source) for source in sources])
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
            answers |= _as_steps(table, waiting, self.plan(table, [_ask(s) for s in waiting]))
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


def _has_words(table: Table, name: str) -> bool:
    return any(isinstance(x, str) and any(map(str.isalpha, x)) for x in table.sampled.get(name, ()))


def _limit(table: Table, most: int) -> float:
    """The cells up to which a count table is much quicker to read than the table itself."""
    return min(most, max((table.rows or 0) / 8, 2**15))


def _from(source: Source, held: Ask, counts: Table) -> Source:
    return intern(replace(source, table=counts, conditions=source.conditions - held.conditions))
