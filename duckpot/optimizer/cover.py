"""Choose a few mid-sized count tables from which many small ones can be derived.

A scan costs about the same for any few columns while its groups fit the processor's cache, and
several times more beyond that. So one table over everything is often the slowest choice.
"""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

Names = frozenset[str]


def cells(names: Iterable[str], sizes: Mapping[str, float]) -> float:
    """The size of the dense table on these variables."""
    return math.prod((sizes[name] for name in names), start=1.0)


def cover(needs: Iterable[Names], sizes: Mapping[str, float], limit: float) -> list[Names]:
    """Sets that together contain every need. One passes `limit` cells only if a need does."""
    waiting = dict.fromkeys(
        sorted(set(needs), key=lambda n: (-cells(n, sizes), -len(n), sorted(n)))
    )
    having: dict[str, list[Names]] = defaultdict(list)
    for need in waiting:
        for name in need:
            having[name].append(need)
    covers = []
    while waiting:
        seed = next(iter(waiting))
        grown = _grow(seed, waiting, having, sizes, limit)
        served = {need for name in grown for need in having[name] if need <= grown} & waiting.keys()
        covers.append(seed.union(*served))
        for need in (*served, frozenset[str]()):
            waiting.pop(need, None)
    return covers


def _grow(
    seed: Names,
    waiting: Mapping[Names, None],
    having: Mapping[str, list[Names]],
    sizes: Mapping[str, float],
    limit: float,
) -> Names:
    """Add the variables that complete the most needs for their size, while the table fits."""
    chosen: set[str] = set()
    gain: dict[str, float] = defaultdict(float)

    def add(name: str) -> None:
        chosen.add(name)
        gain.pop(name, None)
        for need in having[name]:
            if need in waiting:
                lacking = need - chosen
                for other in lacking:
                    gain[other] += 4.0 ** -len(lacking)

    for name in sorted(seed):
        add(name)
    while True:
        room = limit / cells(chosen, sizes)
        fitting = [name for name in gain if sizes[name] <= room]
        if fitting:
            add(max(fitting, key=lambda name: (gain[name] / math.log2(sizes[name] + 2), name)))
            continue
        apart = (n for n in waiting if not n <= chosen and cells(n - chosen, sizes) <= room)
        has_room = any(sizes[name] <= room for name in having if name not in chosen)
        more = next(apart, None) if has_room else None
        if more is None:
            return frozenset(chosen)
        for name in sorted(more - chosen):
            add(name)


def widen(names: Names, extras: Sequence[str], sizes: Mapping[str, float], limit: float) -> Names:
    """`names` with each of the extras, in turn, that keeps the table within `limit` cells."""
    for name in extras:
        if cells(names | {name}, sizes) <= limit:
            names |= {name}
    return names
