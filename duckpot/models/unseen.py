"""Finding whether an answer depends on a setting of parents for which a table has no row.

Such rows are filled with the uniform distribution. An answer depends on one if some assignment
that uses it is possible, which a product of ones that doubles at each absent row reveals.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from duckpot import algebra
from duckpot.engines.runner import Output
from duckpot.models import junction
from duckpot.models.cells import Cells, Domain
from duckpot.models.conditional import Conditional
from duckpot.models.question import Question, contract
from duckpot.nodes import Node, Weight
from duckpot.terms import Formula
from duckpot.variables import plain

_POSSIBLE = Weight(
    Formula("CASE WHEN pval > 0 THEN 1e0 ELSE 0e0 END"),
    Formula("CASE WHEN pval IS NOT NULL THEN 0e0 END"),
    magnitude=0,
)
_DOUBLED = Weight(
    Formula("CASE WHEN pval > 1.5 THEN 1e0 ELSE 0e0 END"),
    Formula("CASE WHEN pval > 0.4 THEN 0e0 END"),
    magnitude=0,
)


def possible(node: Node) -> Node:
    """1 in each cell that is above zero, however small."""
    return algebra.reweigh(node, _POSSIBLE)


def penalty(table: Conditional) -> Node:
    """2 where the table's flag marks an absent row, and otherwise 1."""
    flag = Domain.of(table.completion.flag, [False, True])
    return Cells.dense([flag], np.array([1.0, 2.0])).node()


def penalized(factors: Sequence[Node], tables: Sequence[Conditional]) -> list[Node]:
    """1 wherever the factors allow an assignment, with the flags of the tables."""
    return [*map(possible, factors), *(table.completion.marker for table in tables)]


def affected(factors: Sequence[Node], keep: Sequence[str]) -> Node:
    """1 for each setting of `keep` that some assignment with a penalty extends, else 0."""
    return algebra.reweigh(contract(factors, keep, "max"), _DOUBLED)


def refuse_unseen(question: Question) -> None:
    """Raise if the answer depends on an absent row, and name the first."""
    tables = [table for table in question.tables if table.partial]
    if not tables:
        return
    factors = [*penalized(question.factors, tables), *map(penalty, tables)]
    factors = replace(question, factors=factors).sliced()
    (found,) = question.runner.fetch([Output(affected(factors, []))])
    if not any(found.column(0).to_pylist()):
        return
    names = {name for factor in factors for name in factor.vars}
    worst = question.values | junction.best_assignment(question.runner, factors, names, "")
    table = next(table for table in tables if worst[table.completion.flag])
    levels = [domain.find(plain(worst[domain.var.name])) for domain in table.cells.domains[:-1]]
    raise table.undefined(np.array(levels))
