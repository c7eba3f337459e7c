"""From what a user asks to read to a table: files, database tables and queries."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

import pyarrow as pa

from duckpot.engines.database import Database, Scannable
from duckpot.engines.files import Files, Listing, PathLike, Patterns, format_of
from duckpot.engines.request import Request
from duckpot.errors import BAD_WEIGHT, EngineError, InputError, listed
from duckpot.sqltext import UNNAMED, column_name, fail, literal, quote
from duckpot.tables import Relation, Table
from duckpot.variables import Var, schema


def open_files(
    db: Database,
    source: PathLike | Sequence[PathLike],
    file_format: str | None,
    request: Request,
    options: Mapping[str, Any],
) -> Table:
    """Files of one format, which their extensions give unless it is stated."""
    patterns = db.patterns(Patterns.of(source, file_format))
    if file_format is None:
        file_format = _format(patterns)
        patterns = patterns._replace(format=file_format)
    label = patterns.label
    if options and file_format != "csv":
        raise InputError(f"{label} is not CSV, so these options do not apply: {listed(options)}.")
    if file_format == "parquet":
        return Files.of(patterns, lambda now: relation(db.parquet(now), request, label), request)

    from duckpot.engines import text

    known = [field.name for field in fields(text.CsvOptions)]
    if unknown := options.keys() - set(known):
        raise InputError(f"There is no option {min(unknown)!r}. CSV has: {listed(known)}.")
    csv = text.CsvOptions(**options) if file_format == "csv" else None

    reader = text.CsvReader
    if db.distributed:
        from duckpot.engines.spark.delimited import SparkCsvReader

        if csv is None:
            raise EngineError(
                f"{label} is JSON Lines, which duckpot does not read on Spark. Read it with "
                "spark.read.json() and a schema, and pass the DataFrame."
            )
        reader = SparkCsvReader

    def open_text(now: Listing) -> Table:
        if csv is None:
            return text.open_jsonl(db, now, request, label)
        return text.open_csv(db, now, request, label, csv, reader)

    return Files.of(patterns, open_text, (request, file_format, csv))


def _format(patterns: Patterns) -> str:
    formats = {format_of(path): path for path in patterns.listing().paths}
    if None in formats:
        raise InputError(
            f"The extension of {formats[None]} names no format that duckpot reads (CSV, Parquet, "
            "JSON Lines). If it is one of them, use read_csv() or read_parquet()."
        )
    if len(formats) > 1:
        raise InputError(
            f"These files have different formats: {listed(formats.values())}. "
            "Read each format with its own glob, and add the Pots."
        )
    return str(next(iter(formats)))


@dataclass(eq=False, repr=False, kw_only=True)
class _Changing(Table):
    """A table in a database. It has no version, so its counts are never cached."""

    describe: Callable[[], Table]

    def current(self) -> Table:
        return self.describe()


def open_changing(describe: Callable[[], Scannable], request: Request, label: str) -> Table:
    """A table, a view or a query, which is described again for every output."""

    def now() -> Table:
        return relation(describe(), request, label)

    first = now()
    return _Changing(label=label, vars=first.vars, exact=first.exact, describe=now)


def relation(found: Scannable, request: Request, label: str) -> Relation:
    """Typed columns as a table, with every weight checked as it is read."""
    if UNNAMED in found.columns:  # as `to_parquet` and `to_table` store the empty name
        found.columns = {"" if name == UNNAMED else name: to for name, to in found.columns.items()}
    columns = request.match(list(found.columns), label)
    variables, computed = [], {}
    for name, column in columns.vars.items():
        var = Var(name, found.columns[column].strip('"'), found.levels.get(column))
        variables.append(var)
        value = found.computed.get(column, quote(column))
        if var.kind == "float":
            value = f"CASE WHEN NOT isnan({value}) THEN {value} END"
        if value != quote(name):
            computed[name] = value
    kinds = {Var(name, found.columns[column]).kind for name, column in columns.weights.items()}
    exact = kinds <= {"integer", "boolean"}
    for name, column in columns.weights.items():
        value = found.computed.get(column, quote(column))
        computed[name] = _checked_weight(value, exact, f"{column!r} of {label}")
    stored = columns.vars | columns.weights

    def batches(names: Sequence[str], parts: int) -> list[Iterator[list[pa.Array]]]:
        assert found.batches
        return found.batches([column_name(stored[name]) for name in names], parts)

    return Relation(
        label=label,
        vars=schema([*variables, *filter(None, [columns.spread])]),
        weights=tuple(columns.weights),
        spread=request.spread,
        exact=exact,
        rows=found.rows,
        distinct=dict(found.distinct),
        sample=found.sample,
        batches=batches if found.batches else None,
        sql=found.sql,
        keeps=found.keeps,
        computed=computed,
    )


def _checked_weight(value: str, exact: bool, place: str) -> str:
    number = f"TRY_CAST({value} AS {'BIGINT' if exact else 'DOUBLE'})"
    valid = f"{number} >= 0" + ("" if exact else f" AND isfinite({number})")
    invalid = fail(InputError, BAD_WEIGHT, literal(place), value)
    return f"CASE WHEN {valid} THEN {number} ELSE {invalid} END"
