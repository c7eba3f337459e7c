"""Each rewrite, in a case where it fires and in one where it must not."""

import itertools
import random

import numpy as np
from pytest import approx

from duckpot import Pot
from duckpot.nodes import Contract, Normalize, sources, walk
from duckpot.optimizer import flatten, push_down
from duckpot.optimizer.cover import cells, cover

ab = Pot({"A": [0, 0, 1, 1], "B": [0, 1, 0, 1], "pval": [2, 4, 5, 9]})
bc = Pot({"B": [0, 0, 1, 1], "C": [0, 1, 0, 1], "pval": [1, 3, 7, 2]})
cd = Pot({"C": [0, 1], "D": [0, 1]})


def products(rewrite, pot):
    nodes = walk(rewrite([pot._node]))
    return [len(n.factors) for n in nodes if isinstance(n, Contract) and len(n.factors) > 1]


def reads(pot):
    found = sources(push_down([pot._node]))
    return sorted(("".join(s.keep), sorted(map(str, s.conditions))) for s in found)


def test_nested_products_become_one():
    assert products(flatten, ((ab * bc)[["B", "C"]] * cd)["D"]) == [3]


def test_a_summed_variable_stays_apart_from_its_namesake():
    pot = (ab * bc)["C"] * ab
    assert products(flatten, pot) == [2, 2]
    assert float(pot[None]) == (7 * 4 + 13 * 9) * 20


def test_max_and_sum_stay_apart():
    assert products(flatten, ((ab * bc).max_to("C") * cd)["D"]) == [2, 2]


def test_columns_and_evidence_reach_the_sources():
    assert reads((ab * bc)[{"B": 1}]["C"]) == [("", ["B = 1"]), ("C", ["B = 1"])]
    assert reads((ab.rename(A="X") / "X")[{"X": 0}][None])[-1] == ("A", ["A = 0"])


def test_evidence_does_not_pass_a_total():
    assert reads((ab / [])[{"A": 0}]) == [("AB", [])]


def test_a_sum_does_not_pass_a_max_or_a_power():
    assert reads(ab.max_to("A")) == reads((ab**2)["A"]) == [("AB", [])]


def test_a_shared_result_is_computed_once():
    shared = (ab * bc)[["A", "C"]] / []
    pot = shared["A"] * shared["C"]
    assert products(push_down, pot) == [2, 2]
    assert sum(isinstance(node, Normalize) for node in walk(push_down([pot._node]))) == 1


def test_the_order_of_a_product_does_not_matter(engine):
    rng = np.random.default_rng(0)
    tables = {xy: rng.integers(0, 300, (2, 20_000)) for xy in ["ab", "bc", "cd"]}
    pots = [engine.read(dict(zip(xy, rows, strict=True))) for xy, rows in tables.items()]
    matrices = [np.histogram2d(*rows, bins=[range(301)] * 2)[0] for rows in tables.values()]
    expected = np.linalg.multi_dot(matrices).sum(axis=1)
    for x, y, z in itertools.permutations(pots):
        pot = (x * y * z)["a"]
        assert list(pot.values) == approx(list(expected))
        planned = [engine._runner.foresee(pot._node)]
        for node in walk(planned):
            assert len({name for child in node.children for name in child.vars}) <= 2


def test_covers_contain_every_need_within_the_limit():
    rng = random.Random(0)
    for _ in range(100):
        sizes = {f"v{i}": rng.choice([1, 2, 5, 40, 3000]) for i in range(10)}
        needs = [frozenset(rng.sample(list(sizes), rng.randint(0, 3))) for _ in range(25)]
        covers = cover(needs, sizes, 2000)
        assert all(any(need <= each for each in covers) for need in needs)
        assert all(cells(each, sizes) <= 2000 or each in needs for each in covers)
    binary = dict.fromkeys("abcdefgh", 2)
    assert len(cover(map(frozenset, itertools.combinations(binary, 2)), binary, 64)) <= 4
