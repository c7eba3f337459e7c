"""The SQL macros on files, in the shell, and how they are installed."""

import json
import os
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import duckdb
import pytest
from macro_runner import ENGINES, OFFLINE, ROOT, SHELLS, Runner, SqlError, literal, session

from duckpot.errors import EngineError, InputError
from duckpot.macros import install_macros

CLEAN = {("North", "free"): 1200, ("Süd", "pro"): 7}
MANY = "7,1\n" * 30_000  # more rows than DuckDB's sniffer samples


@pytest.fixture(scope="module", params=ENGINES)
def sql(request: pytest.FixtureRequest) -> Iterator[Runner]:
    with session(request.param) as runner:
        yield runner


def saved(path: Path, text: str) -> str:
    """Write a file and give its path as SQL."""
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(text.encode())
    return literal(path)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffregion,plan,n\r\nNorth,free,1200\r\nSüd,pro,7\r\n",
        "Region, Plan, N\nNorth , free, 1200\nSüd, pro, 7",
        "region,plan,n\nNorth,free,1200\n\n,,\n , ,\nSüd,pro,7\n\n",
        "region,plan,n,\nNorth,free,1200,\nSüd,pro,7,\n",
        '"","region","plan","n"\n"1","North","free",1200\n"2","Süd","pro",7\n',
        "region,plan,n\nNorth,free,1200\nSu\u0308d,pro,3\nSüd,pro,4\n",
        "region,plan,n\nNorth,free,1200\nregion,plan,n\nSüd,pro,7\n",
    ],
    ids=[
        "excel",
        "spaces",
        "empty rows",
        "trailing comma",
        "row names",
        "accents",
        "repeated header",
    ],
)
def test_untidy_csv_gives_the_clean_result(sql: Runner, tmp_path: Path, text: str) -> None:
    path = saved(tmp_path / "t.csv", text)
    assert sql.cells(f"FROM pot_count({path}, ['region', 'plan'], weight := 'n')") == CLEAN


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (f"k,pval\n{MANY}" + "007,0.4\n" * 10, {("7",): 30_000, ("007",): 4}),
        (f'k,pval\n{MANY}"a,""b""",2\n', {("7",): 30_000, ('a,"b"',): 2}),
        ("k,v\nno,1\nF,1\nNA,1\n#1,1\n,1\n", {(k,): 1 for k in ["no", "F", "NA", "#1", None]}),
        ("k,2020\nx,1\n", {("x", "1"): 1}),
        ("k,pval\n", {}),
        ("k,pval\né\0a,1\né\0b,2\n", {("é\0a",): 1, ("é\0b",): 2}),
    ],
    ids=["late zeros", "late quotes", "labels", "number in header", "header only", "NUL"],
)
def test_csv_labels_are_kept(sql: Runner, tmp_path: Path, text: str, expected: Any) -> None:
    variables = ["k", "2020"] if "2020" in text else ["k"]
    query = f"FROM pot_project({saved(tmp_path / 't.csv', text)}, {literal(variables)})"
    assert sql.cells(query) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("k;pval\nx;1\n", "isn't separated by commas"),
        ("Sales,\nk,pval\nx,1\n", '"column1" has no name'),
        ("k,pval\nx,1\nTotal,1\n", "starts with 'Total'"),
        ("k,mass\n,(kg)\nx,1\n", "row of units"),
        ('k,pval\nx,"1,200"\n', "has '1,200' as a weight"),
        ("k,pval\nx,1\ny,1,extra\n", "Error when sniffing"),
        (f"k,pval\n{MANY}y,1,extra\n", "Line: 30002"),
        (f"k,pval\n{MANY}y\n", "Line: 30002"),
    ],
    ids=[
        "semicolons",
        "title",
        "total",
        "units",
        "thousands",
        "ragged",
        "late long row",
        "late short row",
    ],
)
def test_ambiguous_csv_is_an_error(sql: Runner, tmp_path: Path, text: str, message: str) -> None:
    with pytest.raises(SqlError, match=message):
        sql.rows(f"FROM pot_normalize({saved(tmp_path / 't.csv', text)})")


def test_paths_are_literal(sql: Runner, tmp_path: Path) -> None:
    saved(tmp_path / "k=zzz" / "it's1.CSV", "k\nwrong\n")
    path = saved(tmp_path / "k=zzz" / "it's[1].CSV", "k\nright\n")
    assert sql.cells(f"FROM pot_count({path}, 'k')") == {("right",): 1}


def test_wildcards_match_columns_by_name(sql: Runner, tmp_path: Path) -> None:
    saved(tmp_path / "id=007" / "t.tsv", "a\tb\nx\ty\n")
    saved(tmp_path / "id=7" / "t.tsv", "c\tb\ta\nz\ty\tx\n")
    query = f"FROM pot_count({literal(tmp_path / '*' / '*.tsv')}, ['id', 'a', 'c'])"
    assert sql.cells(query) == {("007", "x", None): 1, ("7", "x", "z"): 1}


