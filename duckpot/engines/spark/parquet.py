"""Describing Parquet files for Spark."""

from __future__ import annotations

import re
from typing import Any

from duckpot.compiler.spark_text import spark_files, spark_name, spark_numbered, spark_string
from duckpot.engines.spark.session import Session
from duckpot.engines.spark.storage import ClusterListing
from duckpot.errors import InputError
from duckpot.variables import type_of


def read_parquet(session: Session, listing: ClusterListing) -> tuple[Any, str]:
    """The files as a DataFrame and as Spark SQL. A column that some lack is missing there."""
    options = {"mergeSchema": "true", "recursiveFileLookup": "true"}
    frame = session.own.read.options(**options).parquet(*listing.globs)
    stored = {name.lower() for name in frame.columns}
    keys = {key: values for key, values in listing.partitions.items() if key.lower() not in stored}
    if not keys:
        return frame, spark_files("parquet", listing.globs, options)

    types = {key: "BIGINT" if type_of(each) == "BIGINT" else "STRING" for key, each in keys.items()}
    own = [spark_name(name) for name in frame.columns]

    def columns(values: dict[str, str]) -> list[str]:
        return own + [f"CAST({values[k]} AS {to}) AS {spark_name(k)}" for k, to in types.items()]

    # Any folders will do for this form, whatever types the session would guess for them.
    by_file = {
        key: f"array({', '.join('NULL' if v is None else spark_string(str(v)) for v in values)})"
        "[file_index]"
        for key, values in keys.items()
    }
    files = spark_numbered(spark_files("parquet", listing.globs, options), listing.paths)
    if "file_index" in stored:
        raise InputError(f"A column named file_index hides the folders named {min(keys)}=.")
    text = f"(SELECT {', '.join(columns(by_file))} FROM {files})"
    if len(keys) < len(listing.partitions) or not _is_regular(listing):
        return session.own.sql(text), text
    # Spark's own reading of the folders skips those that a condition rules out.
    reader = session.own.read.schema(frame.schema).option("basePath", listing.root)
    named = {key: f"NULLIF(NULLIF({spark_name(key)}, 'NULL'), '')" for key in keys}
    return reader.parquet(*listing.globs).selectExpr(*columns(named)), text


def _is_regular(listing: ClusterListing) -> bool:
    """Whether every file is in one folder for each key, and in no other."""
    folders = "".join(f"/{re.escape(key)}=[^/=]+" for key in listing.partitions)
    shape = re.compile(f"{re.escape(listing.root)}{folders}/[^/]+")
    return all(map(shape.fullmatch, listing.paths))
