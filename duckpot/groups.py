"""Builders of the `Map` nodes that compute numbers over groups of cells."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, Literal

import pyarrow as pa

from duckpot import algebra, convert
from duckpot.compiler.arithmetic import DIGITS
from duckpot.engines.runner import Output, Runner
from duckpot.errors import InputError
from duckpot.nodes import SUM_DIGITS, Contract, Map, Node, Normalize, Weight, intern
from duckpot.sqltext import fail, fresh, literal, over, quote
from duckpot.terms import Formula, Term
from duckpot.variables import PVAL

Columns = Mapping[str, str | Term]  # text is the SQL of a double

NOT_COUNTS = "This needs counts, but the Pot holds probabilities. Pass it before normalizing."

_DOUBLE = "CAST(pval AS DOUBLE)"
MASS = f"sum({_DOUBLE})"


def spare(taken: Iterable[str], *wanted: str) -> list[str]:
    """Names for new columns. Plain words stay plain, so a formula can use them unquoted."""
    names = list(taken)
    return [fresh(name, names) for name in wanted]


def apart(**roles: Sequence[str]) -> None:
    """Raise if a variable has two roles."""
    seen: dict[str, str] = {}
    for role, names in roles.items():
        for name in names:
            if seen.setdefault(name, role) != role:
                raise InputError(f"{name!r} is in both {seen[name]}= and {role}=. Name it once.")


def if_present(name: str) -> str:
    """A variable in the cells with mass, and NULL in the others. A missing level is an error."""
    message = "{} has missing values. To leave them out, use drop_missing({})."
    error = fail(InputError, message, literal(repr(name)), literal(repr(name)))
    column = quote(name)
    return f"CASE WHEN pval = 0 THEN NULL WHEN {column} IS NULL THEN {error} ELSE {column} END"


def number(name: str) -> str:
    """`if_present`, as a double."""
    return f"CAST({if_present(name)} AS DOUBLE)"


def expected(value: str, window: str = "") -> str:
    """The weighted mean of an expression, as an aggregate or with an OVER clause."""
    return f"sum(pval * {value}) {window} / NULLIF(sum(pval) {window}, 0)"


def mass_if(test: str) -> str:
    """The mass of the cells that pass a test, as an aggregate."""
    return f"sum(CASE WHEN {test} THEN {_DOUBLE} ELSE 0 END)"


def _map(
    node: Node,
    keep: Iterable[str],
    columns: Columns,
    weight: str | Weight,
    shape: Literal["rows", "window", "aggregate"],
) -> Node:
    terms = ((n, Formula(sql) if isinstance(sql, str) else sql) for n, sql in columns.items())
    if isinstance(weight, str):
        weight = Weight(Formula(weight), magnitude=node.magnitude + SUM_DIGITS)
    return intern(Map(node, (*algebra.refs(keep), *terms), weight, shape))


def rows(node: Node, keep: Iterable[str], columns: Columns, weight: str | Weight = _DOUBLE) -> Node:
    """The variables in `keep` and new columns, which together must tell the cells apart."""
    return _map(node, keep, columns, weight, "rows")


def window(node: Node, columns: Columns, weight: str | Weight = _DOUBLE) -> Node:
    """The cells with more columns, which may use window functions."""
    return _map(node, node.vars, columns, weight, "window")


def aggregate(node: Node, by: Iterable[str], columns: Columns, weight: str | Weight = MASS) -> Node:
    """One cell for each group, by default with its mass. The columns are aggregates."""
    return _map(node, by, columns, weight, "aggregate")


def additive(node: Node, sql: str = _DOUBLE) -> Weight:
    """The weight of a step whose columns are sums over pval, so that it can read rows uncounted."""
    return Weight(Formula(sql), magnitude=node.magnitude + SUM_DIGITS, additive=True)


def relative(node: Node, by: Sequence[str] = ()) -> Node:
    """The pvals as doubles in range, up to a factor for each group.

    This is all that a weighted summary needs, and unlike normalising it costs no pass over the
    cells unless they are held as logarithms.
    """
    shifted = Formula(f"pval - max(pval) {over(by)}")
    is_guarded = isinstance(node, Contract) and len(node.factors) > 1  # so no second check
    magnitude = min(node.magnitude, DIGITS) if is_guarded else node.magnitude
    return window(node, {}, Weight(Formula(_DOUBLE), shifted, magnitude, additive=True))


def require_counts(node: Node) -> None:
    """Raise for a node that was normalised, which no longer says how much data there is."""
    if isinstance(node, Normalize):
        raise InputError(NOT_COUNTS)


def event(node: Node, evidence: Mapping[str, Any], what: str) -> list[Term]:
    """The conditions of an argument that must be evidence."""
    if not isinstance(evidence, Mapping) or not evidence:
        raise InputError(f"{what}= is a dict such as {{'variable': level}}, not {evidence!r:.100}.")
    return algebra.conditions(node, evidence)


def flagged(node: Node, keep: Sequence[str], *tests: Sequence[Term]) -> tuple[Node, list[str]]:
    """The mass by `keep` and by the outcome of each condition, and SQL for each list holding."""
    columns: list[tuple[str, Term]] = []
    holds = []
    for terms in tests:
        names = spare(node.vars, *(f"test_{len(columns) + i}" for i in range(len(terms))))
        columns += zip(names, terms, strict=True)
        holds.append(f"({' AND '.join(names)})")
    return intern(Map(node, (*algebra.refs(keep), *columns), None, "merge")), holds


def fetch(runner: Runner, node: Node, by: Sequence[str] = ()) -> pa.Table:
    """The cells that have mass, sorted by group, with `pval` last."""
    (table,) = runner.fetch([Output(node, [(name, False) for name in by])])
    table = convert.named(table, node.vars)
    has_mass = table[PVAL].to_numpy() > 0
    return convert.with_levels(table if has_mass.all() else table.filter(has_mass), node.vars)
