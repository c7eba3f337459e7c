"""Slices, sums and shares of one table that is already in memory, computed without a statement."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from weakref import WeakKeyDictionary

import numpy as np
import pyarrow as pa

from duckpot import coded
from duckpot.compiler import Order
from duckpot.compiler.arithmetic import at_risk
from duckpot.nodes import Contract, Filter, Node, Normalize, Source
from duckpot.tables import Memory
from duckpot.terms import OneOf, Term, Vars
from duckpot.variables import PVAL

_MOST_ROWS = 2**22  # the database reads a longer table quicker than it is coded
_MOST_STEPS = 6

Labels = dict[str, pa.Array]


class Marginals:
    """Each column is coded once, however many questions read it, and forgotten with its table."""

    def __init__(self) -> None:
        self._coded: WeakKeyDictionary[Memory, tuple[coded.Coded, Labels]] = WeakKeyDictionary()

    def of(self, root: Node, names: Sequence[str], order: Order) -> pa.Table | None:
        """The cells of `root` sorted by `names`, or None if that is work for the database."""
        steps = [root]
        while _is_plain(steps[-1]) and steps[-1].children and len(steps) < _MOST_STEPS:
            steps.append(steps[-1].children[0])
        source = steps[-1]
        if not (isinstance(source, Source) and _is_plain(source)):
            return None
        table = source.table
        read = dict.fromkeys([*source.keep, *(n for t in source.conditions for n in t.names)])
        if not isinstance(table, Memory) or table.data.num_rows > _MOST_ROWS:
            return None
        if not coded.is_codable(table, read) or list(order) != [(name, False) for name in names]:
            return None
        cells, labels = self._encoded(table, read)
        for step in reversed(steps):
            if isinstance(step, Normalize):
                if step.if_empty and not cells.pvals.any():
                    return None  # the statement raises the error
                cells = cells.shares(step.given)
            elif isinstance(step, Source | Filter):
                cells = _meeting(cells, labels, step.conditions, table.vars)
            if isinstance(step, Source | Contract):
                cells = cells.sum_to(list(dict.fromkeys([*names, *step.vars])))
        data = coded.decode(cells, labels, names)
        return data.set_column(len(names), PVAL, data[PVAL].cast("int64")) if root.exact else data

    def _encoded(self, table: Memory, names: Iterable[str]) -> tuple[coded.Coded, Labels]:
        known, labels = self._coded.get(table) or coded.encode(table, ())
        if lacking := [name for name in names if name not in labels]:
            more, more_labels = coded.encode(table, lacking)
            known = more._replace(
                codes={**known.codes, **more.codes}, sizes={**known.sizes, **more.sizes}
            )
            labels = labels | more_labels
        self._coded[table] = known, labels
        return known._replace(codes={name: known.codes[name] for name in names}), labels


def _is_plain(node: Node) -> bool:
    match node:
        case Source() | Filter():
            variables = node.table.vars if isinstance(node, Source) else node.vars
            return all(
                isinstance(t, OneOf) and t.labels(variables) is not None for t in node.conditions
            )
        case Normalize():
            return not at_risk(node)
    return isinstance(node, Contract) and len(node.factors) == 1 and node.op == "sum"


def _meeting(
    cells: coded.Coded, labels: Mapping[str, pa.Array], conditions: Iterable[Term], variables: Vars
) -> coded.Coded:
    for term in conditions:
        assert isinstance(term, OneOf)
        wanted = term.labels(variables) or ()
        meets = coded.among(labels[term.name], wanted)
        cells = cells.take(np.flatnonzero(meets[cells.codes[term.name]]))
    return cells
