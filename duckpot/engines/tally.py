"""Counting the rows of Parquet files and frames into cubes, on the codes that they already have.

Parquet stores a column of few labels as numbers into a dictionary, and Arrow hands those over as
they are. Adding them up in an array is several times quicker than grouping on the labels, and
one pass fills any number of cubes. Whatever is unusual, a fault included, is left to the database.
"""

from __future__ import annotations

import math
import threading
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from typing import Any, NamedTuple
from weakref import WeakSet

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from duckpot.engines.cubes import Cube
from duckpot.tables import SIMPLE_TYPES, Memory, Relation, Table
from duckpot.variables import PVAL

_TYPES = SIMPLE_TYPES | {
    "DATE": pa.date32(), "SMALLINT": pa.int16(), "FLOAT": pa.float32(),
    "UTINYINT": pa.uint8(), "USMALLINT": pa.uint16(), "UINTEGER": pa.uint32(),
}  # fmt: skip
_MOST_LEVELS = 4096  # of one variable: each batch looks them all up in Python
_BATCH_COST = 256  # of a batch's column, in labels looked up
_ROWS_PER_LABEL = 8  # that the database counts while Python looks one up
_FUSED = 2**14  # combinations of a batch's own codes that are looked up together
_EXACT_SIZE = 2**18  # cells up to which a cube grows by no more than it must
_THREAD_ROWS = 2**18  # that keep one more of the database's threads busy
_THREADS_PER_AXIS = 1.5  # a column's time in the database, over a cube's time under Python's lock
_UNUSUAL = (OSError, ValueError, TypeError, KeyError, OverflowError, pa.ArrowException)
_GIVEN_UP: WeakSet[Table] = WeakSet()


class _OutgrownError(OverflowError):
    """There are more labels than were estimated, or too few rows in a batch for its labels."""


def can_read(table: Table) -> bool:
    """Whether a table's rows can be had in batches, with plain weights."""
    has_batches = isinstance(table, Relation | Memory) and table.batches is not None
    return has_batches and not (table.spread or table.log or table in _GIVEN_UP)


def is_axis(table: Table, name: str) -> bool:
    """Whether a variable, which must have been measured, can be an axis."""
    return table.vars[name].type in _TYPES and table.distinct[name] <= _MOST_LEVELS


def pays(table: Table, wanted: Sequence[Collection[str]], threads: int) -> bool:
    """Whether to tally. numpy adds on one core at a time, while the database uses them all."""
    busy = min(threads, (table.rows or 0) / _THREAD_ROWS)
    return busy <= _THREADS_PER_AXIS * sum(map(len, wanted)) + 1


def cell_bytes(table: Table) -> int:
    """The size of one count."""
    return 8 if table.weights or (table.rows or 0) >= 2**32 else 4


def tally(
    table: Table, wanted: Sequence[Collection[str]], most_cells: float, threads: int
) -> list[Cube]:
    """A cube for each set of variables; none if one outgrows `most_cells` or cannot be made."""
    assert isinstance(table, Relation | Memory) and table.batches is not None
    axes = {
        name: _Axis(table.distinct[name]) for name in table.vars if any(name in w for w in wanted)
    }
    dtype = np.float64 if table.weights else np.uint32 if cell_bytes(table) == 4 else np.int64
    by_size = sorted(axes, key=table.distinct.__getitem__)
    arrays = [
        _Counts({n: axes[n] for n in by_size if n in names}, dtype, most_cells) for names in wanted
    ]
    stop = threading.Event()

    def count(batches: Iterator[Sequence[pa.Array]]) -> None:
        work = _Work(0)
        for batch in batches:
            work = work if len(batch[0]) <= work.rows else _Work(len(batch[0]))
            if stop.is_set():
                return
            columns = {
                name: axis.coded(x) for (name, axis), x in zip(axes.items(), batch, strict=False)
            }
            weights = _weights(batch[-1]) if table.weights else None
            for array in arrays:
                array.add(columns, weights, work)

    try:
        parts = table.batches([*axes, *table.weights], threads)
        with ThreadPoolExecutor(len(parts)) as pool:
            try:
                running = [pool.submit(count, part) for part in parts]
                while (state := wait(running, 0.05, FIRST_EXCEPTION)).not_done:  # for Ctrl-C
                    for each in state.done:
                        each.result()
                for each in running:
                    each.result()
            finally:
                stop.set()
        return [array.cube(table) for array in arrays]
    except _UNUSUAL as error:
        if not isinstance(error, _OutgrownError):
            _GIVEN_UP.add(table)
        for name, axis in axes.items():
            table.distinct[name] = max(axis.expected, len(axis.codes))
        return []


def _weights(column: pa.Array) -> NDArray[np.float64]:
    """The weights as doubles. A cube has no place for a stored zero."""
    if not pa.types.is_integer(column.type) and column.type != pa.float64() or column.null_count:
        raise TypeError(column.type)
    weights = np.from_dlpack(column).astype(np.float64, copy=False)
    if not 1e-100 < weights.min() <= weights.max() < 1e100:
        raise ValueError(weights)
    return weights


class _Column(NamedTuple):
    """A column of a batch, as places in a short list of its axis's codes."""

    places: NDArray[Any]
    codes: NDArray[np.intp]


_Run = tuple[list[_Column], NDArray[np.intp]]


