"""Bayesian updating against scipy and the conjugate closed forms.

The marbles and the globe are from Richard McElreath's Statistical Rethinking.
"""

import math
from functools import reduce

import numpy as np
import pytest
from pytest import approx
from scipy import stats

import duckpot as dp
from duckpot import Pot, bayes
from duckpot.nodes import Contract, walk

GRID = bayes.grid("p", 0, 1, 21)
POINTS = np.linspace(0, 1, 21)
MIXED = Pot({"g": ["a", "a", "b", None], "y": [1, 0, 0, 1], "pval": [6, 3, 2, 1]})


def trials(successes, total):
    return Pot({"y": [1, 0], "pval": [successes, total - successes]})


def assert_near(interval, exact, mass=0.95):
    low, high = exact.interval(mass)
    assert interval == approx((low, high), abs=0.01 * (high - low), rel=0)


def joins(pot):
    plan = [pot._engine.foresee(pot._node)]
    return sum(isinstance(node, Contract) and len(node.factors) > 1 for node in walk(plan))


def test_counting_the_ways_for_the_marbles():
    blue, white = (Pot({"blue": range(5), "pval": ways}) for ways in (range(5), range(4, -1, -1)))
    ways = blue * white * blue
    assert list(ways.values) == [0, 3, 8, 9, 0]
    assert ways.normalize().values == approx([0, 0.15, 0.4, 0.45, 0])
    assert ways.assimilate(blue).values == approx(np.array([0, 3, 16, 27, 0]) / 46)
    bags = bayes.grid("blue", 0, 4, 5)
    drawn = Pot({"colour": list("BWBB")})
    likelihood = bayes.categorical(bags, {"B": "blue / 4", "W": "1 - blue / 4"}, drawn)
    assert likelihood.values * 4**4 == approx([0, 3, 16, 27, 0])


@pytest.mark.parametrize(
    "printed",
    [
        "0 0.02129338 0.40378549 0.57492114 0",
        "0 7.98983711e-07 4.30771684e-05 4.09079660e-04 1.89388732e-03 5.87387288e-03 "
        "1.40429377e-02 2.78517436e-02 4.78011547e-02 7.28073907e-02 9.98729639e-02 "
        "1.24264330e-01 1.40314323e-01 1.42834880e-01 1.28943257e-01 9.98729639e-02 "
        "6.20588995e-02 2.64547661e-02 4.65967300e-03 0",
    ],
)
def test_the_globe_matches_the_printed_digits(printed):
    expected = printed.split()
    grid = bayes.grid("p", 0, 1, len(expected))
    form = ".8e" if "e" in printed else ".8f"
    posterior = grid.assimilate(bayes.binomial(grid, "p", 6, 9))
    assert [format(value, form) if value else "0" for value in posterior.values] == expected


@pytest.mark.parametrize(
    "prior",
    [
        lambda p: p >= 0.5,
        lambda p: np.exp(-5 * abs(p - 0.5)),
        lambda p: math.exp(-p) if p > 0.2 else 0,
        lambda p: 5,
    ],
)
def test_priors(prior):
    shaped = bayes.grid("p", 0, 1, 21, prior)
    expected = np.array([prior(p) for p in POINTS]) * stats.binom.pmf(8, 10, POINTS)
    for on in (shaped, GRID):
        posterior = shaped.assimilate(bayes.binomial(on, "p", 8, 10))
        assert posterior.values == approx(expected / expected.sum())


def test_a_grid_ends_where_it_is_told_to():
    for prior in (None, abs):
        levels = [level for (level,) in bayes.grid("i", -0.7, 0.1, 4, prior).to_dict()]
        assert (levels[0], levels[-1]) == (-0.7, 0.1)
        assert levels == approx(np.linspace(-0.7, 0.1, 4))
    assert (GRID * Pot({"p": np.arange(21) * 0.05})).n == 21


def test_updates_come_in_any_order_and_can_be_undone():
    toss = {side: bayes.binomial(GRID, "p", side == "W", 1) for side in "WL"}
    together = GRID.assimilate(bayes.binomial(GRID, "p", 8, 10))
    for sides in ("WWWLWWWWWL", "LLWWWWWWWW"):
        assert reduce(Pot.assimilate, map(toss.get, sides), GRID).allclose(together)
    before = GRID.assimilate(bayes.binomial(GRID, "p", 7, 9))
    assert together.unassimilate(toss["W"]).allclose(before)


