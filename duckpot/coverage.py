"""Checks that the grids in a product cover each other.

An absent cell is zero, so a grid that lacks points would otherwise rule them out without a word.
"""

from __future__ import annotations

import math
from collections.abc import Sequence

from duckpot.errors import InputError, UndefinedError
from duckpot.nodes import Contract, Map, Node, Weight, intern
from duckpot.sqltext import fail, literal, over, quote
from duckpot.terms import Formula, Ref

_EDGE = 1e-3  # of the peak: a normal curve that is cut off there loses 1e-4 of its mass
_OUTGROWN = (
    "The posterior of {} has left the grid that rate() placed around the earlier data. "
    "Call rate() on the sum of all the counts instead."
)


def require_aligned(factors: Sequence[Node]) -> None:
    """Raise for two grids on one variable, unless the finer has the other's points."""
    seen: dict[str, tuple[float, float]] = {}
    for var in (var for factor in factors for var in factor.vars.values()):
        if var.lattice and (other := seen.setdefault(var.name, var.lattice)) != var.lattice:
            (fine, start), (coarse, first) = sorted([other, var.lattice])
            if any(abs(math.remainder(x, fine)) > 1e-6 * fine for x in (coarse, first - start)):
                raise InputError(
                    f"The grids of {var.name!r} have different points: from {start:g} in steps of "
                    f"{fine:.6g}, and from {first:g} in steps of {coarse:.6g}. Use one for both."
                )


def within_reach(node: Node) -> Node:
    """The node, or an error if it is an update that presses against an end of a rate's grid."""
    name = next((name for name, var in node.vars.items() if var.clipped), None)
    if name is None or not _is_update(node, name):
        return node
    x, group = quote(name), over(other for other in node.vars if other != name)
    low, high, peak = f"min({x}) {group}", f"max({x}) {group}", f"max(pval) {group}"
    step = f"({high} - {low}) / count(*) {group}"
    at_end = f"({x} = {low} AND {x} > {step} OR {x} = {high} AND 1 - {x} > {step})"
    error = fail(UndefinedError, _OUTGROWN, literal(repr(name)))
    linear, log = (
        Formula(f"CASE WHEN {at_end} AND pval > {least} THEN {error} ELSE pval END")
        for least in (f"{peak} * {literal(_EDGE)}", f"{peak} + {literal(math.log(_EDGE))}")
    )
    columns = tuple((each, Ref(each)) for each in node.vars)
    return intern(Map(node, columns, Weight(linear, log, node.magnitude), "window"))


def _is_update(node: Node, name: str) -> bool:
    """Whether the node is a product in which several factors have the variable."""
    while isinstance(node, Contract):
        node, *others = (factor for factor in node.factors if name in factor.vars)
        if others:
            return True
    return False
