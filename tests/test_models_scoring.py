"""Batch scoring, tables with absent rows, and joints from marginals."""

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


@pytest.mark.parametrize("kind", [0, 1, "cycles", "apart"])
@pytest.mark.parametrize("blanks", [0, 0.3])
@pytest.mark.parametrize("numbered", [False, True])
def test_predict(kind, blanks, numbered, monkeypatch):
    if numbered:  # as the records of a large batch are
        monkeypatch.setattr("duckpot.optimizer.shrink._WORTH_DECODING", 1)
    rng = random.Random(str(kind))
    if kind in SHAPES:
        tables = [random_table(rng, names) for names in SHAPES[kind]]
        model = dp.Model(map(pot, tables))
    else:
        cpts = random_cpts(rng)
        tables, model = cpts.values(), network(cpts)
    rows, names = joint(tables), "abcgh"
    records = [
        {n: None if rng.random() < blanks and None not in levels_of(n) else row[n] for n in names}
        for row, _ in rng.choices(rows, k=20)
    ]
    expected = {}
    for i, record in enumerate(records):
        known = {n: v for n, v in record.items() if v in levels_of(n)}
        for cell, share in posterior(rows, "e", known).items():
            expected[(i, *record.values(), *cell)] = share
    data = {"id": range(20)} | {n: [record[n] for record in records] for n in names}
    result = model.predict(Pot(data), "e")
    assert result.vars == ["id", *names, "e"]
    assert cells_of(result) == approx(expected)


def test_predict_counts_a_record_once_and_ignores_its_target(asia):
    data = Pot({"smoke": ["yes", "yes", "no"], "lung": ["yes", "no", "no"], "pval": [5, 2, 1]})
    assert asia.predict(data, "lung").allclose(asia.cpt("lung"))
    assert asia.predict(data[{"smoke": []}], "lung").n == 0


def test_predict_with_a_value_that_is_no_level(asia):
    data = {"smoke": ["yes", "daily", None]}
    with pytest.raises(dp.InputError, match="'smoke' has the value 'daily'"):
        asia.predict(data, "lung")
    with pytest.raises(dp.InputError, match="Nor is any other"):
        asia.predict({"smoke": ["Y", "N"]}, "lung")
    with pytest.raises(dp.UndefinedError, match="'No' is not a level of 'smoke'"):
        asia.query("lung", {"smoke": ["yes", "No"]})
    found = asia.predict(data, "lung", unseen="ignore")[{"lung": "yes"}].to_dict()
    assert found == approx({("yes",): 0.1, ("daily",): 0.055, (None,): 0.055})
    assert asia.predict({"smoke": [None]}, "lung").values == approx([0.055, 0.945])


def test_predict_reads_labels_as_the_models_type():
    cells = {("1", 0): 1.0, ("2", 1): 1.0}
    net = network({"A": ("A", {("1",): 0.5, ("2",): 0.5}), "B": ("AB", cells)})
    assert net.predict({"A": [1, 2]}, "B").to_dict() == {(1, 0): 1, (2, 1): 1}


def test_predict_names_an_impossible_record(asia):
    data = {"either": ["yes", "no"], "lung": ["yes", "yes"]}
    with pytest.raises(dp.UndefinedError, match="either = 'no' and lung = 'yes'"):
        asia.predict(data, "smoke")
    with pytest.raises(dp.InputError, match="some of the model's other variables"):
        asia.predict({"age": [3]}, "smoke")


