"""The operations of the algebra, from nodes to nodes."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from numbers import Real
from typing import Any, Literal

from duckpot.coverage import require_aligned, within_reach
from duckpot.errors import InputError
from duckpot.nodes import Combine, Contract, Filter, Map, Node, Normalize, Weight, intern, scan
from duckpot.sqltext import fresh, literal, quote
from duckpot.tables import listed_table
from duckpot.terms import Formula, OneOf, Ref, Term, Within
from duckpot.variables import plain, require

_NO_MASS = "Cannot normalize: the total is zero."
ONE = Weight(Formula("CAST(1 AS BIGINT)"), magnitude=12, exact=True)


@dataclass(frozen=True)
class Between:
    """A range of levels, both ends included."""

    low: Any
    high: Any


def between(low: Any = None, high: Any = None) -> Between:
    """Evidence that a variable lies in a range, both ends included. None leaves an end open."""
    return Between(plain(low), plain(high))


@lru_cache(maxsize=256, typed=True)
def constant(value: float) -> Node:
    """A number as a potential with no variables."""
    if not 0 <= value < math.inf:
        raise InputError(f"A pval must be finite and not negative, but this number is {value}.")
    return scan(listed_table(str(value), {}, value if value < 2**63 else float(value)))


def refs(names: Iterable[str]) -> tuple[tuple[str, Term], ...]:
    """The columns of a `Map` that passes these variables on as they are."""
    return tuple((name, Ref(name)) for name in names)


def project(node: Node, keep: Iterable[str], op: Literal["sum", "max"] = "sum") -> Node:
    """Reduce the other variables away. An empty table stays empty."""
    names = tuple(keep)
    return node if names == tuple(node.vars) else intern(Contract((node,), names, op))


def total(node: Node, op: Literal["sum", "max"] = "sum") -> Node:
    """One cell with the whole mass, zero for an empty table."""
    return intern(Combine((project(node, (), op), constant(0)), "+"))


def product(*factors: Node) -> Node:
    """Align on the shared variables and multiply."""
    if len(factors) < 2:
        return factors[0] if factors else constant(1)
    require_aligned(factors)
    return intern(Contract(factors, tuple({name: 0 for each in factors for name in each.vars})))


def reweigh(node: Node, weight: Weight) -> Node:
    """The same cells with new pvals."""
    return intern(Map(node, refs(node.vars), weight))


def ones(node: Node) -> Node:
    """1 in every stored cell."""
    return reweigh(node, ONE)


def levels(node: Node, name: str) -> Node:
    """1 for every known level of a variable: those stored and those declared."""
    seen = ones(project(node, [name]))
    declared = node.vars[name].levels
    if not declared:
        return seen
    return ones(intern(Combine((seen, scan(listed_table("levels", {name: declared}))), "+")))


def broadcast(node: Node, other: Node) -> Node:
    """Repeat `node` over the levels of the variables that only `other` has."""
    lacking = [name for name in other.vars if name not in node.vars]
    if not lacking:
        return node
    axes = (levels(other, name) for name in lacking)
    return intern(Contract((node, *axes), (*node.vars, *lacking), broadcast=True))


def combine(left: Node, op: Literal["+", "-", "/"], right: Node) -> Node:
    """Cell by cell, with an absent cell as zero."""
    if op != "/":
        return intern(Combine((broadcast(left, right), broadcast(right, left)), op))
    if lacking := [name for name in right.vars if name not in left.vars]:
        # An empty divisor has no levels to repeat the cells over, which would hide the error. So
        # the levels get a part that raises it. That has no rows, but an engine cannot know.
        n = fresh("n", left.vars)
        checked = pval_as(intern(Combine((left, ones(project(right, ()))), "/")), n)
        none = keep_rows(checked, [Formula(f"{quote(n)} < 0", (n,), "BOOLEAN")])
        blank = intern(Map(none, tuple((name, Formula("NULL", type="NULL")) for name in lacking)))
        left = broadcast(left, intern(Combine((ones(project(right, lacking)), blank), "+")))
    return intern(Combine((left, right), "/"))


def normalize(node: Node, given: Iterable[str] = (), if_empty: str | None = None) -> Node:
    """Divide by the projection on `given`. With no `given`, zero mass is always an error."""
    names = tuple(given)
    return intern(Normalize(within_reach(node), names, if_empty or (None if names else _NO_MASS)))


def keep_rows(node: Node, conditions: Iterable[Term]) -> Node:
    """The cells that meet every condition."""
    terms = frozenset(conditions)
    return intern(Filter(node, terms)) if terms else node


def is_many(value: Any) -> bool:
    """Whether evidence names a set or a range of levels, rather than one."""
    single = isinstance(value, str | bytes) or getattr(value, "ndim", 1) == 0
    return isinstance(value, Between) or isinstance(value, Iterable) and not single


def condition(node: Node, name: str, value: Any) -> Term:
    """Evidence on one variable as a condition: a level, several levels or a range."""
    require([name], node.vars)
    if isinstance(value, Between):
        return Within(name, value.low, value.high).on(node.vars[name])
    return OneOf(name, tuple(map(plain, value if is_many(value) else [value])))


def conditions(node: Node, evidence: Mapping[str, Any]) -> list[Term]:
    """Evidence as conditions."""
    if not isinstance(evidence, Mapping):
        raise InputError(f"Evidence is a dict from variables to levels, not {evidence!r:.100}.")
    return [condition(node, name, value) for name, value in evidence.items()]


def get_slice(node: Node, evidence: Mapping[str, Any]) -> Node:
    """Keep the matching cells, and drop the variables that are fixed to one level."""
    kept = (name for name in node.vars if name not in evidence or is_many(evidence[name]))
    return project(keep_rows(node, conditions(node, evidence)), kept)


def impossible(evidence: Iterable[object]) -> str:
    """The message for evidence that leaves no mass."""
    text = " and ".join(map(str, evidence))
    return f"The evidence is impossible: no mass has {text}." if text else _NO_MASS


def given(node: Node, evidence: Mapping[str, Any]) -> Node:
    """Apply the evidence, then normalise."""
    return normalize(get_slice(node, evidence), (), impossible(conditions(node, evidence)))


def prob(node: Node, names: Sequence[str], by: Sequence[str], where: Sequence[Term]) -> Node:
    """P(names | by, where), with the variables of `by` first."""
    if both := [name for name in names if name in by]:
        raise InputError(f"{both[0]!r} is both asked for and given. Name it on one side only.")
    return normalize(project(keep_rows(node, where), [*by, *names]), by, impossible(where))


def unscaled(node: Node) -> Node:
    """The node up to a constant, for callers that normalise it and so catch zero mass."""
    return node.child if isinstance(node, Normalize) and not node.given else node


def assimilate(prior: Node, likelihood: Node, undo: bool = False) -> Node:
    """Bayes' rule, on the prior's variables. With `undo` the likelihood is divided out."""
    if likelihood.vars.keys().isdisjoint(prior.vars):  # it would change nothing
        require(likelihood.vars, prior.vars)
    base = unscaled(prior)
    joint = combine(base, "/", likelihood) if undo else product(base, likelihood)
    message = "The evidence is impossible: its likelihood is zero wherever the prior has mass."
    return normalize(project(joint, prior.vars), (), None if undo else message)


def rescale(node: Node, margin: Node) -> Node:
    """Jeffrey's rule: the same conditionals under a new margin."""
    require(margin.vars, node.vars)
    message = "Cannot rake: a margin has mass at {}, where the table has none."
    return product(node, intern(Combine((margin, project(node, margin.vars)), "/", message)))


