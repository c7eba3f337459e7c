"""Finding files, noticing when they change, and replacing one atomically."""

from __future__ import annotations

import glob
import os
import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

from duckpot.errors import InputError
from duckpot.sqltext import literal
from duckpot.tables import Table

PathLike = str | os.PathLike[str]

_FORMATS = {
    ".parquet": "parquet", ".pq": "parquet", ".parq": "parquet",
    ".csv": "csv", ".tsv": "csv", ".tab": "csv", ".txt": "csv",
    ".jsonl": "jsonl", ".ndjson": "jsonl", ".json": "jsonl",
}  # fmt: skip
_COMPRESSED = re.compile(r"\.(gz|gzip|zst|zstd|bz2|xz|lz4|zip)$")
_CLOCK_TICK = 0.012  # seconds within which two writes can get the same time stamp
_COARSE_TICK = 2.0  # the same on file systems that store whole seconds


def format_of(path: str) -> str | None:
    """The format that a file's extension stands for: "parquet", "csv" or "jsonl"."""
    return _FORMATS.get(os.path.splitext(_COMPRESSED.sub("", path.lower()))[1])


def is_data(path: str, file_format: str | None) -> bool:
    """Whether a file that is found in a folder counts. With no format, any known one does."""
    found = None if path.lower().endswith(".txt") else format_of(path)
    return found is not None and file_format in (None, found)


def path_list(paths: Sequence[str]) -> str:
    """The paths as a SQL list. DuckDB reads each as a glob, so they are escaped."""
    return "[" + ", ".join(literal(glob.escape(path)) for path in paths) + "]"


class File(NamedTuple):
    """A file, and everything that changes when its contents do."""

    path: str
    size: int
    modified: int
    changed: int
    inode: int


@dataclass(frozen=True)
class Listing:
    """The files that some patterns match at one moment."""

    root: str  # folders below this one that are named key=value give variables
    files: tuple[File, ...]

    @property
    def paths(self) -> list[str]:
        """The files' absolute paths."""
        return [file.path for file in self.files]

    @cached_property
    def partitions(self) -> dict[str, list[Any]]:
        """For each key of the Hive folders, its value for each file: all integers, or all text."""
        folders = [os.path.dirname(path[len(self.root) :]).split(os.sep) for path in self.paths]
        pairs = [dict(part.split("=", 1) for part in parts if "=" in part) for parts in folders]
        found: dict[str, list[Any]] = {}
        for key in dict.fromkeys(key for each in pairs for key in each if key):
            texts = [unquote(each.get(key, "")) for each in pairs]
            values = [None if t in ("", "NULL", "__HIVE_DEFAULT_PARTITION__") else t for t in texts]
            whole = all(re.fullmatch(r"0|-?[1-9][0-9]{0,17}", v) for v in values if v is not None)
            found[unquote(key)] = [int(v) if whole and v is not None else v for v in values]
        return found

    def open(self, path: str) -> IO[bytes]:
        """One of the files, for reading."""
        return open(path, "rb")

    def time_to_settle(self) -> float:
        """Seconds until another write is sure to change a file's time stamp."""
        newest = max(file.changed for file in self.files)
        tick = _CLOCK_TICK if newest % 10**9 else _COARSE_TICK
        return min(tick, max(0.0, newest / 1e9 + tick - time.time()))


