"""Inference in models and networks, against a list of every assignment."""

import itertools
import math
import random

import pytest
from networks import (
    SHAPES,
    cells_of,
    joint,
    levels_of,
    masses,
    network,
    posterior,
    pot,
    random_cpts,
    random_table,
)
from pytest import approx

import duckpot as dp
from duckpot import Pot


def yes(result):
    return result.to_dict()["yes",]


@pytest.fixture(scope="module", params=[*SHAPES, 1, 2, 3])
def case(request):
    """A model, its assignments, and possible evidence with a level and a set."""
    rng = random.Random(str(request.param))
    if request.param in SHAPES:
        tables = [random_table(rng, names) for names in SHAPES[request.param]]
        model = dp.Model(map(pot, tables))
    else:
        cpts = random_cpts(rng)
        tables, model = cpts.values(), network(cpts)
    rows = joint(tables)
    row, _ = rng.choice(rows)
    one, two, many = rng.sample(sorted(row), 3)
    return model, rows, {one: row[one], two: row[two], many: [row[many], levels_of(many)[0]]}


def test_query(case):
    model, rows, evidence = case
    for names in (["a"], ["i", "c"], list(evidence)[:1], []):
        for given in (None, evidence):
            result = model.query(names, given)
            assert result.vars == names
            assert cells_of(result) == approx(posterior(rows, names, given))


def test_likelihood_evidence(case):
    model, rows, evidence = case
    soft = random_table(random.Random(0), "hb")
    weighted = [(row, w * soft[1].get((row["h"], row["b"]), 0)) for row, w in rows]
    weighted = [each for each in weighted if each[1]]
    assert cells_of(model.query("d", pot(soft))) == approx(posterior(weighted, "d"))
    assert cells_of(model.query("d", {"h": pot(soft)})) == approx(posterior(weighted, "d"))
    both = model.query("d", [evidence, pot(soft)])
    assert cells_of(both) == approx(posterior(weighted, "d", evidence))


def test_marginals(case):
    model, rows, evidence = case
    found = model.marginals(evidence)
    assert set(found) == set(model.vars) - set(list(evidence)[:2])
    for name, result in found.items():
        assert cells_of(result) == approx(posterior(rows, [name], evidence))


def test_map(case):
    model, rows, evidence = case
    free = [name for name in model.vars if name not in list(evidence)[:2]]
    for names in (None, ["a", "e", "i"], list(evidence)[:1]):
        best = model.map(names, evidence)
        assert list(best) == (names or free)
        found = masses(rows, best, evidence)
        assert found[tuple(best.values())] == approx(max(found.values()))


def test_log_evidence(case):
    model, rows, evidence = case
    share = masses(rows, [], evidence)[()] / masses(rows, [])[()]
    assert model.log_evidence(evidence) == approx(math.log(share))


@pytest.mark.parametrize("observed", [False, True])
def test_sample(case, observed):
    model, rows, evidence = case
    evidence, n = evidence if observed else None, 40_000
    drawn = model.sample(n, seed=1, evidence=evidence)
    assert drawn.vars == model.vars
    counts = drawn.to_dict()
    assert sum(counts.values()) == n
    assert counts.keys() <= masses(rows, model.vars, evidence).keys()
    records = [(dict(zip(model.vars, cell, strict=True)), k) for cell, k in counts.items()]
    for names in ("ai", "bc", "def", "gh"):
        shares = posterior(records, names)
        for cell, share in posterior(rows, names, evidence).items():
            assert shares.get(cell, 0) == approx(share, abs=0.012)


def test_a_seed_repeats_a_sample(asia):
    assert asia.sample(500, seed=3) == asia.sample(500, seed=3) != asia.sample(500, seed=4)
    assert asia.sample(0).n == 0


