"""The Spark database: statements that read the cluster run there, and the others on the driver."""

from __future__ import annotations

import os
import re
import secrets
import weakref
from collections.abc import Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyspark.sql import DataFrame, SparkSession

from duckpot.compiler.dialects import to_spark
from duckpot.compiler.spark_text import is_uri, reads_spark, spark_relation
from duckpot.engines.database import Database, Held, Inputs, Metadata, Scannable
from duckpot.engines.duck import DuckDatabase
from duckpot.engines.files import Listing, PathLike, Patterns, path_list
from duckpot.engines.parquet import declared_levels
from duckpot.engines.spark.columns import column_types, from_arrow
from duckpot.engines.spark.failures import STOPPED, translated
from duckpot.engines.spark.parquet import read_parquet
from duckpot.engines.spark.session import Session, View
from duckpot.engines.spark.storage import ClusterListing, Storage
from duckpot.errors import CLOSED, DuckpotError, EngineError, InputError, listed


@dataclass(eq=False)
class _Persisted(Held):
    view: View


class SparkDatabase(Database):
    """Spark needs a tenth of a second for the smallest statement, and DuckDB a millisecond.

    So a statement that reads only what is on the driver already runs in a DuckDB of its own.
    """

    distributed = True

    def __init__(self, session: Any, temp_directory: PathLike | None = None) -> None:
        if type(session).__name__ != "SparkSession":
            raise InputError(f"connect() takes a SparkSession, not a {type(session).__name__}.")
        if not isinstance(session, SparkSession) or not hasattr(session, "_jsparkSession"):
            raise EngineError("duckpot needs a classic SparkSession, not one of Spark Connect.")
        if session.sparkContext._jsc is None:
            raise EngineError(STOPPED)
        with translated():
            self._session = Session(session)
            self._storage = Storage(self._session)
        self._driver = DuckDatabase(temp_directory=temp_directory)
        self._on_driver: weakref.WeakValueDictionary[str, Held] = weakref.WeakValueDictionary()

    @property
    def connection(self) -> Any:
        return self._session.user

    @contextmanager
    def running(self) -> Iterator[None]:
        with self._session.turn:
            if self.closed:
                raise EngineError(CLOSED)
            yield

    @contextmanager
    def _calling(self) -> Iterator[Session]:
        with self.running(), translated():
            if self._session.stopped:
                raise EngineError(STOPPED)
            yield self._session

    @contextmanager
    def _statement(self, sql: str, inputs: Inputs | None = None) -> Iterator[Any]:
        """A statement as a DataFrame. The tables that it reads from the driver go with it."""
        with self._calling() as session, ExitStack() as stack:
            tables = dict(inputs or {})
            for name in set(re.findall(r"duckpot_\w+", sql)).intersection(self._on_driver):
                tables[name] = self._driver.fetch(f"SELECT * FROM {name}")
            for name, data in tables.items():
                session.upload(data, name)
                stack.callback(session.drop, name)
            yield session.own.sql(to_spark(sql))

    def fetch(self, sql: str, inputs: Inputs | None = None) -> pa.Table:
        if not reads_spark(sql):
            return self._driver.fetch(sql, inputs)
        with self._statement(sql, inputs) as frame:
            return frame.toArrow()

    def hold(self, sql: str, inputs: Inputs | None = None) -> Held:
        if not reads_spark(sql):
            held = self._driver.hold(sql, inputs)
            self._on_driver[held.name] = held
            return held
        with self._statement(sql, inputs) as frame:
            view, rows, present = self._session.persist(frame)
            full = (name for name, n in zip(frame.columns, present, strict=True) if n == rows)
        return _Persisted(spark_relation(view.name), rows, view, complete=frozenset(full))

    def gather(self, sql: str, inputs: Inputs | None = None) -> Held:
        if not reads_spark(sql):
            return self.hold(sql, inputs)
        path = self.scratch() / f"{secrets.token_hex(8)}.parquet"
        try:
            self._download(sql, inputs, str(path))
            return self.hold(f"FROM read_parquet({path_list([str(path)])}, hive_partitioning = 0)")
        finally:
            path.unlink(missing_ok=True)

    def _download(
        self, sql: str, inputs: Inputs | None, path: str, metadata: Metadata = None
    ) -> None:
        with self._statement(sql, inputs) as frame:
            batches = self._session.batches(frame)
            with pq.ParquetWriter(path, batches.schema) as file:
                for batch in batches:
                    file.write_batch(batch)
                file.add_key_value_metadata(metadata or {})

    def columns(self, relation: str) -> dict[str, str]:
        if not reads_spark(relation):
            return self._driver.columns(relation)
        with self._statement(f"SELECT * FROM {relation}") as frame:
            return column_types(frame)

    def scratch(self) -> Path:
        return self._driver.scratch()

    def patterns(self, given: Patterns) -> Patterns:
        return given._replace(lister=self._listing)

    def _listing(self, patterns: Patterns) -> Listing:
        with self._calling():
            return self._storage.listing(patterns)

    def parquet(self, listing: Listing) -> Scannable:
        assert isinstance(listing, ClusterListing)
        with self._calling() as session:
            found = self._described(*read_parquet(session, listing))
            with listing.open(listing.paths[0]) as first:
                found.levels = declared_levels(pq.ParquetFile(first))
            return found

    def table(self, name: str) -> Scannable:
        with self._calling() as session:
            try:
                with translated():
                    frame = session.user.table(name)
            except DuckpotError as error:
                if not re.search("TABLE_OR_VIEW_NOT_FOUND|PARSE_|INVALID_IDENTIFIER", str(error)):
                    raise
                known = listed(row.tableName for row in session.user.sql("SHOW TABLES").collect())
                message = f"There is no table or view {name!r}. Those that exist: {known}."
                raise InputError(message) from None
            return self._described(session.moved(frame, session.own), name)

    def query(self, sql: str) -> Scannable:
        text = sql.rstrip().rstrip(";")
        with self._calling() as session:
            try:
                with translated():
                    session.parse_query(text)
            except DuckpotError as error:
                raise InputError(f"sql() takes one SELECT, not: {sql:.200} {error}") from None
            frame = session.moved(session.user.sql(text), session.own)
            return self._described(frame, f"({text}\n)")

    def frame(self, data: Any) -> Scannable:
        if not isinstance(data, DataFrame) or data.isStreaming:
            raise InputError("Of Spark's objects, read() takes a DataFrame that is not a stream.")
        with self._calling() as session:
            return self._described(session.moved(data, session.own))

    def _described(self, frame: Any, text: str | None = None) -> Scannable:
        view, rows = self._session.view(frame), self._session.rough_rows(frame)
        return Scannable(spark_relation(view.name, text), column_types(frame), rows, keeps=view)

    def standalone(self, sql: str, dialect: str | None) -> str:
        if not reads_spark(sql):
            return super().standalone(sql, dialect)
        if dialect == "duckdb":
            raise EngineError(
                "This Pot reads from Spark, so its SQL is Spark's. Use sql(dialect='spark'), or "
                "move the result with to_duckdb()."
            )
        text = super().standalone(sql, dialect or "spark")
        with self._calling() as session:
            session.show(text)
        return text

    def replacing(self, path: PathLike) -> AbstractContextManager[str]:
        given = os.fspath(path)
        return self._storage.replacing(given) if is_uri(given) else super().replacing(path)

    def copy(
        self, sql: str, inputs: Inputs | None, path: str, options: str, metadata: Metadata = None
    ) -> None:
        if is_uri(path):
            with self._statement(sql, inputs) as frame:
                frame.write.parquet(path)
        elif reads_spark(sql):
            self._download(sql, inputs, path, metadata)
        else:
            self._driver.copy(sql, inputs, path, options, metadata)

    def create_table(self, sql: str, inputs: Inputs | None, name: str, replace: bool) -> None:
        with self._statement(sql, inputs) as frame:
            user, own = self._session.user, self._session.own
            exists = user.catalog.tableExists(name)
            if exists and not replace:
                raise InputError(f"The table {name!r} exists. To replace it, pass replace=True.")
            own.catalog.setCurrentCatalog(user.catalog.currentCatalog())
            own.catalog.setCurrentDatabase(user.catalog.currentDatabase())
            # Overwriting would drop the old table first, although the result may fail or read it.
            new, old = (
                re.sub(r"(`[^`]*`|\w+)\s*$", f"duckpot_{secrets.token_hex(6)}", name)
                for _ in range(2)
            )
            frame.write.saveAsTable(new if exists else name)
            if exists:
                try:
                    user.sql(f"ALTER TABLE {name} RENAME TO {old}")
                except BaseException:
                    user.sql(f"DROP TABLE {new}")
                    raise
                user.sql(f"ALTER TABLE {new} RENAME TO {name}")
                user.sql(f"DROP TABLE {old}")

    def relation(self, rows: str | pa.Table) -> Any:
        with self._calling() as session:
            if not isinstance(rows, str):
                return from_arrow(session.user, rows)
            if not reads_spark(rows):
                return from_arrow(session.user, self._driver.fetch(rows))
            with self._statement(rows) as frame:
                return session.moved(frame, session.user)

    def close(self) -> None:
        with self._session.turn, translated():
            self.closed = True
            self._driver.close()
            self._session.close()
