"""duckpot: counts and probabilities from large files, as an algebra that compiles to SQL."""

import importlib
from typing import TYPE_CHECKING, Any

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
from duckpot.pot import Pot, collect

if TYPE_CHECKING:
    from duckpot import bayes, learn, plot, stats
    from duckpot.models import BayesNet, Model, load_model, read_bif, read_uai

__version__ = "0.2.0"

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


def __getattr__(name: str) -> Any:
    """Import the larger parts on first use: together they would add half to every start."""
    if name in ("bayes", "learn", "plot", "stats"):
        return importlib.import_module(f"duckpot.{name}")
    if name in __all__:
        return getattr(importlib.import_module("duckpot.models"), name)
    raise AttributeError(f"module 'duckpot' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
