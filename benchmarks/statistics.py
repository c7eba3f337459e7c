"""A posterior on a fine grid, and associations between many variables."""

import itertools

import duckdb
import numpy as np
import pyarrow.parquet as pq
from scipy import stats

import duckpot as dp
from benchmarks.data import generate, level
from benchmarks.harness import Settings, race


def grid_posterior(settings: Settings) -> None:
    points = settings.rows(1_000_000)
    for k, n in [(6, 9), (6000, 9000)]:

        def ours(k: int = k, n: int = n) -> float:
            prior = dp.bayes.grid("p", 0, 1, points)
            return prior.assimilate(dp.bayes.binomial(prior, "p", k, n)).mean("p")

        def arrays(k: int = k, n: int = n) -> float:
            grid = np.linspace(0, 1, points)
            posterior = stats.binom.pmf(k, n, grid) * np.full(points, 1 / points)
            return float(grid @ posterior / posterior.sum())

        title = f"8. Posterior mean on {points:,} points, {k:,} successes in {n:,}"
        race(title, ours, {"scipy": arrays}, targets={"scipy": 2}, repeats=9)


def bits(counts: np.ndarray) -> float:
    """The mutual information of a dense table on two variables."""
    margins = stats.entropy(counts.sum(0), base=2) + stats.entropy(counts.sum(1), base=2)
    return float(margins - stats.entropy(counts.ravel(), base=2))


def associations(settings: Settings) -> None:
    sizes = {f"v{i}": 2 + i % 4 for i in range(40)}
    columns = {
        name: f"least({level(name, size)}, {level(f'shared{i % 7}', size)})"
        for i, (name, size) in enumerate(sizes.items())
    }
    rows = settings.rows(1_000_000)
    path = generate(settings, "forty.parquet", rows, columns)
    pairs = list(itertools.combinations(sizes, 2))
    engines = []

    def ours() -> dict:
        engines[:] = [dp.connect()]
        ranked = dp.stats.associations(engines[0].read(path)).to_pylist()
        return {(row["x"], row["y"]): 1 + row["mutual_information"] for row in ranked}

    def sql() -> dict:
        con, found = duckdb.connect(), {}
        for x, y in pairs:
            cells = con.sql(f"SELECT {x}, {y}, count(*) FROM '{path}' GROUP BY ALL").fetchall()
            counts = np.zeros((sizes[x], sizes[y]))
            for i, j, count in cells:
                counts[i, j] = count
            found[x, y] = 1 + bits(counts)
        return found

    def arrays() -> dict:
        table = pq.read_table(path)
        codes = {name: table[name].to_numpy().astype(np.uint8) for name in sizes}
        tables = (np.bincount(codes[x] * 5 + codes[y], minlength=25) for x, y in pairs)
        return {pair: 1 + bits(t.reshape(5, 5)) for pair, t in zip(pairs, tables, strict=True)}

    title = f"Associations of 40 variables in {rows:,} rows"
    race(
        title, ours, {"DuckDB, pair by pair": sql, "numpy, in memory": arrays}, repeats=3, budget=5
    )
    print(f"  duckpot made {engines[0].scans} scans for {len(pairs)} pairs")


WORKLOADS = {"8": grid_posterior, "associations": associations}
