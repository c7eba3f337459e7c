"""duckpot: counts and probabilities from large files, as an algebra that compiles to SQL."""

from duckpot import bayes, learn, plot, stats
from duckpot.algebra import between
from duckpot.connection import Engine, connect, default_engine, read, read_csv, read_parquet
from duckpot.errors import (
    DuckpotError,
    EngineError,
    InputError,
    MissingExtraError,
    TooLargeError,
    TypeMismatchError,
    UndefinedError,
    UnknownVariableError,
)
from duckpot.macros import install_macros
from duckpot.models import BayesNet, Model, load_model, read_bif, read_uai
from duckpot.pot import Pot, collect

__version__ = "0.1.0"

__all__ = [
    "BayesNet",
    "DuckpotError",
    "Engine",
    "EngineError",
    "InputError",
    "MissingExtraError",
    "Model",
    "Pot",
    "TooLargeError",
    "TypeMismatchError",
    "UndefinedError",
    "UnknownVariableError",
    "bayes",
    "between",
    "collect",
    "connect",
    "default_engine",
    "install_macros",
    "learn",
    "load_model",
    "plot",
    "read",
    "read_bif",
    "read_csv",
    "read_parquet",
    "read_uai",
    "stats",
]
