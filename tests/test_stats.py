"""Statistics against scipy and published values.

Berkeley's admissions are from Bickel, Hammel and O'Connell (1975). The Titanic counts are those of
the 891 passengers in Kaggle's training set.
"""

import itertools
import json
import math
from pathlib import Path

import numpy as np
import pytest
from pytest import approx
from scipy import stats as scipy
from scipy.stats import contingency

import duckpot as dp
from duckpot import Pot, stats
from duckpot.cli import main
from duckpot.engines import sizing

PATH = Path(__file__).parents[1] / "examples" / "berkeley.csv"
BERKELEY = dp.read(PATH, weight="n")


def two_by_two(a, b, c, d):
    return Pot({"x": [1, 1, 0, 0], "y": [1, 0, 1, 0], "pval": [a, b, c, d]})


def compare(*counts, **options):
    return stats.risk(two_by_two(*counts), event={"y": 1}, exposure={"x": 1}, **options)


def sparse(seed):
    """A dense array, and a Pot of it with a missing level, absent cells and stored zeros."""
    rng = np.random.default_rng(seed)
    dense = rng.integers(0, 9, (3, 4, 5)) * (rng.random((3, 4, 5)) < 0.6)
    dense[0, 0] = 0
    cells = {(z, x or None, y): n for (z, x, y), n in np.ndenumerate(dense) if n or y % 2}
    return dense, Pot.from_counter(cells, ["nats", "in_row", "y"])


def trimmed(table):
    return table[table.any(axis=1)][:, table.any(axis=0)]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(("method", "power"), [("chi2", 1), ("g", 0)])
def test_tests_match_scipy_stratum_by_stratum(seed, method, power):
    dense, pot = sparse(seed)
    each = [scipy.chi2_contingency(trimmed(t), False, power) for t in dense]
    statistic, dof = sum(t.statistic for t in each), sum(t.dof for t in each)
    found = stats.independence_test(pot, "in_row", "y", given="nats", method=method)
    assert found == approx((statistic, dof, scipy.chi2.sf(statistic, dof)))
    joint = scipy.chi2_contingency(trimmed(dense.reshape(12, 5)), False, power)
    found = stats.independence_test(pot, ["nats", "in_row"], "y", method=method)
    assert found == approx((joint.statistic, joint.dof, joint.pvalue))


def test_berkeley_tests():
    overall = stats.independence_test(BERKELEY, "gender", "admit")
    assert (overall.statistic, overall.dof) == (approx(92.205280, abs=1e-6), 1)
    assert overall.pvalue == approx(7.8136e-22, rel=1e-4, abs=0)
    within = stats.independence_test(BERKELEY, "gender", "admit", given="dept")
    assert within == approx((19.938413, 6, 0.002840), abs=1e-6)


def test_a_constant_is_independent_of_everything():
    pot = Pot({"x": [1, 1], "y": [0, 1], "pval": [3, 4]})
    assert stats.independence_test(pot, "x", "y") == (0, 0, 1)
    assert stats.associations(pot).to_pylist()[0]["cramers_v"] == 0


def test_mutual_information_is_a_difference_of_entropies():
    _, pot = sparse(5)
    expected = pot.entropy("y", given="nats") - pot.entropy("y", given=["nats", "in_row"])
    for scaled in (pot, pot.normalize(), pot * 1e-200 * 1e-200):
        assert stats.mutual_information(scaled, "in_row", "y", "nats") == approx(expected)


def test_kl_matches_scipy_and_survives_underflow():
    p, q = two_by_two(1, 0, 3, 4), two_by_two(5, 1, 1, 2)[["y", "x"]]
    assert stats.kl(p, q) == approx(scipy.entropy([1, 0, 3, 4], [5, 1, 1, 2], base=2))
    assert stats.kl(p, p * 3) == approx(0, abs=1e-15)
    sharp = Pot({"x": [0, 1], "pval": [1, 0.5]}) ** 4000
    assert stats.kl(Pot({"x": [0, 1]}), sharp) == approx(1999)


def test_titanic_risks():
    found = compare(233, 81, 109, 468)
    assert found.ratio == approx((3.928037, 3.276995, 4.708422), abs=1e-6)
    assert found.difference == approx((0.553130, 0.495144, 0.611116), abs=1e-5)
    assert found.odds_ratio.value == approx(12.350663, abs=1e-6)
    exact = contingency.odds_ratio([[233, 81], [109, 468]], kind="sample").confidence_interval(0.9)
    assert compare(233, 81, 109, 468, level=0.9).odds_ratio[1:] == approx(exact)


def test_risk_with_compound_evidence_and_missing_levels():
    rows = [("f", 30, 1, 4), ("f", 30, None, 4), ("f", 9, 1, 1), ("m", 40, 0, 9), (None, 50, 1, 7)]
    pot = Pot(dict(zip(["sex", "age", "ill", "pval"], zip(*rows, strict=True), strict=True)))
    found = stats.risk(pot, {"ill": 1}, {"sex": "f", "age": dp.between(18)})
    assert (found.exposed, found.unexposed) == (0.5, 0.1)


@pytest.mark.parametrize("zero", range(4))
def test_a_zero_cell_gives_a_value_inside_its_interval(zero):
    a, b, c, d = (0 if i == zero else 10 + i for i in range(4))
    found = compare(a, b, c, d)
    assert found.ratio.value == approx(contingency.relative_risk(a, a + b, c, c + d).relative_risk)
    assert found.odds_ratio.value == (0 if zero in (0, 3) else math.inf)
    for value, low, high in found[:3]:
        assert low <= value <= high and low < high


