"""Move sums and conditions down to the sources, so that only what is needed is read."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from duckpot import algebra
from duckpot.nodes import Combine, Contract, Filter, Map, Node, Normalize, Source, intern, walk
from duckpot.terms import OneOf, OnVariable, Ref, Term

_MOST_VARIANTS = 4096  # of one node; more are computed together
_NONE: frozenset[Term] = frozenset()


class Ask(NamedTuple):
    """What a reader needs of a node: the cells that meet the conditions, summed to `keep`."""

    keep: frozenset[str]
    conditions: frozenset[Term] = _NONE

    @property
    def lifted(self) -> Ask:
        """The ask with its conditions left for later, and their variables kept instead."""
        return Ask(self.keep | names_in(self.conditions))

    def within(self, other: Ask) -> bool:
        """Whether this can be derived from the answer to `other`."""
        return (
            other.conditions <= self.conditions
            and self.keep <= other.keep
            and names_in(self.conditions - other.conditions) <= other.keep
        )


def names_in(terms: Iterable[Term]) -> frozenset[str]:
    """The variables that the terms read."""
    return frozenset[str]().union(*(term.names for term in terms))


def merged(asks: Collection[Ask]) -> Ask:
    """The least ask from whose answer all these can be derived."""
    common = frozenset.intersection(*(ask.conditions for ask in asks))
    names = (ask.keep | names_in(ask.conditions - common) for ask in asks)
    return Ask(frozenset[str]().union(*names), common)


def derive(node: Node, keep: frozenset[str], conditions: frozenset[Term]) -> Node:
    """Apply conditions and a sum on top of a node."""
    return algebra.project(algebra.keep_rows(node, conditions), _ordered(node, keep))


class _Rule(NamedTuple):
    """How a node answers an ask: what it asks of its children, and what is left to do after."""

    asks: Sequence[Ask]
    build: Callable[[Sequence[Node]], Node]
    left_over: frozenset[Term] = _NONE


def push_down(roots: Sequence[Node]) -> list[Node]:
    """Make every node compute only what its readers ask of it."""
    order = walk(roots)
    divisible = _divisible(order)
    asked: dict[Node, dict[Ask, Ask]] = defaultdict(dict)  # each ask, and the one that serves it
    for root in roots:
        asked[root][_whole(root)] = _whole(root)
    rules: dict[Node, dict[Ask, _Rule]] = {}
    for node in reversed(order):
        asks = asked[node]
        if len(asks) > 1 and not isinstance(node, Source):
            together = merged(asks)
            if together in asks or node not in divisible or len(asks) > _MOST_VARIANTS:
                asked[node] = asks = dict.fromkeys(asks, together)
        rules[node] = {ask: _rule(node, ask) for ask in dict.fromkeys(asks.values())}
        for rule in rules[node].values():
            for child, ask in zip(node.children, rule.asks, strict=True):
                asked[child][ask] = ask

    done: dict[tuple[Node, Ask], Node] = {}
    for node in order:
        answers = {}
        for ask, rule in rules[node].items():
            children = [done[each] for each in zip(node.children, rule.asks, strict=True)]
            answers[ask] = derive(rule.build(children), ask.keep, rule.left_over)
        for ask, served in asked[node].items():
            done[node, ask] = derive(answers[served], ask.keep, ask.conditions - served.conditions)
    return [done[root, _whole(root)] for root in roots]


def _divisible(order: Sequence[Node]) -> set[Node]:
    """The nodes that are cheaper to compute once for each reader than once for all of them.

    Those are views of one source, and views of a bare product: one table for all their readers
    may be the full joint.
    """
    views: set[Node] = set()
    divisible: set[Node] = set()
    for node in order:
        children = node.children
        if views.issuperset(children) and len(children) < 2:
            views.add(node)
            divisible.add(node)
        elif isinstance(node, Contract):
            if all(factor.vars.keys() <= node.vars.keys() for factor in children):
                divisible.add(node)
        elif (divisible if len(children) == 1 else views).issuperset(children):
            divisible.add(node)
    return divisible


def _whole(node: Node, conditions: frozenset[Term] = _NONE) -> Ask:
    return Ask(frozenset(node.vars), conditions)


def _ordered(node: Node, names: Collection[str]) -> tuple[str, ...]:
    return tuple(name for name in node.vars if name in names)


def _about(conditions: frozenset[Term], names: Iterable[str]) -> frozenset[Term]:
    return frozenset(term for term in conditions if not term.names.difference(names))


def _rule(node: Node, ask: Ask) -> _Rule:
    keep, conditions = ask
    match node:
        case Source():
            source = Source(node.table, _ordered(node, keep), node.conditions | conditions)
            return _Rule([], lambda _: intern(source))
        case Filter():
            return _Rule([Ask(keep, conditions | node.conditions)], lambda children: children[0])
        case Contract(factors=[_], op="sum"):
            return _Rule([ask], lambda children: children[0])
        case Contract():
            return _contract_rule(node, ask)
        case Combine(op="+"):
            return _Rule([ask] * len(node.operands), node.over)
        case Combine(operands=[_, right]):  # sums go only into what the right side does not see
            asks = [
                Ask(keep.union(right.vars), conditions),
                _whole(right, _about(conditions, right.vars)),
            ]
            return _Rule(asks, node.over)
        case Normalize():
            pushed = _NONE if node.if_empty else _about(conditions, node.given)
            need = keep.union(node.given, names_in(conditions - pushed))
            return _Rule([Ask(need, pushed)], node.over, conditions - pushed)
        case Map():
            return _map_rule(node, ask)
    raise TypeError(node)


def _contract_rule(node: Contract, ask: Ask) -> _Rule:
    by_name = defaultdict(list)
    for term in ask.conditions:
        by_name[min(term.names, default=None)].append(term)
    pushed = [
        _about(frozenset(t for name in (None, *f.vars) for t in by_name.get(name, ())), f.vars)
        for f in node.factors
    ]
    left_over = ask.conditions.difference(*pushed)
    if node.op == "max":
        asks = [_whole(*each) for each in zip(node.factors, pushed, strict=True)]
        return _Rule(asks, node.over, left_over)

    need = ask.keep | names_in(left_over)
    holders = Counter(name for factor in node.factors for name in factor.vars)
    # A variable fixed to one level has that level in every factor, so nothing need join on it.
    fixed = {
        term.name
        for term in ask.conditions
        if isinstance(term, OneOf) and term.is_single(node.vars[term.name])
    }
    joins = need.union(name for name, n in holders.items() if n > 1 and name not in fixed)
    asks = [
        Ask(joins.intersection(f.vars), terms)
        for f, terms in zip(node.factors, pushed, strict=True)
    ]
    keep = _ordered(node, need)
    return _Rule(
        asks,
        lambda factors: intern(Contract(tuple(factors), keep, "sum", node.broadcast)),
        left_over,
    )


def _map_rule(node: Map, ask: Ask) -> _Rule:
    if node.shape in ("window", "aggregate"):
        return _Rule([_whole(node.child)], node.over, ask.conditions)
    old_name = {name: term.name for name, term in node.columns if isinstance(term, Ref)}
    pushed: dict[Term, Term] = {}
    for term in ask.conditions:
        if all(old_name.get(name) == name for name in term.names):
            pushed[term] = term
        elif isinstance(term, OnVariable) and term.name in old_name:
            pushed[term] = replace(term, name=old_name[term.name])
    left_over, below = ask.conditions.difference(pushed), frozenset(pushed.values())
    if node.weight:
        return _Rule([_whole(node.child, below)], node.over, left_over)

    need = ask.keep | names_in(left_over)
    columns = tuple((name, term) for name, term in node.columns if name in need)
    computed = [name for name, _ in node.columns if name not in old_name]
    one_to_one = (
        need.isdisjoint(computed) or node.shape == "rows" and len(columns) == len(node.vars)
    )

    def build(children: Sequence[Node]) -> Node:
        if all(old_name.get(name) == name for name in need):
            return children[0]
        return intern(Map(children[0], columns, None, "rows" if one_to_one else "merge"))

    return _Rule([Ask(names_in(term for _, term in columns), below)], build, left_over)
