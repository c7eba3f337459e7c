"""The tables of a network whose structure is known."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from duckpot.learn import arguments
from duckpot.models.fitting import Fitted
from duckpot.models.network import BayesNet
from duckpot.pot import Pot


def fit(counts: Pot, edges: arguments.Edges, prior: float = 1) -> BayesNet:
    """The network with these (parent, child) edges, on all the variables of `counts`.

    `prior` is added to the count of every cell. With `prior=0` only what was seen is stored, and
    an answer that depends on an unseen setting of parents is an error.

    >>> counts = Pot({"rain": [0, 0, 1], "wet": [0, 1, 1], "pval": [7, 1, 2]})
    >>> fit(counts, [("rain", "wet")]).cpt("wet").to_dict()
    {(0, 0): 0.8, (0, 1): 0.2, (1, 0): 0.25, (1, 1): 0.75}
    """
    parents = arguments.parents_of(edges, counts)
    return _network(counts, parents, dict.fromkeys(parents, arguments.pseudo_count(prior)))


def naive_bayes(counts: Pot, target: str, prior: float = 1) -> BayesNet:
    """The network in which `target` is the only parent of every other variable.

    `prior` is as in `fit`, except that the shares of the target's levels are not smoothed.

    >>> mail = Pot({"spam": [0, 0, 1], "link": [0, 1, 1], "pval": [5, 1, 2]})
    >>> naive_bayes(mail, "spam").query("spam", {"link": 1}).to_dict()
    {(0,): 0.5, (1,): 0.5}
    """
    arguments.one_name(target, counts, "target")
    parents = {name: [] if name == target else [target] for name in counts.vars}
    priors = dict.fromkeys(parents, arguments.pseudo_count(prior))
    return _network(counts, parents, priors | {target: 0.0})


def _network(
    counts: Pot, parents: Mapping[str, Sequence[str]], priors: Mapping[str, float]
) -> BayesNet:
    families = {child: counts[[*own, child]] for child, own in parents.items()}
    return BayesNet._from_counts(Fitted.of(families, priors), counts)
