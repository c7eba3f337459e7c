"""The types of CSV columns, and weights: proved on the whole file."""

import datetime as dt

import duckdb
import pytest

import duckpot as dp

PLENTY = 150_000  # rows: more than any sample, and than a file whose every column is checked


@pytest.fixture
def read(engine, tmp_path):
    """Read text as a CSV file."""
    paths = (tmp_path / f"data{i}.csv" for i in range(1000))

    def run(text, *args, **options):
        path = next(paths)
        path.write_text(text, encoding="utf-8", newline="")
        return engine.read(path, *args, **options)

    return run


def column(cells, delimiter=","):
    return "".join(f'{i}{delimiter}"{cell}"\n' for i, cell in enumerate(cells))


def typed(values):
    return [(type(value), value) for value in values]


def labels(read, cells, delimiter=",", **options):
    """The label that each cell becomes, also checked through the standalone SQL."""
    pot = read(f"row{delimiter}x\n" + column(cells, delimiter), **options)
    found = [label for _, label in pot.to_dict()]
    again = duckdb.connect().sql(pot.sql()).to_arrow_table()
    assert again["x"].to_pylist() == found
    return typed(found)


@pytest.mark.parametrize(
    "cells, expected",
    [
        (["7", "-8", "0"], [7, -8, 0]),
        (["9223372036854775807", "1"], [2**63 - 1, 1]),
        (["1.5", "2", "1e-3", "-inf", ".25"], [1.5, 2.0, 0.001, float("-inf"), 0.25]),
        (["1.234", "2.500"], [1.234, 2.5]),
        (["1,200", "35", "1,234,567", "12,34,568"], [1200, 35, 1234567, 1234568]),
        (["1,234.5", "−2"], [1234.5, -2.0]),
        (["12,5", "1.234,5"], [12.5, 1234.5]),
        (["1\u202f234", "5 678", "9'000"], [1234, 5678, 9000]),
        (["TRUE", "false", "True", "NA"], [True, False, True, None]),
        (["1", "NA", "", "NaN", "#N/A", " 2 "], [1, None, None, None, None, 2]),
        (["0.5", "NA", "nan"], [0.5, None, None]),
        (["NA", "DE", ""], ["NA", "DE", None]),
        (["", " "], [None, None]),
        ([" a\t", "a\xa0", "e\u0301", "é", "a\0b"], ["a", "a", "é", "é", "a\0b"]),
        (["2024-02-29", "NA"], [dt.date(2024, 2, 29), None]),
        (["01/02/2024", "13/02/2024"], [dt.date(2024, 2, 1), dt.date(2024, 2, 13)]),
        (["1/2/2024", "2/13/2024"], [dt.date(2024, 1, 2), dt.date(2024, 2, 13)]),
        (["31.01.2024 18:05"], [dt.datetime(2024, 1, 31, 18, 5)]),
        (["1/31/2024 6:05 PM"], [dt.datetime(2024, 1, 31, 18, 5)]),
        (["1 May 2024", "3 Jan 2024"], [dt.date(2024, 5, 1), dt.date(2024, 1, 3)]),
        (
            ["2024-01-02T03:04:05", "2024-01-03"],
            [dt.datetime(2024, 1, 2, 3, 4, 5), dt.datetime(2024, 1, 3)],
        ),
        (["2024-01-02T03:00:00+01:00"], [dt.datetime(2024, 1, 2, 2, tzinfo=dt.UTC)]),
        (["10:30:00"], [dt.time(10, 30)]),
    ],
)
def test_a_column_gets_the_type_that_fits_all_its_cells(read, cells, expected):
    assert labels(read, cells) == typed(expected)


@pytest.mark.parametrize(
    "cells",
    [
        ["7", "007"],
        ["01234", "01235"],
        ["+49", "49"],
        ["0", "-0"],
        ["1", "x"],
        ["yes", "no"],
        ["T", "F"],
        ["NA"],
        ["true", "1"],
        ["1_000", "0x10"],
        ["12345678901234567890", "12345678901234567891"],
        ["1e999", "2e999"],
        ["1.5", "2,5"],
        ["10.100.200.123", "192.168.100.200"],
        ["2024-02-30", "2024-02-01"],
        ["13/01/2024", "01/13/2024"],
        ["2024-01-01 00:00:00.0000001", "2024-01-01 00:00:00.0000002"],
        ["'a'", "a"],
    ],
)
def test_labels_that_a_type_would_change_stay_text(read, cells):
    assert labels(read, cells) == typed(cells)


