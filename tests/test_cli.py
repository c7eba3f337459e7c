import json
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest

import duckpot as dp
from duckpot.cli import main

BERKELEY = [str(Path(__file__).parents[1] / "examples" / "berkeley.csv"), "--weight", "n"]


@pytest.fixture
def query(capsys):
    def run(question, *more, status=0):
        assert main(["query", BERKELEY[0], question, *BERKELEY[1:], *map(str, more)]) == status
        out, err = capsys.readouterr()
        assert not (out if status else err)
        return err if status else out

    return run


def test_table(query):
    assert query("admit | gender").split("\n")[1].split() == ["female", "admitted", "0.303542"]
    assert query('Admit|"GENDER"') == query("admit | gender")


def test_evidence_counts_and_formats(query):
    where = ["--where", "dept=A", "--where", "dept=B", "--where", "gender=female", "--counts"]
    assert query("admit", *where, "--format", "csv") == "admit,pval\nadmitted,106\nrejected,27\n"
    assert json.loads(query("admit", *where, "--format", "json"))[0] == {
        "admit": "admitted",
        "pval": 106,
    }
    assert json.loads(query("admit", "--where", "dept=Z", "--counts", "--format", "json")) == []


def test_a_comparison_as_evidence(query):
    assert query("admit", "--where", "dept<'B'") == query("admit", "--where", "dept=A")


def test_sql_and_files(query, tmp_path):
    rows = duckdb.connect().execute(query("admit", "--sql")).fetchall()
    assert rows == [("admitted", 1755 / 4526), ("rejected", 2771 / 4526)]
    for name in ("out.csv", "out.parquet"):
        assert query("admit", "--output", tmp_path / name) == ""
        assert dp.read(tmp_path / name).to_dict() == {(label,): pval for label, pval in rows}


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["admit | gendr"], "Did you mean 'gender'"),
        (["admit | gender | dept"], "A question looks like"),
        (["admit", "--where", "dept=Z"], "impossible"),
        (["admit", "--where", "dept"], "NAME=VALUE"),
        (["admit", "--weight", "dept"], "'A'|A"),
        (["admit", "--output", "x.xlsx"], "names no format"),
        (["admit", "--memory-limit", "lots"], "not a size"),
    ],
)
def test_a_mistake_is_one_line(query, arguments, cause):
    message = query(*arguments, status=1)
    assert message.count("\n") == 1 and any(part in message for part in cause.split("|"))


def test_advice_names_flags_that_settle_it(tmp_path, capsys):
    path = tmp_path / "total.csv"
    path.write_text("a,n\nx,1\ny,3\nTotal,4\n")
    command = ["query", str(path), "a", "--weight", "n"]
    assert main(command) == 1
    assert "--skip-footer 1" in capsys.readouterr().err
    assert main([*command, "--skip-footer", "1"]) == 0
    assert "0.750000" in capsys.readouterr().out


def test_as_a_program_whose_reader_stops_early(parquet):
    command = [sys.executable, "-m", "duckpot", "query", parquet({"a": range(50_000)}), "a"]
    child = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    assert child.stdout.readline().split() == [b"a", b"pval"]
    child.stdout.close()
    assert child.stderr.read() == b"" and child.wait() == 141


def test_macros(capsys, tmp_path):
    assert main(["macros"]) == main(["macros", str(tmp_path / "db")]) == 0
    assert "pot_prob" in capsys.readouterr().out
    rows = duckdb.connect(tmp_path / "db").execute("FROM pot_grid('p', 0, 1, 3)").fetchall()
    assert len(rows) == 3


def test_no_command_writes_over_its_input(tmp_path, capsys):
    path = tmp_path / "in.csv"
    path.write_text("a\nx\n")
    for command in ["query", str(path), "a", "-o"], ["query", str(tmp_path), "a", "-o"], ["macros"]:
        assert main([*command, str(path)]) == 1
        assert "in.csv is" in capsys.readouterr().err and path.read_text() == "a\nx\n"


def test_json_lines_read_back(query, tmp_path):
    query("gender", "--counts", "--output", tmp_path / "out.jsonl")
    assert dp.read(tmp_path / "out.jsonl").to_dict() == {("female",): 1835, ("male",): 2691}


@pytest.mark.parametrize("condition", ["dept!=A", "dept>5K"])
def test_a_comparison_with_bare_text_is_explained(condition, tmp_path, capsys):
    (tmp_path / "t.csv").write_text("dept,n\nA,1\nB,2\n")
    assert main(["query", str(tmp_path / "t.csv"), "dept", "--where", condition]) == 1
    assert "text goes in single quotes" in capsys.readouterr().err
