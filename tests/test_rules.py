"""What a potential means at its edges."""

import datetime as dt
import math
import pickle
from decimal import Decimal

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pytest import approx

import duckpot as dp
from duckpot import Pot

ab = Pot({"A": [0, 0, 1, 1], "B": [0, 1, 0, 1], "pval": [2, 4, 5, 9]})


def test_input_is_copied_and_left_alone():
    labels, weights = np.array([0, 1]), np.array([1.0, 2.0])
    frame = pd.DataFrame({"A": labels, "pval": weights}, copy=False)
    columns = {"A": labels, "pval": weights}
    pots = [Pot(frame), Pot(columns), Pot(pa.table(columns)), Pot(pl.DataFrame(columns))]
    labels[0], weights[0] = 7, 9
    assert [pot.to_dict() for pot in pots] == [{(0,): 1, (1,): 2}] * 4
    bare = pd.DataFrame({"A": [0, 0]})
    assert Pot(bare).to_dict() == {(0,): 2} and list(bare.columns) == ["A"]


def test_results_are_copies():
    pot = ab / []
    pot.values[0] = 5
    frame = pot.to_pandas()
    frame.iloc[0, 2] = 5
    assert pot.values[0] == 0.1


def test_a_named_index_is_a_variable():
    counts = pd.DataFrame({"A": ["x", "x", "y"]}).value_counts()
    assert Pot(counts).to_dict() == {("x",): 2, ("y",): 1}


def test_columns_as_libraries_make_them():
    months = pd.Series(pd.to_datetime(["2024-01-05", "2024-01-20", None])).dt.to_period("M")
    assert Pot({"month": months}).to_dict() == {("2024-01",): 2, (None,): 1}
    assert list(Pot({"x": pd.cut([50, 5], [3, 10, 100])}).to_dict()) == [
        ("(3, 10]",),
        ("(10, 100]",),
    ]
    summed = duckdb.connect().sql(f"SELECT sum(i + {2**60}) AS pval FROM range(2) t(i)")
    assert Pot(summed).to_dict() == {(): 2**61 + 1}


def test_nan_is_the_missing_level(parquet):
    labels = {"x": [1.5, math.nan, None]}
    for pot in (Pot(pd.DataFrame(labels)), Pot(pl.DataFrame(labels)), dp.read(parquet(labels))):
        assert pot.to_dict() == {(1.5,): 1, (None,): 2}
        assert float(pot[{"x": None}]) == float(pot[{"x": math.nan}]) == 2
        assert (
            pot[{"x": dp.between(0, None)}].to_dict() == pot.drop_missing().to_dict() == {(1.5,): 1}
        )


@pytest.mark.parametrize("bad", [-1, -0.5, math.nan, math.inf, None, "many"])
def test_bad_weights(bad, parquet):
    columns = {"A": [0, 1, 1], "n": ["1", bad, "2"] if isinstance(bad, str) else [1, bad, 2]}
    with pytest.raises(dp.InputError, match="weight 'n'"):
        dp.read(columns, weight="n")
    shown = "missing" if bad is None else bad
    with pytest.raises(dp.InputError, match=f"'n' of .*data.parquet is {shown}"):
        dp.read(parquet(columns), weight="n")["A"].to_dict()


def test_counts_are_exact(tmp_path):
    big = 2**53 + 1
    pot = Pot({"A": [0, 0, 1], "B": [0, 1, 0], "pval": [big, 2, 1]})
    assert (pot + pot)["A"].to_dict() == {(0,): 2 * big + 4, (1,): 2}
    assert (pot + 1)[{"A": 0}][None].to_dict() == {(): big + 4}
    pot["A"].to_parquet(tmp_path / "a.parquet")
    assert dp.read(tmp_path / "a.parquet").to_dict() == {(0,): big + 2, (1,): 1}
    assert Pot(big) != Pot(big + 1)
    with pytest.raises(dp.UndefinedError, match="64-bit"):
        Pot({"A": [0, 1], "pval": [2**62, 2**62]})[None].to_dict()


def likelihoods(n):
    pairs = [[0.001, 0.002], [0.002, 0.001]]
    return [Pot({"x": [0, 1], "pval": pairs[i % 2]}) for i in range(n)]


