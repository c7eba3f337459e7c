"""Merge nested products into one, and nested sums into one, so that their order is free."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from duckpot.nodes import Combine, Contract, Node, intern, uses, walk

_MOST_TERMS = 64  # of one UNION ALL


def flatten(roots: Sequence[Node]) -> list[Node]:
    """Absorb each product or sum with one reader into that reader, where the result is equal."""
    order = walk(roots)
    readers = uses(roots, order)
    parts: dict[Node, tuple[list[Node], bool]] = {}
    needed = set(roots)
    for node in reversed(order):
        if node in needed:
            if isinstance(node, Contract):
                parts[node] = _factors(node, readers)
            elif _is_sum(node):
                parts[node] = _terms(node, readers), False
            needed.update(parts[node][0] if node in parts else node.children)

    done: dict[Node, Node] = {}
    for node in order:
        if node in needed:
            old, broadcast = parts.get(node, (node.children, False))
            children = tuple(done[child] for child in old)
            if children == node.children:
                done[node] = node
            elif isinstance(node, Contract):
                done[node] = intern(Contract(children, node.keep, node.op, broadcast))
            else:
                done[node] = (
                    intern(Combine(children, "+")) if node in parts else node.over(children)
                )
    return [done[root] for root in roots]


def _factors(outer: Contract, readers: Counter[Node]) -> tuple[list[Node], bool]:
    """The factors of `outer` with inner products opened, and whether all of those broadcast."""
    in_scope = {name.lower() for factor in outer.factors for name in factor.vars}
    opened = [outer]
    factors, stack = [], list(reversed(outer.factors))
    while stack:
        inner = stack.pop()
        if isinstance(inner, Contract) and readers[inner] == 1:
            names = set[str]().union(*(factor.vars for factor in inner.factors))
            reduced = {name.lower() for name in names.difference(inner.vars)}
            # ab["A"] * ab["B"] is no contraction of ab * ab: a summed name must be new here.
            if not reduced or inner.op == outer.op and in_scope.isdisjoint(reduced):
                in_scope |= reduced
                opened.append(inner)
                stack.extend(reversed(inner.factors))
                continue
        factors.append(inner)
    products = [each for each in opened if len(each.factors) > 1]
    return factors, bool(products) and all(each.broadcast for each in products)


def _is_sum(node: Node) -> bool:
    return isinstance(node, Combine) and node.op == "+"


def _terms(outer: Node, readers: Counter[Node]) -> list[Node]:
    terms: list[Node] = []
    stack = list(reversed(outer.children))
    while stack:
        inner = stack.pop()
        if _is_sum(inner) and readers[inner] == 1 and len(terms) + len(stack) < _MOST_TERMS:
            stack.extend(reversed(inner.children))
        else:
            terms.append(inner)
    return terms
