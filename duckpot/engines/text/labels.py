"""The type of a column of labels, settled on all its distinct values."""

from __future__ import annotations

import re
from typing import NamedTuple

from duckpot.engines.text.notation import CLOCK, CLOCK_FORMATS, DATE_FORMATS, Shape, matches
from duckpot.engines.text.survey import ABSENT, NUMBERS, Spell, Survey, is_whole
from duckpot.errors import EngineError, InputError
from duckpot.sqltext import literal

_ISO = {
    "DATE": {Shape.DATE},
    "TIMESTAMP": {Shape.DATE, Shape.TIMESTAMP},
    "TIMESTAMP WITH TIME ZONE": {Shape.TIMESTAMPTZ},
    "TIME": {Shape.TIME},
}
_LOCAL = {Shape.LOCAL_DATE, Shape.LOCAL_TIMESTAMP}
_TYPE_WORDS = {
    "BIGINT": "a 64-bit integer", "DOUBLE": "a number", "BOOLEAN": "true or false",
    "DATE": "a date", "TIMESTAMP": "a timestamp",
}  # fmt: skip


class Reading(NamedTuple):
    """How the raw cells of a column become labels."""

    type: str
    spell: Spell
    merges: bool = True  # two raw cells may give one label
    complete: bool = False  # no label is missing


class Column(NamedTuple):
    """A surveyed column, and its names for messages."""

    cells: Survey
    name: str
    source: str

    @property
    def place(self) -> str:
        """The column, as the start of a sentence."""
        return f"Column {self.name!r} of {self.source}"

    def option(self, kind: str) -> str:
        """The argument that gives the column a type."""
        return f"types={{{self.name!r}: {kind!r}}}"


def settle(column: Column, given: str | None = None) -> Reading:
    """The reading that the user asked for, or the narrowest one that keeps all labels apart."""
    cells = column.cells
    if given == "VARCHAR":
        return _text(cells)
    if given is not None:
        return _as_given(column, given)
    if not cells.examples.keys() - {Shape.BLANK}:
        return Reading("NULL", lambda raw: "NULL")
    reading = None
    if cells.shapes:
        reading = _by_date_format(cells) or _inferred(column)
    mixed_json = not (reading or cells.notation.spellings_are_labels) and len(cells.shapes) > 1
    if mixed_json and (clash := _clash(cells, "cell", "raw")):
        raise InputError(
            f"{column.place} has both {clash[0]} and {clash[1]}. "
            f"Pass {column.option('text')} if they are the same label."
        )
    return reading or _text(cells)


def _inferred(column: Column) -> Reading | None:
    cells = column.cells
    if cells.shapes == {Shape.BOOLEAN}:
        return _cast(cells, "BOOLEAN", cells.cell)
    if cells.shapes <= NUMBERS:
        return None if cells.padded else _numbers(column)
    return _dates(column)


def _text(cells: Survey) -> Reading:
    complete = Shape.BLANK not in cells.examples
    if cells.tidy:
        return Reading("VARCHAR", str if complete else cells.cell, not complete, complete)
    return Reading("VARCHAR", lambda raw: cells.notation.label(cells.cell(raw)), complete=complete)


def _cast(cells: Survey, sql_type: str, spell: Spell) -> Reading:
    """A cast that is known to fail only for the spellings of a missing value."""

    def value(raw: str) -> str:
        if Shape.NOT_AVAILABLE not in cells.examples:
            return f"CAST({spell(raw)} AS {sql_type})"
        cast = f"TRY_CAST({spell(raw)} AS {sql_type})"
        return f"NULLIF({cast}, CAST('NaN' AS DOUBLE))" if sql_type == "DOUBLE" else cast

    return Reading(sql_type, value, complete=not cells.examples.keys() & ABSENT)


def _numbers(column: Column) -> Reading | None:
    cells = column.cells
    if cells.shapes == {Shape.INTEGER}:
        reading = _cast(cells, "BIGINT", cells.cell)
        return reading._replace(merges=not (cells.tidy and reading.complete))
    mark = cells.decimal_mark(column.place)
    if mark is None:
        return None
    spell = cells.digits(mark)
    digits = spell("raw")
    whole, fit, finite, commas = (
        cells.ask(
            f"bool_and({matches(digits, '-?[0-9]+')}), "
            f"bool_and(TRY_CAST({digits} AS BIGINT) IS NOT NULL), "
            f"bool_and(isfinite(CAST({digits} AS DOUBLE)) OR contains(lower(cell), 'inf')), "
            "bool_or(contains(cell, ','))"
        )
        or [False] * 4
    )
    notation = cells.notation
    dotted = mark == "," and not (commas or notation.decimal or ";" in notation.delimiters)
    if (
        whole and not fit or not finite or dotted
    ):  # long identifiers, and addresses such as 1.200.100
        return None
    reading = _cast(cells, "BIGINT" if whole else "DOUBLE", spell)
    # JSON has one spelling of a fraction, so only its long integers can be confused
    among = "cell" if notation.spellings_are_labels else "CASE WHEN length(cell) > 15 THEN cell END"
    if clash := _clash(cells, reading.spell("raw"), among):
        raise InputError(
            f"{column.place} has both {clash[0]!r} and {clash[1]!r}, which are one number but may "
            f"be two labels. Pass {column.option('text')} to keep them apart, or "
            f"{column.option('integer' if whole else 'float')} to merge them."
        )
    return reading


