"""The level of a float variable that is zero but for rounding, as arange(-1, 1, 0.1) makes it.

No digit of such a level agrees with 0, so only the other levels can tell it from a small number.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

import pyarrow as pa

from duckpot.engines.database import Database
from duckpot.nodes import Filter, Map, Node, Source
from duckpot.sqltext import column_name, literal, quote
from duckpot.tables import Memory, Relation, Table
from duckpot.terms import LARGEST_TOLERANCE, RELATIVE_TOLERANCE, Declared, Ref

_RESIDUE_BITS = 20  # that are left, at most, when all the others cancel
_BLURS: WeakKeyDictionary[Table, dict[str, float]] = WeakKeyDictionary()


def blur_of(array: pa.Array | pa.ChunkedArray) -> float:
    """The size of that level among these labels, or 0 if there is none."""
    if array.type != pa.float64():
        return 0.0
    labels = array.drop_null().to_numpy()
    sizes = abs(labels)
    largest = sizes.max(initial=0.0, where=sizes < math.inf)
    small = sizes[sizes <= largest * LARGEST_TOLERANCE]
    if not (len(small) and small.min() == small.max() <= largest * RELATIVE_TOLERANCE):
        return 0.0
    size = float(small[0])
    # Among numbers of one sign it may well be a p-value, unless it is what a subtraction leaves.
    is_between = (labels < -size).any() and (labels > size).any()
    is_noise = is_between or (math.frexp(size)[0] * 2**_RESIDUE_BITS).is_integer()
    return size if is_noise and size <= LARGEST_TOLERANCE else 0.0


def compared_with_zero(order: Sequence[Node]) -> set[str]:
    """The variables that a plan compares with 0, under all the names that they have in it."""
    names: set[str] = set()
    for node in reversed(order):
        if isinstance(node, Source | Filter):
            names.update(*(term.names for term in node.conditions if term.meets_zero))
        elif isinstance(node, Map):
            for name, term in node.columns:
                if term.meets_zero or isinstance(term, Ref | Declared) and name in names:
                    names |= term.names
    return names


def with_zeros(db: Database, table: Table, names: Iterable[str]) -> Table:
    """The table, knowing that level of these variables. Each takes one look at its column."""
    blurred = {}
    for name in names if isinstance(table, Memory | Relation) and not table.points else ():
        if (var := table.vars.get(name)) and var.type == "DOUBLE" and not (var.blur or var.clipped):
            known = _BLURS.setdefault(table, {})
            if name not in known:
                known[name] = blur_of(_extremes(db, table, name))
            if known[name]:
                blurred[name] = var._replace(blur=known[name])
    if not blurred:
        return table
    version = table.version and (table.version, frozenset(blurred))
    return replace(table, vars=table.vars | blurred, version=version)


def _extremes(db: Database, table: Table, name: str) -> pa.ChunkedArray:
    """Labels that give `blur_of` the same answer as the whole column."""
    if isinstance(table, Memory):
        return table.data[column_name(name)]
    assert isinstance(table, Relation)
    x, rows = quote(name), f"FROM {table.sql} WHERE"
    # This ends at the first true zero, and Parquet's statistics settle it for positive numbers.
    near = f"{x} BETWEEN -{literal(LARGEST_TOLERANCE)} AND {literal(LARGEST_TOLERANCE)}"
    ends = db.fetch(f"SELECT abs({x}) {rows} {near} LIMIT 1").column(0).to_pylist()
    if any(ends):
        others = f"{rows} abs({x}) <> {literal(ends[0])} AND isfinite({x})"
        found = db.fetch(f"SELECT arg_min({x}, abs({x})), min({x}), max({x}) {others}")
        ends += [end[0].as_py() for end in found.columns]
    return pa.chunked_array([ends], pa.float64())
