"""Summaries against numpy, scipy and brute force."""

import datetime as dt
import itertools

import numpy as np
import pytest
from scipy import stats

import duckpot as dp
from duckpot import Pot, sampling

GROUPED = Pot({"g": ["a", "a", "b", None, "z"], "x": [1, 3, 5, 7, 9], "pval": [3, 1, 2, 1, 0]})


def random_pot(seed):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.choice(60, 14, replace=False)) - 20
    weights = rng.integers(0, 6, len(x))
    return Pot({"x": x, "pval": weights}), x, weights


@pytest.mark.parametrize("seed", range(6))
def test_summaries_match_the_repeated_rows(seed):
    pot, x, weights = random_pot(seed)
    rows = np.repeat(x, weights)
    shares = [0, 0.1, 0.25, 0.5, 0.9, 1]
    assert pot.mean("x") == pytest.approx(rows.mean())
    assert pot.std("x") == pytest.approx(rows.std())
    assert pot.quantile("x", shares) == list(np.quantile(rows, shares, method="inverted_cdf"))
    assert pot.interval("x", 0.8) == tuple(np.quantile(rows, [0.1, 0.9], method="inverted_cdf"))
    assert pot.mode() == {"x": x[weights.argmax()]}
    assert pot.entropy() == pytest.approx(stats.entropy(weights, base=2))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("mass", [0.05, 0.5, 0.9, 1])
def test_hdi_is_the_narrowest_interval_and_then_the_heaviest(seed, mass):
    pot, x, weights = random_pot(seed)
    pairs = itertools.combinations_with_replacement(range(len(x)), 2)
    spans = [(x[j] - x[i], -weights[i : j + 1].sum(), x[i], x[j]) for i, j in pairs]
    best = min(span for span in spans if -span[1] >= mass * weights.sum() - 1e-9)
    assert pot.interval("x", mass, "hdi") == best[2:]


def test_each_group_with_mass_gets_a_row():
    assert GROUPED.mean("x", by="g").to_pydict() == {"g": ["a", "b", None], "mean": [1.5, 5, 7]}
    assert GROUPED.std(by="g")["std"].to_pylist() == pytest.approx([0.75**0.5, 0, 0])
    assert GROUPED.quantile("x", 0.8, by="g")["quantile"].to_pylist() == [3, 5, 7]
    assert GROUPED.quantile("x", [0.5, 1], by="g").column_names[1:] == [
        "quantile_0.5",
        "quantile_1.0",
    ]
    for kind, high in [("equal-tailed", 3), ("hdi", 1)]:
        found = GROUPED.interval("x", 0.7, kind, by="g").to_pydict()
        assert found == {"g": ["a", "b", None], "low": [1, 5, 7], "high": [high, 5, 7]}
    assert GROUPED.mode(by="g").to_pydict() == {"g": ["a", "b", None], "x": [1, 5, 7]}
    assert GROUPED.entropy(by="g")["entropy"].to_pylist() == pytest.approx([0.811278124, 0, 0])


def test_a_conditional_table_is_summarized_as_it_stands():
    assert (GROUPED / "g").mean("x") == pytest.approx((1.5 + 5 + 7) / 3)
    assert (GROUPED / "g").mean("x", by="g") == GROUPED.mean("x", by="g")


def test_conditional_entropy_follows_the_chain_rule():
    expected = GROUPED.entropy(["g", "x"]) - GROUPED.entropy("g")
    assert GROUPED.entropy("x", given="g") == pytest.approx(expected)


def test_names_that_the_formulas_use_are_free():
    names = ["below", "total", "mean", "place", "gap", "best", 'a "b"', "low", "nats"]
    pot = Pot({**{name: [1, 1] for name in names}, "held": [2, 4]})
    assert pot.mean("held", by=names)["mean_"].to_pylist() == [3]
    assert pot.std("held", by=names)["std"].to_pylist() == [1]
    assert pot.interval("held", kind="hdi", by=names)["low_"].to_pylist() == [2]
    assert pot.mode(by=names)["held"].to_pylist() == [2]
    assert pot.entropy(by=names)["entropy"].to_pylist() == [pytest.approx(1)]


def test_an_infinite_level_with_no_mass_does_not_count():
    assert Pot({"x": [2.0, np.inf], "pval": [1, 0]}).mean() == 2


def test_std_survives_a_large_mean():
    assert Pot({"x": [1e9, 1e9 + 1]}).std("x") == 0.5


@pytest.mark.parametrize("scale", [1e-200, 1e200])
def test_summaries_survive_pvals_that_no_double_holds(scale):
    pot = GROUPED * scale * scale
    assert pot.mean("x") == pytest.approx(GROUPED.mean("x"))
    assert pot.std("x") == pytest.approx(GROUPED.std("x"))
    assert pot.entropy() == pytest.approx(GROUPED.entropy())
    assert pot.interval("x", 0.6, "hdi") == GROUPED.interval("x", 0.6, "hdi")
    assert pot.mode() == {"g": "a", "x": 1}
    assert pot.top(1).normalize().to_dict() == {("a", 1): 1}
    assert pot.sample(100, seed=1) == GROUPED.sample(100, seed=1)


def test_declared_levels_and_dates_have_quantiles():
    sizes = Pot({"s": ["low", "mid", "high"]}).with_levels("s", ["low", "mid", "high"])
    assert sizes.quantile("s", [0, 0.5, 1]) == ["low", "mid", "high"]
    assert sizes.mode() == {"s": "low"}
    assert list(sizes.top(2).to_dict()) == [("low",), ("mid",)]
    days = [dt.date(2020, 1, day) for day in (1, 2, 9)]
    assert Pot({"d": days}).quantile("d", 0.5) == days[1]


