"""Many questions on one file, and a result larger than memory."""

import itertools
import random
import subprocess
import sys
import time
from pathlib import Path
from typing import Any

import duckdb
import polars as pl

import duckpot as dp
from benchmarks.algebra import in_polars, in_sql, same_tables, scan
from benchmarks.data import events
from benchmarks.harness import Settings, race, verdict

SMALL = ["country", "device", "channel", "plan", "age", "converted", "hour", "dow"]
EVIDENCE = {"country": "country_1", "device": "phone", "plan": "pro", "converted": 1, "dow": 3}


def drill_down(title: str, path: Any, names: list[str], evidence: dict, targets: dict) -> None:
    """30 different questions, asked one at a time, cold at the first."""
    rng, questions = random.Random(3), []
    while len(questions) < 30:
        asked, *given = rng.sample(names, rng.choice([2, 2, 3]))
        free = [name for name in evidence if name in names and name not in (asked, *given)]
        where = {
            name: evidence[name] for name in rng.sample(free, min(len(free), rng.randrange(2)))
        }
        if (asked, given, where) not in questions:
            questions.append((asked, given, where))

    def ours() -> list:
        data = dp.connect().read(path)
        return [data.prob(*question).to_arrow() for question in questions]

    def sql() -> list:
        con = duckdb.connect()
        return [in_sql(con, path, *question) for question in questions]

    peers = {"DuckDB": sql, "Polars": lambda: [in_polars(path, *each) for each in questions]}
    race(title, ours, peers, targets=targets, same=same_tables)


def drill_downs(settings: Settings) -> None:
    title = "3. Drill-down, 30 questions on 6 variables"
    other = ["country", "device", "hour", "dow", "plan", "converted"]
    drill_down(f"{title}, Parquet", events(settings), SMALL[:6], EVIDENCE, {"best": 5})
    drill_down(f"{title} with hour and dow", events(settings), other, EVIDENCE, {"best": 5})
    drill_down(f"{title}, CSV", events(settings, "csv"), SMALL[:6], EVIDENCE, {"best": 3})


def pair_tables(title: str, path: Any, names: list[str], targets: dict) -> None:
    """Every pair table of these variables."""
    pairs = list(itertools.combinations(names, 2))

    def ours() -> list:
        data = dp.connect().read(path)
        return [pot.to_arrow() for pot in dp.collect(data[pair] for pair in pairs)]

    def grouping_sets() -> list:
        columns = ", ".join(f'"{name}"' for name in names)
        sets = ", ".join(f'("{x}", "{y}")' for x, y in pairs)
        counts = f"SELECT {columns}, count(*) n, grouping({columns}) absent FROM '{path}'"
        query = f"{counts} GROUP BY GROUPING SETS ({sets})"
        rows = pl.from_arrow(duckdb.connect().sql(query).to_arrow_table())
        absent = [sum(2**i for i, n in enumerate(names[::-1]) if n not in pair) for pair in pairs]
        return [rows.filter(absent=a).select(*p, "n") for a, p in zip(absent, pairs, strict=True)]

    peers = {
        "GROUPING SETS": grouping_sets,
        "Polars": lambda: pl.collect_all([scan(path).group_by(pair).len() for pair in pairs]),
    }
    race(title, ours, peers, targets=targets, same=same_tables)


def pairs(settings: Settings) -> None:
    pair_tables("4. All 28 pair tables of 8 variables", events(settings), SMALL, {"best": 2})


_PROGRAMS = {
    "duckpot": """
import duckpot as dp
dp.connect(memory_limit="300MB").read(source).prob("item", "user_id").to_parquet(target)
""",
    "Polars": """
import polars as pl
counts = pl.scan_parquet(source).group_by("user_id", "item").len("pval")
counts.with_columns(pl.col("pval") / pl.col("pval").sum().over("user_id")).sink_parquet(target)
""",
}
# The process reports its own high-water mark: getrusage would include its parent's at the fork.
_PEAK = "print([line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line][0])"


def _alone(name: str, source: Path, target: Path) -> tuple[float, float]:
    """The seconds and the peak megabytes of a whole process."""
    program = f"source, target = {str(source)!r}, {str(target)!r}\n{_PROGRAMS[name]}{_PEAK}"
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", program], check=True, stdout=subprocess.PIPE)
    return time.perf_counter() - start, int(done.stdout) * 1024 / 1e6


def out_of_core(settings: Settings) -> None:
    print("\n6. P(item | user_id) to Parquet with memory_limit='300MB': peak of the whole process")
    if sys.platform != "linux":
        print("  skipped: the peak is read from /proc")
        return
    ours, theirs = settings.folder / "ours.parquet", settings.folder / "theirs.parquet"
    line = "  {:<24}{:>12,.1f} s  {:>8,.0f} MB".format
    seconds, peak = _alone("duckpot", events(settings), ours)
    print(line("duckpot", seconds, peak) + verdict(peak <= 550, "550 MB"))
    print(line("Polars", *_alone("Polars", events(settings), theirs)))
    digest = "SELECT count(*), sum(hash(user_id, item, round(pval, 9))::HUGEINT) FROM '{}'"
    if len({duckdb.sql(digest.format(path)).fetchall()[0] for path in (ours, theirs)}) > 1:
        raise SystemExit("6: the result of Polars differs from duckpot's")
    longer, peak = _alone("duckpot", events(settings, rows=200_000_000), ours)
    growth = f"   {longer / seconds:.1f} times as long" + verdict(longer <= 15 * seconds, "15")
    print(line("duckpot, 10x the rows", longer, peak) + verdict(peak <= 550, "550 MB") + growth)
    ours.unlink()
    theirs.unlink()


WORKLOADS = {"3": drill_downs, "4": pairs, "6": out_of_core}