@pytest.mark.parametrize("seed", range(4))
def test_do(seed):
    cpts = random_cpts(random.Random(seed))
    level = levels_of("c")[1]
    rows = joint((cpts | {"c": (["c"], {(level,): 1})}).values())
    evidence = {"h": rows[0][0]["h"]}
    net = network(cpts)
    for names in ("i", "ac", "b"):
        result = net.query(list(names), evidence, do={"c": level})
        assert cells_of(result) == approx(posterior(rows, names, evidence))
    found = net.marginals(evidence, do={"c": level})
    assert "c" not in found
    assert cells_of(found["g"]) == approx(posterior(rows, "g", evidence))


def test_do_with_evidence_on_another_cause():
    fair = {(0,): 0.5, (1,): 0.5}
    y = {}
    for x, z, w in itertools.product([0, 1], repeat=3):
        p = 0.1 + 0.2 * x + 0.1 * z + 0.5 * w
        y |= {(x, z, w, 1): p, (x, z, w, 0): 1 - p}
    x = {(0, 0): 0.9, (0, 1): 0.1, (1, 0): 0.2, (1, 1): 0.8}
    net = network({"Z": ("Z", fair), "W": ("W", fair), "X": ("ZX", x), "Y": ("XZWY", y)})
    assert net.query("Y", {"W": 1}, do={"X": 1}).to_dict()[1,] == approx(0.85)
    with pytest.raises(dp.UndefinedError, match="impossible"):
        net.query("Y", {"X": 0}, do={"X": 1})


def test_asia(asia):
    seen = {"asia": "yes", "dysp": "yes"}
    assert yes(asia.query("dysp")) == approx(0.435971, abs=1e-6)
    assert yes(asia.query("lung", seen)) == approx(0.099525, abs=1e-6)
    assert yes(asia.query("tub", seen | {"xray": "yes"})) == approx(0.391712, abs=1e-6)
    assert list(asia.query("lung").to_dict()) == [("yes",), ("no",)]
    assert ("lung", "either") in asia.edges and len(asia.edges) == 8
    assert asia.cpt("either").vars == ["lung", "tub", "either"]


def test_impossible_evidence_is_found_far_from_the_question(asia):
    evidence = {"either": "no", "lung": "yes", "tub": "no"}
    for ask in (
        lambda: asia.query("asia", evidence),
        lambda: asia.query("xray", {"either": "no", "lung": "yes"}),
        lambda: asia.marginals(evidence),
        lambda: asia.marginals(dict.fromkeys(asia.vars, "no") | evidence),
        lambda: asia.map("asia", evidence),
        lambda: asia.sample(5, evidence=evidence),
        lambda: dp.Model(asia.pots).query("asia", evidence),
    ):
        with pytest.raises(dp.UndefinedError, match="impossible.*either = 'no'"):
            ask()
    assert asia.log_evidence(evidence) == -math.inf


@pytest.mark.parametrize("seed", range(6))
def test_any_evidence_in_a_network_with_many_zeros(seed):
    rng = random.Random(seed)
    cpts = random_cpts(rng, zeros=0.7)
    net, rows = network(cpts), joint(cpts.values())
    for _ in range(15):
        target, *observed = rng.sample(net.vars, 5)
        evidence = {name: rng.choice(levels_of(name)) for name in observed}
        if expected := posterior(rows, target, evidence):
            assert cells_of(net.query(target, evidence)) == approx(expected)
        else:
            with pytest.raises(dp.UndefinedError, match="impossible"):
                net.query(target, evidence)


def test_evidence_that_is_no_level():
    table = Pot({"A": [1, 2, 3], "pval": [0.2, 0.3, 0.5]})
    other = Pot({"B": [0, 1], "pval": [0.5, 0.5]})
    for model in (dp.Model([table, other]), dp.BayesNet({"A": table, "B": other})):
        for evidence in (0, [0, 7], dp.between(5, 9), []):
            with pytest.raises(dp.UndefinedError, match="impossible"):
                model.query("B", {"A": evidence})
        assert model.query("A", {"A": dp.between(2, 3)}).values == approx([0.375, 0.625])
        assert model.query("A", {"A": "2"}).to_dict() == {(2,): 1}


