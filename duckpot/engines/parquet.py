"""Describing Parquet files for DuckDB."""

from __future__ import annotations

import itertools
import json
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa

from duckpot.engines.database import Scannable
from duckpot.engines.files import Listing, path_list
from duckpot.errors import InputError
from duckpot.sqltext import literal
from duckpot.tables import BATCH_ROWS
from duckpot.variables import Var, type_of

_LEVELS = "duckpot_levels"
_PLACES = 4  # row groups, spread over the files, from which levels are estimated
_KEPT_CHUNKS = 2**15  # of columns in the footers that are kept, at about 1 KB each


def describe_parquet(columns: Callable[[str], dict[str, str]], listing: Listing) -> Scannable:
    """The files as one table. A column that some of them lack is missing there."""
    import pyarrow.parquet as pq

    rows, first, alike, levels = 0, None, True, {}
    groups: list[tuple[str, int]] = []
    footers: dict[str, Any] = {}
    for path in listing.paths:
        try:
            with pq.ParquetFile(path) as file:
                rows += file.metadata.num_rows
                groups += [(path, group) for group in range(file.metadata.num_row_groups)]
                if not footers or len(groups) * file.metadata.num_columns <= _KEPT_CHUNKS:
                    footers[path] = file.metadata
                if first is None:
                    first, levels = file.metadata.schema, declared_levels(file)
                    names = file.schema_arrow.names
                alike = alike and file.metadata.schema.equals(first)
        except (OSError, ValueError, pa.ArrowException) as error:
            raise InputError(f"Cannot read {path} as Parquet: {error}") from None
    # Without union_by_name, later files are cast to the first one's types, and 0.4 becomes 0.
    # It reads every footer once more, so it is used only where the files differ.
    options = "hive_partitioning = false" + ("" if alike else ", union_by_name = true")
    sql = f"read_parquet({path_list(listing.paths)}, {options})"
    found = Scannable(sql, columns(sql), rows, levels=levels)
    if {"DOUBLE", "FLOAT"}.intersection(found.columns.values()):
        found.sql = sql[:-1] + ", can_have_nan = true)"  # else statistics hide NaN from checks
    alike = alike and list(found.columns) == names  # DuckDB renames columns that collide
    if alike and groups:
        places = sorted({i * (len(groups) - 1) // (_PLACES - 1) for i in range(_PLACES)})
        found.sample = partial(_sample, [groups[i] for i in places])
    stored = {name.lower() for name in found.columns}
    folders = {}
    for key, values in listing.partitions.items():
        if key.lower() not in stored:
            if "file_index" in stored:
                raise InputError(f"A column named file_index hides the folders named {key}=.")
            found.columns[key] = "VARCHAR" if type_of(values) != "BIGINT" else "BIGINT"
            folders[key] = dict(zip(listing.paths, values, strict=True))
            found.distinct[key] = len(set(values))
            by_file = f"[{', '.join(map(literal, values))}][CAST(file_index AS BIGINT) + 1]"
            found.computed[key] = f"CAST({by_file} AS {found.columns[key]})"
    if alike and rows:
        texts = {name for name, sql_type in found.columns.items() if sql_type == "VARCHAR"}
        found.batches = partial(_batches, groups, footers, folders, texts)
    return found


def _batches(
    groups: Sequence[tuple[str, int]],
    footers: Mapping[str, Any],
    folders: Mapping[str, Mapping[str, Any]],
    texts: Collection[str],
    names: Sequence[str],
    parts: int,
) -> list[Iterator[list[pa.Array]]]:
    """Iterators that take the row groups in turns. Text keeps its dictionaries."""
    import pyarrow.parquet as pq

    stored = [name for name in dict.fromkeys(names) if name not in folders]
    options = {"read_dictionary": [name for name in stored if name in texts], "pre_buffer": False}
    waiting = iter(groups)

    def read() -> Iterator[list[pa.Array]]:
        for path, own in itertools.groupby(waiting, key=lambda group: group[0]):
            footer = footers.get(path)
            with pq.ParquetFile(path, metadata=footer, buffer_size=2**20, **options) as file:
                for _, group in own:
                    for batch in file.iter_batches(BATCH_ROWS, [group], stored, False):
                        yield [
                            _repeated(folders[n][path], len(batch)) if n in folders else batch[n]
                            for n in names
                        ]

    return [read() for _ in range(min(parts, len(groups)))]


def _repeated(label: Any, rows: int) -> pa.Array:
    return pa.DictionaryArray.from_arrays(np.zeros(rows, np.int8), [label], safe=False)


def _sample(groups: Sequence[tuple[str, int]], names: Sequence[str], rows: int) -> pa.Table | None:
    """Rows from the starts of these row groups, or None where it takes DuckDB to read them."""
    import pyarrow.parquet as pq

    batches: list[pa.RecordBatch] = []
    try:
        for path, own in itertools.groupby(groups, key=lambda group: group[0]):
            with pq.ParquetFile(path, pre_buffer=False, buffer_size=2**16) as file:
                for _, group in own:
                    parts = file.iter_batches(rows // len(groups), [group], names, False)
                    batches += itertools.islice(parts, 1)
        return pa.Table.from_batches(batches).select(names)
    except (OSError, KeyError, ValueError, pa.ArrowException):
        return None


def levels_metadata(variables: Iterable[Var]) -> dict[str, str]:
    """What stores declared levels, which a database writes as plain labels."""
    simple = (var for var in variables if var.kind in ("text", "integer", "float", "boolean"))
    levels = {var.name: var.levels for var in simple if var.levels}
    return {_LEVELS: json.dumps(levels)} if levels else {}


def declared_levels(file: Any) -> dict[str, tuple[Any, ...]]:
    """The levels that `levels_metadata` stored, or those of ordered categoricals."""
    if stored := (file.metadata.metadata or {}).get(_LEVELS.encode()):
        return {name: tuple(levels) for name, levels in json.loads(stored).items()}
    fields = file.schema_arrow
    names = [f.name for f in fields if pa.types.is_dictionary(f.type) and f.type.ordered]
    batch = next(file.iter_batches(1, columns=names), None) if names else None
    return {name: tuple(batch[name].dictionary.to_pylist()) for name in names} if batch else {}
