"""Standalone statements in each dialect. Nothing here needs Spark."""

import duckdb

import duckpot as dp


def test_line_breaks_in_names_and_labels_survive_the_layout():
    pot = dp.Pot({"a\nb": ["x\ny", "z"]}).where({"a\nb": "x\ny"})
    result = duckdb.connect().sql(pot.sql())
    assert (result.columns, result.fetchall()) == (["a\nb", "pval"], [("x\ny", 1)])