def test_json_types_hold_for_the_whole_file(sql: Runner, tmp_path: Path) -> None:
    path = saved(tmp_path / "t.jsonl", '{"pval": 1}\n' * 30_000 + '{"pval": 0.4}\n')
    assert sql.cells(f"FROM pot_project({path}, [])") == {(): pytest.approx(30_000.4)}


def scans(plan: dict[str, Any]) -> list[dict[str, Any]]:
    own = [plan["extra_info"]] if "PARQUET" in plan["name"].upper() else []
    return own + [scan for child in plan["children"] for scan in scans(child)]


@pytest.mark.parametrize(
    ("call", "unread", "filtered"),
    [
        ("pot_count({}, 'a')", ["b", "c"], []),
        ("pot_prob({}, 'a')", ["b", "c"], []),
        ("pot_prob({}, 'a', given := 'b')", ["c"], []),
        ("pot_prob({}, 'a', given := 'b') WHERE b = 'x1'", ["c"], ["b"]),
        ("pot_prob({}, 'a', evidence := {{b: 'x1'}})", ["c"], ["b"]),
        ("pot_slice({}, {{a: 1, b: 'x1', c: 0.5}})", [], ["a", "b", "c"]),
    ],
)
def test_one_scan_with_columns_and_filters_pushed_down(
    sql: Runner, tmp_path: Path, call: str, unread: list[str], filtered: list[str]
) -> None:
    path = literal(tmp_path / "t.parquet")
    rows = "SELECT range % 3 AS a, 'x' || range % 5 AS b, range / 2 AS c FROM range(99)"
    sql.execute(f"COPY ({rows}) TO {path}")
    output = "\n".join(sql.execute(f"EXPLAIN (FORMAT json) FROM {call.format(path)}"))
    [plan] = json.loads(output[output.index("[") :])
    [scan] = scans(plan)
    assert not re.search(rf"\b({'|'.join([*unread, 'none'])})\b", str(scan.get("Projections")))
    assert all(re.search(rf"\b{name}\b", str(scan["Filters"])) for name in filtered)


def run_shell(shell: str, script: str, folder: Path) -> list[float]:
    """The numbers that a script prints, to six decimals."""
    load = f".read '{ROOT / 'sql' / 'duckpot.sql'}'"
    done = subprocess.run(
        [shell, "-init", os.devnull, "-bail", "-csv", "-cmd", OFFLINE, "-cmd", load],
        input=script,
        capture_output=True,
        encoding="utf-8",
        cwd=folder,
    )
    assert done.returncode == 0, done.stderr
    assert "WARNING" not in done.stdout + done.stderr
    return [round(float(x), 6) for x in re.findall(r"\d+\.\d+(?:e-?\d+)?", done.stdout)]


PRINTED = {
    "tutorial.sql": [0.45, 0.333333, 7000, 0.02, 0.354839, 0.645161],
    "marbles.sql": [8, 0.15, 0.4, 0.45, 0.065217, 0.347826, 0.586957],
    "globe.sql": [0.021293, 0.403785, 0.574921, 0.667, 0.636364],
    "berkeley.sql": [0.445188, 0.303542, 0.387319, 0.429955],
}


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("example", sorted(path.name for path in ROOT.glob("examples/*.sql")))
def test_examples_run_in_the_shell(shell: str, example: str, tmp_path: Path) -> None:
    script = (ROOT / "examples" / example).read_text(encoding="utf-8")
    assert set(PRINTED[example]) <= set(run_shell(shell, script, tmp_path))


@pytest.mark.parametrize("shell", SHELLS)
def test_the_manual_runs_in_the_shell(shell: str, tmp_path: Path) -> None:
    page = (ROOT / "docs" / "macros.md").read_text(encoding="utf-8")
    script = "".join(re.findall(r"```sql\n(.*?)```", page, re.DOTALL))
    assert {0.666667, 400, 600, 0.97166} <= set(run_shell(shell, script, tmp_path))


@pytest.mark.parametrize("read_only", [False, True])
def test_macros_are_stored_unless_the_database_is_read_only(
    tmp_path: Path, read_only: bool
) -> None:
    path = tmp_path / "t.duckdb"
    stored = "SELECT count(comment) FROM duckdb_functions() WHERE function_name = 'pot_count'"
    with duckdb.connect(path) as connection:
        connection.execute("CREATE TABLE t AS SELECT 'x' AS k")
    with duckdb.connect(path, read_only=read_only) as connection:
        install_macros(connection)
        install_macros(connection)
        assert connection.execute("FROM pot_count('t', 'k')").fetchall() == [("x", 1)]
        assert connection.execute(stored).fetchall() == [(1,)]
    with duckdb.connect(path, read_only=True) as connection:
        assert connection.execute(stored).fetchall() == [(0 if read_only else 1,)]
        if not read_only:
            query = "SELECT * FROM pot_add('t', 't')"
            assert connection.execute(query).fetchall() == [("x", 2)]


def test_installing_needs_an_open_connection() -> None:
    with pytest.raises(InputError, match="needs a DuckDB connection"):
        install_macros("my.duckdb")  # type: ignore[arg-type]
    connection = duckdb.connect()
    connection.close()
    with pytest.raises(EngineError, match="closed"):
        install_macros(connection)
