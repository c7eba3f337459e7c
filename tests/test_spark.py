"""The same results and errors on Spark as on DuckDB. One local session serves every test."""

import datetime as dt
import doctest
import gc
import gzip
import math
import re
import threading
from decimal import Decimal
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from cases import CASES, agree, run_python
from local_spark import started
from pytest import approx

import duckpot as dp
from duckpot.compiler.dialects import to_spark

pytestmark = pytest.mark.spark

AWKWARD = {  # none of these may change a result
    "spark.sql.ansi.enabled": "false",
    "spark.sql.caseSensitive": "true",
    "spark.sql.groupByOrdinal": "false",
    "spark.sql.files.ignoreCorruptFiles": "true",
    "spark.sql.session.timeZone": "Asia/Tokyo",
}
ODD = ["it's", "a\\b", "${env:HOME}", "x\ny", "\0", "\v", "`", "100%", "é", "", None]


@pytest.fixture(scope="module")
def spark():
    with started("local[2]", AWKWARD) as session:
        yield session


@pytest.fixture(scope="module")
def cluster(spark):
    with dp.connect(spark) as made:
        yield made


@pytest.fixture(scope="module")
def both(cluster, tmp_path_factory):
    """One file of records, as a Pot on Spark and as a Pot on DuckDB."""
    rng = np.random.default_rng(0)
    a = rng.integers(0, 3, 600)
    b = (a + (rng.random(600) < 0.2)) % 3
    c = np.where(rng.random(600) < 0.2 + 0.3 * b, "yes", "no")
    path = tmp_path_factory.mktemp("records") / "records.parquet"
    pq.write_table(pa.table({"a": a, "b": b, "c": c, "x": rng.integers(0, 20, 600) / 4}), path)
    return cluster.read(path), dp.read(path)


def frame(spark, columns):
    return spark.createDataFrame(pa.table(columns))


def cells(result):
    """A DataFrame whose last column is the pval, as `to_dict` would give it."""
    return {tuple(row[:-1]): row[-1] for row in result.collect()}


def persisted(spark):
    """How many results Spark holds, once those that were let go are freed."""
    gc.collect()
    for thread in threading.enumerate():
        if "drop" in thread.name:
            thread.join()
    return spark.sparkContext._jsc.getPersistentRDDs().size()


def last_job(spark):
    spark.sparkContext._jsc.sc().listenerBus().waitUntilEmpty()
    return max(spark.sparkContext.statusTracker().getJobIdsForGroup(), default=-1)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_cases(spark, cluster, case):
    actual = run_python(case.expression, lambda table: cluster.read(frame(spark, table.columns())))
    assert agree(actual, case.expected), actual


def test_scalars_mean_what_they_do_in_duckdb(spark):
    calls = [
        *["7 / 2", "1 / 0", "-1 / 0", "0 / 0", "1 / (4 - 2) / 5", "1.0 / 3"],
        *["ln(0)", "ln(-1)", "ln(3)", "log(1000)", "log2(8)", "log(3, 81)", "round_even(2.5e0, 0)"],
        *["isfinite(0 / 0)", "isfinite(1)", "isinf(-1 / 0)", "isinf(1)"],
        *["list_position([3, 5], 5)", "list_position([3, 5], 4) IS NULL", "hash(1, 'a') >= 0"],
        *[f"lgamma({x})" for x in ("0", "1e-9", "0.5", "1", "2.5", "7", "1e9")],
        *["regexp_full_match('ab', 'a|b')", "regexp_full_match('1\n', '\\d')"],
    ]
    query = "SELECT " + ", ".join(f"CAST({call} AS DOUBLE)" for call in calls)
    ours, theirs = spark.sql(to_spark(query)).first(), duckdb.sql(query).fetchall()[0]
    expected = approx(dict(zip(calls, theirs, strict=True)), rel=1e-13, nan_ok=True)
    assert dict(zip(calls, ours, strict=True)) == expected


def test_text_stays_text(spark, cluster):
    name = "a`b.${c}\n"
    pot = cluster.read(frame(spark, {name: ODD}))
    weights = dp.Pot({name: ODD, "pval": range(1, 12)})
    assert (pot.where({name: ODD}) * weights).to_dict() == weights.to_dict()
    in_text = weights.rename({name: "x\ny"}).where({"x\ny": ODD})
    result = spark.sql(in_text.sql("spark"))
    assert result.columns == ["x\ny", "pval"]
    assert cells(result) == weights.to_dict()


