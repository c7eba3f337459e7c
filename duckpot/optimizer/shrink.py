"""Make the in-memory factors of a long product smaller before the database sees them.

Evidence is applied, levels that some factor lacks are removed from all, a summed variable with one
level left is dropped, and the other summed variables become small integers, which join and group
several times faster than text. Beside a large factor the kept variables are numbered too, and get
their labels back after the product. No pval is computed here.
"""

from __future__ import annotations

import weakref
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from duckpot import coded, reshape
from duckpot.nodes import Contract, Node, Source, intern, rewrite
from duckpot.sqltext import column_name, literal, quote
from duckpot.tables import Memory
from duckpot.terms import Formula, OneOf
from duckpot.variables import PVAL, Var

_FEWEST_FACTORS = 4
_MOST_ROWS = 100_000
_WORTH_DECODING = 5000  # rows of a factor, from which kept variables are numbered too
_MOST_DECODED = 100  # levels of such a variable
_KINDS = ("text", "integer", "boolean")  # whose labels Python compares as SQL does


class _Encoded(NamedTuple):
    labels: dict[str, list[Any]]  # each variable's distinct labels
    codes: NDArray[np.intp]  # for each variable their positions, and last the row numbers
    pvals: NDArray[Any]


_ENCODED: weakref.WeakKeyDictionary[Memory, _Encoded] = weakref.WeakKeyDictionary()


def shrink(roots: Sequence[Node]) -> list[Node]:
    """Replace the small in-memory factors of each long product."""
    return rewrite(roots, _shrunk)


def _shrunk(node: Node) -> Node:
    if not isinstance(node, Contract) or len(node.factors) < _FEWEST_FACTORS or node.exact:
        return node
    factors = [_Factor(each) for each in node.factors if isinstance(each, Source) and _suits(each)]
    if len(factors) < _FEWEST_FACTORS:
        return node
    levels = _agree(factors)
    done = {factor.source for factor in factors}
    others = [each for each in node.factors if each not in done]
    is_large = max(len(factor.pvals) for factor in factors) >= _WORTH_DECODING
    decoded = [n for n in node.keep if is_large and 1 < len(levels.get(n, ())) <= _MOST_DECODED]
    seen = set(node.keep).difference(decoded).union(*(each.vars for each in others))
    numbers = {
        name: {label: i for i, label in enumerate(sorted(labels, key=repr))}
        for name, labels in levels.items()
        if name not in seen
    }
    made = (factor.node(numbers) for factor in factors)
    needed = (*(each for each in made if each is not None), *others)
    if len(needed) < 2:
        return node
    labels = {name: _label(node.vars[name], numbers[name]) for name in decoded if name in numbers}
    product = intern(Contract(needed, node.keep, node.op))
    return reshape.replace(product, labels, "rows") if labels else product


def _label(var: Var, numbers: Mapping[Any, int]) -> Formula:
    """The label that a variable's number stands for."""
    text = f"CAST([{', '.join(map(literal, numbers))}][{quote(var.name)} + 1] AS {var.type})"
    return Formula(text, (var.name,), str(var.type), levels=var.levels)


def _suits(source: Source) -> bool:
    table = source.table
    return (
        isinstance(table, Memory)
        and table.weights == (PVAL,)
        and not table.log
        and table.data.num_rows <= _MOST_ROWS
        and all(var.kind in _KINDS for var in table.vars.values())
        and all(
            isinstance(t, OneOf) and t.labels(table.vars) is not None for t in source.conditions
        )
    )


def _encoded(table: Memory) -> _Encoded:
    if (found := _ENCODED.get(table)) is None:
        labels, codes = {}, []
        for name in table.vars:
            column = coded.factorized(table.data[column_name(name)])
            labels[name] = column.dictionary.to_pylist()
            codes.append(column.indices.to_numpy())
        rows = np.array([*codes, np.arange(table.data.num_rows)], np.intp)
        found = _ENCODED[table] = _Encoded(labels, rows, table.data[PVAL].to_numpy())
    return found


class _Factor:
    """The rows of a source that can still contribute."""

    def __init__(self, source: Source) -> None:
        assert isinstance(source.table, Memory)
        self.source, self.table = source, source.table
        self.labels, self.codes, self.pvals = _encoded(source.table)
        self.present = {name: set(labels) for name, labels in self.labels.items()}
        for term in source.conditions:
            assert isinstance(term, OneOf)
            self.restrict({term.name: term.labels(self.table.vars) or ()})

    def restrict(self, allowed: Mapping[str, Collection[Any]]) -> None:
        """Keep the rows that have these levels."""
        for i, (name, labels) in enumerate(self.labels.items()):
            if name in allowed:
                wanted = np.array([label in allowed[name] for label in labels], bool)
                self.codes = self.codes[:, wanted[self.codes[i]]]
        for row, (name, labels) in zip(self.codes, self.labels.items(), strict=False):
            self.present[name] = {labels[i] for i in np.bincount(row).nonzero()[0].tolist()}

    def node(self, numbers: Mapping[str, Mapping[Any, int]]) -> Node | None:
        """The rows as a source, with some variables numbered. None stands for the constant 1."""
        table, keep, rows = self.table, self.source.keep, self.codes[-1]
        variables, arrays = {}, []
        for codes, (name, labels) in zip(self.codes, self.labels.items(), strict=False):
            if name in keep and name not in numbers:
                variables[name] = table.vars[name]
                arrays.append(table.data[column_name(name)].take(rows))
            elif len(self.present[name]) > 1:
                new = numbers[name] if name in keep else {x: i for i, x in enumerate(labels)}
                sql_type, dtype = coded.number_type(len(new))
                variables[name] = Var(name, sql_type, complete=True)
                arrays.append(np.array([new.get(label, 0) for label in labels], dtype)[codes])
        pvals = self.pvals[rows]
        if not variables and pvals.tolist() == [1]:
            return None
        smaller = Memory(
            label=table.label,
            vars=variables,
            data=pa.Table.from_arrays([*arrays, pvals], [*map(column_name, variables), PVAL]),
            weights=(PVAL,),
            exact=table.exact,
            unique=table.unique,
            magnitude=table.magnitude,
            distinct={name: len(self.present[name]) for name in variables},
            numbered=True,
        )
        return intern(Source(smaller, tuple(name for name in keep if name in variables)))


def _agree(factors: Sequence[_Factor]) -> dict[str, set[Any]]:
    """Remove the rows with a level that another factor lacks, and give the levels that remain."""
    holders = defaultdict(list)
    levels: dict[str, set[Any]] = {}
    for factor in factors:
        for name in factor.source.keep:
            holders[name].append(factor)
            levels[name] = factor.present[name] & levels.get(name, factor.present[name])
    waiting = dict.fromkeys(factors)
    while waiting:
        factor, _ = waiting.popitem()
        names = factor.source.keep
        if more := {n: levels[n] for n in names if len(factor.present[n]) > len(levels[n])}:
            factor.restrict(more)
            for name in names:
                if len(factor.present[name]) < len(levels[name]):
                    levels[name] = factor.present[name]
                    waiting.update(dict.fromkeys(holders[name]))
    return levels