def test_predict_never_builds_the_joint_of_what_is_observed():
    """A hidden chain with 24 readings of 30 levels, against the forward algorithm."""
    rng, steps, levels = random.Random(0), 24, range(30)
    move = {(0, 0): 0.8, (0, 1): 0.2, (1, 0): 0.3, (1, 1): 0.7}
    emit = {(h, o): (o + 1 if h else 30 - o) / 465 for h in (0, 1) for o in levels}
    cpts = {"h0": (["h0"], {(0,): 0.5, (1,): 0.5})}
    for i in range(steps):
        cpts[f"o{i}"] = ([f"h{i}", f"o{i}"], emit)
        cpts[f"h{i + 1}"] = ([f"h{i}", f"h{i + 1}"], move)
    records = [[rng.choice([*levels, None]) for _ in range(steps)] for _ in range(1500)]
    data = {f"o{i}": [record[i] for record in records] for i in range(steps)}
    found = network(cpts).predict(data, f"h{steps}").to_dict()
    for record in records:
        p = [0.5, 0.5]
        for o in record:
            p = [sum(p[h] * emit.get((h, o), 1) * move[h, to] for h in (0, 1)) for to in (0, 1)]
        assert found[(*record, 1)] == approx(p[1] / sum(p))


SPARSE = {
    "A": ("A", {(0,): 0.5, (1,): 0.5}),
    "B": ("B", {(0,): 0.25, (1,): 0.75}),
    "C": ("ABC", {(0, 0, 0): 1, (0, 1, 0): 0.2, (0, 1, 1): 0.8, (1, 0, 1): 1}),
    "D": ("AD", {(0, 0): 0.5, (0, 1): 0.5, (1, 1): 1}),
}


def test_an_unseen_setting_is_an_error_only_where_it_matters():
    net = network(SPARSE, absent="error")
    for ask in (
        lambda: net.query("C"),
        lambda: net.query("C", {"A": 1}),
        lambda: net.query("C", {"A": 1, "B": 1}),
        lambda: net.query("A", {"C": 1}),
        lambda: net.query("C", do={"A": 1}),
        lambda: net.log_evidence({"C": 1}),
        lambda: net.sample(100, seed=0),
        lambda: net.predict({"A": [0, 1], "B": [1, 1]}, "C"),
        lambda: net.predict({"A": [0, None], "B": [1, 1]}, "C"),
        lambda: net.predict({"C": [None, 1], "B": [0, 1]}, "A"),
        net.marginals,
        net.map,
    ):
        with pytest.raises(dp.UndefinedError, match="'C' where A = 1, B = 1"):
            ask()
    assert net.query("D").values == approx([0.25, 0.75])
    assert net.query("C", {"D": 0}).values == approx([0.4, 0.6])  # D = 0 rules out A = 1
    assert net.query("D", {"A": 1, "B": 1, "C": 0}).to_dict() == {(1,): 1}
    assert net.predict({"A": [0], "B": [1]}, "C").values == approx([0.2, 0.8])
    blank = net.predict({"C": [None, 1], "B": [1, 0]}, "A")
    assert blank.to_dict() == approx({(1, 0, 1): 1, (None, 1, 0): 0.5, (None, 1, 1): 0.5})


@pytest.fixture(scope="module")
def wide():
    """A child of six parents with 100 levels each, of whose settings 100 are stored."""
    rng = random.Random(0)
    cpts = {name: (name, {(i,): 0.01 for i in range(100)}) for name in "abcdef"}
    cpts["a"] = ("a", {(i,): 0.0101 if i == 7 else 0.9899 / 99 for i in range(100)})
    settings = [(7, *rng.choices(range(100), k=5)) for _ in range(100)]
    cells = {(*setting, y): p for setting in settings for y, p in [("no", 0.1), ("yes", 0.9)]}
    return cpts | {"y": ("abcdefy", cells)}, settings


