"""Markov chains and co-occurrence tables, against loops in plain Python."""

import itertools
from collections import Counter

import numpy as np
import pytest
from pytest import approx

import duckpot as dp
from duckpot.learn import cooccurrence, markov_chain

STATES = ["a", "b's", "c", None]


def event_log():
    rng = np.random.default_rng(0)
    sequences = {user: rng.integers(4, size=rng.integers(1, 9)) for user in [*range(12), None]}
    rows = [(u, 10 * t, STATES[s]) for u, seen in sequences.items() for t, s in enumerate(seen)]
    columns = zip(*(rows[i] for i in rng.permutation(len(rows))), strict=True)
    return list(sequences.values()), dp.Pot(dict(zip(["user", "t", "page"], columns, strict=True)))


def vector(pot):
    cells = pot.to_dict()
    return [cells.get((state,), 0) for state in STATES]


@pytest.mark.parametrize("prior", [0, 0.5])
def test_a_chain_equals_its_matrix(prior, engine, tmp_path):
    sequences, log = event_log()
    log.to_csv(tmp_path / "log.csv")
    matrix = np.full((4, 4), float(prior))
    for sequence in sequences:
        np.add.at(matrix, (sequence[:-1], sequence[1:]), 1)
    matrix /= matrix.sum(1, keepdims=True)
    initial = np.bincount([each[0] for each in sequences], minlength=4) / len(sequences)
    events = engine.read(tmp_path / "log.csv") if prior else log
    chain = markov_chain(events, "page", time="t", by="user", prior=prior)
    assert chain.transition.vars == ["page", "next_page"]
    cells = {(STATES[i], STATES[j]): p for (i, j), p in np.ndenumerate(matrix) if p}
    assert chain.transition.to_dict() == approx(cells)
    for n in (0, 3):
        assert vector(chain.ahead(n)) == approx(initial @ np.linalg.matrix_power(matrix, n))
    assert vector(chain.ahead(1, start=None)) == approx(matrix[3])
    mixed = dp.Pot({"page": ["a", "c"], "pval": [1, 3]})
    assert vector(chain.ahead(1, start=mixed)) == approx((matrix[0] + 3 * matrix[2]) / 4)


def test_many_steps_of_a_cycle():
    chain = markov_chain(dp.Pot({"t": range(8), "s": [0, 1, 2, 3, 4, 5, 6, 0]}), "s", "t")
    assert chain.ahead(1001 + 4).to_dict() == {(4,): 1}


def test_repeats_last_states_and_stored_zeros():
    log = dp.Pot({"t": [1, 2, 3, 4], "s": ["a", "skipped", "b", "end"], "pval": [4, 0, 1, 1]})
    expected = {("a", "a"): 0.75, ("a", "b"): 0.25, ("b", "end"): 1, ("end", "end"): 1}
    assert markov_chain(log, "s", "t").transition.to_dict() == expected


def test_time_in_declared_order_and_in_several_variables():
    log = dp.Pot({"day": ["mon", "mon", "fri"], "n": [1, 2, 1], "s": ["a", "b", "c"]})
    chain = markov_chain(log.with_levels("day", ["mon", "fri"]), "s", ["day", "n"])
    assert list(chain.transition.to_dict()) == [("a", "b"), ("b", "c"), ("c", "c")]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"t": [1, 1]}, r"same 't' \(1\)"),
        ({"t": [1, None]}, "have no 't'"),
        ({"t": [1, 2], "pval": [1, 0.5]}, "number of events, so 0.5"),
        ({"t": [1, 2], "pval": [0, 0]}, "nothing to learn"),
        ({"time": [1, 2]}, "no variable 't'"),
    ],
)
def test_logs_that_make_no_chain(columns, message):
    with pytest.raises(dp.DuckpotError, match=message):
        markov_chain(dp.Pot({"s": ["a", "b"], **columns}), "s", "t")


def test_bad_starts():
    chain = markov_chain(dp.Pot({"t": [1, 2], "s": ["a", "b"]}), "s", "t")
    for n, start, message in [
        (-1, "a", "whole number"),
        (1, "z", "'z' is not a state"),
        (1, dp.Pot({"s": ["a", "z"]}), "does not have"),
        (1, dp.Pot({"x": ["a"]}), "on 's' alone"),
    ]:
        with pytest.raises(dp.DuckpotError, match=message):
            chain.ahead(n, start)


@pytest.mark.parametrize("min_count", [1, 5])
def test_cooccurrence_equals_a_loop_over_baskets(min_count):
    rng = np.random.default_rng(1)
    items = [[*STATES, "d", "e"][i] for i in rng.choice(6, 90, p=[0.3, 0.3, 0.2, 0.1, 0.07, 0.03])]
    orders, quantities = rng.integers(25, size=90), rng.integers(4, size=90)
    baskets = {}
    for order, item, quantity in zip(orders, items, quantities, strict=True):
        if quantity:
            baskets.setdefault(order, set()).add(item)
    alone = Counter(item for basket in baskets.values() for item in basket)
    pairs = Counter(p for basket in baskets.values() for p in itertools.permutations(basket, 2))
    pairs = {pair: n for pair, n in pairs.items() if n >= min_count}
    lines = dp.Pot({"order": orders, "item": items, "pval": quantities})
    found = cooccurrence(lines, "item", by="order", min_count=min_count)
    assert pairs and found.baskets == len(baskets)
    assert found.items.to_dict() == {(item,): n for item, n in alone.items()}
    assert found.pairs.to_dict() == pairs and found.pairs.values.dtype == np.int64
    assert found.confidence.to_dict() == approx(
        {(a, b): n / alone[a] for (a, b), n in pairs.items()}
    )
    lift = {(a, b): n * len(baskets) / alone[a] / alone[b] for (a, b), n in pairs.items()}
    assert found.lift.to_dict() == approx(lift)


def test_baskets_without_pairs_and_bad_input():
    lines = dp.Pot({"order": [1, 2], "item": ["a", "b"]})
    assert cooccurrence(lines, "item", "order").lift.to_dict() == {}
    with pytest.raises(dp.InputError, match="nothing to learn"):
        cooccurrence(lines[{"order": [3]}], "item", "order")
    with pytest.raises(dp.InputError, match="by="):
        cooccurrence(lines, "item", [])
