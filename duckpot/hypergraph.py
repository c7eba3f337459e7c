"""Orders for multiplying tables and summing variables out, from names and sizes alone.

Variables are eliminated greedily, and a costly plan earns more attempts with other scores.
Neighbouring steps are then fused wherever one larger join is cheaper than two statements.

opt_einsum is not used because it prices every table as dense and every step as free. Here a table
of a million rows may span 10^12 cells, and a step costs as much as some thousands of rows.
"""

from __future__ import annotations

import heapq
import math
import random
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

STEP_ROWS = 8_000.0  # the fixed cost of a step, as the rows that could be joined in that time
MOST_INPUTS = 6

_HUGE = 1e100  # estimates stop here, so that their products stay finite
_MOST_FUSED = 8 * STEP_ROWS  # past this, skewed keys could cost far more than a step saves
_HUB = 24  # a variable in more tables than this is scored again only when its turn comes
_ROWS_PER_VISIT = 300.0  # rows of estimated work that pay for scoring one more table
_MOST_VISITS = 400_000

Sizes = Mapping[str, float]


class Shape(NamedTuple):
    """A table's variables and its estimated stored rows, often far below the dense size."""

    scope: frozenset[str]
    rows: float


class Step(NamedTuple):
    """One join and grouping. `inputs` index the factors, then the earlier steps."""

    inputs: tuple[int, ...]
    keep: frozenset[str]
    rows: float


def contracted_rows(factors: Sequence[Shape], sizes: Sizes, keep: frozenset[str]) -> float:
    """The estimated rows of the factors' product, reduced to `keep`."""
    return min(joined_rows(factors, sizes), _cells(keep, sizes))


def joined_rows(factors: Sequence[Shape], sizes: Sizes) -> float:
    """The estimated rows of the factors' product, before any grouping."""
    return _join(factors, sizes)[1]


def contraction_steps(factors: Sequence[Shape], sizes: Sizes, keep: frozenset[str]) -> list[Step]:
    """Cheap steps that multiply the factors and reduce them to `keep`.

    Every factor and every step but the last is the input of exactly one step.

    >>> chain = [Shape(frozenset(pair), 1e6) for pair in ("ab", "bc", "cd")]
    >>> steps = contraction_steps(chain, dict.fromkeys("abcd", 1e4), frozenset("a"))
    >>> [(step.inputs, *step.keep) for step in steps]
    [((2,), 'c'), ((3, 1), 'b'), ((4, 0), 'a')]
    """
    if len(factors) <= MOST_INPUTS:
        order, rows, work = _join(factors, sizes)
        if work <= STEP_ROWS or len(factors) == 1:
            return [Step(tuple(order), keep, min(rows, _cells(keep, sizes)))]
    best = _Elimination(factors, sizes, keep, 0)
    visits, attempt = best.visits, 1
    while visits < min(best.work / _ROWS_PER_VISIT, _MOST_VISITS) and attempt < len(factors) ** 2:
        other = _Elimination(factors, sizes, keep, attempt, give_up=best.work)
        best = other if other.work < best.work else best
        visits, attempt = visits + other.visits, attempt + 1
    return _fused(factors, best.steps, sizes)


def _cells(names: Iterable[str], sizes: Sizes) -> float:
    cells = 1.0
    for size in sorted(map(sizes.__getitem__, names)):  # a fixed order, for a fixed rounding
        cells *= size or 1.0
    return min(cells, _HUGE)


def _pair(scope: frozenset[str], rows: float, other: Shape, sizes: Sizes) -> float:
    """The rows of a join, if the side with fewer distinct keys has only keys of the other."""
    keys = min(_cells(scope & other.scope, sizes), max(rows, other.rows, 1.0))
    return min(rows * other.rows / keys, _HUGE)


def _join(shapes: Sequence[Shape], sizes: Sizes) -> tuple[list[int], float, float]:
    """An order for joining the shapes, the rows that result, and all the rows handled."""
    if not shapes:
        return [], 1.0, 0.0
    left = sorted(range(len(shapes)), key=lambda i: shapes[i].rows)
    order = [left.pop(0)]
    scope, rows = shapes[order[0]]
    work = rows
    while left:
        at = 0
        if scope and scope.isdisjoint(shapes[left[0]].scope):
            near = (i for i, j in enumerate(left[:_HUB]) if not scope.isdisjoint(shapes[j].scope))
            at = next(near, 0)
        order.append(left.pop(at))
        shape = shapes[order[-1]]
        rows = _pair(scope, rows, shape, sizes)
        if not shape.scope <= scope:
            scope |= shape.scope
        work += shape.rows + rows
    return order, rows, work