def test_labels_of_every_type_meet_those_in_memory(spark, cluster):
    day, rows = dt.datetime(2024, 3, 1, 12), 70
    columns = {
        "flag": [True] * rows,
        "day": [day.date()] * rows,
        "local": [day] * rows,
        "instant": [day.replace(tzinfo=dt.UTC)] * rows,
        "price": [Decimal("1.50")] * rows,
        "raw": [b"\0\xff"] * rows,
        "x": [0.5, math.nan] * (rows // 2),
        "i": range(rows),
    }
    schema = "flag boolean, day date, local timestamp_ntz, instant timestamp, price decimal(3,2), "
    there = spark.createDataFrame(pa.table(columns), schema + "raw binary, x double, i bigint")
    here = dp.Pot(columns | {"i": pa.array(range(rows), pa.uint8()), "none": [None] * rows})
    evidence = {name: values[0] for name, values in columns.items() if name not in ("x", "i")}
    product = (cluster.read(there) * here).where(evidence)
    assert product.to_dict() == here.to_dict()


def test_a_conditional_scans_once_and_stays_distributed(both):
    for pot in (both[0].prob("a", ["b"]), both[0].prob("a")):
        result = pot.to_relation()
        result.collect()
        plan = result._jdf.queryExecution().executedPlan().toString().split("== Initial")[0]
        assert plan.count("FileScan") == 1
        assert "Window" not in plan


def test_reshaping_and_summaries(both):
    def ask(pot):
        levels = pot.bin("x", 3).with_levels("c", ["yes", "no"]).recode("a", {0: 1})
        cubed = (pot["x"] ** 3).round(-2)
        return (
            levels[["c", "x", "a"]].to_arrow().to_pylist(),
            cubed.to_dict(),
            pot.where("CAST(x AS INTEGER) = 2")["x"].to_dict(),
            pot.interval("x", 0.5, kind="hdi"),
            pot[["a", "b"]].top(2).to_dict(),
            pot.mode(),
        )

    assert ask(both[0]) == ask(both[1])
    there, here = ([pot.std("x"), pot.entropy("a", given="b")] for pot in both)
    assert there == approx(here)


def test_values_past_a_double_use_logarithms(both):
    tiny = dp.Pot({"a": [0, 1, 2], "pval": [1e-200, 2e-200, 0]})
    there, here = (pot[["a", "c"]] * tiny * tiny for pot in both)
    assert there.prob("c").to_dict() == approx(here.prob("c").to_dict())
    assert there.to_duckdb().log_total() == approx(here.log_total())


def test_a_long_product_is_finished_on_the_driver(spark, both):
    factors = [dp.Pot({"a": [0, 1, 2], "pval": [0.5, 0.501, 0.5 + i / 1e6]}) for i in range(150)]
    there, here = (math.prod(factors, start=pot["a"]).normalize() for pot in both)
    job = last_job(spark)
    assert there.to_dict() == approx(here.to_dict())
    assert last_job(spark) - job < len(factors) / 3


def test_a_held_side_of_a_join_keeps_its_missing_level(spark, cluster):
    large = cluster.read(spark.range(200_000).selectExpr("id AS a", "NULLIF(id % 3, 0) AS b"))
    small = cluster.read(spark.range(3).selectExpr("NULLIF(id, 0) AS b", "id + 1 AS pval"))
    assert (large * small)["a"].values[:4].tolist() == [1, 2, 3, 1]


def test_collect_and_rake(both):
    margins = (
        dp.Pot({"a": [0, 1, 2], "pval": [2, 3, 5]}),
        dp.Pot({"c": ["no", "yes"], "pval": [4, 6]}),
    )
    there, here = (dp.collect([p["a"], p[["a", "c"]].rake(*margins), p / "x"]) for p in both)
    assert all(ours.allclose(theirs) for ours, theirs in zip(there, here, strict=True))


def test_statistics(both):
    def ask(pot):
        return [
            dp.stats.mutual_information(pot, "a", "c", given="b"),
            dp.stats.kl(pot["a"], pot["b"].rename(b="a")),
            dp.stats.independence_test(pot, "a", "c").pvalue,
            dp.stats.risk(pot, event={"c": "yes"}, exposure={"a": 2}).ratio.low,
            *dp.stats.adjust(pot.binarize({"b": 2}), "c", "b", "x").values,
            *pa.table(dp.stats.associations(pot, ["a", "b", "c"]))[
                "mutual_information"
            ].to_pylist(),
        ]

    assert ask(both[0]) == approx(ask(both[1]))


def test_bayesian_updating(both):
    grid = dp.bayes.grid("mean", 0.5, 2, 7)
    there, here = (grid.assimilate(dp.bayes.poisson(grid, "mean", pot["a"])) for pot in both)
    assert there.to_dict() == approx(here.to_dict())


def test_learning_and_prediction(both):
    records = [pot[["a", "b", "c"]] for pot in both]
    there, here = (dp.learn.hill_climb(each, score="bdeu") for each in records)
    assert there.edges == here.edges != []
    assert all(there.cpt(name).allclose(here.cpt(name)) for name in "abc")
    assert dp.learn.chow_liu(records[0]).edges == dp.learn.chow_liu(records[1]).edges
    ours, theirs = (here.predict(pot[["a", "x"]], "c") for pot in both)
    assert ours.to_dict() == approx(theirs.to_dict())


def test_large_results_stay_in_the_cluster_until_they_are_let_go(spark, cluster):
    before = persisted(spark)
    rows = spark.range(120_000).selectExpr("id", "id % 2 AS a")
    held = cluster.read(rows).cache()
    assert persisted(spark) == before + 1
    net = dp.BayesNet(
        {
            "a": dp.Pot({"a": [0, 1], "pval": [0.5, 0.5]}),
            "c": dp.Pot({"a": [0, 1, 1], "c": ["n", "n", "y"], "pval": [1, 0.25, 0.75]}),
        }
    )
    assert net.predict(held, "c")["c"].to_dict() == approx({("n",): 75_000, ("y",): 45_000})
    assert held.to_batches().read_all()["id"].to_pylist() == list(range(120_000))
    del held
    assert persisted(spark) == before


def test_the_users_session_is_left_as_it_was(spark):
    def state():
        views = spark.sql("SHOW VIEWS").collect()
        return spark.conf.getAll, views, persisted(spark), own.storageLevel.useMemory

    own = spark.range(100_001).cache()
    own.count()
    before = state()
    with dp.connect(spark) as engine:
        job = last_job(spark)
        pot = engine.read(own).where("id >= 0")
        text = pot[{"id": 7}].sql()
        assert last_job(spark) == job
        assert cells(spark.sql(text)) == {(): 1}
        held = (pot * dp.Pot({"id": range(100_001)})).cache()
        assert state() != before
    assert state() == before
    assert type(spark).getActiveSession()._jsparkSession.equals(spark._jsparkSession)
    with pytest.raises(dp.EngineError, match="closed"):
        held.to_dict()
    own.unpersist(blocking=True)


def test_engines_meet_only_through_to_duckdb(spark, both):
    there, here = both
    with pytest.raises(dp.EngineError, match="to_duckdb"):
        there * here
    moved = there["a"].to_duckdb()
    job = last_job(spark)
    assert (here["a"] / moved).to_dict() == {(0,): 1, (1,): 1, (2,): 1}
    assert last_job(spark) == job
    with pytest.raises(dp.EngineError, match="dialect='spark'"):
        there.sql("duckdb")
    for collecting in (dp.Pot, dp.read):
        with pytest.raises(dp.InputError, match=r"dp.connect\(spark\).read"):
            collecting(spark.range(3))
    with pytest.raises(dp.InputError, match="for DuckDB"):
        dp.connect(spark, memory_limit="1GB")


@pytest.mark.parametrize(
    "weights", [[1, -2], [1, None], [0.5, math.nan], ["1", "x"], [2**62, 2**62]], ids=str
)
def test_bad_weights_give_the_errors_of_duckdb(cluster, parquet, weights):
    path = parquet({"a": [1, 1], "n": weights})
    raised = []
    for read in (cluster.read, dp.read):
        with pytest.raises(dp.DuckpotError) as caught:
            read(path, weight="n").to_dict()
        raised.append((caught.type, str(caught.value).lower()))
    assert raised[0] == raised[1]


def test_other_failures_are_short(spark, cluster, both, tmp_path, parquet, capfd):
    parquet({"a": [1]}, "broken/good.parquet")
    (tmp_path / "broken/bad.parquet").write_text("not Parquet at all")
    (tmp_path / "rows.jsonl").write_text("{}")
    for attempt, kind, words in [
        (lambda: cluster.read(tmp_path / "broken").to_dict(), dp.InputError, "bad.parquet"),
        (lambda: cluster.read(tmp_path / "no.parquet"), dp.InputError, "no file or folder"),
        (lambda: cluster.read(tmp_path / "*.csv"), dp.InputError, "matches"),
        (lambda: cluster.read(tmp_path / "rows.jsonl"), dp.EngineError, "JSON Lines"),
        (lambda: cluster.table("nope"), dp.InputError, "no table or view 'nope'"),
        (lambda: cluster.sql("CREATE TABLE t (a INT)"), dp.InputError, "one SELECT"),
        (lambda: both[0].where("nope(a)").prob("a").to_dict(), dp.EngineError, "(?i)nope"),
        (lambda: both[0].where("c > 1").to_dict(), dp.InputError, "'c' holds text"),
        (lambda: both[0].where("c::INT > 1").to_dict(), dp.InputError, "'yes'|'no'"),
    ]:
        with pytest.raises(kind, match=words) as caught:
            attempt()
        assert "\n" not in str(caught.value) and "org.apache" not in str(caught.value)
    assert not spark.catalog.tableExists("t")
    assert "org.apache" not in capfd.readouterr().err


def test_tables_and_queries(spark, cluster, both):
    both[0]["a"].to_table("counts_1")
    table = cluster.table("counts_1")
    with pytest.raises(dp.InputError, match="replace=True"):
        table.to_table("counts_1")
    with pytest.raises(dp.UndefinedError):
        (table / 0).to_table("counts_1", replace=True)
    (table + table).to_table("counts_1", replace=True)
    assert cells(spark.table("counts_1")) == table.to_dict() == (both[1]["a"] * 2).to_dict()
    assert [row.tableName for row in spark.sql("SHOW TABLES").collect()].count("counts_1") == 1
    # Only Spark can parse this, and only under the user's settings is the cast NULL.
    query = cluster.sql("SELECT `a` DIV 2 AS h, CAST('x\n' AS INT) AS y FROM counts_1 -- half")
    expected = {(0, None): 2 / 3, (1, None): 1 / 3}
    assert query.normalize().to_dict() == cells(spark.sql(query.normalize().sql())) == expected
    spark.sql("DROP TABLE counts_1")


def test_folders_of_parquet(spark, cluster, parquet, tmp_path):
    parquet({"a": [1, 2]}, "by key/k=007/n=1/p.parquet")
    parquet({"a": [1], "b": ["x"]}, "by key/k=7/n=2/p[1].parquet")
    parquet({"a": [3]}, "by key/k=a+b%2Fc/n=__HIVE_DEFAULT_PARTITION__/p.parquet")
    folder = tmp_path / "by key"
    there, here = cluster.read(f"file://{folder}"), dp.read(folder)
    assert there.to_dict() == here.to_dict()
    assert cells(spark.sql(there.sql())) == cells(spark.sql(here.sql("spark"))) == here.to_dict()
    plan = there[{"n": 2}].to_relation()._jdf.queryExecution().executedPlan().toString()
    assert re.search(r"PartitionFilters: \[\w", plan)
    parquet({"a": [4]}, "by key/k=7/more/p.parquet")
    (folder / "README.md").write_text("not data")
    assert there.to_dict() == here.to_dict()
    globs = [folder / "k=7/*/*.parquet", folder / "k=7/n=2/p[1].parquet"]
    assert cluster.read(globs).to_dict() == dp.read(globs).to_dict()


def test_files_are_written_whole(cluster, both, tmp_path):
    there, here = (pot[["a", "c"]] for pot in both)
    there.to_parquet(tmp_path / "one.parquet")
    there.to_csv(tmp_path / "one.csv")
    uri = (tmp_path / "many").as_uri()
    there["a"].to_parquet(uri)
    there.to_parquet(uri)
    with pytest.raises(dp.UndefinedError):
        (there / 0).to_parquet(uri)
    with pytest.raises(dp.InputError, match="folder that holds"):
        there.to_parquet(tmp_path.as_uri())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["many", "one.csv", "one.parquet"]
    assert all(dp.read(path) == here for path in tmp_path.iterdir())


CSV = {
    "late text": "a,b\n" + "7,x\n" * 30_000 + "007,x\n",
    "late fraction": "a,pval\n" + "x,1\n" * 30_000 + "x,0.4\n",
    "untidy": '\ufeffa; b ;pval\r\n 1,5 ;é;2\r\n\r\n;;\r\nNA; "e\u0301;";1e2\r\n2;13/01/2020;1\r\n',
    "lines in cells": 'a,b\n1,"x\n2,y"\n3,"say ""z"""\n',
    "one column": 'a\nx\n\n""\n#y\n',
    "title": "A report\n\na,b\n1,2\n3,4\n",
    "row names": '"a","b"\n"1","x",5\n"2","y",6\n',
    "ragged": "a,b\n" + "1,2\n" * 300 + "1,2,\n1,2\n",
    "total": "a,pval\n" + "x,1\n" * 30_000 + "Total,30000\n",
    "not UTF-8": b"a,b\n" + b"1,x\n" * 30_000 + b"1,\xe9\n",
}
ON_DRIVER = {"title", "row names", "ragged", "not UTF-8"}


@pytest.mark.parametrize("name", CSV)
def test_csv_is_read_as_on_duckdb(cluster, tmp_path, monkeypatch, name):
    def outcome(engine):
        try:
            return engine.read(path).to_arrow().to_pylist()
        except dp.InputError as error:
            return str(error)

    path = tmp_path / "data.csv"
    path.write_bytes(CSV[name] if isinstance(CSV[name], bytes) else CSV[name].encode())
    if name not in ON_DRIVER:
        monkeypatch.setattr("duckpot.engines.spark.delimited.MOST_ON_DRIVER", 0)
    assert outcome(cluster) == outcome(dp)


def test_large_csv_that_spark_cannot_read_is_refused(cluster, tmp_path, monkeypatch):
    monkeypatch.setattr("duckpot.engines.spark.delimited.MOST_ON_DRIVER", 0)
    (tmp_path / "title.csv").write_text(CSV["title"])
    with pytest.raises(dp.InputError, match="rows above its header.*spark.read"):
        cluster.read(tmp_path / "title.csv").to_dict()


def test_folders_of_csv(spark, cluster, both, tmp_path):
    for key in "12":
        (tmp_path / f"k={key}").mkdir()
    (tmp_path / "k=1/x.csv").write_text("a,w,n\n0,it's,2\n1,,3\n")
    (tmp_path / "k=2/x.csv.gz").write_bytes(gzip.compress(b"n,a\n5,1\n"))
    there, here = (engine.read(tmp_path, weight="n") for engine in (cluster, dp))
    assert (there * both[0]["a"]).to_dict() == (here * both[1]["a"]).to_dict()
    assert cells(spark.sql(there.sql())) == cells(spark.sql(here.sql("spark"))) == here.to_dict()


def test_the_documentation(spark, tmp_path, monkeypatch):
    page = Path(__file__).parents[1] / "docs/spark.md"
    text = "\n".join(re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL))
    monkeypatch.chdir(tmp_path)
    examples = doctest.DocTestParser().get_doctest(text, {"spark": spark}, page.name, None, 0)
    result = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(examples)
    assert result.attempted and not result.failed


def test_parquet_keeps_the_order_of_levels(cluster, tmp_path):
    sizes = dp.Pot({"size": ["high", "low"]}).with_levels("size", ["low", "mid", "high"])
    sizes.to_parquet(tmp_path / "first.parquet")
    cluster.read(tmp_path / "first.parquet").to_parquet(tmp_path / "second.parquet")
    for engine in cluster, dp:
        smoothed = engine.read(tmp_path / "second.parquet") + 1
        assert list(smoothed.to_dict().items()) == [(("low",), 2), (("mid",), 1), (("high",), 2)]
