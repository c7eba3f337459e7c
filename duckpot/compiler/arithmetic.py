"""SQL for single pvals, as plain numbers or as logarithms.

Plans run on plain doubles, which keep small examples exact. Where a node's magnitude allows an
underflow or overflow, its result is guarded, and a guard that fires makes the whole plan run again
on logarithms. There NULL stands for the logarithm of zero: it absorbs in products and drops out
of sums, with no infinities to subtract.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import NamedTuple

from duckpot.errors import OutOfRangeError, UndefinedError
from duckpot.nodes import Node, walk
from duckpot.sqltext import fail

DIGITS = 250  # of a double's 308; the rest is room for sums and partial products
_OUT_OF_RANGE = fail(OutOfRangeError, "a value is too small or too large for a double")
_TOO_LARGE = fail(
    UndefinedError, "The result is too large for a double. Normalize it, or use log_total()."
)


class Value(NamedTuple):
    """A pval in SQL."""

    sql: str
    log: bool = False

    def linear(self) -> str:
        """As a plain number."""
        return f"COALESCE(exp({self.sql}), 0)" if self.log else self.sql

    def logarithm(self) -> str:
        """As a logarithm."""
        return self.sql if self.log else f"ln(NULLIF({self.sql}, 0))"

    def is_zero(self) -> str:
        """A test for zero that also holds where an outer join found no row."""
        return f"{self.sql} IS NULL" if self.log else f"COALESCE({self.sql}, 0) = 0"


def needs_logs(root: Node) -> bool:
    """Whether a statement that cannot be run twice should use logarithms from the start."""
    return any(node.magnitude > DIGITS for node in walk([root]))


def at_risk(node: Node) -> bool:
    """Whether the node's pvals may leave the range of a double."""
    return not node.exact and (node.magnitude > DIGITS or not node.measured)


def guarded(node: Node, result: str, zeros: Sequence[str]) -> str:
    """`result`, checked to be in range unless one of the tests in `zeros` explains a zero."""
    if not at_risk(node):
        return result
    return (
        f"CASE WHEN {result} BETWEEN 1e-{DIGITS} AND 1e{DIGITS} THEN {result} "
        f"WHEN {' OR '.join(zeros)} THEN 0e0 ELSE {_OUT_OF_RANGE} END"
    )


def exponential(node: Node, logarithm: str) -> str:
    """A logarithm as a plain number, checked to be in range."""
    value = Value(logarithm, log=True)
    if not at_risk(node):
        return value.linear()
    limit = round(DIGITS * math.log(10))
    return f"CASE WHEN abs({logarithm}) > {limit} THEN {_OUT_OF_RANGE} ELSE {value.linear()} END"


def finite(value: str) -> str:
    """A final pval, checked not to have overflowed."""
    return f"CASE WHEN {value} <= 1.7976931348623157e308 THEN {value} ELSE {_TOO_LARGE} END"


def double(value: str) -> str:
    """A number as a double: integer products never widen by themselves."""
    return f"CAST({value} AS DOUBLE)"


def summed(value: str, exact: bool) -> str:
    """The aggregate sum. An integer sum comes as 128 bits, and the cast catches an overflow."""
    return f"CAST(sum({value}) AS BIGINT)" if exact else f"sum({value})"
