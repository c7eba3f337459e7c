"""What the SQL macros do beyond the shared cases: summaries, types, names and errors."""

import math
from collections.abc import Iterator
from typing import Any

import pytest
from macro_runner import ENGINES, MACROS, Runner, SqlError, literal, name, session
from scipy import stats

SETUP = """
CREATE TABLE ab AS FROM (VALUES (0, 0, 2), (0, 1, 4), (1, 0, 5), (1, 1, 9)) t(A, B, pval);
CREATE TABLE nothing AS FROM ab LIMIT 0;
CREATE TABLE sales AS FROM (VALUES ('x', '10', 1), ('x', '9', 3), (NULL, '2', 4)) t(k, size, n);
CREATE TYPE grade AS ENUM ('low', 'mid', 'high');
CREATE TABLE grades AS FROM (VALUES ('high'::grade, 1), ('low'::grade, 3)) t(g, pval);
CREATE TABLE typed AS SELECT true AS flag, DATE '2024-03-01' AS day, 0.1e0 + 0.2e0 AS x,
    0.1::FLOAT AS f, 1.5 AS d, '007' AS code, 'TRUE' AS word, 9007199254740993 AS id;
CREATE TABLE flat AS FROM pot_grid('p', 0, 1, 5)
"""

JOINT = [2, 4, 5, 9]
ENTROPY_A, ENTROPY_B, ENTROPY_AB = (stats.entropy(x, base=2) for x in ([6, 14], [7, 13], JOINT))
GLOBE = [0, 0.02129338, 0.40378549, 0.57492114, 0]

RESULTS: dict[str, dict[tuple[Any, ...], Any]] = {
    "pot_count('sales', 'k')": {("x",): 2, (None,): 1},
    "pot_count('sales', ['k'], weight := 'n')": {("x",): 4, (None,): 4},
    "pot_count('sales', [], weight := 'size')": {(): 21},
    "pot_count('ab', ['B', 'A'])": {(0, 0): 2, (1, 0): 4, (0, 1): 5, (1, 1): 9},
    "pot_prob('ab', 'B', evidence := {A: 0})": {(0,): 1 / 3, (1,): 2 / 3},
    "pot_prob('sales', 'size', weight := 'n', evidence := {k: 'x'})": {("10",): 0.25, ("9",): 0.75},
    "pot_smooth('grades')": {("low",): 4, ("mid",): 1, ("high",): 2},
    "pot_slice('grades', {g: ['low', 'other']})": {("low",): 3},
    "pot_grid('p', -1, 1, 3)": {(-1,): 1 / 3, (0,): 1 / 3, (1,): 1 / 3},
    "pot_binomial_update('flat', 'p', 6, (SELECT 9))": {(i / 4,): p for i, p in enumerate(GLOBE)},
    "pot_binomial_update('flat', 'p', 0, 1)": {(i / 4,): (4 - i) / 10 for i in range(5)},
    "pot_binomial_update('flat', 'p', 1e9, 4e9)": {(i / 4,): int(i == 1) for i in range(5)},
    "pot_top('ab', 2)": {(1, 1): 9, (1, 0): 5},
    "pot_mean('ab', 'B')": {(): 0.65},
    "pot_mean('sales', 'size', given := 'k')": {("x",): 9.5, (None,): 2},
    "pot_quantile('ab', 'B', 0.35)": {(): 0},
    "pot_quantile('ab', 'B', 0.35, given := 'A')": {(0,): 1, (1,): 0},
    "pot_quantile('sales', 'size', 1)": {(): 10},
    "pot_quantile('grades', 'g', 0.75)": {(): "low"},
    "pot_entropy('ab', ['A', 'B'])": {(): ENTROPY_AB},
    "pot_entropy('ab', 'B', given := 'A')": {(): ENTROPY_AB - ENTROPY_A},
    "pot_mutual_information('ab', 'A', 'B')": {(): ENTROPY_A + ENTROPY_B - ENTROPY_AB},
    "pot_mutual_information('sales', 'size', 'n', given := 'k')": {(): 2 / 3},
}