def test_a_rounding_error_does_not_break_a_tie():
    assert Pot({"x": [1, 2], "pval": [0.3, 0.1 + 0.2]}).mode() == {"x": 1}


def test_types_of_a_csv_file_are_checked_once_known(tmp_path):
    (tmp_path / "t.csv").write_text("name,age\nann,30\nbob,9\ncy,100\n")
    people = dp.read(tmp_path / "t.csv")
    assert people.quantile("age", 0.5) == 30
    assert people.interval("age", 0.6, "hdi") == (9, 30)
    for summary in (people.mean, people.std, people.interval):
        with pytest.raises(dp.TypeMismatchError, match="'name' holds text"):
            summary("name")


@pytest.mark.parametrize(
    "summary",
    [Pot.mean, Pot.std, Pot.interval, lambda pot: pot.interval(kind="hdi")],
)
def test_missing_values_are_never_dropped_silently(summary):
    with pytest.raises(dp.InputError, match=r"drop_missing\('x'\)"):
        summary(Pot({"x": [1, 2, None], "pval": [50, 50, 1]}))
    assert summary(Pot({"x": [1, 2, None], "pval": [1, 1, 0]})) == summary(Pot({"x": [1, 2]}))


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda: GROUPED.mean("g"), dp.TypeMismatchError, "holds text"),
        (lambda: GROUPED.mean("y"), dp.UnknownVariableError, "'y'"),
        (lambda: GROUPED.mean(), dp.InputError, "Name one"),
        (lambda: GROUPED.mean("x", by="x"), dp.InputError, "both"),
        (lambda: GROUPED[{"g": "z"}].mean("x"), dp.UndefinedError, "no mass"),
        (lambda: GROUPED[{"g": "q"}].mode(), dp.UndefinedError, "no mass"),
        (lambda: GROUPED[{"g": "z"}].entropy(), dp.UndefinedError, "no mass"),
        (lambda: (GROUPED / {"g": "q"}).std("x"), dp.UndefinedError, "impossible.*'q'"),
        (lambda: Pot({"x": [-np.inf, np.inf]}).mean(), dp.UndefinedError, "infinite"),
        (lambda: GROUPED.quantile("x", 50), dp.InputError, "between 0 and 1"),
        (lambda: GROUPED.interval("x", 95), dp.InputError, "between 0 and 1"),
        (lambda: GROUPED.interval("x", kind="hpd"), dp.InputError, "'hdi'"),
        (lambda: GROUPED.top(-1), dp.InputError, "whole number"),
        (lambda: GROUPED.sample(1.5), dp.InputError, "whole number"),
        (lambda: GROUPED.sample(1, seed="a"), dp.InputError, "seed"),
        (lambda: GROUPED[{"g": "z"}].sample(1), dp.UndefinedError, "zero"),
    ],
)
def test_errors_name_their_cause(call, error, message):
    with pytest.raises(error, match=message):
        call()


def test_top_keeps_counts_and_shows_the_largest_first():
    assert list(GROUPED.top(3).to_dict().items()) == [(("a", 1), 3), (("b", 5), 2), (("a", 3), 1)]
    assert GROUPED.top(1, by="g")["x"].to_dict() == {(1,): 3, (5,): 2, (7,): 1, (9,): 0}
    assert GROUPED.top(1)[{"g": "b"}].n == 0


def test_a_huge_sample_has_the_right_shares():
    drawn = GROUPED.sample(10**12, seed=0)
    assert drawn[None].to_dict() == {(): 10**12}
    assert drawn.normalize().allclose(GROUPED.normalize(), rtol=1e-4)
    assert GROUPED.sample(0).n == 0


@pytest.mark.parametrize("few_cells", [10**6, 10])
def test_samples_follow_the_distribution_whatever_the_threads(few_cells, monkeypatch):
    monkeypatch.setattr(sampling, "_FEW_CELLS", few_cells)
    query = "SELECT i % 2 g, i % 5 k, i % 70000 x, 0.1e0 * (i % 5) pval FROM range(280000) t(i)"
    drawn = []
    for threads in (1, 4):
        with dp.connect(threads=threads) as engine:
            pot = engine.sql(query)
            drawn.append(Pot(pot.sample(2000, seed=3, by="g").to_arrow()))
            other = pot.sample(4000, seed=4).to_arrow()
    assert drawn[0] == drawn[1] != Pot(other)
    assert drawn[0]["g"].to_dict() == {(0,): 2000, (1,): 2000}
    for sample in (drawn[0], Pot(other)):
        assert stats.chisquare(sample["k"].values, [400, 800, 1200, 1600]).pvalue > 0.001
        assert sample.mean("x") == pytest.approx(35000, abs=1200)


def test_moments_of_a_file_with_many_levels(engine, parquet):
    rng = np.random.default_rng(5)
    x, group, n = (
        rng.normal(1e6, 1, 150_000),
        rng.integers(0, 3, 150_000),
        rng.integers(0, 4, 150_000),
    )
    x[-500:] = x[0]
    pot = engine.read(parquet({"x": x, "group": group, "pval": n}))
    means = [np.average(x[group == g], weights=n[group == g]) for g in range(3)]
    assert pot.mean("x", by="group")["mean"].to_pylist() == pytest.approx(means, rel=1e-12)
    assert pot.std("x") == pytest.approx(np.cov(x, fweights=n, ddof=0) ** 0.5)
    assert pot.quantile("x", 0.5) == np.quantile(x, 0.5, weights=n, method="inverted_cdf")