class _Elimination:
    """One greedy run. Attempts 0 to 2 each use one score, and later ones add seeded noise."""

    def __init__(
        self,
        factors: Sequence[Shape],
        sizes: Sizes,
        keep: frozenset[str],
        attempt: int,
        give_up: float = math.inf,
    ) -> None:
        self.sizes, self.keep, self.attempt = sizes, keep, attempt
        self.noise = random.Random(attempt) if attempt > 2 else None
        self.shapes = list(factors)
        self.live = set(range(len(factors)))
        self.holders: dict[str, set[int]] = {}
        for index, shape in enumerate(factors):
            for name in shape.scope:
                self.holders.setdefault(name, set()).add(index)
        self.steps: list[Step] = []
        self.work = 0.0
        self.visits = len(factors)
        self._run(give_up)

    def _run(self, give_up: float) -> None:
        scores = {name: self._score(name) for name in sorted(self.holders.keys() - self.keep)}
        heap = [(score, name) for name, score in scores.items()]
        heapq.heapify(heap)
        stale: set[str] = set()
        while heap:
            score, name = heapq.heappop(heap)
            if not self.holders[name] or score != scores[name]:
                continue
            if name in stale:
                stale.remove(name)
                changed = [name]
            else:
                changed = sorted(self._multiply(self.holders[name]).scope - self.keep)
                if self.work >= give_up:
                    return
                stale.update(each for each in changed if len(self.holders[each]) > _HUB)
            for each in changed:
                if each not in stale:
                    scores[each] = self._score(each)
                    heapq.heappush(heap, (scores[each], each))
        if len(self.live) > 1 or not self.steps:
            self._multiply(self.live)

    def _outside(self, group: Sequence[Shape]) -> frozenset[str]:
        """The variables of the group that something else still needs."""
        inside = Counter(name for shape in group for name in shape.scope)
        holders, keep = self.holders, self.keep
        return frozenset(v for v, n in inside.items() if n < len(holders[v]) or v in keep)

    def _score(self, name: str) -> float:
        group = [self.shapes[index] for index in sorted(self.holders[name])]
        self.visits += len(group)
        kept = self._outside(group)
        joined = _join(group, self.sizes)[1]
        rows = min(joined, _cells(kept, self.sizes))
        before = sum(shape.rows for shape in group)
        if self.attempt % 3 == 0:
            score = rows / max(before, 1.0)
        elif self.attempt % 3 == 1:
            score = rows + joined / 8
        else:
            score = self._fill(kept) + rows / max(before, 1.0)
        return score * self.noise.lognormvariate(0, 0.4) if self.noise else score

    def _fill(self, names: frozenset[str]) -> float:
        """The weight of the pairs of these variables that share no table yet."""
        ordered, holders, sizes = sorted(names)[: 2 * _HUB], self.holders, self.sizes
        self.visits += len(ordered) ** 2 // 32
        return sum(
            sizes[a] * sizes[b]
            for i, a in enumerate(ordered)
            for b in ordered[:i]
            if holders[a].isdisjoint(holders[b])
        )

    def _multiply(self, indices: Iterable[int]) -> Shape:
        """Replace the tables by their product, in a balanced tree of steps if they are many."""
        level = sorted(indices)
        while len(level) > MOST_INPUTS:
            level = [level[i] for i in _join([self.shapes[j] for j in level], self.sizes)[0]]
            groups = [level[i : i + MOST_INPUTS] for i in range(0, len(level), MOST_INPUTS)]
            level = [self._step(group) if len(group) > 1 else group[0] for group in groups]
        return self.shapes[self._step(level)]

    def _step(self, inputs: list[int]) -> int:
        group = [self.shapes[index] for index in inputs]
        kept = self._outside(group)
        order, joined, work = _join(group, self.sizes)
        rows = min(joined, _cells(kept, self.sizes))
        made = len(self.shapes)
        for index, shape in zip(inputs, group, strict=True):
            self.live.remove(index)
            for name in shape.scope:
                self.holders[name].remove(index)
        for name in kept:
            self.holders[name].add(made)
        self.live.add(made)
        self.shapes.append(Shape(kept, rows))
        self.steps.append(Step(tuple(inputs[i] for i in order), kept, rows))
        self.work += work + rows
        return made


def _fused(factors: Sequence[Shape], steps: list[Step], sizes: Sizes) -> list[Step]:
    """The steps, with each one folded into its user where that saves more than it costs."""
    first = len(factors)
    shapes = [*factors, *(Shape(step.keep, step.rows) for step in steps)]
    inputs: dict[int, list[int]] = {}
    works: dict[int, float] = {}
    for index, step in enumerate(steps, first):
        mine = list(step.inputs)
        work = _join([shapes[i] for i in mine], sizes)[2]
        for child in sorted((i for i in mine if i >= first), key=works.__getitem__):
            both = [i for i in mine if i != child] + inputs[child]
            if len(both) <= MOST_INPUTS:
                order, _, together = _join([shapes[i] for i in both], sizes)
                apart = work + works[child] - shapes[child].rows + STEP_ROWS
                if together <= min(apart, _MOST_FUSED):
                    mine, work = [both[i] for i in order], together
                    del inputs[child]
        inputs[index], works[index] = mine, work
    renumbered = {old: new for new, old in enumerate(inputs, first)}
    return [
        Step(tuple(renumbered.get(i, i) for i in mine), *shapes[index])
        for index, mine in inputs.items()
    ]
