"""Split each product into small joins, with variables summed out as early as pays."""

from __future__ import annotations

from collections.abc import Sequence

from duckpot import algebra
from duckpot.hypergraph import contraction_steps
from duckpot.nodes import Contract, Node, intern, rewrite
from duckpot.optimizer.estimate import Estimates, joint_sizes


def order_products(roots: Sequence[Node]) -> list[Node]:
    """Replace every product by the steps of a cheap elimination order."""
    estimates = Estimates()

    def order(node: Node) -> Node:
        if not isinstance(node, Contract) or len(node.factors) < 2:
            return node
        known = [estimates[factor] for factor in node.factors]
        shapes = [estimate.shape for estimate in known]
        *steps, last = contraction_steps(shapes, joint_sizes(known), frozenset(node.keep))
        tables = list(node.factors)
        for step in steps:
            factors = tuple(tables[i] for i in step.inputs)
            names = {name: 0 for factor in factors for name in factor.vars if name in step.keep}
            if step.support:
                tables.append(algebra.ones(algebra.project(factors[0], names)))
            else:
                tables.append(intern(Contract(factors, tuple(names), node.op, node.broadcast)))
        factors = tuple(tables[i] for i in last.inputs)
        return intern(Contract(factors, node.keep, node.op, node.broadcast))

    return rewrite(roots, order)
