"""The arguments that say what to read, and the evidence to apply."""

from __future__ import annotations

import argparse
import csv
import re
from collections.abc import Sequence
from typing import Any

import duckpot as dp
from duckpot.errors import InputError

_CSV_OPTIONS: dict[str, dict[str, Any]] = {
    "delimiter": {"help": "the character between fields"},
    "header": {
        "action": argparse.BooleanOptionalAction,
        "help": "whether the first row of a CSV holds the names",
    },
    "skip": {"type": int, "metavar": "N", "help": "lines to skip at the start"},
    "skip_footer": {"type": int, "metavar": "N", "help": "rows to skip at the end"},
    "decimal": {"help": "the decimal mark"},
    "thousands": {"help": "the thousands mark"},
    "missing": {"action": "append", "metavar": "TEXT", "help": "a spelling of a missing value"},
    "date_format": {"metavar": "FORMAT", "help": "such as %%d/%%m/%%Y"},
    "encoding": {"help": "such as cp1252 or utf-16; UTF-8 by default"},
}


def add_files(parser: argparse.ArgumentParser) -> None:
    """The files, and how to read them."""
    parser.add_argument("files", nargs="+", metavar="FILE", help="files, folders or globs")
    group = parser.add_argument_group("reading")
    group.add_argument(
        "--weight", metavar="COLUMN", help="the count column, or NAME=COLUMN,... for a wide table"
    )
    group.add_argument("--type", action="append", default=[], metavar="COLUMN=TYPE")
    group.add_argument(
        "--memory-limit", metavar="SIZE", help="such as 2GB; the rest spills to disk"
    )
    group.add_argument("--threads", type=int, metavar="N")
    for name, settings in _CSV_OPTIONS.items():
        group.add_argument("--" + name.replace("_", "-"), **settings)


def read_files(args: argparse.Namespace) -> dp.Pot:
    """The Pot of the files that `add_files` took."""
    options = {name: value for name in _CSV_OPTIONS if (value := getattr(args, name)) is not None}
    types = dict(_pair(each, "--type") for each in args.type)
    engine = dp.connect(memory_limit=args.memory_limit, threads=args.threads)
    name, _, columns = (args.weight or "").partition("=")
    weight = {name: split(columns)} if "," in columns else args.weight
    data = engine.read(args.files, weight=weight, types=types, **options)
    for each in args.where:
        data = data.where(each) if _is_comparison(each, data.vars) else data
    return data


def _is_comparison(text: str, names: Sequence[str]) -> bool:
    """Whether a `--where` is SQL such as age>=18, rather than NAME=LEVEL."""
    named = any(text.startswith(name + "=") for name in names)
    return not named and re.match(r"[^=]*([<>]|!=)", text) is not None


def in_flags(message: str) -> str:
    """A message with the Python options that it names written as this command's flags."""
    message = (
        message.replace(" or header=[names]", "")
        .replace("header=[names]", "--no-header")
        .replace("header=False", "--no-header")
    )
    message = re.sub(r"\btypes=\{'(.*?)': '(\w+)'\}", r"--type '\1=\2'", message)
    message = message.replace("header=True", "--header").replace("types=", "--type")
    options = "|".join([*_CSV_OPTIONS, "memory_limit", "threads"])
    return re.sub(
        rf"\b({options})=(?=(['\d])?)",
        lambda found: f"--{found[1].replace('_', '-')}{' ' if found[2] else ''}",
        message,
    )


def split(text: str, delimiter: str = ",") -> list[str]:
    """The items of a list. One that holds the delimiter goes in double quotes."""
    try:
        items = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True), [])
    except csv.Error as error:
        raise InputError(f"Cannot read {text!r} as a list: {error}") from None
    return [item.strip() for item in items]


def _pair(text: str, option: str) -> tuple[str, str]:
    name, equals, value = text.partition("=")
    if not equals:
        raise InputError(f"{option} takes NAME=VALUE, not {text!r}.")
    return name.strip(), value


def known_name(name: str, names: Sequence[str]) -> str:
    """The variable that a typed name means, whatever its case."""
    return name if name in names else next((n for n in names if n.lower() == name.lower()), name)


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
        help="evidence; repeat a name to allow several levels; an empty level means missing",
    )


def evidence(args: argparse.Namespace, names: Sequence[str]) -> dict[str, list[str | None]]:
    """The levels that `--where` allows for each variable. `read_files` applies its comparisons."""
    allowed: dict[str, list[str | None]] = {}
    for each in args.where:
        if "files" in args and _is_comparison(each, names):
            continue
        whole = [name for name in names if each.startswith(name + "=")]
        name, level = (max(whole, key=len), "") if whole else _pair(each, "--where")
        level = each[len(name) + 1 :] if whole else level.strip()
        allowed.setdefault(known_name(name, names), []).append(level or None)
    return allowed
