"""Random draws from a potential, as counts.

A cell's count is drawn at once, so the cost does not grow with the number of draws. The random
numbers come from numpy and meet the cells in sorted order, so threads cannot change the result.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from duckpot import algebra, coded, factories, groups
from duckpot.arguments import seeded, whole_number
from duckpot.engines.runner import Output, Runner
from duckpot.nodes import Node, scan
from duckpot.sqltext import quote
from duckpot.terms import Formula
from duckpot.variables import PVAL

_FEW_CELLS = 200_000  # are simply fetched


def sample(runner: Runner, node: Node, n: int, seed: Any, by: Sequence[str]) -> Node:
    """The counts of `n` independent draws from each group."""
    n, generator = whole_number(n, "n"), seeded(seed)
    rest = [name for name in node.vars if name not in by]
    (shares,) = runner.compute([Output(algebra.normalize(node, by))])
    cells, size = scan(shares), shares.rows or 0

    def drawn(part: Node, within: Sequence[str], counts: str | None = None) -> pa.Table:
        order = dict.fromkeys([*within, *part.vars])
        table = groups.fetch(runner, part, list(order))
        starts = _starts(table, within)
        totals = table[counts].to_numpy()[starts] if counts else np.full(len(starts), n)
        hits = _multinomial(generator, table[PVAL].to_numpy(), starts, totals)
        return table.set_column(table.num_columns - 1, PVAL, pa.array(hits)).filter(hits > 0)

    draws = n
    if by and size > _FEW_CELLS:
        counted = algebra.cell_count(algebra.project(cells, by))
        draws *= groups.fetch(runner, counted)[PVAL][0].as_py()
    if size <= max(_FEW_CELLS, 16 * draws) or not n:
        return factories.from_data(drawn(cells, by))

    # Draw buckets first, and fetch only the cells of those that were hit.
    bucket, hits = groups.spare(node.vars, "bucket", "hits")
    buckets = math.isqrt(int(size * draws)) * n // draws + 1
    code = f"CAST(hash({', '.join(map(quote, rest))}) % {buckets} AS BIGINT)"
    marked = groups.rows(cells, cells.vars, {bucket: Formula(code, type="BIGINT")})
    chosen = factories.from_data(drawn(algebra.project(marked, [*by, bucket]), by))
    found = drawn(algebra.product(marked, algebra.pval_as(chosen, hits)), [*by, bucket], hits)
    return factories.from_data(found.drop_columns([bucket, hits]))


def _starts(table: pa.Table, names: Sequence[str]) -> Any:
    """The first row of each group of a sorted table."""
    is_first = np.arange(table.num_rows) == 0
    for name in names:
        codes = coded.factorized(table[name]).indices.to_numpy()
        is_first[1:] |= codes[1:] != codes[:-1]
    return np.flatnonzero(is_first)


def _multinomial(generator: np.random.Generator, shares: Any, starts: Any, counts: Any) -> Any:
    """Spread each count over its run of cells, by halving all the runs together."""
    # Single precision hides the last digits, in which one parallel sum differs from the next.
    below = np.concatenate([[0], np.cumsum(shares.astype(np.float32), dtype=np.float64)])
    hits = np.zeros(len(shares), np.int64)
    low, high = starts, np.append(starts, len(shares))[1:]
    while len(low):
        single = high - low == 1
        hits[low[single]] = counts[single]
        is_open = ~single & (counts > 0)
        low, high, counts = low[is_open], high[is_open], counts[is_open]
        middle = (low + high) // 2
        left = generator.binomial(counts, (below[middle] - below[low]) / (below[high] - below[low]))
        low, high = np.concatenate([low, middle]), np.concatenate([middle, high])
        counts = np.concatenate([left, counts - left])
    return hits
