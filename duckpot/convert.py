"""A computed result as the tables of other libraries."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from functools import cache
from typing import Any, NoReturn

import numpy as np
import pyarrow as pa

from duckpot import coded
from duckpot.errors import InputError, import_extra
from duckpot.variables import PVAL, Var


def named(table: pa.Table, variables: Iterable[str]) -> pa.Table:
    """A fetched table under its variables' names, with intervals as durations where they are."""
    table = table.rename_columns([*variables, PVAL])
    for i, field in enumerate(table.schema):
        if field.type == pa.month_day_nano_interval():
            spans = table.column(i).to_pylist()
            if not any(span and span.months for span in spans):
                micros = [x and x.days * 86_400_000_000 + x.nanoseconds // 1000 for x in spans]
                table = table.set_column(i, field.name, pa.array(micros, pa.duration("us")))
    return table


def with_levels(table: pa.Table, variables: Mapping[str, Var]) -> pa.Table:
    """The table with each variable that has declared levels as an ordered dictionary."""
    for i, var in enumerate(variables.values()):
        if var.levels:
            import pyarrow.compute as pc

            column = table.column(i).combine_chunks()
            declared = pa.array(var.levels).cast(column.type)
            levels = pa.concat_arrays([declared, column.unique().drop_null()]).unique()
            coded = pa.DictionaryArray.from_arrays(
                pc.index_in(column, levels), levels, ordered=True
            )
            table = table.set_column(i, var.name, coded)
    return table


def to_dict(table: pa.Table) -> dict[tuple[Any, ...], Any]:
    """`{tuple of labels: pval}`."""
    *labels, pvals = map(_values, table.columns)
    return dict(zip(zip(*labels, strict=True) if labels else [()], pvals, strict=False))


def _values(column: pa.ChunkedArray) -> Any:
    """A column as a list. numpy makes that of plain types many times quicker than Arrow does."""
    kind = column.type
    if kind == pa.string():  # one object for each label, whose hash is then computed once
        labels = coded.factorized(column)
        return np.array(labels.dictionary.to_pylist(), object)[labels.indices.to_numpy()].tolist()
    plain = pa.types.is_integer(kind) or kind in (pa.float64(), pa.bool_())
    return column.to_numpy().tolist() if plain and not column.null_count else column.to_pylist()


def to_pandas(table: pa.Table) -> Any:
    """A DataFrame. Integers with a missing level stay integers."""
    pandas = import_extra("pandas", "pandas")
    frame = table.to_pandas(split_blocks=False).copy()
    for name, column in zip(table.column_names, table.columns, strict=True):
        if pa.types.is_integer(column.type) and column.null_count:
            frame[name] = pandas.array(
                column.to_pylist(), dtype=None if len(column) > column.null_count else "Int64"
            )
    return frame


def to_polars(table: pa.Table) -> Any:
    """A DataFrame, with declared levels of text as an Enum."""
    polars = import_extra("polars", "polars")
    enums = {
        field.name: polars.Enum(column.chunk(0).dictionary.to_pylist())
        for field, column in zip(table.schema, table.columns, strict=True)
        if pa.types.is_dictionary(field.type) and "string" in str(field.type.value_type)
    }
    return polars.from_arrow(table).cast(enums)


def read_only(frame: Any) -> Any:
    """The DataFrame as one that refuses assignment, which could never reach its Pot."""
    return _read_only_class()(frame)


def _refuse(*_: object) -> NoReturn:
    raise InputError(
        "tb is a copy, and a Pot never changes. For a Pot with other values use "
        "pot.with_pvals(values); for a frame to edit use pot.to_pandas()."
    )


@cache
def _read_only_class() -> type:
    frame = import_extra("pandas", "pandas").DataFrame

    def indexer(name: str) -> property:
        plain = type(getattr(frame(), name))
        locked = type(plain.__name__, (plain,), {"__setitem__": _refuse})
        return property(lambda self: locked(name, self))

    def set_attribute(self: Any, name: str, value: object) -> None:
        if not name.startswith("_") and name in self.columns:
            _refuse()
        frame.__setattr__(self, name, value)

    members = {name: indexer(name) for name in ("loc", "iloc", "at", "iat")}
    refusals = {"__setitem__": _refuse, "__setattr__": set_attribute}
    plain_results = {"_constructor": property(lambda self: frame)}
    return type("DataFrame", (frame,), members | refusals | plain_results)
