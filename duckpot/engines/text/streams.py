"""A file as text: through its compression and its encoding, whole or at one end."""

from __future__ import annotations

import codecs
import io
import lzma
import os
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import IO, NamedTuple, TextIO

import pyarrow as pa

from duckpot.engines.files import Listing
from duckpot.errors import InputError

LONGEST_LINE = 2_000_000  # DuckDB's limit for a CSV row
_WINDOW = 1 << 16  # how much of each end of a file is looked at, unless its lines are long
_HEAD_LINES = 20
_COMPRESSIONS = {
    ".gz": "gzip", ".gzip": "gzip", ".zst": "zstd", ".zstd": "zstd",
    ".bz2": "bz2", ".lz4": "lz4", ".xz": "xz", ".zip": "zip",
}  # fmt: skip
_USUAL_COMPRESSION_RATIO = 5


class Head(NamedTuple):
    """The first whole lines of a file."""

    text: str
    complete: bool  # they are all of it


class TextFile(NamedTuple):
    """A file of text, perhaps compressed."""

    path: str
    name: str  # how messages name it
    encoding: str = "utf-8"
    listing: Listing = Listing("", ())  # which knows how to open it

    @property
    def compression(self) -> str:
        """What the extension says, or "none"."""
        return _COMPRESSIONS.get(os.path.splitext(self.path)[1].lower(), "none")

    @property
    def native(self) -> bool:
        """Whether a database can read the file as it is."""
        return self.encoding.startswith("utf-8") and self.compression in ("none", "gzip", "zstd")

    def head(self, longest: int = LONGEST_LINE) -> Head:
        """The start of the file. A first line of more than `longest` characters is an error."""
        with self.open() as stream:
            text = stream.read(_WINDOW)
            while text.count("\n") + text.count("\r") < _HEAD_LINES and len(text) <= longest:
                more = stream.read(len(text))
                if not more:
                    break
                text += more
            complete = not stream.read(1)
        if "\0" in text[:4]:
            raise self._not_text("it starts with NUL bytes")
        end = len(text) if complete else max(text.rfind("\n"), text.rfind("\r")) + 1
        if not end and not complete:
            raise InputError(f"Line 1 of {self.name} is longer than {longest:,} characters.")
        return Head(text[:end].removeprefix("\ufeff"), complete)

    def tail(self) -> str:
        """The last whole lines of a UTF-8 file. A compressed one has to be read through."""
        with self._bytes() as stream:
            if self.compression == "none":
                stream.seek(max(0, stream.seek(0, os.SEEK_END) - _WINDOW))
            last = b""
            while block := stream.read(1 << 20):
                last = (last + block[-_WINDOW:])[-_WINDOW:]
        lines = last.splitlines(keepends=True)[len(last) == _WINDOW :]
        return b"".join(lines).decode(errors="replace")  # the scan reports what is not UTF-8

    def starts_with_mark(self) -> bool:
        """Whether the file starts with UTF-8's byte-order mark."""
        with self._bytes() as stream:
            return stream.read(len(codecs.BOM_UTF8)) == codecs.BOM_UTF8

    def estimate(self, head: Head) -> float:
        """About how many lines the file has."""
        lines = max(head.text.count("\n"), head.text.count("\r"), 1)
        if head.complete:
            return lines
        ratio = 1 if self.compression == "none" else _USUAL_COMPRESSION_RATIO
        with self.listing.open(self.path) as stream:
            size = stream.seek(0, os.SEEK_END)
        return lines * max(1.0, size * ratio / max(1, len(head.text)))

    @contextmanager
    def open(self) -> Iterator[TextIO]:
        """The text, with its line ends as they are and no byte-order mark."""
        encoding = "utf-8-sig" if self.encoding == "utf-8" else self.encoding
        with self._bytes() as stream:
            try:
                yield io.TextIOWrapper(stream, encoding=encoding, newline="")
            except UnicodeDecodeError as error:
                near = error.object[max(0, error.start - 15) : error.end + 15]
                raise self._not_text(f"see the bytes {near!r}") from None
            except UnicodeError as error:
                raise self._not_text(str(error)) from None

    def _not_text(self, evidence: str) -> InputError:
        return InputError(
            f"{self.name} is not {self.encoding.upper()} text ({evidence}). If it is CSV in "
            "another encoding, name that, such as encoding='cp1252' or encoding='utf-16'."
        )

    @contextmanager
    def _bytes(self) -> Iterator[IO[bytes]]:
        try:
            with ExitStack() as stack:
                stream: IO[bytes] = stack.enter_context(self.listing.open(self.path))
                if self.compression == "xz":
                    stream = stack.enter_context(lzma.open(stream))
                elif self.compression == "zip":
                    archive = stack.enter_context(zipfile.ZipFile(stream))
                    stream = stack.enter_context(archive.open(self._member(archive)))
                elif self.compression != "none":
                    stream = stack.enter_context(pa.CompressedInputStream(stream, self.compression))
                yield stream
        except (OSError, EOFError, lzma.LZMAError, zipfile.BadZipFile, zlib.error) as error:
            reason = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot read {self.name}: {str(reason).rstrip('.')}.") from None

    def _member(self, archive: zipfile.ZipFile) -> zipfile.ZipInfo:
        members = [
            each
            for each in archive.infolist()
            if not each.is_dir() and not each.filename.startswith("__MACOSX/")
        ]
        if len(members) != 1 or members[0].flag_bits & 1:
            raise InputError(
                f"{self.name} must hold one file, without a password. Unpack it first."
            )
        return members[0]


def text_files(listing: Listing, label: str, encoding: str = "utf-8") -> list[TextFile]:
    """The files of a listing. One that stands alone goes by the name that the user gave."""
    alone = len(listing.files) == 1 and os.path.basename(label) == os.path.basename(
        listing.paths[0]
    )
    return [TextFile(path, label if alone else path, encoding, listing) for path in listing.paths]
