"""Make the labels of tables that meet comparable: one type, and one spelling of each float.

This is part of the meaning of a plan, so it runs with the optimizer off too.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from typing import NamedTuple

from duckpot import algebra, reshape
from duckpot.errors import TypeMismatchError
from duckpot.nodes import Combine, Map, Node, Source, Weight, intern, joined, rewrite, scan
from duckpot.sqltext import column_name, fail, fresh, literal, quote
from duckpot.tables import Memory
from duckpot.terms import LARGEST_TOLERANCE, RELATIVE_TOLERANCE, Formula, Ref
from duckpot.variables import Var

_TOO_LONG = "{} meets floats, which cannot hold its level {}. Make both sides integers."
_TWO = Weight(Formula("CAST(2 AS BIGINT)"), magnitude=12, exact=True)


class _Grid(NamedTuple):
    """Where the levels of a float variable come from. Equal `points` need no matching."""

    points: Hashable
    node: Node
    name: str

    def levels(self, name: str) -> Node:
        return reshape.rename(algebra.project(self.node, [self.name]), {self.name: name})


def match_keys(roots: Sequence[Node]) -> list[Node]:
    """Convert the variables that the inputs of a node share, where they differ."""
    grids: dict[Node, dict[str, _Grid]] = {}

    def grid(node: Node, name: str) -> _Grid:
        return grids.get(node, {}).get(name) or _Grid((node, name), node, name)

    def match(node: Node) -> Node:
        if len(node.children) > 1:
            common = joined(node.children)
            children = [_converted(child, common) for child in node.children]
            shared: dict[str, _Grid] = {}
            for i, child in enumerate(children):
                for name in _floats(child):
                    own = grid(child, name)
                    first = shared.setdefault(name, own)
                    if first.points != own.points:
                        children[i] = _snapped(children[i], name, own, first)
                        if isinstance(node, Combine) and node.op != "/":
                            both = (first.levels(name), algebra.project(children[i], [name]))
                            shared[name] = grid(intern(Combine(both, "+")), name)
            node = node.over(children)
            grids[node] = shared
        elif isinstance(node, Source):
            whole = scan(node.table) if node.table.points else node
            grids[node] = {name: _Grid(_points(node, name), whole, name) for name in _floats(node)}
        else:
            columns = node.columns if isinstance(node, Map) else algebra.refs(node.vars)
            passed = {name: term.name for name, term in columns if isinstance(term, Ref)}
            below = node.children[0]
            grids[node] = {n: grid(below, passed[n]) for n in _floats(node) if n in passed}
        return node

    return rewrite(roots, match)


def _floats(node: Node) -> list[str]:
    return [name for name, var in node.vars.items() if var.kind == "float"]


def _points(source: Source, name: str) -> Hashable:
    table = source.table
    if name in table.points:
        return table.points[name]
    if isinstance(table, Memory) and table.data.num_rows <= 20_000 and not source.conditions:
        return frozenset(table.data[column_name(name)].to_pylist())
    return table, name, source.conditions


def _converted(node: Node, common: dict[str, Var]) -> Node:
    casts = {}
    for name, var in node.vars.items():
        to = common[name]
        if to.type and var.type != to.type and (var.kind != to.kind or var.kind == "float"):
            # By way of text, a FLOAT 0.1 becomes the DOUBLE 0.1.
            value = {"FLOAT": f"CAST({quote(name)} AS VARCHAR)", "NULL": "NULL"}.get(var.type or "")
            text = f"CAST({value or quote(name)} AS {to.type})"
            if to.kind == "float" and var.type in ("BIGINT", "UBIGINT", "HUGEINT"):
                lost = fail(TypeMismatchError, _TOO_LONG, literal(repr(name)), quote(name))
                text = f"CASE WHEN abs({quote(name)}) > {2**53} THEN {lost} ELSE {text} END"
            casts[name] = Formula(text, (name,), to.type, levels=var.levels)
    return reshape.replace(node, casts) if casts else node


def _snapped(node: Node, name: str, own: _Grid, other: _Grid) -> Node:
    """`node` with each level that `other` lacks moved to its neighbour there, if that is near."""
    marks = (algebra.ones(other.levels(name)), algebra.reweigh(own.levels(name), _TWO))
    x = quote(name)
    relative, most = literal(RELATIVE_TOLERANCE), literal(LARGEST_TOLERANCE)
    branches = []
    for step, back in [("lag", "lead"), ("lead", "lag")]:
        mark, point = (f"{step}({column}) OVER (ORDER BY {x})" for column in ("pval", x))
        gap, size = f"abs({point} - {x})", f"greatest(abs({point}), abs({x}))"
        around = (f"abs({way}({x}, {n}) OVER (ORDER BY {x}))" for way, n in [(step, 2), (back, 1)])
        nearest = f"least({', '.join(around)})"
        zero = f"{size} <= {most} * {nearest}"  # no digits agree, but both vanish beside the next
        near = f"{gap} <= {most} AND ({gap} <= {relative} * abs({x}) OR {zero})"
        branches.append(f"WHEN pval = 2 AND {mark} = 1 AND {near} THEN {point}")
    moved = Formula(f"CASE {' '.join(branches)} ELSE {x} END", (name,), like=name)
    columns = ((name, Ref(name)), (fresh("point", node.vars), moved))
    mapping = intern(Map(intern(Combine(marks, "+")), columns, None, "window"))
    return reshape.translate(node, name, algebra.ones(mapping))
