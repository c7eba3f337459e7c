"""Results that leave the engine as files, tables or streams."""

from __future__ import annotations

import secrets
import weakref
from collections.abc import Iterator
from pathlib import Path

import pyarrow as pa

from duckpot.compiler import Statement
from duckpot.engines.files import PathLike, replacing
from duckpot.engines.parquet import levels_metadata
from duckpot.engines.runner import Output, Runner
from duckpot.nodes import Node
from duckpot.sqltext import literal


def write_parquet(runner: Runner, output: Output, path: PathLike) -> None:
    """Stream the result into a Parquet file, which appears only when it is whole."""

    def write(output: Output, last: Statement) -> None:
        sql, levels = output.sql(last, lasting=True), levels_metadata(last.root.vars.values())
        runner.db.copy(sql, last.inputs, partial, "FORMAT parquet", levels)

    with runner.db.replacing(path) as partial:
        runner.run([output], write)


def write_csv(runner: Runner, output: Output, path: PathLike) -> None:
    """The same for CSV. The result is held first, as its labels decide how each is written."""
    from duckpot.engines.text import csv_copy

    def write(output: Output, last: Statement) -> None:
        held = runner.db.gather(Output(output.node).sql(last, lasting=True), last.inputs)
        variables = [last.root.vars[name] for name in output.node.vars]
        sql, options = csv_copy(runner.db, held.name, variables)
        delimiter = "\t" if ".tsv" in Path(path).suffixes[-2:] else ","
        options += f", DELIMITER {literal(delimiter)}"
        if keys := last.sort_keys(output.order, f"{held.name}."):
            sql += f" ORDER BY {', '.join(keys)}"
        runner.db.copy(sql, None, partial, options)

    with replacing(path) as partial:
        runner.run([output], write)


def write_table(runner: Runner, node: Node, name: str, replace: bool) -> None:
    """Store the result as a table of the engine's database."""

    def write(output: Output, last: Statement) -> None:
        runner.db.create_table(output.sql(last, lasting=True), last.inputs, name, replace)

    runner.run([Output(node)], write)


def stream(runner: Runner, output: Output, batch_rows: int) -> pa.RecordBatchReader:
    """The result in batches.

    It passes through a private file, since an open result would block the connection for every
    other question until it has been read to its end.
    """
    import pyarrow.parquet as pq

    path = runner.db.scratch() / f"{secrets.token_hex(8)}.parquet"
    write_parquet(runner, output, path)
    file = pq.ParquetFile(path, pre_buffer=False)
    weakref.finalize(file, path.unlink, missing_ok=True)

    def batches() -> Iterator[pa.RecordBatch]:
        with file:
            for group in range(file.num_row_groups):
                yield from file.iter_batches(batch_rows, row_groups=[group])

    return pa.RecordBatchReader.from_batches(file.schema_arrow, batches())
