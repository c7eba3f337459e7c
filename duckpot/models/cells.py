"""A model's tables with their labels replaced by positions, for checking, files and sampling."""

from __future__ import annotations

import bisect
import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from duckpot import coded
from duckpot.compiler.leaves import is_whole
from duckpot.engines.runner import Runner
from duckpot.errors import TypeMismatchError
from duckpot.nodes import Node, Source, scan
from duckpot.sqltext import column_name
from duckpot.tables import Memory
from duckpot.terms import slack
from duckpot.variables import PVAL, Var, meet, read_label, type_of

Codes = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Domain:
    """A variable and all its levels: the declared ones in their order, else sorted."""

    var: Var
    array: pa.Array

    @staticmethod
    def of(name: str, labels: Sequence[Any], declared: bool = False) -> Domain:
        """The domain with these plain labels."""
        levels = tuple(label for label in labels if label is not None) if declared else None
        var = Var(name, type_of(labels), levels or None, None not in labels)
        return Domain(var, pa.array(labels))

    def numbered(self) -> Domain:
        """The same variable with positions for levels."""
        sql_type, dtype = coded.number_type(len(self))
        return Domain(
            Var(self.var.name, sql_type, complete=True), pa.array(np.arange(len(self), dtype=dtype))
        )

    def __len__(self) -> int:
        return len(self.array)

    @cached_property
    def labels(self) -> list[Any]:
        """The levels as Python values."""
        return list(self.array.to_pylist())

    @cached_property
    def positions(self) -> dict[Any, int]:
        """The position of each level."""
        return {label: i for i, label in enumerate(self.labels)}

    @cached_property
    def _ascending(self) -> list[Any]:
        return sorted(label for label in self.labels if label is not None)

    def find(self, value: Any) -> int | None:
        """The position of a value, read as the variable's type, if it is a level."""
        try:
            label = read_label(value, self.var)
        except TypeMismatchError:
            return None
        found = self.positions.get(label)
        if found is None and isinstance(value, bool) and self.var.kind == "text":
            found = self.positions.get(label.lower(), self.positions.get(label.upper()))
        if found is None and isinstance(label, float):
            near = _near(label, self._ascending)
            found = None if near is None else self.positions[near]
        return found


class Cells(NamedTuple):
    """A table: for each variable a row of positions in its domain, and the pvals."""

    domains: tuple[Domain, ...]
    codes: Codes
    pvals: NDArray[Any]
    log: bool = False  # the pvals are logarithms, NaN for zero

    @staticmethod
    def dense(domains: Sequence[Domain], pvals: NDArray[Any]) -> Cells:
        """Every combination of levels, with the last variable changing fastest."""
        return Cells(tuple(domains), combinations(domains), pvals.reshape(-1))

    @property
    def names(self) -> list[str]:
        """The names of the variables."""
        return [domain.var.name for domain in self.domains]

    def take(self, rows: NDArray[Any]) -> Cells:
        """The cells at these positions, or under this mask."""
        return self._replace(codes=self.codes[:, rows], pvals=self.pvals[rows])

    def node(self) -> Node:
        """The table with its labels."""
        arrays = [d.array.take(codes) for d, codes in zip(self.domains, self.codes, strict=True)]
        names = [*map(column_name, self.names), PVAL]
        table = Memory(
            label=f"a table on {', '.join(self.names)}",
            vars={domain.var.name: domain.var for domain in self.domains},
            data=pa.Table.from_arrays([*arrays, pa.array(self.pvals, from_pandas=True)], names),
            weights=(PVAL,),
            exact=self.pvals.dtype.kind == "i",
            unique=True,
            log=self.log,
        )
        return scan(table)


def size(domains: Iterable[Domain]) -> int:
    """The number of combinations of levels."""
    return math.prod(map(len, domains))


def combinations(domains: Sequence[Domain]) -> Codes:
    """The positions of every combination of levels, with the last variable changing fastest."""
    codes = np.empty((len(domains), size(domains)), np.int32)
    rest = np.arange(codes.shape[1])
    for i in reversed(range(len(domains))):
        rest, codes[i] = np.divmod(rest, len(domains[i]))
    return codes


