"""Running one count query, and keeping results: small ones in Arrow, large ones in the database."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import replace
from typing import Any

import pyarrow as pa

from duckpot.compiler import Statement
from duckpot.engines.database import Database, Held, TextTable
from duckpot.errors import InputError
from duckpot.nodes import Node, Source, intern, moved
from duckpot.sqltext import column_name, literal, quote
from duckpot.tables import Memory, Relation, Table
from duckpot.terms import Formula
from duckpot.variables import PVAL

MOST_IN_MEMORY = 1_000_000  # cells of a count table that moves to Arrow
_INTEGERS = {"SMALLINT": pa.int16(), "INTEGER": pa.int32(), "BIGINT": pa.int64()}
_WORTH_CODING = 300_000  # rows


def _facts(node: Node, names: Sequence[str], log: bool) -> dict[str, Any]:
    variables = {name: node.vars[name] for name in names}
    return {"vars": variables, "weights": (PVAL,), "exact": node.exact, "unique": True, "log": log}


def in_memory(node: Node, names: Sequence[str], data: pa.Table, log: bool = False) -> Memory:
    """The computed cells of a node, as an Arrow table with the columns `names` and `pval`."""
    facts = _facts(node, names, log)
    for name, column in zip(names, data.columns, strict=False):
        facts["vars"][name] = node.vars[name]._replace(complete=not column.null_count)
    return Memory(label=f"a table of {data.num_rows:,} rows", data=data, **facts)


def in_database(node: Node, names: Sequence[str], held: Held, log: bool = False) -> Relation:
    """The computed cells of a node, as a temporary table."""
    facts = _facts(node, names, log)
    for name in held.complete.intersection(names):
        facts["vars"][name] = node.vars[name]._replace(complete=True)
    return Relation(
        label=f"a held table of {held.rows:,} rows",
        sql=held.name,
        keeps=held,
        rows=held.rows,
        version=object(),
        magnitude=node.magnitude if node.measured else None,
        **facts,
    )


def count(db: Database, source: Source) -> Table:
    """Compute a source, which has no conditions if it is text, with one scan."""
    table, names = source.table, source.keep
    if isinstance(table, TextTable):
        counted = table.count(db, names)
        source = intern(Source(counted, names))
        held = counted.keeps
        assert isinstance(held, Held)
    else:
        if (data := _coded_counts(db, source)) is not None:
            return in_memory(source, names, data, table.log)
        held = _hold(db, source)
    if held.rows > MOST_IN_MEMORY:
        return in_database(source, names, held, table.log)
    columns = ", ".join([*map(quote, names), PVAL])
    return in_memory(source, names, db.fetch(f"SELECT {columns} FROM {held.name}"), table.log)


def _hold(db: Database, source: Source) -> Held:
    statement = Statement(source)
    with db.counting_codes() if (source.table.rows or 0) >= _WORTH_CODING else nullcontext():
        return db.hold(statement.sql(as_stored=True), statement.inputs)


def _enum(table: Table, name: str, *more: str) -> str | None:
    """The ENUM type of a text variable whose levels the sample seems to have."""
    levels = table.sampled.get(name) if table.vars[name].kind == "text" else None
    if not levels or any("\0" in level for level in levels):
        return None
    return f"ENUM({', '.join(map(literal, [*levels, *more]))})"


def records(db: Database, source: Source, budget: float) -> Memory | None:
    """The rows of a source in memory, with one byte for most labels, if they fit the budget."""
    table = source.table
    narrow = {name: enum for name in source.keep if (enum := _enum(table, name))}
    for name, var in source.vars.items():
        if var.type in _INTEGERS and all(0 <= x < 256 for x in table.sampled.get(name, [-1])):
            narrow[name] = "UTINYINT"
    width = 16 + sum(2 if name in narrow else 32 for name in source.keep)
    if db.distributed or table.log or table.rows is None or table.rows * width > budget:
        return None
    statement = Statement(source, raw=[source])
    casts = (f"CAST({quote(n)} AS {narrow[n]})" if n in narrow else quote(n) for n in source.keep)
    weight = f"CAST({PVAL} AS {'BIGINT' if source.exact else 'DOUBLE'})"
    sql = f"SELECT {', '.join([*casts, weight])} FROM ({statement.sql(as_stored=True)})"
    try:
        *columns, pvals = db.fetch(sql, statement.inputs).combine_chunks().columns
    except InputError:
        return None  # a level that the sample lacks; a fault in the data shows again when counting
    for i, var in enumerate(source.vars.values()):
        if narrow.get(var.name) == "UTINYINT":
            levels = pa.array(range(256), _INTEGERS[str(var.type)])
            columns[i] = pa.DictionaryArray.from_arrays(columns[i].combine_chunks(), levels)
    data = pa.table([*columns, pvals], [*map(column_name, source.keep), PVAL])
    found = in_memory(source, source.keep, data)
    found.unique, found.distinct = False, dict(table.distinct)
    return found


def _coded_counts(db: Database, source: Source) -> pa.Table | None:
    """Count with text cast to ENUMs of the levels seen in the table's head, if that pays.

    DuckDB casts each Parquet dictionary rather than each row, and then counts into an array
    rather than a hash table. A level that the head lacks becomes NULL, so rows with a NULL are
    counted again, as text.
    """
    table = source.table
    tested = {name for term in source.conditions for name in term.names}
    missing = secrets.token_hex(8)  # a label for the missing level
    enums = {name: enum for name in source.keep if (enum := _enum(table, name, missing))}
    coded = [name for name in enums if name not in tested]
    if db.distributed or not coded or (table.rows or 0) < _WORTH_CODING:
        return None

    def code(name: str, value: str) -> str:
        return f"TRY_CAST(COALESCE({value}, {literal(missing)}) AS {enums[name]})"

    casts = {name: code(name, table.computed.get(name, quote(name))) for name in coded}
    held = _hold(db, moved(source, replace(table, computed=table.computed | casts)))
    if held.rows > MOST_IN_MEMORY:
        return None
    labels = (
        f"NULLIF(CAST({quote(n)} AS VARCHAR), {literal(missing)}) AS {quote(n)}" for n in coded
    )
    known = " AND ".join(f"{quote(name)} IS NOT NULL" for name in coded)
    counted = f"SELECT * REPLACE ({', '.join(labels)}) FROM {held.name} WHERE {known}"
    if (data := db.fetch(counted)).num_rows == held.rows:
        return data
    uncoded = Formula(
        " OR ".join(f"{code(name, quote(name))} IS NULL" for name in coded), tuple(coded)
    )
    rest = _hold(db, intern(replace(source, conditions=source.conditions | {uncoded})))
    if held.rows + rest.rows > MOST_IN_MEMORY:
        return None
    return db.fetch(f"SELECT * FROM {rest.name} UNION ALL {counted}")
