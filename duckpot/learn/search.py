"""The search for a structure, on the scores of families alone.

It climbs by single edges until none gains. Such a peak often has a region whose edges point the
wrong way, with extra edges to make up for that. Moving one variable to another place in the
order of parents before children turns many edges at once, and the climb goes on from there.
Small graphs are also tried from a few other orders.
"""

from __future__ import annotations

import itertools
import random
from collections.abc import Collection, Iterable, Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from duckpot.learn.arguments import Edge, parents_first
from duckpot.learn.scores import Family, Scores
from duckpot.optimizer.cover import Names

Graph = dict[str, Names]  # the parents of each variable

_PATIENCE = 3  # rounds of reordering without a gain
_MOST_RESTARTS = 10
_RESTART_BUDGET = 600  # restarts times pairs: in a large graph one spoils more than it mends


def first_largest(gains: ArrayLike, noise: float) -> int:
    """The flat place of the first gain that equals the largest, up to rounding."""
    return int(np.argmax(np.asarray(gains) >= np.max(gains) - noise))


class Search:
    """One search under constraints.

    Gains that differ only by rounding count as equal, and then the names decide. So neither the
    order of rows or columns nor the engine changes the result.
    """

    def __init__(
        self,
        scores: Scores,
        required: Mapping[str, Collection[str]],
        forbidden: Iterable[Edge],
        max_parents: int | None,
    ) -> None:
        self._scores, self._names = scores, sorted(required)
        self._number = {name: i for i, name in enumerate(self._names)}
        self._max_parents = len(required) if max_parents is None else max_parents
        self._required = {name: frozenset(required[name]) for name in self._names}
        self._free = {name: set(required) - {name, *required[name]} for name in self._names}
        for parent, child in forbidden:
            self._free[child].discard(parent)
        self._columns: dict[Family, NDArray[np.float64]] = {}
        self._random = random.Random(0)
        self._graph: Graph = dict(self._required)

    def run(self) -> Graph:
        """The best graph found. No single edge can be added, removed or reversed with a gain."""
        self._ascend()
        for _ in range(min(_MOST_RESTARTS, _RESTART_BUDGET // len(self._names) ** 2)):
            best, value = self._graph, self._value()
            self._restart()
            self._ascend()
            if self._value() <= value + self._scores.noise:
                self._graph = best
        return self._graph

    def _value(self) -> float:
        return sum(self._scores.of(self._graph.items()))

    def _ascend(self) -> None:
        self._climb()
        peak, value, idle = dict(self._graph), self._value(), 0
        while idle < _PATIENCE:
            self._reorder()
            idle += 1
            if self._value() > value + self._scores.noise:
                self._climb()
                peak, value, idle = dict(self._graph), self._value(), 0
        self._graph = peak

    def _restart(self) -> None:
        """Start anew: each variable chooses among those before it in a random order."""
        names = sorted(self._names, key=lambda _: self._random.random())
        order = parents_first({name: self._required[name] for name in names})
        asks = [(name, frozenset(order[: order.index(name)])) for name in self._names]
        self._graph = dict(self._required)
        self._graph = dict(self._choose(asks))

    def status(self) -> str:
        """How far the search has come."""
        edges = sum(map(len, list(self._graph.values())))
        return f"searching: {edges:,} edges, {len(self._scores):,} tables scored"

    def _toggles(self, asks: Sequence[tuple[Family, Iterable[str]]]) -> list[dict[str, float]]:
        """What each family gains by taking or dropping each candidate, from one batch of counts."""
        scores, wanted = self._scores, {}
        values = scores.of(family for family, _ in asks)
        for i, ((child, parents), candidates) in enumerate(asks):
            has_room = len(parents) < self._max_parents
            for other in sorted(self._free[child].intersection(candidates)):
                changed = parents ^ {other}
                if other in parents or has_room and scores.ceiling(child, changed) > values[i]:
                    wanted[i, other] = child, changed
        gains: list[dict[str, float]] = [{} for _ in asks]
        for (i, other), value in zip(wanted, scores.of(wanted.values()), strict=True):
            gains[i][other] = value - values[i]
        return gains

    def _best(self, gains: ArrayLike) -> int | None:
        """The place of the first among the largest gains, or None if none is a gain."""
        noise = self._scores.noise
        return first_largest(gains, noise) if np.max(gains, initial=0) > 2 * noise else None

    def _climb(self) -> None:
        names, graph = self._names, self._graph
        while (move := self._best(gains := self._moves())) is not None:
            reverses, parent, child = np.unravel_index(move, gains.shape)
            graph[names[child]] ^= {names[parent]}
            if reverses:
                graph[names[parent]] |= {names[child]}

    def _moves(self) -> NDArray[np.float64]:
        """The gain of each move, by [whether it reverses the edge, parent, child]."""
        number, size = self._number, len(self._names)
        new = [family for family in self._graph.items() if family not in self._columns]
        for family, gains in zip(new, self._toggles([(f, number) for f in new]), strict=True):
            self._columns[family] = np.array([gains.get(name, -np.inf) for name in number])
        toggle = np.array([self._columns[family] for family in self._graph.items()]).T
        edge, detour, path = np.zeros((3, size, size), bool)  # each by [its end, its start]
        for child in parents_first(self._graph):
            end, starts = number[child], [number[parent] for parent in self._graph[child]]
            edge[end, starts] = True
            detour[end] = path[starts].any(axis=0)
            path[end] = edge[end] | detour[end]
        reverse = np.where((edge & ~detour).T, toggle + toggle.T, -np.inf)
        return np.array([np.where(path, -np.inf, toggle), reverse])

    def _reorder(self) -> None:
        """Move each variable to its best place in the order.

        Among equal places it takes any, since a graph that scores the same may lead higher.
        """
        order = parents_first(self._graph)
        for name in self._names:
            near = self._near()
            passed = [other for other in order if other in near[name]]
            rest = [other for other in order if other != name]
            place = {other: i for i, other in enumerate(rest)}
            # Each neighbour chooses its parents with and without this variable, which itself
            # chooses among the first few neighbours.
            asks = [(name, frozenset(passed[:i])) for i in range(len(passed) + 1)]
            for other in passed:
                earlier = frozenset(n for n in near[other] - {name} if place[n] < place[other])
                asks += [(other, earlier), (other, earlier | {name})]
            chosen = self._choose(asks)
            own, theirs = chosen[: len(passed) + 1], chosen[len(passed) + 1 :]
            before, after = theirs[::2], theirs[1::2]
            options = [[own[i], *before[:i], *after[i:]] for i in range(len(own))]
            values = [
                sum(self._scores.of(option))
                if all(self._required[child] <= parents for child, parents in option)
                else -np.inf
                for option in options
            ]
            equal = np.flatnonzero(np.array(values) >= max(values) - self._scores.noise)
            best = equal[int(self._random.random() * len(equal))]
            self._graph.update(options[best])
            low = place[passed[best - 1]] + 1 if best else 0
            high = place[passed[best]] if best < len(passed) else len(rest)
            rest.insert(low + int(self._random.random() * (high - low + 1)), name)
            order = rest

    def _near(self) -> dict[str, set[str]]:
        """For each variable, those that share a family with it."""
        near: dict[str, set[str]] = {name: set() for name in self._names}
        for child, parents in self._graph.items():
            for one, other in itertools.permutations([child, *parents], 2):
                near[one].add(other)
        return near

    def _choose(self, asks: Sequence[tuple[str, Names]]) -> list[Family]:
        """For each child, the parents among its candidates that single changes lead to."""
        families = [(child, self._graph[child] & candidates) for child, candidates in asks]
        active = list(range(len(asks)))
        while active:
            found = self._toggles([(families[i], asks[i][1]) for i in active])
            waiting, active = active, []
            for i, gains in zip(waiting, found, strict=True):
                if (best := self._best(list(gains.values()))) is not None:
                    child, parents = families[i]
                    families[i] = child, parents ^ {list(gains)[best]}
                    active.append(i)
        return families
