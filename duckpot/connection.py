"""Engines, and the functions that read data into Pots."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any, Self

from duckpot import reshape
from duckpot.arguments import Names
from duckpot.engines import readers
from duckpot.engines.cache import DEFAULT_BUDGET, CountCache
from duckpot.engines.default import default_runner
from duckpot.engines.duck import DuckDatabase, is_connection
from duckpot.engines.files import PathLike, format_of
from duckpot.engines.frames import is_frame, is_spark, read_frame
from duckpot.engines.request import Request, WeightSpec
from duckpot.engines.runner import DEFAULT_MAX_CELLS, Runner
from duckpot.errors import InputError
from duckpot.nodes import scan
from duckpot.pot import Pot
from duckpot.tables import Table

Paths = PathLike | Sequence[PathLike]
Types = Mapping[str, Any] | None

_PER_THREAD = 100_000_000  # bytes that DuckDB needs for each thread, even when it spills


class Engine:
    """A database that runs Pots, with its count cache. Make one with `connect`.

    It is safe to use from several threads, and closes at the end of a `with` block.
    """

    def __init__(self, runner: Runner) -> None:
        self._runner = runner

    def read(
        self,
        source: Any,
        vars: Names = None,
        *,
        weight: WeightSpec = None,
        types: Types = None,
        **options: Any,
    ) -> Pot:
        """A lazy Pot of a path, glob, folder or list of them, by extension; or of a frame.

        `vars` chooses the variables. `weight` names the count column: by default `pval`, and
        without one each row counts once. `weight={"outcome": ["yes", "no"]}` reads a wide table.
        `types` maps columns to "text", "integer", "float", "boolean", "date" or "timestamp".
        """
        request = Request.of(vars, weight, types)
        if not is_frame(source):
            return self._files(source, None, request, options)
        if options:
            raise InputError(f"The option {min(options)!r} is for CSV files, not for a frame.")
        if is_spark(source):
            found = self._runner.db.frame(source)
            return self._pot(readers.relation(found, request, "the DataFrame"), request)
        return self._pot(read_frame(source, request), request)

    def read_csv(
        self,
        source: Paths,
        vars: Names = None,
        *,
        weight: WeightSpec = None,
        types: Types = None,
        **options: Any,
    ) -> Pot:
        """`read` for CSV files, whatever their extension.

        The options settle what a file leaves open: `delimiter`, `header`, `skip`, `skip_footer`,
        `totals`, `decimal`, `thousands`, `missing`, `date_format` and `encoding`.
        """
        return self._files(source, "csv", Request.of(vars, weight, types), options)

    def read_parquet(
        self, source: Paths, vars: Names = None, *, weight: WeightSpec = None, types: Types = None
    ) -> Pot:
        """`read` for Parquet files, whatever their extension. Hive folders give variables."""
        return self._files(source, "parquet", Request.of(vars, weight, types), {})

    def table(
        self, name: str, vars: Names = None, *, weight: WeightSpec = None, types: Types = None
    ) -> Pot:
        """A lazy Pot of a table or view of the database. Every output sees it as it is then."""
        request, db = Request.of(vars, weight, types), self._runner.db
        return self._pot(readers.open_changing(lambda: db.table(name), request, name), request)

    def sql(
        self, query: str, vars: Names = None, *, weight: WeightSpec = None, types: Types = None
    ) -> Pot:
        """A lazy Pot of the rows of a SELECT statement, which runs anew for every output."""
        request, db = Request.of(vars, weight, types), self._runner.db
        return self._pot(
            readers.open_changing(lambda: db.query(query), request, "the query"), request
        )

    def _files(
        self, source: Paths, file_format: str | None, request: Request, options: Mapping[str, Any]
    ) -> Pot:
        table = readers.open_files(self._runner.db, source, file_format, request, options)
        return self._pot(table, request)

    def _pot(self, table: Table, request: Request) -> Pot:
        by_case = {name.lower(): name for name in table.vars}
        types = {by_case.get(name.lower(), name): to for name, to in request.types}
        return Pot._of(reshape.retype(scan(table), types), self._runner)

    @property
    def connection(self) -> Any:
        """The database's own connection, for running your own SQL beside the Pots."""
        return self._runner.db.connection

    @property
    def cache(self) -> CountCache:
        """The count cache, with `clear()`, `nbytes` and `budget` (bytes; 0 turns it off)."""
        return self._runner.scans.cache

    @property
    def scans(self) -> int:
        """How many passes over files and database tables the engine has made."""
        return self._runner.scans.made

    @property
    def max_cells(self) -> int:
        """The most cells of a table that is made dense. It can be set."""
        return self._runner.max_cells

    @max_cells.setter
    def max_cells(self, cells: int) -> None:
        self._runner.max_cells = cells

    def close(self) -> None:
        """Drop what the engine holds. A connection that was passed in stays open."""
        self.cache.clear()
        self._runner.db.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


