"""JSON Lines files: their keys, and the SQL that reads their values as JSON text."""

from __future__ import annotations

import json
from collections import defaultdict, deque
from collections.abc import Iterator, Sequence
from functools import partial

from duckpot.engines.database import Database, TextTable
from duckpot.engines.files import Listing, path_list
from duckpot.engines.request import Request
from duckpot.engines.text import copies
from duckpot.engines.text.notation import JsonNotation
from duckpot.engines.text.streams import TextFile, text_files
from duckpot.engines.text.survey import Survey
from duckpot.engines.text.table import (
    Reader,
    Rows,
    Scanned,
    folder_columns,
    folder_value,
    match,
    union,
)
from duckpot.errors import InputError, unknown_variable
from duckpot.sqltext import fail, literal

_LONGEST_LINE = 1 << 24  # DuckDB's limit for a JSON object
_ONE_A_LINE = "JSON Lines has one object on each line."
_LATE_WEIGHT = "Only some lines of {} have the weight pval. Give every line one, or none."
_HAS_WEIGHT = """CASE WHEN contains(json, '"pval"') THEN json_exists(json, '/pval') END"""


class JsonReader(Reader):
    """Reads the values of some keys, as they are spelled."""

    notation = JsonNotation()

    def __init__(
        self,
        files: list[TextFile],
        listing: Listing,
        keys: list[str],
        unseen: list[str],
        label: str,
        weighted: bool,
    ) -> None:
        self._weighted = weighted
        self._files, self._keys, self._unseen, self._label = files, keys, unseen, label
        self._folders = folder_columns(listing, keys)
        self._copies: dict[str, copies.Copy] = {}
        self._checked: set[str] = set()

    def rows(self, db: Database, columns: Sequence[str]) -> Rows:
        keys = [name for name in dict.fromkeys(columns) if name not in self._folders]
        folders = [name for name in dict.fromkeys(columns) if name in self._folders]
        pointers = ["/" + key.replace("~", "~0").replace("/", "~1") for key in keys]
        refusal = fail(
            InputError,
            f"{{}} has the line {{}}. {_ONE_A_LINE}",
            literal(self._label),
            "left(json, 60)",
        )
        unweighted = "FALSE"
        if not self._weighted:
            late = fail(InputError, _LATE_WEIGHT, literal(self._label))
            unweighted = f"CASE WHEN {_HAS_WEIGHT} THEN {late} ELSE FALSE END"
        found = f"json_extract(json, [{', '.join(map(literal, pointers))}])" if keys else "NULL"
        groups: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
        for index, file in enumerate(self._files):
            file = self._readable(db, file)
            groups[file.compression].append((index, file.path))
        queries = []
        for compression, files in groups.items():
            outputs = [f"{found} AS found"] + [
                f"{folder_value([self._folders[name][index] for index, _ in files])} AS folder{i}"
                for i, name in enumerate(folders)
            ]
            compression = "uncompressed" if compression == "none" else compression
            queries.append(
                f"SELECT {', '.join(outputs)} FROM read_ndjson_objects("
                f"{path_list([path for _, path in files])}, compression='{compression}', "
                "hive_partitioning=false) "
                f"WHERE CASE WHEN json LIKE '{{%' THEN NOT {unweighted} ELSE {refusal} END"
            )
        cells = {key: f"CAST(found[{i + 1}] AS VARCHAR)" for i, key in enumerate(keys)}
        cells |= {name: f"folder{i}" for i, name in enumerate(folders)}
        return Rows(f"({union(queries)}) AS objects", cells)

    def recover(self, db: Database, cause: Exception | None) -> bool:
        if "maximum_object_size" in str(cause):
            raise InputError(f"A line of {self._label} is longer than {_LONGEST_LINE:,} bytes.")
        if "JSON" in str(cause) and _ONE_A_LINE not in str(cause):
            for file in [file for file in self._files if file.path in str(cause)] or self._files:
                with file.open() as text:  # the database's line numbers are not reliable
                    deque(_objects(iter(partial(text.readline, _LONGEST_LINE), ""), file.name), 0)
        return False

    def standalone(self, db: Database, columns: Sequence[str]) -> Rows | None:
        return None if self._copies else self.rows(db, columns)

    def check(self, column: str, cells: Survey) -> None:
        if column in self._unseen and not cells.shapes:
            raise unknown_variable(column, self._keys, self._label)

    def _readable(self, db: Database, file: TextFile) -> TextFile:
        if file.path not in self._checked:
            if not file.native or file.starts_with_mark():
                self._copies[file.path] = copies.decoded(file, db.scratch())
            elif file.compression != "none":
                file.tail()  # raises if the file is cut short
            self._checked.add(file.path)
        return self._copies[file.path].file if file.path in self._copies else file


def open_jsonl(db: Database, listing: Listing, request: Request, label: str) -> TextTable:
    """JSON Lines files as a table, whose variables are the keys in their heads."""
    files = text_files(listing, label)
    keys: dict[str, None] = {}
    rows, complete = 0.0, True
    for file in files:
        head = file.head(_LONGEST_LINE)
        for each in _objects(iter(head.text.split("\n")), file.name):
            keys.update(dict.fromkeys(each))
        rows += file.estimate(head)
        complete &= head.complete
    if not keys:
        raise InputError(f"{label} is empty: it has no object with a key.")
    names = [*keys, *folder_columns(listing, list(keys))]
    # A key that the user names may first appear below the head. The scan tells.
    known = {name.lower() for name in names}
    asked = [name for name in request.vars or () if name != request.spread]
    unseen = [] if complete else [name for name in asked if str(name).lower() not in known]
    columns = match(request, [*names, *unseen], set(), label)
    reader = JsonReader(files, listing, list(keys), unseen, label, bool(columns.weights))
    return Scanned.of(reader, columns, listing, list(keys), label, rows)


def _objects(lines: Iterator[str], name: str) -> Iterator[dict[str, object]]:
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            found = json.loads(line, parse_int=str, parse_float=str)
        except (ValueError, RecursionError):
            found = None
        if not isinstance(found, dict):
            raise InputError(
                f"Line {number} of {name} is not a JSON object: {line.strip()!r:.60}. {_ONE_A_LINE}"
            )
        yield found
