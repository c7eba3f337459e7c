"""In-memory data as a table: a private, checked copy in Arrow."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from duckpot.engines.request import Request
from duckpot.engines.zeros import blur_of
from duckpot.errors import BAD_WEIGHT, SPARK_FRAME, InputError
from duckpot.sqltext import column_name
from duckpot.tables import Memory
from duckpot.variables import PVAL, Var, plain, schema

_CHECKED_FOR_DUPLICATES = 2000  # rows; larger tables are summed by the engine when they are used
_FAILURES = (pa.ArrowException, TypeError, ValueError, OverflowError)
_TYPES = {
    "null": "NULL", "bool": "BOOLEAN", "float": "FLOAT", "double": "DOUBLE",
    "int8": "TINYINT", "int16": "SMALLINT", "int32": "INTEGER", "int64": "BIGINT",
    "uint8": "UTINYINT", "uint16": "USMALLINT", "uint32": "UINTEGER", "uint64": "UBIGINT",
    "string": "VARCHAR", "large_string": "VARCHAR", "binary": "BLOB", "large_binary": "BLOB",
    "date32": "DATE", "date64": "DATE", "time32": "TIME", "time64": "TIME",
    "duration": "INTERVAL", "timestamp": "TIMESTAMP", "extension<arrow.uuid>": "UUID",
}  # fmt: skip
_PLAINER = {
    "string_view": pa.large_string(),
    "binary_view": pa.large_binary(),
    "halffloat": pa.float32(),
}


def _library(data: object) -> str:
    found = {each.__module__.partition(".")[0].lstrip("_") for each in type(data).__mro__}
    return next(iter(found & {"pandas", "polars", "duckdb", "pyspark"}), "")


def is_spark(data: object) -> bool:
    """Whether this is one of PySpark's objects. It does not import PySpark."""
    return _library(data) == "pyspark"


def is_frame(data: object) -> bool:
    """Whether this is in-memory data that `read_frame` takes."""
    return isinstance(data, Mapping) or hasattr(data, "__arrow_c_stream__") or bool(_library(data))


def read_frame(data: Any, request: Request) -> Memory:
    """A dict of columns, a pandas, Polars or Arrow table, or a DuckDB relation."""
    label = "the table"
    names, originals = _columns(data)
    columns = request.match(names, label)
    by_name = dict(zip(names, originals, strict=True))
    variables, arrays = [], []
    for name, column in columns.vars.items():
        array, levels = _labels(_array(by_name[column], column))
        variables.append(
            Var(name, sql_type_of(array.type, name), levels, not array.null_count, blur_of(array))
        )
        arrays.append(array)
    weights = [
        _weights(_array(by_name[column], column), column) for column in columns.weights.values()
    ]
    exact = all(pa.types.is_integer(array.type) for array in weights)
    arrays += [array if exact else array.cast(pa.float64(), safe=False) for array in weights]
    weight_names = tuple(columns.weights) if columns.spread else (PVAL,) * len(weights)
    if not arrays:
        arrays, weight_names = [pa.array([len(originals[0]) if originals else 1])], (PVAL,)
    lengths = {
        len(array): n for array, n in zip(arrays, (*columns.vars, *weight_names), strict=True)
    }
    if len(lengths) > 1:
        found = ", ".join(f"{name!r} has {length:,}" for length, name in lengths.items())
        raise InputError(f"The columns have different lengths: {found}.")
    known = schema([*variables, *filter(None, [columns.spread])])
    rows = len(arrays[0])
    unique = not columns.spread and bool(weight_names) and rows <= _CHECKED_FOR_DUPLICATES
    if unique:
        labels = (array.to_pylist() for array in arrays[: len(variables)])
        unique = rows < 2 or len(set(zip(*labels, strict=True))) == rows
    return Memory(
        label=f"a table of {rows:,} rows",
        vars=known,
        data=pa.table(arrays, [column_name(name) for name in (*columns.vars, *weight_names)]),
        weights=weight_names,
        spread=request.spread,
        exact=exact,
        unique=unique,
    )


def _columns(data: Any) -> tuple[list[str], list[Any]]:
    library = _library(data)
    if library == "pyspark":
        raise InputError(SPARK_FRAME)
    if library == "pandas":
        data = _as_frame(data) if data.ndim == 1 else data
        index = data.index
        named = [n for n in index.names if n is not None and n not in data.columns]
        pairs = [*((name, index.get_level_values(name)) for name in named), *data.items()]
        return [str(name) for name, _ in pairs], [column for _, column in pairs]
    if isinstance(data, Mapping):
        return [str(name) for name in data], list(data.values())
    if library == "polars":
        data = (data.to_frame() if hasattr(data, "to_frame") else data).lazy().collect()
    try:
        table = data.to_arrow_table() if library == "duckdb" else pa.table(data)
    except _FAILURES as error:
        raise InputError(f"Cannot read this {type(data).__name__} as a table: {error}") from None
    columns = table.columns
    declared = data.dtypes if library in ("duckdb", "polars") else []
    for i, dtype in enumerate(declared):
        if str(dtype).lower().startswith("enum("):  # Arrow does not always say that it is ordered
            kind = columns[i].type
            columns[i] = columns[i].cast(pa.dictionary(kind.index_type, kind.value_type, True))
    return table.column_names, columns


