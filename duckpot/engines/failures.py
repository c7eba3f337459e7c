"""DuckDB's exceptions as duckpot errors."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

import duckdb

from duckpot import errors, sqltext


@contextmanager
def translated(sql: str = "") -> Iterator[None]:
    """Turn DuckDB's exceptions into ours."""
    try:
        yield
    except (duckdb.Error, RuntimeError) as error:
        text = str(error)
        if isinstance(error, duckdb.InterruptException) or text.startswith("Query interrupted"):
            raise KeyboardInterrupt from None
        if not isinstance(error, duckdb.Error):
            raise
        raise sqltext.raised(text) or _explained(error, text, sql) from None


def _explained(error: duckdb.Error, text: str, sql: str) -> errors.DuckpotError:
    cause = re.sub(r"^[\w ]+ Error: ", "", text.split("\n\nLINE ")[0]).strip()
    first = cause.partition("\n")[0]
    if "No space left" in cause or "max_temp_directory_size" in cause or "too large" in first:
        return errors.TooLargeError(
            f"The disk is full: {first}. Free some space, or choose another with temp_directory=."
        )
    if isinstance(error, duckdb.OutOfMemoryException):
        return errors.TooLargeError(
            f"Out of memory: {first}. Raise memory_limit=, lower threads=, or ask for less."
        )
    if re.search(r"INT128 with value|Overflow in \w+ of INT64", first):
        return errors.UndefinedError(errors.COUNT_OVERFLOW)
    if re.match(r"Table with name duckpot_[0-9a-f]{8}_\d+ does not exist", first):
        return errors.EngineError("This Pot was held in a transaction that has been rolled back.")
    files = re.findall(r"read_parquet\(\[([^\n]*?)\], ", sql)
    if files and type(error) in (duckdb.Error, duckdb.InvalidInputException, duckdb.IOException):
        return errors.InputError(f"Cannot read {files[0]:.300} as Parquet: {first}")
    by_input = (duckdb.IOException, duckdb.InvalidInputException, duckdb.ConversionException)
    return errors.InputError(cause) if isinstance(error, by_input) else errors.EngineError(cause)