def test_a_huge_space_of_parents_with_uniform_absent_rows(wide, tmp_path):
    cpts, settings = wide
    network(cpts, absent={"y": "uniform"}).save(tmp_path / "net.parquet")
    net = dp.load_model(tmp_path / "net.parquet")
    assert net.absent == {"y": "uniform"} and net.cpt("y", stored=True).n == 200
    assert net.query("y").to_dict()["yes",] - 0.5 == approx(0.4 * 100 * 0.0101e-10, rel=1e-3)
    first = dict(zip("abcdef", settings[0], strict=True))
    five = {name: first[name] for name in "abcde"}
    assert net.query("y", five).values == approx([0.496, 0.504])
    assert net.query("f", five | {"y": "yes"}).to_dict()[first["f"],] == approx(0.9 / 50.4)
    assert net.marginals(five)["y"].values == approx([0.496, 0.504])
    best = net.map(evidence={"y": "yes"})
    assert tuple(best.values()) in settings
    data = {name: [level, 0] for name, level in first.items()}
    assert net.predict(data, "y")[{"y": "yes"}].values == approx([0.5, 0.9])
    assert net.sample(4000, seed=0)["y"].values == approx([2000, 2000], abs=150)
    net.to_bif(tmp_path / "net.bif")
    assert dp.read_bif(tmp_path / "net.bif").query("y", five).values == approx([0.496, 0.504])


def test_a_huge_space_of_parents_with_undefined_absent_rows(wide, tmp_path):
    cpts, settings = wide
    network(cpts, absent="error").save(tmp_path / "net.parquet")
    net = dp.load_model(tmp_path / "net.parquet")
    first = dict(zip("abcdef", settings[0], strict=True))
    assert net.query("y", first).values == approx([0.1, 0.9])
    with pytest.raises(dp.UndefinedError, match="'y' where a = 7, b = .*never seen"):
        net.query("y", {"a": 7})
    with pytest.raises(dp.UndefinedError, match="'y' where a = 0, b = 0"):
        net.predict({name: [level, 0] for name, level in first.items()}, "y")
    with pytest.raises(dp.InputError, match="BIF cannot say"):
        net.to_bif(tmp_path / "net.bif")


def fitted(rows, scopes):
    """Iterative proportional fitting of the full joint, from uniform."""
    names = sorted({name for scope in scopes for name in scope})
    cells = itertools.product(*map(levels_of, names))
    fit = [(dict(zip(names, cell, strict=True)), 1.0) for cell in cells]
    targets = [posterior(rows, scope) for scope in scopes]
    for scope, target in list(zip(scopes, targets, strict=True)) * 40:
        now = masses(fit, scope)
        keys = (tuple(row[name] for name in scope) for row, _ in fit)
        fit = [
            (r, w * target[k] / now[k]) for (r, w), k in zip(fit, keys, strict=True) if k in target
        ]
    return names, posterior(fit, names)


@pytest.mark.parametrize(
    "scopes", [["ab", "bc", "bcd", "e"], ["ab", "bc", "ca"], ["ab", "bc", "cd", "da", "de", "ab"]]
)
def test_from_marginals(scopes):
    rows = joint([random_table(random.Random(0), "abcde")])
    tables = [pot((s, masses(rows, s))) * (i + 1) for i, s in enumerate(scopes)]
    names, expected = fitted(rows, scopes)
    model = dp.Model.from_marginals(tables)
    assert cells_of(model.query(names)) == approx(expected, rel=1e-6)
    assert math.isclose(model.log_evidence({}), 0, abs_tol=1e-12)


def test_marginals_that_contradict_each_other():
    ab = Pot({"A": [0, 1], "B": [0, 1], "pval": [1, 1]})
    with pytest.raises(dp.UndefinedError, match="contradict.*shares of 'B'"):
        dp.Model.from_marginals([ab, Pot({"B": [0, 1], "C": [0, 1], "pval": [1, 2]})])
    for rare in (0, 0.05):
        same = {(0, 0): 1, (1, 1): 1, (0, 1): rare, (1, 0): rare}
        differ = {(a, 1 - b): p for (a, b), p in same.items()}
        with pytest.raises(dp.UndefinedError, match="contradict.*no joint"):
            dp.Model.from_marginals(map(pot, [("AB", same), ("BC", same), ("AC", differ)]))