def test_two_thousand_factors_do_not_underflow():
    joint = math.prod(likelihoods(2001))
    assert list((joint / []).values) == approx([1 / 3, 2 / 3])
    assert joint.log_total() == approx(1000 * math.log(2e-6) + math.log(0.003))
    assert list((joint.cache() / []).values) == approx([1 / 3, 2 / 3])
    assert duckdb.connect().execute((joint / []).sql()).fetchall()[0][1] == approx(1 / 3)


def test_long_chains_of_updates_and_sums():
    posterior = Pot({"x": [0, 1]})
    for each in likelihoods(601):
        posterior = posterior.assimilate(each)
    assert list(posterior.values) == approx([1 / 3, 2 / 3])
    assert sum([ab] * 1200) == ab * 1200


def test_a_cell_that_underflows_can_come_back(parquet):
    tiny = dp.read(parquet({"x": [0, 1], "pval": [1e-300, 1.0]}))
    other = Pot({"x": [0, 1], "pval": [1.0, 1e-200]})
    result = ((tiny * tiny) / []) * other**3
    assert list((result / []).values) == approx([0.5, 0.5])


def test_overflow_is_an_error_until_normalized():
    huge = Pot({"x": [0, 1], "pval": [1e200, 2e200]})
    assert list((huge * huge / []).values) == approx([0.2, 0.8])
    with pytest.raises(dp.UndefinedError, match="log_total"):
        (huge * huge).to_dict()


def test_sharing_is_not_exponential():
    pot = Pot({"x": [0, 1], "pval": [1.0, 0.5]})
    for _ in range(40):
        pot = pot * pot
    assert (pot / []).to_dict() == {(0,): 1, (1,): 0}


def test_undefined_names_the_cell_or_the_evidence():
    with pytest.raises(dp.UndefinedError, match="A = 1"):
        _ = (ab / Pot({"A": [0], "pval": [1]})).n
    with pytest.raises(dp.UndefinedError, match="negative at A = 0, B = 0"):
        (ab - 3).to_dict()
    impossible = ab / {"A": 7}
    for pot in (impossible, impossible[{"B": 0}], impossible * ab[{"A": 8}]):
        with pytest.raises(dp.UndefinedError, match="A = 7"):
            pot.to_dict()
    with pytest.raises(dp.UndefinedError, match="A = 7"):
        ab.prob([], given="B", where={"A": 7}).to_dict()
    assert (Pot(49) / 49).to_dict() == {(): 1}


def test_names():
    with pytest.raises(KeyError, match="Did you mean 'Sex'.*'Sex', 'Age'"):
        Pot({"Sex": [1], "Age": [1]})["sex"]
    with pytest.raises(dp.InputError, match="only by case"):
        ab * ab.rename(A="a")
    assert (ab["B"] * ab["B"].rename(B="a")).n == 4
    for name in ["", " ", 'x"; DROP TABLE t; --', "user", "{}", "a\nb", "nul\0", "t1", "sign"]:
        pot = Pot({name: ["it's", "\0"], "pval": [1, 3]})
        assert (pot * pot / [] - 0).to_arrow().to_pydict() == {
            name: ["\0", "it's"],
            "pval": [0.9, 0.1],
        }
        assert float(pot[{name: "\0"}]) == 3


def test_evidence_is_read_as_the_variables_type():
    day = dt.date(2024, 2, 29)
    pot = Pot(
        {"i": [1], "t": ["1"], "b": [True], "s": ["TRUE"], "d": [day], "m": [Decimal("1.50")]}
    )
    evidence = {"i": "1", "t": 1, "b": "TRUE", "s": True, "d": "2024-02-29", "m": 1.5}
    assert float(pot[evidence]) == float(pot[{"i": np.int8(1), "d": np.datetime64(day)}][None]) == 1
    assert pot[{"i": 0}].n == 0
    for wrong in [{"i": "1.4"}, {"i": 0.6}, {"b": "yes"}, {"d": "2024-02-29 10:00"}]:
        with pytest.raises(dp.TypeMismatchError):
            pot[wrong]
    with pytest.raises(dp.TypeMismatchError, match="integer.*text.*types="):
        pot * Pot({"i": ["1"]})
    assert (pot["i"] * Pot({"i": [1.0, 1.4]})).to_dict() == {(1.0,): 1}


