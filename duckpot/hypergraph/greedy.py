"""Greedy elimination of one variable after another."""

from __future__ import annotations

import heapq
import itertools
import math
from collections.abc import Iterable, Sequence

from duckpot.hypergraph.costs import HUB, MOST_INPUTS, STORED, Costs, Names, Shape, Step

SCORES = 3


class Elimination:
    """One greedy run. `kind` picks the score: weighted fill-in, size, or growth."""

    def __init__(
        self,
        factors: Sequence[Shape],
        costs: Costs,
        keep: Names,
        guide: int | None,
        kind: int,
        give_up: float = math.inf,
        plan: Sequence[Step] = (),
    ) -> None:
        self.costs, self.keep, self.guide, self.kind = costs, keep, guide, kind
        self.shapes = list(factors)
        self.live = set(range(len(factors)))
        self.holders: dict[str, set[int]] = {}
        for index, shape in enumerate(factors):
            for name in shape.scope:
                self.holders.setdefault(name, set()).add(index)
        self.steps: list[Step] = []
        self.work = 0.0
        if plan:
            self._follow(plan)
        else:
            self._run(give_up)

    def _follow(self, plan: Sequence[Step]) -> None:
        """Take the order from a plan for the factors other than the guide."""
        made = [i for i in range(len(self.shapes)) if i != self.guide]
        for step in plan:
            made.append(self._few([made[i] for i in step.inputs]))
        self._multiply(self.live)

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
                stale.update(each for each in changed if len(self.holders[each]) > HUB)
            for each in changed:
                if each not in stale:
                    scores[each] = self._score(each)
                    heapq.heappush(heap, (scores[each], each))
        if len(self.live) > 1 or not self.steps:
            self._multiply(self.live)

    def _outside(self, indices: set[int]) -> Names:
        """The variables of these tables that something else still needs."""
        names = Names().union(*[self.shapes[index].scope for index in indices])
        holders, keep = self.holders, self.keep
        return frozenset([v for v in names if v in keep or not holders[v] <= indices])

    def _score(self, name: str) -> float:
        group = [self.shapes[index] for index in sorted(self.holders[name])]
        kept = self._outside(self.holders[name])
        before = max(1.0, sum([shape.rows for shape in group]))
        if support := self.costs.support(group):
            group.append(support)
        joined = self.costs.join(group)[1]
        rows = min(joined, self.costs.cells(kept))
        if self.kind == 0:
            return self._fill(kept) + rows / before
        return rows + joined / 8 if self.kind == 1 else rows / before

    def _fill(self, names: Names) -> float:
        """The weight of the pairs of these variables that share no table yet."""
        ordered, holders, sizes = sorted(names)[: 2 * HUB], self.holders, self.costs.sizes
        pairs = itertools.combinations(ordered, 2)
        return sum([sizes[a] * sizes[b] for a, b in pairs if holders[a].isdisjoint(holders[b])])

    def _multiply(self, indices: Iterable[int]) -> Shape:
        """Replace the tables by their product, in a balanced tree of steps if they are many."""
        level = sorted(indices)
        while len(level) > MOST_INPUTS:
            level = [level[i] for i in self.costs.join([self.shapes[j] for j in level])[0]]
            groups = [level[i : i + MOST_INPUTS] for i in range(0, len(level), MOST_INPUTS)]
            level = [self._few(group) if len(group) > 1 else group[0] for group in groups]
        return self.shapes[self._few(level)]

    def _few(self, inputs: list[int]) -> int:
        """Multiply a few tables: at once if they are small, and else the cheapest pair first."""
        shapes, costs = self.shapes, self.costs
        if self.guide is not None and (support := costs.support([shapes[i] for i in inputs])):
            inputs = [*inputs, self._add(Step((self.guide,), *support, support=True), support.rows)]
        while len(inputs) > 2:
            group = [shapes[i] for i in inputs]
            if costs.together(group, costs.join(group)[2]):
                break
            _, *pair = min(
                (costs.pair(shapes[i].scope, shapes[i].rows, shapes[j]), i, j)
                for i, j in itertools.combinations(inputs, 2)
            )
            inputs = [*(i for i in inputs if i not in pair), self._step(pair)]
        return self._step(inputs)

    def _step(self, inputs: list[int]) -> int:
        kept = self._outside(set(inputs))
        order, joined, work = self.costs.join([self.shapes[index] for index in inputs])
        for index in inputs:
            self.live.remove(index)
            for name in self.shapes[index].scope:
                self.holders[name].remove(index)
        rows = min(joined, self.costs.cells(kept))
        return self._add(Step(tuple(inputs[i] for i in order), kept, rows), work)

    def _add(self, step: Step, work: float) -> int:
        made = len(self.shapes)
        for name in step.keep:
            self.holders[name].add(made)
        self.live.add(made)
        self.shapes.append(Shape(step.keep, step.rows))
        self.steps.append(step)
        self.work += work + STORED * step.rows
        return made
