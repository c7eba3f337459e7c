"""Standalone statements in each dialect. Nothing here needs Spark; test_spark.py runs them."""

import subprocess
import sys

import duckdb
import pytest
from cases import CASES, PYTHON, UNKNOWN_VARIABLE, evaluate

import duckpot as dp
from duckpot.compiler.dialects import to_spark
from duckpot.compiler.spark_text import spark_relation, spark_string


def test_line_breaks_in_names_and_labels_survive_the_layout():
    pot = dp.Pot({"a\nb": ["x\ny", "z"]}).where({"a\nb": "x\ny"})
    result = duckdb.connect().sql(pot.sql())
    assert (result.columns, result.fetchall()) == (["a\nb", "pval"], [("x\ny", 1)])


def test_spark_sql_needs_no_spark(parquet):
    program = (
        "import sys; sys.modules['pyspark'] = None; import duckpot as dp; "
        "print(dp.read(sys.argv[1]).prob('a', 'b').sql(dialect='spark'))"
    )
    path = parquet({"a": [1], "b": [2]})
    done = subprocess.run([sys.executable, "-c", program, path], capture_output=True, text=True)
    assert done.stdout.count(f"FROM parquet.`{path}`") == 1, done.stderr


def test_nothing_of_duckdb_is_left_in_the_cases():
    for case in CASES:
        if case.expected != UNKNOWN_VARIABLE:
            pot = evaluate(case.expression, lambda table: dp.Pot(table.columns()), PYTHON)
            text = pot.sql("spark").upper()
            for word in ("MATERIALIZED", " ERROR(", "VARCHAR", " OVER ("):
                assert word not in text, case.name


def test_only_a_step_that_is_read_twice_is_shared(parquet):
    pot = dp.read(parquet({"a": [1], "b": [2]}))
    assert pot.prob("a").sql("spark").count("rand()") == 1
    assert "rand()" not in (pot["a"] * 2).sql("spark")


def test_a_running_total_stays_a_window():
    assert " OVER (" in to_spark("SELECT sum(x) OVER (ORDER BY x) FROM t")


def test_the_first_rows_are_read_by_one_task():
    assert "COALESCE(1)" in to_spark("SELECT a FROM t LIMIT 5")
    assert "COALESCE(1)" not in to_spark("SELECT a FROM t ORDER BY a LIMIT 5")


def test_the_text_of_a_spark_relation_is_untouched():
    text = "(SELECT 'a\\'\n\"b\"' AS `x y`, 1 DIV 2, 1 / 0 -- as it was\n)"
    query = f"WITH c AS (SELECT * FROM {spark_relation('duckpot_1', text)}) SELECT * FROM c"
    assert text in to_spark(query, standalone=True)
    assert "FROM duckpot_1)" in to_spark(query)


def test_spark_constants_hold_no_escape_or_variable():
    assert spark_string("it's \\n ${x}\n") == r"'it\'s \\n \u0024{x}\u000a'"


def test_what_spark_cannot_run_is_refused(engine, tmp_path):
    (tmp_path / "title.csv").write_text("A report\na,b\n1,2\n3,4\n")
    (tmp_path / "dates.csv").write_text("a,b\n13/01/2020,1\n")
    (tmp_path / "rows.jsonl").write_text('{"a": 1}\n')
    for name, words in [("title.csv", "above the header"), ("dates.csv", "ISO dates")]:
        with pytest.raises(dp.EngineError, match=words):
            engine.read(tmp_path / name).sql("spark")
    with pytest.raises(dp.EngineError, match="only DuckDB has"):
        engine.read(tmp_path / "rows.jsonl").sql("spark")
    with pytest.raises(dp.InputError, match="'duckdb' or 'spark'"):
        dp.Pot(1).sql("hive")


def test_to_duckdb_outlives_its_engine(parquet):
    with dp.connect() as engine:
        pot = engine.read(parquet({"a": ["x", "y", "y"]})).with_levels("a", ["y", "x"])
        moved = (pot * 1e-200 * 1e-200).to_duckdb()
    assert list(moved.normalize().round(2).to_dict().items()) == [(("y",), 0.67), (("x",), 0.33)]
