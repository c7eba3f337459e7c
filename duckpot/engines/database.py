"""What the rest of duckpot needs from a database."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa

from duckpot.tables import Relation, Table

Inputs = Mapping[str, pa.Table]  # Arrow tables that a statement reads, by the name it uses


@dataclass(eq=False)
class Held:
    """A temporary table. It is dropped once this object is gone."""

    name: str  # ready for use in SQL
    rows: int


class Database(ABC):
    """Runs statements that are written in DuckDB's dialect. Failures are duckpot errors."""

    @abstractmethod
    def fetch(self, sql: str, inputs: Inputs | None = None) -> pa.Table:
        """The result of a query."""

    @abstractmethod
    def hold(self, sql: str, inputs: Inputs | None = None) -> Held:
        """The result of a query, kept in the database."""

    @abstractmethod
    def columns(self, relation: str) -> dict[str, str]:
        """The names and DuckDB types of the columns of what can follow FROM."""

    @abstractmethod
    def scratch(self) -> Path:
        """A private folder, removed with the engine."""


@dataclass(eq=False, repr=False, kw_only=True)
class TextTable(Table, ABC):
    """Text files, whose types only a whole scan can prove. Their variables have no type yet."""

    @abstractmethod
    def count(self, db: Database, names: Sequence[str]) -> Relation:
        """In one scan, the counts of these variables: held, typed, clean, unique, with `pval`."""

    @abstractmethod
    def typed(self, db: Database, names: Sequence[str]) -> Relation:
        """These variables as standalone SQL on the files, with the types that a scan proves."""

    @abstractmethod
    def head(self, db: Database, names: Sequence[str], rows: int) -> pa.Table:
        """These columns of the first rows, as text, for estimates."""
