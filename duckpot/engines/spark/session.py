"""A private copy of the user's Spark session, and the views and held steps that live in it.

Everything that reaches past PySpark's public interface into the JVM's plans is here.
"""

from __future__ import annotations

import itertools
import secrets
import threading
import weakref
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
from py4j.protocol import Py4JError
from pyspark.sql import DataFrame

from duckpot.compiler.spark_text import spark_name
from duckpot.engines.spark.columns import arrow_schema, from_arrow
from duckpot.engines.spark.failures import translated
from duckpot.errors import DuckpotError

_SETTINGS = {
    # What a statement means
    "ansi.enabled": "true",
    "caseSensitive": "false",
    "crossJoin.enabled": "true",
    "groupByOrdinal": "true",
    "orderByOrdinal": "true",
    "legacy.exponentLiteralAsDecimal.enabled": "false",
    "legacy.parser.havingWithoutGroupByAsWhere": "false",
    "parser.escapedStringLiterals": "false",
    "parser.quotedRegexColumnNames": "false",
    "session.timeZone": "UTC",
    "timestampType": "TIMESTAMP_LTZ",
    "variable.substitute": "false",
    "execution.arrow.useLargeVarTypes": "false",
    # No row is skipped, and no two labels merge
    "csv.parser.columnPruning.enabled": "false",  # it would let ragged rows pass
    "files.ignoreCorruptFiles": "false",
    "files.ignoreMissingFiles": "false",
    "sources.partitionColumnTypeInference.enabled": "false",
    # A held step gets as many partitions as its size needs
    "optimizer.canChangeCachedPlanOutputPartitioning": "true",
}
_LEAVES = "org.apache.spark.sql.execution.LogicalRDD$"
_PLAIN_STEPS = {"Project", "Filter"}
_BYTES_PER_CELL = 1.5  # of compressed labels
_UNKNOWN_BYTES = 2**62  # Spark's estimate for a source that does not tell its size
_copies: weakref.WeakKeyDictionary[Any, tuple[Any, threading.RLock]] = weakref.WeakKeyDictionary()


@dataclass(eq=False)
class View:
    """A temporary view. It is dropped, with the rows that it holds, once this object is gone."""

    name: str


def _settings(session: Any) -> dict[str, str]:
    """`conf.getAll` in one call to the JVM, where that makes several for each setting."""
    pairs = session._jsparkSession.conf().getAll().mkString("\0").split("\0")
    return dict(pair.split(" -> ", 1) for pair in pairs)


def _copy_of(user: Any) -> tuple[Any, threading.RLock]:
    """The private session with the user's present settings, and the lock for its statements.

    All the engines on a session share one, since Spark compiles its code anew for each session.
    """
    if user not in _copies:
        own = type(user)(user.sparkContext, user._jsparkSession.cloneSession())
        _copies.setdefault(user, (own, threading.RLock()))
    own, turn = _copies[user]
    wanted = _settings(user) | {f"spark.sql.{key}": to for key, to in _SETTINGS.items()}
    with turn:
        present = _settings(own)
        for key in present.keys() - wanted.keys():
            own.conf.unset(key)
        for key, value in wanted.items() - present.items():
            own.conf.set(key, value)
    return own, turn


