"""Rows at the end of a CSV file that are not data: a total, or notes below a gap."""

from __future__ import annotations

import io
import math
import re
from collections.abc import Sequence

from duckpot.engines.text.layout import Layout, Row, is_number, parse
from duckpot.engines.text.notation import SPACES
from duckpot.errors import InputError

TOTAL = (
    r"(?i)(?:(?:grand|sub|overall)[ -]?)?(?:totals?|totale|totaal|totalt|sum|summe|summa|suma|"
    r"gesamt|gesamtergebnis|gesamtsumme|insgesamt|total g[eé]n[eé]ral|razem|итого|всего|合計|"
    r"合计|总计|総計|합계) ?:?"
)
PERHAPS_TOTAL = r"(?i)all|overall|.*\btotals?\b.*"  # a total if the numbers add up
_LAST_LINES = 30


def refuse_footer(tail: str, layout: Layout, body: Sequence[Row] | None, name: str) -> None:
    """Raise if the last rows look like a total or a note. `body` is all the data, if known."""
    lines = io.StringIO(tail.rstrip(SPACES + layout.delimiter), newline="").readlines()
    rows = [
        [cell.strip(SPACES) for cell in next(parse([line], layout.delimiter))[1]]
        for line in lines[-_LAST_LINES:]
    ]
    data = len(rows) if body is None else len(body)  # so that the header is never judged
    notes = 0
    for cells, line in zip(reversed(rows), reversed(lines), strict=False):
        if notes >= data or line.count('"') % 2:  # the end of a cell of several lines
            return
        if not any(cells):
            last = rows[-1][0]
            if re.search("[ :]", last) and not layout.marked and _full_above(rows, notes):
                raise _error(name, f"a note below an empty row, {last!r:.60}", notes)
            continue
        word = next((cell for cell in cells if cell and not is_number(cell)), "")
        adds_up = body and not notes and not layout.marked and _adds_up(body)
        if re.fullmatch(TOTAL, word) or adds_up and re.fullmatch(PERHAPS_TOTAL, word):
            raise _error(name, f"a {word!r} row, which would count the others twice", notes + 1)
        if any(cells[1:]) or len(layout.names) - len(layout.hidden) < 2:
            return
        notes += 1


def _full_above(rows: Sequence[list[str]], notes: int) -> bool:
    """Whether the row above the notes has several cells, and is not itself a total."""
    above = [cells for cells in rows if any(cells)][:-notes]
    return bool(above) and any(above[-1][1:]) and not re.fullmatch(TOTAL, above[-1][0])


def _adds_up(body: Sequence[Row]) -> bool:
    """Whether the last row holds the sum of the others in some column."""
    sums = []
    for *others, last in zip(*(row.cells for row in body), strict=False):
        try:
            total = sum(float(cell.replace(",", "") or 0) for cell in others)
            sums.append(math.isclose(total, float(last.replace(",", ""))))
        except ValueError:
            continue
    return len(body) > 2 and any(sums)


def _error(name: str, what: str, rows: int) -> InputError:
    return InputError(
        f"{name} ends with {what}. Pass skip_footer={rows} to leave that out, or skip_footer=0 if "
        "it is data."
    )
