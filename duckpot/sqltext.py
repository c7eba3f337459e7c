"""Names, values and errors as SQL text. Users' text enters a statement only through here."""

from __future__ import annotations

import datetime as dt
import math
import re
from collections.abc import Iterable
from decimal import Decimal

from duckpot import errors

UNNAMED = "(unnamed)"
_RAISED = re.compile(r"duckpot (\w+Error): (.*?) \(end\)", re.DOTALL)


def column_name(name: str) -> str:
    """A variable's name in the database, which allows neither an empty name nor a NUL."""
    return name.replace("\0", "\\0") or UNNAMED


def quote(name: str) -> str:
    """A name as an identifier."""
    return '"' + column_name(name).replace('"', '""') + '"'


def literal(value: object) -> str:
    """A Python value as a constant of the same type."""
    match value:
        case None:
            return "NULL"
        case str():
            text = "'" + value.replace("'", "''") + "'"
            return "(" + text.replace("\0", "' || chr(0) || '") + ")" if "\0" in text else text
        case bool():
            return "TRUE" if value else "FALSE"
        case int():
            return str(value) if value >= 0 else f"({value})"
        case float():
            text = repr(float(value))
            if not math.isfinite(value):
                return f"CAST('{text}' AS DOUBLE)"
            text = text if "e" in text else text + "e0"  # without an exponent it is a DECIMAL
            return f"({text})" if text.startswith("-") else text
        case Decimal():
            return f"({value:f})"
        case dt.datetime():
            return f"CAST('{value}' AS {'TIMESTAMPTZ' if value.tzinfo else 'TIMESTAMP'})"
        case dt.date():
            return f"CAST('{value}' AS DATE)"
        case dt.time():
            return f"CAST('{value}' AS TIME)"
        case dt.timedelta():
            return f"to_microseconds({value // dt.timedelta(microseconds=1)})"
        case bytes():
            return f"unhex('{value.hex()}')"
    return literal(str(value))


def position(levels: Iterable[object], expression: str) -> str:
    """The place of a value among the levels, from 1, or NULL if it is none of them."""
    return f"list_position([{', '.join(map(literal, levels))}], {expression})"


def over(by: Iterable[str], order: str = "") -> str:
    """The OVER clause for each group, with what follows ORDER BY if the order matters."""
    keys = ", ".join(map(quote, by))
    clauses = [keys and f"PARTITION BY {keys}", order and f"ORDER BY {order}"]
    return f"OVER ({' '.join(filter(None, clauses))})"


def shown(expression: str) -> str:
    """The value of an expression as text for a message."""
    return f"COALESCE(CAST({expression} AS VARCHAR), 'missing')"


def signal(kind: type[errors.DuckpotError], message: str) -> str:
    """The text in which an error passes through a database."""
    return f"duckpot {kind.__name__}: {message} (end)"


def cell_name(columns: Iterable[tuple[str, str]]) -> str:
    """SQL for the text that names a cell, from its variables' names and columns."""
    pairs = [f"{literal(name + ' = ')} || {shown(column)}" for name, column in columns]
    return " || ', ' || ".join(pairs) or "'the only cell'"


def fail(kind: type[errors.DuckpotError], message: str, *values: str) -> str:
    """An expression that raises `kind`. Each SQL expression in `values` fills one `{}`.

    Text from users goes into `values` as a `literal`, where its braces mean nothing.
    """
    pieces = signal(kind, message).split("{}", len(values))
    parts = [literal(pieces[0])]
    for value, piece in zip(values, pieces[1:], strict=True):
        parts += [value if value.startswith("'") else shown(value), literal(piece)]
    return f"error({' || '.join(parts)})"


def raised(message: str) -> errors.DuckpotError | None:
    """The error that a `fail` expression put into a database's message, if one did."""
    found = _RAISED.search(message)
    return getattr(errors, found[1], errors.EngineError)(found[2]) if found else None


def fresh(name: str, taken: Iterable[str]) -> str:
    """`name`, with underscores added until it differs from all those taken, whatever the case."""
    lowered = {each.lower() for each in taken}
    while name.lower() in lowered:
        name += "_"
    return name