def _as_frame(series: Any) -> Any:
    """A pandas Series: weights if its index has names, as after a groupby, and else labels."""
    if any(name is not None for name in series.index.names):
        return series.rename(PVAL).to_frame()
    if series.name is None:
        raise InputError(
            "This Series has no name. Name its index if it holds weights, as in "
            "series.rename_axis('x'), or itself if it holds labels, as in series.rename('x')."
        )
    return series.to_frame()


def _array(column: Any, name: str) -> pa.Array:
    """One column, copied: Arrow would otherwise share memory with a numpy array."""
    if isinstance(column, str | bytes | int | float | Mapping | set):
        raise InputError(
            f"The column {name!r} must be a list, not the {type(column).__name__} {column!r:.60}. "
            "As evidence, such a dict goes to given()."
        )
    try:
        categories = getattr(getattr(column, "dtype", None), "categories", None)
        if categories is not None and categories.dtype.name.startswith("interval"):
            column = getattr(column, "array", column).rename_categories(
                str
            )  # the bins of pandas.cut
        if str(getattr(column, "dtype", "")).startswith("period["):
            column = [plain(each) and str(each) for each in column]
        if _library(column) == "polars":
            column = column.to_arrow()
        if not isinstance(column, pa.Array | pa.ChunkedArray):
            column = pa.array(column, from_pandas=True)
        if isinstance(column, pa.Array):
            return pa.concat_arrays([column])
        if pa.types.is_string(column.type) and column.nbytes > 2**30:
            column = column.cast(pa.large_string())
        return pa.concat_arrays(column.chunks or [pa.array([], column.type)])
    except _FAILURES as error:
        raise InputError(f"The column {name!r} needs values of one type: {error}") from None


def _labels(array: pa.Array) -> tuple[pa.Array, tuple[Any, ...] | None]:
    """A column of labels with NaN as missing, and its declared levels."""
    levels = None
    if pa.types.is_dictionary(array.type):
        values, _ = _labels(array.dictionary)
        if array.type.ordered:
            levels = tuple(values.drop_null().to_pylist()) or None
        if sql_type_of(values.type, "") == "VARCHAR" and not values.null_count and len(values):
            return pa.DictionaryArray.from_arrays(array.indices, values), levels
        array = values.take(array.indices)
    if str(array.type) in _PLAINER:
        array = array.cast(_PLAINER[str(array.type)])
    if pa.types.is_floating(array.type):
        array = pa.array(array.to_numpy(zero_copy_only=False), from_pandas=True)
    return array, levels


def sql_type_of(arrow: pa.DataType, name: str) -> str:
    """The DuckDB type of a column of labels."""
    if pa.types.is_dictionary(arrow):
        arrow = arrow.value_type
    if pa.types.is_decimal(arrow):
        return f"DECIMAL({arrow.precision},{arrow.scale})"
    if pa.types.is_timestamp(arrow) and arrow.tz:
        return "TIMESTAMP WITH TIME ZONE"
    found = _TYPES.get(str(arrow).partition("[")[0])
    if found is None:
        raise InputError(
            f"The column {name!r} holds {arrow}, which cannot be a label. "
            "Convert it to text, or leave it out with dp.read(table, vars=[...])."
        )
    return found


def _weights(array: pa.Array, name: str) -> pa.Array:
    """A column of weights as int64 or float64, all of them valid."""

    def refuse(value: object) -> InputError:
        return InputError(BAD_WEIGHT.format(f"{name!r} of the table", value))

    array, _ = _labels(array)
    if array.null_count:
        raise refuse("missing or NaN")
    whole = pa.types.is_integer(array.type) or array.type in (pa.bool_(), pa.null())
    whole = whole or pa.types.is_decimal(array.type) and not array.type.scale  # such as a SUM
    if array.type not in (pa.int64(), pa.float64()):
        try:
            array = array.cast(pa.int64() if whole else pa.float64())
        except pa.ArrowException as error:
            raise refuse(f"no usable number ({error})") from None
    values = array.to_numpy()
    bad = ~((values >= 0) & (values < float("inf")))
    if bad.any():
        raise refuse(values[bad][0])
    return array
