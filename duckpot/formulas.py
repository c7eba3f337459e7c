"""The SQL expressions that users write: conditions for `where`, and densities."""

from __future__ import annotations

import re
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import sqlglot
from sqlglot import exp

from duckpot.errors import InputError, unknown_variable
from duckpot.sqltext import quote
from duckpot.terms import Formula, OneOf, OnVariable, Vars, Within
from duckpot.variables import PVAL

_STEADY = (exp.Connector, exp.Case, exp.If, exp.Cast, exp.Coalesce, exp.Lower, exp.Upper)


@dataclass(frozen=True, eq=False)
class _Comparison(OnVariable):
    """A variable compared with constants. Where SQL would cast or round, it is evidence."""

    text: str
    evidence: OneOf | Within
    constants: tuple[Any, ...]
    spellings: tuple[str, ...]  # as a text label, 007 is not 7
    negated: bool

    def sql(self, variables: Vars) -> str:
        kind = variables[self.name].kind
        texts = {isinstance(constant, str) for constant in self.constants}
        casts = (
            False in texts if kind == "text" else True in texts and kind in ("integer", "decimal")
        )
        if not casts and kind != "float":
            return self.text
        is_label = kind == "text" and isinstance(self.evidence, OneOf)
        evidence = OneOf(self.name, self.spellings) if is_label else self.evidence
        return f"{'NOT ' * self.negated}({evidence.sql(variables)})"


@dataclass(frozen=True, eq=False)
class _Condition(Formula):
    """A condition, also as its comparisons and the SQL between them."""

    parts: tuple[str | _Comparison, ...] = ()

    def sql(self, variables: Vars) -> str:
        return f"({''.join(p if isinstance(p, str) else p.sql(variables) for p in self.parts)})"

    @property
    def meets_zero(self) -> bool:
        return any(part.evidence.meets_zero for part in self.parts if not isinstance(part, str))


def parse_number(text: str, variables: Vars) -> Formula:
    """A user's SQL for a double. Beside a logarithm, a factor of zero gives zero."""
    if not isinstance(text, str):
        raise InputError(f"Expected a SQL expression as text, not {text!r:.100}.")
    inner, reads = _checked(text, variables)
    tree = exp.Paren(this=inner)
    for product in reversed(list(tree.find_all(exp.Mul))):
        for factor, other in [(product.left, product.right), (product.right, product.left)]:
            if isinstance(other.unnest(), exp.Ln | exp.Log):
                is_zero = exp.paren(factor).eq(0)
                product.replace(exp.case().when(is_zero, "0").else_(product.copy()))
                break
    return Formula(f"CAST({_text(tree)} AS DOUBLE)", reads)


def parse_condition(text: str, variables: Vars) -> Formula:
    """A user's SQL for a condition, whose constants are read as the labels of evidence are."""
    inner, reads = _checked(text, variables)
    volatile = any(not isinstance(call, _STEADY) for call in inner.find_all(exp.Func))
    text, tree = _text(inner), exp.Paren(this=inner)
    comparisons: list[_Comparison] = []
    mark = "comparison"
    while mark in text:
        mark += "_"
    for node in list(tree.find_all(exp.Predicate)):
        if comparison := _comparison(node):
            node.replace(exp.Paren(this=exp.Var(this=f"<{mark}{len(comparisons)}>")))
            comparisons.append(comparison)
    pieces = re.split(rf"<{mark}(\d+)>", _text(tree.this))
    parts = tuple(comparisons[int(each)] if i % 2 else each for i, each in enumerate(pieces))
    return _Condition(text, reads, "BOOLEAN", volatile=volatile, parts=parts)


def _text(tree: exp.Expr) -> str:
    return tree.sql("duckdb", comments=False)


def _comparison(node: exp.Expr) -> _Comparison | None:
    """The node as evidence, if it compares a variable with constants."""
    column, others = node.this, [node.args[key] for key in ("low", "high") if key in node.args]
    swapped = isinstance(node.expression, exp.Column)
    if isinstance(node, exp.Binary):
        column, others = (node.right, [node.left]) if swapped else (node.left, [node.right])
    others = others or node.expressions
    if not isinstance(column, exp.Column) or not others:
        return None
    if not all(other.is_string or other.is_number for other in others):
        return None
    name, constants = column.name, tuple(other.to_py() for other in others)
    ends = [float(each) if isinstance(each, Decimal) else each for each in constants]
    evidence: OneOf | Within
    match node:
        case exp.EQ() | exp.NEQ() | exp.In():
            evidence = OneOf(name, constants)
        case exp.Between() if not node.args.get("symmetric"):
            evidence = Within(name, ends[0], ends[1])
        case exp.GT() | exp.GTE() | exp.LT() | exp.LTE():
            included = isinstance(node, exp.GTE | exp.LTE)
            above = isinstance(node, exp.GT | exp.GTE) != swapped
            low, high = (ends[0], None) if above else (None, ends[0])
            evidence = Within(name, low, high, included, included)
        case _:
            return None
    spellings = tuple(other.name if other.is_string else _text(other) for other in others)
    return _Comparison(name, _text(node), evidence, constants, spellings, isinstance(node, exp.NEQ))


def _checked(text: str, variables: Vars) -> tuple[exp.Expr, tuple[str, ...]]:
    """One scalar expression on the variables alone, and the variables that it reads."""
    try:
        trees = sqlglot.parse(text, read="duckdb")
    except (sqlglot.errors.SqlglotError, RecursionError) as error:
        cause = re.sub(r"Required keyword.*>", "it is incomplete", str(error).splitlines()[0])
        raise InputError(f"{text!r} is not a SQL expression: {cause}") from None
    tree = trees[0] if len(trees) == 1 else None
    not_scalar = (exp.Query, exp.AggFunc, exp.Window, exp.Star, exp.Columns, exp.Placeholder)
    if not isinstance(tree, exp.Condition) or tree.find(*not_scalar):
        raise InputError(
            f"{text!r} must be one SQL expression on the variables, with no query or aggregate."
        )
    if tree.find(exp.Rand, exp.Uuid):
        raise InputError(f"{text!r} is random. To draw from a Pot, use sample().")
    by_order = (exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between)
    by_case = {name.lower(): name for name in variables}
    reads = []
    for column in tree.find_all(exp.Column):
        name = by_case.get(column.name.lower())
        if column.name.lower() == PVAL:
            raise InputError(
                f"{text!r} can use only the variables. To filter on pval, use select()."
            )
        if name is None or column.table:
            dotted = ".".join(part.name for part in column.parts)
            if dotted.lower() in by_case:
                raise InputError(
                    f"In SQL, a name with a dot goes in double quotes: {quote(dotted)}."
                )
            unknown = unknown_variable(dotted, variables)
            hint = " In SQL, text goes in single quotes." if column.this.args.get("quoted") else ""
            raise type(unknown)(f"{unknown}{hint}")
        levels = variables[name].levels
        if levels and isinstance(levels[0], str) and isinstance(column.parent, by_order):
            raise InputError(
                f"SQL would compare the levels of {name!r} by spelling, not by their declared "
                f"order. Use evidence instead: {{{name!r}: dp.between(low, high)}}."
            )
        column.set("this", exp.to_identifier(name, quoted=True))
        reads.append(name)
    return tree, tuple(dict.fromkeys(reads))
