"""Bayesian updating on grids. Priors, likelihoods and posteriors are all Pots, computed in SQL.

>>> prior = grid("p", 0, 1, 1001)
>>> round(prior.assimilate(binomial(prior, "p", 6, 9)).mean("p"), 4)
0.6364
"""

from duckpot.bayes.grids import grid
from duckpot.bayes.likelihoods import bernoulli, binomial, categorical, likelihood, normal, poisson
from duckpot.bayes.posteriors import predictive, prob_greater
from duckpot.bayes.rates import rate

__all__ = [
    "bernoulli",
    "binomial",
    "categorical",
    "grid",
    "likelihood",
    "normal",
    "poisson",
    "predictive",
    "prob_greater",
    "rate",
]
