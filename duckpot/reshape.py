"""Operations that change labels rather than pvals, from nodes to nodes."""

from __future__ import annotations

import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from duckpot import algebra
from duckpot.errors import InputError
from duckpot.nodes import Combine, Contract, Map, Node, Normalize, intern, scan
from duckpot.sqltext import fail, fresh, literal, over, quote
from duckpot.tables import listed_table
from duckpot.terms import Cases, Declared, Formula, OneOf, Ref, Term, Within
from duckpot.variables import plain, read_label, require

_LONGEST_CASE = 64  # a longer mapping is joined as a table, since CASE tries branches in turn
_MOST_BINS = 10_000


def rename(node: Node, names: Mapping[str, str]) -> Node:
    """Give variables new names."""
    require(names, node.vars)
    if not all(isinstance(new, str) for new in names.values()):
        raise InputError(f"New names must be text: {dict(names)!r}.")
    return intern(Map(node, tuple((names.get(name, name), Ref(name)) for name in node.vars)))


def replace(
    node: Node, terms: Mapping[str, Term], shape: Literal["rows", "merge"] = "merge"
) -> Node:
    """Compute some variables anew."""
    require(terms, node.vars)
    columns = tuple((name, terms.get(name, Ref(name))) for name in node.vars)
    return intern(Map(node, columns, None, shape))


def retype(node: Node, types: Mapping[str, str]) -> Node:
    """Convert variables to other types. A label that would lose something is an error."""
    casts = {}
    for name, to in types.items():
        if name in node.vars and node.vars[name].type != to:
            column = quote(name)
            cast = f"TRY_CAST({column} AS {to})"
            wider = {"BIGINT": "DOUBLE", "DATE": "TIMESTAMP"}.get(to)
            whole = f"{cast} = TRY_CAST({column} AS {wider})" if wider else f"{cast} IS NOT NULL"
            error = fail(
                InputError, "{} has the level {}, which is no " + to, literal(name), column
            )
            text = f"CASE WHEN {column} IS NULL OR {whole} THEN {cast} ELSE {error} END"
            casts[name] = Formula(text, (name,), to)
    return replace(node, casts) if casts else node


def translate(node: Node, name: str, mapping: Node) -> Node:
    """Replace a variable's levels through a table of ones on it and on one new variable."""
    (new,) = (other for other in mapping.vars if other != name)
    keep = tuple(new if other == name else other for other in node.vars)
    return rename(intern(Contract((node, mapping), keep, broadcast=True)), {new: name})


def recode(node: Node, name: str, mapping: Mapping[Any, Any]) -> Node:
    """Give levels new labels. Those left out keep theirs, and levels with one label merge."""
    require([name], node.vars)
    var = node.vars[name]
    labels = {read_label(plain(old), var): plain(new) for old, new in mapping.items()}
    if not labels:
        return node
    order = None
    if var.levels and all(level in labels for level in var.levels):
        order = tuple({labels[level]: 0 for level in var.levels if labels[level] is not None})
    elif var.levels and all(isinstance(each, str) for each in [*var.levels, *labels.values()]):
        order = tuple({labels.get(level, level): 0 for level in var.levels})
    if len(labels) <= _LONGEST_CASE:
        branches = tuple((OneOf(name, (old,)), new) for old, new in labels.items())
        return replace(node, {name: Cases(name, branches, "keep", order)})
    columns = {name: list(labels), fresh("new", node.vars): list(labels.values())}
    mapped = translate(node, name, scan(listed_table("recode", columns)))
    example = next((label for label in labels.values() if label is not None), None)
    retyped = Cases(name, ((Formula("FALSE"), example),), "keep", order)
    rest = algebra.keep_rows(node, [OneOf(name, tuple(labels), negated=True)])
    return intern(Combine((mapped, replace(rest, {name: retyped})), "+"))


def binarize(node: Node, ones: Mapping[str, Any]) -> Node:
    """1 for the levels named and 0 for the others. A missing level stays missing unless named."""
    terms = {}
    for test, name in zip(algebra.conditions(node, ones), ones, strict=True):
        present = Formula(f"{quote(name)} IS NOT NULL", (name,))
        terms[name] = Cases(name, ((test, 1), (present, 0)), "fail")
    return replace(node, terms)