def connect(
    target: Any = None,
    *,
    memory_limit: str | None = None,
    threads: int | None = None,
    temp_directory: PathLike | None = None,
    read_only: bool = False,
    cache: bool | int | str = True,
    max_cells: int = DEFAULT_MAX_CELLS,
    optimize: bool = True,
) -> Engine:
    """An engine on a new in-memory database, a file, your DuckDB connection or a SparkSession.

    Work past `memory_limit`, such as "2GB", spills to a private folder inside `temp_directory`.
    `cache` is the budget of the count cache, such as "500MB", or False for none. By default it is
    128 MiB, or a quarter of `memory_limit` if that is less. `max_cells` limits tables that are
    made dense. `optimize=False` runs expressions as they are written.
    """
    if is_spark(target):
        from duckpot.engines.spark import SparkDatabase

        if memory_limit or threads or read_only or cache not in (True, False):
            raise InputError(
                "memory_limit=, threads=, read_only= and cache= are for DuckDB. Spark takes its "
                "resources from its session, and has no count cache."
            )
        spark = SparkDatabase(target, temp_directory)
        return Engine(Runner(spark, CountCache(0), max_cells, optimize))
    if not (target is None or isinstance(target, str | os.PathLike) or is_connection(target)):
        raise InputError(f"connect() takes a path or a connection, not a {type(target).__name__}.")
    if isinstance(target, str | os.PathLike) and format_of(os.fspath(target)):
        # DuckDB would open it in memory, and whatever was stored there would be lost.
        raise InputError(f"{os.fspath(target)} is a data file, not a database. Use read() on it.")
    budget, limit = DEFAULT_BUDGET if cache is True else _bytes(cache), None
    if memory_limit:
        whole = _bytes(memory_limit)
        budget = min(budget, whole // 4) if cache is True else budget
        limit = whole - min(budget, whole // 4)
        if threads is None:
            threads = max(1, min(os.cpu_count() or 1, limit // _PER_THREAD))
    db = DuckDatabase(
        target,
        read_only=read_only,
        memory_limit=limit,
        threads=threads,
        temp_directory=temp_directory,
    )
    return Engine(Runner(db, CountCache(budget), max_cells, optimize))


def _bytes(size: int | str) -> int:
    found = re.fullmatch(r"(\d+\.?\d*) *(?:([kmgt])(i?))?b?", str(size).strip().lower())
    if isinstance(size, bool):
        return int(size)
    if not found:
        raise InputError(f"{size!r} is not a size. Write it like '500MB' or '2GB'.")
    unit: int = (1024 if found[3] else 1000) ** " kmgt".index(found[2] or " ")
    return int(float(found[1]) * unit)


def default_engine() -> Engine:
    """The engine that `read`, `read_csv`, `read_parquet` and in-memory Pots use."""
    return Engine(default_runner())


def read(
    source: Any,
    vars: Names = None,
    *,
    weight: WeightSpec = None,
    types: Types = None,
    **options: Any,
) -> Pot:
    """A lazy Pot of files or a frame, on the default engine. See `Engine.read`."""
    return default_engine().read(source, vars, weight=weight, types=types, **options)


def read_csv(
    source: Paths,
    vars: Names = None,
    *,
    weight: WeightSpec = None,
    types: Types = None,
    **options: Any,
) -> Pot:
    """A lazy Pot of CSV files, on the default engine. See `Engine.read_csv`."""
    return default_engine().read_csv(source, vars, weight=weight, types=types, **options)


def read_parquet(
    source: Paths, vars: Names = None, *, weight: WeightSpec = None, types: Types = None
) -> Pot:
    """A lazy Pot of Parquet files, on the default engine. See `Engine.read_parquet`."""
    return default_engine().read_parquet(source, vars, weight=weight, types=types)
