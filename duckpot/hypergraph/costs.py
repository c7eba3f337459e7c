"""Tables and steps as the planner sees them, and estimates of their rows."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

STEP_ROWS = 8_000.0  # the fixed cost of a step, as the rows that could be joined in that time
MOST_INPUTS = 6
MOST_FUSED = 4 * STEP_ROWS  # past this, a poor join order costs more than a step saves
STORED = 3.0  # the cost of a row that a step keeps, over that of a row that it joins
HUB = 24  # tables on one variable, past which they are not all looked at

_HUGE = 1e100  # estimates stop here, so that their products stay finite

Names = frozenset[str]


class Shape(NamedTuple):
    """A table's variables and its estimated stored rows, often far below the dense size."""

    scope: Names
    rows: float


class Step(NamedTuple):
    """One join and grouping. `inputs` index the factors, then the earlier steps.

    A `support` step does not use its one input up. It gives 1 wherever that has a row.
    """

    inputs: tuple[int, ...]
    keep: Names
    rows: float
    support: bool = False


class Costs:
    """Estimates of rows. With a guide, its variables have only the combinations that it holds."""

    def __init__(self, sizes: Mapping[str, float], guide: Shape | None = None) -> None:
        self.sizes, self.guide = sizes, guide
        self._cells: dict[Names, float] = {}

    def dense(self, names: Iterable[str]) -> float:
        sizes = sorted(map(self.sizes.__getitem__, names))  # a fixed order, for a fixed rounding
        return max(1.0, min(math.prod(sizes, start=1.0), _HUGE))

    def cells(self, names: Names) -> float:
        if (cells := self._cells.get(names)) is None:
            cells = self.dense(names)
            if self.guide and cells > STEP_ROWS:
                guided = min(self.dense(names & self.guide.scope), max(1.0, self.guide.rows))
                cells = guided * self.dense(names - self.guide.scope)
            self._cells[names] = cells
        return cells

    def pair(self, scope: Names, rows: float, other: Shape) -> float:
        """The rows of a join, if the side with fewer distinct keys has only keys of the other."""
        keys = min(self.cells(scope & other.scope), max(rows, other.rows, 1.0))
        return min(rows * other.rows / keys, _HUGE)

    def join(self, shapes: Sequence[Shape]) -> tuple[list[int], float, float]:
        """An order for joining the shapes, the rows that result, and all the rows handled."""
        if not shapes:
            return [], 1.0, 0.0
        left = sorted(range(len(shapes)), key=[shape.rows for shape in shapes].__getitem__)
        order = [left.pop(0)]
        scope, rows = shapes[order[0]]
        work = rows
        while left:
            at = 0
            if scope and scope.isdisjoint(shapes[left[0]].scope):
                near = (i for i, j in enumerate(left[:HUB]) if scope & shapes[j].scope)
                at = next(near, 0)
            order.append(left.pop(at))
            shape = shapes[order[-1]]
            rows = self.pair(scope, rows, shape)
            if not shape.scope <= scope:
                scope |= shape.scope
            work += shape.rows + rows
        return order, rows, work

    def support(self, shapes: Sequence[Shape]) -> Shape | None:
        """The part of the guide to join with these shapes, unless they are few enough without."""
        if self.guide is None:
            return None
        scope = Names().union(*(shape.scope for shape in shapes))
        names, rows = self.guide.scope & scope, max(1.0, self.guide.rows)
        if self.dense(names) <= rows or self.dense(scope) <= STEP_ROWS:
            return None
        if any(names <= s.scope and s.rows <= rows * self.dense(s.scope - names) for s in shapes):
            return None
        return Shape(names, rows)

    def together(self, shapes: Sequence[Shape], work: float) -> bool:
        """Whether a join this cheap stays cheap in whatever order the database makes it."""
        if self.guide is not None:  # the guide's part may be joined last
            work = max(work, self.dense(Names().union(*(shape.scope for shape in shapes))))
        return work <= MOST_FUSED