def row_keys(domains: Sequence[Domain], codes: Codes) -> Codes:
    """One integer for each column of `codes`, in the order of `combinations`."""
    return coded.row_keys(codes, map(len, domains), codes.shape[1])


def setting(domains: Sequence[Domain], codes: Iterable[Any]) -> str:
    """One combination of levels, for a message."""
    pairs = zip(domains, codes, strict=True)
    return ", ".join(f"{domain.var.name} = {domain.labels[code]!r}" for domain, code in pairs)


def first_absent(domains: Sequence[Domain], codes: Codes) -> str:
    """The first combination of levels that is not among `codes`, for a message."""
    stored = set(map(tuple, codes.T.tolist()))
    every = itertools.product(*(range(len(domain)) for domain in domains))
    return setting(domains, next(each for each in every if each not in stored))


def in_memory(runner: Runner, nodes: Sequence[Node]) -> list[Memory]:
    """The nodes as Arrow tables with one row for each cell. They are planned together."""
    tables = {node: _as_it_is(node) for node in nodes}
    if waiting := [node for node, table in tables.items() if table is None]:
        tables.update(zip(waiting, runner.download(waiting), strict=True))
    return [table for node in nodes if (table := tables[node])]


def _as_it_is(node: Node) -> Memory | None:
    if isinstance(node, Source) and isinstance(table := node.table, Memory):
        return table if is_whole(node) and node.keep == tuple(table.vars) else None
    return None


def encode(tables: Sequence[Memory]) -> list[Cells]:
    """The tables on shared domains, each with the levels that any table has or declares."""
    variables: dict[str, Var] = {}
    columns: dict[str, list[pa.DictionaryArray]] = {}
    for table in tables:
        for (name, var), column in zip(table.vars.items(), table.data.columns, strict=False):
            variables[name] = meet(variables.get(name, var), var)
            columns.setdefault(name, []).append(coded.factorized(column))
    domains = {name: _domain(variables[name], found) for name, found in columns.items()}
    waiting = {name: iter(found) for name, found in columns.items()}
    encoded = []
    for table in tables:
        codes = np.empty((len(table.vars), table.data.num_rows), np.int32)
        for i, name in enumerate(table.vars):
            codes[i] = _positions(next(waiting[name]), domains[name])
        own = tuple(domains[name] for name in table.vars)
        encoded.append(Cells(own, codes, table.data[PVAL].to_numpy(), table.log))
    return encoded


def domains_of(tables: Iterable[Cells]) -> Mapping[str, Domain]:
    """The domains of the tables, by name."""
    return {domain.var.name: domain for table in tables for domain in table.domains}


def _labels(column: pa.DictionaryArray) -> list[Any]:
    labels = column.dictionary
    if labels.type == pa.float32():  # by way of text, a FLOAT 0.1 becomes the DOUBLE 0.1
        labels = labels.cast(pa.string()).cast(pa.float64())
    return list(labels.to_pylist())


def _near(value: float, ascending: Sequence[float]) -> float | None:
    """The float that differs from `value` only by rounding, so that both are one grid point."""
    at = bisect.bisect(ascending, value)
    around = ascending[max(0, at - 1) : at + 1]
    return next((x for x in around if abs(x - value) <= slack(value)), None)


def _domain(var: Var, columns: Sequence[pa.DictionaryArray]) -> Domain:
    seen: set[Any] = set()
    for column in columns:
        own = set(_labels(column))
        if var.kind == "float" and (others := sorted(seen - own - {None})):
            own = {x for x in own - seen if x is None or _near(x, others) is None}
        seen |= own
    labels = [*(var.levels or ()), *sorted(seen.difference(var.levels or (), [None]))]
    types = {column.dictionary.type for column in columns}
    if len(types) > 1 or var.type == "FLOAT":
        labels = [read_label(label, var) for label in labels]
        types = {None}
        var = var._replace(type="DOUBLE") if var.type == "FLOAT" else var
    array = pa.array(labels + [None] * (None in seen), types.pop())
    return Domain(var._replace(complete=None not in seen), array)


def _positions(column: pa.DictionaryArray, domain: Domain) -> Codes:
    known = domain.positions
    found = [known[x] if x in known else domain.find(x) for x in _labels(column)]
    return np.asarray(np.array(found, np.int32)[column.indices.to_numpy()])