def test_float_levels_match_across_rounding(parquet):
    linspace, divided = Pot({"p": np.linspace(0, 1, 11)}), Pot({"p": np.arange(11) / 10})
    single = dp.read(parquet({"p": np.arange(11, dtype="float32") / 10}))
    assert float(linspace[{"p": 0.3}]) == float(single[{"p": 0.3}]) == 1
    assert linspace[{"p": dp.between(0.1, 0.3)}].n == 3
    for other in (divided, single):
        assert list((linspace * other).values) == list((linspace / other).values) == [1] * 11
        assert list((linspace + other).values) == [2] * 11
    assert linspace == divided
    near = Pot({"p": [0.3, 0.1 + 0.2]})
    assert (near * near).n == 2


def test_zero_on_a_grid_matches_across_rounding():
    stepped, exact = Pot({"x": np.arange(-1, 1.01, 0.1)}), Pot({"x": np.arange(-10, 11) / 10})
    assert (stepped * exact).n == (exact + stepped).n == 21
    assert float(stepped[{"x": 0}]) == float(stepped * Pot.from_hard_evidence(x=0)) == 1
    assert stepped[{"x": dp.between(0, None)}].n == 11
    grid = dp.bayes.grid("x", -0.3, 0.7, 11)
    assert (grid * Pot({"x": np.linspace(-0.3, 0.7, 11)})).n == 11 and grid[{"x": 0}].n == 1
    powers = Pot({"x": 10.0 ** np.arange(-20, 1)})
    assert powers[{"x": 0}].n == (powers * Pot({"x": [0.0]})).n == 0


def test_values_beyond_a_double_are_compared_and_kept(tmp_path):
    tiny = ab * 1e-200 * 1e-200
    assert tiny != tiny * 2 and tiny != tiny * 0 and tiny.allclose(ab * 1e-100 * 1e-300)
    assert ab * 1e200 * 1e200 == ab * 1e200 * 1e200
    assert (pickle.loads(pickle.dumps(tiny)) / []).allclose(ab / [])
    with pytest.raises(dp.UndefinedError, match="Normalize before writing"):
        tiny.to_parquet(tmp_path / "zeros.parquet")


def test_order_of_levels(engine, parquet, tmp_path):
    levels = ["low", "mid", "high"]
    frame = pd.DataFrame({"v": pd.Categorical(["high", None, "low"], levels, ordered=True)})
    engine.connection.execute("CREATE TYPE size AS ENUM ('low', 'mid', 'high')")
    query = "SELECT unnest(['high', NULL, 'low'])::size AS v"
    plain = Pot({"v": ["high", None, "low"]})
    Pot(frame).to_parquet(tmp_path / "ours.parquet")
    with pytest.raises(dp.InputError, match="between"):
        Pot(frame).where("v >= 'mid'")
    for pot in [
        dp.read(tmp_path / "ours.parquet"),
        Pot(frame),
        Pot(pl.DataFrame({"v": ["high", None, "low"]}, {"v": pl.Enum(levels)})),
        Pot(engine.connection.sql(query)),
        engine.sql(query),
        dp.read(parquet(frame)),
        plain.with_levels("v", levels),
    ]:
        assert list(pot.to_dict()) == [("low",), ("high",), (None,)]
        assert list((pot + 1).cache().values) == [2, 1, 2, 2]
        assert list(pot.to_pandas().v.cat.categories) == levels
        assert pot[{"v": dp.between("mid", "high")}].to_dict() == {("high",): 1}
    with pytest.raises(dp.InputError, match="high"):
        plain.with_levels("v", ["low"]).to_dict()


def test_dense_tables_are_refused_past_the_limit(engine):
    diagonal = engine.read({name: range(1000) for name in "abcd"})
    with pytest.raises(dp.TooLargeError, match=r"1e\+12 cells.*max_cells"):
        _ = (diagonal + 1).n
    engine.max_cells = 10**5
    with pytest.raises(dp.TooLargeError):
        _ = (diagonal["a"] + diagonal["b"]).n
    assert (diagonal["a"] + 1).n == 1000


def test_where():
    people = Pot({"Age": [10, 30, None], "home town": ["x", "y", "y"]})
    assert people.where("age >= 18").to_dict() == {(30, "y"): 1}
    assert people.where("\"home town\" = 'y' OR false -- a comment")[None] == 2
    with pytest.raises(dp.UnknownVariableError):
        people.where("user = 'duckdb'")
    for text in [
        "age >",
        "true; DROP TABLE t",
        "age IN (SELECT 1)",
        "sum(age) > 1",
        "pval > 1",
        "random() < 0.5",
    ]:
        with pytest.raises(dp.InputError):
            people.where(text)


