"""Learn a Bayesian network from files, and print its edges."""

from __future__ import annotations

import argparse
import os
from collections.abc import Sequence

import duckpot as dp
from duckpot.cli import asking, reading
from duckpot.errors import InputError

_SEARCH_OPTIONS = ("score", "max_parents", "require", "forbid")
_FORMATS = (".bif", ".bif.gz", ".parquet")


def configure(parser: argparse.ArgumentParser) -> None:
    """Declare the arguments."""
    reading.add_files(parser)
    asking.add_where(parser)
    parser.add_argument("--vars", metavar="NAME,...", help="the variables to use; all by default")
    parser.add_argument("--ignore", metavar="NAME,...", help="variables to leave out, such as ids")
    parser.add_argument(
        "--output", "-o", metavar="FILE", help="write the network as .bif, .bif.gz or .parquet"
    )
    parser.add_argument("--prior", type=float, default=1, help="added to each count; 1 by default")
    other = parser.add_argument_group("instead of hill climbing").add_mutually_exclusive_group()
    other.add_argument("--tree", action="store_true", help="the Chow-Liu tree")
    other.add_argument("--naive-bayes", metavar="TARGET", help="naive Bayes for this variable")
    other.add_argument(
        "--edge", action="append", metavar="PARENT,CHILD", help="fit these edges; repeat it"
    )
    search = parser.add_argument_group("hill climbing")
    search.add_argument("--score", choices=["bic", "bdeu"], help="bic by default")
    search.add_argument("--max-parents", type=int, metavar="N")
    search.add_argument("--require", action="append", metavar="PARENT,CHILD")
    search.add_argument("--forbid", action="append", metavar="PARENT,CHILD")


def run(args: argparse.Namespace) -> None:
    """Run the command."""
    _check(args)
    data, where = asking.conditions(reading.read_files(args), args.where)
    ignored = data.where(where).sum_out(asking.names_in(args.ignore, data.vars))
    net = _learn(ignored[asking.names_in(args.vars, data.vars)] if args.vars else ignored, args)
    if args.output:
        (net.save if args.output.lower().endswith(".parquet") else net.to_bif)(args.output)
    for parent, child in net.edges:
        print(f"{parent} -> {child}")
    joined = {name for edge in net.edges for name in edge}
    for name in net.vars:
        if name not in joined:
            print(name)


def _check(args: argparse.Namespace) -> None:
    """Find what would otherwise be ignored, or fail only after a long search."""
    given = [name for name in _SEARCH_OPTIONS if getattr(args, name) is not None]
    if given and (args.tree or args.edge or args.naive_bayes is not None):
        raise InputError(f"--{given[0].replace('_', '-')} applies only to hill climbing.")
    if args.output is not None:
        if not args.output.lower().endswith(_FORMATS):
            raise InputError(
                f"The extension of {args.output} names no format. Use {', '.join(_FORMATS)}."
            )
        if not os.path.isdir(folder := os.path.dirname(os.path.expanduser(args.output)) or "."):
            raise InputError(f"Cannot write {args.output}: there is no folder {folder}.")


def _learn(data: dp.Pot, args: argparse.Namespace) -> dp.BayesNet:
    names = data.vars
    if args.tree:
        return dp.learn.chow_liu(data, prior=args.prior)
    if args.naive_bayes is not None:
        return dp.learn.naive_bayes(data, asking.known_name(args.naive_bayes, names), args.prior)
    if args.edge:
        return dp.learn.fit(data, _edges(args.edge, names), args.prior)
    required, forbidden = _edges(args.require, names), _edges(args.forbid, names)
    return dp.learn.hill_climb(
        data, args.score or "bic", args.max_parents, required, forbidden, prior=args.prior
    )


def _edges(texts: Sequence[str] | None, known: Sequence[str]) -> list[tuple[str, str]]:
    edges = []
    for text in texts or ():
        if len(names := asking.names_in(text, known)) != 2:
            raise InputError(f"An edge is written PARENT,CHILD, not {text!r}.")
        edges.append((names[0], names[1]))
    return edges
