"""How often files are scanned, and that the count cache never changes an answer."""

import gc
import itertools
import os
import random
import tracemalloc
from collections import Counter

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import duckpot as dp

SIZES = {"a": 30, "b": 4, "c": 8, "d": 3, "e": 6, "f": 2}


def records(rows, seed=0):
    rng = np.random.default_rng(seed)
    labels = {n: np.char.add(n, rng.integers(0, k, rows).astype(str)) for n, k in SIZES.items()}
    return pd.DataFrame({**labels, "id": np.arange(rows)})


def counted(frame, names):
    return dict(Counter(zip(*(frame[name].tolist() for name in names), strict=True)))


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    frame, path = records(400_000), tmp_path_factory.mktemp("large") / "large.parquet"
    frame.loc[399_990:, "a"] = "only at the end"
    frame.loc[399_995:, "b"] = None
    frame.to_parquet(path)
    return frame.astype(object).where(frame.notna(), None), path


@pytest.fixture
def statements(engine, monkeypatch):
    """Every statement that reaches DuckDB and reads all the rows of a file."""
    db, seen = engine._runner.db, []

    def spied(run):
        def spy(sql, *args):
            if "LIMIT" not in sql:
                seen.extend([sql] * (sql.count("read_parquet(") + sql.count("read_csv(")))
            return run(sql, *args)

        return spy

    for name in ("fetch", "_execute"):
        monkeypatch.setattr(db, name, spied(getattr(db, name)))
    return seen


def test_building_scans_nothing_and_a_conditional_scans_once(engine, statements, large):
    data = engine.read(large[1])
    question = (data / {"d": "d1"})[["b", "f"]]
    question = question / question["b"]
    assert "1 scan" in question.explain()
    assert statements == [] and engine.scans == 0
    plan = engine.connection.execute(f"EXPLAIN (FORMAT json) {question.sql()}").fetchall()[0][1]
    assert plan.count('"Function": "READ_PARQUET"') == 1 and "d1" in plan
    data.prob("f", "c", where={"d": "d1"}).to_dict()
    (statement,) = statements
    assert "'d1'" in statement and '"id"' not in statement and engine.scans == 1


def test_levels_that_the_head_lacks_are_counted(engine, large):
    frame, path = large
    assert engine.read(path)[["a", "b", "c"]].to_dict() == counted(frame, "abc")


@pytest.mark.parametrize("extension", ["parquet", "csv"])
def test_a_drill_down_takes_a_few_scans(engine, statements, tmp_path, extension):
    frame, path = records(20_000).drop(columns="a"), tmp_path / f"data.{extension}"
    getattr(frame, f"to_{extension}")(path, index=False)
    for x, y, z in itertools.permutations("bcdef", 3):
        answer = engine.read(path)[{z: f"{z}1"}][[x, y]]
        assert answer.to_dict() == counted(frame[frame[z] == f"{z}1"], [x, y])
    assert len(statements) <= engine.scans == 2
    assert "cached" in answer.explain() and "0 scans" in answer.explain()
    engine.cache.clear()
    assert "1 scan" in answer.explain()


def test_collect_shares_scans(engine, large):
    frame, path = large
    pairs = list(itertools.combinations(SIZES, 2))
    data = engine.read(path)
    tables = dp.collect({pair: data[pair] for pair in pairs})
    assert engine.scans <= 3
    assert all(tables[pair].to_dict() == counted(frame, pair) for pair in pairs)


