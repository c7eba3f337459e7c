"""Rank the pairs of variables in files by how much each says about the other."""

from __future__ import annotations

import argparse

from duckpot import stats
from duckpot.arguments import whole_number
from duckpot.cli import asking, reading, writing


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    reading.add_files(parser)
    parser.add_argument("--vars", metavar="A,B,...", help="the variables; all by default")
    parser.add_argument("--target", metavar="NAME", help="only the pairs with this variable")
    parser.add_argument("--top", type=int, metavar="N", help="only the strongest N pairs")
    asking.add_where(parser)
    writing.add_output(parser)


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    most = None if args.top is None else whole_number(args.top, "--top", 1)
    data, where = asking.conditions(reading.read_files(args), args.where)
    names = asking.names_in(args.vars, data.vars)
    target = args.target and asking.known_name(args.target, data.vars)
    writing.write_rows(
        stats.associations(data.where(where), names or None, target).slice(0, most), args
    )