@pytest.mark.parametrize(
    "cells, delimiter, message, options, expected",
    [
        (
            ["1.1", "1.10"],
            ",",
            "'1.1' and '1.10'.*types=",
            {"types": {"x": "text"}},
            ["1.1", "1.10"],
        ),
        (["1", "1.0"], ",", "'1' and '1.0'.*'float'", {"types": {"x": "float"}}, [1.0, 1.0]),
        (
            ["9007199254740993", "9007199254740992", "0.5"],
            ",",
            "two labels",
            {"types": {"x": str}},
            ["9007199254740993", "9007199254740992", "0.5"],
        ),
        (["1.234"], ";", "'1.234'.*thousands='.'", {"thousands": "."}, [1234]),
        (["1.234"], ";", "decimal='.'", {"decimal": "."}, [1.234]),
        (["1,234"], ";", "decimal=','", {"decimal": ","}, [1.234]),
        (["1.200", "35"], "\t", "'1.200'", {"decimal": ","}, [1200, 35]),
        (
            ["01/02/2024"],
            ",",
            "'01/02/2024'.*day.*%d/%m/%Y",
            {"date_format": "%m/%d/%Y"},
            [dt.date(2024, 1, 2)],
        ),
        (
            ["1/13/50"],
            ",",
            "century.*%m/%d/%y",
            {"date_format": "%m/%d/%y"},
            [dt.date(2050, 1, 13)],
        ),
    ],
)
def test_an_ambiguity_names_the_option_that_settles_it(
    read, cells, delimiter, message, options, expected
):
    with pytest.raises(dp.InputError, match=f"Column 'x' of .*{message}"):
        labels(read, cells, delimiter)
    assert labels(read, cells, delimiter, **options) == typed(expected)


def test_an_ambiguous_column_matters_only_when_it_is_counted(read):
    pot = read("k,version\na,1.1\na,1.10\nb,2\n")
    assert pot["k"].to_dict() == {("a",): 2, ("b",): 1}
    with pytest.raises(dp.InputError, match="'version'"):
        pot.to_dict()


@pytest.mark.parametrize(
    "kind, cells, expected",
    [
        ("text", ["7", "NA"], ["7", "NA"]),
        ("integer", ["007", "1.0", "1e3", "NA", "1,200"], [7, 1, 1000, None, 1200]),
        ("float", ["1", "NaN"], [1.0, None]),
        ("boolean", ["yes", "F", "1"], [True, False, True]),
        ("date", ["2024-01-02 00:00:00"], [dt.date(2024, 1, 2)]),
        ("timestamp", ["31/01/2024"], [dt.datetime(2024, 1, 31)]),
    ],
)
def test_types_overrides_what_the_cells_suggest(read, kind, cells, expected):
    assert labels(read, cells, types={"x": kind}) == typed(expected)


@pytest.mark.parametrize(
    "kind, cell",
    [
        ("integer", "1.4"),
        ("integer", "0x10"),
        ("integer", "9223372036854775808"),
        ("float", "x"),
        ("boolean", "maybe"),
        ("date", "2024-01-02 10:00:00"),
        ("date", "soon"),
    ],
)
def test_a_given_type_never_rounds_or_drops_a_cell(read, kind, cell):
    with pytest.raises(dp.InputError, match=f"'x'.*'{cell}'.*types="):
        labels(read, [cell], types={"x": kind})


def test_missing_and_date_format(read):
    assert labels(read, ["1", "?", "-999", "NA"], missing=["?", -999]) == typed([1, *[None] * 3])
    assert labels(read, ["NA", "DE"], missing="NA") == typed([None, "DE"])
    assert labels(read, ["20240131"], date_format="%Y%m%d") == typed([dt.date(2024, 1, 31)])
    with pytest.raises(dp.InputError, match="date_format="):
        labels(read, ["1"], date_format="%Q")


@pytest.mark.parametrize(
    "last, expected",
    [
        ("007,0.4\n" * 10, {("7",): PLENTY, ("007",): 4}),
        ("x,1\n", {("7",): PLENTY, ("x",): 1}),
        ("0.5,1\n", {(7.0,): PLENTY, (0.5,): 1}),
        ('"a,""b""",2\n', {("7",): PLENTY, ('a,"b"',): 2}),
        ('"7","1,000"\n', {(7,): PLENTY + 1000}),
    ],
)
def test_the_last_row_counts_as_much_as_the_first(read, last, expected):
    found = read("k,n\n" + "7,1\n" * PLENTY + last, weight="n").to_dict()
    assert found == pytest.approx(expected)
    assert {type(key) for (key,) in found} == {type(key) for (key,) in expected}


