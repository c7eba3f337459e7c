"""Multiply a table by functions of its own cells in one pass, with no join.

A prior times its likelihoods has this form, and on a fine grid the joins would cost the most.
"""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Sequence

from duckpot import algebra
from duckpot.nodes import Contract, Map, Node, Weight, intern, rewrite
from duckpot.terms import Formula
from duckpot.variables import PVAL

_MOST_TERMS = 64  # of one formula: a longer sum nests too deeply for the database
_ITSELF = Formula(PVAL)


def fuse(roots: Sequence[Node]) -> list[Node]:
    """In every product, merge the factors that reweigh one table by adding their logarithms."""
    return rewrite(roots, _fused)


def _reweighs(node: Node) -> tuple[Node, Formula]:
    """The table whose cells a factor has, and the factor's logarithm in each of them."""
    if isinstance(node, Map) and node.shape == "rows" and (weight := node.weight):
        same_cells = node.columns == algebra.refs(node.child.vars)
        if same_cells and weight.log and not weight.linear:
            return node.child, weight.log
    return node, _ITSELF


def _fused(node: Node) -> Node:
    if not isinstance(node, Contract):
        return node
    families: dict[Node, Counter[Node]] = defaultdict(Counter)
    for factor in node.factors:
        families[_reweighs(factor)[0]][factor] += 1
    factors: list[Node] = []
    for base, family in families.items():
        if family.total() == 1 or set(family) == {base}:
            factors += family.elements()
            continue
        members = list(family.items())
        for start in range(0, len(members), _MOST_TERMS):
            factors.append(_product(base, members[start : start + _MOST_TERMS]))
    if len(factors) == len(node.factors):
        return node
    return intern(Contract(tuple(factors), node.keep, node.op, node.broadcast))


def _product(base: Node, members: Sequence[tuple[Node, int]]) -> Node:
    terms = [(_ITSELF if node is base else _reweighs(node)[1], times) for node, times in members]
    total = Formula(
        " + ".join(f"{times} * ({f.text})" if times > 1 else f"({f.text})" for f, times in terms),
        tuple({name: 0 for f, _ in terms for name in f.reads}),
        numeric=tuple({name: 0 for f, _ in terms for name in f.numeric}),
        volatile=any(f.volatile for f, _ in terms),
    )
    magnitude = sum(node.magnitude * times for node, times in members)
    return algebra.reweigh(base, Weight(log=total, magnitude=magnitude))
