"""CSV files: their layouts, and the SQL that reads their cells as text."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from duckpot.engines.database import Database, TextTable
from duckpot.engines.files import Listing, path_list
from duckpot.engines.request import Request
from duckpot.engines.text import copies, subtotals
from duckpot.engines.text.footer import refuse_footer
from duckpot.engines.text.layout import Layout, Row, detect, is_number
from duckpot.engines.text.notation import SPACES, Notation, trimmed
from duckpot.engines.text.options import CsvOptions
from duckpot.engines.text.streams import LONGEST_LINE, TextFile, text_files
from duckpot.engines.text.table import (
    Reader,
    Rows,
    Scanned,
    folder_columns,
    folder_value,
    match,
    union,
)
from duckpot.errors import InputError
from duckpot.sqltext import fail, fresh, literal, quote

_SMALL = 100_000  # rows up to which reading every column costs less than a second scan might
_FEW = 150  # rows up to which the layout's sample is all of a file
_JUDGED = 10  # files whose ends stand for those of all
_WITNESSES = 2  # columns that are checked for empty rows in a larger table
_REPEATS = (
    "{} repeats its header among the data. If it is several files joined, read them as a list. "
    "Pass header=True if such rows are data."
)


def read_csv(
    files: Sequence[TextFile], layout: Layout, names: Sequence[str], more: str = ""
) -> str:
    """DuckDB's reader, with nothing left to its guesses.

    No unquoted cell is a line break, so with that as `nullstr` no cell is NULL. Otherwise a row
    with extra empty cells would pass, although an unquoted delimiter has shifted its values.
    """
    columns = ", ".join(f"{literal(name)}: 'VARCHAR'" for name in names)
    compression = files[0].compression
    return (
        f"read_csv({path_list([file.path for file in files])}, columns={{{columns}}}, "
        f"delim={literal(layout.delimiter)}, skip={layout.skip}, header=false, auto_detect=false, "
        "quote='\"', escape='\"', nullstr=chr(10), allow_quoted_nulls=false, "
        "hive_partitioning=false"
        f"{'' if compression == 'none' else f', compression={literal(compression)}'}{more})"
    )


@dataclass
class Part:
    """One file, and the copy of it that the database reads, if it needs one."""

    index: int  # in the listing
    file: TextFile
    layout: Layout
    columns: tuple[str, ...]  # the layout's names, as the whole table spells them
    rows: float
    tail: str | None  # known if the head holds the whole file
    body: list[Row] | None  # all its data, if it has little
    even: bool  # its ends hold nothing that DuckDB refuses or misreads
    ends: list[tuple[str, int]]  # its head and tail, with the rows above their data
    copy: copies.Copy | None = None
    regular: bool = False  # the copy holds checked rows of data and nothing else


class CsvReader(Reader):
    """Reads files in place for as long as that works, and otherwise through regular copies."""

    def __init__(
        self,
        parts: list[Part],
        listing: Listing,
        names: list[str],
        blanks: Counter[str],
        options: CsvOptions,
    ) -> None:
        delimiters = frozenset(part.layout.delimiter for part in parts)
        self.notation = Notation(options, delimiters, any(part.layout.marked for part in parts))
        self._parts, self._names, self._blanks = parts, names, blanks
        self._name = parts[0].file.name + (" or a file read with it" if len(parts) > 1 else "")
        self._folders = folder_columns(listing, names)
        self._sql_names: dict[str, str] = {}
        for name in [*names, *self._folders]:
            usable = name.replace("\0", "") or "unnamed"
            self._sql_names[name] = fresh(usable, [*self._sql_names.values(), "file_index"])
        self._thorough = sum(part.rows for part in parts) < _SMALL
        self._has_empty_rows = self._prepared = False
        self._more = ""  # further arguments of read_csv

    def rows(self, db: Database, columns: Sequence[str]) -> Rows:
        self._prepare(db)
        for part in self._parts:
            if not (part.even or part.regular) and self._is_local(part):
                self._make_regular(db, part)
        watched = self._watched(columns)
        odd = self._is_empty(watched)
        if len(self._names) > 1 and self.notation.options.header is None:
            header = " AND ".join(f"{self._sql(name)} = {literal(name)}" for name in watched)
            if len(watched) == len(self._names):
                error = fail(InputError, _REPEATS, literal(self._name))
                odd = f"CASE WHEN {header} THEN {error} ELSE {odd} END"
            else:
                odd = f"({odd} OR {header})"
        return Rows(self._source(), {name: self._sql(name) for name in columns}, odd, watched)

    def accepts_odd_rows(self, rows: Rows, db: Database, columns: Sequence[str]) -> bool:
        self._thorough = True
        certain = rows.odd == self.rows(db, columns).odd
        self._has_empty_rows |= certain
        return certain

    def recover(self, db: Database, cause: Exception | None) -> bool:
        if cause is not None and "CSV" not in str(cause) or "repeats its header" in str(cause):
            return False
        left = [part for part in self._parts if not part.regular]
        if not left and "Maximum line size" in str(cause):
            raise InputError(
                f"{self._name} has a quoted cell of more than {LONGEST_LINE:,} bytes. "
                "A quote may be left open."
            ) from None
        named = [part for part in left if self._read(part).path in str(cause)]
        for part in named if named and len(left) == len(self._parts) else left:
            self._make_regular(db, part)
        return bool(left)

    def standalone(self, db: Database, columns: Sequence[str]) -> Rows | None:
        if any(part.copy for part in self._parts):
            return None
        cells = {name: self._sql(name) for name in columns}
        if not self._has_empty_rows:
            return Rows(self._source(), cells)
        # A condition on a typed column can be tested before the empty rows are left out.
        for name in cells.keys() - self._folders.keys():
            cells[name] = f"NULLIF({trimmed(cells[name])}, '')"
        return Rows(self._source(), cells, self._is_empty(self._names))

    def _sql(self, name: str) -> str:
        return quote(self._sql_names[name])

    def _watched(self, columns: Sequence[str]) -> list[str]:
        """The columns to check for empty rows. A row that passes with a few is not empty."""
        ranked = sorted(self._names, key=lambda name: (self._blanks[name], name not in columns))
        return (
            sorted(self._names, key=self._blanks.__getitem__)
            if self._thorough
            else ranked[:_WITNESSES]
        )

    def _is_empty(self, names: Sequence[str]) -> str:
        first = self._sql(names[0])
        if len(self._names) == 1:  # here "" is a missing value, as pandas writes it
            return f"({first} <> '' AND {trimmed(first)} = '')"
        cells = f"concat({', '.join(map(self._sql, names))})"
        wide = (f"starts_with({first}, chr({ord(space)}))" for space in SPACES if space > " ")
        quick = " OR ".join([f"{first} < '!'", *wide])  # so that few rows need trimming
        return f"CASE WHEN {quick} THEN {trimmed(cells)} = '' ELSE FALSE END"

    def _prepare(self, db: Database) -> None:
        """Check the ends of the files, and copy those that cannot be read in place."""
        options = self.notation.options
        for part in [] if self._prepared else self._parts:
            if options.skip_footer:
                self._make_regular(db, part)
                part.ends = [(self._read(part).head().text, 0), (self._read(part).tail(), 0)]
                continue
            if not part.file.native and part.copy is None:
                part.copy = copies.decoded(part.file, db.scratch())
            if not options.totals or self._is_local(part):
                tail = self._read(part).tail() if part.tail is None else part.tail
                # DuckDB silently drops a last line that is longer than its buffer.
                part.even &= bool(tail.strip())
                if not options.totals:
                    refuse_footer(tail, part.layout, part.body, part.file.name)
                if part.ends and part.tail is None:
                    part.ends.append((tail, 0))
        self._prepared = True

    def subtotals(self, weighted: bool) -> dict[str, str]:
        found: dict[str, str] = {}
        for part in [] if self.notation.options.totals else self._parts[:_JUDGED]:
            places = subtotals.unlabelled(part.ends[-1][0], part.layout) if weighted else {}
            for text, skip in part.ends:
                places |= subtotals.suspects(text, skip, part.layout, weighted, part.file.name)
            found |= {part.columns[place]: pattern for place, pattern in places.items()}
        return found

    def _make_regular(self, db: Database, part: Part) -> None:
        footer = self.notation.options.skip_footer or 0
        part.copy, part.regular = copies.regular(part.file, part.layout, footer, db.scratch()), True

    def _is_local(self, part: Part) -> bool:
        return os.path.isabs(self._read(part).path)  # a cluster names its files by URIs

    @staticmethod
    def _read(part: Part) -> TextFile:
        return part.file if part.copy is None else part.copy.file

    def _source(self) -> str:
        """All the files, with every column. A column that a file lacks is empty there."""
        groups: defaultdict[tuple[Layout, str, bool], list[Part]] = defaultdict(list)
        for part in self._parts:
            groups[part.layout, self._read(part).compression, part.regular].append(part)
        queries = []
        for (layout, _, regular), parts in groups.items():
            own = parts[0].columns
            names: list[str] = []
            for name in own:  # a repeated name cannot be asked for, but needs a place
                again = self._sql_names[name] in names
                taken = [*names, *self._sql_names.values()] if again else []
                names.append(fresh(self._sql_names[name], taken))
            files = [self._read(part) for part in parts]
            if regular:
                reader = read_csv(files, replace(layout, skip=0), names, r", new_line='\r\n'")
            else:
                reader = read_csv(files, layout, names, self._more)
            if len(groups) == 1 and not self._folders:
                return reader
            outputs = [
                self._sql(name) if name in own else f"'' AS {self._sql(name)}"
                for name in self._names
            ] + [
                f"{folder_value([values[part.index] for part in parts])} AS {self._sql(key)}"
                for key, values in self._folders.items()
            ]
            queries.append(f"SELECT {', '.join(outputs)} FROM {reader}")
        return f"({union(queries)}) AS files"


def open_csv(
    db: Database,
    listing: Listing,
    request: Request,
    label: str,
    options: CsvOptions,
    kind: type[CsvReader] = CsvReader,
) -> TextTable:
    """CSV files as a table. Only their heads are read."""
    folders = {key.lower() for key in listing.partitions}
    asked = [*(request.vars or ()), *request.weights]
    wanted = [str(n) for n in asked if n != request.spread and str(n).lower() not in folders]
    parts: list[Part] = []
    names: dict[str, None] = {}
    repeated: dict[str, None] = {}
    shown: set[str] = set()
    blanks: Counter[str] = Counter()
    for index, file in enumerate(text_files(listing, label, options.encoding)):
        head = file.head()
        found = detect(head, file.name, options, wanted)
        if found is None:
            continue
        layout, body = found
        columns = _spelled(layout.names, names)
        names.update(dict.fromkeys(columns))
        repeated.update(dict.fromkeys(name for name, n in Counter(columns).items() if n > 1))
        hidden = set(layout.hidden)
        if _row_names_are_labels(layout, body, request):
            hidden.discard(layout.names[0])
        shown.update(
            name for name, own in zip(columns, layout.names, strict=True) if own not in hidden
        )
        if len(parts) < _JUDGED:
            blanks.update(
                n for row in body for n, c in zip(columns, row.cells, strict=False) if not c
            )
        rows = file.estimate(head)
        whole = head.complete and len(body) < _FEW
        tail = head.text[-10_000:] if head.complete else None
        rows = max(1.0, rows - layout.skip)
        even = copies.is_even(head, layout)
        ends = [(head.text, layout.skip)] if len(parts) < _JUDGED else []
        parts.append(
            Part(index, file, layout, columns, rows, tail, body if whole else None, even, ends)
        )
    if not parts:
        raise InputError(f"{label} is empty: it has no header and no rows.")
    own = list(names)
    all_names = [*own, *repeated, *folder_columns(listing, own)]
    columns_found = match(request, all_names, names.keys() - shown, label)
    for part in parts:
        for name in columns_found.weights.values():
            if name in names and name not in part.columns:
                raise InputError(f"{part.file.name} lacks the weight column {name!r}.")
    blanks.update({name: 1000 for name in own if any(name not in p.columns for p in parts)})
    reader = kind(parts, listing, own, blanks, options)
    return Scanned.of(reader, columns_found, listing, own, label, sum(part.rows for part in parts))


def _spelled(names: Sequence[str], known: dict[str, None]) -> tuple[str, ...]:
    """A file's names in the case that earlier files gave them."""
    earlier = {name.lower(): name for name in known if name not in names}
    return tuple(name if name in known else earlier.get(name.lower(), name) for name in names)


def _row_names_are_labels(layout: Layout, body: Sequence[Row], request: Request) -> bool:
    """Whether an unnamed first column is all that tells the rows of a count table apart."""
    weights = {name.lower() for name in request.weights}
    others = [name for name in layout.names if name not in layout.hidden]
    only_weights = all(name.lower() in weights for name in others)
    return only_weights and not all(is_number(row.cells[0]) for row in body)
