"""What the rest of duckpot needs from a database."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow as pa

from duckpot.compiler.dialects import to_spark
from duckpot.engines import files
from duckpot.engines.files import Listing, PathLike, Patterns
from duckpot.errors import SPARK_FRAME, InputError
from duckpot.tables import Batches, Relation, Sampler, Table

Inputs = Mapping[str, pa.Table]  # Arrow tables that a statement reads, by the name it uses
Metadata = Mapping[str, str] | None  # for the footer of a Parquet file


@dataclass(eq=False)
class Held:
    """A temporary table. It is dropped once this object is gone."""

    name: str  # ready for use in SQL
    rows: int
    complete: frozenset[str] = field(default=frozenset(), kw_only=True)  # columns with no NULL


@dataclass
class Scannable:
    """What can follow FROM, as the database describes it."""

    sql: str
    columns: dict[str, str]  # names and DuckDB types
    rows: float | None = None  # known only where the first rows are cheap to read
    computed: dict[str, str] = field(default_factory=dict)  # SQL for columns that are not stored
    distinct: dict[str, float] = field(default_factory=dict)  # level counts, as far as known
    sample: Sampler | None = None
    batches: Batches | None = None
    levels: dict[str, tuple[Any, ...]] = field(default_factory=dict)  # declared, in their order
    keeps: object = None  # what must stay alive for `sql` to work


class Database(ABC):
    """Runs statements that are written in DuckDB's dialect. Failures are duckpot errors."""

    closed = False
    distributed = False  # its data is on other machines, and is best left there

    @property
    def threads(self) -> int:
        """How many the work on this machine may use."""
        return 1

    @property
    @abstractmethod
    def connection(self) -> Any:
        """The database's own connection or session."""

    @abstractmethod
    def fetch(self, sql: str, inputs: Inputs | None = None) -> pa.Table:
        """The result of a query."""

    def fetch_tiny(self, sql: str, inputs: Inputs) -> pa.Table:
        """`fetch` for a statement on a few rows in memory, which ends at once."""
        return self.fetch(sql, inputs)

    def aside(self) -> Database:
        """Where to run a statement that reads none of this database's tables."""
        return self

    def counting_codes(self) -> AbstractContextManager[None]:
        """Surrounds a count of many rows on a few small integers or ENUMs."""
        return nullcontext()

    @abstractmethod
    def hold(self, sql: str, inputs: Inputs | None = None) -> Held:
        """The result of a query, kept in the database."""

    def gather(self, sql: str, inputs: Inputs | None = None) -> Held:
        """The result of a query, kept on this machine, where all of DuckDB's SQL can read it."""
        return self.hold(sql, inputs)

    def standalone(self, sql: str, dialect: str | None) -> str:
        """A statement for the user to run, in a dialect or by default in the one that suits it."""
        return to_spark(sql, standalone=True) if dialect == "spark" else sql

    def patterns(self, given: Patterns) -> Patterns:
        """Paths as this database lists them."""
        return given

    def replacing(self, path: PathLike) -> AbstractContextManager[str]:
        """A path for `copy`, which takes the place of `path` once the block has succeeded."""
        return files.replacing(path)

    def frame(self, data: Any) -> Scannable:
        """A Spark DataFrame."""
        raise InputError(SPARK_FRAME)

    @abstractmethod
    def columns(self, relation: str) -> dict[str, str]:
        """The names and DuckDB types of the columns of what can follow FROM."""

    @abstractmethod
    def scratch(self) -> Path:
        """A private folder, removed with the engine."""

    @abstractmethod
    def parquet(self, listing: Listing) -> Scannable:
        """Parquet files, with their Hive keys as columns."""

    @abstractmethod
    def table(self, name: str) -> Scannable:
        """A table or a view, as it is now."""

    @abstractmethod
    def query(self, sql: str) -> Scannable:
        """A user's query."""

    @abstractmethod
    def copy(
        self, sql: str, inputs: Inputs | None, path: str, options: str, metadata: Metadata = None
    ) -> None:
        """Write the result of a query to one file, with the options of DuckDB's COPY."""

    @abstractmethod
    def create_table(self, sql: str, inputs: Inputs | None, name: str, replace: bool) -> None:
        """Store the result of a query as a table."""

    @abstractmethod
    def relation(self, rows: str | pa.Table) -> Any:
        """A query or an Arrow table as the database's own kind of lazy table."""

    @abstractmethod
    def running(self) -> AbstractContextManager[None]:
        """Surrounds the statements of one output: keeps other threads out, and shows progress."""

    @abstractmethod
    def close(self) -> None:
        """Drop what was held, and close the connection unless it is the user's."""


@dataclass(eq=False, repr=False, kw_only=True)
class TextTable(Table, ABC):
    """Text files, whose types only a whole scan can prove. Their variables have no type yet."""

    @abstractmethod
    def count(self, db: Database, names: Sequence[str]) -> Relation:
        """In one scan, the counts of these variables: held, typed, checked, unique, with `pval`."""

    @abstractmethod
    def typed(self, db: Database, names: Sequence[str]) -> Relation:
        """These variables, typed by a scan: as standalone SQL on the files, or else held."""

    @abstractmethod
    def head(self, db: Database, names: Sequence[str], rows: int) -> pa.Table:
        """These columns of the first rows, as text, for estimates."""
