"""The arguments that say what to read."""

from __future__ import annotations

import argparse
import os
import re
from collections.abc import Sequence
from typing import Any

import duckpot as dp
from duckpot.cli.asking import pair, split
from duckpot.engines.files import Patterns
from duckpot.errors import InputError

_CSV_OPTIONS: dict[str, dict[str, Any]] = {
    "delimiter": {"help": "the character between fields"},
    "header": {
        "action": argparse.BooleanOptionalAction,
        "help": "whether the first row of a CSV holds the names",
    },
    "skip": {"type": int, "metavar": "N", "help": "lines to skip at the start"},
    "skip_footer": {"type": int, "metavar": "N", "help": "rows to skip at the end"},
    "totals": {"action": "store_true", "default": None, "help": "rows of totals are data"},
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
    spare(args.files, args)
    options = {name: value for name in _CSV_OPTIONS if (value := getattr(args, name)) is not None}
    types = dict(pair(each, "--type") for each in args.type)
    engine = dp.connect(memory_limit=args.memory_limit, threads=args.threads)
    name, _, columns = (args.weight or "").partition("=")
    weight = {name: split(columns)} if "," in columns else args.weight
    return engine.read(args.files, weight=weight, types=types, **options)


def spare(inputs: Sequence[str], args: argparse.Namespace) -> None:
    """Raise if the command would write over one of the files that it reads."""
    for output in filter(None, (args.output, getattr(args, "plot", None))):
        path = os.path.expanduser(output)
        read = Patterns.of(inputs, None).listing().paths if os.path.exists(path) else []
        if any(os.path.samefile(path, each) for each in read):
            raise InputError(f"{output} is one of the files to read. Write to another place.")


def in_flags(message: str) -> str:
    """A message with the Python options that it names written as this command's flags."""
    message = (
        message.replace(" or header=[names]", "")
        .replace("header=[names]", "--no-header")
        .replace("header=False", "--no-header")
    )
    message = re.sub(r"\btypes=\{'(.*?)': '(\w+)'\}", r"--type '\1=\2'", message)
    message = re.sub(r"\b(header|totals)=True", r"--\1", message).replace("types=", "--type")
    options = "|".join([*_CSV_OPTIONS, "memory_limit", "threads"])
    return re.sub(
        rf"\b({options})=(?=(['\d])?)",
        lambda found: f"--{found[1].replace('_', '-')}{' ' if found[2] else ''}",
        message,
    )