def with_levels(node: Node, name: str, levels: Sequence[Any]) -> Node:
    """Declare a variable's levels and their order."""
    labels = tuple(map(plain, levels))
    if not labels or isinstance(levels, str) or len(set(labels)) < len(labels):
        raise InputError(f"The levels of {name!r} must be a list with no repeats: {levels!r:.200}")
    return replace(node, {name: Declared(name, labels)}, "rows")


def bin_by_edges(
    node: Node, name: str, edges: Sequence[Any], labels: Sequence[Any] | None = None
) -> Node:
    """Intervals that include their lower edge; the last includes both, as in numpy."""
    cuts = [plain(edge) for edge in edges]
    pairs = list(itertools.pairwise(cuts))
    if not 0 < len(pairs) <= _MOST_BINS or None in cuts or any(low >= high for low, high in pairs):
        raise InputError(f"Bins need 2 to {_MOST_BINS:,} increasing edges, not {edges!r:.200}.")
    closed = [False] * (len(pairs) - 1) + [True]
    spans = [
        f"[{_edge(low)}, {_edge(high)}{']' if last and high != math.inf else ')'}"
        for (low, high), last in zip(pairs, closed, strict=True)
    ]
    names = _bin_labels(labels, spans)
    branches: list[tuple[Term, Any]] = [
        (Within(name, low, high, high_included=last), label)
        for (low, high), last, label in zip(pairs, closed, names, strict=True)
    ]
    if isinstance(names[0], str):  # values outside get bins of their own, so no mass is lost
        branches.append((Within(name, None, cuts[0]), f"< {_edge(cuts[0])}"))
        branches.append((Within(name, cuts[-1], None), f"> {_edge(cuts[-1])}"))
    return replace(node, {name: Cases(name, tuple(branches), "fail", tuple(dict.fromkeys(names)))})


def bin_by_quantiles(
    node: Node, name: str, count: int, labels: Sequence[Any] | None = None
) -> Node:
    """`count` bins of about equal mass. Equal values share a bin, so some may be empty."""
    if not 0 < count <= _MOST_BINS:
        raise InputError(f"The number of bins must be from 1 to {_MOST_BINS:,}, not {count}.")
    column, new = quote(name), fresh("bin", node.vars)
    mass = f"CAST(CASE WHEN {column} IS NULL THEN 0 ELSE pval END AS DOUBLE)"
    below = f"sum({mass}) OVER (ORDER BY {column} ROWS UNBOUNDED PRECEDING) - {mass} / 2"
    share = f"COALESCE(({below}) / NULLIF(sum({mass}) OVER (), 0), 0)"
    index = f"greatest(floor({count} * {share} - {literal(1e-9)}), 0)"
    text = f"CASE WHEN {column} IS NOT NULL THEN CAST({index} AS BIGINT) END"
    columns = ((name, Ref(name)), (new, Formula(text, (name,), "BIGINT", numeric=(name,))))
    shares = intern(Normalize(algebra.project(node, [name])))  # in range, whatever the scale
    numbered = intern(Map(shares, columns, algebra.ONE, "window"))
    label: Term
    if labels is None:  # with its range, a bin cannot be taken for that of other data
        ends = (f"CAST({end}({column}) {over([new])} AS VARCHAR)" for end in ("min", "max"))
        number = f"lpad(CAST({quote(new)} + 1 AS VARCHAR), {len(str(count))}, '0')"
        span = " || ', ' || ".join(ends)
        label = Formula(f"'Q' || {number} || ' [' || {span} || ']'", (name, new), "VARCHAR")
    else:
        names = _bin_labels(labels, [""] * count)
        branches = tuple((OneOf(new, (i,)), each) for i, each in enumerate(names))
        label = Cases(new, branches, "fail", tuple(dict.fromkeys(names)))
    return translate(
        node, name, intern(Map(numbered, ((name, Ref(name)), (new, label)), None, "window"))
    )


def _edge(value: Any) -> str:
    return f"{value:.15g}" if isinstance(value, float) else str(value)


def _bin_labels(labels: Sequence[Any] | None, default: list[str]) -> list[Any]:
    if labels is not None and len(labels) != len(default):
        raise InputError(f"There are {len(default)} bins, but {len(labels)} labels.")
    return default if labels is None else [plain(label) for label in labels]
