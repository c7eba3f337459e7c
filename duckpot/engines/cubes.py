"""Dense count tables: one array, with an axis for each variable."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from duckpot import coded
from duckpot.engines.counting import in_memory
from duckpot.nodes import scan
from duckpot.tables import Memory, Table


@dataclass(eq=False, repr=False, kw_only=True)
class Cube(Table):
    """Counts of which none is a stored zero. It is summed to a `Memory` before a plan reads it."""

    counts: NDArray[Any]
    labels: dict[str, pa.Array]  # of each axis in turn. Sums are quickest if the last is longest.

    def __post_init__(self) -> None:
        self.rows = self.counts.size
        self.distinct = {name: len(labels) for name, labels in self.labels.items()}

    @property
    def nbytes(self) -> int:
        """The memory that it takes."""
        return int(self.counts.nbytes + sum(labels.nbytes for labels in self.labels.values()))

    def sum_to(self, names: Collection[str]) -> Cube:
        """The projection."""
        counts, kept = self.counts, list[int]()
        for name, labels in self.labels.items():  # numpy is slow to sum several axes at once
            if name in names:
                kept.append(len(labels))
            else:
                counts = counts.reshape(math.prod(kept), len(labels), -1).sum(1, counts.dtype)
        return replace(
            self,
            vars={name: var for name, var in self.vars.items() if name in names},
            labels={name: labels for name, labels in self.labels.items() if name in names},
            counts=counts.reshape(kept),
        )

    def cells(self) -> Memory:
        """The cells that are not zero."""
        flat = self.counts.reshape(-1)
        places = np.flatnonzero(flat)
        sizes = {name: len(labels) for name, labels in self.labels.items()}
        found = coded.at(places, sizes, flat[places].astype(np.int64 if self.exact else np.float64))
        data = coded.decode(found, self.labels, list(self.vars))
        table = in_memory(scan(self), list(self.vars), data)
        table.label = self.label
        return table