@pytest.mark.parametrize("surprise", [False, True])
def test_hundreds_of_pair_tables_take_one_scan(engine, parquet, surprise):
    rng = np.random.default_rng(2)
    frame = pd.DataFrame({f"v{i}": rng.integers(0, 3 + i % 5, 30_000) for i in range(30)})
    frame = frame.assign(v1=frame.v1.map("t{}".format), v2=frame.v2 + 2020, pval=frame.v0 + 1)
    frame.loc[:99, "v1"] = None
    if surprise:  # a level that the sample lacks
        frame.loc[29_999, "v3"] = 300
    data = engine.read(parquet(frame)).where("v4 < 5")
    tables = dp.collect({pair: data[pair] for pair in itertools.combinations(data.vars, 2)})
    assert (engine.scans > 1) == surprise
    for pair in [("v0", "v1"), ("v1", "v2"), ("v3", "v29"), ("v4", "v5")]:
        sums = frame[frame.v4 < 5].fillna("none").groupby(list(pair)).pval.sum().to_dict()
        assert {
            tuple("none" if x is None else x for x in k): n
            for k, n in tables[pair].to_dict().items()
        } == sums
    assert tables["v3", "v29"].to_arrow().schema.types == [pa.int64()] * 3


@pytest.mark.parametrize("extension", ["parquet", "csv"])
def test_answers_follow_the_files(tmp_path, extension):
    rng, frames = random.Random(1), {}
    cached, uncached = dp.connect(), dp.connect(cache=False)

    def save(name, rows, in_place=True):
        frames[name] = records(rows, rng.randrange(1000)).drop(columns=["id", "a"])
        path, temporary = tmp_path / f"{name}.{extension}", tmp_path / "new"
        before = path.stat() if path.exists() else None
        order = rng.sample(list(frames[name]), 5)
        getattr(frames[name][order], f"to_{extension}")(
            path if in_place else temporary, index=False
        )
        if not in_place:
            temporary.replace(path)
        if before:  # even a change that hides its time is seen
            os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))

    save("0", 20)
    pots = [engine.read(f"{tmp_path}/*.{extension}") for engine in (cached, uncached)]
    for _ in range(80):
        change, name = rng.random(), rng.choice("012")
        if change < 0.25:
            save(name, rng.choice([20, 20, 25]), in_place=change < 0.15)
        elif change < 0.3 and name != "0" and frames.pop(name, None) is not None:
            (tmp_path / f"{name}.{extension}").unlink()
        x, y = rng.sample("bcdef", 2)
        rows = pd.concat(frames.values())
        expected = counted(rows[rows[y] == f"{y}0"], [x])
        assert [pot[{y: f"{y}0"}][x].to_dict() for pot in pots] == [expected] * 2
    assert cached.scans < uncached.scans == 80 and len(uncached.cache) == 0


def test_database_tables_and_volatile_conditions_are_not_cached(engine, parquet):
    engine.connection.execute("CREATE TABLE t AS SELECT 1 AS a")
    pot = engine.table("t")
    held = pot.cache()
    engine.connection.execute("INSERT INTO t VALUES (1)")
    assert (pot.to_dict(), held.to_dict()) == ({(1,): 2}, {(1,): 1})
    engine.read(parquet({"a": [1]})).where("current_date > DATE '2000-01-01'").to_dict()
    assert len(engine.cache) == 0


def test_the_cache_keeps_to_its_budget(parquet):
    with dp.connect(cache="40KB") as engine:
        pots = [engine.read(parquet({"a": range(1000)}, f"{i}.parquet")) for i in range(5)]
        assert [pot.n for pot in pots] == [1000] * 5
        assert 0 < len(engine.cache) < 5 and engine.cache.nbytes <= 40_000
        assert "0 scans" in pots[-1].explain() and "1 scan" in pots[0].explain()


def test_many_questions_leave_nothing_behind(engine, parquet):
    data = engine.read(parquet({"a": range(50), "b": [0, 1] * 25}))

    def ask(start):
        for i in range(start, start + 60):
            assert (data[{"a": [i, i % 50]}]["b"] * dp.Pot({"b": [i % 2]}))[None] == 1
        gc.collect()
        return tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        first, second = ask(0), ask(1000)
    finally:
        tracemalloc.stop()
    assert second - first < 30_000
    left = "SELECT count(*) FROM information_schema.tables"
    assert engine.connection.execute(left).fetchall() == [(0,)]
