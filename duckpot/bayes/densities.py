"""Pieces of log densities, in SQL. NULL stands for the logarithm of zero."""

from __future__ import annotations

from duckpot.compiler import arithmetic
from duckpot.errors import InputError
from duckpot.sqltext import fail, literal, quote


def checked(name: str, valid: str, what: str, value: str) -> str:
    """`value`, if a parameter passes the test `valid`, in which `{}` stands for it."""
    message = f"{{}} must be {what}, but the grid has the point {{}}."
    error = fail(InputError, message, literal(repr(name)), quote(name))
    return f"CASE WHEN {valid.replace('{}', double(name))} THEN {value} ELSE {error} END"


def probability(name: str, value: str) -> str:
    """`value`, if the parameter lies from 0 to 1."""
    return checked(name, "{} BETWEEN 0 AND 1", "a probability, from 0 to 1", value)


def double(name: str) -> str:
    """A variable as a double."""
    return arithmetic.double(quote(name))


def times(count: str | int, logarithm: str) -> str:
    """A multiple of a logarithm. What never happened may well be impossible, so 0 gives 0."""
    if isinstance(count, int):
        return f"{literal(float(count))} * {logarithm}" if count else "0e0"
    return f"CASE WHEN {count} = 0 THEN 0e0 ELSE {count} * {logarithm} END"


def log_power(base: str, exponent: str | int) -> str:
    """The logarithm of a power."""
    return times(exponent, f"ln(NULLIF({base}, 0))")


def log_trials(p: str, successes: str | int, failures: str | int) -> str:
    """The log probability of one sequence of trials."""
    return f"{log_power(p, successes)} + {log_power(f'1 - {p}', failures)}"
