"""Weight columns: summed during the scan, then checked and typed like a column of labels.

Grouping on the text of every weight would make a group of nearly every row. So the scan adds up
the weights whose spelling leaves no doubt, and groups them under one stand-in for whole numbers
and one for fractions. Any other spelling is its own group, to be settled afterwards.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from duckpot.engines.text.notation import Notation, Shape, matches
from duckpot.engines.text.survey import NUMBERS, Spell, Survey, is_whole
from duckpot.errors import InputError
from duckpot.sqltext import literal


class Weighing(NamedTuple):
    """How the raw cells of the weight columns become numbers."""

    exact: bool
    digits: Spell

    def spell(self, raw: str) -> str:
        """The weight in a raw cell."""
        return f"CAST({self.digits(raw)} AS {'BIGINT' if self.exact else 'DOUBLE'})"

    def of_group(self, alias: str) -> str:
        """The total of a group that `summed` made."""
        if self.exact:
            return f"{self.spell(alias)} * {alias}_times"
        return f"COALESCE({alias}_fractions, {self.spell(alias)} * {alias}_times)"


def summed(raw: str, alias: str, notation: Notation, whole_only: bool) -> tuple[str, list[str]]:
    """For a scan, the key and the aggregates that stand for a weight column."""
    mark = notation.decimal or ("," if ";" in notation.delimiters else ".")
    missing = ", ".join(map(literal, notation.options.missing))
    known = f" AND {raw} NOT IN ({missing})" if missing else ""
    whole = matches(raw, "[0-9]{1,18}") + known
    # one to three digits, the mark and three more could be thousands; 12.0 is not a fraction
    point = re.escape(mark)
    decimals = r"(?:[1-9]|[1-9]\d|0[1-9]|0{3}0*[1-9]\d*|(?:[1-9]\d\d|0[1-9]\d|00[1-9])\d+)"
    fraction = matches(raw, rf"\d{{1,15}}{point}{decimals}") + known
    fraction = f"contains({raw}, '{mark}') AND {fraction}"  # which spares integers the pattern
    if whole_only:
        fraction = "FALSE"
    number = raw if mark == "." else f"replace({raw}, ',', '.')"
    return (
        f"CASE WHEN {whole} THEN '1' WHEN {fraction} THEN '0{mark}5' ELSE {raw} END AS {alias}",
        [
            f"sum(CASE WHEN {whole} THEN CAST({raw} AS BIGINT) ELSE 1 END) AS {alias}_times",
            f"sum(CASE WHEN {fraction} THEN CAST({number} AS DOUBLE) END) AS {alias}_fractions",
        ],
    )


def weigh(
    cells: Survey, table: str, aliases: Mapping[str, str], source: str, given: set[str]
) -> Weighing:
    """Check the weights and settle their type. `aliases` names each column in `table`."""

    def place(example: str | None) -> str:
        name = next(iter(aliases))
        if len(aliases) > 1:
            same = f"IS NOT DISTINCT FROM {literal(example)}"
            found = (f"bool_or({cells.notation.cell(each)} {same})" for each in aliases.values())
            row = cells.db.fetch(f"SELECT {', '.join(found)} FROM {table}").columns
            name = next(name for name, has in zip(aliases, row, strict=True) if has[0].as_py())
        return f"The weight column {name!r} of {source}"

    def refuse(example: str | None, cause: str) -> InputError:
        value = "a blank or missing cell" if example is None else f"{example!r:.80}"
        return InputError(f"{place(example)} has {value}. {cause}")

    rule = "Weights are finite numbers that are not negative."
    for shape in sorted(cells.examples.keys() - NUMBERS, reverse=True):
        if shape == Shape.TEXT and not cells.notation.spellings_are_labels:
            rule += " In JSON, they have no quotes."
        raise refuse(None if shape == Shape.BLANK else cells.examples[shape], rule)
    if cells.shapes <= {Shape.INTEGER} and not cells.examples.get(Shape.INTEGER, "").startswith(
        ("-", "+")
    ):
        return Weighing("DOUBLE" not in given, cells.cell)
    unsure = cells.examples.get(Shape.COMMA_OR_THOUSANDS)
    unsure = unsure or cells.examples.get(Shape.POINT_OR_THOUSANDS)
    mark = cells.decimal_mark(place(unsure) if unsure else source)
    if mark is None:
        odd = Shape.POINT if ";" in cells.notation.delimiters else Shape.COMMA
        raise refuse(cells.examples[odd], "Other weights have another decimal mark. Use one.")
    spell = cells.digits(mark)
    digits = spell("raw")
    value = f"CAST({digits} AS DOUBLE)"
    invalid, fraction, huge = (
        cells.ask(
            f"min(CASE WHEN {value} < 0 OR NOT isfinite({value}) THEN cell END), "
            f"min(CASE WHEN NOT {is_whole(digits)} THEN cell END), "
            f"min(CASE WHEN TRY_CAST({digits} AS BIGINT) IS NULL THEN cell END)"
        )
        or [None] * 3
    )
    if invalid is not None:
        raise refuse(invalid, rule)
    if fraction is not None and "BIGINT" in given:
        raise refuse(fraction, "That is not an integer, as types= asks.")
    exact = fraction is None and "DOUBLE" not in given
    if exact and huge is not None:
        raise refuse(huge, "That overflows a 64-bit integer. Give the column the type 'float'.")
    return Weighing(exact, spell)
