"""A network's tables from the counts of its families, which it keeps for later batches."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from duckpot.engines.runner import Runner
from duckpot.errors import NO_COUNTS, InputError
from duckpot.groups import NOT_COUNTS
from duckpot.models import cells
from duckpot.models.cells import Cells
from duckpot.models.conditional import Absent
from duckpot.pot import Pot, collect, engine_for

_DENSE = 2**16  # cells up to which a smoothed table stores the settings that were never seen


class Fitted(NamedTuple):
    """For each variable, the counts of its family, with itself last, and its pseudo-count."""

    counts: dict[str, Cells]
    priors: dict[str, float]

    @staticmethod
    def of(families: Mapping[str, Pot], priors: Mapping[str, float]) -> Fitted:
        """Count the families together, with shared scans."""
        computed = collect(families.values())
        runner = engine_for(computed)
        tables = cells.encode(cells.in_memory(runner, [pot._node for pot in computed]))
        counts = dict(zip(families, map(_linear, tables), strict=True))
        if not all(table.pvals.any() for table in counts.values()):
            raise InputError(NO_COUNTS)
        pvals = next(iter(counts.values())).pvals
        if any(priors.values()) and math.isclose(pvals.sum(), 1) and pvals.max() < 1:
            raise InputError(f"{NOT_COUNTS} The prior would swamp them; or pass prior=0.")
        return Fitted(counts, dict(priors))

    def plus(self, more: Pot) -> Fitted:
        """The counts with those of another batch added."""
        if not isinstance(more, Pot):
            raise InputError(f"update() takes a Pot of counts, not a {type(more).__name__}.")
        new = collect({child: more[table.names] for child, table in self.counts.items()})
        both = {child: Pot._of(table.node()) + new[child] for child, table in self.counts.items()}
        return Fitted.of(both, self.priors)

    def tables(self, runner: Runner) -> tuple[dict[str, Cells], dict[str, Absent]]:
        """The conditional tables, and what an absent setting means in those that have any."""
        tables, absent = {}, dict[str, Absent]()
        for child, counts in self.counts.items():
            tables[child], complete = _conditional(counts, self.priors[child], runner)
            if not complete:
                absent[child] = "uniform" if self.priors[child] else "error"
        return tables, absent


def _linear(counts: Cells) -> Cells:
    if not counts.log:
        return counts
    if (counts.pvals > 700).any():
        raise InputError("The counts are too large for a double. Scale them down first.")
    return Cells(counts.domains, counts.codes, np.nan_to_num(np.exp(counts.pvals)))


def _conditional(counts: Cells, prior: float, runner: Runner) -> tuple[Cells, bool]:
    """P(child | parents), and whether it has every setting of the parents."""
    *parents, child = domains = counts.domains
    seen = counts.take(counts.pvals > 0)
    keys = cells.row_keys(parents, seen.codes[:-1])
    if prior and cells.size(domains) <= _DENSE:
        settings, rows = cells.combinations(parents), keys
    else:
        _, first, rows = np.unique(keys, return_index=True, return_inverse=True)
        settings = seen.codes[:-1, first]
    stored = settings.shape[1]
    complete = stored == cells.size(parents)
    if not prior:
        return seen._replace(pvals=seen.pvals / np.bincount(rows, seen.pvals)[rows]), complete
    runner.check_cells(
        stored * len(child),
        f"Smoothing the table of {child.var.name!r}, which prior=0 would leave sparse,",
    )
    table = np.full((stored, len(child)), float(prior))
    table[rows, seen.codes[-1]] += seen.pvals
    table /= table.sum(axis=1, keepdims=True)
    levels = np.tile(np.arange(len(child), dtype=np.int32), stored)
    codes = np.vstack([settings.repeat(len(child), axis=1), levels])
    return Cells(domains, codes, table.reshape(-1)), complete
