"""duckpot on a local Spark: beside hand-ordered Spark SQL, and its growth beside DuckDB's."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import duckpot as dp
from benchmarks.algebra import chain, same_tables
from benchmarks.data import events
from benchmarks.harness import Settings, race
from duckpot.errors import import_extra

CONDITIONAL = """
SELECT country, device, converted,
       count(*) / sum(count(*)) OVER (PARTITION BY country, device) AS pval
FROM parquet.`{}` GROUP BY country, device, converted
"""
CHAIN = """
WITH c AS (SELECT c, sum(double(pval)) AS p FROM parquet.`{cd}` GROUP BY c),
     b AS (SELECT b, sum(pval * p) AS p FROM parquet.`{bc}` JOIN c USING (c) GROUP BY b)
SELECT a, sum(pval * p) AS pval FROM parquet.`{ab}` JOIN b USING (b) GROUP BY a
"""
PEER = "hand-ordered Spark SQL"


@contextmanager
def local_spark() -> Iterator[Any]:
    """Spark on every core of this machine, with its default settings for SQL."""
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    with tempfile.TemporaryDirectory() as folder:
        options = {
            "spark.driver.bindAddress": "127.0.0.1",
            "spark.driver.host": "127.0.0.1",
            "spark.driver.memory": "4g",
            "spark.ui.enabled": "false",
            "spark.ui.showConsoleProgress": "false",
            "spark.log.level": "ERROR",
            "spark.local.dir": f"{folder}/scratch",
            "spark.sql.warehouse.dir": f"{folder}/warehouse",
            # Spark does not count the bytes of vectored reads.
            "spark.hadoop.parquet.hadoop.vectored.io.enabled": "false",
        }
        builder = import_extra("pyspark.sql", "spark").SparkSession.builder
        with builder.master("local[*]").config(map=options).getOrCreate() as spark:
            yield spark


def conditional(engine: dp.Engine, path: Path) -> Any:
    return engine.read(path).prob("converted", ["country", "device"]).to_arrow()


def against_sql(settings: Settings) -> None:
    path, paths = events(settings), chain(settings)

    def product(engine: dp.Engine) -> Any:
        ab, bc, cd = map(engine.read, paths.values())
        return (ab * bc * cd)["a"].to_arrow()

    def compare(title: str, ask: Callable[[dp.Engine], Any], by_hand: str) -> None:
        def ours() -> Any:
            with dp.connect(spark) as engine:
                return ask(engine)

        def theirs() -> Any:
            return spark.sql(by_hand).toArrow()

        for warm_up in (ours, theirs) * 2:  # the JVM compiles as it goes
            warm_up()
        targets = {PEER: 1 / 1.3}
        race(title, ours, {PEER: theirs}, targets=targets, same=same_tables, repeats=9, budget=90)

    with local_spark() as spark:
        title = "14. P(converted | country, device) on Spark"
        compare(title, lambda engine: conditional(engine, path), CONDITIONAL.format(path))
        compare('14. (ab * bc * cd)["a"] on Spark', product, CHAIN.format(**paths))


def work_done(spark: Any) -> list[float]:
    """The executors' CPU seconds, and the bytes scanned and shuffled, of all the jobs so far."""
    context, tracker = spark.sparkContext._jsc.sc(), spark.sparkContext.statusTracker()
    context.listenerBus().waitUntilEmpty()
    jobs = map(tracker.getJobInfo, tracker.getJobIdsForGroup())
    numbers = {number for job in jobs for number in job.stageIds}
    stages = [context.statusStore().lastStageAttempt(number) for number in numbers]
    return [
        sum(stage.executorCpuTime() for stage in stages) / 1e9,
        sum(stage.inputBytes() for stage in stages),
        sum(stage.shuffleWriteBytes() for stage in stages),
    ]


def growth(settings: Settings) -> None:
    def wide(engine: dp.Engine, path: Path) -> None:
        target = Path(folder, "spark" if engine.connection is spark else "duckdb")
        pot = engine.read(path).prob("item", "user_id")
        pot.to_parquet(target.as_uri() if engine.connection is spark else target)

    questions = {
        "P(converted | country, device)": (conditional, [5_000_000, 20_000_000, 40_000_000]),
        "P(item | user_id), to Parquet": (wide, [1_250_000, 5_000_000, 20_000_000]),
    }
    with local_spark() as spark, tempfile.TemporaryDirectory() as folder:
        for title, (ask, sizes) in questions.items():
            paths = {settings.rows(rows): events(settings, rows=rows) for rows in sizes}
            print(f"\n{title}")
            print(f"{'rows':>14}{'DuckDB CPU s':>14}{'Spark CPU s':>14}", end="")
            print(f"{'scanned MB':>14}{'shuffled MB':>14}")
            with dp.connect(spark) as engine:
                ask(engine, paths[min(paths)])  # the JVM compiles as it goes
                for rows, path in paths.items():
                    start = time.process_time()
                    with dp.connect() as local:
                        ask(local, path)
                    alone, before = time.process_time() - start, work_done(spark)
                    ask(engine, path)
                    pairs = zip(work_done(spark), before, strict=True)
                    cpu, scanned, shuffled = (now - then for now, then in pairs)
                    print(f"{rows:>14,}{alone:>14.2f}{cpu:>14.2f}", end="")
                    print(f"{scanned / 1e6:>14.2f}{shuffled / 1e6:>14.3f}", flush=True)


WORKLOADS = {"14": against_sql, "spark-growth": growth}