def test_only_relevant_tables_are_read(asia):
    assert "xray" not in asia.query("lung", {"smoke": "yes"}).sql()
    assert "tub" not in asia.query("lung", {"smoke": "yes", "tub": "no"}).sql().split("error")[0]


def test_equal_factors_are_not_merged():
    test = Pot({"ill": [1, 0], "pval": [0.9, 0.1]})
    prior = Pot.binary_pot("ill", 0.01)
    assert dp.Model([prior, test, test]).query("ill").to_dict()[1,] == approx(0.45)
    assert dp.BayesNet({"ill": prior}).query("ill", [test, test]).to_dict()[1,] == approx(0.45)


def test_many_small_likelihoods_do_not_underflow():
    cpts = {"c": ("c", {(0,): 0.5, (1,): 0.5})}
    for i in range(120):
        p, q = (0.001, 0.002) if i % 2 else (0.002, 0.001)
        cpts[f"f{i}"] = (["c", f"f{i}"], {(0, 1): p, (0, 0): 1 - p, (1, 1): q, (1, 0): 1 - q})
    net, seen = network(cpts), {f"f{i}": 1 for i in range(120)}
    assert net.query("c", seen).values == approx([0.5, 0.5])
    assert net.log_evidence(seen) == approx(60 * math.log(2e-6))
    assert net.map("c", seen | {"f0": 0}) == {"c": 1}
    assert net.predict({name: [1] for name in seen}, "c").values == approx([0.5, 0.5])


def test_a_chain_of_2000_variables():
    step = {(0, 0): 0.9e-3, (0, 1): 0.1e-3, (1, 0): 0.2e-3, (1, 1): 0.8e-3}
    model = dp.Model(pot(([f"x{i}", f"x{i + 1}"], step)) for i in range(1999))
    assert model.query("x1999", {"x0": 1}).values == approx([2 / 3, 1 / 3])


def test_float_levels_that_differ_by_rounding_are_one():
    prior = Pot({"p": [0.1 + 0.2, 0.6], "pval": [0.5, 0.5]})
    coin = Pot({"p": [0.3, 0.3, 0.6, 0.6], "y": [0, 1, 0, 1], "pval": [0.7, 0.3, 0.4, 0.6]})
    for model in (dp.Model([prior, coin]), dp.BayesNet({"p": prior, "y": coin})):
        assert model.marginals()["y"].values == approx([0.55, 0.45])
        assert model.query("y", {"p": 0.3}).values == approx([0.7, 0.3])
        assert model.map(evidence={"y": 0}) == {"p": approx(0.3)}
        assert model.sample(2000, seed=0)["y"].values == approx([1100, 900], abs=80)


def test_parents_in_any_order():
    cpts = random_cpts(random.Random(5))
    turned = {
        child: (names[::-1], {cell[::-1]: p for cell, p in cells.items()})
        for child, (names, cells) in reversed(cpts.items())
    }
    assert network(turned).query(["i", "h"]).allclose(network(cpts).query(["i", "h"]))


def test_factors_may_be_files(tmp_path):
    rng = random.Random(0)
    tables = [random_table(rng, names) for names in ("ag", "gd", "dae")]
    pot(tables[0]).to_parquet(tmp_path / "one.parquet")
    pot(tables[1]).to_csv(tmp_path / "two.csv")
    with dp.connect() as engine:
        files = [engine.read(tmp_path / name) for name in ("one.parquet", "two.csv")]
        model, rows = dp.Model([*files, pot(tables[2])]), joint(tables)
        assert engine.scans == 0
        evidence = {"g": "x"}
        assert cells_of(model.query("d", evidence)) == approx(posterior(rows, "d", evidence))
        assert cells_of(model.marginals(evidence)["a"]) == approx(posterior(rows, "a", evidence))
        assert model.map() == max(rows, key=lambda row: row[1])[0]
        assert float(model.sample(10, seed=0)[None]) == 10
        scored = model.predict({"g": ["x"]}, "d")[{"g": "x"}]
        assert cells_of(scored) == approx(posterior(rows, "d", evidence))


