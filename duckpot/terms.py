"""Scalar expressions over a table's variables: conditions and computed columns.

A term is turned into SQL only once the types are known, which for a text file is after its scan.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from duckpot.errors import InputError, listed
from duckpot.sqltext import fail, literal, quote
from duckpot.variables import NUMERIC, Var, meet, read_label, require_numeric, type_of

Vars = Mapping[str, Var]

# Floats this close are one grid point. Rounding in arange or linspace stays well inside.
RELATIVE_TOLERANCE = 1e-12
LARGEST_TOLERANCE = 1e-9


class Term:
    """Terms are equal when they print the same, so that 1, 1.0 and True stay apart."""

    @property
    def names(self) -> frozenset[str]:
        """The variables that it reads."""
        raise NotImplementedError

    def sql(self, variables: Vars) -> str:
        """The expression in DuckDB's dialect. Raises if it does not suit the types."""
        raise NotImplementedError

    def var(self, name: str, variables: Vars) -> Var:
        """The variable that it computes."""
        return Var(name, "BOOLEAN")

    @property
    def meets_zero(self) -> bool:
        """Whether it compares its variable with 0."""
        return False

    @cached_property
    def key(self) -> str:
        """What identifies it, and a stable order to sort terms by."""
        return repr(self)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Term) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


@dataclass(frozen=True, eq=False)
class OnVariable(Term):
    """A term that reads one variable."""

    name: str

    @property
    def names(self) -> frozenset[str]:
        return frozenset([self.name])


@dataclass(frozen=True, eq=False)
class Ref(OnVariable):
    """A variable as it is."""

    def sql(self, variables: Vars) -> str:
        return quote(self.name)

    def var(self, name: str, variables: Vars) -> Var:
        return variables[self.name]._replace(name=name)


@dataclass(frozen=True, eq=False)
class OneOf(OnVariable):
    """True where the variable has one of the values, or with `negated` none of them."""

    values: tuple[Any, ...]
    negated: bool = False

    def sql(self, variables: Vars) -> str:
        var, column = variables[self.name], quote(self.name)
        labels = [read_label(value, var) for value in self.values]
        present = [label for label in labels if label is not None and var.kind != "null"]
        if var.kind == "text":
            flags = [str(value) for value in self.values if isinstance(value, bool)]
            present += [case(flag) for flag in flags for case in (str.lower, str.upper)]
        tests = [f"{column} IS NULL"] if None in labels else []
        if var.type == "FLOAT":
            tests += [f"{column} = CAST({literal(label)} AS FLOAT)" for label in present]
        elif var.kind == "float":
            tests += [_near(var, label) for label in present]
        elif len(present) == 1:
            tests.append(f"{column} = {literal(present[0])}")
        elif present:
            tests.append(f"{column} IN ({', '.join(map(literal, present))})")
        test = f"({' OR '.join(tests)})" if len(tests) > 1 else "".join(tests) or "FALSE"
        return f"NOT COALESCE({test}, FALSE)" if self.negated else test

    def labels(self, variables: Vars) -> set[Any] | None:
        """The labels that it keeps, or None unless Python compares them just as SQL does."""
        var = variables[self.name]
        spelled = var.kind == "text" and bool in map(type, self.values)
        if self.negated or spelled or var.kind not in ("text", "integer", "boolean"):
            return None
        return {read_label(value, var) for value in self.values}

    @property
    def meets_zero(self) -> bool:
        return any(map(_is_zero, self.values))

    def is_single(self, var: Var) -> bool:
        """Whether it matches at most one level. True can be spelled in several ways as text."""
        if self.negated or len(self.values) != 1:
            return False
        return var.kind not in ("text", "unknown") or not isinstance(self.values[0], bool)

    def __str__(self) -> str:
        if len(self.values) == 1:
            return f"{self.name} {'!=' if self.negated else '='} {self.values[0]!r}"
        return f"{self.name} {'not in' if self.negated else 'in'} [{listed(self.values)}]"


def slack(value: Any, blur: float = 0.0) -> Any:
    """How far a float may be from this one and still be the same grid point."""
    return min(abs(value) * RELATIVE_TOLERANCE, LARGEST_TOLERANCE) if value else blur


def _is_zero(label: Any) -> bool:
    return label in (0, "0", "0.0")


def _near(var: Var, value: float) -> str:
    low, high = value - slack(value, var.blur), value + slack(value, var.blur)
    return f"{quote(var.name)} BETWEEN {literal(low)} AND {literal(high)}"


