"""Fitting, updating and scores, against counts taken in plain Python."""

import itertools
import math
from collections import Counter

import numpy as np
import pyarrow as pa
import pytest
from pytest import approx

import duckpot as dp
from duckpot.engines import sizing
from duckpot.learn import fit, naive_bayes, score

LEVELS = {"a": ["x", "y", None], "b": [0, 1], "c": [True, False], "it's": [0.5, 1.5, 2.5, 4.0]}
EDGES = [("a", "c"), ("b", "c"), ("c", "it's"), ("a", "it's")]


def records(n, seed=0):
    rng = np.random.default_rng(seed)
    return {k: [v[i] for i in rng.integers(len(v), size=n)] for k, v in LEVELS.items()}


def family(data, child, edges):
    """The family's counts, the settings of its parents and the levels of the child."""
    parents = [p for p, c in edges if c == child]
    counts = Counter(zip(*(data[name] for name in [*parents, child]), strict=True))
    return counts, list(itertools.product(*(set(data[p]) for p in parents))), set(data[child])


def tables(net):
    return {name: approx(net.cpt(name).to_dict()) for name in net.vars}


@pytest.mark.parametrize("prior", [0, 0.5, 1])
def test_tables_are_smoothed_shares(prior):
    data = records(14)
    net = fit(dp.Pot(data), EDGES, prior)
    assert sorted(net.edges) == sorted(EDGES)
    for child in data:
        counts, settings, levels = family(data, child, EDGES)
        expected = {}
        for setting in settings:
            row = {(*setting, level): counts[*setting, level] + prior for level in levels}
            expected |= {cell: n / sum(row.values()) for cell, n in row.items() if n}
        assert net.cpt(child).to_dict() == approx(expected)


def test_records_weighted_rows_and_files_agree(engine, parquet, tmp_path):
    raw = dp.Pot(records(200))
    raw.to_csv(tmp_path / "counts.csv")
    sources = [
        raw.cache(),
        engine.read(tmp_path / "counts.csv"),
        engine.read(parquet(records(200))),
    ]
    expected, bic = tables(fit(raw, EDGES)), score(raw, EDGES)
    for source in sources:
        assert {name: fit(source, EDGES).cpt(name).to_dict() for name in LEVELS} == expected
        assert score(source, EDGES) == approx(bic)


def test_families_share_a_scan(engine, parquet):
    fit(engine.read(parquet(records(200))), EDGES)
    assert engine.scans == 1


def test_parents_in_another_order_give_the_same_answers():
    data = dp.Pot(records(60))
    one, other = (fit(data, edges).query("a", {"it's": 4}) for edges in (EDGES, EDGES[::-1]))
    assert one.allclose(other)


def wide_parents():
    rng = np.random.default_rng(0)
    columns = {f"p{i}": rng.permutation(100) for i in range(6)}
    return columns, dp.Pot({**columns, "y": np.arange(100) % 2}), [(p, "y") for p in columns]


@pytest.mark.parametrize(("prior", "rows", "seen"), [(0, 100, 1), (1, 200, 2 / 3)])
def test_parents_with_many_levels_give_a_sparse_table(prior, rows, seen):
    columns, counts, edges = wide_parents()
    net = fit(counts, edges, prior)
    assert net.cpt("y", stored=True).n == rows
    setting = {name: levels[0] for name, levels in columns.items()}
    assert net.query("y", setting).prob_of({"y": 0}) == approx(seen)
    unseen = setting | {"p0": columns["p0"][1]}
    if prior:
        assert net.query("y", unseen).prob_of({"y": 0}) == approx(0.5)
    else:
        with pytest.raises(dp.UndefinedError, match=f"p0 = {unseen['p0']}.*never seen"):
            net.query("y", unseen)


def test_smoothing_past_the_size_limit_is_refused(engine):
    ids = engine.read({"a": np.arange(20_000), "b": np.arange(20_000)})
    with pytest.raises(dp.TooLargeError, match="'b'.*prior=0"):
        fit(ids, [("a", "b")])
    assert fit(ids, [("a", "b")], prior=0).cpt("b").n == 20_000


def test_declared_levels_are_smoothed_and_counted():
    counts = dp.Pot({"size": ["low", "low", "high"]}).with_levels("size", ["low", "mid", "high"])
    shares = fit(counts, []).cpt("size").to_dict()
    assert list(shares.items()) == [(("low",), 3 / 6), (("mid",), 1 / 6), (("high",), 2 / 6)]
    assert score(counts, []) == approx(2 * math.log(2 / 3) + math.log(1 / 3) - math.log(3))


def test_naive_bayes_does_not_smooth_the_classes():
    counts = dp.Pot({"y": [0, 0, 0, 1], "f": [0, 0, 1, 1], "g": [0, 1, 2, 2]})
    net = naive_bayes(counts, "y")
    assert net.edges == [("y", "f"), ("y", "g")]
    no, yes = 3 / 4 * 2 / 5 * 2 / 6, 1 / 4 * 2 / 3 * 2 / 4
    assert net.query("y", {"f": 1, "g": 2}).prob_of({"y": 1}) == approx(yes / (no + yes))


def test_an_update_weighs_counts_not_probabilities():
    net = fit(dp.Pot({"A": [0, 1], "B": [0, 0], "pval": [9, 1]}), [("A", "B")], prior=0)
    updated = net.update(dp.Pot({"A": [1], "B": [1]}))
    assert updated.query("B", {"A": 1}).to_dict() == {(0,): 0.5, (1,): 0.5}
    assert net.query("B", {"A": 1}).to_dict() == {(0,): 1}


