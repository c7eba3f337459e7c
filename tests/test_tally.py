"""Counts that are taken from Parquet's own codes equal those of a loop over the rows."""

import datetime as dt
import itertools
from collections import Counter

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from pytest import approx

import duckpot as dp
from duckpot.engines import counting, scans, tally

LEVELS = {
    "text": pa.array(["b", "a", "", "B", "é\0", None]),
    "Wide Text": pa.array(["x", "y"], pa.large_string()),
    "a.b": pa.array([-3, -2, -1, 0], pa.int8()),
    "edge": pa.array([-128, 127], pa.int8()),
    "sparse": pa.array([200, 404, 2**62, None]),
    "unsigned": pa.array([2**32 - 2, 2**32 - 1], pa.uint32()),
    "flag": pa.array([True, False, None]),
    "day": pa.array([dt.date(2020, 1, 2), dt.date(1999, 5, 5), None]),
    "nothing": pa.array([None], pa.string()),
}


def rows(n, seed=0):
    rng = np.random.default_rng(seed)
    columns = {name: each.take(rng.integers(len(each), size=n)) for name, each in LEVELS.items()}
    columns["category"] = pa.DictionaryArray.from_arrays(
        rng.integers(2, size=n, dtype=np.int8), ["low", "high", "unused"]
    )
    columns["sorted"] = [f"s{i * 40 // n}" for i in range(n)]
    return pa.table(columns)


def by_loop(table, names, weight=None):
    counts = Counter()
    for row in table.to_pylist():
        counts[tuple(row[name] for name in names)] += row[weight] if weight else 1
    return counts


@pytest.fixture
def passes(monkeypatch):
    """For each call of `tally`, whether it gave cubes."""
    calls = []

    def spy(*arguments):
        cubes = tally.tally(*arguments)
        calls.append(bool(cubes))
        return cubes

    monkeypatch.setattr(scans, "tally", spy)
    return calls


@pytest.mark.parametrize("options", [{}, {"use_dictionary": False}, {"store_schema": False}])
def test_every_kind_of_label(engine, tmp_path, passes, options):
    table = rows(2000)
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=90, **options)
    pot, pairs = engine.read(tmp_path / "t.parquet"), list(itertools.pairwise(table.column_names))
    plain = dp.connect(optimize=False).read(tmp_path / "t.parquet")
    for pair, counted in zip(pairs, dp.collect(pot[pair] for pair in pairs), strict=True):
        assert counted.to_dict() == by_loop(table, pair)
        assert counted.to_arrow().equals(plain[pair].to_arrow())
    assert passes == [True] and engine.scans == 1


@pytest.mark.parametrize("kind", [pa.float32(), pa.float64()])
def test_floats(engine, parquet, passes, kind):
    path = parquet({"x": pa.array([-0.0, 0.0, float("nan"), None, 0.5], kind)})
    assert repr(engine.read(path).to_dict()) == "{(0.0,): 2, (0.5,): 1, (None,): 2}"
    assert passes == [True]


def test_a_frame(engine, passes, monkeypatch):
    monkeypatch.setattr(scans, "_SMALL", 100)
    monkeypatch.setattr("duckpot.tables.BATCH_ROWS", 77)
    table = rows(1000)
    pot, pairs = engine.read(table), list(itertools.pairwise(table.column_names))
    for pair, counted in zip(pairs, dp.collect(pot[pair] for pair in pairs), strict=True):
        assert counted.to_dict() == by_loop(table, pair)
    assert passes == [True]


def test_a_cube_that_grows_while_threads_fill_it(tmp_path, passes, monkeypatch):
    monkeypatch.setattr(tally, "_EXACT_SIZE", 10)
    monkeypatch.setattr(tally, "_FUSED", 12)
    monkeypatch.setattr(tally, "_BATCH_COST", 0)
    table, names = rows(20_000), ["sorted", "text", "flag", "a.b", "day"]
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=100)
    with dp.connect(threads=4) as engine:
        assert engine.read(tmp_path / "t.parquet")[names].to_dict() == by_loop(table, names)
    assert passes == [True]


