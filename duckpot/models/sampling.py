"""Seeded draws from conditional tables, each variable after those that it is given."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from duckpot.models.cells import Cells, Codes, Domain, row_keys, size
from duckpot.models.conditional import Conditional
from duckpot.nodes import Node, scan
from duckpot.sqltext import column_name
from duckpot.tables import Memory


class Source(NamedTuple):
    """A table to draw from. Its variables that are already drawn come first."""

    cells: Cells
    table: Conditional | None = None  # says what to do where the cells have no row


def draw(
    sources: Iterable[Source], names: Sequence[str], n: int, random: np.random.Generator
) -> Node:
    """`n` records of these variables, each of which counts once."""
    drawn: dict[str, Codes] = {}
    domains: dict[str, Domain] = {}
    for cells, table in sources:
        given = sum(name in drawn for name in cells.names)
        if given < len(cells.names):
            known = np.array([drawn[name] for name in cells.names[:given]]).reshape(given, n)
            chosen = _choose(cells, known, random.random(n), table)
            for domain, codes in zip(cells.domains[given:], chosen, strict=True):
                drawn[domain.var.name] = codes.astype(np.min_scalar_type(-len(domain)))
                domains[domain.var.name] = domain
    return _records({name: (domains[name], drawn[name]) for name in names}, n)


def _choose(cells: Cells, known: Codes, uniform: Codes, table: Conditional | None) -> Codes:
    """For each record, the other variables of a cell drawn from those that agree with it."""
    pvals = np.exp(cells.pvals) if cells.log else cells.pvals
    cells = cells._replace(pvals=pvals).take(pvals > 0)
    cells = cells.take(np.argsort(row_keys(cells.domains, cells.codes)))
    given, rows = len(known), len(cells.pvals)
    keys = row_keys(cells.domains[:given], np.hstack([cells.codes[:given], known]))
    stored, wanted = keys[:rows], keys[rows:]
    if (settings := size(cells.domains[:given])) <= len(uniform):
        bounds = np.searchsorted(stored, np.arange(settings + 1))
        start, stop = bounds[wanted], bounds[wanted + 1]
    else:
        start, stop = (np.searchsorted(stored, wanted, side) for side in ("left", "right"))
    below = np.concatenate([[0], np.cumsum(cells.pvals)])
    found = np.searchsorted(below, below[start] + uniform * (below[stop] - below[start]), "right")
    chosen = cells.codes[given:, np.minimum(found, stop) - 1]
    absent = start == stop
    if table and absent.any():
        if table.partial:
            raise table.undefined(known[:, absent.argmax()])
        chosen[0, absent] = uniform[absent] * len(cells.domains[-1])
    return chosen


def _records(columns: Mapping[str, tuple[Domain, Codes]], n: int) -> Node:
    arrays = {
        column_name(name): pa.DictionaryArray.from_arrays(codes, domain.array)
        if domain.var.kind == "text" and domain.var.complete
        else domain.array.take(codes)
        for name, (domain, codes) in columns.items()
    }
    variables = {name: domain.var for name, (domain, _) in columns.items()}
    return scan(Memory(label=f"{n:,} draws", vars=variables, data=pa.table(arrays)))