class Patterns(NamedTuple):
    """Paths, folders and globs, fixed to the folder that was current when they were given."""

    given: tuple[str, ...]
    folder: str
    format: str | None = None  # which files of a folder count; with None, those of any format
    lister: Callable[[Patterns], Listing] | None = None  # for files that are not this machine's

    @staticmethod
    def of(source: PathLike | Sequence[PathLike], file_format: str | None) -> Patterns:
        """The patterns in an argument of `read`."""
        many: Any = source if isinstance(source, list | tuple) else [source]
        if not many or not all(isinstance(each, str | os.PathLike) for each in many):
            raise InputError(f"Expected a path, a glob, a folder or a list of them: {source!r:.80}")
        return Patterns(tuple(os.fspath(each) for each in many), os.getcwd(), file_format)

    @property
    def label(self) -> str:
        """How messages name the files."""
        more = f" and {len(self.given) - 1} more" if len(self.given) > 1 else ""
        return self.given[0] + more

    def listing(self) -> Listing:
        """The files as they are now. One that several patterns match counts once."""
        if self.lister:
            return self.lister(self)
        roots, paths = [], []
        try:
            for pattern in self.given:
                root, found = self._expand(pattern)
                roots.append(root)
                paths += sorted(found)
            stats = {path: os.stat(path) for path in paths}
        except OSError as error:
            raise InputError(f"Cannot read {error.filename}: {error.strerror}.") from None
        files = (
            File(p, s.st_size, s.st_mtime_ns, s.st_ctime_ns, s.st_ino) for p, s in stats.items()
        )
        return Listing(os.path.commonpath(roots), tuple(files))

    def _expand(self, pattern: str) -> tuple[str, list[str]]:
        if re.match(r"\w\w+://", pattern):
            raise InputError(f"{pattern} is not a local path. Read it through engine.sql(...).")
        expanded = os.path.expanduser(pattern)
        path = os.path.abspath(os.path.join(self.folder, expanded))
        if os.path.isfile(path):
            return os.path.dirname(path), [path]
        if os.path.isdir(path):
            root, matches = path, [path]
        elif os.path.exists(path):
            raise InputError(f"{pattern} is not a regular file. Save its contents to one first.")
        elif not glob.has_magic(expanded):
            raise InputError(f"There is no file or folder {pattern} (looked for {path}).")
        else:
            root = os.path.dirname(path)
            while not os.path.isdir(root):
                root = os.path.dirname(root)
            below = glob.glob(os.path.relpath(path, root), root_dir=root, recursive=True)
            matches = [os.path.join(root, each) for each in below]
        found = [file for match in matches for file in self._inside(match)]
        if not found:
            raise InputError(f"No {self.format or 'data'} file matches {pattern}.")
        return root, found

    def _inside(self, path: str) -> Iterator[str]:
        if not os.path.isdir(path):
            yield path
            return
        for name in os.listdir(path):
            inner = os.path.join(path, name)
            if name.startswith(".") or name.startswith("_") and "=" not in name:
                continue  # hidden files, and markers such as _SUCCESS
            if os.path.isdir(inner) or is_data(name, self.format):
                yield from self._inside(inner)


@dataclass(eq=False, repr=False, kw_only=True)
class Files(Table):
    """Files that are looked at again for every output."""

    patterns: Patterns
    open: Callable[[Listing], Table]
    options: object  # what, besides the files, decides the contents
    latest: tuple[Listing, Table] | None = None

    @staticmethod
    def of(patterns: Patterns, open_files: Callable[[Listing], Table], options: object) -> Files:
        """The files, with the variables that they have now."""
        files = Files(
            label=patterns.label, vars={}, patterns=patterns, open=open_files, options=options
        )
        now = files.current()
        files.vars, files.exact = now.vars, now.exact
        return files

    def current(self) -> Table:
        listing = self.patterns.listing()
        if self.latest is not None and self.latest[0] == listing:
            return self.latest[1]
        wait = listing.time_to_settle()
        if wait > _CLOCK_TICK:
            return self.open(listing)  # with no version, so nothing about it is remembered
        time.sleep(wait)
        table = self.open(listing)
        table.version = (listing, self.options)
        self.latest = (listing, table)
        return table


@contextmanager
def replacing(path: PathLike) -> Iterator[str]:
    """A path to write to, which takes the place of `path` only once the block has succeeded."""
    if re.match(r"\w\w+://", os.fspath(path)):
        raise InputError(f"Cannot write {os.fspath(path)}: it is not a local path.")
    target = Path(path).expanduser().resolve()
    partial = target.with_name(f".{secrets.token_hex(6)}.partial.{target.name[-100:]}")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {os.fspath(path)}: it is not a regular file.")
    try:
        partial.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, partial)
        yield str(partial)
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        partial.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {os.fspath(path)}: {error.strerror or error}.") from None
    finally:
        if partial.exists():
            partial.unlink()
