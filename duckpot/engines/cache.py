"""The count cache: count tables of files, kept in memory for later questions."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Hashable, Iterable

from duckpot.engines.cubes import Cube
from duckpot.optimizer.pushdown import Ask
from duckpot.tables import Memory
from duckpot.terms import Formula

Counts = Memory | Cube

DEFAULT_BUDGET = 128 * 2**20
_MOST_TABLES = 512
_MOST_SOURCES = 64  # for which the variables asked about are remembered


class CountCache:
    """Count tables, each under the version of the files that it was counted from.

    A changed file has a new version, so its old tables are never found again and age out. The
    least recently used go first once `budget`, in bytes, is passed. A budget of 0 turns it off.
    """

    def __init__(self, budget: int = DEFAULT_BUDGET) -> None:
        self.budget = budget
        self._lock = threading.Lock()
        self._tables: OrderedDict[tuple[int, Ask], tuple[Counts, int]] = OrderedDict()
        self._sources: OrderedDict[Hashable, tuple[int, dict[str, None]]] = OrderedDict()
        self._numbered = 0

    def __len__(self) -> int:
        return len(self._tables)

    @property
    def nbytes(self) -> int:
        """The memory that the tables take."""
        return sum(size for _, size in list(self._tables.values()))

    def clear(self) -> None:
        """Forget every table."""
        with self._lock:
            self._tables.clear()
            self._sources.clear()

    def find(self, version: Hashable, asks: Iterable[Ask]) -> dict[Ask, tuple[Ask, Counts]]:
        """For each ask that a table covers, the smallest such table and what it holds."""
        with self._lock:
            if not self.budget or version not in self._sources:
                return {}
            number = self._sources[version][0]
            own = [(key[1], table) for key, (table, _) in self._tables.items() if key[0] == number]
            own.sort(key=lambda entry: entry[1].rows or 0)
            found = {}
            for ask in asks:
                if entry := next((each for each in own if ask.within(each[0])), None):
                    found[ask] = entry
                    self._tables.move_to_end((number, entry[0]))
            return found

    def recall(self, version: Hashable, names: Iterable[str]) -> list[str] | None:
        """The variables asked about before, latest first, or None at first. Adds `names`."""
        with self._lock:
            known = version in self._sources
            self._numbered += not known
            _, asked = self._sources.setdefault(version, (self._numbered, {}))
            self._sources.move_to_end(version)
            before = list(reversed(asked))
            for name in names:
                asked[name] = asked.pop(name, None)
            if len(self._sources) > _MOST_SOURCES:
                self._sources.popitem(last=False)
            return before if known else None

    def store(self, version: Hashable, held: Ask, table: Counts) -> None:
        """Keep a table, if it fits and the same question would give it again."""
        size = table.nbytes
        volatile = any(isinstance(term, Formula) and term.volatile for term in held.conditions)
        with self._lock:
            if size > self.budget or volatile or version not in self._sources:
                return
            self._tables[self._sources[version][0], held] = table, size
            total = self.nbytes
            while total > self.budget or len(self._tables) > _MOST_TABLES:
                total -= self._tables.popitem(last=False)[1][1]
