"""Which columns of a source are its variables and its weights, and with what types."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from duckpot.errors import InputError, listed, unknown_variable
from duckpot.variables import PVAL, Var

WeightSpec = str | Mapping[str, Sequence[str]] | None

_TYPES: dict[Any, str] = {
    spelling: sql_type
    for sql_type, spellings in {
        "VARCHAR": ("text", "str", "string", "varchar", str),
        "BIGINT": ("integer", "int", "int64", "bigint", int),
        "DOUBLE": ("float", "float64", "double", "number", float),
        "BOOLEAN": ("boolean", "bool", bool),
        "DATE": ("date", dt.date),
        "TIMESTAMP": ("timestamp", "datetime", dt.datetime),
    }.items()
    for spelling in spellings
}


class Columns(NamedTuple):
    """A request, matched with the columns of one source."""

    vars: dict[str, str]  # each variable's name, and the column that holds it
    weights: dict[str, str]  # each weight's name, and the column that holds it
    spread: Var | None  # in a wide table, the variable whose levels are the weights' names
    types: dict[str, str]  # the DuckDB type that the user gave a column


@dataclass(frozen=True)
class Request:
    """The `vars`, `weight` and `types` of a call to `read`."""

    vars: tuple[str, ...] | None = None
    weights: tuple[str, ...] = ()
    spread: str | None = None
    types: tuple[tuple[str, str], ...] = ()

    @staticmethod
    def of(
        names: str | Iterable[str] | None, weight: WeightSpec, types: Mapping[str, Any] | None
    ) -> Request:
        """The request for these arguments."""
        spread = None
        weights: tuple[str, ...] = (weight,) if isinstance(weight, str) else ()
        if isinstance(weight, Mapping) and len(weight) == 1:
            ((spread, columns),) = weight.items()
            weights = (columns,) if isinstance(columns, str) else tuple(map(str, columns))
        if weight is not None and not 0 < len(weights) == len(set(weights)):
            raise InputError(
                "weight= takes a column's name, or one new variable with its columns, such as "
                f"{{'outcome': ['admit', 'reject']}}. It got {weight!r}."
            )
        chosen = None if names is None else (names,) if isinstance(names, str) else tuple(names)
        typed = tuple((name, _sql_type(given)) for name, given in (types or {}).items())
        return Request(chosen, weights, spread, typed)

    def match(self, columns: Sequence[str], label: str) -> Columns:
        """Find the columns, whatever their case. A column `pval` is the default weight."""

        def find(name: str) -> str:
            found = [each for each in columns if each == name] or [
                each for each in columns if each.lower() == str(name).lower()
            ]
            if len(found) > 1:
                raise InputError(f"{label} has several columns named {name!r}. Rename one.")
            if not found:
                raise unknown_variable(name, columns, label)
            return found[0]

        default = [PVAL] if any(each.lower() == PVAL for each in columns) else []
        weights = {name: find(name) for name in self.weights or default}
        others = [each for each in columns if each not in weights.values()]
        names = others if self.vars is None else self.vars
        variables = {name: find(name) for name in names if name != self.spread}
        if self.vars is None and self.spread in others:
            raise InputError(f"{label} has a column {self.spread!r}. Give the weights a new name.")
        spread = None
        if self.spread is not None:
            spread = Var(self.spread, "VARCHAR", complete=True)
        return Columns(variables, weights, spread, {find(name): to for name, to in self.types})


def _sql_type(given: Any) -> str:
    found = _TYPES.get(given.lower() if isinstance(given, str) else given)
    if found is None:
        choices = ["text", "integer", "float", "boolean", "date", "timestamp"]
        raise InputError(f"{given!r} is not a type that types= knows. Use: {listed(choices)}.")
    return found
