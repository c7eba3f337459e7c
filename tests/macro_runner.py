"""Runs SQL with the macros loaded, in the embedded DuckDB or in the shell of another release."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckdb
from cases import UNDEFINED, UNKNOWN_VARIABLE, Expression, Outcome, evaluate
from oracle import Table

from duckpot.macros import install_macros, macro_sql

ROOT = Path(__file__).parent.parent
LTS_SHELL = os.environ.get("DUCKPOT_LTS_SHELL")
SHELLS = [str(Path(sys.executable).with_name("duckdb")), *([LTS_SHELL] if LTS_SHELL else [])]
ENGINES = ["embedded", *(["lts"] if LTS_SHELL else [])]
OFFLINE = "SET autoinstall_known_extensions = false"

MACROS = {
    "project": "pot_project",
    "max_to": "pot_max",
    "get_slice": "pot_slice",
    "product": "pot_product",
    "divide": "pot_divide",
    "add": "pot_add",
    "subtract": "pot_subtract",
    "add_count": "pot_smooth",
    "normalize": "pot_normalize",
    "prob": "pot_prob",
    "assimilate": "pot_assimilate",
}


class SqlError(Exception):
    """A statement failed. The message is DuckDB's."""


def name(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def literal(value: Any) -> str:
    match value:
        case None:
            return "NULL"
        case str() | Path():
            return "'" + str(value).replace("'", "''") + "'"
        case float():
            return f"'{value}'::DOUBLE"
        case list():
            return f"[{', '.join(map(literal, value))}]"
        case dict():
            return "{" + ", ".join(f"{name(k)}: {literal(v)}" for k, v in value.items()) + "}"
    return str(value)


def values(table: Table) -> str:
    """A query that gives the table's rows."""
    rows = ", ".join(f"({', '.join(map(literal, row))})" for row in table.rows)
    return f"FROM (VALUES {rows}) t({', '.join(map(name, (*table.vars, 'pval')))})"


def chain(expression: Expression) -> str:
    """The expression as macro calls chained through CTEs."""
    steps: list[str] = []

    def step(query: str) -> str:
        steps.append(f"t{len(steps)} AS ({query})")
        return f"t{len(steps) - 1}"

    def call(macro: str) -> Callable[..., str]:
        return lambda *arguments: step(f"FROM {macro}({', '.join(map(literal, arguments))})")

    calls = {operation: call(macro) for operation, macro in MACROS.items()}
    last = evaluate(expression, lambda table: step(values(table)), calls)
    return f"WITH {', '.join(steps)} FROM {last}"


class Runner:
    """One session. `execute` gives the last column of a script's output, or raises SqlError."""

    def __init__(self, execute: Callable[[str], list[str]]) -> None:
        self.execute = execute

    def records(self, query: str) -> list[dict[str, Any]]:
        return [json.loads(row) for row in self.execute(f"SELECT to_json(row) FROM ({query}) row")]

    def rows(self, query: str) -> list[tuple[Any, ...]]:
        return [tuple(record.values()) for record in self.records(query)]

    def cells(self, query: str) -> dict[tuple[Any, ...], Any]:
        rows = self.rows(query)
        cells = {row[:-1]: row[-1] for row in rows}
        assert len(cells) == len(rows)
        return cells

    def outcome(self, expression: Expression) -> Outcome:
        query = chain(expression)
        try:
            rows = self.rows(query)
        except SqlError as error:
            if "The result is undefined" in str(error):
                return UNDEFINED
            if "is unknown. The source has" in str(error):
                return UNKNOWN_VARIABLE
            raise
        *variables, last = (row[0] for row in self.rows(f"DESCRIBE {query}"))
        assert last == "pval"
        return Table(tuple(variables), tuple(rows))


@contextmanager
def _embedded() -> Iterator[Runner]:
    def execute(script: str) -> list[str]:
        try:
            return [row[-1] for row in connection.execute(script).fetchall()]
        except duckdb.Error as error:
            raise SqlError(str(error)) from error

    with duckdb.connect() as connection:
        connection.execute(OFFLINE)
        install_macros(connection)
        yield Runner(execute)


@contextmanager
def _shell(executable: str) -> Iterator[Runner]:
    def execute(script: str) -> list[str]:
        assert shell.stdin and shell.stdout
        print(f"{script};\n.print <done>", file=shell.stdin, flush=True)
        lines = []
        while not (line := shell.stdout.readline()).endswith("<done>\n"):
            assert line, "the shell has exited"
            lines.append(line.rstrip("\n"))
        if unterminated := line.removesuffix("<done>\n"):
            lines.append(unterminated)
        if any(" Error: " in line for line in lines):
            raise SqlError("\n".join(lines))
        return lines

    with subprocess.Popen(
        [
            executable,
            "-init",
            os.devnull,
            "-list",
            "-noheader",
            "-cmd",
            ".bail off",
            "-cmd",
            OFFLINE,
        ],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    ) as shell:
        execute(macro_sql())
        yield Runner(execute)


@contextmanager
def session(engine: str) -> Iterator[Runner]:
    """A new session on one of `ENGINES`."""
    with _shell(LTS_SHELL) if LTS_SHELL and engine == "lts" else _embedded() as runner:
        yield runner
