"""What plots draw, read back from their axes."""

import datetime as dt
import math
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pytest
from pytest import approx
from scipy import stats

import duckpot as dp
from duckpot import Pot, bayes
from duckpot.cli import main, writing

PATH = Path(__file__).parents[1] / "examples" / "berkeley.csv"
BERKELEY = dp.read(PATH, weight="n")


@pytest.fixture(autouse=True)
def no_windows():
    plt.switch_backend("agg")
    yield
    plt.close("all")


def texts(items):
    return [item.get_text() for item in items]


def notes(ax):
    return " ".join(texts(ax.texts))


def posterior(points, successes, trials):
    grid = bayes.grid("p", 0, 1, points)
    return grid.assimilate(bayes.binomial(grid, "p", successes, trials))


def test_bars_follow_the_declared_order_and_carry_their_values():
    sizes = Pot({"s": ["high", "low", None], "pval": [1500, 2, 3]})
    ax = sizes.with_levels("s", ["low", "high"]).plot()
    assert texts(ax.get_yticklabels()) == ["low", "high", "(missing)"]
    assert [bar.get_width() for bar in ax.patches] == [2, 1500, 3]
    assert (texts(ax.texts), ax.get_xlabel()) == (["2", "1,500", "3"], "count")
    assert texts(sizes.top(2).plot().get_yticklabels()) == ["high", "(missing)"]


def test_a_few_numbers_get_upright_bars():
    ax = Pot({"k": [1, 2, 2]}).plot()
    assert [bar.get_height() for bar in ax.patches] == [1, 2]


def test_bars_side_by_side():
    ax = BERKELEY.prob("admit", "gender").plot(kind="bars")
    assert texts(ax.get_legend().get_texts()) == ["admitted", "rejected"]
    assert [bar.get_width() for bar in ax.containers[0]] == approx([0.303542, 0.445188], abs=1e-6)
    assert ax.get_xlabel() == "P(admit | gender)"


def test_a_heat_map_has_the_last_variable_across():
    ax = BERKELEY.plot()
    assert texts(ax.get_yticklabels())[:2] == ["A, female", "A, male"]
    assert ax.images[0].get_array()[:2].tolist() == [[89, 19], [512, 313]]


def test_a_large_pot_is_cut_and_says_so():
    many = Pot({"g": [f"g{i}" for i in range(2000)], "y": [0, 1] * 1000, "pval": range(1, 2001)})
    for ax in (many["g"].plot(top=3), (many / "g").plot(top=3)):
        assert texts(ax.get_yticklabels()) == ["g1999", "g1998", "g1997"]
        assert "top 3 of 2,000 levels of g" in notes(ax)
    assert len(many["g"].plot().patches) == 25
    ax = bayes.rate(many, {"y": 1}, by="g", points=50).plot()
    assert len(ax.lines) == 8 and "top 8 of 2,000" in notes(ax)


def test_a_posterior_is_a_density_with_its_interval():
    ax = posterior(100_001, 6000, 9000).plot()
    x, y = ax.lines[0].get_data()
    exact = stats.beta(6001, 3001)
    assert len(x) <= 2000 and x[0] > 0.6 and x[-1] < 0.7
    assert y == approx(exact.pdf(x), rel=0.02)
    shaded = ax.collections[0].get_paths()[0].vertices[:, 0]
    assert (shaded.min(), shaded.max()) == approx(exact.interval(0.95), abs=2e-5)
    assert texts(ax.get_legend().get_texts()) == ["0.6569 to 0.6763"]


def test_curves_can_share_axes():
    ax = posterior(101, 6, 9).plot()
    assert posterior(11, 1, 9).plot(ax) is ax
    assert len({line.get_color() for line in ax.lines}) == len(ax.get_legend().get_texts()) == 2


def test_a_rate_along_a_number_is_drawn_as_it_is():
    ages = np.arange(40) ** 2
    counts = Pot({"age": ages.repeat(2), "ill": [0, 1] * 40, "pval": np.arange(1, 81)})
    ax = counts.prob("ill", "age").plot()
    assert ax.lines[1].get_ydata() == approx(np.arange(2, 81, 2) / np.arange(3, 160, 4))
    assert not ax.collections


def test_a_conditional_table_shows_its_zeros():
    ages = [1.5, *range(2, 40)]
    lived = [age < 10 or age == 39 for age in ages]
    people = Pot({"age": [*ages, None], "lived": [*lived, True], "pval": [1] * 39 + [13]})
    shares = people.prob("lived", given="age")
    both, one = shares.plot(), shares[{"lived": True}].plot()
    assert both.lines[1].get_ydata().tolist() == one.lines[0].get_ydata().tolist() == lived
    assert "25% of the mass" in notes(both)
    older = shares.where("age > 5")[{"lived": True}].plot(kind="curves")
    assert older.lines[0].get_xdata().tolist() == list(range(6, 40))
    bars = people.prob("lived", "age", where="age IN (9, 10)")[{"lived": True}].plot()
    assert [bar.get_height() for bar in bars.patches] == [1, 0]