def test_thousands_of_updates_do_not_underflow():
    grid = bayes.grid("p", 0, 1, 1001)
    batches = [bayes.binomial(grid, "p", k % 100, 100 + k % 200) for k in range(2000)]
    k, n = sum(k % 100 for k in range(2000)), sum(100 + k % 200 for k in range(2000))
    assert reduce(Pot.assimilate, batches, grid).mean() == approx(k / n, abs=1e-5)


def test_a_prior_meets_its_likelihoods_without_a_join():
    first, second = bayes.binomial(GRID, "p", 1, 3), bayes.binomial(GRID, "p", 4, 5)
    fused = GRID * first * second * first
    assert joins(fused) == 0
    expected = stats.binom.pmf(1, 3, POINTS) ** 2 * stats.binom.pmf(4, 5, POINTS) / 21
    assert fused.values == approx(expected)
    assert joins(GRID.where("p > 0.5") * first) == 1
    assert joins(bayes.grid("p", 0, 1, 21, abs) * first) == 1  # and no matching of floats


@pytest.mark.parametrize(("k", "n"), [(0, 0), (0, 5), (5, 5), (6, 9), (500_000, 10**6)])
def test_binomial_gives_true_probabilities(k, n):
    assert bayes.binomial(GRID, "p", k, n).values == approx(stats.binom.pmf(k, n, POINTS), rel=1e-9)


def test_bernoulli_for_each_group():
    expected = {"a": (6, 3), "b": (0, 2), None: (1, 0)}
    for event in (None, "y", {"y": 1}):
        likelihood = bayes.bernoulli(GRID, "p", MIXED, event, by="g")
        for group, (k, rest) in expected.items():
            assert likelihood[{"g": group}].values == approx(POINTS**k * (1 - POINTS) ** rest)


def test_a_posterior_for_each_group_takes_more_data():
    once = bayes.rate(MIXED, {"y": 1}, by="g", points=400)
    twice = once * bayes.bernoulli(once, "rate", MIXED, by="g")
    assert twice.mean(by="g")["mean"].to_pylist() == approx([13 / 20, 1 / 6, 3 / 4], abs=1e-4)


def test_no_data_leaves_the_prior():
    grid, nothing = bayes.grid("p", 0.1, 0.9, 5), MIXED[{"g": "z"}]
    for likelihood in (
        bayes.bernoulli(grid, "p", nothing),
        bayes.bernoulli(grid, "p", nothing, {"y": 1}),
        bayes.poisson(grid, "p", nothing),
        bayes.normal(grid, "p", 1, nothing),
        bayes.categorical(grid, {1: "p", 0: "1 - p"}, nothing),
        bayes.likelihood(grid, "y * ln(p)", nothing),
    ):
        assert list(likelihood.values) == [1] * 5
    assert bayes.rate(nothing).mean() == approx(0.5)


def test_poisson_and_a_formula_match_scipy():
    events, grid = np.array([0, 2, 2, 5]), bayes.grid("mean rate", 0, 6, 7)
    expected = stats.poisson.pmf(events[:, None], np.arange(7)).prod(axis=0)
    data = Pot({"events": events})
    assert bayes.poisson(grid, "mean rate", data).values == approx(expected)
    text = 'events * ln("mean rate") - "mean rate" - lgamma(events + 1)'
    assert bayes.likelihood(grid, text, data).values == approx(expected)
    assert bayes.poisson(grid, "mean rate", Pot({"k": [0]})).values == approx(np.exp(-np.arange(7)))


def test_a_formula_with_groups_or_without_data():
    by_group = bayes.likelihood(GRID, "y * ln(p) + (1 - y) * ln(1 - p)", MIXED, by="g")
    assert by_group.allclose(bayes.bernoulli(GRID, "p", MIXED, by="g"))
    assert bayes.likelihood(GRID, "2 * ln(p)").values == approx(POINTS**2)


@pytest.mark.parametrize("offset", [0, 1e8])
def test_normal_with_two_parameters(offset):
    values = offset + np.array([1.5, 2.25, 2.25, 4])
    grid = bayes.grid("mu", offset, offset + 4, 5) * bayes.grid("sigma", 0.5, 2, 4)
    found = bayes.normal(grid, "mu", "sigma", Pot({"x": values})).to_dict()
    assert len(found) == 20
    assert found == approx(
        {at: stats.norm.pdf(values, *at).prod() for at in found}, rel=1e-6, abs=0
    )


