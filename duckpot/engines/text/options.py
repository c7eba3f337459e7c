"""The options of `read_csv`: what a file cannot say about itself."""

from __future__ import annotations

import codecs
import io
from collections.abc import Sequence
from dataclasses import dataclass

from duckpot.errors import InputError

_DELIMITER_NAMES = {"\\t": "\t", "tab": "\t", "space": " "}


@dataclass(frozen=True, kw_only=True)
class CsvOptions:
    """How to read a CSV file. An option left at None is worked out from the file."""

    delimiter: str | None = None
    header: bool | Sequence[str] | None = None  # names are for a file without a header row
    skip: int | None = None  # rows above the header
    skip_footer: int | None = None  # rows below the data, not counting empty ones
    totals: bool = False  # rows that look like totals are data
    decimal: str | None = None
    thousands: str | None = None  # "" for none
    missing: Sequence[str] = ()  # spellings that are missing in every column
    date_format: str | None = None  # as for strptime
    encoding: str = "utf-8"

    def __post_init__(self) -> None:
        self._tidy()
        delimiter, thousands, header = self.delimiter, self.thousands, self.header
        self._require(
            "delimiter",
            delimiter is None or _one_character(delimiter) and delimiter not in '"\r\n\0',
            "one character, such as ';' or 'tab'",
        )
        named = isinstance(header, tuple) and header and all(isinstance(n, str) for n in header)
        self._require(
            "header",
            header is None or isinstance(header, bool) or named,
            "True, False or a list of column names",
        )
        for name in ("skip", "skip_footer"):
            rows = getattr(self, name)
            self._require(name, rows is None or type(rows) is int and rows >= 0, "a number of rows")
        self._require("totals", isinstance(self.totals, bool), "True or False")
        self._require("decimal", self.decimal in (None, ".", ","), "'.' or ','")
        self._require(
            "thousands",
            thousands in (None, "", ",", ".", " ", "\xa0", "\u202f", "'", "’", "_"),
            "',', '.', ' ', \"'\", '_', or '' for none",
        )
        self._require(
            "thousands", not thousands or thousands != self.decimal, "another mark than decimal="
        )
        self._require(
            "date_format",
            self.date_format is None
            or isinstance(self.date_format, str)
            and "%" in self.date_format,
            "a strptime format, such as '%d/%m/%Y'",
        )
        try:
            io.TextIOWrapper(io.BytesIO(), encoding=self.encoding)
            object.__setattr__(self, "encoding", codecs.lookup(self.encoding).name)
        except (LookupError, TypeError, ValueError):
            self._require("encoding", False, "the name of a codec, such as 'cp1252' or 'utf-16'")

    def _tidy(self) -> None:
        """Give each option one hashable spelling."""
        if isinstance(self.delimiter, str):
            delimiter = _DELIMITER_NAMES.get(self.delimiter, self.delimiter)
            object.__setattr__(self, "delimiter", delimiter)
        if self.skip_footer == 0:  # which says the same of the last row
            object.__setattr__(self, "totals", True)
        if isinstance(self.header, list):
            object.__setattr__(self, "header", tuple(self.header))
        given: object = () if self.missing is None else self.missing
        many = given if isinstance(given, list | tuple | set | frozenset) else [given]
        self._require(
            "missing",
            all(isinstance(each, str | int | float) for each in many),
            "a spelling or a list of them, such as ['?', '-999']",
        )
        object.__setattr__(self, "missing", tuple(sorted({str(each).strip() for each in many})))

    def _require(self, name: str, holds: object, expected: str) -> None:
        if not holds:
            raise InputError(f"{name}= takes {expected}. It got {getattr(self, name)!r:.80}.")


def _one_character(text: object) -> bool:
    return isinstance(text, str) and len(text) == 1
