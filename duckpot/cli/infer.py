"""Answer a question such as "lung" from a network file."""

from __future__ import annotations

import argparse
from typing import Any

import duckpot as dp
from duckpot.cli import asking, reading, writing
from duckpot.engines.files import format_of
from duckpot.errors import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument("model", metavar="MODEL", help="a .bif or .uai file, or a saved model")
    parser.add_argument("question", help='the variables asked for and given: "a, b | c, d"')
    asking.add_where(parser)
    parser.add_argument(
        "--do", action="append", default=[], metavar="NAME=LEVEL", help="set by intervention"
    )
    parser.add_argument("--encoding", default="utf-8", help="of a .bif or .uai file")
    parser.add_argument("--fastest-parent", choices=["first", "last"], help="in a .uai table")
    parser.add_argument("--sql", action="store_true", help="print the SQL instead of the result")
    writing.add_output(parser)


def _read(args: argparse.Namespace) -> dp.Model:
    path = args.model
    name = path.lower().removesuffix(".gz")
    if name.endswith(".bif"):
        return dp.read_bif(path, args.encoding)
    if name.endswith(".uai"):
        return dp.read_uai(path, args.encoding, args.fastest_parent)
    if format_of(path) not in (None, "parquet"):
        raise InputError(f"{path} is data, not a model. Ask it with: duckpot query")
    return dp.load_model(path)


def _levels(options: list[str], model: dp.Model) -> dict[str, Any]:
    allowed = asking.evidence(options, model.vars)
    return {name: levels[0] if len(levels) == 1 else levels for name, levels in allowed.items()}


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    reading.spare([args.model], args)
    model = _read(args)
    asked, given = asking.question(args.question, model.vars)
    answer = model.query(given + asked, _levels(args.where, model), _levels(args.do, model))
    if given:
        answer = answer.normalize(given)
    if args.sql:
        print(answer.sql() + ";")
    else:
        writing.write(answer, args)