def test_categorical_on_a_simplex():
    grid = (bayes.grid("a", 0, 1, 101) * bayes.grid("b", 0, 1, 101)).where("a + b <= 1.000001")
    seen = Pot({"colour": ["r", "g", None], "pval": [30, 10, 20]})
    probs = {"r": "a", "g": "b", None: "1 - a - b"}
    posterior = grid.assimilate(bayes.categorical(grid, probs, seen))
    assert [posterior.mean("a"), posterior.mean("b")] == approx([31 / 63, 11 / 63])


@pytest.mark.parametrize("n", [1, 100, 10**5, 10**9])
def test_grids_agree_with_the_conjugate_forms(n):
    def check(exact, likelihood):
        grid = bayes.grid("t", *exact.interval(1 - 1e-9), 2001)
        assert_near(grid.assimilate(likelihood(grid)).interval(), exact)

    k = n // 3
    check(stats.beta(k + 1, n - k + 1), lambda grid: bayes.binomial(grid, "t", k, n))
    check(stats.beta(k + 1, n - k + 1), lambda grid: bayes.bernoulli(grid, "t", trials(k, n)))
    data = Pot({"x": [7, 2], "pval": [k, n - k]})
    total = 7 * k + 2 * (n - k)
    check(stats.gamma(total + 1, scale=1 / n), lambda grid: bayes.poisson(grid, "t", data))
    check(stats.norm(total / n, 3 / n**0.5), lambda grid: bayes.normal(grid, "t", 3, data))


