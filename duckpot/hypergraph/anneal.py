"""Simulated annealing on a tree of pairwise joins.

A move turns (A B) C into (A C) B. It changes one intermediate table, so it is priced at once.
"""

from __future__ import annotations

import random
from collections.abc import Sequence

from duckpot.hypergraph.costs import STEP_ROWS, STORED, Costs, Names, Shape, Step

_ROWS_PER_MOVE = 500.0  # of estimated work; a move takes as long as joining some 200
_MOVES_PER_ROUND = 40  # for each factor
_MOST_MOVES = 300_000
_SWEEPS = 30  # the fewest that are worth starting
_HOT, _COLD = 3.0, 40.0  # inverse temperatures, on the logarithm of a move's cost


def anneal(factors: Sequence[Shape], steps: list[Step], costs: Costs, work: float) -> list[Step]:
    """Steps that cost no more than these, found with effort in proportion to their cost."""
    if work / _ROWS_PER_MOVE < _SWEEPS * min(len(factors), 50):
        return steps
    best, chance = _Tree(factors, steps, costs), random.Random(0)
    start = least = best.total()
    spent, moves = 0, _MOVES_PER_ROUND * min(len(factors), 100)
    while spent < min(least / _ROWS_PER_MOVE, _MOST_MOVES, len(factors) ** 3):
        moves = min(moves, len(factors) ** 3)
        tree = _Tree(factors, best.steps(), costs)
        tree.cool(moves, chance, least)
        total = tree.total()
        settled = spent > 0 and 0.97 * least < total < 1.1 * least  # it ends here time and again
        if total < least:
            best, least = tree, total
        if settled:
            break
        spent, moves = spent + moves, moves * 3 // 2
    return best.steps() if least < 0.9 * start else steps


class _Tree:
    """Tables by number, the factors first. `inputs` has those that make each of the others."""

    def __init__(self, factors: Sequence[Shape], steps: Sequence[Step], costs: Costs) -> None:
        self.costs, self.first = costs, len(factors)
        self.shapes = shapes = list(factors)
        self.inputs: dict[int, tuple[int, ...]] = {}
        self.work: dict[int, float] = {}
        made = list(range(len(factors)))
        for step in steps:
            left, *rest = (made[i] for i in step.inputs)
            if not rest:
                left = self._add((left,), step.keep)
            for at, right in enumerate(rest, 1):
                needed = step.keep.union(*(shapes[i].scope for i in rest[at:]))
                left = self._add((left, right), needed & (shapes[left].scope | shapes[right].scope))
            made.append(left)

    def _add(self, inputs: tuple[int, ...], keep: Names) -> int:
        self.shapes.append(Shape(keep, 0.0))
        self.inputs[len(self.shapes) - 1] = inputs
        self._price(len(self.shapes) - 1)
        return len(self.shapes) - 1

    def _price(self, table: int) -> None:
        a, *b = (self.shapes[i] for i in self.inputs[table])
        other = b[0] if b else Shape(Names(), 1.0)
        self.shapes[table], self.work[table] = self._joined(a, other, self.shapes[table].scope)

    def _joined(self, a: Shape, b: Shape, keep: Names) -> tuple[Shape, float]:
        joined = self.costs.pair(a.scope, a.rows, b)
        rows = min(joined, self.costs.cells(keep))
        grouped = len(keep) < len(a.scope | b.scope)
        return Shape(keep, rows), a.rows + b.rows + joined + (STORED * rows if grouped else 0)

    def _order(self) -> list[int]:
        """The steps' tables, each after its inputs."""
        order = [len(self.shapes) - 1]
        for table in order:
            order += [i for i in self.inputs[table] if i >= self.first]
        return order[::-1]

    def total(self) -> float:
        """The work of all the steps, with every estimate brought up to date."""
        for table in self._order():
            self._price(table)
        return sum(self.work.values())

    def steps(self) -> list[Step]:
        """The tree as steps."""
        order = self._order()
        number = {table: i for i, table in enumerate(order, self.first)}
        return [
            Step(tuple(number.get(i, i) for i in self.inputs[t]), *self.shapes[t]) for t in order
        ]

    def cool(self, moves: int, chance: random.Random, total: float) -> None:
        """Try this many moves where the work is, accepting fewer and fewer that add to it."""
        floor, done = min(total / 5000, STEP_ROWS), 0
        while done < moves:
            cold = _HOT * (_COLD / _HOT) ** (done / moves)
            done += 1 + len(self.work) // 50
            for table in [table for table, work in self.work.items() if work > floor]:
                self._move(table, chance, cold)
                done += 1

    def _move(self, top: int, chance: random.Random, cold: float) -> None:
        inputs, shapes = self.inputs, self.shapes
        if len(inputs[top]) < 2:
            return
        inner, c = inputs[top][:: 1 if chance.random() < 0.5 else -1]
        if len(inputs.get(inner, ())) < 2:
            inner, c = c, inner
            if len(inputs.get(inner, ())) < 2:
                return
        a, b = inputs[inner][:: 1 if chance.random() < 0.5 else -1]
        keep = shapes[top].scope
        between = (shapes[a].scope | shapes[c].scope) & (shapes[b].scope | keep)
        below, first = self._joined(shapes[a], shapes[c], between)
        above, second = self._joined(below, shapes[b], keep)
        before, after = self.work[inner] + self.work[top], first + second
        if after <= before or chance.random() < (before / after) ** cold:
            inputs[inner], inputs[top] = (a, c), (inner, b)
            shapes[inner], shapes[top] = below, above
            self.work[inner], self.work[top] = first, second
