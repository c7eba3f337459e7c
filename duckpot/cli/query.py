"""Answer a question such as "admit | gender" from files."""

from __future__ import annotations

import argparse

from duckpot.cli import asking, reading, writing


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    reading.add_files(parser)
    parser.add_argument("question", help='the variables asked for and given: "a, b | c, d"')
    asking.add_where(parser)
    parser.add_argument("--counts", action="store_true", help="give counts, not probabilities")
    parser.add_argument("--sql", action="store_true", help="print the SQL instead of the result")
    writing.add_output(parser)
    writing.add_plot(parser)


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    data, where = asking.conditions(reading.read_files(args), args.where)
    asked, given = asking.question(args.question, data.vars)
    answer = data.where(where)[given + asked] if args.counts else data.prob(asked, given, where)
    if args.plot:
        writing.plot(answer, args.plot, ", ".join(args.where))
    if args.sql:
        print(answer.sql() + ";")
    else:
        writing.write(answer, args, drawn=bool(args.plot))
