"""Files as the cluster sees them, through Hadoop's file systems: listing, reading, replacing."""

from __future__ import annotations

import glob
import io
import os
import re
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import IO, Any
from urllib.parse import unquote

from duckpot.compiler.dialects import is_uri, spark_glob
from duckpot.engines.files import File, Listing, Patterns, is_data
from duckpot.engines.spark.failures import translated
from duckpot.engines.spark.session import Session
from duckpot.errors import InputError

_BLOCK = 1 << 16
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
        roots, globs, paths, seen = [], [], [], 0
        size = stamp = 0
        with translated():
            for pattern in patterns.given:
                root, hadoop_glob, is_file = self._locate(pattern, patterns.folder)
                index = self._index(hadoop_glob, pattern)
                arrays = self._session.jvm.scala.Predef
                uris = arrays.genericWrapArray(index.inputFiles()).mkString("\n").split()
                found = sorted(re.sub("^file:/+", "file:/", unquote(uri)) for uri in uris)
                depth = hadoop_glob.count("/")  # what is deeper was found in a folder
                chosen = [
                    path
                    for path in found
                    if is_file or path.count("/") == depth or is_data(path, patterns.format)
                ]
                if not chosen:
                    raise InputError(f"No {patterns.format or 'data'} file matches {pattern}.")
                roots.append(root.split("/"))
                globs.append(hadoop_glob)
                paths += chosen
                seen += len(found)
                size += index.sizeInBytes()
                stamp = hash((stamp, index.allFiles().mkString()))
        files = tuple(File(path, 0, 0, 0, 0) for path in dict.fromkeys(paths))
        if len(files) < seen:
            globs = [spark_glob(file.path) for file in files]
        root = "/".join(os.path.commonprefix(roots))
        return ClusterListing(root, files, tuple(globs), size, stamp, self)

    def _locate(self, pattern: str, folder: str) -> tuple[str, str, bool]:
        """The folder that a pattern starts from, its Hadoop glob, and whether it is one file."""
        local = os.path.abspath(os.path.join(folder, os.path.expanduser(pattern)))
        system, path = self.at(pattern if is_uri(pattern) else f"file:{local}")
        uri = path.toString()
        if system.exists(path):
            is_file = system.getFileStatus(path).isFile()
            return uri.rpartition("/")[0] if is_file else uri, spark_glob(uri), is_file
        if not glob.has_magic(pattern) and "{" not in pattern:
            raise InputError(f"There is no file or folder {pattern} (looked for {uri}).")
        if "**" in uri:
            raise InputError(f"Spark has no ** in a glob. Name the folder in place of {pattern}.")
        return re.split(r"[*?\[{]", uri)[0].rpartition("/")[0], uri, False

    def _index(self, hadoop_glob: str, pattern: str) -> Any:
        """Spark's listing, which it spreads over the cluster where there are many folders."""
        reader = self._session.own.read.format("binaryFile").option("recursiveFileLookup", True)
        try:
            with translated():
                frame = reader.load(hadoop_glob)
        except InputError as error:
            missing = "PATH_NOT_FOUND" in str(error)
            raise InputError(f"No file matches {pattern}.") if missing else error from None
        return frame._jdf.queryExecution().analyzed().relation().location()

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
