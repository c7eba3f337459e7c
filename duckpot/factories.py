"""Nodes from Python values: points, counters and scopes."""

from __future__ import annotations

import math
import os
import string
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import reduce
from numbers import Integral, Real
from typing import Any

import numpy as np
import pyarrow as pa

from duckpot import algebra, convert
from duckpot.engines.default import default_runner
from duckpot.engines.frames import is_frame, read_frame
from duckpot.engines.request import Request
from duckpot.engines.runner import Output, Runner
from duckpot.errors import InputError
from duckpot.nodes import Node, scan
from duckpot.tables import listed_table
from duckpot.variables import PVAL, cut_by_choice, plain

Scopes = Mapping[str, Any] | Sequence[Any]


def number(value: Real) -> Node:
    """A number of any library as a potential with no variables."""
    return algebra.constant(int(value) if isinstance(value, Integral) else float(value))


def from_data(data: Any, names: Sequence[str] | None = None, weight: str | None = None) -> Node:
    """A number, a dict of columns or a frame."""
    if isinstance(data, Real):
        return number(data)
    if not is_frame(data):
        is_path = isinstance(data, str | os.PathLike)
        raise InputError(
            "Expected a Pot, or what one is made from: a dict of columns, a frame or a number; "
            f"not a {type(data).__name__}.{' To read a file, use dp.read().' * is_path}"
        )
    return scan(read_frame(data, Request.of(names, weight, None)))


def from_counter(counts: Mapping[Any, float], names: Sequence[str] | None) -> Node:
    """A mapping from tuples of labels, or from single labels, to counts."""
    keys = [key if isinstance(key, tuple) else (key,) for key in counts]
    if names is None:
        names = [str(i) for i in range(len(keys[0]) if keys else 0)]
    if odd := [key for key in keys if len(key) != len(names)]:
        raise InputError(f"The point {odd[0]!r} needs one label for each of {list(names)}.")
    columns = {name: [plain(key[i]) for key in keys] for i, name in enumerate(names)}
    return from_data({**columns, PVAL: list(counts.values())})


def from_points(points: Any, names: Sequence[str] | None, scopes: Scopes | int | None) -> Node:
    """Counts of a frame's rows or of tuples, with a stored zero for the rest of the scopes."""
    if is_frame(points):
        node = from_data(points, names)
    else:
        node = from_counter(Counter(tuple(p) if algebra.is_many(p) else p for p in points), names)
    if scopes is None:
        return node
    return algebra.combine(
        node, "+", zeros(dict.fromkeys(node.vars, scopes) if isinstance(scopes, int) else scopes)
    )


def selected(runner: Runner, output: Output, test: Callable[[dict[str, Any]], Any]) -> Node:
    """The cells that pass a test, which sees them in order. Values beyond a double are kept."""
    (table,) = runner.download([output.node], output.order)
    (shown,) = runner.fetch([output._replace(node=scan(table))]) if table.log else [table.data]
    rows = convert.named(shown, table.vars).to_pylist()
    chosen = pa.array([bool(test(row)) for row in rows], pa.bool_())
    variables = cut_by_choice(table.vars, table.vars)
    return scan(replace(table, vars=variables, data=table.data.filter(chosen), distinct={}))


def zeros(scopes: Scopes) -> Node:
    """Zero for every combination. A scope is its levels or their number; a bare name has two."""
    pairs = scopes.items() if isinstance(scopes, Mapping) else scopes
    given: dict[str, Any] = dict((each, 2) if isinstance(each, str) else each for each in pairs)
    levels = {name: range(n) if isinstance(n, Integral) else list(n) for name, n in given.items()}
    default_runner().check_cells(math.prod(map(len, levels.values())), "A zero potential")
    axes = (
        scan(listed_table("levels", {name: list(dict.fromkeys(map(plain, labels)))}))
        for name, labels in levels.items()
    )
    return reduce(algebra.broadcast, axes, algebra.constant(0))


def random_pot(
    sizes: Sequence[int], names: Iterable[str] | None, step: float | None, distinct: int
) -> Node:
    """Random probabilities, multiples of `step` if given, from numpy's global generator."""
    chosen = list(string.ascii_uppercase if names is None else names)[: len(sizes)]
    if len(chosen) < len(sizes) or min(sizes, default=0) < 1:
        raise InputError(f"Each variable needs a name and at least one level: {list(sizes)}.")
    cells = math.prod(sizes)
    default_runner().check_cells(cells, "A random potential")
    units = round(1 / step) if step else 0
    if step and (units < cells or not math.isclose(units * step, 1)):
        raise InputError(f"{cells} positive multiples of {step} cannot sum to 1.")
    for _ in range(1000 if distinct is True else max(1, distinct)):
        pvals = np.random.dirichlet(np.ones(cells))
        if units:
            pvals = (1 + np.random.multinomial(units - cells, pvals)) / units
        if len(set(pvals)) == cells:
            break
    labels = np.indices(sizes).reshape(len(sizes), cells)
    return from_data({**dict(zip(chosen, labels, strict=True)), PVAL: pvals})
