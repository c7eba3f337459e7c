"""Small count tables in numpy, with numbers for their labels.

A statement costs milliseconds however little it reads. Summing a table that is already in memory
takes microseconds here, which matters where hundreds of marginals come from a few shared scans.
"""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from duckpot.sqltext import column_name
from duckpot.tables import Memory
from duckpot.variables import PVAL, Var

Codes = NDArray[np.integer[Any]]
Floats = NDArray[np.float64]

_KINDS = {"text", "integer", "boolean", "date", "float"}  # Arrow sorts these as the engines do
_DENSE = 2**16  # cells of an array that is always cheap to sum into


class Coded(NamedTuple):
    """Weighted rows. The codes of a variable run from 0 to its size, in the order of outputs."""

    codes: Mapping[str, Codes]
    sizes: Mapping[str, int]
    pvals: Floats

    def _places(self, names: Iterable[str]) -> Codes:
        """The place of each row in the dense table on these variables, which must fit 63 bits."""
        names = list(names)
        size = math.prod(self.sizes[name] for name in names)
        index: NDArray[Any] = np.zeros(len(self.pvals), np.uint16 if size < 2**16 else np.int64)
        for name in names:
            index *= self.sizes[name]
            index += self.codes[name]
        return index

    def totals(self, names: Sequence[str]) -> Floats:
        """The pvals of the projection, with or without its absent cells."""
        return sums(self._index(names), self.pvals)

    def sum_to(self, names: Sequence[str]) -> Coded:
        """The projection, sorted. Stored zeros stay."""
        if not self._is_dense(names):
            ranks = self._ranks(names)
            pvals = sums(ranks, self.pvals)
            rows = np.empty(len(pvals), np.intp)
            rows[ranks] = np.arange(len(ranks))
            return Coded({name: self.codes[name][rows] for name in names}, self.sizes, pvals)
        index = self._places(names)
        pvals = sums(index, self.pvals)
        stored = np.flatnonzero(pvals > 0 if self.pvals.min(initial=1) else np.bincount(index))
        return at(stored, {name: self.sizes[name] for name in names}, pvals[stored])

    def shares(self, given: Sequence[str]) -> Coded:
        """Each pval over the total of its group. A zero stays zero."""
        index = self._index(given)
        totals = sums(index, self.pvals)
        return self._replace(pvals=self.pvals / np.where(totals > 0, totals, 1)[index])

    def take(self, rows: Codes) -> Coded:
        """These rows."""
        codes = {name: column[rows] for name, column in self.codes.items()}
        return Coded(codes, self.sizes, self.pvals[rows])

    def _index(self, names: Sequence[str]) -> Codes:
        return self._places(names) if self._is_dense(names) else self._ranks(names)

    def _is_dense(self, names: Sequence[str]) -> bool:
        return math.prod(self.sizes[name] for name in names) <= max(_DENSE, 4 * len(self.pvals))

    def _ranks(self, names: Sequence[str]) -> Codes:
        """The place of each row among the distinct rows."""
        columns, sizes = ([of[name] for name in names] for of in (self.codes, self.sizes))
        return np.unique(row_keys(columns, sizes, len(self.pvals)), return_inverse=True)[1]


def row_keys(columns: Iterable[Any], sizes: Iterable[Any], rows: int) -> Codes:
    """One integer for each row, in the rows' order: its place in the dense table, if that fits."""
    keys, bound = np.zeros(rows, np.int64), 1
    for column, size in zip(columns, sizes, strict=True):
        if bound * size >= 2**62:
            keys, bound = np.unique(keys, return_inverse=True)[1], rows
        keys, bound = keys * size + column, bound * size
    return keys


def factorized(column: pa.ChunkedArray) -> pa.DictionaryArray:
    """A column as its distinct labels, missing included, and each row's place among them."""
    array = column.combine_chunks()
    array = array.dictionary_decode() if pa.types.is_dictionary(array.type) else array
    return array.dictionary_encode(null_encoding="encode")


