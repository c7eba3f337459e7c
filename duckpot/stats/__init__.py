"""Statistics of count tables: dependence between variables, risks and adjustment."""

from duckpot.stats.dependence import (
    IndependenceTest,
    associations,
    independence_test,
    kl,
    mutual_information,
)
from duckpot.stats.risks import Estimate, Risk, adjust, risk

__all__ = [
    "Estimate",
    "IndependenceTest",
    "Risk",
    "adjust",
    "associations",
    "independence_test",
    "kl",
    "mutual_information",
    "risk",
]
