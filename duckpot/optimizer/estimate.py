"""Row and level counts for every node, from the statistics of its tables."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from duckpot.hypergraph import Shape, contracted_rows
from duckpot.nodes import Combine, Contract, Filter, Map, Node, Source, walk
from duckpot.tables import Table
from duckpot.terms import Cases, OneOf, Ref, Term

_UNKNOWN_ROWS = 1e6
_UNKNOWN_LEVELS = 100.0
_UNKNOWN_SHARE = 0.5  # of the rows that pass a condition
_STREAMED = 100.0  # rows that pass through a join, for the cost of one that is stored


class Estimate(NamedTuple):
    """The rows of a table, and the levels of each variable."""

    rows: float
    sizes: dict[str, float]

    @property
    def shape(self) -> Shape:
        """The table as the planner of products sees it."""
        return Shape(frozenset(self.sizes), self.rows)

    def summed_to(self, names: Iterable[str]) -> Estimate:
        """The estimate for a projection."""
        sizes = {name: max(1.0, min(self.sizes[name], self.rows)) for name in names}
        return Estimate(min(self.rows, math.prod(sizes.values(), start=1.0)), sizes)

    def filtered(self, conditions: Iterable[Term]) -> Estimate:
        """The estimate for the rows that meet the conditions."""
        rows, sizes = self.rows, dict(self.sizes)
        for term in conditions:
            if isinstance(term, OneOf) and not term.negated:
                left = max(1.0, min(len(term.values), sizes[term.name]))
                rows *= left / max(1.0, sizes[term.name])
                sizes[term.name] = left
            else:
                rows *= _UNKNOWN_SHARE
        return Estimate(max(1.0, rows), sizes)


def of_table(table: Table) -> Estimate:
    """The estimate for a table's own rows."""
    rows = _UNKNOWN_ROWS if table.rows is None else table.rows
    return Estimate(rows, {name: table.distinct.get(name, _UNKNOWN_LEVELS) for name in table.vars})


def joint_sizes(estimates: Sequence[Estimate]) -> dict[str, float]:
    """The levels of each variable in any of the tables."""
    sizes: dict[str, float] = {}
    for estimate in estimates:
        for name, size in estimate.sizes.items():
            sizes[name] = max(size, sizes.get(name, 1.0))
    return sizes


class Estimates:
    """Estimates, each worked out once: `estimates[node]`."""

    def __init__(self) -> None:
        self._known: dict[Node, Estimate] = {}

    def __getitem__(self, node: Node) -> Estimate:
        known = self._known
        if node not in known:
            for each in walk([node], stop=known.__contains__):
                if each not in known:
                    known[each] = _estimate(each, [known[child] for child in each.children])
        return known[node]


def largest_product(roots: Sequence[Node], order: Sequence[Node]) -> float:
    """The rows of the largest product in a plan, discounted where they only stream past."""
    estimates, largest = Estimates(), 0.0
    products = [node for node in order if isinstance(node, Contract) and len(node.factors) > 1]
    joined_on = {factor for node in products for factor in node.factors}.difference(roots)
    for node in products:
        known = [estimates[factor] for factor in node.factors]
        sizes = joint_sizes(known)
        joined = contracted_rows([each.shape for each in known], sizes, frozenset(sizes))
        streams = node in joined_on and len(node.keep) == len(sizes)
        largest = max(largest, joined / _STREAMED, 0 if streams else estimates[node].rows)
    return largest


def _estimate(node: Node, children: list[Estimate]) -> Estimate:
    match node:
        case Source():
            whole = of_table(node.table).filtered(node.conditions)
        case Filter():
            whole = children[0].filtered(node.conditions)
        case Contract(factors=[_, _, *_]):
            sizes = joint_sizes(children)
            shapes = [child.shape for child in children]
            rows = contracted_rows(shapes, sizes, frozenset(node.keep))
            for child in children:  # a join keeps only the levels that every factor has
                sizes.update({name: min(size, sizes[name]) for name, size in child.sizes.items()})
            whole = Estimate(rows, sizes)
        case Combine(op="+" | "-"):
            whole = Estimate(sum(child.rows for child in children), joint_sizes(children))
        case Map():
            sizes = {name: _levels(term, children[0]) for name, term in node.columns}
            rows = children[0].rows
            if node.shape == "aggregate":
                groups = (term.name for _, term in node.columns if isinstance(term, Ref))
                rows = children[0].summed_to(groups).rows
            whole = Estimate(rows, sizes)
        case _:
            whole = children[0]
    return whole.summed_to(node.vars)


def _levels(term: Term, child: Estimate) -> float:
    if isinstance(term, Cases) and term.otherwise == "fail":
        return len(term.branches)
    return child.summed_to(term.names).rows if term.names else child.rows
