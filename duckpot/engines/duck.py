"""The DuckDB database: a connection of our own, or the user's."""

from __future__ import annotations

import itertools
import os
import re
import secrets
import shutil
import tempfile
import threading
import weakref
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import contextmanager, suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa

from duckpot import errors
from duckpot.engines.database import Database, Held, Inputs, Metadata, Scannable
from duckpot.engines.failures import translated
from duckpot.engines.files import Listing, PathLike
from duckpot.engines.parquet import describe_parquet
from duckpot.engines.progress import is_interactive, progress
from duckpot.sqltext import literal, quote
from duckpot.tables import SIMPLE_TYPES

# DuckDB groups into an array, one for each thread, where the keys' ranges fit so many bits.
_USUAL_ARRAY_BITS = 20
_CODED_ARRAY_BITS = 22
_ABORTED = "Your open transaction is aborted, and a commit would save nothing. Roll it back."
_CATALOGUE = """
SELECT database_name, schema_name, table_name, estimated_size FROM duckdb_tables()
UNION ALL SELECT database_name, schema_name, view_name, NULL FROM duckdb_views() WHERE NOT internal
"""


def is_connection(target: object) -> bool:
    """Whether this is a DuckDB connection."""
    return isinstance(target, duckdb.DuckDBPyConnection)


@cache
def _one_thread(process: int) -> duckdb.DuckDBPyConnection:
    """An empty database that all the engines of a process share. None survives a fork."""
    return duckdb.connect(
        config={"threads": 1, "temp_directory": "", "enable_external_file_cache": False}
    )


class _Leftovers:
    """What must be cleared away, kept apart from the database so that a finalizer can hold it."""

    def __init__(self, con: duckdb.DuckDBPyConnection | None) -> None:
        self.con, self.owned = con, con is None
        self.process = os.getpid()
        self.folder: Path | None = None
        self.tables: set[str] = set()
        self.unused: list[str] = []

    def drop_unused(self) -> None:
        while self.con is not None and self.unused:
            name = self.unused.pop()
            with suppress(duckdb.Error):  # on a closed connection it is gone already
                self.con.execute(f"DROP TABLE IF EXISTS {name}").fetchall()
                self.tables.discard(name)

    def clear(self) -> None:
        if os.getpid() != self.process:
            return  # a forked child: these are its parent's
        if not self.owned:
            self.unused += self.tables
            self.drop_unused()
        if self.folder:
            shutil.rmtree(self.folder, ignore_errors=True)


