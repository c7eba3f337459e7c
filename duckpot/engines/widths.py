"""Which variables to count together: for the questions in hand, and for those likely to follow."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Sequence

from duckpot.engines.counting import MOST_IN_MEMORY
from duckpot.engines.database import Database, TextTable
from duckpot.engines.statistics import measure
from duckpot.engines.tally import cell_bytes, is_axis
from duckpot.optimizer.cover import Names, cells, cover, widen
from duckpot.optimizer.estimate import of_table
from duckpot.optimizer.pushdown import Ask, merged
from duckpot.tables import Table
from duckpot.terms import Term

_SHARED_CELLS = 2**17  # of a table that serves several asks
_GUESSED_CELLS = 2**17  # of a table widened by variables that nobody has asked about yet
_MOST_GUESSED = 12  # variables of such a table
_GUESSED_FROM = 64  # columns are looked at for that
_CUBE_CELLS = 2**24
_SHARED_CUBE = 2**16
_GUESSED_CUBE = 2**21  # cells that the processor's cache holds; more take twice as long to fill
_SMALL_CUBE = 2**18  # cells that cost next to nothing, however few the rows
_LEAST_ROOM = 2**23  # bytes of cubes that a pass may fill, even with the cache off


def shared(db: Database, table: Table, asks: Collection[Ask]) -> list[Ask]:
    """The count tables from which all the asks can be derived, one scan for each."""
    is_text = isinstance(table, TextTable)
    if is_text:  # a type holds for the whole file, so no row may be left out
        asks = [ask.lifted for ask in asks]
    together = merged(asks)
    if together in asks or table.rows is None:
        return [together]
    measure(db, table, sorted(together.lifted.keep))
    sizes = of_table(table).sizes
    limit = _limit(table, MOST_IN_MEMORY if is_text else _SHARED_CELLS)
    groups: dict[frozenset[Term], list[Names]] = defaultdict(list)
    for ask in asks:
        common = merged([ask, Ask(frozenset(), together.conditions)])
        chosen = common if cells(common.keep, sizes) <= limit else ask
        groups[chosen.conditions].append(chosen.keep)
    return [
        Ask(names, terms) for terms, needs in groups.items() for names in cover(needs, sizes, limit)
    ]


def widened(db: Database, table: Table, ask: Ask, earlier: Sequence[str]) -> Ask:
    """A wider table for a source that is being explored, so that later questions find it."""
    names, limits = ask.lifted.keep, (_limit(table, MOST_IN_MEMORY), _limit(table, _GUESSED_CELLS))
    guesses = _guesses(db, table, names, earlier)
    if cells(names, of_table(table).sizes) > limits[0]:
        return ask
    return Ask(_wider(table, names, earlier, guesses, *limits))


def cubes(
    db: Database, table: Table, needs: Collection[Names], earlier: Sequence[str] | None, budget: int
) -> tuple[list[Names], float]:
    """Cubes that hold those needs that suit one, and the cells to which each may then grow."""
    measure(db, table, sorted(Names().union(*needs)))
    sizes, room = table.distinct, max(budget, _LEAST_ROOM) / cell_bytes(table)
    limit = min(room / 2, _CUBE_CELLS, max(table.rows or 0, _SMALL_CUBE))
    suited = [
        names
        for names in needs
        if 0 < len(names) <= len(table.vars) - table.unique  # else the table is its own count
        if all(is_axis(table, name) for name in names) and cells(names, sizes) <= limit
    ]
    wanted = cover(suited, sizes, _SHARED_CUBE)
    if earlier is not None and len(wanted) == 1:
        guesses = _guesses(db, table, wanted[0], earlier)
        earlier, guesses = ([n for n in each if is_axis(table, n)] for each in (earlier, guesses))
        wanted = [_wider(table, wanted[0], earlier, guesses, limit, min(limit, _GUESSED_CUBE))]
    return wanted if sum(cells(names, sizes) for names in wanted) <= room else [], 2 * limit


def _wider(
    table: Table,
    names: Names,
    earlier: Sequence[str],
    guesses: Sequence[str],
    most_asked: float,
    most_guessed: float,
) -> Names:
    sizes = of_table(table).sizes
    names = widen(names, earlier, sizes, most_asked)
    return widen(names, guesses[: max(0, _MOST_GUESSED - len(names))], sizes, most_guessed)


def _guesses(db: Database, table: Table, names: Names, earlier: Sequence[str]) -> list[str]:
    """The variables not yet asked about, the likeliest first. It measures them and the others."""
    others = [name for name in table.vars if name not in names and name not in earlier]
    del others[_GUESSED_FROM:]
    measure(db, table, [*sorted(names), *earlier, *others])
    sizes = of_table(table).sizes
    # Words are categories, while a number may as well be a measure or a part of a time.
    return sorted(others, key=lambda name: (not _has_words(table, name), sizes[name]))


def _has_words(table: Table, name: str) -> bool:
    return any(isinstance(x, str) and any(map(str.isalpha, x)) for x in table.sampled.get(name, ()))


def _limit(table: Table, most: int) -> float:
    """The cells up to which a count table is much quicker to read than the table itself."""
    return min(most, max((table.rows or 0) / 8, 2**15))