class _Axis:
    """The code of each label of a variable, in the order in which they were met."""

    def __init__(self, expected: float) -> None:
        self.expected = expected
        self.codes: dict[Any, int] = {}
        self._credit = 2**15  # labels that may yet be looked up before the database is quicker
        self._lock = threading.Lock()

    def coded(self, column: pa.Array) -> _Column:
        """A batch's column."""
        places, labels = self._split(column)
        with self._lock:
            codes = [self.codes.setdefault(label, len(self.codes)) for label in labels]
            self._credit += len(column) // _ROWS_PER_LABEL - len(labels) - _BATCH_COST
        if len(self.codes) > 2 * _MOST_LEVELS or self._credit < 0:
            raise _OutgrownError(len(self.codes))
        return _Column(places, np.array(codes, np.intp))

    def _split(self, column: pa.Array) -> tuple[NDArray[Any], list[Any]]:
        labels: list[Any]
        if column.type == pa.bool_():
            column, labels = column.cast(pa.uint8()), [False, True]
        else:
            if pa.types.is_integer(column.type) and not column.null_count:
                values = np.from_dlpack(column)
                low, high = int(values.min()), int(values.max())
                if high - low < min(1.25 * self.expected + 2, 2 ** (8 * values.itemsize - 1)):
                    return values - low if low else values, list(range(low, high + 1))
            encoded = column.dictionary_encode()
            known = encoded.dictionary
            if len(known) > 2 * self.expected + 16:  # a categorical keeps labels that no row has
                encoded = encoded.indices.dictionary_encode()
                known = known.take(encoded.dictionary)
            if len(known) > 2 * _MOST_LEVELS:
                self.expected = len(known)
                raise _OutgrownError(self.expected)
            column, labels = encoded.indices, known.to_pylist()
            if pa.types.is_floating(known.type):  # NaN is missing, and -0.0 is 0.0
                labels = [label + 0.0 if label == label else None for label in labels]
        if column.null_count:
            column = column.cast(pa.int32()).fill_null(len(labels))
            labels.append(None)
        return np.from_dlpack(column), labels


class _Counts:
    """A cube while threads fill it. It grows as its axes meet new labels."""

    def __init__(self, axes: dict[str, _Axis], dtype: type, most_cells: float) -> None:
        self._axes, self._most_cells = axes, most_cells
        self._array: NDArray[Any] = np.zeros([0] * len(axes), dtype)
        self._lock = threading.Lock()

    def add(
        self, columns: dict[str, _Column], weights: NDArray[np.float64] | None, work: _Work
    ) -> None:
        """Count a batch."""
        own = [columns[name] for name in self._axes]
        while True:
            array = self._with_room()
            runs = _runs(own, [stride // array.itemsize for stride in array.strides])
            counts: Any = array.dtype.type(1) if weights is None else weights
            if len(runs) == 1:
                ((run, cells),) = runs
                counts = np.bincount(work.index(run), weights, len(cells)).astype(array.dtype)
            else:
                cells = work.cells(runs)
            with self._lock:
                if array is self._array:  # which has not grown meanwhile
                    np.add.at(array.reshape(-1), cells, counts)
                    return

    def _with_room(self) -> NDArray[Any]:
        with self._lock:
            old = self._array
            needed = [len(axis.codes) for axis in self._axes.values()]
            if any(need > size for need, size in zip(needed, old.shape, strict=True)):
                if math.prod(needed) > self._most_cells:
                    raise _OutgrownError(needed)
                spare = 0.25 * (old.size > _EXACT_SIZE)
                shape = [
                    max(need, int(size * (1 + spare))) if need > size else size
                    for need, size in zip(needed, old.shape, strict=True)
                ]
                self._array = np.zeros(shape, old.dtype)
                self._array[tuple(map(slice, old.shape))] = old
            return self._array

    def cube(self, table: Table) -> Cube:
        """The finished cube."""
        axes = self._axes
        counts = self._with_room()[tuple(slice(len(axis.codes)) for axis in axes.values())]
        if table.weights and table.exact and counts.sum() >= 2**53:
            raise OverflowError("doubles no longer count exactly")
        return Cube(
            label=f"cached counts of {table.label}",
            vars={name: var for name, var in table.vars.items() if name in axes},
            weights=(PVAL,),
            exact=table.exact,
            counts=np.ascontiguousarray(counts),
            labels={
                n: pa.array(list(axes[n].codes), _TYPES[str(table.vars[n].type)]) for n in axes
            },
        )


def _runs(columns: Sequence[_Column], steps: Sequence[int]) -> list[_Run]:
    """The columns in short runs, each with the offset in the array of every combination."""
    runs: list[_Run] = []
    for column, step in zip(columns, steps, strict=True):
        if runs and len(runs[-1][1]) * len(column.codes) <= _FUSED:
            run, offsets = runs[-1]
            runs[-1] = [*run, column], np.add.outer(offsets, column.codes * step).reshape(-1)
        else:
            runs.append(([column], column.codes * step))
    return runs


class _Work:
    """One thread's arrays for a batch. New ones would cost more in page faults than in sums."""

    def __init__(self, rows: int) -> None:
        self.rows = rows
        self._narrow, self._cast = np.empty((2, rows), np.int32)
        self._index, self._cells, self._more = np.empty((3, rows), np.intp)

    def index(self, run: Sequence[_Column]) -> NDArray[np.intp]:
        """Each row's combination of these columns."""
        rows = len(run[0].places)
        narrow, cast, index = self._narrow[:rows], self._cast[:rows], self._index[:rows]
        narrow[:] = run[0].places
        for places, codes in run[1:]:
            if places.dtype != np.int32:
                cast[:], places = places, cast
            narrow *= len(codes)
            narrow += places
        index[:] = narrow
        return index

    def cells(self, runs: Sequence[_Run]) -> NDArray[np.intp]:
        """Each row's place in the array."""
        rows = len(runs[0][0][0].places)
        cells, more = self._cells[:rows], self._more[:rows]
        for i, (run, offsets) in enumerate(runs):
            offsets.take(self.index(run), out=more if i else cells, mode="clip")
            if i:
                cells += more
        return cells
