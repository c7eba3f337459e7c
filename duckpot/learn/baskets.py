"""Which items occur together in baskets, and how much more often than by chance."""

from __future__ import annotations

from dataclasses import dataclass
from numbers import Real

from duckpot import algebra
from duckpot.arguments import Names, as_names
from duckpot.errors import NO_COUNTS, InputError
from duckpot.learn import arguments
from duckpot.learn.columns import keep_cells, ones
from duckpot.nodes import Weight
from duckpot.pot import Pot
from duckpot.sqltext import fresh, literal, quote
from duckpot.terms import Formula

_WHOLE = Weight(Formula("CAST(pval AS BIGINT)"), magnitude=20, exact=True)


@dataclass(frozen=True, eq=False)
class Cooccurrence:
    """The number of `baskets`, and of those that hold each of the `items` and of the `pairs`.

    `pairs` has two different items, in both orders.
    """

    baskets: int
    items: Pot
    pairs: Pot

    @property
    def confidence(self) -> Pot:
        """For each pair, the share of the baskets with the item that also hold the other."""
        return self.pairs / self.items

    @property
    def lift(self) -> Pot:
        """For each pair, its count over the count expected if the items were independent."""
        item, other = self.pairs.vars
        return self.confidence * self.baskets / self.items.rename({item: other})


def cooccurrence(lines: Pot, item: str, by: Names, min_count: int = 1) -> Cooccurrence:
    """Count the pairs of levels of `item` that share a basket. The variables in `by` name one.

    An item counts once in a basket, whatever its quantity. Pairs in fewer than `min_count`
    baskets are left out. The second item of a pair is the variable "other_" + `item`.

    >>> lines = Pot({"order": [1, 1, 2, 2, 3], "item": ["tea", "milk", "tea", "milk", "jam"]})
    >>> cooccurrence(lines, "item", by="order").lift.to_dict()
    {('milk', 'tea'): 1.5, ('tea', 'milk'): 1.5}
    """
    arguments.one_name(item, lines, "item")
    if not (keys := as_names(by)):
        raise InputError("by= names the variable, or the variables, that identify a basket.")
    if not (isinstance(min_count, Real) and min_count >= 0):
        raise InputError(f"min_count= is a number of baskets, not {min_count!r:.100}.")
    held = ones(keep_cells(lines[[*keys, item]], "> 0")).cache()
    if not (baskets := held[keys].n):
        raise InputError(NO_COUNTS)
    other = fresh(f"other_{item}", held.vars)
    items, enough = held[item].cache(), f">= {literal(float(min_count))}"
    if min_count > 1:  # no pair is in more baskets than one of its items
        held = (held * ones(keep_cells(items, enough))).cache()
    both = (held * held.rename({item: other}))[[item, other]]
    differ = Formula(f"{quote(item)} IS DISTINCT FROM {quote(other)}", (item, other), "BOOLEAN")
    pairs = both._new(algebra.reweigh(algebra.keep_rows(both._node, [differ]), _WHOLE))
    return Cooccurrence(baskets, items, keep_cells(pairs, enough).cache())
