"""The pure-SQL macros: their text, and loading them into a DuckDB connection."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Protocol

from duckpot.errors import EngineError, InputError

_IS_READ_ONLY = "SELECT readonly FROM duckdb_databases() WHERE database_name = current_database()"


class Connection(Protocol):
    """The part of a DuckDB connection that loading the macros needs."""

    def execute(self, query: str, /) -> Any: ...


def macro_sql() -> str:
    """The SQL script that defines every macro."""
    package = Path(__file__).parent
    for folder in (package, package.parent):  # a wheel, then a checkout
        if (script := folder / "sql" / "duckpot.sql").is_file():
            return script.read_text(encoding="utf-8")
    raise EngineError("sql/duckpot.sql is missing from this installation. Install duckpot again.")


def install_macros(connection: Connection) -> None:
    """Define the `pot_*` macros on a DuckDB connection, replacing earlier versions.

    They are stored in the current database. If that is read-only, they are temporary and last as
    long as the connection.

    >>> import duckdb
    >>> con = duckdb.connect()
    >>> install_macros(con)
    >>> con.sql("FROM pot_grid('p', 0, 1, 2)").fetchall()
    [(0.0, 0.5), (1.0, 0.5)]
    """
    if not callable(getattr(connection, "execute", None)):
        raise InputError(
            "install_macros needs a DuckDB connection, as from duckdb.connect(), "
            f"not {type(connection).__name__}."
        )
    script = macro_sql()
    try:
        [(read_only,)] = connection.execute(_IS_READ_ONLY).fetchall()
        if read_only:
            script = script.replace("CREATE OR REPLACE MACRO", "CREATE OR REPLACE TEMP MACRO")
        connection.execute(script).fetchall()
    except Exception as error:  # DuckDB's own classes can't be named without importing it
        raise EngineError(f"Could not install the macros: {error}") from error
