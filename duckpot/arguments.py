"""Checks of the plain arguments that many functions take: names, counts, shares and seeds."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from numbers import Integral, Real
from typing import Any

import numpy as np

from duckpot.errors import InputError

Names = str | Iterable[str] | None


def as_names(names: Names) -> list[str]:
    """One name, several or none, as a list."""
    if names is None or isinstance(names, str):
        return [] if names is None else [names]
    if isinstance(names, Mapping):
        raise InputError(
            f"Expected names of variables, not the evidence {names!r:.100}. "
            "Apply that first, with where() or evidence=."
        )
    found = list(names) if isinstance(names, Iterable) else [names]
    if not all(isinstance(name, str) for name in found):
        raise InputError(f"Expected a variable's name or a list of names, not {names!r:.100}.")
    return found


def whole_number(value: Any, what: str, least: int = 0) -> int:
    """An argument that counts something. 1e6 will do."""
    if not isinstance(value, Real) or not least <= float(value) < 2**63 or float(value) % 1:
        raise InputError(f"{what} must be a whole number from {least} up, not {value!r:.100}.")
    return int(value) if isinstance(value, Integral) else int(float(value))


def share(value: Any, what: str, ends: bool = True) -> float:
    """An argument between 0 and 1, which with `ends` may be either."""
    if not isinstance(value, Real) or not (0 < float(value) < 1 or ends and value in (0, 1)):
        strictly = "" if ends else "strictly "
        raise InputError(f"{what} must be {strictly}between 0 and 1, not {value!r:.100}.")
    return float(value)


def seeded(seed: Any) -> np.random.Generator:
    """The random numbers for the argument `seed`."""
    try:
        return np.random.default_rng(seed)
    except (TypeError, ValueError):
        raise InputError(f"seed must be a whole number from 0 up, not {seed!r:.100}.") from None