def test_later_questions_come_from_one_wider_cube(engine, parquet, passes):
    table = rows(3000).select(["text", "flag", "day", "a.b", "sorted"])
    pot = engine.read(parquet(table))
    for x, y, z in itertools.permutations(table.column_names, 3):
        level = table[z][0].as_py()
        counts = {key[:2]: n for key, n in by_loop(table, [x, y, z]).items() if key[2] == level}
        totals = {key: sum(n for k, n in counts.items() if k[0] == key[0]) for key in counts}
        expected = {key: n / totals[key] for key, n in counts.items()}
        assert pot.prob(y, given=x, where={z: level}).to_dict() == approx(expected)
    assert engine.scans == 2 and "0 scans" in pot["day"].explain()


def test_folders_and_names_in_another_case(engine, parquet, tmp_path, passes):
    for year, place in [(2023, "a"), (2024, "a"), (2024, "__HIVE_DEFAULT_PARTITION__")]:
        parquet({"Plan": ["free", "pro", "pro"]}, f"t/year={year}/place={place}/part.parquet")
    expected = {(2023, "a"): 3, (2024, "a"): 3, (2024, None): 3}
    assert engine.read(tmp_path / "t")[["year", "place"]].to_dict() == expected
    assert engine.read(tmp_path / "t", ["plan"]).to_dict() == {("free",): 3, ("pro",): 6}
    assert passes == [True, True]


@pytest.mark.parametrize(
    "weights, tallied",
    [
        ([1, 2, 7], True),
        ([0.25, 3.0], True),
        ([0, 1], False),
        ([2**53, 1], False),
        ([5e-324], False),
    ],
)
def test_weights(engine, parquet, passes, weights, tallied):
    table = rows(200).append_column("n", [np.resize(weights, 200)])
    found = engine.read(parquet(table), weight="n")[["sorted", "text"]].to_dict()
    assert found == by_loop(table, ["sorted", "text"], "n") and passes == [tallied]
    assert {type(pval) for pval in found.values()} == {type(weights[0])}


@pytest.mark.parametrize("bad", [-1.0, float("nan"), float("inf"), None])
def test_a_bad_weight_is_left_to_the_database(engine, parquet, bad):
    with pytest.raises(dp.InputError, match="weight 'n'"):
        engine.read(parquet({"k": ["a", "b"], "n": [1.0, bad]}), weight="n").to_dict()


def test_more_levels_than_the_sample_shows(engine, tmp_path, passes):
    table = pa.table({"id": [str(i if i % 50_000 > 10_000 else i % 2) for i in range(100_000)]})
    pq.write_table(table, tmp_path / "t.parquet", row_group_size=50_000)
    assert engine.read(tmp_path / "t.parquet").to_dict() == by_loop(table, ["id"])
    assert passes == [False]


def test_many_cores_count_in_the_database(tmp_path, passes, monkeypatch):
    monkeypatch.setattr(tally, "_THREAD_ROWS", 100)
    monkeypatch.setattr(counting, "_WORTH_CODING", 100)
    table = rows(40_000)
    table = table.set_column(1, "rare", [["x", None] * 19_999 + ["x", "y"]])
    pq.write_table(table, tmp_path / "t.parquet")
    for names in ["category", "nothing"], ["rare", "flag"]:
        with dp.connect(threads=16) as engine:
            assert engine.read(tmp_path / "t.parquet")[names].to_dict() == by_loop(table, names)
    assert not passes


def test_columns_whose_names_collide(engine, tmp_path):
    pq.write_table(pa.table([[1, 1], [2, 2], [3, 3]], ["a", "A", "A_1"]), tmp_path / "t.parquet")
    pot = engine.read(tmp_path / "t.parquet")
    assert [pot[name].to_dict() for name in pot.vars] == [{(x,): 2} for x in (1, 2, 3)]


def test_unused_categories_are_no_levels(engine, passes):
    rng, labels = np.random.default_rng(0), [f"l{i}" for i in range(20_000)]
    codes = {name: rng.integers(3, size=300_000, dtype=np.int16) for name in "abcd"}
    table = pa.table({n: pa.DictionaryArray.from_arrays(x, labels) for n, x in codes.items()})
    pot = engine.read(table)
    for name, own in codes.items():
        assert pot[name].values.tolist() == np.bincount(own).tolist()
    assert (pot[["a", "b"]] * pot[["c", "d"]]).n == 81 and passes and all(passes)


def test_tiny_row_groups_are_left_to_the_database(engine, tmp_path, passes):
    pq.write_table(pa.table({"a": np.arange(4000) % 2}), tmp_path / "t.parquet", row_group_size=10)
    assert engine.read(tmp_path / "t.parquet").values.tolist() == [2000, 2000]
    assert passes == [False]
