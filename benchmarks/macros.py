"""Each SQL macro beside the SQL that one would write by hand for the same result.

The hand-written SQL sums duplicate rows, as the macros do, but checks nothing. The product is also
timed against a bare join, which is right only for tables that are known to have no duplicates.
"""

from functools import partial

import duckdb
import numpy as np
import pyarrow as pa

import duckpot as dp
from benchmarks.data import EVENTS, events, generate, level
from benchmarks.harness import Settings, race

ONE_TABLE, TWO_TABLES = 1.2, 2.0  # the most that a macro may take, over the time by hand

SUMMED = """
    WITH a AS MATERIALIZED (
             SELECT item, country, sum(pval)::BIGINT AS pval FROM cells GROUP BY ALL),
         b AS (SELECT item, sum(pval)::BIGINT AS pval FROM items GROUP BY ALL)"""
INLINED = SUMMED.replace("MATERIALIZED", "")
PAIRS = "WITH c AS MATERIALIZED (SELECT country, device, count(*) AS n FROM events GROUP BY ALL)"
STACKED = """
    SELECT item, country, sum(pval)::BIGINT AS pval
    FROM (FROM cells UNION ALL {}) GROUP BY ALL"""

BY_HAND = {
    "pot_count('events', ['country', 'device'])": (
        "SELECT country, device, count(*) FROM events GROUP BY ALL"
    ),
    "pot_prob('events', 'device', given := 'country')": (
        f"{PAIRS} SELECT country, device, n / sum(n) OVER (PARTITION BY country) FROM c"
    ),
    "pot_count($csv, ['country', 'device'])": (
        "SELECT country, device, count(*) FROM read_csv($csv) GROUP BY ALL"
    ),
    "pot_project('weighted', ['country', 'device'])": (
        "SELECT country, device, sum(pval)::BIGINT FROM weighted GROUP BY ALL"
    ),
    "pot_slice('weighted', {device: 'tv'})": (
        "SELECT country, hour, sum(pval)::BIGINT FROM weighted WHERE device = 'tv' GROUP BY ALL"
    ),
    "pot_max('cells', 'country')": f"{INLINED} SELECT country, max(pval) FROM a GROUP BY ALL",
    "pot_top('cells', 10)": f"{INLINED} FROM a ORDER BY pval DESC, item, country LIMIT 10",
    "pot_normalize('cells', given := 'country')": (
        f"{SUMMED} SELECT item, country, pval / sum(pval) OVER (PARTITION BY country) FROM a"
    ),
    "pot_smooth('cells')": STACKED.format(
        "SELECT *, 1 FROM (SELECT DISTINCT item FROM cells), (SELECT DISTINCT country FROM cells)"
    ),
    "pot_mean('weighted', 'hour', given := 'country')": (
        "SELECT country, sum(hour * pval) / sum(pval) FROM weighted GROUP BY ALL"
    ),
    "pot_quantile('weighted', 'hour', 0.3)": """
        WITH c AS MATERIALIZED (SELECT hour, sum(pval) AS n FROM weighted GROUP BY ALL)
        SELECT min(hour) FROM (
            FROM c QUALIFY sum(n) OVER (ORDER BY hour) >= 0.3 * sum(n) OVER ())""",
    "pot_entropy('events', ['country', 'device'])": (
        f"{PAIRS} SELECT log2(sum(n)) - sum(n * log2(n)) / sum(n) FROM c"
    ),
    "pot_mutual_information('events', 'country', 'device')": f"""{PAIRS}
        SELECT sum(n * bits) / sum(n) FROM (
            SELECT n, log2(n * sum(n) OVER () / sum(n) OVER (PARTITION BY country)
                           / sum(n) OVER (PARTITION BY device)) AS bits FROM c)""",
    "pot_grid('p', 0, 1, $points)": "SELECT range / ($points - 1), 1 / $points FROM range($points)",
    "pot_binomial_update('grid', 'p', 6, 9)": """
        WITH u AS MATERIALIZED (
            SELECT p, sum(pval) * p ** 6 * (1 - p) ** 3 AS w FROM grid GROUP BY p)
        SELECT p, w / (SELECT sum(w) FROM u) FROM u""",
}

JOINS_BY_HAND = {
    "pot_product('cells', 'items')": (
        f"{INLINED} SELECT item, country, a.pval::DOUBLE * b.pval FROM a JOIN b USING (item)"
    ),
    "pot_divide('cells', 'items')": (
        f"{INLINED} SELECT item, country, a.pval / b.pval FROM a JOIN b USING (item)"
    ),
    "pot_assimilate('cells', 'items')": f"""{INLINED},
        u AS MATERIALIZED (
            SELECT item, country, a.pval::DOUBLE * b.pval AS w FROM a JOIN b USING (item))
        SELECT item, country, w / (SELECT sum(w) FROM u) FROM u""",
    "pot_add('cells', 'cells')": STACKED.format("FROM cells"),
    "pot_subtract('cells', 'cells')": STACKED.format("SELECT item, country, -pval FROM cells"),
}

BARE_JOIN = {
    "pot_product('cells', 'items')": (
        "SELECT item, country, a.pval::DOUBLE * b.pval FROM cells a JOIN items b USING (item)"
    )
}


def same_rows(ours: pa.Table, theirs: pa.Table) -> bool:
    """Whether two large tables have equal labels and, in the last column, close numbers."""
    if ours.shape != theirs.shape:
        return False
    ours, theirs = (
        table.rename_columns(ours.column_names).sort_by(
            [(n, "ascending") for n in ours.column_names]
        )
        for table in (ours, theirs)
    )
    *labels, last = ours.column_names
    close = np.allclose(ours[last], theirs[last], rtol=1e-6, atol=0)
    return close and all(ours[name].equals(theirs[name]) for name in labels)


def macros(settings: Settings) -> None:
    weighted = {name: EVENTS[name] for name in ("country", "device", "hour")}
    weighted["pval"] = level("weight", 10)
    files = {
        "events": events(settings),
        "weighted": generate(settings, "weighted.parquet", settings.rows(20_000_000), weighted),
    }
    csv, points = f"'{events(settings, 'csv')}'", str(settings.rows(1_000_000))

    def run(query: str) -> pa.Table:
        return con.sql(query.replace("$csv", csv).replace("$points", points)).to_arrow_table()

    with duckdb.connect() as con:
        con.execute("SET enable_progress_bar = false")
        dp.install_macros(con)
        for name, path in files.items():
            con.execute(f"CREATE VIEW {name} AS FROM '{path}'")
        con.execute("CREATE TABLE cells AS FROM pot_count('events', ['item', 'country'])")
        con.execute("CREATE TABLE items AS FROM pot_count('events', ['item'])")
        con.execute(f"CREATE TABLE grid AS FROM pot_grid('p', 0, 1, {points})")
        for queries, most in [(BY_HAND, ONE_TABLE), (JOINS_BY_HAND, TWO_TABLES)]:
            for call, query in queries.items():
                peers = {"by hand": partial(run, query)}
                if call in BARE_JOIN:
                    peers["a bare join"] = partial(run, BARE_JOIN[call])
                ours = partial(run, f"FROM {call}")
                race(f"13. {call}", ours, peers, targets={"by hand": 1 / most}, same=same_rows)


WORKLOADS = {"13": macros}
