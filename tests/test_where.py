"""The SQL of `where` reads constants as evidence does, and is otherwise DuckDB's own."""

import duckdb
import numpy as np
import pyarrow as pa
import pytest

import duckpot as dp
from duckpot import Pot

ROWS = pa.table(
    {"n": [1, 2, 3, None], "x": [0.5, -1.5, None, 0.0], "k": ["a", None, "<comparison0>", "c"]}
)


@pytest.mark.parametrize(
    "condition",
    [
        "x = 0.5", "x <> 0.5", "NOT x = 0.5", "0.5 > x", "-1.5 < x", "x >= -1.5", "x <= 0", "x > 0",
        "x BETWEEN -1.5 AND 0", "x NOT BETWEEN -1 AND 0", "x IN (0, 0.5)", "x NOT IN (0, 0.5)",
        "x IN (0, NULL)", "n = '2' OR x < 0", "n <> '2'", "n > 1.5", "n = 1.5", "'2' <= n",
        "k = '<comparison0>' AND n = 3", "k LIKE 'a%' OR (x = 0) IS NULL", "k >= 'b'", "x < n",
        "CASE WHEN x = 0.5 THEN n = 1 ELSE k IS NULL END",
    ],
)  # fmt: skip
def test_it_agrees_with_duckdb(condition):
    expected = duckdb.connect().from_arrow(ROWS).filter(condition).fetchall()
    assert set(Pot(ROWS).where(condition).to_dict()) == set(expected)


def test_labels_do_not_merge(engine, tmp_path):
    (tmp_path / "zips.csv").write_text("zip\n01234\n1234\n1234\n")
    zips = engine.read(tmp_path / "zips.csv")
    assert zips.where("zip = 1234").to_dict() == {("1234",): 2}
    assert zips.where("zip NOT IN (1234)").to_dict() == {("01234",): 1}
    assert zips.where("zip = 01234").to_dict() == {("01234",): 1}


def test_a_grid_point_is_found():
    grid = Pot({"p": np.linspace(0, 1, 11)})
    assert [grid.where(f"p {op} 0.3").n for op in ("=", "<=", "<", ">", "<>")] == [1, 4, 3, 7, 10]


@pytest.mark.parametrize(
    "condition, message",
    [
        ("n = '1.4'", "'1.4' cannot be a level of 'n'"),
        ("k > 3", "'k' holds text"),
        ("n >", "incomplete"),
    ],
)
def test_mistakes(condition, message):
    with pytest.raises(dp.InputError, match=message):
        Pot(ROWS).where(condition)


def test_no_range_ends_at_nan():
    with pytest.raises(dp.InputError, match="NaN is the missing level of 'x'"):
        Pot({"x": [0.5]}).where("x < 'nan'")


def test_a_name_with_a_dot():
    with pytest.raises(dp.InputError, match='double quotes: "a.b"'):
        Pot({"a.b": [1]}).where("a.b = 1")
