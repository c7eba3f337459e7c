"""What the estimated sizes of a plan say about running it."""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterator, Sequence

from duckpot.nodes import Combine, Contract, Map, Node, Source, uses, walk
from duckpot.optimizer.estimate import Estimates, largest_product
from duckpot.tables import Memory

SMALL = 100_000  # cells of a computed table that is kept in Arrow
_BROADCAST = 1_000_000  # cells of a table that a cluster may send to every machine
_MOST_GROWTH = 1000  # of a product of large tables, over the largest of them


def is_trivial(order: Sequence[Node]) -> bool:
    """Whether a plan is too small for statistics to change anything."""
    leaves = [node.table for node in order if isinstance(node, Source)]
    few = len(order) <= 6 and all(len(node.children) <= 2 for node in order)
    dense = any(isinstance(node, Contract) and node.broadcast for node in order)
    return (
        few and not dense and all(isinstance(t, Memory) and t.data.num_rows <= 16 for t in leaves)
    )


def filled_in(products: Sequence[Contract]) -> Iterator[tuple[float, str]]:
    """The cells of each table that is made dense, and a name for that step."""
    estimates = Estimates()
    for node in products:
        if node.broadcast and estimates[node].rows > max(estimates[f].rows for f in node.factors):
            yield estimates[node].rows, f"Filling in every combination of {', '.join(node.vars)}"


def blown_up(roots: Sequence[Node], limit: float) -> float:
    """The cells of the largest product; 0 if the data is about as large, or cannot pass `limit`."""
    order = walk(roots)
    rows = [node.table.rows for node in order if isinstance(node, Source)]
    known = [max(1.0, each) for each in rows if each is not None]
    if len(known) < len(rows) or math.prod(known, start=1.0) <= limit:
        return 0
    allowed = max(known) * _MOST_GROWTH if max(known) > SMALL else 0
    cells = largest_product(roots, order)
    return cells if cells > allowed else 0


def small_sides(roots: Sequence[Node]) -> set[Node]:
    """The computed tables that seem far smaller than a table that they are joined to.

    Once one is held a cluster knows its size, and sends it to the large one, which stays in place.
    """
    estimates, small = Estimates(), set()
    for node in walk(roots):
        if isinstance(node, Contract) or isinstance(node, Combine) and node.op == "/":
            most = max(estimates[child].rows for child in node.children)
            for child in node.children if most > SMALL else ():
                if not child.portable and estimates[child].rows <= min(most / 10, _BROADCAST):
                    small.add(child)
    return small


def summed_by_reader(roots: Sequence[Node]) -> set[Node]:
    """The sources that need no grouping, as their one reader sums their rows anyway."""
    order = walk(roots)
    readers = uses(roots, order)
    raw: set[Node] = set()
    for node in order:
        source = _summed_input(node, readers)
        if isinstance(source, Source) and readers[source] == 1 and not source.table.unique:
            table = source.table
            if len(source.keep) == len(table.vars) or not isinstance(table, Memory):
                raw.add(source)
    return raw


def _summed_input(node: Node, readers: Counter[Node]) -> Node | None:
    """The input of a node in which a cell may be split into several rows, at no cost."""
    if isinstance(node, Contract) and node.op == "sum":
        widest = max(node.children, key=lambda child: len(child.vars))
        looks_up = all(child.vars.keys() <= widest.vars.keys() for child in node.children)
        return widest if looks_up and len(node.vars) < len(widest.vars) else None
    if not isinstance(node, Map):
        return None
    if node.shape == "aggregate" and node.weight and node.weight.additive:
        below = node.child
        while (
            isinstance(below, Map)
            and below.weight
            and below.weight.additive
            and readers[below] == 1
        ):
            below = below.child
        return below
    return node.child if node.shape == "merge" and not node.weight else None
