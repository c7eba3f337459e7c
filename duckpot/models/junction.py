"""Passes over a junction tree: all marginals, conditionals for sampling, and the best assignment.

The tree is the optimizer's own plan for summing every variable out: each step is a clique, and
what the step keeps is the separator to its parent.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from duckpot import algebra
from duckpot.engines.runner import Runner
from duckpot.engines.statistics import measure
from duckpot.hypergraph import contraction_steps
from duckpot.models import cells
from duckpot.models.cells import Cells, Domain
from duckpot.models.question import components, contract, sliced
from duckpot.nodes import Node, sources
from duckpot.optimizer.estimate import Estimates, joint_sizes
from duckpot.tables import Memory

_SHARED_CELLS = 4096


def _numbered(runner: Runner, factors: Sequence[Node]) -> tuple[list[Node], Mapping[str, Domain]]:
    """Factors in memory with numbers for labels, which makes large messages several times cheaper.

    Also gives the domains that the numbers stand for. Other factors stay as they are.
    """
    if not all(factor.portable for factor in factors):
        return list(factors), {}
    tables = cells.encode(cells.in_memory(runner, factors))
    domains = cells.domains_of(tables)
    numbers = {name: domain.numbered() for name, domain in domains.items()}
    return [t._replace(domains=tuple(numbers[n] for n in t.names)).node() for t in tables], domains


def _labelled(table: Memory, domains: Mapping[str, Domain]) -> Node:
    """A table of numbered variables with their labels back."""
    *codes, pvals = (column.to_numpy() for column in table.data.columns)
    own = tuple(domains[name] for name in table.vars)
    return Cells(own, np.array(codes).reshape(len(own), len(pvals)), pvals, table.log).node()


def _names(nodes: Iterable[Node]) -> list[str]:
    return list({name: 0 for node in nodes for name in node.vars})


class Tree:
    """`up` has the factors, and then each clique's message to its parent. The last is the root."""

    def __init__(
        self, runner: Runner, factors: Sequence[Node], op: Literal["sum", "max"] = "sum"
    ) -> None:
        lazy = [factor for factor in factors if not factor.portable]
        read = dict(zip(lazy, runner.computed(lazy), strict=True))
        self.up = [read.get(factor, factor) for factor in factors] or [algebra.constant(1)]
        with runner.db.running():
            for source in sources(self.up):
                measure(runner.db, source.table, source.table.vars)
        estimates = Estimates()
        known = [estimates[factor] for factor in self.up]
        self.sizes = joint_sizes(known)
        steps = contraction_steps([each.shape for each in known], self.sizes, frozenset())
        self.cliques = {i: step.inputs for i, step in enumerate(steps, len(self.up))}
        for step in steps:
            inputs = [self.up[i] for i in step.inputs]
            self.up.append(contract(inputs, (n for n in _names(inputs) if n in step.keep), op))

    def descent(self) -> Iterator[tuple[int, list[Node], list[str]]]:
        """From the root down: each clique, its inputs, and the variables that end in it."""
        for clique, indices in reversed(self.cliques.items()):
            inputs = [self.up[i] for i in indices]
            yield clique, inputs, [n for n in _names(inputs) if n not in self.up[clique].vars]


def marginals(runner: Runner, factors: Sequence[Node], impossible: str) -> dict[str, Node]:
    """The normalised product summed to each variable in turn, from messages that they all share."""
    factors, domains = _numbered(runner, factors)
    tree = Tree(runner, factors)
    down: dict[int, list[Node]] = {len(tree.up) - 1: []}
    beliefs: list[Node] = []
    for clique, inputs, own in tree.descent():
        groups: list[list[str]] = [[]]  # a few variables share one pass over their clique
        for name in own:
            if math.prod(tree.sizes[each] for each in (*groups[-1], name)) > _SHARED_CELLS:
                groups.append([])
            groups[-1].append(name)
        for group in groups:
            if group or not (own or beliefs):
                belief = contract(inputs + down[clique], group)
                beliefs.append(algebra.normalize(belief, (), impossible))
        for place, child in enumerate(tree.cliques[clique]):
            if child in tree.cliques:
                others = inputs[:place] + inputs[place + 1 :] + down[clique]
                separator = tree.up[child].vars
                down[child] = [contract(others, (n for n in _names(others) if n in separator))]
    if domains:
        beliefs = [_labelled(table, domains) for table in cells.in_memory(runner, beliefs)]
    else:
        beliefs = runner.computed(beliefs)
    return {name: algebra.project(belief, [name]) for belief in beliefs for name in belief.vars}


def conditionals(runner: Runner, factors: Sequence[Node], impossible: str) -> list[Node]:
    """Tables whose product is the normalised joint, each given only variables of earlier ones.

    The variables that a table is given come first.
    """
    tree = Tree(runner, factors)
    tables = []
    for clique, inputs, own in tree.descent():
        given = list(tree.up[clique].vars)
        if own or not given:
            tables.append(algebra.normalize(contract(inputs, given + own), given, impossible))
    return tables


def best_assignment(
    runner: Runner, factors: Sequence[Node], names: Collection[str], impossible: str
) -> dict[str, Any]:
    """The levels of these variables that have the most mass once the others are summed out."""
    factors, domains = _numbered(runner, factors)
    summed = []
    for group in components([factor.vars for factor in factors], names):
        inputs = [factors[i] for i in group]
        kept = [name for name in _names(inputs) if name in names]
        summed.append(
            contract(inputs, kept) if len(group) > 1 else algebra.project(inputs[0], kept)
        )
    hidden = [node for node in summed if len(node.children) > 1]
    done = dict(zip(hidden, runner.computed(hidden), strict=True))
    tree = Tree(runner, [done.get(node, node) for node in summed], "max")
    messages = [tree.up[clique] for clique in tree.cliques]
    held = dict(zip(messages, runner.computed(messages), strict=True))
    best: dict[str, Any] = {}
    for clique, inputs, own in tree.descent():
        if own or not tree.up[clique].vars:
            options = contract([sliced(held.get(node, node), best) for node in inputs], own)
            best |= runner.largest(algebra.normalize(options, (), impossible)) or {}
    return {name: domains[name].labels[x] if domains else x for name, x in best.items()}