@pytest.mark.parametrize(
    "learn", [lambda c: fit(c, EDGES, 0), lambda c: fit(c, EDGES, 2), lambda c: naive_bayes(c, "a")]
)
def test_an_update_equals_fitting_on_both_also_after_saving(learn, engine, parquet, tmp_path):
    first, second = records(9), records(12, seed=1)
    second["a"][0] = "new"
    learn(dp.Pot(first)).save(tmp_path / "net.parquet")
    batch = engine.read(parquet({**second, "unused": range(12)}))
    updated = dp.load_model(tmp_path / "net.parquet").update(batch)
    both = learn(dp.Pot({name: first[name] + second[name] for name in first}))
    assert {name: updated.cpt(name).to_dict() for name in first} == tables(both)
    assert updated.absent == both.absent


def test_updates_that_cannot_be_made():
    net = fit(dp.Pot({"A": [0, 1], "B": [0, 0]}), [("A", "B")])
    with pytest.raises(dp.UnknownVariableError, match="'B'"):
        net.update(dp.Pot({"A": [1]}))
    with pytest.raises(dp.TypeMismatchError, match="'A'"):
        net.update(dp.Pot({"A": ["x"], "B": [0]}))
    with pytest.raises(dp.InputError, match="no counts"):
        dp.BayesNet({"A": net.cpt("A")}).update(dp.Pot({"A": [1]}))


def textbook_score(data, edges, kind, size=10):
    total = 0.0
    for child in data:
        counts, settings, levels = family(data, child, edges)
        if kind == "bic":
            total -= math.log(len(data[child])) / 2 * len(settings) * (len(levels) - 1)
        for setting in settings:
            row = [counts[*setting, level] for level in levels]
            if kind == "bic":
                total += sum(n * math.log(n / sum(row)) for n in row if n)
            else:
                a, b = size / len(settings), size / len(settings) / len(levels)
                total += math.lgamma(a) - math.lgamma(a + sum(row))
                total += sum(math.lgamma(b + n) - math.lgamma(b) for n in row)
    return total


@pytest.mark.parametrize("kind", ["bic", "bdeu"])
@pytest.mark.parametrize("held", [False, True])
def test_scores_follow_their_definitions(kind, held, monkeypatch):
    if held:  # every table counts as large, and is tallied in the engine
        monkeypatch.setattr(sizing, "SMALL", 1)
    data = records(25)
    for edges in ([], EDGES):
        found = score(dp.Pot(data), edges, kind, equivalent_sample_size=3)
        assert found == approx(textbook_score(data, edges, kind, 3), rel=1e-12)


AB = dp.Pot({"a": [0, 1, 1], "b": [0, 1, 0]})
EMPTY = dp.Pot({"a": pa.array([], pa.int64()), "b": pa.array([], pa.string())})


@pytest.mark.parametrize("function", [fit, score])
@pytest.mark.parametrize(
    ("counts", "edges", "message"),
    [
        (AB, [("a", "b"), ("b", "a")], "cycle: . -> . -> ."),
        (AB, [("a", "a")], "cycle: a -> a"),
        (AB, [("a", "bb")], "no variable 'bb'. Did you mean 'b'"),
        (AB, ("a", "b"), "pairs"),
        (AB, ["ab"], "pairs"),
        (AB, None, "pairs"),
        (EMPTY, [("a", "b")], "nothing to learn"),
        (AB * 0, [], "nothing to learn"),
        (dp.Pot(3), [], "no variables"),
        ({"a": [0]}, [], "Pot of counts"),
    ],
)
def test_bad_input(function, counts, edges, message):
    with pytest.raises(dp.DuckpotError, match=message):
        function(counts, edges)


def test_bad_options():
    for prior in (-1, math.nan, "1"):
        with pytest.raises(dp.InputError, match="prior="):
            fit(AB, [], prior)
    with pytest.raises(dp.UnknownVariableError):
        naive_bayes(AB, "c")
    with pytest.raises(dp.InputError, match="no score 'aic'"):
        score(AB, [], "aic")
    with pytest.raises(dp.InputError, match="equivalent_sample_size"):
        score(AB, [], "bdeu", equivalent_sample_size=0)
    with pytest.raises(dp.InputError, match="probabilities"):
        score(AB / [], [])


def test_a_prior_is_not_added_to_probabilities():
    shares = dp.Pot({"a": [0, 0, 1], "b": [0, 1, 1], "pval": [0.7, 0.1, 0.2]})
    with pytest.raises(dp.InputError, match="needs counts"):
        dp.learn.fit(shares, [("a", "b")])
    assert dp.learn.fit(shares, [("a", "b")], prior=0).query(["a", "b"]).allclose(shares)


def test_a_large_smoothed_table_has_its_unseen_rows():
    same = list(range(100))
    counts = dp.Pot({"a": same, "b": same, "c": same, "y": [i % 2 for i in same]})
    net = fit(counts, [(parent, "y") for parent in "abc"])
    assert net.cpt("y", stored=True).n == 200
    assert net.cpt("y").pval_of({"a": 0, "b": 1, "c": 2, "y": 1}) == 0.5
    assert net.cpt("y").pval_of({"a": 1, "b": 1, "c": 1, "y": 1}) == approx(2 / 3)
    assert dp.Model(net.pots).query("y", {"a": 0}).allclose(net.query("y", {"a": 0}))
