"""Spark's exceptions as duckpot errors, without their Java stack traces."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JError, Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.logger import PySparkLogger

from duckpot import errors, sqltext

STOPPED = "The Spark session has stopped. Start another, and pass it to dp.connect()."
_TOO_LARGE = re.compile(r"maxResultSize|OutOfMemory|No space left|UNABLE_TO_ACQUIRE_MEMORY")
_BY_INPUT = re.compile(
    r"\[(?:PATH_NOT_FOUND|FAILED_READ_FILE|CANNOT_READ_FILE|CANNOT_MERGE|UNABLE_TO_INFER|MALFORMED"
    r"|PARQUET_|CAST_|CONFLICTING_|TABLE_OR_VIEW_|DIVIDE_BY|REMAINDER_BY)|FileSystem|Permission"
)


@contextmanager
def translated() -> Iterator[None]:
    """Turn Spark's exceptions into ours."""

    def unlogged(record: logging.LogRecord) -> bool:
        return False

    logger = PySparkLogger.getLogger("SQLQueryContextLogger")  # it prints errors with their stacks
    logger.addFilter(unlogged)
    try:
        yield
    except (PySparkException, Py4JError, ConnectionError) as error:
        raise _explained(_messages(error)) from None
    finally:
        logger.removeFilter(unlogged)


def _messages(error: BaseException) -> list[str]:
    """What the error and each of its causes say, the deepest last."""
    cause = error.java_exception if isinstance(error, Py4JJavaError) else None
    cause = cause or getattr(error, "_origin", None)
    found = []
    while cause is not None:
        found.append(cause.getMessage() or cause.toString())
        cause = cause.getCause()
    return found or [str(error)]


def _explained(messages: list[str]) -> errors.DuckpotError:
    deepest, whole = messages[-1], "\n".join(messages)
    # Other errors can quote the statement, and with it messages that were never raised.
    if deepest.startswith("[USER_RAISED_EXCEPTION]") and (raised := sqltext.raised(deepest)):
        return raised
    if "ARITHMETIC_OVERFLOW] long" in whole:
        return errors.UndefinedError(errors.COUNT_OVERFLOW)
    if re.search("stopped SparkContext|SparkContext (was|has been) shut", whole):
        return errors.EngineError(STOPPED)
    lines = (re.split(r" SQLSTATE: |\n", each.strip())[0] for each in messages)
    cause = " ".join(dict.fromkeys(each for each in lines if not each.startswith("Job aborted")))
    cause = f"Spark: {cause or deepest.splitlines()[0]:.600}"
    if _TOO_LARGE.search(whole):
        return errors.TooLargeError(
            f"{cause} Ask for less, or leave the result in the cluster with to_table()."
        )
    return errors.InputError(cause) if _BY_INPUT.search(cause) else errors.EngineError(cause)
