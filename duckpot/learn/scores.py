"""BIC and BDeu, as sums of one term for each set of variables.

Both score a family as `term(parents and child) - term(parents)`. So a set is counted once, for
whichever families and whichever child it serves.
"""

from __future__ import annotations

import math
from collections.abc import Iterable
from numbers import Real

import numpy as np

from duckpot.errors import InputError
from duckpot.learn import arguments
from duckpot.learn.counts import Counts, Tally
from duckpot.optimizer.cover import Names, cells
from duckpot.pot import Pot

Family = tuple[str, Names]  # a child and its parents

SCORES = ("bic", "bdeu")
USUAL_SAMPLE_SIZE = 10.0
_NOISE = 1e-11  # of a sum of terms, relative to the largest


def check_score(kind: str, sample_size: float) -> None:
    """Raise for arguments that name no score."""
    if kind not in SCORES:
        raise InputError(f"There is no score {kind!r}. Use 'bic' or 'bdeu'.")
    if not (isinstance(sample_size, Real) and 0 < sample_size < math.inf):
        raise InputError(f"equivalent_sample_size= takes a positive number, not {sample_size!r}.")


def sets_of(families: Iterable[Family]) -> list[Names]:
    """The sets of variables whose counts these families need."""
    return list({names: 0 for child, parents in families for names in (parents | {child}, parents)})


class Scores:
    """The scores of families, each set of variables counted at most once."""

    def __init__(self, counts: Counts, kind: str, sample_size: float) -> None:
        if counts.total <= 1 + 1e-9:
            raise InputError(
                f"A score needs the counts of several records, but these total {counts.total:.6g}. "
                "If they are probabilities, multiply them by the number of records."
            )
        self._counts, self._kind, self._sample_size = counts, kind, sample_size
        self._terms: dict[Names, float] = {}
        self._families: dict[Family, float] = {}
        self._cost = math.log(counts.total) / 2 if kind == "bic" else 0.0  # of one parameter
        self.noise = _NOISE * counts.total * (1 + math.log(counts.total))

    def __len__(self) -> int:
        return len(self._terms)

    def of(self, families: Iterable[Family]) -> list[float]:
        """The score of each family. What is not yet known is counted in one batch."""
        families, terms, known = list(families), self._terms, self._families
        if new := [family for family in families if family not in known]:
            lacking = [names for names in sets_of(new) if names not in terms]
            for names, tally in self._counts.tallies(lacking):
                terms[names] = self._term(tally, cells(names, self._counts.sizes))
            for child, parents in new:
                known[child, parents] = terms[parents | {child}] - terms[parents]
        return [known[family] for family in families]

    def ceiling(self, child: str, parents: Names) -> float:
        """The score of a family whose parents predict the child perfectly. It needs no count."""
        sizes = self._counts.sizes
        return -self._cost * cells(parents, sizes) * (sizes[child] - 1)

    def _term(self, tally: Tally, size: float) -> float:
        from scipy.special import gammaln, xlogy

        pvals, repeats = tally
        if self._kind == "bic":
            return float(np.sum(repeats * xlogy(pvals, pvals))) - self._cost * size
        prior = self._sample_size / size
        return float(np.sum(repeats * (gammaln(pvals + prior) - gammaln(prior))))


def score(
    counts: Pot,
    edges: arguments.Edges,
    score: str = "bic",
    *,
    equivalent_sample_size: float = USUAL_SAMPLE_SIZE,
) -> float:
    """The score of a structure on all the variables of `counts`, in nats. Higher is better.

    "bic" is the log-likelihood less log(records) / 2 for each free parameter. "bdeu" is the log
    marginal likelihood, with `equivalent_sample_size` spread evenly over each table as its prior.

    >>> counts = Pot({"a": [0, 1], "b": [0, 1], "pval": [50, 50]})
    >>> round(score(counts, []), 2), round(score(counts, [("a", "b")]), 2)
    (-143.23, -76.22)
    """
    check_score(score, equivalent_sample_size)
    families = [
        (c, frozenset(parents)) for c, parents in arguments.parents_of(edges, counts).items()
    ]
    scores = Scores(Counts(counts, sets_of(families)), score, equivalent_sample_size)
    return math.fsum(scores.of(families))
