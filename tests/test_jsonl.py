"""JSON Lines: values keep their JSON types, proved on the whole file."""

import bz2
import datetime as dt
import gzip

import duckdb
import pytest

import duckpot as dp

MANY = '{"k": 7, "n": 1}\n' * 30_000


@pytest.fixture
def read(engine, tmp_path):
    def run(content, *args, name="data.jsonl", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return engine.read(tmp_path / name, *args, **options)

    return run


def cells(pot):
    """The result, which the standalone SQL must give too, with the labels' types."""
    rows = duckdb.connect().sql(pot.sql()).fetchall()
    assert {row[:-1]: row[-1] for row in rows} == pot.to_dict()
    return {repr(key): pval for key, pval in pot.to_dict().items()}


@pytest.mark.parametrize(
    "values, expected",
    [
        (["1", "-2", "null"], [1, -2, None]),
        (["1.1", "1.10", "2", "2.0", "NaN"], [1.1, 1.1, 2.0, 2.0, None]),
        (["true", "false"], [True, False]),
        (['"7"', '"007"', '""', '" a "', '"NA"', '"null"'], ["7", "007", "", " a ", "NA", "null"]),
        (['"\\u00e9"', '"é"', '"a\\"b"'], ["é", "é", 'a"b']),
        (["7", '"x"', "[1, 2]"], ["7", "x", "[1,2]"]),
        (["123456789012345678901", "1"], ["123456789012345678901", "1"]),
    ],
)
def test_types(read, values, expected):
    text = "".join(f'{{"row": {i}, "x": {value}}}\n' for i, value in enumerate(values))
    assert cells(read(text)) == {repr(key): 1 for key in enumerate(expected)}


def test_the_last_line_counts_as_much_as_the_first(read):
    pot = read(MANY + '{"n": 0.4, "k": "007"}\n', weight="n")
    assert cells(pot) == {"('007',)": 0.4, "('7',)": 30_000}


def test_a_number_and_a_string_do_not_merge_unasked(read):
    text = MANY + '{"k": "7"}\n'
    with pytest.raises(dp.InputError, match="'k'.*\"7\" and 7.*types="):
        read(text, ["k"]).to_dict()
    assert cells(read(text, ["k"], types={"k": "integer"})) == {"(7,)": 30_001}


def test_keys(read):
    text = '{"a/b": 1, "~": 2, "d": "2024-01-02"}\r\n\r\n{"*": 3, "": 4}\r\n'
    pot = read(text, types={"d": "date"})
    assert pot.to_dict() == {(1, 2, dt.date(2024, 1, 2), None, None): 1, (*[None] * 3, 3, 4): 1}


def test_a_key_that_first_appears_late_can_be_named(read):
    text = MANY + '{"late": true}\n'
    assert read(text, ["late"]).to_dict() == {(True,): 1, (None,): 30_000}
    with pytest.raises(dp.UnknownVariableError, match="'typo'"):
        read(text, ["typo"]).to_dict()


@pytest.mark.parametrize(
    "last, message",
    [
        ('{"k": 1}', "'n' of .*blank or missing"),
        ('{"k": 1, "n": -1}', "'n' of .*'-1'"),
        ('{"k": 1, "n": "2"}', "'n' of .*'2'.*quotes"),
        ('{"k": 1, "n"', "Line 30001 .*not a JSON object"),
        ("[1]", r"\[1\].*one object on each line"),
    ],
)
def test_a_bad_last_line(read, last, message):
    with pytest.raises(dp.InputError, match=message):
        read(MANY + last, weight="n").to_dict()


@pytest.mark.parametrize("text, message", [("", "empty"), ('[\n{"k": 1}\n]', "Line 1 ")])
def test_files_that_are_not_json_lines(read, text, message):
    with pytest.raises(dp.InputError, match=message):
        read(text)


@pytest.mark.parametrize(
    "name, pack",
    [
        ("a.jsonl.gz", gzip.compress),
        ("a.ndjson.bz2", bz2.compress),
        ("a.jsonl", lambda data: b"\xef\xbb\xbf" + data),
    ],
)
def test_compression_and_a_byte_order_mark(read, name, pack):
    assert cells(read(pack(b'{"k": 1}\n{"k": 1}\n'), name=name)) == {"(1,)": 2}


def test_hive_folders(engine, tmp_path):
    for year, text in ((2020, '{"k": "a"}\n'), (2021, '{"j": 1, "k": "b"}\n')):
        (tmp_path / f"year={year}").mkdir()
        (tmp_path / f"year={year}" / "0.jsonl").write_text(text)
    assert cells(engine.read(tmp_path)) == {"('a', None, 2020)": 1, "('b', 1, 2021)": 1}


def test_a_weight_far_down_is_not_dropped(read):
    with pytest.raises(dp.InputError, match="Only some lines"):
        read(MANY + '{"k": 7, "pval": 5}\n').to_dict()
    assert float(read(MANY + '{"k": 7, "n": 1, "note": "pval"}\n')[None]) == 30_001
