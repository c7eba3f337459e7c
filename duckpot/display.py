"""Tables as text and as HTML."""

from __future__ import annotations

import html
import unicodedata
from collections.abc import Sequence

import pyarrow as pa

PREVIEW_ROWS = 30
_PREVIEW_COLUMNS = 24
_PREVIEW_WIDTH = 60
_MORE = "... more rows"


def _printable(text: str) -> str:
    """Line breaks and terminal escapes in a label are shown, not obeyed."""
    return text if text.isprintable() else repr(text)[1:-1]


def label(value: object) -> str:
    """A level as text."""
    if value is None:
        return "(missing)"
    return f"{value:.12g}" if isinstance(value, float) else _printable(str(value)) or '""'


def _number(value: float) -> str:
    if isinstance(value, int):
        return str(value)
    return f"{value:.6f}" if 1e-3 <= value < 1e12 or not value else f"{value:.5e}"


def cells(table: pa.Table, numbers: Sequence[str] = ("pval",)) -> list[list[str]]:
    """The header and the rows as text. The columns in `numbers` have six decimals."""
    columns = [
        [_printable(name), *map(_number if name in numbers else label, column.to_pylist())]
        for name, column in zip(table.column_names, table.columns, strict=True)
    ]
    return [list(row) for row in zip(*columns, strict=True)]


def _preview(table: pa.Table) -> list[list[str]]:
    rows = cells(table.slice(0, PREVIEW_ROWS))
    if table.num_columns > _PREVIEW_COLUMNS:
        rows = [[*row[: _PREVIEW_COLUMNS - 2], "...", row[-1]] for row in rows]
    cut = _PREVIEW_WIDTH - 3
    return [[c if len(c) <= _PREVIEW_WIDTH else c[:cut] + "..." for c in row] for row in rows]


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    return sum(
        (unicodedata.east_asian_width(c) in "WF") + (not unicodedata.combining(c)) for c in text
    )


def aligned(rows: Sequence[Sequence[str]]) -> str:
    """Rows of text in columns, aligned on the right."""
    widths = [max(map(_width, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            " " * (width - _width(cell)) + cell for cell, width in zip(row, widths, strict=True)
        )
        for row in rows
    )


def as_text(table: pa.Table) -> str:
    """A bounded preview."""
    return aligned(_preview(table)) + (f"\n{_MORE}" if table.num_rows > PREVIEW_ROWS else "")


def as_html(table: pa.Table) -> str:
    """A bounded preview for notebooks."""
    head, *body = (
        "<tr>" + "".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row) + "</tr>"
        for i, row in enumerate(_preview(table))
        for tag in ["td" if i else "th"]
    )
    more = f"<p>{_MORE}</p>" if table.num_rows > PREVIEW_ROWS else ""
    # The classes keep a notebook from reading dollar signs in labels as mathematics.
    table_tag = '<table class="tex2jax_ignore mathjax_ignore">'
    return f"{table_tag}<thead>{head}</thead><tbody>{''.join(body)}</tbody></table>{more}"
