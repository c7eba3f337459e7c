"""Rank the pairs of variables in files by how much each says about the other."""

from __future__ import annotations

import argparse

from duckpot import stats
from duckpot.cli import reading, writing
from duckpot.summaries import whole_number


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    reading.add_files(parser)
    parser.add_argument("--vars", metavar="A,B,...", help="the variables; all by default")
    parser.add_argument("--target", metavar="NAME", help="only the pairs with this variable")
    parser.add_argument("--top", type=int, metavar="N", help="only the strongest N pairs")
    reading.add_where(parser)
    writing.add_output(parser)


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    most = None if args.top is None else whole_number(args.top, "--top", 1)
    data = reading.read_files(args)
    names = [reading.known_name(name, data.vars) for name in reading.split(args.vars or "")]
    target = args.target and reading.known_name(args.target, data.vars)
    chosen = data.where(reading.evidence(args, data.vars))
    writing.write_rows(stats.associations(chosen, names or None, target).slice(0, most), args)
