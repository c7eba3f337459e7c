"""Names, questions and evidence as they are typed."""

from __future__ import annotations

import argparse
import csv
import re
from collections.abc import Iterable, Sequence

import duckpot as dp
from duckpot.errors import InputError


def split(text: str, delimiter: str = ",") -> list[str]:
    """The items of a list. One that holds the delimiter goes in double quotes."""
    try:
        items = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error as error:
        raise InputError(f"Cannot read {text!r} as a list: {error}") from None
    return [item.strip() for item in items]


def pair(text: str, option: str) -> tuple[str, str]:
    """The two sides of NAME=VALUE."""
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{option} takes NAME=VALUE, not {text!r}.")
    return name.strip(), value


def known_name(name: str, names: Sequence[str]) -> str:
    """The variable that a typed name means, whatever its case."""
    return name if name in names else next((n for n in names if n.lower() == name.lower()), name)


def names_in(text: str | None, names: Sequence[str]) -> list[str]:
    """The variables in a typed list."""
    return [known_name(name, names) for name in split(text or "")]


def question(text: str, names: Sequence[str]) -> tuple[list[str], list[str]]:
    """The two sides of "a, b | c, d"."""
    in_quotes, bars = False, []
    for i, character in enumerate(text):
        in_quotes ^= character == '"'
        if character == "|" and not in_quotes:
            bars.append(i)
    if text.strip() in names:
        return [text.strip()], []
    sides = [text[: bars[0]], text[bars[0] + 1 :]] if bars else [text, ""]
    asked, given = (
        [
            known_name(n, names)
            for n in ([side.strip()] if side.strip() in names else split(side))
            if n
        ]
        for side in sides
    )
    if len(bars) > 1 or not asked:
        raise InputError(f'A question looks like "a" or "a, b | c, d", not {text!r}.')
    return asked, given


def add_where(parser: argparse.ArgumentParser) -> None:
    """The evidence."""
    parser.add_argument(
        "--where",
        action="append",
        default=[],
        metavar="NAME=LEVEL",
        help="evidence; repeat a name to allow several levels; an empty level means missing; "
        'on files, also a SQL comparison such as "age>=18"',
    )


def evidence(options: Iterable[str], names: Sequence[str]) -> dict[str, list[str | None]]:
    """The levels that options of the form NAME=LEVEL allow for each variable."""
    allowed: dict[str, list[str | None]] = {}
    for each in options:
        if _is_comparison(each, names):
            raise InputError(f"A model takes NAME=LEVEL, not {each!r}. Repeat it for each level.")
        whole = [name for name in names if each.startswith(name + "=")]
        name, level = (max(whole, key=len), "") if whole else pair(each, "--where")
        level = each[len(name) + 1 :] if whole else level.strip()
        allowed.setdefault(known_name(name, names), []).append(level or None)
    return allowed


def conditions(data: dp.Pot, options: Sequence[str]) -> tuple[dp.Pot, dict[str, list[str | None]]]:
    """The data under those `--where` that compare, and the others as evidence."""
    comparisons = [each for each in options if _is_comparison(each, data.vars)]
    levels = evidence((each for each in options if each not in comparisons), data.vars)
    for each in comparisons:
        try:
            data = data.where(each)
        except (InputError, dp.UnknownVariableError) as error:
            raise InputError(
                f"--where {each!r} is read as SQL, in which text goes in single quotes. For one "
                f"level, write NAME=LEVEL. {error}"
            ) from None
    return data, levels


def _is_comparison(text: str, names: Sequence[str]) -> bool:
    """Whether a `--where` is SQL such as age>=18, rather than NAME=LEVEL."""
    named = any(text.startswith(name + "=") for name in names)
    return not named and re.match(r"[^=]*([<>]|!=)", text) is not None
