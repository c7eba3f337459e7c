"""Descriptions of the tables that expressions start from. None of them runs a query."""

from __future__ import annotations

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import pyarrow as pa

from duckpot.sqltext import column_name
from duckpot.variables import PVAL, Var, type_of

# Some columns of about so many rows, quicker or better spread than LIMIT gives them; or None.
Sampler = Callable[[Sequence[str], int], pa.Table | None]

# Some columns of all the rows, shared among at most so many iterators that can run at once.
Batches = Callable[[Sequence[str], int], list[Iterator[list[pa.Array]]]]

BATCH_ROWS = 2**18  # few enough for the processor's cache
SIMPLE_TYPES = {  # whose values Python and SQL spell alike
    "BIGINT": pa.int64(), "INTEGER": pa.int32(), "TINYINT": pa.int8(), "DOUBLE": pa.float64(),
    "VARCHAR": pa.string(), "BOOLEAN": pa.bool_(),
}  # fmt: skip
USUAL_MAGNITUDE = 20.0  # a bound for integer counts, and a guess for weights not yet seen


@dataclass(eq=False, repr=False, kw_only=True)
class Table:
    """Rows of labels with weights."""

    label: str  # how messages and plans name it
    vars: dict[str, Var]
    weights: tuple[str, ...] = ()  # the weight columns; with none, each row counts once
    spread: str | None = None  # in a wide table, the variable whose levels are those columns
    computed: dict[str, str] = field(default_factory=dict)  # SQL for columns not read as they are
    exact: bool = True  # the weights are integers
    unique: bool = False  # no two rows have the same labels
    log: bool = False  # the weights are natural logarithms, NULL for zero
    magnitude: float | None = None  # a bound on |log10| of any non-zero sum of weights
    rows: float | None = None  # exact or estimated
    distinct: dict[str, float] = field(default_factory=dict)  # level counts, as far as known
    sampled: dict[str, list[Any]] = field(default_factory=dict)  # levels that seem to be all
    points: dict[str, Hashable] = field(default_factory=dict)  # equal for equal float levels
    version: Hashable | None = None  # equal only for equal contents; None if they can change
    portable: bool = False  # any engine can read it

    def current(self) -> Table:
        """The table as it is now."""
        return self


@dataclass(eq=False, repr=False, kw_only=True)
class Relation(Table):
    """Whatever an engine can put after FROM: a table's name, a file reader or a subquery."""

    sql: str
    sample: Sampler | None = None
    batches: Batches | None = None
    keeps: object = None  # what must stay alive for `sql` to work, such as a temporary table


@dataclass(eq=False, repr=False, kw_only=True)
class Memory(Table):
    """An Arrow table that nobody changes. Its columns are the variables, then the weights."""

    data: pa.Table
    portable: bool = True
    order: tuple[tuple[str, bool], ...] | None = None  # the names it is sorted by, if known
    numbered: bool = False  # made for one run on DuckDB, so its SQL need not be readable

    def __post_init__(self) -> None:
        self.rows = self.data.num_rows * max(1, len(self.weights))
        self.version = object()
        if self.magnitude is None:
            self.magnitude = math.inf if self.log else self._measure()

    @property
    def nbytes(self) -> int:
        """The memory that it takes."""
        return int(self.data.nbytes)

    def batches(self, names: Sequence[str], parts: int) -> list[Iterator[list[pa.Array]]]:
        """As `Batches`."""
        whole = self.data.select(list(map(column_name, names))).to_batches(BATCH_ROWS)
        return [(batch.columns for batch in whole[i::parts] if len(batch)) for i in range(parts)]

    def _measure(self) -> float:
        low = high = 1.0
        for name in self.weights:
            weights = self.data[column_name(name)].to_numpy()
            low = min(low, float(weights.min(where=weights > 0, initial=1)))
            high = max(high, float(weights.max(initial=1)))
        return max(-math.log10(low), math.log10(high) + math.log10(self.rows or 1))


def listed_table(label: str, columns: Mapping[str, Sequence[Any]], pval: float = 1) -> Memory:
    """A table of these distinct rows of plain labels, all with the same pval."""
    variables = {
        name: Var(name, type_of(labels), complete=None not in labels)
        for name, labels in columns.items()
    }
    rows = len(next(iter(columns.values()), [()]))
    exact = isinstance(pval, int)
    pvals = pa.array([pval] * rows, pa.int64() if exact else pa.float64())
    data = pa.table([*map(pa.array, columns.values()), pvals], [*map(column_name, columns), PVAL])
    return Memory(label=label, vars=variables, data=data, weights=(PVAL,), exact=exact, unique=True)
