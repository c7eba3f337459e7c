"""The command line. Each command is a module with `configure(parser)` and `run(args)`."""

from __future__ import annotations

import argparse
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

import duckpot
from duckpot.cli import associations, infer, learn, macros, query, reading

_COMMANDS = {
    "query": query,
    "associations": associations,
    "learn": learn,
    "infer": infer,
    "macros": macros,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}\nSee {self.prog} --help.\n")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="duckpot", description="Counts and probabilities from large files.")
    parser.add_argument("--version", action="version", version=f"duckpot {duckpot.__version__}")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, module in _COMMANDS.items():
        module.configure(commands.add_parser(name, help=module.__doc__, description=module.__doc__))
    return parser


class _WithoutPandas:
    """pyarrow imports pandas if it can, which would double the time of a small question."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError(name, name=name)


def program() -> int:
    """`main`, in a process of its own."""
    sys.meta_path.insert(0, _WithoutPandas())
    return main()


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    args = _parser().parse_args(argv)
    try:
        _COMMANDS[args.command].run(args)
        sys.stdout.flush()
    except duckpot.DuckpotError as error:
        print(f"duckpot: {reading.in_flags(' '.join(str(error).splitlines()))}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # the reader, such as head, has seen enough
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (OSError, UnicodeEncodeError) as error:
        print(f"duckpot: Cannot write the result: {error}", file=sys.stderr)
        return 1
    return 0