def test_a_query_too_large_is_refused_with_its_size():
    cells = dict.fromkeys(itertools.product(range(10), repeat=2), 1.0)
    model = dp.Model(pot((pair, cells)) for pair in itertools.combinations("abcdefghijklmn", 2))
    for ask in (lambda: model.query("a"), model.marginals, model.map, lambda: model.sample(1)):
        with pytest.raises(dp.TooLargeError, match=r"about \d.*e\+1\d"):
            ask()


@pytest.mark.parametrize(
    ("cpts", "message"),
    [
        ({"A": ("A", {(0,): 0.5, (1,): 0.49})}, "'A' sums to 0.99"),
        ({"A": ("A", {(0,): 1}), "B": ("AB", {(0, 0): 3})}, "'B' sums to 3, not 1, where A = 0"),
        ({"A": ("BA", {(0, 0): 1}), "B": ("AB", {(0, 0): 1})}, "cycle: 'A' -> 'B' -> 'A'"),
        ({"B": ("AB", {(0, 0): 1})}, "'A', a parent of 'B', has no table"),
        ({"B": ("A", {(0,): 1})}, "table of 'B' lacks that variable"),
        (
            {"A": ("A", {(0,): 0.5, (1,): 0.5}), "B": ("AB", {(0, 0): 1})},
            "'B' has no row for A = 1",
        ),
        ({"A": ("A", {(0,): 1}), "B": ("AB", {("0", 0): 1})}, "'A' is integer"),
        ({"A": ("A", {})}, "'A' is empty"),
        ({}, "takes a dict"),
    ],
)
def test_a_faulty_network_names_its_variable(cpts, message):
    with pytest.raises(dp.InputError, match=message):
        network(cpts)


def test_rounded_rows_are_rescaled():
    net = network({"A": ("A", {(0,): 0.33, (1,): 0.33, (2,): 0.33})})
    assert net.cpt("A").values == approx([1 / 3] * 3)


def test_bad_arguments(asia):
    for ask in (
        lambda: asia.query("lungs"),
        lambda: asia.query("lung", {"smok": "yes"}),
        lambda: asia.query("lung", Pot({"smok": [1]})),
        lambda: asia.query("lung", do={"smok": "yes"}),
        lambda: asia.cpt("lungs"),
    ):
        with pytest.raises(dp.UnknownVariableError, match="Did you mean"):
            ask()
    for ask, message in [
        (lambda: asia.query("lung", "smoke"), "Evidence is a dict"),
        (lambda: asia.query(["lung", "lung"]), "twice"),
        (lambda: asia.query("lung", do={"smoke": ["yes", "no"]}), "one level"),
        (lambda: asia.query("lung", do={"smoke": "often"}), "'often' is not a level"),
        (lambda: dp.Model(asia.pots).query("lung", do={"smoke": "yes"}), "needs a BayesNet"),
        (lambda: dp.Model([]), "at least one Pot"),
        (lambda: asia.sample(-1), "whole number"),
        (lambda: asia.sample(10**12), "past the limit"),
    ]:
        with pytest.raises(dp.DuckpotError, match=message):
            ask()


def test_plots_name_every_variable(asia):
    pyplot = pytest.importorskip("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    ax = asia.plot()
    places = {text.get_text(): text.get_position() for text in ax.texts}
    assert all(places[parent][1] > places[child][1] for parent, child in asia.edges)
    ax = dp.Model([Pot({r"$\bad{$": [0], "b": [1]}), Pot({"b": [1], "c": [2]})]).plot()
    ax.figure.canvas.draw()
    assert {r"$\bad{$", "b", "c"} <= {text.get_text() for text in ax.texts}
    pyplot.close("all")
