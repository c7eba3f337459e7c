"""Whether a statement is sure to handle so few rows that its planning is all its cost."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence

from duckpot.compiler.leaves import is_simple
from duckpot.nodes import Combine, Contract, Map, Node, Source
from duckpot.tables import Memory, Table
from duckpot.terms import Ref

_ROWS_PER_STEP = 3000.0


def stays_tiny(order: Sequence[Node], held: Mapping[Node, Table]) -> bool:
    """From upper bounds, not estimates: such a statement runs unoptimized and cannot be stopped."""
    rows: dict[Node, float] = {}
    levels: dict[Node, dict[str, float]] = {}
    room = _ROWS_PER_STEP * len(order)
    for node in order:
        table = held.get(node) or (node.table if isinstance(node, Source) else None)
        sizes: dict[str, float] = {}
        if table is not None:
            if not (isinstance(table, Memory) and is_simple(table)):
                return False
            most, sizes = table.rows or 0.0, table.distinct
        elif isinstance(node, Contract):
            for factor in node.factors:
                sizes |= {n: max(size, sizes.get(n, 1.0)) for n, size in levels[factor].items()}
            most = min(math.prod(sizes.values()), math.prod(rows[f] + 1 for f in node.factors))
        else:
            most, below = sum(rows[child] for child in node.children), levels[node.children[0]]
            if isinstance(node, Map):
                sizes = {n: below[term.name] for n, term in node.columns if isinstance(term, Ref)}
            elif not isinstance(node, Combine):
                sizes = below
        if (room := room - most) < 0:
            return False
        levels[node] = {name: float(max(1, min(sizes.get(name, most), most))) for name in node.vars}
        rows[node] = min(most, math.prod(levels[node].values()))
    return True