class DuckDatabase(Database):
    """Statements take turns on one connection, as the user's temp tables are seen only there."""

    def __init__(
        self,
        target: duckdb.DuckDBPyConnection | PathLike | None = None,
        *,
        read_only: bool = False,
        memory_limit: int | None = None,
        threads: int | None = None,
        temp_directory: PathLike | None = None,
    ) -> None:
        self._lock = threading.RLock()
        self._depth = 0
        self._names = (f"duckpot_{secrets.token_hex(4)}_{i}" for i in itertools.count())
        self._temp_directory = temp_directory
        limit = None if memory_limit is None else f"{memory_limit}B"
        settings: dict[str, object] = {"memory_limit": limit, "threads": threads}
        cores = max(1, threads or os.cpu_count() or 1)
        share = (memory_limit or 2**40) // cores
        self._array_bits = (share // 128).bit_length()  # such arrays cannot spill
        given, path = (
            (target, None) if isinstance(target, duckdb.DuckDBPyConnection) else (None, target)
        )
        is_set = read_only or any(value is not None for value in settings.values())
        if given is not None and is_set:
            raise errors.InputError(
                "duckpot changes no setting on your own connection. Set it there yourself."
            )
        self._settings, self._leftovers = settings, _Leftovers(given)
        self._closer = weakref.finalize(self, self._leftovers.clear)
        self._threads = cores if given is None else None
        # A mistake in a path or a setting should show at once.
        if given is None and (path is not None or is_set or temp_directory):
            self._open(":memory:" if path is None else os.path.expanduser(path), read_only)

    @property
    def threads(self) -> int:
        if self._threads is None:  # not asked on connecting, which would drop a pending result
            ((self._threads,),) = self._execute("SELECT current_setting('threads')")
        return int(self._threads)

    @property
    def connection(self) -> duckdb.DuckDBPyConnection:
        """Opened on first use: that takes longer than many a question that needs no statement."""
        return self._leftovers.con or self._open(":memory:")

    def _open(self, path: str, read_only: bool = False) -> duckdb.DuckDBPyConnection:
        with self._turn(), translated():
            if self._leftovers.con is None:
                self._leftovers.con = duckdb.connect(path, read_only=read_only)
                self._configure()
            return self._leftovers.con

    def _configure(self) -> None:
        settings = self._settings | {
            "temp_directory": str(self.scratch() / "spill"),
            "preserve_insertion_order": False,  # so that large results stream
            "perfect_ht_threshold": min(_USUAL_ARRAY_BITS, self._array_bits),
            "python_enable_replacements": False,
            "enable_progress_bar": is_interactive(),  # only measured: we draw it ourselves
            "enable_progress_bar_print": False,
        }
        given = (f"SET {key} = {literal(to)}" for key, to in settings.items() if to is not None)
        try:
            self._execute("; ".join(given))
        except errors.DuckpotError as error:
            self.close()
            raise errors.InputError(f"A setting of the engine is not valid. {error}") from None

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._turn(), progress(self._status):
            yield

    def _status(self) -> str:
        percent = self._leftovers.con.query_progress() if self._leftovers.con else 0
        return f"working, {percent:.0f}% of this step" if percent > 0 else "working"

    @contextmanager
    def _turn(self) -> Iterator[None]:
        with self._lock:
            if self.closed:
                raise errors.EngineError(errors.CLOSED)
            self._depth += 1
            try:
                yield
            finally:
                if self._depth == 1:
                    self._leftovers.drop_unused()
                self._depth -= 1

    @contextmanager
    def _statement(
        self, sql: str = "", inputs: Inputs | None = None
    ) -> Iterator[duckdb.DuckDBPyConnection]:
        with self._turn():
            self._leftovers.drop_unused()
            try:
                with translated(sql), _registered(self.connection, inputs or {}):
                    yield self.connection
            except errors.DuckpotError as error:
                if self._aborted():
                    kind = (
                        errors.UndefinedError
                        if isinstance(error, errors.UndefinedError)
                        else type(error)
                    )
                    raise kind(f"{error} {_ABORTED}") from None
                raise

    def _execute(self, sql: str, inputs: Inputs | None = None) -> list[tuple[Any, ...]]:
        # DuckDB's execute() never looks for Ctrl-C, so another thread waits in it.
        with self._statement(sql, inputs) as con, ThreadPoolExecutor(1) as worker:
            rows = worker.submit(lambda: con.execute(sql).fetchall())
            try:
                while not rows.done():  # in short waits, as a signal may not end a long one
                    wait([rows], timeout=0.05)
                return rows.result()
            finally:
                while not rows.done():
                    con.interrupt()
                    wait([rows], timeout=0.05)

    def fetch(self, sql: str, inputs: Inputs | None = None) -> pa.Table:
        with self._statement(sql, inputs) as con:
            return con.sql(sql).to_arrow_table()

    @cached_property
    def _plain(self) -> duckdb.DuckDBPyConnection:
        cursor = _one_thread(os.getpid()).cursor()
        cursor.execute("PRAGMA disable_optimizer")
        return cursor

    def fetch_tiny(self, sql: str, inputs: Inputs) -> pa.Table:
        # Threads, the optimizer and a relation's second binding are most of such a query's time.
        with self._turn(), suppress(errors.EngineError), translated():
            for name, data in inputs.items():  # only this cursor sees them, until they are replaced
                self._plain.register(name, data)
            rows = self._plain.execute(sql).fetchall()
            names, types = zip(*(each[:2] for each in self._plain.description), strict=True)
            if rows and all(str(each) in SIMPLE_TYPES for each in types):
                columns = zip(zip(*rows, strict=True), types, strict=True)
                return pa.table(
                    [pa.array(x, SIMPLE_TYPES[str(to)]) for x, to in columns], list(names)
                )
        return self.aside().fetch(sql, inputs)  # which also sees the user's macros

    def aside(self) -> Database:
        # Any error would abort the user's open transaction, but not from a cursor beside it.
        if self._leftovers.owned or self._transaction() != self._transaction():
            return self
        return DuckDatabase(self.connection.cursor())

    @contextmanager
    def counting_codes(self) -> Iterator[None]:
        def allow(bits: int) -> None:
            if self._leftovers.owned:
                with self._statement() as con:
                    con.execute(f"SET perfect_ht_threshold = {min(bits, self._array_bits)}")

        allow(_CODED_ARRAY_BITS)
        try:
            yield
        finally:
            allow(_USUAL_ARRAY_BITS)

    def _transaction(self) -> Any:
        with self._statement() as con:
            return con.execute("SELECT txid_current()").fetchall()

    def _aborted(self) -> bool:
        try:
            self.connection.execute("SELECT 1").fetchall()
        except duckdb.Error as error:
            return "aborted" in str(error)
        return False

    def hold(self, sql: str, inputs: Inputs | None = None) -> Held:
        with self._turn():
            name = next(self._names)
            held = Held(name, self._execute(f"CREATE TEMP TABLE {name} AS {sql}", inputs)[0][0])
            self._leftovers.tables.add(name)
        weakref.finalize(held, self._release, name).atexit = False
        return held

    def _release(self, name: str) -> None:
        """Called at any moment, so it leaves alone a connection that someone may be using."""
        self._leftovers.unused.append(name)
        if self._leftovers.owned and self._lock.acquire(blocking=False):
            try:
                if not self._depth:
                    self._leftovers.drop_unused()
            finally:
                self._lock.release()

    def columns(self, relation: str) -> dict[str, str]:
        with self._statement() as con:
            return _columns(con, relation)

    def parquet(self, listing: Listing) -> Scannable:
        def unopened(relation: str) -> dict[str, str]:
            with self._turn(), translated(relation):
                return _columns(self._plain, relation)

        return describe_parquet(self.columns if self._leftovers.con else unopened, listing)

    def table(self, name: str) -> Scannable:
        # A failed lookup would abort the user's transaction, so the catalogue is asked first.
        entries = self._execute(_CATALOGUE)
        for database, schema, table, rows in entries:
            for parts in ([table], [schema, table], [database, table], [database, schema, table]):
                quoted = ".".join(map(quote, parts))
                if name.lower() in (".".join(parts).lower(), quoted.lower()):
                    return self._described(quoted, rows)
        known = errors.listed(entry[2] for entry in entries)
        raise errors.InputError(f"There is no table or view {name!r}. Those that exist: {known}.")

    def query(self, sql: str) -> Scannable:
        with self._statement() as con:
            statements = con.extract_statements(sql)
        if [each.type for each in statements] != [duckdb.StatementType.SELECT]:
            raise errors.InputError(f"sql() takes one SELECT statement, not: {sql:.200}")
        text = re.sub(r";\s*(--[^\n']*\s*)*$", "", statements[0].query)
        return self._described(f"({text}\n)", None)

    def _described(self, sql: str, rows: int | None) -> Scannable:
        found = Scannable(sql, self.columns(sql), rows)
        for name, sql_type in found.columns.items():
            if sql_type.startswith("ENUM(") and sql_type.endswith(")"):
                ((levels,),) = self._execute(f"SELECT enum_range(NULL::{sql_type})")
                found.columns[name], found.levels[name] = "VARCHAR", tuple(levels)
                found.computed[name] = f"CAST({quote(name)} AS VARCHAR)"
        return found

    def copy(
        self, sql: str, inputs: Inputs | None, path: str, options: str, metadata: Metadata = None
    ) -> None:
        if metadata:
            pairs = ", ".join(f"{key}: {literal(value)}" for key, value in metadata.items())
            options += f", KV_METADATA {{{pairs}}}"
        self._execute(f"COPY ({sql}) TO {literal(path)} ({options}, USE_TMP_FILE false)", inputs)

    def create_table(self, sql: str, inputs: Inputs | None, name: str, replace: bool) -> None:
        entries = self._execute(_CATALOGUE)
        schema, _, table = name.partition(".")
        schemas = {row[0] for row in self._execute("SELECT schema_name FROM duckdb_schemas()")}
        parts = [schema, table] if table and schema in schemas else [name]
        if not replace and any(entry[2].lower() == parts[-1].lower() for entry in entries):
            raise errors.InputError(f"The table {name!r} exists. To replace it, pass replace=True.")
        create = "CREATE OR REPLACE" if replace else "CREATE"
        self._execute(f"{create} TABLE {'.'.join(map(quote, parts))} AS {sql}", inputs)

    def relation(self, rows: str | pa.Table) -> duckdb.DuckDBPyRelation:
        with self._statement() as con:
            return con.sql(rows) if isinstance(rows, str) else con.from_arrow(rows)

    def scratch(self) -> Path:
        with self._lock:
            if self._leftovers.folder is None:
                try:
                    made = tempfile.mkdtemp(prefix="duckpot-", dir=self._temp_directory)
                except OSError as error:
                    place = self._temp_directory or tempfile.gettempdir()
                    message = f"Cannot make a temporary folder in {place}: {error.strerror}."
                    raise errors.InputError(message) from None
                self._leftovers.folder = Path(made).resolve()
            return self._leftovers.folder

    def close(self) -> None:
        with self._lock:
            self.closed = True
            vars(self).pop("_plain", None)
            # Not left to the finalizer, which runs while the user may still hold the connection.
            if self._leftovers.owned and self._leftovers.con:
                self.connection.close()
            self._closer()


def _columns(con: duckdb.DuckDBPyConnection, relation: str) -> dict[str, str]:
    described = con.sql(f"SELECT * FROM {relation}")
    return dict(zip(described.columns, map(str, described.types), strict=True))


@contextmanager
def _registered(con: duckdb.DuckDBPyConnection, inputs: Inputs) -> Iterator[None]:
    try:
        for name, data in inputs.items():
            con.register(name, data)
        yield
    finally:
        for name in inputs:
            with suppress(duckdb.Error):
                con.unregister(name)
