"""The exception classes, and the messages that several modules share."""

from __future__ import annotations

import difflib
import importlib
from collections.abc import Iterable
from typing import Any

BAD_WEIGHT = "The weight {} is {} in some row. Weights must be finite numbers, and not negative."
CLOSED = "This engine is closed. Make a new one with dp.connect()."
COUNT_OVERFLOW = "A count does not fit a 64-bit integer. Multiply by 1.0 first to count in doubles."
SPARK_FRAME = (
    "This would bring a whole Spark DataFrame into memory. Leave it in the cluster with "
    "dp.connect(spark).read(frame), or pass frame.toArrow() if it is small."
)
NO_COUNTS = "There is nothing to learn from: the counts are empty or all zero."


class DuckpotError(Exception):
    """The base of every error that duckpot raises."""


class InputError(DuckpotError, ValueError):
    """An argument, a file or a weight that cannot be used as it is."""


class TypeMismatchError(InputError, TypeError):
    """Labels whose types cannot be compared without a guess."""


class UndefinedError(DuckpotError, ArithmeticError):
    """A result with no value: a division by zero, impossible evidence or an overflow."""


class TooLargeError(DuckpotError):
    """A job that passes a size limit, or runs out of memory or disk."""


class EngineError(DuckpotError):
    """A failure of the database, or something that it does not support."""


class MissingExtraError(DuckpotError, ImportError):
    """An optional dependency that is not installed."""


class OutOfRangeError(UndefinedError):
    """A value left the range of a double. The plan is then run again on logarithms."""


class UnknownVariableError(DuckpotError, KeyError):
    """A name that is not a variable."""

    def __str__(self) -> str:
        return str(self.args[0])  # KeyError would print the message in quotes


def listed(items: Iterable[object], most: int = 12) -> str:
    """The items as a short list for a message."""
    shown = [repr(item) for item in items]
    more = f" and {len(shown) - most} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + more or "none"


def unknown_variable(name: object, known: Iterable[str], where: str = "") -> UnknownVariableError:
    """The error for `name`, with the names that exist and the nearest of them."""
    lowered = {each.lower(): each for each in known}
    nearest = difflib.get_close_matches(str(name).lower(), lowered, n=1, cutoff=0.5)
    hint = f" Did you mean {lowered[nearest[0]]!r}?" if nearest else ""
    place = f" in {where}" if where else ""
    return UnknownVariableError(
        f"There is no variable {name!r}{place}.{hint} "
        f"The variables are: {listed(lowered.values(), 30)}."
    )


def import_extra(module: str, extra: str) -> Any:
    """Import an optional dependency, or say which extra brings it."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        package = module.partition(".")[0]
        raise MissingExtraError(
            f"This needs {package}, which comes with duckpot's '{extra}' extra. "
            f"Install it with: pip install {package}"
        ) from error
