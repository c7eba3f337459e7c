"""One cold question, a product of three tables, a tiny expression, and the import."""

import subprocess
import sys
from pathlib import Path
from typing import Any

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa

import duckpot as dp
from benchmarks.data import events, generate, level
from benchmarks.harness import Settings, race


def same_tables(ours: Any, theirs: Any) -> bool:
    """Whether two tables, or two lists of tables, have the same cells."""
    if isinstance(ours, list):
        return all(same_tables(*pair) for pair in zip(ours, theirs, strict=True))
    ours, theirs = (pl.DataFrame(pa.table(each)) for each in (ours, theirs))
    *labels, pval = theirs.columns = ours.columns
    texts = pl.col(labels).cast(pl.String)
    ours, theirs = (each.with_columns(texts).sort(labels) for each in (ours, theirs))
    close = ours.shape == theirs.shape and np.allclose(ours[pval], theirs[pval], 1e-9, 0)
    return close and ours[labels].equals(theirs[labels])


def in_sql(con: Any, path: Path | str, asked: str, given: list[str], where: dict) -> pa.Table:
    """P(asked | given, where) as one would first write it."""
    names = ", ".join(f'"{name}"' for name in [*given, asked])
    window = "PARTITION BY " + ", ".join(f'"{name}"' for name in given) if given else ""
    tests = " AND ".join(f'"{name}" = {value!r}' for name, value in where.items()) or "true"
    return con.sql(
        f"SELECT {names}, count(*) / sum(count(*)) OVER ({window}) AS pval "
        f"FROM '{path}' WHERE {tests} GROUP BY {names}"
    ).to_arrow_table()


def scan(path: Path | str) -> pl.LazyFrame:
    return pl.scan_csv(path) if str(path).endswith(".csv") else pl.scan_parquet(path)


def in_polars(path: Path | str, asked: str, given: list[str], where: dict) -> pl.DataFrame:
    rows = scan(path).filter(**where) if where else scan(path)
    total = pl.col("pval").sum()
    share = pl.col("pval") / (total.over(given) if given else total)
    return rows.group_by([*given, asked]).len("pval").with_columns(share).collect()


def in_spyn(path: Path, asked: str, given: list[str]) -> pd.DataFrame:
    from spyn.ppi.pot import Pot

    names = [*given, asked]
    csv = path.suffix == ".csv"
    frame = pd.read_csv(path, usecols=names) if csv else pd.read_parquet(path, columns=names)
    return (Pot.from_points_to_count(frame) / given).tb[[*names, "pval"]].reset_index(drop=True)


def cold(title: str, path: Any, asked: str, given: list[str], more: dict, targets: dict) -> None:
    """One conditional on a new engine."""
    peers = {
        "the obvious SQL": lambda: in_sql(duckdb.connect(), path, asked, given, {}),
        "Polars": lambda: in_polars(path, asked, given, {}),
    }
    race(
        title,
        lambda: dp.connect().read(path).prob(asked, given).to_arrow(),
        peers | more,
        targets=targets,
        same=same_tables,
        repeats=9,
    )


def cold_parquet(settings: Settings) -> None:
    path, given = events(settings), ["country", "device"]
    spyn = {"spyn": lambda: in_spyn(path, "converted", given)}
    targets = {"the obvious SQL": 1.7, "Polars": 1, "spyn": 20}
    cold("1. P(converted | country, device), Parquet", path, "converted", given, spyn, targets)


def cold_csv(settings: Settings) -> None:
    path, given = events(settings, "csv"), ["country", "device"]

    def bare() -> pl.DataFrame:
        query = f"SELECT country, device, converted, count(*) AS pval FROM '{path}' GROUP BY ALL"
        counts = pl.from_arrow(duckdb.connect().sql(query).to_arrow_table())
        return counts.with_columns(pl.col("pval") / pl.col("pval").sum().over(given))

    more = {"a bare GROUP BY": bare, "spyn": lambda: in_spyn(path, "converted", given)}
    cold("2. The same from CSV", path, "converted", given, more, {"a bare GROUP BY": 1 / 1.15})


def chain(settings: Settings) -> dict[str, Path]:
    """The tables ab, bc and cd, with 1M sparse rows each."""
    rows, paths = settings.rows(1_000_000), {}
    for x, y in ["ab", "bc", "cd"]:
        columns = {name: level(x + y + name, rows // 50) for name in (x, y)}
        columns["pval"] = f"1 + {level(x + y, 9)}"
        paths[x + y] = generate(settings, f"{x}{y}.parquet", rows, columns)
    return paths


def three_tables(settings: Settings) -> None:
    paths = chain(settings)
    join = (
        "SELECT a, sum(ab.pval::DOUBLE * bc.pval * cd.pval) FROM '{ab}' ab "
        "JOIN '{bc}' bc USING (b) JOIN '{cd}' cd USING (c) GROUP BY a"
    ).format(**paths)
    by_hand = (
        "WITH c AS (SELECT c, sum(pval::DOUBLE) p FROM '{cd}' GROUP BY c), "
        "b AS (SELECT b, sum(pval * p) p FROM '{bc}' JOIN c USING (c) GROUP BY b) "
        "SELECT a, sum(pval * p) FROM '{ab}' JOIN b USING (b) GROUP BY a"
    ).format(**paths)

    def ours(*order: str) -> pa.Table:
        engine = dp.connect()
        first, second, third = (engine.read(paths[name]) for name in order)
        return (first * second * third)["a"].to_arrow()

    peers = {
        "one SQL join": lambda: duckdb.connect().sql(join).to_arrow_table(),
        "SQL ordered by hand": lambda: duckdb.connect().sql(by_hand).to_arrow_table(),
        "duckpot, ab * cd * bc": lambda: ours("ab", "cd", "bc"),
    }
    title = '5. (ab * bc * cd)["a"], 1M sparse rows each'
    race(
        title,
        lambda: ours("ab", "bc", "cd"),
        peers,
        targets={"one SQL join": 200},
        same=same_tables,
    )


def tiny(settings: Settings) -> None:
    from spyn.ppi.pot import Pot

    def soft_evidence(pot: Any) -> list[float]:
        ab = pot({"A": [0, 0, 1, 1], "B": [0, 1, 0, 1], "pval": [0.1, 0.2, 0.25, 0.45]})
        return list((ab * pot({"A": [0, 1], "pval": [0.2, 0.8]})).normalize([])["B"].values)

    def hundred(pot: Any) -> list[float]:
        return [soft_evidence(pot) for _ in range(100)][-1]

    title = "7. The tutorial's soft evidence, built and computed 100 times"
    peers = {"spyn": lambda: hundred(Pot)}
    race(title, lambda: hundred(dp.Pot), peers, targets={"spyn": 2}, repeats=9)


def importing(settings: Settings) -> None:
    def python(modules: str) -> int:
        return subprocess.run([sys.executable, "-c", f"import {modules}"], check=True).returncode

    peers = {"its dependencies": lambda: python("duckdb, pyarrow, sqlglot")}
    targets = {"its dependencies": 1 / 1.3}
    race("15. import duckpot", lambda: python("duckpot"), peers, targets=targets, repeats=15)


WORKLOADS = {"1": cold_parquet, "2": cold_csv, "5": three_tables, "7": tiny, "15": importing}
