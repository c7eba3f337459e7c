"""Variables: their names, types and levels, and how a label is read as a variable's type."""

from __future__ import annotations

import datetime as dt
from collections.abc import Iterable, Mapping
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from duckpot.errors import InputError, TypeMismatchError, unknown_variable

PVAL = "pval"
NUMERIC = ("boolean", "integer", "decimal", "float")  # each converts to those after it


class Var(NamedTuple):
    """A variable. `type` is a DuckDB type, or None until a scan of a text file settles it."""

    name: str
    type: str | None
    levels: tuple[Any, ...] | None = None  # declared levels, in their order
    complete: bool = False  # known to have no missing level
    blur: float = 0.0  # on a grid of floats, how far rounding may have moved the level 0
    lattice: tuple[float, float] | None = None  # the step and the first point of a grid
    clipped: bool = False  # a rate whose levels span only the posterior that it was made for

    @property
    def kind(self) -> str:
        """The family of the type. Types of one family compare directly."""
        return _kind(self.type)


@cache
def _kind(sql_type: str | None) -> str:
    if sql_type is None:
        return "unknown"
    if sql_type.endswith(("INT", "INTEGER")):
        return "integer"
    if sql_type.startswith(("DECIMAL", "TIMESTAMP")) and not sql_type.endswith("]"):
        return "decimal" if sql_type.startswith("D") else "timestamp"
    families = {"DOUBLE": "float", "FLOAT": "float", "VARCHAR": "text"}
    return families.get(sql_type, sql_type.lower())


def schema(variables: Iterable[Var]) -> dict[str, Var]:
    """The variables by name. SQL ignores the case of names, so they must differ by more."""
    found: dict[str, Var] = {}
    seen = {PVAL: PVAL}
    for var in variables:
        lowered = var.name.lower()
        if lowered in seen:
            other = seen[lowered]
            if other == PVAL:
                raise InputError(f"A variable cannot be named {var.name!r}: that is the weight.")
            if other == var.name:
                raise InputError(f"The variable {var.name!r} is named twice.")
            raise InputError(
                f"The names {other!r} and {var.name!r} differ only by case. Rename one of them."
            )
        seen[lowered] = var.name
        found[var.name] = var
    return found


def require(names: Iterable[str], known: Mapping[str, Var]) -> None:
    """Raise for the first name that is not a variable."""
    for name in names:
        if name not in known:
            raise unknown_variable(name, known)


def require_numeric(var: Var) -> None:
    """Raise unless the variable's levels are numbers, or may turn out to be."""
    if var.kind not in (*NUMERIC, "unknown", "null"):
        raise TypeMismatchError(
            f"This needs numbers, but {var.name!r} holds {var.kind} labels. "
            "Give them numbers with recode()."
        )


def meet(left: Var, right: Var) -> Var:
    """One variable as two tables have it: the type that holds both, and all their levels."""
    if left == right:
        return left
    levels = left.levels or right.levels
    if left.levels and right.levels:
        levels = tuple(dict.fromkeys(left.levels + right.levels))
    complete, blur = left.complete and right.complete, max(left.blur, right.blur)
    lattice = max(filter(None, [left.lattice, right.lattice]), default=None)
    clipped = left.clipped and right.clipped
    return Var(left.name, _common_type(left, right), levels, complete, blur, lattice, clipped)


def cut_by_choice(variables: dict[str, Var], names: Iterable[str]) -> dict[str, Var]:
    """The variables once the user has chosen among the levels of these, and so their ends."""
    cut = {n: variables[n]._replace(clipped=False) for n in names if variables[n].clipped}
    return variables | cut if cut else variables


def _common_type(left: Var, right: Var) -> str | None:
    kinds = {left.kind, right.kind}
    if "unknown" in kinds:
        return None
    if left.type == right.type or right.kind == "null":
        return left.type
    if left.kind == "null":
        return right.type
    if kinds <= {"boolean", "integer"}:
        return "HUGEINT" if {left.type, right.type} & {"UBIGINT", "HUGEINT"} else "BIGINT"
    if kinds <= set(NUMERIC):
        return "DOUBLE" if "float" in kinds else "DECIMAL(38,18)"
    if kinds == {"date", "timestamp"}:
        return left.type if left.kind == "timestamp" else right.type
    if len(kinds) == 1:
        return left.type
    raise TypeMismatchError(
        f"{left.name!r} is {left.kind} ({left.type}) on one side and {right.kind} ({right.type}) "
        f"on the other. Give both one type: read it with types={{{left.name!r}: 'text'}}, "
        "or recode() it."
    )


def plain(value: Any) -> Any:
    """A label as a plain Python value, with None for every spelling of a missing one."""
    if type(value).__name__ in ("NAType", "NaTType"):
        return None
    if type(value).__module__ == "numpy" and value.ndim == 0:
        if value.dtype.kind == "M":
            value = value.astype("datetime64[us]")
        value = float(str(value)) if value.dtype.kind == "f" else value.item()
    return None if isinstance(value, float) and value != value else value


def read_label(value: Any, var: Var) -> Any:
    """`value` as the variable's type, when nothing is lost."""
    try:
        return None if value is None else _convert(value, var.kind)
    except (ValueError, TypeError, KeyError, ArithmeticError):
        raise TypeMismatchError(
            f"{value!r} cannot be a level of {var.name!r}, which is {var.kind} ({var.type})."
        ) from None


def _convert(value: Any, kind: str) -> Any:
    match kind:
        case "text":
            if isinstance(value, str | int | float | Decimal | dt.date):
                return str(value)
            raise TypeError(value)
        case "boolean":
            spellings = {"true": True, "false": False, "1": True, "0": False, 1: True, 0: False}
            return spellings[value.strip().lower() if isinstance(value, str) else value]
        case "integer":
            number = Decimal(value)
            if number.adjusted() > 38 or number != int(number):
                raise ValueError(value)
            return int(number)
        case "decimal":
            return Decimal(str(value)) + 0
        case "float":
            return plain(float(value))
        case "date" | "timestamp":
            moment = dt.datetime.fromisoformat(str(value))
            if kind == "date" and moment.time() != dt.time():
                raise ValueError(value)
            return moment.date() if kind == "date" else moment
        case "time":
            return dt.time.fromisoformat(str(value))
    return value


def type_of(labels: Iterable[Any]) -> str:
    """The type of a variable with these Python labels."""
    names = {
        bool: "BOOLEAN", int: "BIGINT", float: "DOUBLE", str: "VARCHAR",
        dt.date: "DATE", dt.datetime: "TIMESTAMP", dt.time: "TIME",
    }  # fmt: skip
    kinds = {type(label) for label in labels if label is not None}
    if kinds == {int, float}:
        return "DOUBLE"
    if len(kinds) > 1 or not kinds <= names.keys():
        found = ", ".join(sorted(kind.__name__ for kind in kinds))
        raise TypeMismatchError(f"The levels of a variable need one simple type, not: {found}.")
    return names[kinds.pop()] if kinds else "NULL"
