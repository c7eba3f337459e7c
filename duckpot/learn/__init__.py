"""Models from counts: Bayesian networks, Markov chains and co-occurrence tables."""

from duckpot.learn.baskets import Cooccurrence, cooccurrence
from duckpot.learn.markov import MarkovChain, markov_chain
from duckpot.learn.parameters import fit, naive_bayes
from duckpot.learn.scores import score
from duckpot.learn.structure import chow_liu, hill_climb

__all__ = [
    "Cooccurrence",
    "MarkovChain",
    "chow_liu",
    "cooccurrence",
    "fit",
    "hill_climb",
    "markov_chain",
    "naive_bayes",
    "score",
]
