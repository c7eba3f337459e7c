"""Reading and writing the text of a network file, which may be compressed."""

from __future__ import annotations

import gzip
import os
import zlib
from collections.abc import Iterable

from duckpot.engines.files import PathLike, replacing
from duckpot.errors import InputError


def as_path(path: PathLike) -> str:
    """The argument as the path of a file."""
    if not isinstance(path, str | os.PathLike) or "\0" in os.fspath(path):
        raise InputError(f"Expected the path of a file, not {path!r:.80}.")
    return os.path.expanduser(path)


def read_text(path: PathLike, encoding: str) -> str:
    """The file's text, with any line ending as a newline."""
    name = as_path(path)
    opener = gzip.open if name.lower().endswith(".gz") else open
    try:
        with opener(name, "rt", encoding=encoding) as file:
            return file.read().removeprefix("\ufeff")
    except (UnicodeError, LookupError) as error:
        if getattr(error, "object", b"").startswith(b"PAR1"):
            raise InputError(f"{name} is Parquet, as save() writes. Use load_model().") from None
        raise InputError(
            f"Cannot read {name} as {encoding}: {error}. Name its encoding with encoding=."
        ) from None
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"Cannot read {name}: {getattr(error, 'strerror', 0) or error}.") from None


def write_text(path: PathLike, lines: Iterable[str]) -> None:
    """Write UTF-8 to a file that appears only when it is whole."""
    name = as_path(path)
    opener = gzip.open if name.lower().endswith(".gz") else open
    with replacing(name) as partial, opener(partial, "wt", encoding="utf-8", newline="") as file:
        file.writelines(line + "\n" for line in lines)


def at_line(path: PathLike, text: str, position: int, message: str) -> InputError:
    """The error for a fault at this position of a file's text."""
    line = text.count("\n", 0, position) + 1
    return InputError(f"{os.fspath(path)}, line {line}: {message}")
