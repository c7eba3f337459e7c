"""What the distinct values of a column look like, found in one statement for all columns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from duckpot.engines.database import Database
from duckpot.engines.text.notation import PADDED, Notation, Shape, matches
from duckpot.errors import InputError

Spell = Callable[[str], str]  # from the SQL of a raw cell to the SQL of its value

ABSENT = {Shape.BLANK, Shape.NOT_AVAILABLE}
_UNSURE = {Shape.POINT_OR_THOUSANDS, Shape.COMMA_OR_THOUSANDS}
NUMBERS = {Shape.INTEGER, Shape.NUMBER, Shape.POINT, Shape.COMMA, *_UNSURE}


@dataclass
class Survey:
    """The distinct raw cells of one column."""

    db: Database
    notation: Notation
    source: str  # a query that gives them as `raw`, perhaps with repeats
    examples: dict[Shape, str] = field(default_factory=dict)  # the first cell of each shape
    distinct: int = 0
    tidy: bool = True  # each cell is its own label, or empty
    padded: bool = False  # some cell starts as 007 or +7 does
    castable: bool = True  # each number is spelled as in SQL

    @property
    def shapes(self) -> set[Shape]:
        """The shapes of the cells that are not missing in a column of numbers."""
        return self.examples.keys() - ABSENT

    def cell(self, raw: str) -> str:
        """The SQL of a tidied cell, as short as these cells allow."""
        if not self.tidy:
            return self.notation.cell(raw)
        # Never a bare column under TRY_CAST: DuckDB moves that into its reader as a strict cast.
        return f"NULLIF({raw}, '')" if self.examples.keys() & ABSENT else raw

    def ask(self, outputs: str, rest: str = "") -> list[Any] | None:
        """The first row of a query on the distinct `raw` cells that are not missing."""
        cells = _cells(self.notation, f"SELECT 0 AS part, raw FROM ({self.source}) AS given")
        absent = ", ".join(f"'{shape}'" for shape in sorted(ABSENT))
        if Shape.NOT_AVAILABLE in self.examples:
            present = f"{self.notation.shape('raw', 'cell')} NOT IN ({absent})"
        else:
            present = "cell IS NOT NULL"
        query = f"SELECT {outputs} FROM (SELECT * FROM {cells} WHERE {present}) AS present {rest}"
        found = self.db.fetch(query + " LIMIT 1")
        return [column[0].as_py() for column in found.columns] if found.num_rows else None

    def first(self, condition: str) -> str | None:
        """The first cell that is not missing and meets a condition on `raw` and `cell`."""
        found = self.ask("cell", f"WHERE {condition} ORDER BY cell")
        return None if found is None else str(found[0])

    def decimal_mark(self, place: str) -> str | None:
        """The one decimal mark that fits all these numbers, or None if neither does."""
        point, comma = Shape.POINT in self.shapes, Shape.COMMA in self.shapes
        unsure, delimiters = self.shapes & _UNSURE, self.notation.delimiters
        if point and comma:
            return None
        if not unsure:
            return "," if comma else "."
        if (point or comma) and len(delimiters) == 1:  # one file says nothing about another kind
            return "," if comma else "."
        # 1.200 beside 35 looks like thousands, unless commas separate the cells
        decimals = self.shapes == {Shape.POINT_OR_THOUSANDS} and ";" not in delimiters
        if not comma and (delimiters == {","} or decimals):
            return "."
        example = self.examples[min(unsure)]
        mark, other = ".," if "." in example else ",."
        raise InputError(
            f"{place} has {example!r}, where {mark!r} can be a thousands mark or a decimal mark. "
            f"Pass thousands={mark!r} (or decimal={other!r}) for the first, or decimal={mark!r}."
        )

    def digits(self, decimal: str) -> Spell:
        """How to get each number as SQL spells it."""
        if self.castable and decimal == ".":
            return self.cell
        return lambda raw: self.notation.digits(self.cell(raw), decimal)


def survey(db: Database, notation: Notation, sources: Mapping[str, str]) -> dict[str, Survey]:
    """Look at the `raw` cells that each query gives."""
    surveys = {key: Survey(db, notation, source) for key, source in sources.items()}
    if not surveys:
        return surveys
    parts = [
        f"SELECT {number} AS part, raw FROM ({source}) AS given"
        for number, source in enumerate(sources.values())
    ]
    tidy = f"COALESCE({notation.label('cell')}, '') = COALESCE(raw, '')"
    found = db.fetch(
        f"SELECT part, {notation.shape('raw', 'cell')} AS shape, min(cell) AS example, "
        f"count(*) AS cells, bool_and({tidy}) AS tidy, "
        f"bool_or({matches('cell', PADDED)}) AS padded, "
        "bool_and(TRY_CAST(cell AS DOUBLE) IS NOT NULL) AS castable "
        f"FROM {_cells(notation, *parts)} GROUP BY 1, 2"
    )
    numbered = list(surveys.values())
    for row in found.to_pylist():
        each, shape = numbered[row["part"]], Shape(row["shape"])
        each.examples[shape] = row["example"] or ""
        each.distinct += row["cells"]
        each.tidy &= row["tidy"]
        if shape in NUMBERS:
            each.padded |= row["padded"]
            each.castable &= row["castable"]
    return surveys


def _cells(notation: Notation, *parts: str) -> str:
    distinct = " UNION ALL ".join(part.replace("SELECT", "SELECT DISTINCT", 1) for part in parts)
    return f"(SELECT part, raw, {notation.cell('raw')} AS cell FROM ({distinct}) AS raws) AS cells"


def is_whole(digits: str) -> str:
    """Whether a number as SQL spells it is an integer: 12, 12.0 and 1e+05 are."""
    value = f"TRY_CAST({digits} AS DOUBLE)"
    spelled = matches(digits, r"[-+]?\d+")
    zeros = matches(digits, r"[-+]?\d{1,15}\.0+")
    exponent = (
        f"contains(lower({digits}), 'e') AND abs({value}) < 1e15 AND {value} = floor({value})"
    )
    return f"({spelled} OR {zeros} OR {exponent})"
