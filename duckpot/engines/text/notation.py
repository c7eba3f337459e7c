"""How values are spelled in text files: patterns, and SQL that sorts and tidies cells.

The patterns mean the same to Python, RE2 and Java.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from enum import StrEnum, auto

from duckpot.engines.text.options import CsvOptions
from duckpot.sqltext import literal

SPACES = " \t\r\n\xa0\u3000"  # what is trimmed from both ends of a cell
MARKED = "(?s)'.*'"  # how to_csv writes a label that must be read as it is
PADDED = r"\+.*|[-−]?0\d.*|-0"  # spellings of a number that a label would not survive
_EXPONENT = r"(?:[eE][+-]?\d+)?"
_SIGN = "[-+−]?"
_GAPS = " \xa0\u202f\u2009"
NOT_AVAILABLE = r"(?i)NA|N/A|#N/A|<NA>|-?NaN|NULL"
_ISO_DATE = r"\d{4}-\d\d-\d\d"
_ISO_TIME = r"(?:[01]\d|2[0-3]):\d\d:\d\d(?:\.\d{1,6}0*)?"
_ISO_TIMESTAMP = rf"{_ISO_DATE}[T ](?:{_ISO_TIME}|\d\d:\d\d)"
_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"

CLOCK = r"[T ]\d\d?:\d\d(?::\d\d(?:\.\d{1,6})?)?(?: [AaPp][Mm])?"
CLOCK_FORMATS = (
    "", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", "T%H:%M", "T%H:%M:%S",
)  # fmt: skip
DATE_FORMATS = {  # each shape of a date, and the formats that it can stand for
    **{rf"\d\d?[{s}]\d\d?[{s}]\d{{4}}": (f"%d{s}%m{s}%Y", f"%m{s}%d{s}%Y") for s in "/.-"},
    **{rf"\d{{4}}[{s}]\d\d?[{s}]\d\d?": (f"%Y{s}%m{s}%d",) for s in "/.-"},
    **{rf"\d\d?{s}{_MONTH}{s}\d{{4}}": (f"%d{s}%b{s}%Y", f"%d{s}%B{s}%Y") for s in " -"},
    rf"{_MONTH} \d\d?, \d{{4}}": ("%b %d, %Y", "%B %d, %Y"),
    r"\d\d?/\d\d?/\d\d": ("%m/%d/%y", "%d/%m/%y", "%y/%m/%d"),
}


class Shape(StrEnum):
    """What a cell looks like, seen alone."""

    BLANK = auto()
    NOT_AVAILABLE = auto()  # missing, unless the column is text
    BOOLEAN = auto()
    INTEGER = auto()  # of at most 18 digits
    NUMBER = auto()  # the same with either decimal mark
    POINT = auto()  # a number if the decimal mark is a point
    COMMA = auto()
    POINT_OR_THOUSANDS = auto()  # 1.234
    COMMA_OR_THOUSANDS = auto()  # 1,234
    DATE = auto()
    TIMESTAMP = auto()
    TIMESTAMPTZ = auto()
    TIME = auto()
    LOCAL_DATE = auto()  # one of DATE_FORMATS
    LOCAL_TIMESTAMP = auto()
    TEXT = auto()
    MISREAD = auto()  # a quoted cell that the database took for an unquoted one


def matches(expression: str, pattern: str) -> str:
    """Whether all of a text matches a pattern."""
    return f"regexp_full_match({expression}, {literal(pattern)})"


def trimmed(expression: str) -> str:
    """A text without the spaces around it."""
    return f"trim({expression}, {literal(SPACES)})"


@dataclass(frozen=True)
class Notation:
    """The spelling of values in some CSV files."""

    options: CsvOptions = CsvOptions()
    delimiters: frozenset[str] = frozenset(",")  # they hint at the decimal mark
    marked: bool = False  # labels can be between apostrophes, as to_csv writes them
    spellings_are_labels = True  # 1.1 and 1.10 may be different things

    @property
    def decimal(self) -> str | None:
        """The decimal mark, if the options settle it."""
        implied = {".": ",", ",": "."}.get(self.options.thousands or "")
        return self.options.decimal or implied

    def cell(self, raw: str) -> str:
        """A cell without its spaces, or NULL if it is missing in a column of any type."""
        if not self.options.missing:
            return f"NULLIF({trimmed(raw)}, '')"
        spellings = ", ".join(map(literal, ("", *self.options.missing)))
        return f"CASE WHEN {trimmed(raw)} NOT IN ({spellings}) THEN {trimmed(raw)} END"

    def label(self, cell: str) -> str:
        """A tidied cell as a text label. Accents are composed, however they were typed."""
        cases = f"WHEN contains({cell}, chr(0)) THEN {cell}"  # nfc_normalize stops at a NUL
        if self.marked:
            inside = f"substring({cell}, 2, length({cell}) - 2)"
            cases = f"WHEN {matches(cell, MARKED)} THEN {inside} {cases}"
        return f"CASE {cases} ELSE nfc_normalize({cell}) END"

    def shape(self, raw: str, cell: str) -> str:
        """The `Shape` of a cell."""
        dates = "|".join(DATE_FORMATS)
        patterns = {
            Shape.INTEGER: r"[-+]?\d{1,18}",
            Shape.NOT_AVAILABLE: NOT_AVAILABLE,
            Shape.BOOLEAN: "(?i)true|false",
            **self._number_shapes(),
            Shape.DATE: _ISO_DATE,
            Shape.TIMESTAMP: _ISO_TIMESTAMP,
            Shape.TIMESTAMPTZ: rf"{_ISO_DATE}[T ]{_ISO_TIME}(?:Z|[+-]\d\d(?::?\d\d)?)",
            Shape.TIME: _ISO_TIME,
            Shape.LOCAL_DATE: dates,
            Shape.LOCAL_TIMESTAMP: f"(?:{dates}){CLOCK}",
        }
        cases = [f"WHEN {matches(cell, p)} THEN '{shape}'" for shape, p in patterns.items()]
        misread = f"""{raw} LIKE '  %"%' AND {cell} LIKE '"%'"""
        return (
            f"CASE WHEN {cell} IS NULL THEN '{Shape.BLANK}' WHEN {misread} THEN '{Shape.MISREAD}' "
            f"{' '.join(cases)} ELSE '{Shape.TEXT}' END"
        )

    def _number_shapes(self) -> dict[Shape, str]:
        shapes = {Shape.NUMBER: f"{self._number('')}|{_SIGN}(?i:inf|infinity)"}
        if self.decimal is None and self.options.thousands is None:
            shapes[Shape.POINT_OR_THOUSANDS] = _SIGN + r"[1-9]\d{0,2}\.\d{3}"
            shapes[Shape.COMMA_OR_THOUSANDS] = _SIGN + r"[1-9]\d{0,2},\d{3}"
        for shape, mark in ((Shape.POINT, "."), (Shape.COMMA, ",")):
            if self.decimal in (None, mark):
                shapes[shape] = self._number(mark)
        return shapes

    def _number(self, decimal: str) -> str:
        """The pattern of a number with this decimal mark; with "", of one that needs neither."""
        whole = [r"\d+"]
        if marks := self._thousands(decimal):
            whole.append(rf"[1-9]\d{{0,2}}(?:[{marks}]\d{{3}})+")
        if "," in marks:
            whole.append(r"[1-9]\d?(?:,\d\d)+,\d{3}")  # lakhs and crores
        digits = f"(?:{'|'.join(whole)})"
        if decimal:
            digits = rf"(?:{digits}|{digits}?{re.escape(decimal)}\d+)"
        return _SIGN + digits + _EXPONENT

    def _thousands(self, decimal: str) -> str:
        given = self.options.thousands
        if given is None:
            return _GAPS + "'’" + {".": ",", ",": ".", "": ""}[decimal]
        if given in (".", ",") and not decimal:
            return ""
        return _GAPS if given and given in _GAPS else given

    def digits(self, cell: str, decimal: str) -> str:
        """A number with this decimal mark, as SQL spells it."""
        if marks := self._thousands(decimal):
            cell = f"regexp_replace({cell}, {literal(f'[{marks}]')}, '', 'g')"
        return f"translate({cell}, ',−', '.-')"


@dataclass(frozen=True)
class JsonNotation(Notation):
    """The spelling of JSON values, which say what they are: "7" is text."""

    options: CsvOptions = CsvOptions(decimal=".", thousands="")
    spellings_are_labels = False

    def cell(self, raw: str) -> str:
        unquoted = f"CASE WHEN {raw} LIKE '\"%' THEN json_extract_string({raw}, '$') ELSE {raw} END"
        return f"CASE WHEN {raw} NOT IN ('null', 'NaN') THEN {unquoted} END"

    def label(self, cell: str) -> str:
        return cell

    def shape(self, raw: str, cell: str) -> str:
        return (
            f"CASE WHEN {cell} IS NULL THEN '{Shape.BLANK}' "
            f"WHEN {raw} IN ('true', 'false') THEN '{Shape.BOOLEAN}' "
            f"WHEN {matches(raw, '-?[0-9]{1,18}')} THEN '{Shape.INTEGER}' "
            f"WHEN TRY_CAST({raw} AS DOUBLE) IS NOT NULL THEN '{Shape.NUMBER}' "
            f"ELSE '{Shape.TEXT}' END"
        )

    def digits(self, cell: str, decimal: str) -> str:
        return cell
