"""The tables of spyn's tutorial, and the methods of its Pot."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
from pytest import approx

import duckpot as dp
from duckpot import Pot

GRID = {"A": [0, 0, 1, 1], "B": [0, 1, 0, 1]}
ab_counts = Pot(pd.DataFrame({**GRID, "pval": [2, 4, 5, 9]}))
ab_probs = ab_counts / []
soft = Pot({"A": [0, 1], "pval": [0.2, 0.8]})
xy = Pot({"X": [0, 0, 1, 1], "Y": [0, 1, 0, 1], "pval": [2, 3, 5, 7]})
yz = Pot({"Y": [0, 1, 1], "Z": [0, 1, 2], "pval": [10, 100, 1000]})
points = Pot(
    pd.DataFrame({"A": [0, 0, 1, 1, 0, 0, 1, 0], "B": [0, 1, 0, 1, 1, 0, 1, 1], "pval": 1})
)
abc = Pot.zero_potential(["A", "B", "C"]).with_pvals([2, 3, 5, 7, 11, 13, 17, 19])
ab = ab_counts.with_pvals([2, 3, 5, 7])
bc = ab.rename(A="B", B="C")
b = Pot({"B": [0, 1], "pval": [2, 3]})
a = b.rename(B="A")

TUTORIAL = [
    (ab_counts["A"], "A", [6, 14]),
    (ab_counts.project_to(var_list=["A"]), "A", [6, 14]),
    (ab_counts >> ["A"], "A", [6, 14]),
    (points[["A", "B"]], "AB", [2, 3, 1, 2]),
    (ab_probs, "AB", [0.1, 0.2, 0.25, 0.45]),
    (ab_counts[None], "", [20]),
    (ab_counts / ab_counts[None], "AB", [0.1, 0.2, 0.25, 0.45]),
    (ab_probs[{"A": 0, "B": 1}], "", [0.2]),
    (ab_probs[{"A": 0}], "B", [0.1, 0.2]),
    (ab_probs["A"][{"A": 0}], "", [0.3]),
    (ab_probs[{"A": 0}][None], "", [0.3]),
    (ab_probs[{"A": 0}] / ab_probs[{"A": 0}][None], "B", [0.333333, 0.666667]),
    (ab_probs[{"A": 0}] / [], "B", [0.333333, 0.666667]),
    (xy * yz, "XYZ", [20, 300, 3000, 50, 700, 7000]),
    (b.rename(B="X") / Pot({"Y": [0, 1], "pval": [10, 100]}), "XY", [0.2, 0.02, 0.3, 0.03]),
    (ab_probs / ab_probs["B"], "AB", [0.285714, 0.307692, 0.714286, 0.692308]),
    (ab_probs / ["B"], "AB", [0.285714, 0.307692, 0.714286, 0.692308]),
    (ab_probs.normalize(["B"]) * ab_probs["B"], "AB", [0.1, 0.2, 0.25, 0.45]),
    (ab_probs["A"] * ab_probs["B"], "AB", [0.105, 0.195, 0.245, 0.455]),
    ((ab_probs * soft).normalize([])["B"], "B", [0.354839, 0.645161]),
    (ab * bc, "ABC", [4, 6, 15, 21, 10, 15, 35, 49]),
    (ab * b, "AB", [4, 9, 10, 21]),
    (a * b, "AB", [4, 6, 6, 9]),
    (a / b, "AB", [1, 0.666667, 1.5, 1]),
    (ab >> ["A", "variable that does not exist"], "A", [5, 12]),
    (bc / [], "BC", [0.117647, 0.176471, 0.294118, 0.411765]),
    (bc / "B", "BC", [0.4, 0.6, 0.416667, 0.583333]),
    (
        abc / ["A", "B"],
        "ABC",
        [0.4, 0.6, 0.416667, 0.583333, 0.458333, 0.541667, 0.472222, 0.527778],
    ),
    (abc / ["A", "B", "C"], "ABC", [1] * 8),
    ((abc / "A")[{"A": 1}], "BC", [0.183333, 0.216667, 0.283333, 0.316667]),
    (abc / {"A": 1}, "BC", [0.183333, 0.216667, 0.283333, 0.316667]),
    (abc / {"A": 1, "B": 0}, "C", [0.458333, 0.541667]),
    (ab.order_vars("B"), "BA", [2, 5, 3, 7]),
    (ab.order_vars("B").order_vars("A", sort_pts=False), "AB", [2, 5, 3, 7]),
]


@pytest.mark.parametrize(("pot", "names", "pvals"), TUTORIAL, ids=range(len(TUTORIAL)))
def test_tutorial(pot, names, pvals):
    assert pot.vars == list(names)
    assert list(pot.values) == approx(pvals, abs=5e-7)


def test_merge():
    merged = xy._merge_(yz)
    assert list(merged.columns) == ["X", "Y", "Z", "pval_x", "pval_y"]
    assert merged.values.tolist()[:3] == [[0, 0, 0, 2, 10], [0, 1, 1, 3, 100], [0, 1, 2, 3, 1000]]
    assert len(merged) == 6


def test_factories():
    counts = {(0, "x"): 2, (1, "y"): 1}
    frame = pd.DataFrame({"A": [0, 1, 0], "B": ["x", "y", "x"]})
    assert Pot.from_points_to_count(frame).to_dict() == counts
    assert Pot.from_points_to_count(frame.values.tolist(), ["A", "B"]).to_dict() == counts
    assert Pot.from_counter(Counter(counts)).vars == ["0", "1"]
    weighted = frame.assign(count=[1, 1, 1])
    assert Pot.from_count_df_to_count(weighted, count_col="count").to_dict() == counts
    scoped = Pot.from_points_to_count([(0, 1)], ["A", "B"], scope_for_var=2)
    assert scoped.to_dict() == {(0, 0): 0, (0, 1): 1, (1, 0): 0, (1, 1): 0}
    assert Pot.from_hard_evidence(A=1, cls="x").to_dict() == {(1, "x"): 1}
    assert Pot.binary_pot("A", 0.25).to_dict() == {(0,): 0.75, (1,): 0.25}
    assert Pot.zero_potential([("A", 3), ("B", ["x", "y"])]).n == 6
    assert float(Pot()) == 1 and float(Pot(2.5)) == 2.5 and Pot(ab) == ab


def test_rand():
    np.random.seed(0)
    pot = Pot.rand([2, 3], granularity=0.01, try_to_get_unique_values=True)
    assert pot.vars == ["A", "B"] and len(set(pot.values)) == 6
    assert pot.values.sum() == approx(1)
    assert list(pot.values * 100) == approx([round(x * 100) for x in pot.values])


def test_results():
    assert (ab.n, ab.vars_set, list(ab.pval)) == (4, {"A", "B"}, [2, 3, 5, 7])
    assert ab_probs[{"A": 0, "B": 1}].tb.pval[0] == 0.2
    assert ab.pval_of({"A": 1, "B": 0}) == 5 and ab.pval_of({"A": 9, "B": 0}, -1) == -1
    assert ab_probs.prob_of({"A": 1, "B": 1}) == 0.45
    with pytest.raises(dp.InputError, match="several cells"):
        ab.pval_of({"A": 1})
    assert ab.rect_perspective_df().values.tolist() == [[2, 3], [5, 7]]
    assert list(ab.count_pot_to_prob_pot(1).values) == approx([3 / 21, 4 / 21, 6 / 21, 8 / 21])
    assert ab.select(lambda row: row["pval"] > 3 and row["B"] == 0).to_dict() == {(1, 0): 5}
    assert list((ab / []).round().values) == [0.118, 0.176, 0.294, 0.412]
    assert list(ab.sort_pts("pval", ascending=False).values) == [7, 5, 3, 2]
    assert ab.given("A") == ab | "A" == ab / "A" and ab.given(A=0) == ab / {"A": 0}
    assert ab_probs.assimilate(soft).unassimilate(soft).allclose(ab_probs)


def test_relative_risk():
    assert ab.relative_risk("A", "B") == approx((7 / 10) / (5 / 7))
    assert ab.relative_risk("A", "B", 0, 0, smooth_count=1) == approx((3 / 9) / (4 / 12))
    with pytest.raises(dp.UndefinedError, match="never occurs"):
        ab.with_pvals([1, 1, 0, 1]).relative_risk("A", "B")


@pytest.mark.parametrize(
    "assign",
    [
        lambda tb: tb.__setitem__("pval", 1),
        lambda tb: setattr(tb, "pval", 1),
        lambda tb: tb.loc.__setitem__((slice(None), "pval"), 1),
        lambda tb: tb.iat.__setitem__((0, 2), 1),
    ],
)
def test_assigning_into_tb_raises(assign):
    with pytest.raises(dp.DuckpotError, match="with_pvals"):
        assign(ab.tb)


def test_tb_is_an_ordinary_frame_to_read():
    assert ab.tb.groupby("A").pval.sum().tolist() == [5, 12]
    assert ab.tb.loc[1, "pval"] == 3 and "pval" in repr(ab.tb)
    edited = ab.tb.copy()
    edited["pval"] = 1
    assert Pot(edited)[None] == 4 and Pot(ab.tb) == ab