class Session:
    """Runs SQL under our settings, on the cluster and with the catalogues of the user's session."""

    def __init__(self, user: Any) -> None:
        self.user = user
        self.jvm = user._jvm
        self.own, self.turn = _copy_of(user)
        self._names = (f"duckpot_{secrets.token_hex(4)}_{i}" for i in itertools.count())
        self._lock = threading.Lock()
        self._views: dict[str, Any] = {}  # for each, the DataFrame that is persisted, or None
        self._shown: list[View] = []
        self._alive: weakref.WeakValueDictionary[str, View] = weakref.WeakValueDictionary()

    @property
    def stopped(self) -> bool:
        """Whether the user has stopped Spark."""
        return self.user.sparkContext._jsc is None

    def moved(self, frame: Any, session: Any) -> Any:
        """A DataFrame in another session, as the settings of its own have resolved it."""
        return self._frame(frame._jdf.queryExecution().analyzed(), session)

    def _frame(self, plan: Any, session: Any) -> Any:
        datasets = self.jvm.org.apache.spark.sql.classic.Dataset
        return DataFrame(datasets.ofRows(session._jsparkSession, plan), session)

    def parse_query(self, sql: str) -> None:
        """Raise unless this is one query. Spark would run any other statement at once."""
        self.user._jsparkSession.sessionState().sqlParser().parseQuery(sql)

    def view(self, frame: Any) -> View:
        """A DataFrame of the private session under a name."""
        view = View(next(self._names))
        frame.createTempView(view.name)
        self._views[view.name], self._alive[view.name] = None, view
        weakref.finalize(view, self._drop_later, view.name).atexit = False
        return view

    def upload(self, table: pa.Table, name: str) -> None:
        """An Arrow table as a view, until it is dropped."""
        # Made in the user's session, since making a DataFrame makes its session the active one.
        self.moved(from_arrow(self.user, table), self.own).createTempView(name)
        self._views[name] = None

    def persist(self, frame: Any) -> tuple[View, int, list[int]]:
        """Keep the rows on the executors. Also counts them, and each column's non-NULL cells."""
        # Spark finds persisted rows by their plan. This one must be neither the user's, nor that
        # of an earlier step on a table that has changed since.
        stored = frame.where(f"'{next(self._names)}' IS NOT NULL").persist()
        try:
            counts = (f"count({spark_name(name)})" for name in frame.columns)
            ((rows, *present),) = stored.selectExpr("count(*)", *counts).collect()
            view = self.view(self._as_leaf(stored))
        except BaseException:
            stored.unpersist()
            raise
        self._views[view.name] = stored
        return view, rows, present

    def _as_leaf(self, stored: Any) -> Any:
        """The rows with their size but not their plan, which would double with each round."""
        leaves = getattr(getattr(self.jvm, _LEAVES), "MODULE$")
        rows = stored.select("*")._jdf  # planned anew, now that it is persisted
        given = rows.queryExecution().toRdd(), rows, False
        try:
            leaf = leaves.fromDataset(*given, False)
        except Py4JError:  # earlier releases have one flag fewer
            leaf = leaves.fromDataset(*given)
        return self._frame(leaf, self.own)

    def show(self, sql: str) -> None:
        """Give the user's session the views that a statement names, until `close`."""
        for name, view in list(self._alive.items()):
            if name in sql and view not in self._shown:
                self.moved(self.own.table(name), self.user).createTempView(name)
                self._shown.append(view)

    def rough_rows(self, frame: Any) -> float | None:
        """An estimate from the size of what is read, if the first rows are cheap to get."""
        plan = frame._jdf.queryExecution().optimizedPlan()
        while plan.nodeName() in _PLAIN_STEPS:
            plan = plan.child()
        if not plan.children().isEmpty():
            return None
        stats = plan.stats()
        if stats.rowCount().isDefined():
            return float(str(stats.rowCount().get()))
        size = float(str(stats.sizeInBytes()))
        columns = max(1, plan.output().size())
        return max(1.0, size / _BYTES_PER_CELL / columns) if size < _UNKNOWN_BYTES else None

    def batches(self, frame: Any) -> pa.RecordBatchReader:
        """The rows in their order, with one partition at a time on the driver."""
        schema = arrow_schema(frame)

        def read() -> Iterator[pa.RecordBatch]:
            messages = frame._jdf.toArrowBatchRdd().toJavaRDD().toLocalIterator()
            while messages.hasNext():
                yield pa.ipc.read_record_batch(pa.py_buffer(messages.next()), schema)

        return pa.RecordBatchReader.from_batches(schema, read())

    def drop(self, name: str) -> None:
        """Forget a view, and free the rows that it holds."""
        with self._lock, suppress(DuckpotError), translated():
            if name in self._views and not self.stopped:
                stored = self._views.pop(name)
                _forget(self.own, name)
                if stored is not None:
                    stored.unpersist(blocking=True)

    def _drop_later(self, name: str) -> None:
        """Called at any moment, also in the middle of this thread's own call to the JVM."""
        if name in self._views:
            threading.Thread(target=self.drop, args=[name], daemon=True).start()

    def close(self) -> None:
        """Drop every view."""
        while self._shown and not self.stopped:
            _forget(self.user, self._shown.pop().name)
        for name in list(self._views):
            self.drop(name)
        with self._lock:  # a thread may still be dropping the last one
            self._views.clear()


def _forget(session: Any, name: str) -> None:
    """`Catalog.dropTempView` would also unpersist the DataFrame, which may be the user's."""
    session._jsparkSession.sessionState().catalog().dropTempView(name)