def _clash(cells: Survey, value: str, spelling: str) -> list[str] | None:
    """Two spellings that give one value."""
    low, high = f"min({spelling})", f"max({spelling})"
    return cells.ask(f"{low}, {high}", f"GROUP BY {value} HAVING {low} <> {high} ORDER BY 1")


def _parsed(cells: Survey, formats: list[str], timed: bool) -> Reading:
    listed = ", ".join(map(literal, formats))
    listed = listed if len(formats) == 1 else f"[{listed}]"
    sql_type = "TIMESTAMP" if timed else "DATE"
    if any("%z" in each for each in formats):
        sql_type = "TIMESTAMP WITH TIME ZONE"
    return _cast(cells, sql_type, lambda raw: f"try_strptime({cells.cell(raw)}, {listed})")


def _formatted(cells: Survey, date_format: str) -> Reading:
    timed = re.search("%-?[HIMSfcXT]", date_format) is not None
    if not timed and cells.shapes & {Shape.LOCAL_TIMESTAMP, Shape.TIMESTAMP}:
        return _parsed(cells, [date_format + clock for clock in CLOCK_FORMATS], timed=True)
    return _parsed(cells, [date_format], timed)


def _by_date_format(cells: Survey) -> Reading | None:
    date_format = cells.notation.options.date_format
    if date_format is None:
        return None
    reading = _formatted(cells, date_format)
    try:
        return reading if cells.first(f"{reading.spell('raw')} IS NULL") is None else None
    except (EngineError, InputError) as error:
        if "format specifier" not in str(error):
            raise
        raise InputError(f"date_format={date_format!r} is not a strptime format.") from None


def _dates(column: Column) -> Reading | None:
    cells = column.cells
    for sql_type, shapes in _ISO.items():
        if cells.shapes <= shapes:
            valid = cells.first(f"TRY_CAST(cell AS {sql_type}) IS NULL") is None
            return _cast(cells, sql_type, cells.cell) if valid else None
    if not cells.shapes <= _LOCAL | _ISO["TIMESTAMP"]:
        return None
    example = cells.examples[min(cells.shapes & _LOCAL)]
    shapes_with_clocks = {f"{shape}(?:{CLOCK})?": each for shape, each in DATE_FORMATS.items()}
    pattern = next(each for each in shapes_with_clocks if re.fullmatch(each, example))
    readings = {each: _formatted(cells, each) for each in shapes_with_clocks[pattern]}
    checks = [
        f"bool_and({matches('cell', pattern)} AND {reading.spell('raw')} IS NOT NULL)"
        for reading in readings.values()
    ]
    fit = [
        each for each, ok in zip(readings, cells.ask(", ".join(checks)) or (), strict=True) if ok
    ]
    if not fit:
        return None
    if "%y" in fit[0]:
        doubt: str | None = example
        cause = "whose year has no century"
    else:
        one, other = (readings[each].spell("raw") for each in (fit[0], fit[-1]))
        doubt = cells.first(f"{one} <> {other}") if len(fit) > 1 else None
        cause = "and no date in it tells the day from the month"
    if doubt is not None:
        choices = " or ".join(f"date_format={each!r}" for each in fit)
        raise InputError(
            f"{column.place} has {doubt!r}, {cause}. Pass {choices}, or {column.option('text')}."
        )
    return readings[fit[0]]


def _as_given(column: Column, given: str) -> Reading:
    cells = column.cells
    spell: Spell = cells.cell
    valid, hint = "TRUE", "Name it in missing= if it stands for a missing value"
    if given in ("BIGINT", "DOUBLE"):
        mark = cells.decimal_mark(column.place)
        spell = cells.digits(mark or ".")
        if cells.notation.spellings_are_labels:
            shapes = NUMBERS if mark else NUMBERS - {Shape.COMMA}
            allowed = ", ".join(f"'{shape}'" for shape in sorted(shapes))
            valid = f"{cells.notation.shape('raw', 'cell')} IN ({allowed})"
        if given == "BIGINT":
            valid += f" AND {is_whole(spell('raw'))}"
        else:
            valid += f" AND NOT isnan(TRY_CAST({spell('raw')} AS DOUBLE))"
    elif given in ("DATE", "TIMESTAMP"):
        dates = cells.shapes and (_by_date_format(cells) or _dates(column))
        if dates and dates.type != "TIME":
            spell = dates.spell
        else:
            valid = matches("cell", r"\d{4}-\d\d-\d\d.*")
            hint += ", or give date_format="
            if date_format := cells.notation.options.date_format:
                spell, valid = _formatted(cells, date_format).spell, "TRUE"
        if given == "DATE":
            moment = f"TRY_CAST({spell('raw')} AS TIMESTAMP)"
            valid += f" AND {moment} = CAST({moment} AS DATE)"
    bad = cells.first(
        f"NOT COALESCE({valid} AND TRY_CAST({spell('raw')} AS {given}) IS NOT NULL, FALSE)"
    )
    if bad is not None:
        raise InputError(
            f"{column.place} has {bad!r:.80}, which is not {_TYPE_WORDS[given]} as types= asks. "
            f"{hint}."
        )
    return _cast(cells, given, spell)
