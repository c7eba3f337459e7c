"""Copies in the engine's private folder, for files that a database cannot read as they are."""

from __future__ import annotations

import contextlib
import csv
import os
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
from duckpot.engines.text.streams import LONGEST_LINE, TextFile
from duckpot.errors import InputError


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


def _data(text: TextIO, name: str, layout: Layout, footer: int) -> Iterator[list[str]]:
    width, line, last = len(layout.names), 0, ""

    def lines() -> Iterator[str]:
        nonlocal last
        while last := text.readline(LONGEST_LINE):
            if len(last) == LONGEST_LINE:
                raise csv.Error(f"it is longer than {LONGEST_LINE:,} characters")
            yield last

    source = lines()
    waiting: deque[tuple[int, list[str]]] = deque()
    rows = parse(source, layout.delimiter, strict=True)
    try:
        for line, cells in islice(rows, layout.skip, None):
            if not "".join(cells).strip(SPACES) and not (width == 1 and '"' in last):
                continue
            if footer:
                waiting.append((line, cells))
                if len(waiting) <= footer:
                    continue
                start, cells = waiting.popleft()
            else:
                start = line
            if len(cells) != width:
                if any(cells[width:]) or not _only_padding(layout, len(cells)):
                    raise _ragged(name, start, cells, layout)
                cells = (cells + [""] * width)[:width]
            yield cells
    except csv.Error as error:
        cause = str(error) if "longer" in str(error) else "a quote in it is not closed properly"
        raise InputError(
            f"The row after line {line} of {name} cannot be read: {cause}."
            + ("" if "longer" in cause else ' Within a quoted cell, write a quote as "".')
        ) from None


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