def power(node: Node, exponent: float) -> Node:
    """Each pval to a positive power."""
    if not isinstance(exponent, Real) or not 0 < float(exponent) < math.inf:
        raise InputError(
            f"The exponent must be positive and finite, not {exponent}: an absent cell is zero, "
            "and zero has no such power. To invert, divide."
        )
    k = literal(float(exponent))
    linear, log = Formula(f"power(CAST(pval AS DOUBLE), {k})"), Formula(f"{k} * pval")
    return reweigh(node, Weight(linear, log, node.magnitude * max(exponent, 1) + 12))


def round_to(node: Node, digits: int) -> Node:
    """Each pval rounded, halves to even."""
    rounded = Formula(f"round_even(CAST(pval AS DOUBLE), {int(digits)})")
    return reweigh(node, Weight(rounded, magnitude=node.magnitude + 12, spares_counts=digits >= 0))


def pval_as(node: Node, name: str) -> Node:
    """The pvals moved into a new variable, leaving 1 in every cell."""
    column = Formula("pval", type="BIGINT" if node.exact else "DOUBLE")
    return intern(Map(node, (*refs(node.vars), (name, column)), ONE))


def cell_count(node: Node) -> Node:
    """The number of stored cells. It reads each pval, so that an undefined one is still found."""
    counted = Weight(Formula("count(CASE WHEN pval >= 0 THEN 1 END)"), magnitude=12, exact=True)
    return intern(Map(node, (), counted, "aggregate"))


def differences(left: Node, right: Node, rtol: float, atol: float) -> Node:
    """The number of cells in which two nodes on the same variables differ."""
    side = fresh("side", left.vars)
    tagged = tuple(
        intern(Map(node, (*refs(left.vars), (side, Formula(str(tag), type="INTEGER")))))
        for tag, node in enumerate([left, right])
    )
    x, y = (f"sum(CASE WHEN {quote(side)} = {tag} THEN pval ELSE 0 END)" for tag in (0, 1))
    differ = (
        f"abs({x} - {y}) > {literal(float(atol))} + {literal(float(rtol))} * greatest({x}, {y})"
    )
    flag = Formula(f"CAST({differ} AS BIGINT)", (side,))
    both: Node = intern(Combine(tagged, "+"))
    if rtol and not atol:  # each side's share of its cell is in range, whatever the scale
        both = intern(Normalize(both, tuple(left.vars)))
    return total(intern(Map(both, refs(left.vars), Weight(flag, None, 12, True), "aggregate")))
