"""The expression nodes. Each stands for a table with one row per assignment and a `pval`.

Nodes are interned: equal expressions are one object, so a shared subexpression is found by
identity. Build them with `intern(...)`, and never change one.
"""

from __future__ import annotations

import math
import weakref
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, TypeVar

from duckpot.tables import USUAL_MAGNITUDE, Table
from duckpot.terms import Formula, Term
from duckpot.variables import Var, cut_by_choice, meet, require, schema

SUM_DIGITS = 12.0  # log10 of the most cells that are ever summed


class Node:
    """What every node knows about itself without a query."""

    __match_args__: tuple[str, ...]
    children: tuple[Node, ...]
    vars: dict[str, Var]
    exact: bool  # pvals are 64-bit integers
    magnitude: float  # a bound on |log10| of any non-zero sum of pvals
    measured: bool  # that bound is certain
    portable: bool  # any engine can compute it

    def _derive(
        self, children: tuple[Node, ...], variables: dict[str, Var], exact: bool, magnitude: float
    ) -> None:
        self.children, self.vars, self.exact, self.magnitude = children, variables, exact, magnitude
        self.measured = all(child.measured for child in children)
        self.portable = all(child.portable for child in children)

    def over(self, children: Sequence[Node]) -> Node:
        """The same operation on other children."""
        if all(new is old for new, old in zip(children, self.children, strict=True)):
            return self
        first, *rest = self.__match_args__
        fields = [getattr(self, name) for name in rest]
        many = isinstance(getattr(self, first), tuple)
        make: Callable[..., Node] = type(self)
        return intern(make(tuple(children) if many else children[0], *fields))


@dataclass(eq=False, repr=False)
class Source(Node):
    """A count query: the rows of a table that meet the conditions, summed to `keep`."""

    table: Table
    keep: tuple[str, ...]
    conditions: frozenset[Term] = frozenset()

    def __post_init__(self) -> None:
        table = self.table
        _check(self.conditions, table.vars)
        magnitude = USUAL_MAGNITUDE if table.magnitude is None else table.magnitude
        self._derive((), _kept(self.keep, table.vars), table.exact, magnitude)
        self.measured = table.exact or table.magnitude is not None
        self.portable = table.portable


@dataclass(eq=False, repr=False)
class Contract(Node):
    """The product of the factors, reduced to `keep` by sum or max."""

    factors: tuple[Node, ...]
    keep: tuple[str, ...]
    op: Literal["sum", "max"] = "sum"
    broadcast: bool = False  # all factors but one only repeat its cells, so counts stay exact

    def __post_init__(self) -> None:
        factors = self.factors
        exact = all(f.exact for f in factors) and (self.broadcast or len(factors) == 1)
        variables = _kept(self.keep, joined(factors))
        self._derive(factors, variables, exact, sum(f.magnitude for f in factors))


@dataclass(eq=False, repr=False)
class Combine(Node):
    """Cell by cell: a sum of any number of operands, or a difference or quotient of two.

    The operands have the same variables, except that a divisor may have fewer.
    """

    operands: tuple[Node, ...]
    op: Literal["+", "-", "/"]
    undefined: str = "Cannot divide: the divisor is zero or absent at {}."

    def __post_init__(self) -> None:
        operands = self.operands
        magnitudes = [operand.magnitude for operand in operands]
        magnitude = {
            "+": max(magnitudes) + math.log10(len(operands)),
            "-": max(magnitudes) + 16,
            "/": sum(magnitudes) + SUM_DIGITS,
        }[self.op]
        exact = self.op != "/" and all(operand.exact for operand in operands)
        variables = joined(operands)
        for name, var in variables.items() if self.op == "+" else ():
            if var.lattice and any(each.vars[name].lattice != var.lattice for each in operands):
                variables = variables | {name: var._replace(lattice=None)}  # the points of both
        self._derive(operands, variables, exact, magnitude)


@dataclass(eq=False, repr=False)
class Normalize(Node):
    """Each cell over the total of its `given` group. With `if_empty`, no mass is that error."""

    child: Node
    given: tuple[str, ...] = ()
    if_empty: str | None = None

    def __post_init__(self) -> None:
        require(self.given, self.child.vars)
        magnitude = max(2 * self.child.magnitude, SUM_DIGITS if self.given else 0)
        self._derive((self.child,), self.child.vars, False, magnitude)


@dataclass(eq=False, repr=False)
class Filter(Node):
    """The cells that meet every condition."""

    child: Node
    conditions: frozenset[Term]

    def __post_init__(self) -> None:
        _check(self.conditions, self.child.vars)
        tested = (name for term in self.conditions for name in term.names)
        variables = cut_by_choice(self.child.vars, tested)
        self._derive((self.child,), variables, self.child.exact, self.child.magnitude)