def test_no_line_crosses_absent_cells():
    (line,) = Pot({"x": [1, 2, 3, 9], "pval": [0.5, 0.7, 0.6, 0.9]}).plot(kind="curves").lines
    assert line.get_linestyle() == "None" and line.get_xdata().tolist() == [1, 2, 3, 9]


def test_uneven_values_become_a_histogram_that_accounts_for_all_the_mass():
    ax = Pot({"x": [*np.random.default_rng(0).normal(size=150), *[None] * 50]}).plot()
    assert ax.lines[0].get_ydata()[::2].sum() == 150
    assert "25% of the mass" in notes(ax) and "equal bins" in notes(ax)


def test_a_spike_survives_thinning():
    ax = Pot({"k": range(9000), "pval": [1 + 99 * (k == 4321) for k in range(9000)]}).plot()
    assert ax.lines[0].get_ydata().max() == 100 and "largest" in notes(ax)


def test_dates_get_a_date_axis():
    days = [dt.date(2024, 1, 1) + dt.timedelta(i) for i in range(40)]
    ax = Pot({"day": days}).plot()
    assert ax.lines[0].get_xdata() == approx(ax.xaxis.convert_units(days))


def test_two_parameters_give_a_surface():
    pot = posterior(11, 6, 9) * bayes.grid("s", 1, 2, 5, prior=lambda s: s)
    assert approx(pot.values.reshape(11, 5)) == np.asarray(pot.plot().collections[0].get_array()).T


def test_relative_risks():
    conditions = [{"admit": "admitted"}, {"gender": "male"}, {"dept": "Z"}]
    ax = dp.plot.relative_risks(BERKELEY, conditions)
    ratios = ax.images[0].get_array()
    assert ratios[1, 0] == approx(0.445188 / 0.303542, rel=1e-5)
    assert ratios.mask.sum() == 7 and "undefined" in texts(ax.texts)
    assert texts(ax.get_yticklabels())[1] == "gender = male"


def test_labels_stay_text():
    odd = Pot({"$\\bad{$": ["$\\worse{$", "_hidden"], "y": [1, 0], "pval": [2, 3]})
    rates = bayes.rate(odd, {"y": 1}, by="$\\bad{$", points=50)
    turned = odd.order_vars("y")
    plots = [odd.plot(title="$\\no{$"), turned.plot(), turned.plot(kind="bars"), rates.plot()]
    for ax in [*plots, dp.plot.relative_risks(odd, "y", {"$\\bad{$": "$\\worse{$"})]:
        ax.figure.canvas.draw()  # as mathematics, these would not parse
    for ax in plots[2:]:
        assert texts(ax.get_legend().get_texts())[1].startswith("_hidden")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Pot(3).plot(), "too few variables"),
        (lambda: BERKELEY["dept"].plot(kind="heatmap"), "too few variables"),
        (lambda: BERKELEY.plot(kind="pie"), "'bars'"),
        (lambda: BERKELEY.plot(kind="curves"), "numbers or dates"),
        (lambda: BERKELEY[{"dept": "Z"}].plot(), "nothing to plot"),
        (lambda: Pot({"x": [math.inf]}).plot(kind="curves"), "numbers or dates"),
        (lambda: dp.plot.relative_risks(BERKELEY), "cannot be compared"),
    ],
)
def test_errors_name_their_cause(call, message):
    with pytest.raises(dp.DuckpotError, match=message):
        call()


def test_a_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    with pytest.raises(dp.MissingExtraError, match="'plot' extra"):
        BERKELEY.plot()


def test_the_query_command_draws(tmp_path, capsys, monkeypatch):
    def run(name):
        command = ["query", str(PATH), "admit | gender", "--weight", "n", "--where", "dept=A"]
        return main([*command, "--plot", str(tmp_path / name)]), *capsys.readouterr()

    status, printed, _ = run("a.png")
    assert status == 0 and "0.824074" in printed
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")
    monkeypatch.setattr(writing, "_MOST_ALIGNED", 3)
    assert run("a.svg") == (0, "", "")
    assert "dept=A" in (tmp_path / "a.svg").read_text()
    for name, cause in [("a.doc", "no picture format"), ("no/a.png", "Cannot write")]:
        status, _, error = run(name)
        assert status == 1 and cause in error