ERRORS = {
    "pot_project('nothing', 'a')": '"a" is unknown. The source has: A, B, pval. The nearest is A',
    "pot_count('sales', 'k', weight := 'm')": '"m" is unknown',
    "pot_mean('ab', 'C')": '"C" is unknown',
    "pot_binomial_update('flat', 'q', 1, 2)": '"q" is unknown',
    "pot_normalize('ab', given := 'pval')": "Neither pval nor NULL is a variable",
    "pot_prob('ab', 'A', given := 'A')": "Name each variable once",
    "pot_project(NULL, 'A')": "A source is the name of a table",
    "pot_slice('ab', 0)": "Evidence is a struct",
    "pot_slice('ab', {A: 0.5})": "'0.5' is not a value of \"A\", which is INTEGER",
    "pot_slice('ab', {A: 'x'})": "'x' is not a value",
    "pot_slice('typed', {d: 1.54})": "is not a value",
    "pot_slice('typed', {flag: 'yes'})": "is not a value",
    "pot_slice('typed', {day: '2024-03-01 10:00:00'})": "is not a value",
    "pot_slice('typed', {code: 7})": "may mean its label '007'",
    "pot_prob('ab', 'B', evidence := {A: 2})": "with the evidence {'A': 2} has zero mass",
    "pot_prob('ab', [], given := 'B', evidence := {A: 2})": "has zero mass",
    "pot_divide('ab', 'nothing')": "divided by an absent row at {'A': ",
    "pot_smooth('ab', -1)": "The argument k has '-1' as a weight",
    "pot_top('ab', 1.5)": "k must be a whole number",
    "pot_grid('p', 0, 1, 1)": "points must be a whole number of at least 2",
    "pot_grid('p', 1, 0, 5)": "low must be less than high",
    "pot_grid('p', 0, 1, 1e12)": "would have 1000000000000 cells",
    "pot_binomial_update('flat', 'p', 3, 2)": "more successes (3) than trials (2)",
    "pot_binomial_update('flat', 'p', -1, 2)": "successes must be a whole number",
    "pot_binomial_update('sales', 'n', 1, 2)": '"n" must be between 0 and 1',
    "pot_mean('grades', 'g')": '"g" must be a finite number',
    "pot_mean('nothing', 'A')": "has zero mass",
    "pot_mean('sales', 'k')": '"k" must be a finite number',
    "pot_quantile('nothing', 'A', 0.5)": "has zero mass",
    "pot_quantile('ab', 'A', 50)": "q must be between 0 and 1",
    "pot_entropy('nothing', 'A')": "has zero mass",
}


@pytest.fixture(scope="module", params=ENGINES)
def sql(request: pytest.FixtureRequest) -> Iterator[Runner]:
    with session(request.param) as runner:
        runner.execute(SETUP)
        yield runner


@pytest.mark.parametrize("call", RESULTS)
def test_results(sql: Runner, call: str) -> None:
    assert sql.cells(f"FROM {call}") == pytest.approx(RESULTS[call], abs=1e-8)


@pytest.mark.parametrize("call", ERRORS)
def test_errors(sql: Runner, call: str) -> None:
    with pytest.raises(SqlError) as raised:
        sql.rows(f"FROM {call}")
    assert ERRORS[call] in str(raised.value)


def test_every_public_macro_has_a_case_and_a_comment(sql: Runner) -> None:
    comments = sql.cells(
        "SELECT function_name, comment FROM duckdb_functions() WHERE prefix(function_name, 'pot_')"
    )
    tested = {*MACROS.values(), *(call.partition("(")[0] for call in RESULTS)}
    assert {macro for (macro,) in comments} == tested
    assert all(comments.values())


@pytest.mark.parametrize(
    ("weight", "message"),
    [
        ("-1", "has '-1' as a weight"),
        ("NULL", "has a missing value as a weight"),
        ("'nan'::DOUBLE", "sums to nan"),
        ("'inf'::DOUBLE", "sums to inf"),
        ("9223372036854775807", "overflows a 64-bit count"),
    ],
)
def test_bad_weights(sql: Runner, weight: str, message: str) -> None:
    for call in ("pot_project('t', 'A')", "pot_product('ab', 't')"):
        with pytest.raises(SqlError, match=f"Column \"pval\" of 't' {message}"):
            sql.rows(f"WITH t(A, pval) AS (VALUES (0, 5), (0, {weight})) FROM {call}")


@pytest.mark.parametrize(
    ("weight", "expected"),
    [("1::UTINYINT", "BIGINT"), ("1::HUGEINT", "BIGINT"), ("0.5", "DOUBLE"), ("'1'", "DOUBLE")],
)
def test_counts_stay_integers(sql: Runner, weight: str, expected: str) -> None:
    calls = [
        "pot_project('t', [])",
        "pot_slice('t', {A: 0})",
        "pot_add('t', 't')",
        "pot_smooth('t')",
    ]
    types = ", ".join(f"(SELECT typeof(pval) FROM {call}) AS t{i}" for i, call in enumerate(calls))
    query = f"WITH t(A, pval) AS (VALUES (0, {weight})) SELECT {types}"
    assert sql.rows(query) == [(expected,) * len(calls)]


@pytest.mark.parametrize(
    ("evidence", "found"),
    [
        ("{flag: 'TRUE', day: '2024-03-01', d: '1.50', code: '007', word: true}", 1),
        ("{x: 0.3, f: 0.1, day: DATE '2024-03-01', id: 9007199254740993}", 1),
        ("{x: 0.3000001}", 0),
        ("{id: 9007199254740992}", 0),
        ("{code: '7'}", 0),
    ],
)
def test_evidence_is_read_as_the_type_of_the_variable(
    sql: Runner, evidence: str, found: int
) -> None:
    assert len(sql.rows(f"FROM pot_slice('typed', {evidence})")) == found


