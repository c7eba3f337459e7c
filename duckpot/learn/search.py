"""The search for a structure, on the scores of families alone.

It climbs by single edges until none gains. Such a peak often has a region whose edges point the
wrong way, with extra edges to make up for that. Moving one variable to another place in the
order of parents before children turns many edges at once, and the climb goes on from there.
Where that gains nothing, moves at a loss are tried, and in small graphs other starts.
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

_PATIENCE = 2  # rounds of reordering without a gain
_KICK_ROUNDS = 2
_MOST_NEAR = 16  # neighbours of a variable that kicks move, at a cost of their square
_MOST_RESTARTS = 6
_RESTART_BUDGET = 400  # restarts times pairs: in a large graph one spoils more than it mends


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
        self._ascend(_PATIENCE)
        for _ in range(min(_MOST_RESTARTS, _RESTART_BUDGET // len(self._names) ** 2)):
            best, value = self._graph, self._value()
            self._restart()
            self._ascend(1)
            if not self._exceeds(value):
                self._graph = best
        for _ in range(_KICK_ROUNDS):
            value = self._value()
            self._kick()
            if not self._exceeds(value):
                break
            self._ascend(_PATIENCE)
        return self._graph

    def _value(self) -> float:
        return sum(self._scores.of(self._graph.items()))

    def _exceeds(self, value: float) -> bool:
        return self._value() > value + self._scores.noise

    def _ascend(self, patience: int) -> None:
        """Climb and reorder in turns, until so many rounds in a row have gained nothing."""
        self._climb()
        peak, value, idle = dict(self._graph), self._value(), 0
        while idle < patience:
            self._reorder(self._names)
            idle += 1
            if self._exceeds(value):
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

    def _reorder(self, names: Iterable[str]) -> None:
        """Move each of these variables to its best place in the order.

        Among equal places it takes any, since a graph that scores the same may lead higher.
        """
        order = parents_first(self._graph)
        for name in names:
            order.remove(name)
            options = self._places(name, order)
            values = np.array([sum(self._scores.of(families)) for _, families in options])
            equal = np.flatnonzero(values >= values.max() - self._scores.noise)
            places, families = options[equal[self._below(len(equal))]]
            self._graph.update(families)
            order.insert(places[self._below(len(places))], name)

    def _kick(self) -> None:
        """Put each variable first, and last, and see if moving its neighbours regains the loss."""
        for name, end in itertools.product(self._names, (0, -1)):
            near = self._near(name)
            if not 2 < len(near) <= _MOST_NEAR:
                continue
            moving = [other for other in sorted(near) if len(self._near(other)) <= _MOST_NEAR]
            graph, value = dict(self._graph), self._value()
            order = [other for other in parents_first(graph) if other != name]
            self._graph.update(self._places(name, order)[end][1])
            if self._value() < value - self._scores.noise:
                self._reorder([*moving, name])
            if not self._exceeds(value):
                self._graph = graph

    def _places(self, name: str, order: Sequence[str]) -> list[tuple[range, list[Family]]]:
        """Where a variable can enter the order of the others, with the families that then form."""
        near, place = self._near(name), {other: i for i, other in enumerate(order)}
        passed = [other for other in order if other in near]
        # The variable chooses its parents among its first few neighbours, and each neighbour
        # chooses with and without it.
        asks = [(name, frozenset(passed[:i])) for i in range(len(passed) + 1)]
        for other in passed:
            earlier = frozenset(n for n in self._near(other) - {name} if place[n] < place[other])
            asks += [(other, earlier), (other, earlier | {name})]
        chosen = self._choose(asks)
        own, theirs = chosen[: len(passed) + 1], chosen[len(passed) + 1 :]
        before, after = theirs[::2], theirs[1::2]
        bounds = [0, *(place[other] + 1 for other in passed), len(order) + 1]
        return [
            (range(bounds[i], bounds[i + 1]), families)
            for i, families in enumerate([f, *before[:i], *after[i:]] for i, f in enumerate(own))
            if all(self._required[child] <= parents for child, parents in families)
        ]

    def _below(self, limit: int) -> int:
        """A random number. Only `random()` is promised to repeat across versions of Python."""
        return int(self._random.random() * limit)

    def _near(self, name: str) -> set[str]:
        """The variables that share a family with this one."""
        near = set(self._graph[name])
        for child, parents in self._graph.items():
            if name in parents:
                near.update(parents, [child])
        return near - {name}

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
