"""Print the SQL macros, or store them in a DuckDB database."""

from __future__ import annotations

import argparse

import duckpot as dp
from duckpot.macros import macro_sql


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    parser.add_argument(
        "database", nargs="?", metavar="DATABASE", help="created if it is not there"
    )


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    if args.database is None:
        print(macro_sql())
        return
    with dp.connect(args.database) as engine:
        dp.install_macros(engine.connection)
