"""Rows among the data of a CSV file that are totals of other rows.

Subtotals come with every group, so the two ends of a file show which columns may label them. The
weights of the whole file then tell a total from a level that only has such a name.
"""

from __future__ import annotations

import io
import re
from itertools import islice, pairwise, zip_longest

from duckpot.engines.database import Database
from duckpot.engines.text.footer import PERHAPS_TOTAL, TOTAL
from duckpot.engines.text.layout import Layout, is_number, parse
from duckpot.engines.text.notation import SPACES, matches, trimmed
from duckpot.errors import InputError

_ROUNDING = 0.02  # by which published totals may differ from the sum of their parts
_LAST_LINES = 8
_NAMED = re.compile(r"(?i)(?:(.+) total|sub[ -]?total):?")


def suspects(text: str, skip: int, layout: Layout, weighted: bool, name: str) -> dict[int, str]:
    """A pattern for the labels of totals, by the place of each column that has one in this text.

    A spreadsheet's subtotal, which shows without any weights, is an error at once.
    """
    if not weighted and "total" not in text.lower():
        return {}
    parsed = islice(parse(io.StringIO(text, newline=""), layout.delimiter), skip, None)
    rows = [cells for _, cells in parsed]
    pattern = TOTAL if layout.marked else f"{TOTAL}|{PERHAPS_TOTAL.removeprefix('(?i)')}"
    is_total, found = re.compile(pattern).fullmatch, {}
    for place, cells in enumerate(islice(zip_longest(*rows, fillvalue=""), len(layout.names))):
        if any(is_total(cell.strip(SPACES)) for cell in set(cells) if not cell.isdecimal()):
            found[place] = pattern
            for (above, label), pair in zip(pairwise(cells), pairwise(rows), strict=True):
                if _closes(label.strip(SPACES), above.strip(SPACES), *pair, weighted):
                    raise _error(name, layout.names[place], label.strip(SPACES))
    return found if weighted else {}


def unlabelled(tail: str, layout: Layout) -> dict[int, str]:
    """A column in which a last row with nothing but numbers is blank, if that may be a total."""
    parsed = parse(io.StringIO(tail, newline="").readlines()[-_LAST_LINES:], layout.delimiter)
    *others, last = [cells for _, cells in parsed if any(cells)] or [[]]
    labelled = (i for i in range(len(last)) if all(any(row[i : i + 1]) for row in others))
    blank = [i for i in labelled if not last[i] and i < len(layout.names)]
    is_bare = not layout.marked and all(is_number(cell) for cell in last if cell)
    # In a short table of one variable, half of the mass may well be missing.
    return {blank[0]: ""} if is_bare and len(blank) > (len(others) < _LAST_LINES - 1) else {}


def _closes(label: str, group: str, above: list[str], row: list[str], weighted: bool) -> bool:
    """Whether a row is "Subtotal", or "North Total" below "North", with cells left blank."""
    if not (named := _NAMED.fullmatch(label)):
        return False
    emptier = row.count("") > above.count("")
    return emptier and named[1] == group if named[1] else emptier or weighted


def refuse_subtotals(db: Database, counts: str, pattern: str, column: str, name: str) -> None:
    """Raise if the labels that match weigh as much as totals would. `counts` has `raw` and `n`."""
    label = trimmed("raw")
    suspect, sure = matches(label, pattern), matches(label, TOTAL)
    found = db.fetch(
        f"SELECT arg_max({label}, n) FILTER ({suspect}), sum(n) FILTER ({suspect}), "
        f"sum(n) FILTER (NOT {suspect}), sum(n) FILTER ({sure}), max(n) FILTER (NOT {suspect}), "
        f"count(*) FILTER (NOT {suspect}) "
        f"FROM (SELECT raw, sum(CAST(n AS DOUBLE)) AS n FROM ({counts}) GROUP BY raw)"
    )
    example, totals, rest, named, largest, others = (each[0].as_py() for each in found.columns)
    if not (totals and rest):
        return
    times = totals / rest  # subtotals and a grand total hold everything twice
    adds_up = any(abs(times - k) <= k * (_ROUNDING if others > 1 else 1e-9) for k in (1, 2, 3))
    if not pattern:
        if abs(times - 1) <= 1e-9:
            raise InputError(
                f"{name} ends with a row that has no label and weighs as much as all the others. "
                "Pass skip_footer=1 if it is their total, or skip_footer=0 if it is data."
            )
    elif adds_up or (named or 0) >= largest:
        raise _error(name, column, example)


def _error(name: str, column: str, label: str) -> InputError:
    return InputError(
        f"Column {column!r} of {name} has {label!r:.60} rows, which look like totals of others. "
        "Remove them, or pass totals=True to read them as data."
    )
