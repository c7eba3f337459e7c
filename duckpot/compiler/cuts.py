"""Where to cut a plan into statements."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from duckpot.compiler.leaves import is_whole
from duckpot.nodes import Node, Source, walk

_MOST_STEPS = 60  # planning one statement grows faster than its length


def cut_points(
    roots: Sequence[Node], wanted: Iterable[Node] = (), most_steps: int = _MOST_STEPS
) -> list[Node]:
    """The nodes to compute into tables first, in order.

    They are those wanted, those that several statements read, and those at which a statement gets
    too long.
    """
    order = walk(roots)
    cuts = set(wanted)
    length: dict[Node, int] = {}
    for node in order:
        steps = 1 + sum(length[child] for child in node.children)
        if steps > most_steps and node not in roots:
            cuts.add(node)
        length[node] = 0 if node in cuts else steps

    statement: dict[Node, Node] = {root: root for root in roots}
    for node in reversed(order):
        own = node if node in cuts else statement[node]
        for child in node.children:
            if statement.setdefault(child, own) is not own:
                cuts.add(child)
    return [n for n in order if n in cuts and not (isinstance(n, Source) and is_whole(n))]
