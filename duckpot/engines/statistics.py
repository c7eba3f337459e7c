"""How many levels a table's variables have: counted in memory, else estimated from a sample."""

from __future__ import annotations

import math
from collections.abc import Iterable

import numpy as np
import pyarrow as pa

from duckpot import coded
from duckpot.engines.database import Database, TextTable
from duckpot.sqltext import column_name, quote
from duckpot.tables import Memory, Relation, Table

_HEAD = 16_384
_COUNTED = 200_000  # rows of an in-memory table up to which its levels are counted exactly
_MOST_SAMPLED = 1000  # levels of a variable that are remembered


def measure(db: Database, table: Table, names: Iterable[str]) -> None:
    """Fill in the table's `distinct` and `sampled` for these variables."""
    if table.spread:
        table.distinct[table.spread] = len(table.weights)
    lacking = [name for name in dict.fromkeys(names) if name not in table.distinct]
    if not lacking or table.rows is None:
        return
    if isinstance(table, Memory):
        head = table.data.select([column_name(name) for name in lacking])
        head = head if head.num_rows <= _COUNTED else head.slice(0, _HEAD)
    elif isinstance(table, TextTable):
        head = table.head(db, lacking, _HEAD)
    else:
        assert isinstance(table, Relation)
        head = table.sample(lacking, _HEAD) if table.sample else None
        if head is None:
            columns = ", ".join(table.computed.get(name, quote(name)) for name in lacking)
            head = db.fetch(f"SELECT {columns} FROM {table.sql} LIMIT {_HEAD}")
    whole = head.num_rows >= table.rows or isinstance(table, TextTable) and head.num_rows < _HEAD
    for name, column in zip(lacking, head.columns, strict=True):
        if pa.types.is_nested(column.type) or isinstance(column.type, pa.BaseExtensionType):
            table.distinct[name] = table.rows
        elif whole or not head.num_rows:
            table.distinct[name] = max(1, len(column.unique()))
        else:
            _extrapolate(table, name, column, table.rows)


def _extrapolate(table: Table, name: str, head: pa.ChunkedArray, rows: float) -> None:
    labels = coded.factorized(head)
    codes = np.from_dlpack(labels.indices)  # to_numpy() would import pandas, which takes 50 MB
    counts = np.bincount(codes)
    seen, once, twice = len(counts), int((counts == 1).sum()), int((counts == 2).sum())
    if (codes[1:] != codes[:-1]).sum() < 2 * seen and once < seen / 2:
        # Levels come in long runs, as in a sorted file. The truth is between these levels and as
        # many for every such sample, so the geometric mean is wrong by the least.
        table.distinct[name] = seen * math.sqrt(rows / len(head))
        return
    table.distinct[name] = min(rows, seen + once * (once - 1) / (2 * (twice + 1)))  # Chao, 1984
    if not once and seen <= _MOST_SAMPLED and head.null_count < len(head):
        table.sampled[name] = labels.dictionary.drop_null().to_pylist()
