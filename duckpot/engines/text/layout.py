"""Where the table is in a CSV file and what its columns are, judged from the file's head."""

from __future__ import annotations

import csv
import io
import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice, pairwise
from typing import NamedTuple

from duckpot.engines.text.notation import MARKED, NOT_AVAILABLE, SPACES
from duckpot.engines.text.options import CsvOptions
from duckpot.engines.text.streams import LONGEST_LINE, Head
from duckpot.errors import InputError
from duckpot.sqltext import fresh
from duckpot.variables import PVAL

_DELIMITERS = "\t;,|"
_SAMPLE = 200  # rows
_TITLES = 30  # rows that can stand above a header
_NUMBER = re.compile(r"[-+]?\d[\d.,]*")
_UNIT = re.compile(r"\[.*\]|\(.*\)|[-%$€£¥#]")


class Row(NamedTuple):
    """A row of the head that is not empty."""

    position: int  # counted from 0, with the empty ones
    line: int
    cells: list[str]  # trimmed

    @property
    def filled(self) -> int:
        """How many cells are not empty."""
        return len(self.cells) - self.cells.count("")


@dataclass(frozen=True)
class Layout:
    """The shape of a CSV file. Files with equal layouts are read together."""

    delimiter: str
    skip: int  # rows above the first row of data, the header among them
    names: tuple[str, ...]  # one for each cell of a row of data
    hidden: frozenset[str]  # row names and unnamed empty columns
    marked: bool  # its last column is `pval`, so to_csv may have written it


def parse(
    lines: Iterable[str], delimiter: str, strict: bool = False
) -> Iterator[tuple[int, list[str]]]:
    """Each row, with the number of the line that it starts on."""
    csv.field_size_limit(max(csv.field_size_limit(), 4 * LONGEST_LINE))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    line = 1
    for cells in reader:
        yield line, cells
        line = reader.line_num + 1


def is_number(cell: str) -> bool:
    """Whether a cell looks like a number in any locale."""
    return _NUMBER.fullmatch(cell) is not None


def detect(
    head: Head, name: str, options: CsvOptions, wanted: Sequence[str]
) -> tuple[Layout, list[Row]] | None:
    """The layout and the first rows of data, or None for an empty file.

    `wanted` are the columns that the user named. A row that holds them all is the header.
    """
    delimiter, skip = options.delimiter, options.skip or 0
    if stated := re.match(r'"?sep=(.)"?[\r\n]', head.text):
        delimiter, skip = delimiter or stated[1], max(skip, 1)
    delimiter = delimiter or _delimiter(head, name, skip, wanted)
    rows = _sample(head, delimiter, skip)
    if not rows:
        if head.complete and not options.skip:
            return None
        raise InputError(f"{name} has no header near its start, after {skip} rows. Check skip=.")
    if options.header is False or isinstance(options.header, tuple):
        names = options.header or [""] * _usual_width(rows)
        return Layout(delimiter, rows[0].position, _named(names), frozenset(), False), rows
    start = _find_wanted(rows, wanted) if options.skip is None else None
    sure = start is not None or options.header is True or _written_by_us(rows[0])
    if start is None:
        start = (
            0
            if options.skip is not None or _written_by_us(rows[0])
            else _below_titles(rows, wanted)
        )
    header, body = rows[start], rows[start + 1 :]
    if any("\0" in cell for cell in header.cells):
        raise InputError(f"{name} is not CSV text: line {header.line} holds NUL bytes.")
    if options.skip is None and not sure:
        _refuse_two_headers(header, body, name)
    if not sure and _looks_like_data(header, body):
        raise InputError(
            f"Line {header.line} of {name} looks like data, not like a header: "
            f"{header.cells!r:.100}. Pass header=False or header=[names] if the file has none, "
            "header=True if these are the names, or delimiter= if the line is split wrongly."
        )
    if options.header is None and not _written_by_us(header):
        _refuse_units(header, body, name)
    cells = _aligned(header, body, head, delimiter)
    marked = cells[-1] == PVAL
    names = _named(cells, marked)
    hidden = frozenset(
        names[i]
        for i, cell in enumerate(cells)
        if not cell and (i == 0 or not any("".join(row.cells[i : i + 1]) for row in body))
    )
    return Layout(delimiter, header.position + 1, names, hidden, marked), body


def _sample(head: Head, delimiter: str, skip: int, size: int = _SAMPLE) -> list[Row]:
    parsed = enumerate(parse(io.StringIO(head.text, newline=""), delimiter))
    rows = (
        Row(position, line, [cell.strip(SPACES) for cell in cells])
        for position, (line, cells) in islice(parsed, skip, None)
    )
    found = list(islice((row for row in rows if row.filled), size + 1))
    cut = len(found) > size or not head.complete and len(found) > 1  # perhaps inside quotes
    return found[:-1] if cut else found


