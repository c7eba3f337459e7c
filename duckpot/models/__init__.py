"""Products of potentials: inference, scoring and network files."""

from duckpot.models.bif import read_bif
from duckpot.models.model import Model
from duckpot.models.network import BayesNet
from duckpot.models.storage import load_model
from duckpot.models.uai import read_uai

__all__ = ["BayesNet", "Model", "load_model", "read_bif", "read_uai"]
