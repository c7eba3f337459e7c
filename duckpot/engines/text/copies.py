"""Copies in the engine's private folder, for files that a database cannot read as they are."""

from __future__ import annotations

import contextlib
import csv
import io
import os
import re
import secrets
import shutil
import weakref
from collections import deque
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import TextIO

from duckpot.engines.text.layout import Layout, parse
from duckpot.engines.text.notation import SPACES
from duckpot.engines.text.streams import LONGEST_LINE, Head, TextFile
from duckpot.errors import InputError

_CHECKED = 200  # rows of a large file that are checked before its scan
_TOO_LONG = f"is longer than {LONGEST_LINE:,} characters"
_BAD_QUOTE = 'has a quote that is not closed properly. Within a quoted cell, write a quote as ""'


class Copy:
    """A UTF-8 file that is removed once this object is gone."""

    def __init__(self, folder: Path, original: TextFile) -> None:
        self.file = TextFile(str(folder / f"{secrets.token_hex(8)}.txt"), original.name)
        weakref.finalize(self, _remove, self.file.path)

    def create(self) -> TextIO:
        """The file, open for writing."""
        return open(self.file.path, "w", encoding="utf-8", newline="")


def _remove(path: str) -> None:
    with contextlib.suppress(OSError):
        os.remove(path)


def decoded(file: TextFile, folder: Path) -> Copy:
    """The same text, uncompressed and in UTF-8."""
    copy = Copy(folder, file)
    with file.open() as text, copy.create() as out:
        shutil.copyfileobj(text, out, 1 << 20)
    return copy


def regular(file: TextFile, layout: Layout, footer: int, folder: Path) -> Copy:
    """The rows of data alone, with one kind of line end. A ragged row is an error."""
    copy = Copy(folder, file)
    with file.open() as text, copy.create() as out:
        csv.writer(out, delimiter=layout.delimiter).writerows(
            _data(text, file.name, layout, footer)
        )
    return copy


class _Lines:
    """The lines of a text, none longer than a row can be."""

    def __init__(self, text: TextIO) -> None:
        self._text = text
        self.last, self.count = "", 0

    def __iter__(self) -> Iterator[str]:
        while line := self._text.readline(LONGEST_LINE):
            if len(line) == LONGEST_LINE:
                raise csv.Error(_TOO_LONG)
            self.last, self.count = line, self.count + 1
            yield line

    @property
    def end(self) -> str:
        """How the last line ended."""
        return self.last[len(self.last.rstrip("\r\n")) :]


def is_even(head: Head, layout: Layout) -> bool:
    """Whether the first rows have one length, one kind of line end and no stray quote.

    DuckDB takes a file's first line end for its kind, even one between quotes, and can then skip
    the whole file with the header. A failed scan also aborts an open transaction.
    """
    first_cell = re.match(r'"(?:[^"]|"")*+"', head.text)
    if first_cell and re.search(rf'[\r\n]|{re.escape(layout.delimiter)} ?"', first_cell[0]):
        return False  # after a byte-order mark, DuckDB does not see that this cell is quoted
    lines = _Lines(io.StringIO(head.text, newline=""))
    ends = {first[0]} if (first := re.search(r"\r\n?|\n", head.text)) else set()
    rows = []
    try:
        for _ in islice(parse(lines, layout.delimiter, strict=True), layout.skip):
            ends.add(lines.end)
        for _, cells in islice(parse(lines, layout.delimiter), None if head.complete else _CHECKED):
            ends.add(lines.end)
            rows.append(len(cells))
    except csv.Error:
        return False
    whole = rows if head.complete else rows[:-1]  # the head can end between quotes
    return len(ends - {""}) < 2 and set(whole) <= {0, len(layout.names)}


def _data(text: TextIO, name: str, layout: Layout, footer: int) -> Iterator[list[str]]:
    width, lines, done = len(layout.names), _Lines(text), 0
    waiting: deque[tuple[int, list[str]]] = deque()
    try:
        deque(islice(parse(lines, layout.delimiter), layout.skip), maxlen=0)
        done = lines.count
        for _, cells in parse(lines, layout.delimiter, strict=True):
            line, done = done + 1, lines.count
            if not "".join(cells).strip(SPACES) and not (width == 1 and '"' in lines.last):
                continue
            waiting.append((line, cells))
            if len(waiting) <= footer:
                continue
            line, cells = waiting.popleft()
            if len(cells) != width:
                if any(cells[width:]) or not _only_padding(layout, len(cells)):
                    raise _ragged(name, line, cells, layout)
                cells = (cells + [""] * width)[:width]
            yield cells
    except csv.Error as error:
        cause = _TOO_LONG if str(error) == _TOO_LONG else _BAD_QUOTE
        raise InputError(f"Line {done + 1} of {name} {cause}.") from None


def _only_padding(layout: Layout, cells: int) -> bool:
    """Whether a row of this length differs from the others only in unnamed empty columns."""
    rest = layout.names[min(cells, len(layout.names) - 1) :]
    return layout.hidden.issuperset(rest)


def _ragged(name: str, line: int, cells: list[str], layout: Layout) -> InputError:
    count = f"{len(cells)} cell{'s' * (len(cells) != 1)}"
    return InputError(
        f"Line {line} of {name} is ragged: it has {count} where the header has "
        f"{len(layout.names)} ({layout.delimiter.join(cells)!r:.80}). Correct it, or pass "
        "skip_footer= if it is a note at the end, or delimiter= or skip= if the header is misread."
    )