def _written_by_us(header: Row) -> bool:
    return header.position == 0 and header.cells[-1] == PVAL and all(header.cells)


def _usual_width(rows: Sequence[Row]) -> int:
    """The commonest number of cells; in a tie the first, unless that is a lone title's."""
    widths = Counter(len(row.cells) for row in rows)
    return max(widths, key=lambda width: (widths[width], width > 1))


def _delimiter(head: Head, name: str, skip: int, wanted: Sequence[str]) -> str:
    """The delimiter that gives the most rows the same number of cells."""
    candidates = [each for each in _DELIMITERS if each in head.text]
    if re.match(r'"[^"\n]*"( "[^"\n]*")+\r?\n', head.text):  # as R's write.table saves
        return " "
    if candidates == [","]:
        return ","
    scores = {}
    for each in candidates:
        rows = _sample(head, each, skip, size=50)
        if each == "," and rows and _written_by_us(rows[0]):
            return each
        if rows and (width := _usual_width(rows)) > 1 and not _is_lone_name(rows, wanted):
            first = len(rows[0].cells)
            regular = sum(len(row.cells) == width for row in rows) + (1 < first == width - 1)
            cells = [cell for row in rows for cell in row.cells]
            scores[each] = (
                _find_wanted(rows, wanted) is not None,
                regular / len(rows),
                -sum('"' in cell for cell in cells),  # left by a wrong split
                first > 1,
                sum(map(is_number, cells)) > 0 and each != ",",  # then commas are in numbers
            )
    best = [each for each in scores if scores[each] == max(scores.values())] or [","]
    if len(best) > 1 and best[0] != "\t":  # tabs are rare within cells
        choices = " or ".join(f"delimiter={each!r}" for each in best)
        raise InputError(f"The lines of {name} can be split in several ways. Pass {choices}.")
    return best[0]


def _find_wanted(rows: Sequence[Row], wanted: Sequence[str]) -> int | None:
    """The index of the row that holds these names, and holds them as a header would."""
    names, width = {name.lower() for name in wanted}, _usual_width(rows)
    found = []
    for i, row in enumerate(rows[:_TITLES] if names else ()):
        if not names <= {_name(cell).lower() for cell in row.cells}:
            continue
        if i:
            parted = row.position > rows[i - 1].position + 1 and row.filled >= rows[0].filled
            narrower = all(r.filled < row.filled or r.cells[0].startswith("#") for r in rows[:i])
            body = rows[i + 1 :]
            if not (parted or narrower) or _looks_like_data(row, body) or _recurs(row, body):
                continue
        found.append(i)
    # a title can be the name of a column
    full = [i for i in found if rows[i].filled > 1 and len(rows[i].cells) >= width - 1]
    return next(iter(full or found), None)


def _is_lone_name(rows: Sequence[Row], wanted: Sequence[str]) -> bool:
    """Whether the first row heads one column whose labels hold a delimiter, and is no title."""
    first, *rest = rows
    if len(first.cells) > 1 or not rest or rest[0].position > first.position + 1:
        return False
    asked = [name.lower() for name in wanted] == [first.cells[0].lower()]
    one_word = re.fullmatch(r"[\w.]+", first.cells[0]) and not wanted
    return bool(asked or one_word) and not _above_numbers(rest[0], rest[1:])


