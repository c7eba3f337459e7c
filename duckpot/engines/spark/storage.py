"""Files as the cluster sees them, through Hadoop's file systems: listing, reading, replacing."""

from __future__ import annotations

import io
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Any, NamedTuple
from urllib.parse import unquote

from duckpot.compiler.spark_text import is_uri, spark_glob
from duckpot.engines.files import File, Listing, Patterns, is_data
from duckpot.engines.spark.failures import translated
from duckpot.engines.spark.session import Session
from duckpot.errors import InputError

_BLOCK = 1 << 16
_WILD = r"[*?\[{]"
_WRITTEN_BY_SPARK = re.compile(r"\.?(part-.*|_SUCCESS(\.crc)?|_(committed|started)_\d+)")


@dataclass(frozen=True)
class ClusterListing(Listing):
    """Files by their URIs. Sizes and times are known only for all of them together."""

    globs: tuple[str, ...]  # Hadoop's, for exactly these files
    size: int
    stamp: int  # changes with the size or the time of any file
    storage: Storage = field(compare=False)

    def open(self, path: str) -> IO[bytes]:
        return io.BufferedReader(_Stream(self.storage, path), _BLOCK)


class _Match(NamedTuple):
    """What one pattern finds."""

    root: str
    glob: str
    chosen: list[str]
    files: int  # that the glob gives Spark, chosen or not
    size: int
    state: str


class Storage:
    """The file systems of a session, with its credentials."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._hadoop = session.own._jsparkSession.sessionState().newHadoopConf()

    def at(self, uri: str) -> tuple[Any, Any]:
        """Hadoop's file system and path for a URI."""
        path = self._session.jvm.org.apache.hadoop.fs.Path(uri)
        system = path.getFileSystem(self._hadoop)
        return system, system.makeQualified(path)

    def listing(self, patterns: Patterns) -> ClusterListing:
        """The files as they are now, chosen by the same rules as on one machine."""
        with translated():
            matches = [self._match(pattern, patterns) for pattern in patterns.given]
        paths = dict.fromkeys(path for match in matches for path in match.chosen)
        is_exact = len(paths) == sum(match.files for match in matches)
        return ClusterListing(
            root="/".join(os.path.commonprefix([match.root.split("/") for match in matches])),
            files=tuple(File(path, 0, 0, 0, 0) for path in paths),
            globs=tuple((match.glob for match in matches) if is_exact else map(spark_glob, paths)),
            size=sum(match.size for match in matches),
            stamp=hash(tuple(match.state for match in matches)),
            storage=self,
        )

    def _match(self, pattern: str, patterns: Patterns) -> _Match:
        local = os.path.abspath(os.path.join(patterns.folder, os.path.expanduser(pattern)))
        system, path = self.at(pattern if is_uri(pattern) else f"file:{local}")
        uri = path.toString()
        if system.exists(path):
            root, wanted, status = uri, spark_glob(uri), system.getFileStatus(path)
            if status.isFile():
                folder, time = uri.rpartition("/")[0], str(status.getModificationTime())
                return _Match(folder, wanted, [uri], 1, status.getLen(), time)
        elif not re.search(_WILD, pattern):
            raise InputError(f"There is no file or folder {pattern} (looked for {uri}).")
        elif "**" in pattern:
            raise InputError(f"Spark has no ** in a glob. Name the folder in place of {pattern}.")
        else:
            root, wanted = re.split(_WILD, uri)[0].rpartition("/")[0], uri
        nothing = InputError(f"No {patterns.format or 'data'} file matches {pattern}.")
        if not system.globStatus(self.at(wanted)[1]):
            raise nothing
        # Spark spreads its listing over the cluster where there are many folders.
        reader = self._session.own.read.format("binaryFile").option("recursiveFileLookup", True)
        index = reader.load(wanted)._jdf.queryExecution().analyzed().relation().location()
        uris = self._session.jvm.scala.Predef.genericWrapArray(index.inputFiles()).mkString(" ")
        found = sorted(re.sub("^file:/+", "file:/", unquote(each)) for each in uris.split())
        depth = uri.count("/")  # what is deeper was found in a folder
        chosen = [
            each for each in found if each.count("/") == depth or is_data(each, patterns.format)
        ]
        if not chosen:
            raise nothing
        state = index.allFiles().mkString()
        return _Match(root, wanted, chosen, len(found), index.sizeInBytes(), state)

    @contextmanager
    def replacing(self, uri: str) -> Iterator[str]:
        """A folder to write to, which takes the place of `uri` once the block has succeeded."""
        with translated():
            system, target = self.at(uri)
            exists = system.exists(target)
            if exists and system.getFileStatus(target).isDirectory():
                names = (each.getPath().getName() for each in system.listStatus(target))
                if other := next((n for n in names if not _WRITTEN_BY_SPARK.fullmatch(n)), None):
                    raise InputError(f"Cannot replace {uri}: it is a folder that holds {other}.")
            hidden = f"{target.getParent().toString()}/.{secrets.token_hex(6)}"
            partial, old = (self.at(f"{hidden}.{part}")[1] for part in ("partial", "old"))
            try:
                yield partial.toString()
                if exists and not system.rename(target, old):
                    raise InputError(f"Cannot replace {uri}: it cannot be renamed.")
                if not system.rename(partial, target):
                    if exists:
                        system.rename(old, target)
                    raise InputError(f"Cannot write {uri}: the new folder cannot be renamed.")
                system.delete(old, True)
            finally:
                system.delete(partial, True)


class _Stream(io.RawIOBase):
    """A file of the cluster, read from the driver."""

    def __init__(self, storage: Storage, uri: str) -> None:
        self._java: Any = None
        self._position = 0
        with translated():
            system, path = storage.at(uri)
            self._size = system.getFileStatus(path).getLen()
            self._java = system.open(path)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readinto(self, buffer: Any) -> int:
        if self._position >= self._size:
            return 0
        with translated():
            self._java.seek(self._position)
            data = self._java.readNBytes(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)

    def close(self) -> None:
        if self._java is not None and not self.closed:
            self._java.close()
        super().close()