def test_quantile_bins_do_not_depend_on_the_scale():
    tiny = Pot({"x": [1, 2, 3, 4], "pval": [1, 1, 1, 3]}) * 1e-200 * 1e-200
    assert tiny.bin("x", 2).normalize().allclose(Pot({"x": ["Q1 [1, 3]", "Q2 [4, 4]"]}) / 2)


def test_recode_binarize_and_bin():
    pot = Pot({"x": [1, 2, 3, 50, None], "pval": [1, 2, 4, 8, 16]})
    assert pot.recode("x", {1: 2, None: 0}).to_dict() == {(0,): 16, (2,): 3, (3,): 4, (50,): 8}
    assert pot.recode("x", {1: "one"})[{"x": ["one", "50"]}][None] == 9
    many = {i: f"g{i % 2}" for i in range(3, 200)}
    assert list(pot.recode("x", many).to_dict().items())[1:4] == [
        (("2",), 2),
        (("g0",), 8),
        (("g1",), 4),
    ]
    assert pot.binarize({"x": [1, 3]}).to_dict() == {(0,): 10, (1,): 5, (None,): 16}
    binned = {("[2, 3)",): 2, ("[3, 10]",): 4, ("< 2",): 1, ("> 10",): 8, (None,): 16}
    assert pot.bin("x", [2, 3, 10]).to_dict() == binned
    assert list(pot.bin("x", [0, 3, math.inf], ["young", "old"]).values) == [3, 12, 16]
    values = np.random.default_rng(0).normal(size=1000)
    assert list(Pot({"x": values}).bin("x", 4).values) == [250] * 4
    halves = {("Q1 [1, 3]",): 7, ("Q2 [50, 50]",): 8, (None,): 16}
    assert pot.bin("x", 2).to_dict() == halves
    assert list(pot.bin("x", 2, ["small", "large"]).to_dict()) == [("small",), ("large",), (None,)]
    with pytest.raises(dp.TypeMismatchError):
        Pot({"x": ["a"]}).bin("x", [0, 1])
    with pytest.raises(dp.InputError, match="Bins need"):
        pot.bin("x", [3, 1])


def test_rake():
    rows, columns = Pot.binary_pot("A", 0.8), Pot.binary_pot("B", 0.3)
    assert float(ab.rake(rows)["B"][{"B": 0}]) == approx(0.352381, abs=5e-7)
    raked = ab.rake(rows, columns)
    assert raked["A"].allclose(rows) and raked["B"].allclose(columns)
    w, x, y, z = raked.values
    assert w * z / (x * y) == approx(2 * 9 / (4 * 5))  # raking keeps the odds ratio
    with pytest.raises(dp.UndefinedError, match="converge"):
        Pot({"A": [0, 1], "B": [0, 1]}).rake(rows, columns, max_rounds=8)
    with pytest.raises(dp.UndefinedError, match="totals differ"):
        ab.rake(rows, columns * 2)


def test_equality():
    shuffled = Pot({"B": [1, 0, 1, 0, 5], "A": [1, 1, 0, 0, 5], "pval": [9.0, 5, 4, 2, 0]})
    assert ab == shuffled and pickle.loads(pickle.dumps(ab)) == ab
    assert ab != ab * (1 + 1e-9) and ab.allclose(ab * (1 + 1e-10))
    assert ab != ab["A"] and ab != ab.recode("A", {0: "x"}) and ab != "ab"
    assert np.float64(2) * ab == ab + ab


def test_wide_tables(parquet):
    wide = {"dept": ["A", "A", "B"], "yes": [1, 2, 3], "no": [4, 5, 0]}
    for source in (wide, parquet(wide)):
        pot = dp.read(source, weight={"admit": ["yes", "no"]})
        assert pot.to_dict() == {("A", "no"): 9, ("A", "yes"): 3, ("B", "no"): 0, ("B", "yes"): 3}
        assert pot[{"admit": "no"}][None] == 9 and pot["dept"].to_dict() == {("A",): 12, ("B",): 3}


def test_previews_are_bounded_and_escaped():
    pot = Pot({"<i>": [f"<script>{i}\x1b" + "x" * 500 for i in range(1000)]})
    assert len(str(pot)) < 3000 and "more rows" in str(pot) and "\x1b" not in str(pot)
    assert "<script>" not in pot._repr_html_() and "&lt;i&gt;" in pot._repr_html_()


