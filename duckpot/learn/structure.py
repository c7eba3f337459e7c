"""Learning the edges of a network, and then its tables."""

from __future__ import annotations

import numpy as np

from duckpot.arguments import whole_number
from duckpot.engines.progress import progress
from duckpot.errors import InputError
from duckpot.learn import arguments
from duckpot.learn.arguments import Edge, Edges
from duckpot.learn.counts import Counts, settled
from duckpot.learn.parameters import fit
from duckpot.learn.scores import USUAL_SAMPLE_SIZE, Scores, check_score
from duckpot.learn.search import Search, first_largest
from duckpot.models.network import BayesNet
from duckpot.pot import Pot
from duckpot.stats import associations

_SAME_BITS = 1e-10


def chow_liu(counts: Pot, root: str | None = None, prior: float = 1) -> BayesNet:
    """The tree with the most mutual information along its edges, which is the likeliest tree.

    Edges point away from `root`, by default the first variable. `prior` is as in `fit`.

    >>> counts = Pot({"a": [0, 0, 1, 1], "b": [0, 0, 1, 2], "c": [0, 0, 0, 1]})
    >>> chow_liu(counts).edges
    [('a', 'b'), ('b', 'c')]
    """
    names = arguments.variables(counts)
    root = names[0] if root is None else arguments.one_name(root, counts, "root")
    arguments.pseudo_count(prior)
    with progress(lambda: "counting pairs of variables"):
        counts = settled(counts)
        edges = _likeliest_tree(Counts(counts).records(), root)
    return fit(counts, edges, prior)


def _likeliest_tree(records: Pot, root: str) -> list[Edge]:
    """Prim's algorithm on the mutual information of each pair. Names break ties."""
    names = sorted(records.vars)
    number = {name: i for i, name in enumerate(names)}
    bits = np.zeros((len(names), len(names)))
    for pair in associations(records).to_pylist() if len(names) > 1 else ():
        i, j = number[pair["x"]], number[pair["y"]]
        bits[i, j] = bits[j, i] = pair["mutual_information"]
    inside, edges = np.array([name == root for name in names]), []
    while not inside.all():
        leaving = np.where(np.outer(inside, ~inside), bits, -np.inf)
        parent, child = divmod(first_largest(leaving, _SAME_BITS), len(names))
        edges.append((names[parent], names[child]))
        inside[child] = True
    return edges


def hill_climb(
    counts: Pot,
    score: str = "bic",
    max_parents: int | None = None,
    required: Edges = (),
    forbidden: Edges = (),
    *,
    prior: float = 1,
    equivalent_sample_size: float = USUAL_SAMPLE_SIZE,
) -> BayesNet:
    """A network whose score no single edge can raise. The same counts give the same one.

    `score` and `equivalent_sample_size` are as in `dp.learn.score`, and `prior` as in `fit`.
    `required` and `forbidden` are lists of (parent, child); the reverse of a forbidden edge is
    still allowed.

    >>> counts = Pot({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "c": [0, 1, 1, 1], "pval": [50] * 4})
    >>> hill_climb(counts).edges
    [('a', 'c'), ('b', 'c')]
    """
    check_score(score, equivalent_sample_size)
    arguments.pseudo_count(prior)
    parents = arguments.parents_of(required, counts, "required")
    banned = arguments.pairs(forbidden, counts, "forbidden")
    _check_constraints(parents, banned, max_parents)
    search = None
    with progress(lambda: search.status() if search else "counting the distinct records"):
        counts = settled(counts)
        tables = Counts(counts)
        scores = Scores(tables, score, equivalent_sample_size)
        tables.prepare()
        search = Search(scores, parents, banned, max_parents)
        graph = search.run()
    return fit(counts, [(p, child) for child in graph for p in sorted(graph[child])], prior)


def _check_constraints(
    required: dict[str, list[str]], forbidden: list[Edge], max_parents: int | None
) -> None:
    for parent, child in forbidden:
        if parent in required[child]:
            raise InputError(f"The edge {parent} -> {child} is both required and forbidden.")
    if max_parents is None:
        return
    whole_number(max_parents, "max_parents")
    for child, parents in required.items():
        if len(parents) > max_parents:
            raise InputError(
                f"{child!r} has {len(parents)} required parents, but max_parents is {max_parents}."
            )