@pytest.mark.parametrize("prior", [(1, 1), (0.5, 0.5), (20, 3)])
def test_rate_is_right_at_any_size_even_on_its_coarsest_grid(prior):
    sizes = [10**power for power in range(10)]
    cases = {(min(k, n), n) for n in sizes for k in (0, 1, 7, n // 20, n // 2, n - 1, n)}
    columns = {(k, n, y): count for k, n in cases for y, count in [(1, k), (0, n - k)]}
    counts = Pot.from_counter(columns, ["k", "n", "y"])
    posterior = bayes.rate(counts, {"y": 1}, by=["k", "n"], prior=prior, points=500)
    intervals, means = posterior.interval(by=["k", "n"]), posterior.mean(by=["k", "n"])
    assert intervals.num_rows == len(cases)
    for row, mean in zip(intervals.to_pylist(), means["mean"].to_pylist(), strict=True):
        exact = stats.beta(row["k"] + prior[0], row["n"] - row["k"] + prior[1])
        assert_near((row["low"], row["high"]), exact)
        assert mean == approx(exact.mean(), abs=0.01 * exact.std(), rel=0)


def test_the_hdi_of_a_rate():
    low, high = bayes.rate(trials(0, 10**9)).interval(kind="hdi")
    assert (low, high) == approx((0, stats.beta(1, 10**9 + 1).ppf(0.95)), abs=1e-11)
    low, high = bayes.rate(trials(6, 9)).interval(kind="hdi")
    assert stats.beta(7, 4).pdf(low) == approx(stats.beta(7, 4).pdf(high), rel=2e-3)


def test_an_ab_test_with_a_million_visitors_each():
    counts = Pot({"v": list("AABB"), "y": [1, 0] * 2, "pval": [50000, 950000, 50500, 949500]})
    rates = bayes.rate(counts, {"y": 1}, by="v")
    a, b = rates[{"v": "A"}], rates[{"v": "B"}]
    assert bayes.prob_greater(b, a) == approx(0.947210, abs=1e-6)
    assert a.interval() == approx((0.049575, 0.050429), abs=1e-6)


def test_ten_thousand_groups_from_a_file(parquet, engine):
    rng = np.random.default_rng(0)
    shop = np.repeat(np.arange(10_000), 20)
    sold = rng.random(len(shop)) < 0.1
    sales = engine.read(parquet({"shop": shop, "sold": sold}))
    means = bayes.rate(sales, {"sold": True}, by="shop").mean(by="shop")
    assert means["mean"].to_numpy() == approx((np.bincount(shop, sold) + 1) / 22, abs=1e-4)
    assert engine.scans == 1
    engine.max_cells = 4 * 10**6
    with pytest.raises(dp.TooLargeError, match="10000 groups"):
        bayes.rate(sales, {"sold": True}, by="shop").mean(by="shop")


def test_observations_from_a_csv_file(tmp_path):
    (tmp_path / "t.csv").write_text("y,word\n1,a\n0,b\n1,a\n")
    data = dp.read(tmp_path / "t.csv")
    expected = approx(POINTS**2 * (1 - POINTS))
    assert bayes.bernoulli(GRID, "p", data, "y").values == expected
    assert bayes.categorical(GRID, {"a": "p", "b": "1 - p"}, data, "word").values == expected
    assert bayes.poisson(GRID, "p", data, "y").values == approx(POINTS**2 * np.exp(-3 * POINTS))
    assert bayes.rate(data, {"word": "a"}).mean() == approx(0.6)
    with pytest.raises(dp.TypeMismatchError, match="'word' holds text"):
        bayes.normal(GRID, "p", 1, data, "word").to_dict()


def test_prob_greater_is_the_sum_over_the_cross_product():
    rng = np.random.default_rng(1)
    x, y, wx, wy = np.arange(11) / 10, np.arange(5) / 4, rng.random(11), rng.random(5)
    joint = np.outer(wx, wy) / wx.sum() / wy.sum()
    greater, equal = joint[x[:, None] > y].sum(), joint[x[:, None] == y].sum()
    a, b = Pot({"side": x, "pval": wx}), Pot({"x": y, "pval": wy})
    assert bayes.prob_greater(a, b) == approx(greater)
    assert bayes.prob_greater(a, b, ties=0.5) == approx(greater + equal / 2)
    assert bayes.prob_greater(Pot({"x": [0.1 + 0.2]}), 0.3) == 0


@pytest.mark.parametrize("n", [0, 9, 40])
def test_predictive_is_beta_binomial(n):
    posterior = bayes.rate(MIXED, by="g", points=1000)[{"g": ["a", "b"]}]
    predicted = bayes.predictive(posterior, "rate", n, by="g")
    for group, shapes in {"a": (7, 4), "b": (1, 3)}.items():
        expected = stats.betabinom.pmf(np.arange(n + 1), n, *shapes)
        assert predicted[{"g": group}].values == approx(expected, rel=1e-3)


def test_predictive_leaves_out_only_what_is_negligible():
    found = bayes.predictive(Pot({"p": [0.0, 0.5, 1.0]}), "p", 10**5).to_dict()
    expected = stats.binom.pmf(np.arange(10**5 + 1)[:, None], 10**5, [0, 0.5, 1]).mean(axis=1)
    dense = np.array([found.get((k,), 0) for k in range(10**5 + 1)])
    np.testing.assert_allclose(dense, expected, rtol=1e-8, atol=1e-20)


WIDE, WORDS = bayes.grid("p", -1, 2, 4), Pot({"y": ["a", "b"]})
HUGE = bayes.grid("m", 0, 1, 10**6) * bayes.grid("s", 1, 2, 10**6)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: bayes.grid("p", 1, 0, 5), "low < high"),
        (lambda: bayes.grid("p", 0, 1, 1), "from 2 up"),
        (lambda: bayes.grid("p", 0, 1, 10**10), "max_cells"),
        (lambda: bayes.grid("p", 1, 1 + 1e-13, 100), "apart"),
        (lambda: bayes.grid("pval", 0, 1, 5), "weight"),
        (lambda: bayes.grid("p", 0, 1, 5, lambda p: 1 / p), "inf at p = 0"),
        (lambda: bayes.grid("p", 0, 1, 5, lambda p: p > 1), "zero at every point"),
        (lambda: bayes.grid("p", 0, 1, 5, lambda p: [1, 2]), "one number for each"),
        (lambda: bayes.binomial(GRID, "p", 10, 9), "more successes"),
        (lambda: bayes.binomial(GRID, "p", 0.5, 9), "whole number"),
        (lambda: bayes.binomial(GRID, "q", 1, 9), "no variable 'q'"),
        (lambda: bayes.binomial(WIDE, "p", 0, 0), "'p' must be a probability"),
        (lambda: bayes.binomial(WORDS, "y", 1, 2), "holds text"),
        (lambda: bayes.bernoulli(WIDE, "p", MIXED["y"]), "must be a probability"),
        (lambda: bayes.bernoulli(GRID, "p", WORDS), "not 0 or 1"),
        (lambda: bayes.bernoulli(GRID, "p", Pot({"y": [1, None]})), "missing"),
        (lambda: bayes.bernoulli(GRID, "p", MIXED), "Name one"),
        (lambda: bayes.poisson(WIDE, "p", MIXED["y"]), "0 or more.*-1"),
        (lambda: bayes.poisson(GRID, "p", Pot({"y": [1.5]})), "not a number of events"),
        (lambda: bayes.normal(GRID, 0, "p", MIXED["y"]), "above 0"),
        (lambda: bayes.normal(GRID, "p", 0, MIXED["y"]), "positive"),
        (lambda: bayes.normal(GRID, "p", 1, Pot({"y": [math.inf]})), "inf"),
        (lambda: bayes.normal(HUGE, "m", "s", MIXED["y"]), "max_cells"),
        (lambda: bayes.categorical(GRID, {"a": "p", "b": "p"}, WORDS), "sum to 1"),
        (lambda: bayes.categorical(GRID, {"a": "p", "c": "1 - p"}, WORDS), "level b"),
        (lambda: bayes.likelihood(WIDE, "ln(p)"), "nan at p = -1"),
        (lambda: bayes.likelihood(GRID, "-ln(p) + y", MIXED), "inf at y = ., p = 0"),
        (lambda: bayes.likelihood(GRID, "p", GRID), "both a parameter"),
        (lambda: bayes.likelihood(GRID, "q"), "no variable 'q'"),
        (lambda: bayes.rate(MIXED / "g", {"y": 1}), "needs counts"),
        (lambda: bayes.rate(MIXED, {"y": 1}, prior=(0, 1)), "positive"),
        (lambda: bayes.rate(MIXED.rename(g="rate"), by="rate"), "name="),
        (lambda: bayes.prob_greater(MIXED, GRID), "one variable"),
        (lambda: bayes.prob_greater(WORDS, GRID), "holds text"),
        (lambda: bayes.prob_greater(GRID * 0, GRID), "zero"),
        (lambda: bayes.predictive(WIDE, "p", 3), "must be a probability"),
        (lambda: bayes.predictive(HUGE, "m", 10**6), "max_cells"),
    ],
)
def test_errors_name_their_cause(call, message):
    with pytest.raises(dp.DuckpotError, match=message):
        call().to_dict()