def among(labels: pa.Array, wanted: Collection[Any]) -> NDArray[np.bool_]:
    """Which of these distinct labels are wanted."""
    import pyarrow.compute as pc

    if pa.types.is_integer(labels.type):  # what is wanted may be beyond the labels' own type
        labels = labels.cast(pa.decimal128(38))
        wanted = [each for each in wanted if each is None or abs(each) < 2**64]
    found = pc.is_in(labels, pa.array(list(wanted), labels.type))
    return np.asarray(found.to_numpy(zero_copy_only=False))


def number_type(levels: int) -> tuple[str, type[np.integer[Any]]]:
    """The SQL and numpy types of a variable whose levels are the numbers below this."""
    return ("TINYINT", np.int8) if levels < 128 else ("INTEGER", np.int32)


def sums(index: Codes, pvals: Floats, size: int = 0) -> Floats:
    """The pvals added up by their places, in an array of at least `size`."""
    return np.bincount(index, pvals, size).astype(np.float64, copy=False)


def at(places: Codes, sizes: Mapping[str, int], pvals: Floats) -> Coded:
    """The cells at these places of the dense table."""
    codes = {}
    for name in reversed(list(sizes)):
        size = max(1, sizes[name])
        above = places // size
        codes[name], places = (places - above * size).astype(_code_type(size)), above
    return Coded(codes, sizes, pvals)


def _code_type(size: int) -> type[np.integer[Any]]:
    return np.uint8 if size <= 2**8 else np.uint16 if size <= 2**16 else np.uint32


def is_codable(table: Memory, names: Iterable[str]) -> bool:
    """Whether these variables can be coded, and doubles hold every sum of the weights."""
    assert table.magnitude is not None
    fits = table.magnitude < (15 if table.exact else 300)
    return fits and not table.spread and all(table.vars[name].kind in _KINDS for name in names)


def encode(table: Memory, names: Iterable[str]) -> tuple[Coded, dict[str, pa.Array]]:
    """The rows of a table as codes, and the label of each code. Declared levels have one too."""
    codes, labels = {}, {}
    for name in names:
        codes[name], labels[name] = _encoded(table.data[column_name(name)], table.vars[name])
    weights = table.data[PVAL].to_numpy() if table.weights else np.ones(table.data.num_rows)
    sizes = {name: len(each) for name, each in labels.items()}
    return Coded(codes, sizes, weights.astype(np.float64)), labels


def _encoded(column: pa.ChunkedArray, var: Var) -> tuple[Codes, pa.Array]:
    import pyarrow.compute as pc

    if pa.types.is_dictionary(column.type) and column.num_chunks:
        array = column.combine_chunks()  # each level that occurs is coded once, not each row
        indices = array.indices.cast(pa.int32()) if array.null_count else array.indices
        places = (
            indices.fill_null(len(array.dictionary)) if array.null_count else indices
        ).to_numpy()
        occurs = np.bincount(places, minlength=1) > 0
        used = np.flatnonzero(occurs)
        levels = array.dictionary.take(pa.array(used, mask=used == len(array.dictionary)))
        codes, labels = _encoded(pa.chunked_array([levels]), var)
        return codes[np.cumsum(occurs) - 1][places] if len(places) else codes, labels
    usual = {"text": pa.string(), "date": pa.date32()}.get(var.kind, column.type)
    column = column if column.type == usual else column.cast(usual)
    if var.kind == "float":
        column = pc.add(column, pa.scalar(0, usual))  # -0.0 is the level 0.0
    labels = column.unique().sort()
    if var.levels:
        labels = pa.concat_arrays([pa.array(var.levels).cast(usual), labels]).unique()
    return pc.index_in(column, labels).to_numpy().astype(_code_type(len(labels))), labels


def decode(cells: Coded, labels: Mapping[str, pa.Array], names: Sequence[str]) -> pa.Table:
    """The cells as an Arrow table with the columns `names` and `pval`."""
    columns = [labels[name].take(pa.array(cells.codes[name])) for name in names]
    return pa.Table.from_arrays([*columns, pa.array(cells.pvals)], [*map(column_name, names), PVAL])
