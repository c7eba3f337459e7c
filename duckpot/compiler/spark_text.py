"""Names, constants, files and errors as Spark SQL, and how a statement names a table on Spark."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence

from duckpot.errors import DuckpotError, EngineError
from duckpot.sqltext import literal, signal

RELATION = "spark_relation"
_URI = re.compile(r"\w[\w+.-]+:/")
_ON_SPARK = re.compile(rf"{RELATION}\('duckpot_|read_csv\(\['{_URI.pattern}")


def spark_relation(view: str, text: str | None = None) -> str:
    """What the compiler puts after FROM for a table on Spark.

    The engine reads it as its own `view`. A standalone statement has `text`, which is Spark SQL
    and stays as it is.
    """
    return f"{RELATION}({literal(view)}, {literal(text or view)})"


def reads_spark(sql: str) -> bool:
    """Whether a statement names a table on Spark, or CSV files by their URIs."""
    return _ON_SPARK.search(sql) is not None


def is_uri(path: str) -> bool:
    """Whether a path names its file system."""
    return _URI.match(path) is not None


def spark_string(text: str) -> str:
    """Text as a Spark constant. Spark reads backslashes as escapes, and fills in `${name}`."""
    escaped = re.sub(r"['\\]", r"\\\g<0>", text)
    return "'" + re.sub(r"[\0-\x1f]|\$(?=\{)", lambda c: f"\\u{ord(c[0]):04x}", escaped) + "'"


def spark_name(name: str) -> str:
    """A name as a Spark identifier."""
    return "`" + name.replace("`", "``") + "`"


def spark_glob(path: str) -> str:
    """The Hadoop glob that matches only this path."""
    return re.sub(r"[*?\[\]{}\\,]", r"\\\g<0>", path)


def spark_files(file_format: str, globs: Sequence[str], options: dict[str, str]) -> str:
    """The files that match Hadoop globs, as what can follow FROM in Spark SQL."""
    folder = os.path.commonprefix(globs).rpartition("/")[0] + "/"
    rests = ",".join(each.removeprefix(folder) for each in globs)
    if "/" in rests:  # Hadoop then takes off one layer of escapes first
        rests = re.sub(r"\\.", r"\\\\\g<0>", rests)
    pattern = globs[0] if len(globs) == 1 else f"{folder}{{{rests}}}"
    given = ", ".join(f"{spark_string(key)} = {spark_string(to)}" for key, to in options.items())
    return f"{file_format}.{spark_name(pattern)}" + (given and f" WITH ({given})")


def spark_numbered(files: str, paths: Sequence[str]) -> str:
    """The same with a last column `file_index`, the place in `paths` of each row's file."""
    plain = (spark_string(path.removeprefix("file:")) for path in paths)
    places = ", ".join(f"({path}, {place})" for place, path in enumerate(plain))
    uri = "url_decode(replace(files._metadata.file_path, '+', '%2B'))"
    unknown = raising(EngineError, "A file was added while its folder was read. Ask again.")
    return (
        f"(SELECT files.*, COALESCE(places.place, {unknown}) AS file_index FROM {files} AS files "
        f"LEFT JOIN VALUES {places} AS places(path, place) "
        f"ON places.path = regexp_replace({uri}, '^file:/+', '/'))"
    )


def raising(kind: type[DuckpotError], message: str) -> str:
    """An expression that raises `kind`."""
    return f"raise_error({spark_string(signal(kind, message))})"