def _below_titles(rows: Sequence[Row], wanted: Sequence[str]) -> int:
    """The index of the first row that is not a title, a comment or a block of export details."""
    width = _usual_width(rows[len(rows) // 2 :])
    if _is_lone_name(rows, wanted):
        return 0
    for i, row in enumerate(rows[:-1]):
        narrow = width > 1 and row.filled < max(each.filled for each in rows[i + 1 :])
        title = narrow and row.filled == 1 and row.cells[0]
        comment = row.cells[0].startswith("#") and (
            narrow or len(row.cells) != width or _header_follows(rows[i + 1 :])
        )
        detail = narrow and (row.cells[0].endswith(":") or _above_gap(rows[i:]))
        if not (title or comment or detail):
            return i
    return len(rows) - 1


def _header_follows(rows: Sequence[Row]) -> bool:
    """Whether the first row that is no comment has a word above a column of numbers."""
    rest = [row for row in rows if not row.cells[0].startswith("#")]
    return bool(rest and _above_numbers(rest[0], rest[1:]))


def _above_gap(rows: Sequence[Row]) -> bool:
    """Whether the rows start with a block that an empty row parts from a wider header."""
    widest = 0
    for row, following in pairwise(rows[:_TITLES]):
        widest = max(widest, row.filled)
        if following.position > row.position + 1:
            return following.filled > widest and not any(map(is_number, following.cells))
    return False


def _column(rows: Sequence[Row], index: int) -> list[str]:
    return [row.cells[index] for row in rows if index < len(row.cells) and row.cells[index]]


def _above_numbers(row: Row, below: Sequence[Row]) -> list[str]:
    """The cells of a row that are words, in columns that hold only numbers further down."""
    return [
        cell
        for i, cell in enumerate(row.cells)
        if cell and not is_number(cell) and not re.fullmatch(NOT_AVAILABLE, cell)
        if (column := _column(below, i)) and all(map(is_number, column))
    ]


def _recurs(row: Row, below: Sequence[Row]) -> int:
    """How many of a row's words come again in their columns."""
    others = [each for each in below if each.cells != row.cells]
    return sum(not is_number(c) and c in _column(others, i) for i, c in enumerate(row.cells))


def _looks_like_data(header: Row, body: Sequence[Row]) -> bool:
    numbers = [cell for cell in header.cells if is_number(cell)]
    if not numbers:
        return 1 < header.filled == _recurs(header, body)
    if _recurs(header, body) or not all(cell.isdecimal() and len(cell) < 10 for cell in numbers):
        return True
    whole = list(map(int, numbers))
    steps = {b - a for a, b in pairwise(whole)}
    years = all(1800 <= each <= 2200 for each in whole)
    levels = len(steps) == 1 and min(steps) > 0 and (len(whole) > 2 or steps == {1})
    positions = whole == list(range(len(header.cells)))  # pandas' names for unnamed columns
    return not (years or levels and len(whole) < len(header.cells) or positions)


def _refuse_two_headers(header: Row, body: Sequence[Row], name: str) -> None:
    if not body or any(map(is_number, body[0].cells)) or not _above_numbers(body[0], body[1:]):
        return
    parted = body[0].position > header.position + 1 and body[0].filled > 1
    if parted or body[0].filled > header.filled + (header.cells[0] == ""):
        raise InputError(
            f"Lines {header.line} and {body[0].line} of {name} both look like the header. Pass "
            f"skip={body[0].position} for the second, or skip={header.position} for the first."
        )


def _refuse_units(header: Row, body: Sequence[Row], name: str) -> None:
    if not body or len(header.cells) < 2:
        return
    units = _above_numbers(body[0], body[1:])
    others = [cell for cell in body[0].cells if cell and cell not in units]
    signs = any(_UNIT.fullmatch(cell) for cell in units)
    if (signs or len(units) > 1) and all(_UNIT.fullmatch(cell) for cell in others):
        if body[0].cells == header.cells:
            return  # the scan reports a repeated header
        raise InputError(
            f"Line {body[0].line} of {name} looks like a row of units. Pass "
            f"skip={body[0].position + 1} and header=[names] to leave it out, or header=True if "
            "it is data."
        )


def _aligned(header: Row, body: Sequence[Row], head: Head, delimiter: str) -> list[str]:
    """The header's cells, one for each cell of a row of data."""
    cells = header.cells
    width = _usual_width(body) if body else len(cells)
    if width < len(cells):
        return cells if any(cells[width:]) else cells[:width]
    if width == len(cells) or any(len(row.cells) != width for row in body):
        return cells
    # R leaves the row names out of the header. They are unique, and quoted or in sequence.
    first = [row.cells[0] for row in body]
    quoted = re.search(rf'[\r\n]"{re.escape(first[0])}"', head.text) and head.text.startswith('"')
    numbered = all(each.isdecimal() for each in first) and first[0] == "1"
    trailing = not any("".join(row.cells[len(cells) :]) for row in body)
    by_r = quoted or numbered and len(cells) > 1 or delimiter in "\t "
    if by_r and width == len(cells) + 1 and len(set(first)) == len(first) and not trailing:
        return ["", *cells]
    return cells + [""] * (width - len(cells)) if trailing else cells


def _name(cell: str, marked: bool = False) -> str:
    if marked and re.fullmatch(MARKED, cell):
        return cell[1:-1]
    return unicodedata.normalize("NFC", cell)


def _named(cells: Sequence[str], marked: bool = False) -> tuple[str, ...]:
    return tuple(
        _name(cell, marked) if cell else fresh(f"column{i + 1}", cells)
        for i, cell in enumerate(cells)
    )