@pytest.mark.parametrize("macro", ["pot_product", "pot_add"])
@pytest.mark.parametrize(
    ("other", "message"),
    [
        ("SELECT 'x' AS A", '"A" is INTEGER on one side and VARCHAR on the other'),
        ("SELECT 0 AS a", '"A" and "a" differ only by case'),
    ],
)
def test_variables_that_cannot_meet(sql: Runner, macro: str, other: str, message: str) -> None:
    with pytest.raises(SqlError, match=message):
        sql.rows(f"WITH other AS ({other}) FROM {macro}('ab', 'other')")


def test_types_of_one_family_meet(sql: Runner) -> None:
    query = "WITH t(g, pval) AS (VALUES ('low', 2), ('other', 1)) FROM pot_product('grades', 't')"
    assert sql.cells(query) == {("low",): 6}
    query = "WITH t(A) AS (VALUES (0.4), (1.0)) FROM pot_product('ab', 't')"
    assert sql.cells(query) == {(1, 0): 5, (1, 1): 9}


@pytest.mark.parametrize("macro", ["pot_product", "pot_add"])
def test_grid_points_meet_despite_rounding(sql: Runner, macro: str) -> None:
    query = f"""WITH a AS (SELECT range * 0.1e0 AS p FROM range(11)),
                     b AS (FROM pot_grid('p', 0, 1, 11)) FROM {macro}('a', 'b')"""
    assert sorted(sql.cells(query)) == [(i / 10,) for i in range(11)]


def test_a_variable_that_is_not_shared_is_not_rounded(sql: Runner) -> None:
    assert {row["x"] for row in sql.records("FROM pot_product('typed', 'ab')")} == {0.1 + 0.2}


@pytest.mark.parametrize("weight", ["1e-200", "1e200"])
def test_a_product_out_of_range_is_an_error(sql: Runner, weight: str) -> None:
    with pytest.raises(SqlError, match="beyond the range of a DOUBLE"):
        sql.rows(f"WITH t AS (SELECT {weight} AS pval) FROM pot_product('t', 't')")


def test_a_difference_within_rounding_is_zero(sql: Runner) -> None:
    tables = "a(pval) AS (VALUES (0.3e0)), b(pval) AS (VALUES (0.1e0), (0.2e0))"
    assert sql.cells(f"WITH {tables} FROM pot_subtract('a', 'b')") == {(): 0}


def test_dense_results_have_an_adjustable_limit(sql: Runner) -> None:
    wide = "WITH t AS (SELECT range AS u, range AS v, range AS w FROM range(1000))"
    with pytest.raises(SqlError, match="would have 1000000000 cells"):
        sql.rows(f"{wide} FROM pot_smooth('t')")
    sql.execute("SET VARIABLE pot_max_cells = 19")
    try:
        with pytest.raises(SqlError, match="would have 20 cells"):
            sql.rows("FROM pot_add('ab', 'flat')")
    finally:
        sql.execute("RESET VARIABLE pot_max_cells")


def test_posterior_summaries_agree_with_the_beta_distribution(sql: Runner) -> None:
    [(mean, low)] = sql.rows(
        """WITH g AS (FROM pot_grid('p', 0, 1, 10001)),
                t AS (FROM pot_binomial_update('g', 'p', 6, 9))
           FROM pot_mean('t', 'p'), pot_quantile('t', 'p', 0.05)"""
    )
    assert math.isclose(mean, 7 / 11)
    assert low == pytest.approx(stats.beta.ppf(0.05, 7, 4), abs=1e-4)


@pytest.mark.parametrize(
    "text", ['it\'s "x".y {0} $$ \\1', "x'); DROP TABLE ab; --", "*", "user", "names", "mass", "1"]
)
def test_names_and_values_stay_text(sql: Runner, text: str) -> None:
    src, var = literal(name(text)), literal(text)
    sql.execute(f"CREATE TABLE {name(text)} AS SELECT {var} AS {name(text)}, 2 AS v, 3 AS pval")
    calls = {
        f"pot_prob({src}, 'v', given := {var}, evidence := {literal({text: text})})": (text, 2, 1),
        f"pot_slice({src}, {literal({text: text})})": (2, 3),
        f"pot_divide({src}, {src})": (text, 2, 1),
        f"pot_smooth({src})": (text, 2, 4),
        f"pot_quantile({src}, 'v', 0.5, given := {var})": (text, 2),
        f"pot_grid({var}, 0, 1, 2) LIMIT 1": (0, 0.5),
    }
    for call, row in calls.items():
        [record] = sql.records(f"FROM {call}")
        assert tuple(record.values()) == row
        assert text in record or call.startswith("pot_slice")


def test_sources_in_schemas_and_views(sql: Runner) -> None:
    sql.execute(
        """CREATE SCHEMA "my schema";
           CREATE VIEW "my schema".joint AS FROM pot_normalize('ab');
           CREATE VIEW marginal AS FROM pot_project('my schema.joint', 'B')"""
    )
    assert sql.cells("FROM pot_prob('marginal', 'B')") == pytest.approx({(0,): 0.35, (1,): 0.65})
    assert sql.cells("WITH m AS (FROM marginal) FROM pot_project('m', [])") == {
        (): pytest.approx(1)
    }
