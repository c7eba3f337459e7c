"""Passes over a junction tree: all marginals, conditionals for sampling, and the best assignment.

The tree is the optimizer's own plan for summing every variable out: each step is a clique, and
what the step keeps is the separator to its parent.
"""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, Literal

from duckpot import algebra
from duckpot.engines.runner import Output, Runner
from duckpot.engines.statistics import measure
from duckpot.hypergraph import contraction_steps
from duckpot.models.question import components, contract, sliced
from duckpot.nodes import Node, scan, sources
from duckpot.optimizer.estimate import Estimates, joint_sizes
from duckpot.variables import PVAL


def computed(runner: Runner, nodes: Sequence[Node]) -> list[Node]:
    """The nodes as tables, planned together."""
    return [scan(table) for table in runner.compute([Output(node) for node in nodes])]


def _names(nodes: Iterable[Node]) -> list[str]:
    return list({name: 0 for node in nodes for name in node.vars})


class Tree:
    """`up` has the factors, and then each clique's message to its parent. The last is the root."""

    def __init__(
        self, runner: Runner, factors: Sequence[Node], op: Literal["sum", "max"] = "sum"
    ) -> None:
        lazy = [factor for factor in factors if not factor.portable]
        read = dict(zip(lazy, computed(runner, lazy), strict=True))
        self.up = [read.get(factor, factor) for factor in factors] or [algebra.constant(1)]
        with runner.db.running():
            for source in sources(self.up):
                measure(runner.db, source.table, source.table.vars)
        estimates = Estimates()
        known = [estimates[factor] for factor in self.up]
        steps = contraction_steps([each.shape for each in known], joint_sizes(known), frozenset())
        self.rows = [each.rows for each in known] + [step.rows for step in steps]
        self.cliques = {i: step.inputs for i, step in enumerate(steps, len(self.up))}
        for step in steps:
            inputs = [self.up[i] for i in step.inputs]
            self.up.append(contract(inputs, (n for n in _names(inputs) if n in step.keep), op))

    def descent(self) -> Iterator[tuple[int, list[Node], list[str]]]:
        """From the root down: each clique, its inputs, and the variables that end in it."""
        for clique, indices in reversed(self.cliques.items()):
            inputs = [self.up[i] for i in indices]
            yield clique, inputs, [n for n in _names(inputs) if n not in self.up[clique].vars]


def marginals(runner: Runner, factors: Sequence[Node], names: Iterable[str]) -> list[Node]:
    """The product summed to each variable in turn, from messages that they all share."""
    tree = Tree(runner, factors)
    down: dict[int, list[Node]] = {len(tree.up) - 1: []}
    beliefs: dict[str, list[Node]] = {}
    cheapest: dict[str, float] = {}
    for clique, inputs, own in tree.descent():
        beliefs.update(dict.fromkeys(own, inputs + down[clique]))
        for place, child in enumerate(tree.cliques[clique]):
            if child in tree.cliques:
                others = inputs[:place] + inputs[place + 1 :] + down[clique]
                separator = tree.up[child].vars
                down[child] = [contract(others, (n for n in _names(others) if n in separator))]
                for name in separator:
                    if tree.rows[child] < cheapest.get(name, float("inf")):
                        cheapest[name] = tree.rows[child]
                        beliefs[name] = [tree.up[child], *down[child]]
    return [contract(beliefs[name], [name]) for name in names]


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
    summed = []
    for group in components([factor.vars for factor in factors], names):
        inputs = [factors[i] for i in group]
        kept = [name for name in _names(inputs) if name in names]
        summed.append(
            contract(inputs, kept) if len(group) > 1 else algebra.project(inputs[0], kept)
        )
    hidden = [node for node in summed if len(node.children) > 1]
    done = dict(zip(hidden, computed(runner, hidden), strict=True))
    tree = Tree(runner, [done.get(node, node) for node in summed], "max")
    messages = [tree.up[clique] for clique in tree.cliques]
    held = dict(zip(messages, computed(runner, messages), strict=True))
    best: dict[str, Any] = {}
    for clique, inputs, own in tree.descent():
        if own or not tree.up[clique].vars:
            options = contract([sliced(held.get(node, node), best) for node in inputs], own)
            order = [(PVAL, True), *((name, False) for name in own)]
            (top,) = runner.fetch([Output(algebra.normalize(options, (), impossible), order, 1)])
            best.update(zip(own, (column[0].as_py() for column in top.columns), strict=False))
    return best