def test_evidence_and_other_columns_do_not_change_a_type(read):
    text = "k,x\na,1\na,2\nb,y\n"
    assert read(text)[{"k": "a"}].to_dict() == {("1",): 1, ("2",): 1}
    assert read(text)["x"].to_dict() == {("1",): 1, ("2",): 1, ("y",): 1}


@pytest.mark.parametrize(
    "cells, delimiter, total",
    [
        (["9007199254740993", "2"], ",", 2**53 + 3),
        (["1e+05", "12.0", "007", " 1 "], ",", 100_020),
        (["1.5", "0.25", "1.125", "2", "1e-2", "0.0625"], ",", 4.9475),
        (["1,200", "0.5"], ",", 1200.5),
        (["1,5", "1.200", "1.234,25"], ";", 2435.75),
        (["1.5", "1.250"], ";", 2.75),
        (["1e300", "1"], ",", 1e300),
    ],
)
def test_weights(read, cells, delimiter, total):
    pot = read(f"row{delimiter}n\n" + column(cells, delimiter), weight="n")[[]]
    (found,) = pot.to_dict().values()
    assert type(found) is type(total)
    assert found == (total if type(total) is int else pytest.approx(total))
    assert duckdb.connect().sql(pot.sql()).fetchall() == [(pytest.approx(total),)]


@pytest.mark.parametrize(
    "cell", ["", "NA", "NaN", "inf", "1e999", "-1", "-0.5", "many", "true", "2,5", "99"]
)
def test_a_bad_weight_names_the_source_the_column_and_the_value(read, cell):
    text = "row,good,n\n" + f'1,1,0.5\n2,1,1\n3,1,"{cell}"\n'
    shown = "blank or missing" if cell in ("", "99") else f"'{cell}'"
    for weight in ("n", {"side": ["good", "n"]}):
        with pytest.raises(dp.InputError, match=rf"'n' of .*data\d.csv has (a )?{shown}"):
            read(text, weight=weight, missing="99")[[]].to_dict()


def test_integer_weights_do_not_overflow_silently(read):
    with pytest.raises(dp.InputError, match="'9223372036854775808'.*64-bit"):
        read("k,n\na,9223372036854775808\n", weight="n").to_dict()
    twice = "k,n\n" + "a,9223372036854775807\n" * 2
    with pytest.raises(dp.UndefinedError, match="64-bit"):
        read(twice, weight="n").to_dict()
    assert read(twice, weight="n", types={"n": "float"}).to_dict() == {("a",): 2.0**64}
    with pytest.raises(dp.InputError, match="'0.25'.*not an integer"):
        read("k,n\na,0.25\n", weight="n", types={"n": "integer"}).to_dict()


def test_a_wide_table(read):
    pot = read("k,2020,2021\na,1,2\nb,3,0\na,4,0.5\n", weight={"year": [2020, 2021]})
    cells = {("a", "2020"): 5, ("a", "2021"): 2.5, ("b", "2020"): 3, ("b", "2021"): 0}
    assert pot["k"].to_dict() == {("a",): 7.5, ("b",): 3}
    assert pot.to_dict() == cells
    for each in (pot, pot["k"], pot["year"]):
        rows = duckdb.connect().sql(each.sql()).fetchall()
        assert {row[:-1]: row[-1] for row in rows} == each.to_dict()


def test_a_column_can_be_both_a_variable_and_the_weight(read):
    pot = read("n\n2\n2\n3\n", ["n"], weight="n")
    assert pot.to_dict() == {(2,): 4, (3,): 3}
    assert duckdb.connect().sql(pot.sql()).fetchall() == [(2, 4), (3, 3)]


def test_columns_can_have_the_names_that_the_reader_uses(read):
    names = ["odd", "v0", "n", "raw", "total", "label0", "file_index", "spread", "user", 'a"b']
    header = ",".join('"' + name.replace('"', '""') + '"' for name in names)
    pot = read(f"{header}\n" + ",".join(map(str, range(10))) + "\n")
    assert list(pot.vars) == names
    assert pot.to_dict() == {tuple(range(10)): 1}
    assert duckdb.connect().sql(pot.sql()).fetchall() == [(*range(10), 1)]


@pytest.mark.parametrize(
    "options",
    [
        {"delimiter": ";;"},
        {"header": "yes"},
        {"skip": -1},
        {"skip_footer": "1"},
        {"decimal": "x"},
        {"thousands": ".", "decimal": "."},
        {"missing": [None]},
        {"date_format": "dd/mm/yyyy"},
        {"encoding": "klingon"},
        {"encoding": "base64"},
    ],
)
def test_options_are_checked(read, options):
    with pytest.raises(dp.InputError, match=f"{next(iter(options))}= takes"):
        read("k\na\n", **options)
