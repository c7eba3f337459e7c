"""The types of columns, between Spark, Arrow and DuckDB."""

from __future__ import annotations

from typing import Any

import pyarrow as pa
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

from duckpot.errors import EngineError

_NAMES = {  # where DuckDB's name is not Spark's
    "INT": "INTEGER",
    "STRING": "VARCHAR",
    "BINARY": "BLOB",
    "VOID": "NULL",
    "TIMESTAMP": "TIMESTAMP WITH TIME ZONE",
    "TIMESTAMP_NTZ": "TIMESTAMP",
    "INTERVAL DAY TO SECOND": "INTERVAL",
}
_NEAREST = {  # the Arrow types that Spark lacks
    pa.uint8(): pa.int16(),
    pa.uint16(): pa.int32(),
    pa.uint32(): pa.int64(),
    pa.uint64(): pa.decimal128(20),
    pa.date64(): pa.date32(),
    pa.large_string(): pa.string(),
    pa.large_binary(): pa.binary(),
}


def column_types(frame: Any) -> dict[str, str]:
    """The names and DuckDB types of a DataFrame's columns."""
    return {name: _NAMES.get(kind.upper(), kind.upper()) for name, kind in frame.dtypes}


def arrow_schema(frame: Any) -> pa.Schema:
    """The schema of a DataFrame's Arrow batches."""
    return to_arrow_schema(frame.schema, timezone="UTC")


def from_arrow(session: Any, table: pa.Table) -> Any:
    """An Arrow table as a DataFrame."""
    try:
        plain = table.cast(pa.schema(field.with_type(_plain(field)) for field in table.schema))
    except pa.ArrowException as error:
        raise EngineError(f"Spark cannot hold these labels exactly: {error}") from None
    return session.createDataFrame(plain, from_arrow_schema(plain.schema, True))


def _plain(field: pa.Field) -> pa.DataType:
    kind = field.type.value_type if pa.types.is_dictionary(field.type) else field.type
    if pa.types.is_time(kind) or isinstance(kind, pa.BaseExtensionType):
        raise EngineError(f"Spark has no type for {field.name!r}, which is {kind}. Make it text.")
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz and "UTC")
    return pa.duration("us") if pa.types.is_duration(kind) else _NEAREST.get(kind, kind)