@dataclass(frozen=True)
class Weight:
    """A new pval, as a formula, as a formula for its logarithm, or both ways.

    In `log`, `pval` stands for the logarithm of the old one, and NULL for the logarithm of zero.
    """

    linear: Formula | None = None
    log: Formula | None = None
    magnitude: float = math.inf
    exact: bool = False
    spares_counts: bool = False  # it leaves integers as they are, which a text file shows late
    additive: bool = False  # its `Map` works as well on a cell that is split into several rows

    @property
    def formulas(self) -> list[Term]:
        """Those of the two that are given."""
        return [formula for formula in (self.linear, self.log) if formula]


@dataclass(eq=False, repr=False)
class Map(Node):
    """New columns and, with `weight`, a new pval.

    The shape says what the terms may do. "rows": distinct rows stay distinct. "merge": rows that
    become equal are summed. "window": terms may use window functions, and rows stay distinct.
    "aggregate": the columns that are a `Ref` form groups, and the other terms are aggregates.
    """

    child: Node
    columns: tuple[tuple[str, Term], ...]
    weight: Weight | None = None
    shape: Literal["rows", "merge", "window", "aggregate"] = "rows"

    def __post_init__(self) -> None:
        child = self.child
        if self.weight and self.weight.spares_counts and child.exact:
            self.weight = None
        weight = self.weight
        _check(self.terms, child.vars)
        variables = schema(term.var(name, child.vars) for name, term in self.columns)
        scale = weight or child
        self._derive((child,), variables, scale.exact, scale.magnitude)

    @property
    def terms(self) -> list[Term]:
        """Every expression that it computes."""
        return [term for _, term in self.columns] + (self.weight.formulas if self.weight else [])


def _check(terms: Iterable[Term], variables: dict[str, Var]) -> None:
    for term in terms:
        require(term.names, variables)
        term.sql(variables)


def _kept(keep: tuple[str, ...], variables: dict[str, Var]) -> dict[str, Var]:
    require(keep, variables)
    kept = {name: variables[name] for name in keep}
    return kept if len(kept) == len(keep) else schema(variables[name] for name in keep)


def joined(nodes: Sequence[Node]) -> dict[str, Var]:
    """The variables of all the nodes. Raises if two of them cannot meet."""
    if len(nodes) == 1:
        return nodes[0].vars
    merged = dict(nodes[0].vars)
    for node in nodes[1:]:
        for name, var in node.vars.items():
            merged[name] = meet(merged[name], var) if name in merged else var
    if len(set(map(str.lower, merged))) < len(merged):
        schema(merged.values())
    return merged


N = TypeVar("N", bound=Node)
_INTERNED: weakref.WeakValueDictionary[tuple[Any, ...], Any] = weakref.WeakValueDictionary()


def intern(node: N) -> N:
    """The one node that equals `node`."""
    key = (type(node), *(getattr(node, name) for name in node.__match_args__))
    found: N = _INTERNED.setdefault(key, node)
    return found


def scan(table: Table) -> Source:
    """A whole table."""
    return intern(Source(table, tuple(table.vars)))


def moved(source: Source, table: Table) -> Source:
    """The same count query on another table."""
    return source if table is source.table else intern(replace(source, table=table))


def walk(roots: Iterable[Node], stop: Callable[[Node], bool] | None = None) -> list[Node]:
    """Every node once, children first. The children of a node that `stop` accepts are left out."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack = [(root, False) for root in reversed(list(roots))]
    while stack:
        node, expanded = stack.pop()
        if expanded:
            order.append(node)
        elif node not in seen:
            seen.add(node)
            stack.append((node, True))
            if stop is None or not stop(node):
                stack.extend((child, False) for child in reversed(node.children))
    return order


def uses(roots: Sequence[Node], order: Iterable[Node]) -> Counter[Node]:
    """How often each node is a root or a child of one in `order`."""
    return Counter([*roots, *(child for node in order for child in node.children)])


def rewrite(roots: Sequence[Node], change: Callable[[Node], Node]) -> list[Node]:
    """The roots with `change` applied to every node, children first."""
    done: dict[Node, Node] = {}
    for node in walk(roots):
        done[node] = change(node.over([done[child] for child in node.children]))
    return [done[root] for root in roots]


def sources(roots: Iterable[Node]) -> list[Source]:
    """The count queries that the roots start from."""
    return [node for node in walk(roots) if isinstance(node, Source)]
