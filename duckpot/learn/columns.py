"""Small steps that the learners share, on the pvals of a Pot."""

from __future__ import annotations

from duckpot import algebra
from duckpot.nodes import Weight
from duckpot.pot import Pot
from duckpot.sqltext import fresh, quote
from duckpot.terms import Formula


def ones(pot: Pot) -> Pot:
    """1 in every stored cell."""
    return pot._new(algebra.ones(pot._node))


def counted(pot: Pot, name: str, test: str) -> Pot:
    """The cells whose pval passes a test such as "> 0", as ones, with the pval as a variable."""
    passes = Formula(f"{quote(name)} {test}", (name,), "BOOLEAN")
    return pot._new(algebra.keep_rows(algebra.pval_as(pot._node, name), [passes]))


def keep_cells(pot: Pot, test: str) -> Pot:
    """The cells whose pval passes a test such as "> 0"."""
    node, name = pot._node, fresh("count", pot.vars)
    pval = Weight(Formula(quote(name), (name,)), magnitude=node.magnitude, exact=node.exact)
    return pot._new(algebra.reweigh(counted(pot, name, test)._node, pval)).sum_out(name)
