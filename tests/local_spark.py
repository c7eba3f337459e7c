"""A Spark on this machine for tests: on the loopback address, with no UI, in temporary folders."""

import os
import sys
import tempfile
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from unittest import mock

import pytest

# A JVM that lives for two minutes gains nothing from its slower, optimising compiler.
QUICK_START = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"


@cache
def _home():
    """Links to Spark's installation, in which separate executors make their working folders."""
    installed = Path(pytest.importorskip("pyspark").__file__).parent
    home = tempfile.TemporaryDirectory()
    for part in ("bin", "jars", "python"):
        Path(home.name, part).symlink_to(installed / part)
    return home


@contextmanager
def started(master, settings=None):
    home = _home()
    from pyspark.sql import SparkSession

    environment = {
        "SPARK_LOCAL_IP": "127.0.0.1",
        "SPARK_HOME": home.name,
        "SPARK_SCALA_VERSION": "2.13",
        "PYSPARK_PYTHON": sys.executable,
    }
    with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, environment):
        options = {
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.host": "127.0.0.1",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.log.level": "OFF",
            "spark.driver.extraJavaOptions": QUICK_START,
            "spark.executor.extraJavaOptions": QUICK_START,
            "spark.local.dir": f"{folder}/scratch",
            "spark.sql.warehouse.dir": f"{folder}/warehouse",
            "spark.sql.shuffle.partitions": "2",
        }
        builder = SparkSession.builder.master(master).config(map=options | (settings or {}))
        with builder.getOrCreate() as session:
            yield session