@pytest.mark.parametrize("name", ["grid.parquet", "grid.csv"])
def test_zero_finds_its_point_on_a_stored_grid(engine, tmp_path, name):
    points = np.arange(-1, 1.01, 0.1)
    assert 0 not in points
    grid = Pot({"x": points, "pval": range(21)})
    (grid.to_csv if name.endswith("csv") else grid.to_parquet)(tmp_path / name)
    stored = engine.read(tmp_path / name)
    assert stored.n == 21  # which fills the count cache
    assert float(stored[{"x": 0}]) == float(stored.rename(x="y")[{"y": 0.0}]) == 10
    assert float((stored / [])[{"x": 0}]) == approx(10 / 210)
    assert float(stored.where({"x": dp.between(0)})[None]) == sum(range(10, 21))
    halves = stored.bin("x", [-2, 0, 2], ["below", "above"])
    assert halves.to_dict() == {("below",): sum(range(10)), ("above",): sum(range(10, 21))}


def test_zero_finds_no_small_number_in_a_file(engine, parquet):
    for levels in ([1e-20, 1e-18, 1.0], [1e-13, 1e-12], [0.0, 1e-20, 1.0], [1e-12, 1e-6, 1.0]):
        stored = engine.read(parquet({"x": levels}))
        assert float(stored[{"x": 0}]) == float(Pot({"x": levels})[{"x": 0}]) == levels.count(0)
        assert stored.where("x > 0").n == np.count_nonzero(levels)
    for levels in ([0.1 + 0.2 - 0.3, 1.0], [-1.0, math.sin(math.pi), 1.0]):
        assert float(engine.read(parquet({"x": levels}))[{"x": 0}]) == 1


def test_select_keeps_values_below_a_double():
    tiny = math.prod([Pot({"x": [0, 1, 2], "pval": [1e-200, 2e-200, 3e-200]})] * 2)
    chosen = tiny.select(lambda row: row["x"] < 2)
    assert (chosen / []).to_dict() == approx({(0,): 0.2, (1,): 0.8})


def test_rounding_keeps_the_counts_of_a_text_file_exact(engine, tmp_path):
    (tmp_path / "n.csv").write_text(f"k,n\na,{2**60 + 1}\n")
    assert engine.read(tmp_path / "n.csv", weight="n").round(2).to_dict() == {("a",): 2**60 + 1}


def test_durations_come_back_as_durations():
    spans = [dt.timedelta(days=-1), dt.timedelta(days=2, microseconds=5), None]
    assert Pot({"span": spans}).to_dict() == {(span,): 1 for span in spans}


@pytest.mark.parametrize(
    "call",
    [
        lambda: ab.entropy("A", given={"B": 0}),
        lambda: ab.prob({"B": 1}),
        lambda: dp.stats.mutual_information(ab * Pot({"C": [0]}), "A", "B", given={"C": 0}),
        lambda: dp.Model([ab]).map({"B": 0}),
    ],
)
def test_evidence_is_not_taken_for_names(call):
    with pytest.raises(dp.InputError, match="not the evidence"):
        call()


def test_normalize_takes_evidence():
    assert ab.normalize({"A": 1}).to_dict() == approx({(0,): 5 / 14, (1,): 9 / 14})


def test_a_series_holds_labels_unless_its_index_does():
    frame = pd.DataFrame({"k": [3, 3, 5]})
    for series in frame.k, frame.k.value_counts(), pl.Series("k", [3, 3, 5]):
        assert Pot(series).to_dict() == {(3,): 2, (5,): 1}
    with pytest.raises(dp.InputError, match="no name"):
        Pot(pd.Series({"a": 1}))


def test_polars_keeps_the_order_of_levels():
    sizes = Pot({"size": ["high", "low"]}).with_levels("size", ["low", "mid", "high"])
    assert list((Pot(sizes.to_polars()) + 1).to_dict()) == [("low",), ("mid",), ("high",)]


def test_long_integers_do_not_merge_beside_floats():
    with pytest.raises(dp.TypeMismatchError, match="cannot hold its level 9007199254740993"):
        (Pot({"id": [2**53, 2**53 + 1]}) * Pot({"id": [2.0**53]})).to_dict()