def test_adjusting_for_department_reverses_berkeley():
    adjusted = stats.adjust(BERKELEY, "admit", "gender", over="dept")
    assert adjusted.vars == ["gender", "admit"]
    expected = {("male",): 0.387319, ("female",): 0.429955}
    assert adjusted[{"admit": "admitted"}].to_dict() == approx(expected, abs=1e-6)
    assert stats.adjust(BERKELEY, "admit", "gender", []) == BERKELEY.prob("admit", "gender")


def test_an_empty_stratum_is_named():
    absent = BERKELEY.where("dept <> 'B' OR gender <> 'female'")
    for pot in (absent, absent + 0):
        adjusted = stats.adjust(pot, "admit", "gender", "dept")
        for asked in (adjusted, adjusted[{"admit": "admitted"}]):
            with pytest.raises(dp.UndefinedError, match="gender = female, dept = B is empty"):
                asked.to_dict()
    unused = BERKELEY.with_levels("dept", list("ABCDEFG")) + 0
    assert stats.adjust(unused, "admit", "gender", "dept").n == 4


@pytest.mark.parametrize("small_result", [100_000, 12])
def test_associations_match_scipy(small_result, monkeypatch):
    monkeypatch.setattr(sizing, "SMALL", small_result)
    dense, pot = sparse(2)
    found = stats.associations(pot).to_pylist()
    assert [row["mutual_information"] for row in found] == sorted(
        (
            approx(stats.mutual_information(pot, *pair))
            for pair in itertools.combinations(pot.vars, 2)
        ),
        key=lambda each: -each.expected,
    )
    for row in found:
        (other,) = (i for i, name in enumerate(pot.vars) if name not in (row["x"], row["y"]))
        assert row["cramers_v"] == approx(contingency.association(trimmed(dense.sum(other))))


def test_associations_share_their_scans(parquet, engine):
    rng = np.random.default_rng(0)
    columns = {f"v{i}": rng.integers(0, 2, 20_000) for i in range(40)}
    columns["v31"] = columns["v7"] ^ (rng.random(20_000) < 0.1)
    data = engine.read(parquet(columns))
    ranked = stats.associations(data)
    assert (ranked.num_rows, ranked["x"][0].as_py(), ranked["y"][0].as_py()) == (780, "v7", "v31")
    assert engine.scans <= 15
    with_target = stats.associations(data, ["v1", "v7", "v31"], target="v7").to_pydict()
    assert (with_target["x"], with_target["y"]) == (["v31", "v1"], ["v7", "v7"])


def test_the_associations_command(capsys, tmp_path):
    def run(*options):
        assert main(["associations", str(PATH), "--weight", "n", *options]) == 0
        return capsys.readouterr().out

    assert run().splitlines()[1].split()[:2] == ["dept", "gender"]
    (row,) = json.loads(run("--target", "ADMIT", "--top", "1", "--format", "json"))
    assert (row["x"], row["y"]) == ("dept", "admit")
    assert row["mutual_information"] == approx(stats.mutual_information(BERKELEY, "dept", "admit"))
    (row,) = json.loads(run("--vars", "gender,admit", "--where", "dept=A", "--format", "json"))
    assert row["cramers_v"] == approx(contingency.association([[512, 313], [89, 19]]))
    for name in ("pairs.csv", "pairs.parquet"):
        run("--output", str(tmp_path / name))
        assert dp.read(tmp_path / name).mode("y") == {"y": "admit"}


def test_the_command_writes_no_formula(capsys, parquet):
    path = parquet({"=a()": [0, 1], "b": [0, 1]})
    assert main(["associations", str(path), "--format", "csv"]) == 0
    assert capsys.readouterr().out.splitlines()[1].startswith("'=a()',b,1")


SHARES, EMPTY = two_by_two(0.1, 0.2, 0.3, 0.4), two_by_two(0, 0, 0, 0)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: compare(0, 0, 1, 2), "no counts have x = 1"),
        (lambda: compare(1, 2, 0, 0), "all counts have x = 1"),
        (lambda: compare(0, 2, 0, 3), "either group have y = 1"),
        (lambda: compare(2, 0, 3, 0), "both groups have y = 1"),
        (lambda: compare(0, 0, 0, 0), "no counts"),
        (lambda: compare(0.1, 0.2, 0.3, 0.4), "needs counts"),
        (lambda: compare(1, 2, 3, 4, level=95), "between 0 and 1"),
        (lambda: stats.risk(SHARES, "y", {"x": 1}), "event= is a dict"),
        (lambda: stats.independence_test(SHARES, "x", "y"), "needs counts"),
        (lambda: stats.independence_test(BERKELEY / "dept", "admit", "dept"), "needs counts"),
        (lambda: stats.independence_test(BERKELEY, "admit", "dept", method="t"), "'chi2' or 'g'"),
        (lambda: stats.mutual_information(SHARES, "x", "x"), "both"),
        (lambda: stats.mutual_information(SHARES, "x", "z"), "no variable 'z'"),
        (lambda: stats.mutual_information(EMPTY, "x", "y"), "no mass"),
        (lambda: stats.associations(EMPTY), "no mass"),
        (lambda: stats.associations(SHARES.where("x > 5")), "no mass"),
        (lambda: stats.associations(SHARES["x"]), "two variables"),
        (lambda: stats.kl(SHARES, SHARES["x"]), "same variables"),
        (lambda: stats.kl(SHARES, two_by_two(1, 1, 1, 0)), "x = 0, y = 0"),
        (lambda: stats.kl(EMPTY, SHARES), "zero"),
        (lambda: stats.adjust(BERKELEY, "admit", "dept", "dept"), "both"),
    ],
)
def test_errors_name_their_cause(call, message):
    with pytest.raises(dp.DuckpotError, match=message):
        call()
