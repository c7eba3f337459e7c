"""Checks of what the learners are given: counts, edges and priors."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from graphlib import CycleError, TopologicalSorter
from numbers import Real
from typing import Any

from duckpot.errors import InputError, unknown_variable
from duckpot.pot import Pot
from duckpot.variables import require

Edge = tuple[str, str]
Edges = Iterable[Edge]


def variables(counts: Pot) -> list[str]:
    """The variables to learn about."""
    if not isinstance(counts, Pot):
        raise InputError(
            f"Learning takes a Pot of counts, not a {type(counts).__name__}. "
            "Make one with dp.read() or dp.Pot()."
        )
    if not counts.vars:
        raise InputError("There is nothing to learn from: the counts have no variables.")
    return counts.vars


def one_name(name: str, counts: Pot, argument: str) -> str:
    """An argument that names one variable."""
    if not isinstance(name, str):
        raise InputError(f"{argument}= takes the name of one variable, not {name!r:.100}.")
    if name not in variables(counts):
        raise unknown_variable(name, counts.vars)
    return name


def pseudo_count(prior: float) -> float:
    """The argument `prior`."""
    if not (isinstance(prior, Real) and 0 <= prior < math.inf):
        raise InputError(f"prior= is a count to add to each cell, 0 or more, not {prior!r:.100}.")
    return float(prior)


def pairs(edges: Any, counts: Pot, argument: str) -> list[Edge]:
    """The distinct edges, each a parent and a child among the variables."""
    is_list = isinstance(edges, Iterable) and not isinstance(edges, str)
    found = []
    for edge in edges if is_list else [edges]:
        is_pair = isinstance(edge, tuple | list) and len(edge) == 2
        if not (is_pair and all(isinstance(name, str) for name in edge)):
            raise InputError(
                f"{argument}= takes a list of (parent, child) pairs, but it has {edge!r:.100}."
            )
        require(edge, counts._node.vars)
        found.append((edge[0], edge[1]))
    return list(dict.fromkeys(found))


def parents_of(edges: Edges, counts: Pot, argument: str = "edges") -> dict[str, list[str]]:
    """The parents of every variable of the counts. A cycle is an error."""
    parents: dict[str, list[str]] = {name: [] for name in variables(counts)}
    for parent, child in pairs(edges, counts, argument):
        parents[child].append(parent)
    parents_first(parents)
    return parents


def parents_first(parents: Mapping[str, Collection[str]]) -> list[str]:
    """The variables, each after its parents."""
    try:
        ordered = {child: sorted(own) for child, own in parents.items()}
        return list(TopologicalSorter(ordered).static_order())
    except CycleError as error:
        cycle = " -> ".join(error.args[1])
        raise InputError(f"The edges form a cycle: {cycle}. Remove or reverse one.") from None
