"""Sums and shares of in-memory tables that are taken without a statement equal the database's."""

import datetime as dt
import itertools

import numpy as np
import pyarrow as pa
import pytest

import duckpot as dp

LEVELS = {
    "text": ["b", "a", "", "B", "é", None],
    "whole": [3, -1, 2**40, None],
    "flag": [True, False, None],
    "real": [0.0, -0.0, -2.5, float("inf"), None],
    "day": [dt.date(2020, 1, 2), dt.date(1999, 5, 5)],
}


def statements(engine, monkeypatch):
    db, seen = engine._runner.db, []
    for name in "fetch", "fetch_tiny":
        run = getattr(db, name)
        monkeypatch.setattr(db, name, lambda *args, run=run: seen.append(args) or run(*args))
    return seen


@pytest.mark.parametrize("weights", [None, [0, 1, 7], [0.0, 0.25, 3.0]])
@pytest.mark.parametrize("rows", [1, 40])
def test_collected_sums_equal_those_of_the_database(engine, monkeypatch, weights, rows):
    rng = np.random.default_rng(rows)
    choices = {**LEVELS, "pval": weights} if weights else LEVELS
    columns = {
        name: pa.array(levels).take(rng.integers(len(levels), size=rows))
        for name, levels in choices.items()
    }
    columns["size"] = pa.DictionaryArray.from_arrays(
        rng.integers(2, size=rows), ["low", "high", "unused"], ordered=True
    )
    pot = engine.read(columns)
    pots = [pot[[b, a]] for a, b in itertools.pairwise(pot.vars)] + [pot]
    seen = statements(engine, monkeypatch)
    collected = dp.collect(pots)
    assert not seen
    same = dp.connect(optimize=False).read(columns)
    for quick, plain in zip(collected, (same[each.vars] for each in pots), strict=True):
        assert quick.to_arrow().to_pylist() == plain.to_arrow().to_pylist()
        assert quick.to_arrow().schema == plain.to_arrow().schema


@pytest.mark.parametrize(
    "evidence",
    [
        {},
        {"text": None},
        {"text": ["a", "zz", None]},
        {"whole": "3", "flag": 1},
        {"whole": [2**70, -1]},
    ],
)
def test_shares_equal_those_of_the_database(engine, monkeypatch, evidence):
    rng = np.random.default_rng(0)
    choices = {**LEVELS, "pval": [0, 0, 7]}.items()
    columns = {name: pa.array(x).take(rng.integers(len(x), size=200)) for name, x in choices}
    pots = [each.read(columns) for each in (engine, dp.connect(optimize=False))]
    seen = statements(engine, monkeypatch)
    for ask in (
        lambda p: p.prob("day", ["real", "text"], evidence),
        lambda p: (p / "day")[evidence][["real", "day"]],
    ):
        quick, plain = (ask(pot).to_dict() for pot in pots)
        assert list(quick) == list(plain) and quick == pytest.approx(plain)
    assert not seen


def test_more_combinations_than_an_integer_holds():
    rng = np.random.default_rng(0)
    pot = dp.Pot({f"v{i}": np.tile(rng.integers(1000, size=300), 2) for i in range(12)})
    assert list(pot.to_dict().items()) == list(
        dp.connect(optimize=False).read(pot.to_arrow()).to_dict().items()
    )


def test_counts_past_the_precision_of_a_double_stay_exact():
    pot = dp.Pot({"a": [0, 0], "b": [0, 1], "pval": [2**53, 1]})
    assert pot["a"].cache().to_dict() == {(0,): 2**53 + 1}


def test_an_empty_table_and_another_order():
    empty = dp.Pot({"a": pa.array([], pa.string()), "b": pa.array([], pa.int8())})
    assert empty["a"].cache().to_dict() == {}
    pot = dp.Pot({"a": [1, 2, 2]}).sort_pts("a", ascending=False)
    assert list(pot.cache().to_dict()) == [(2,), (1,)]
