"""The planner of products: its steps are valid and cheap, and the engine runs them rightly."""

import itertools
import math
import random
from collections import Counter

import pytest
from networks import cells_of, joint, masses, pot, random_table

import duckpot as dp
from duckpot.hypergraph import Shape, contracted_rows, contraction_steps
from duckpot.hypergraph.costs import MOST_INPUTS, Costs
from duckpot.hypergraph.greedy import SCORES, Elimination
from duckpot.optimizer.shrink import shrink


def shapes(scopes, sizes):
    return [Shape(frozenset(s), float(math.prod(sizes[name] for name in s))) for s in scopes]


def checked(factors, sizes, keep=()):
    """The steps, once they are seen to use every table once and to sum nothing out too early."""
    steps = contraction_steps(factors, sizes, frozenset(keep))
    scopes = [factor.scope for factor in factors]
    live = set(range(len(factors)))
    holders = Counter(name for scope in [*scopes, keep] for name in scope)
    for step in steps:
        inside = frozenset().union(*(scopes[i] for i in step.inputs))
        assert step.keep <= inside and len(step.inputs) <= MOST_INPUTS
        if not step.support:
            for i in step.inputs:
                live.remove(i)
                holders.subtract(scopes[i])
            assert not any(holders[name] for name in inside - step.keep)
        holders.update(step.keep)
        live.add(len(scopes))
        scopes.append(step.keep)
    assert live == {len(scopes) - 1} and steps[-1].keep == frozenset(keep)
    return steps


def dense_work(factors, steps, sizes):
    scopes = [factor.scope for factor in factors] + [step.keep for step in steps]
    unions = (set().union(*(scopes[i] for i in step.inputs)) for step in steps)
    return sum(math.prod(sizes[name] for name in names) for names in unions)


@pytest.mark.parametrize("seed", range(40))
def test_steps_are_valid_and_repeatable(seed):
    rng = random.Random(seed)
    sizes = {f"v{i}": rng.choice([1, 2, 5, 30, 1000]) for i in range(rng.randint(4, 16))}
    scopes = [rng.sample(list(sizes), rng.randint(0, 4)) for _ in range(rng.randint(1, 20))]
    factors = [Shape(s, rows ** rng.uniform(0.4, 1)) for s, rows in shapes(scopes, sizes)]
    keep = {name for scope in scopes for name in scope if rng.random() < seed % 3 / 5}
    assert checked(factors, sizes, keep) == checked(factors, dict(reversed(sizes.items())), keep)


@pytest.mark.parametrize("scopes", list(itertools.permutations(["ab", "bc", "cd"])))
def test_a_sparse_chain_is_summed_from_its_far_end(scopes):
    factors = [Shape(frozenset(scope), 1e6) for scope in scopes]
    steps = checked(factors, dict.fromkeys("abcd", 1e4), "a")
    assert [set(step.keep) for step in steps] == [{"c"}, {"b"}, {"a"}]


def test_sparse_rows_decide_the_order():
    sizes = dict.fromkeys("abcd", 1000)
    for sparse, first in [(0, {0, 1}), (2, {1, 2})]:
        factors = shapes(["ab", "bc", "cd"], sizes)
        factors[sparse] = factors[sparse]._replace(rows=10)
        assert set(checked(factors, sizes, "ad")[0].inputs) == first


@pytest.mark.parametrize(
    "scope", [lambda i: [f"x{i}", f"x{i + 1}"], lambda i: ["x0", f"y{i}"], lambda i: ["x0"]]
)
def test_thousands_of_tiny_tables_share_steps(scope):
    scopes = [scope(i) for i in range(2000)]
    sizes = {name: 2 for names in scopes for name in names}
    steps = checked(shapes(scopes, sizes), sizes, ["x0"])
    assert len(steps) <= 450 and max(step.rows for step in steps) <= 4


def test_a_costly_plan_is_improved_past_the_greedy_ones():
    rng = random.Random(1)
    sizes = {f"v{i}": rng.randint(2, 6) for i in range(60)}
    factors = shapes([rng.sample(list(sizes), 3) for _ in range(50)], sizes)
    greedy = (Elimination(factors, Costs(sizes), frozenset(), None, k) for k in range(SCORES))
    least = min(dense_work(factors, each.steps, sizes) for each in greedy)
    assert dense_work(factors, checked(factors, sizes), sizes) < 0.75 * least


def test_records_bound_every_step():
    names = [f"f{i}" for i in range(40)]
    sizes = dict.fromkeys(names, 20) | {"c": 3}
    factors = [*shapes([[name, "c"] for name in names], sizes), Shape(frozenset(names), 1e5)]
    steps = checked(factors, sizes, names)
    assert any(step.support for step in steps) and max(step.rows for step in steps) <= 3e5


def test_a_few_records_cost_little_more_than_their_evidence():
    sizes = dict.fromkeys("abcdefg", 30) | dict.fromkeys("uvwxyz", 10)
    hidden = shapes(["abc", "bcd", "cde", "def", "efg"], sizes)
    readings = shapes(["au", "bv", "cw", "dx", "ey", "fz"], sizes)
    steps = checked([*hidden, *readings, Shape(frozenset("uvwxyz"), 2)], sizes, "uvwxyzg")
    assert max(step.rows for step in steps) <= 2 * 30**3


def test_the_estimate_for_one_step():
    sizes = dict.fromkeys("abc", 100)
    factors = [Shape(frozenset("ab"), 1000), Shape(frozenset("bc"), 200)]
    assert contracted_rows(factors, sizes, frozenset("abc")) == 2000
    assert contracted_rows(factors, sizes, frozenset("a")) == 100


@pytest.mark.parametrize("seed", range(25))
def test_shrunk_factors_give_the_same_product(seed):
    rng = random.Random(seed)
    tables = [random_table(rng, rng.sample("abcdef", rng.randint(0, 3))) for _ in range(6)]
    tables = [
        (names, {c: w for c, w in t.items() if rng.random() < 0.9} or t) for names, t in tables
    ]
    product = math.prod(map(pot, tables[1:]), start=pot(tables[0]))
    name, *keep = rng.sample(product.vars, 3)
    evidence = {
        name: [next(row[name] for row, _ in joint([t for t in tables if name in t[0]][:1]))]
    }
    expected = masses(joint(tables), keep, evidence)
    assert cells_of(product[evidence][keep]) == pytest.approx(expected)


def test_shrinking_numbers_only_what_is_summed_out():
    tables = [("ab", {("x", "p"): 2.0, ("y", "q"): 3.0, ("z", "r"): 5.0})]
    tables += [("bc", {("p", "u"): 7.0, ("q", "u"): 1.0, ("s", "v"): 1.0})] * 3
    product = dp.algebra.product(*(pot(table)._node for table in tables))
    (node,) = shrink([dp.nodes.intern(dp.nodes.Contract(product.factors, ("a",)))])
    assert [factor.table.data.to_pydict() for factor in node.factors[:2]] == [
        {"a": ["x", "y"], "b": [0, 1], "pval": [2, 3]},
        {"b": [0, 1], "pval": [7, 1]},
    ]
