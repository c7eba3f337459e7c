"""Writing CSV that reads back equal, and in which a spreadsheet finds no formula.

A label that would not survive as it is goes between apostrophes, which the reader takes off again
in a file whose last column is `pval`.
"""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Sequence

from duckpot.engines.database import Database
from duckpot.engines.text.footer import TOTAL
from duckpot.engines.text.labels import Column, settle
from duckpot.engines.text.notation import MARKED, SPACES, Notation, matches
from duckpot.engines.text.survey import survey
from duckpot.errors import InputError
from duckpot.sqltext import column_name, quote
from duckpot.variables import PVAL, Var

_FORMULA = "-=+@＝＋－＠"
_FRAGILE = f"(?s)|[{_FORMULA}{SPACES}\ufeff].*|.*[{SPACES}]|sep=.*|{MARKED.removeprefix('(?s)')}"
_OWN_SPELLING = {"boolean", "integer", "decimal", "date", "timestamp", "time", "null"}
_OPTIONS = "FORMAT csv, HEADER true, QUOTE '\"', ESCAPE '\"'"


def csv_copy(db: Database, table: str, variables: Sequence[Var]) -> tuple[str, str]:
    """The query and the COPY options that write a held table as CSV."""
    cells, texts = {}, {}
    for var in variables:
        column = f"{table}.{quote(var.name)}"
        if var.kind == "float":
            cells[var.name] = f"CAST({column} AS DOUBLE) + 0"  # which makes -0.0 into 0.0
        elif var.kind in _OWN_SPELLING:
            cells[var.name] = column
        else:
            texts[var.name] = f"CAST({column} AS VARCHAR)"
            cells[var.name] = _protected(texts[var.name])
    sources = {name: f"SELECT {cells[name]} AS raw FROM {table}" for name in texts}
    for name, written in survey(db, Notation(marked=True), sources).items():
        try:
            stays_text = settle(Column(written, name, table)).type in ("VARCHAR", "NULL")
        except InputError:
            stays_text = False
        if not stays_text:
            cells[name] = _marked(texts[name])
    outputs = [f"{cell} AS {quote(protected_name(name))}" for name, cell in cells.items()]
    return f"SELECT {', '.join([*outputs, PVAL])} FROM {table}", _OPTIONS


def _marked(text: str) -> str:
    return f"'''' || {text} || ''''"


def _protected(text: str) -> str:
    fragile = (
        f"{matches(text, _FRAGILE)} OR {matches(text, TOTAL)} OR nfc_normalize({text}) <> {text}"
    )
    return f"CASE WHEN {fragile} THEN {_marked(text)} ELSE {text} END"


def protected_name(name: str) -> str:
    """A variable's name as the text of a cell."""
    fragile = re.fullmatch(_FRAGILE, name) or not unicodedata.is_normalized("NFC", name)
    return column_name(f"'{name}'" if fragile else name)