def test_more_data_for_a_rate():
    trials = Pot({"g": list("aabb"), "y": [1, 0, 1, 0], "pval": [100, 900, 0, 50]})
    rates = bayes.rate(trials, {"y": 1}, by="g")
    a, b = (rates[{"g": g}].cache() for g in "ab")
    assert a.assimilate(bayes.binomial(a, "rate", 110, 1000)).mean() == approx(211 / 2002)
    assert b.assimilate(bayes.binomial(b, "rate", 0, 500)).mean() == approx(1 / 552, rel=1e-3)
    far = bayes.binomial(a, "rate", 3000, 10_000)
    for update in a.assimilate(far), (a * far) / [], a * far:
        with pytest.raises(dp.UndefinedError, match="left the grid"):
            update.mean()
    cut = a.where("rate > 0.1")  # whose end is the user's own
    assert cut.assimilate(bayes.binomial(cut, "rate", 1, 10)).quantile("rate", 0) > 0.1
    chosen = a.select(lambda row: row["rate"] > 0.1)
    assert chosen.assimilate(bayes.binomial(chosen, "rate", 1, 10)).quantile("rate", 0) > 0.1
    assert (far * Pot({"w": [0, 1]})).mean("rate") == approx(far.mean())  # which updates nothing


def test_grids_must_share_their_points():
    def mean(prior, other):
        return prior.assimilate(bayes.binomial(other, "p", 6, 9)).mean()

    for finer in bayes.grid("p", 0, 1, 101), bayes.grid("p", -0.0, 1, 41):
        assert mean(GRID, finer) == approx(mean(GRID, GRID))
    for other in bayes.grid("p", 0, 1, 20), bayes.grid("p", 0.01, 0.51, 11):
        with pytest.raises(dp.InputError, match="different points"):
            mean(GRID, other)
    low, high = bayes.grid("p", 0, 0.4, 3), bayes.grid("p", 0.5, 1, 3)
    assert ((low + high) * low).n == 3


def test_a_likelihood_must_be_about_the_prior():
    with pytest.raises(dp.UnknownVariableError, match="'theta'"):
        GRID.assimilate(bayes.binomial(bayes.grid("theta", 0, 1, 21), "theta", 6, 9))