@dataclass(frozen=True, eq=False)
class Within(OnVariable):
    """True where the variable lies between two bounds. None leaves that end open."""

    low: Any
    high: Any
    low_included: bool = True
    high_included: bool = True

    def sql(self, variables: Vars) -> str:
        var = variables[self.name]
        tests = [f"{quote(self.name)} IS NOT NULL"] if self.low is self.high is None else []
        if self.low is not None:
            tests.append(_bound(var, self.low, ">=" if self.low_included else ">"))
        if self.high is not None:
            tests.append(_bound(var, self.high, "<=" if self.high_included else "<"))
        return f"({' AND '.join(tests)})"

    @property
    def meets_zero(self) -> bool:
        return _is_zero(self.low) or _is_zero(self.high)

    def on(self, var: Var) -> Term:
        """The condition for this variable: declared text levels compare by their order."""
        levels = var.levels
        if not levels or not isinstance(levels[0], str):
            return self

        def place(bound: Any) -> int:
            if read_label(bound, var) not in levels:
                raise InputError(f"{bound!r} is not a level of {var.name!r}: {listed(levels)}.")
            return levels.index(read_label(bound, var))

        start = 0 if self.low is None else place(self.low) + (not self.low_included)
        stop = len(levels) if self.high is None else place(self.high) + self.high_included
        return OneOf(self.name, levels[start:stop])

    def __str__(self) -> str:
        return f"{self.name} between {self.low!r} and {self.high!r}"


def _bound(var: Var, bound: Any, comparison: str) -> str:
    if isinstance(bound, int | float):
        require_numeric(var)
    else:
        bound = read_label(bound, var)
    if bound is None:
        raise InputError(f"NaN is the missing level of {var.name!r}, which ends no range.")
    if var.type == "FLOAT":
        return f"{quote(var.name)} {comparison} CAST({literal(bound)} AS FLOAT)"
    if var.kind == "float" and math.isfinite(bound):
        bound = float(bound) + slack(bound, var.blur) * (1 if comparison in ("<=", ">") else -1)
    return f"{quote(var.name)} {comparison} {literal(bound)}"


@dataclass(frozen=True, eq=False)
class Cases(OnVariable):
    """A new label from the first condition that holds. A missing level left over stays missing."""

    branches: tuple[tuple[Term, Any], ...]
    otherwise: Literal["keep", "fail"] = "keep"
    levels: tuple[Any, ...] | None = None

    def sql(self, variables: Vars) -> str:
        old, new = variables[self.name], self.var(self.name, variables)
        column = quote(self.name)
        if self.otherwise == "keep" and (new.kind == "text" or self._compatible(old)):
            rest = f"CAST({column} AS {new.type})" if new.type not in (None, "NULL") else column
        else:
            message = "{} has the level {}, which is not among those given."
            rest = fail(InputError, message, literal(repr(self.name)), column)
        whens = [f"WHEN {test.sql(variables)} THEN {literal(to)}" for test, to in self.branches]
        return f"CASE {' '.join(whens)} WHEN {column} IS NULL THEN NULL ELSE {rest} END"

    @property
    def meets_zero(self) -> bool:
        return any(test.meets_zero for test, _ in self.branches)

    @cached_property
    def _target(self) -> Var:
        return Var(self.name, type_of(label for _, label in self.branches))

    def _compatible(self, old: Var) -> bool:
        kinds = {old.kind, self._target.kind} - {"null"}
        return len(kinds) < 2 or kinds <= set(NUMERIC[1:])

    def var(self, name: str, variables: Vars) -> Var:
        old = variables[self.name]
        if self.otherwise == "keep" and (old.type is None or self._compatible(old)):
            return Var(name, meet(self._target, old).type, self.levels)
        return Var(name, self._target.type, self.levels)


@dataclass(frozen=True, eq=False)
class Declared(OnVariable):
    """A variable as it is, with its levels declared. Any other label is an error."""

    levels: tuple[Any, ...]

    def sql(self, variables: Vars) -> str:
        column = quote(self.name)
        known = OneOf(self.name, (*self.levels, None)).sql(variables)
        message = "{} has the level {}, which is not among those declared."
        otherwise = fail(InputError, message, literal(repr(self.name)), column)
        if variables[self.name].kind == "null":
            column = f"CAST(NULL AS {type_of(self.levels)})"
        return f"CASE WHEN {known} THEN {column} ELSE {otherwise} END"

    @property
    def meets_zero(self) -> bool:
        return any(map(_is_zero, self.levels))

    def var(self, name: str, variables: Vars) -> Var:
        old = variables[self.name]
        levels = dict.fromkeys(read_label(level, old) for level in self.levels if level is not None)
        sql_type = type_of(self.levels) if old.kind == "null" else old.type
        return Var(name, sql_type, tuple(levels), old.complete, old.blur)


@dataclass(frozen=True, eq=False)
class Formula(Term):
    """SQL in DuckDB's dialect, over the variables in `reads` and `pval`."""

    text: str
    reads: tuple[str, ...] = ()
    type: str = "DOUBLE"
    like: str | None = None  # take the type and the levels from this variable instead
    numeric: tuple[str, ...] = ()  # variables that must hold numbers
    levels: tuple[Any, ...] | None = None
    volatile: bool = False  # it may give another value next time, so its result is never cached

    @property
    def names(self) -> frozenset[str]:
        return frozenset(self.reads)

    def sql(self, variables: Vars) -> str:
        for name in self.numeric:
            require_numeric(variables[name])
        return f"({self.text})"

    def var(self, name: str, variables: Vars) -> Var:
        if self.like is None:
            return Var(name, self.type, self.levels)
        return variables[self.like]._replace(name=name, complete=False)

    def __str__(self) -> str:
        return self.text
