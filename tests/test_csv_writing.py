"""Written files read back equal, and hold nothing that a spreadsheet would run."""

import csv
import datetime as dt

import pyarrow as pa
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import duckpot as dp

TRICKY = [
    "", " ", " a", "a ", "a", "NA", "null", "007", "7", "1", "1.0", "1.10", "1.1", "1,200", "true",
    "TRUE", "Total", "All", "=1+1", "+1", "-1", "@x", "\t=x", "'", "''", "'a'", "'=x", '"', '  "a"',
    "a\nb", "a\r\nb", "\r", "a;b", "a\tb", "#a", "\ufeffa", "e\u0301", "é", "a\0b", "2024-01-02",
    "01/02/2024", "10:00:00", "inf", "sep=;", "pval", "(kg)", "\\N",
]  # fmt: skip
TEXT = st.sampled_from(TRICKY) | st.text(st.characters(codec="utf-8"), max_size=4)
LABELS = [
    TEXT,
    TEXT,
    st.sampled_from(TRICKY),
    st.integers(-(2**63), 2**63 - 1),
    st.floats(allow_nan=False).map(lambda x: x + 0.0),
    st.booleans(),
    st.dates(),
    st.datetimes(),
]
WEIGHTS = [st.integers(0, 2**60), st.floats(0, 1e300)]


@st.composite
def tables(draw):
    usable = TEXT.filter(lambda name: name.lower() != "pval" and "\0" not in name)
    names = draw(st.lists(usable, max_size=3, unique_by=str.lower))
    row = st.tuples(*(st.none() | draw(st.sampled_from(LABELS)) for _ in names))
    cells = draw(st.dictionaries(row, draw(st.sampled_from(WEIGHTS)), min_size=1, max_size=6))
    columns = {name: [key[i] for key in cells] for i, name in enumerate(names)}
    return pa.table({**columns, "pval": list(cells.values())})


def exactly(pot):
    return list(pot.vars), {repr(key): pval for key, pval in pot.to_dict().items()}


@settings(
    max_examples=40,
    deadline=None,
    derandomize=True,
    database=None,
    suppress_health_check=list(HealthCheck),
)
@given(tables())
def test_any_table_reads_back_equal(tmp_path, table):
    pot = dp.Pot(table)
    pot.to_csv(tmp_path / "out.csv")
    assert exactly(dp.read(tmp_path / "out.csv")) == exactly(pot)
    pot.to_parquet(tmp_path / "out.parquet")
    assert exactly(dp.read(tmp_path / "out.parquet")) == exactly(pot)


def test_each_tricky_text_survives_as_a_name_and_as_a_lone_label(tmp_path):
    names = {text.lower(): text for text in TRICKY if text != "pval" and "\0" not in text}
    pot = dp.Pot({text: [text] for text in names.values()})
    pot.to_csv(tmp_path / "out.csv")
    assert exactly(dp.read(tmp_path / "out.csv")) == exactly(pot)


def test_no_cell_starts_a_formula(tmp_path):
    dp.Pot({"=name": TRICKY}).to_csv(tmp_path / "out.csv")
    with open(tmp_path / "out.csv", encoding="utf-8", newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert "'=1+1'" in cells
    assert not [cell for cell in cells if cell.lstrip().startswith(("=", "+", "-", "@"))]
    assert dp.read(tmp_path / "out.csv").to_dict() == {(text,): 1 for text in TRICKY}


@pytest.mark.parametrize(
    "labels, lines",
    [
        (["NA", "DE", "007", "1", "it's", None], {"NA", "DE", "007", "1", "it's", ""}),
        ([-1, 2], {"-1", "2"}),
        ([dt.date(2024, 1, 2)], {"2024-01-02"}),
        (["1", "2"], {"'1'", "'2'"}),
    ],
)
def test_labels_are_marked_only_where_they_must_be(tmp_path, labels, lines):
    dp.Pot({"k": labels}).to_csv(tmp_path / "out.csv")
    header, *found = (tmp_path / "out.csv").read_text().splitlines()
    assert (header, set(found)) == ("k,pval", {f"{line},1" for line in lines})


def test_an_empty_pot_reads_back_empty(tmp_path):
    pot = dp.Pot({"k": [1]})[{"k": [2]}]
    pot.to_csv(tmp_path / "out.csv")
    assert dp.read(tmp_path / "out.csv") == pot
