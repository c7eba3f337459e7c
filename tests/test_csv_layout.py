"""CSV files as people save them: each gives the clean file's result or an error with the cause."""

import bz2
import csv
import gzip
import io
import lzma
import random
import zipfile
from collections import Counter

import duckdb
import pyarrow as pa
import pytest

import duckpot as dp
from duckpot.engines.duck import DuckDatabase

HEADER = "shop,size,n\n"
BODY = "Köln,big,1500\nKöln,small,12\nWien,big,3100\nWien,small,9\n"
CLEAN = HEADER + BODY
COUNTS = {("Köln", "big"): 1500, ("Köln", "small"): 12, ("Wien", "big"): 3100, ("Wien", "small"): 9}
PLENTY = 150_000  # rows: more than any sample, and than a file whose every column is checked
LONG = "a,b,c,d\n" + "x,y,z,w\n" * PLENTY


@pytest.fixture
def save(tmp_path):
    def write(content, name="data.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write


def rows(template, header):
    cells = (line.split(",") for line in BODY.splitlines())
    return (
        header + "\n" + "".join(template.format(*row, i=i) + "\n" for i, row in enumerate(cells, 1))
    )


def by_sql(pot):
    return {row[:-1]: row[-1] for row in duckdb.connect().sql(pot.sql()).fetchall()}


NAMES = ["shop", "size", "n"]
POINTS = CLEAN.replace(",", ";").replace("500", ".500").replace("100", ".100")
SAME = {
    "clean": CLEAN,
    "excel": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "cr cr lf": CLEAN.replace("\n", "\r\r\n"),
    "mixed line ends": CLEAN.replace("\n", "\r\n", 2),
    "no final line end": CLEAN.rstrip(),
    "empty rows": "\n" + CLEAN.replace("12\n", "12\n\n,,\n  \n , ,\n") + ",,\n\n",
    "bare separators": CLEAN + ",,\n,,\n",
    "semicolons": rows("{};{};{},0", "shop;size;n"),
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "spaces": rows(" {} , {} , {} ", " shop , size , n "),
    "spaces before quotes": rows('"{}",   "{}", {}', '"shop", "size", "n"'),
    "thousands": CLEAN.replace("1500", '"1,500"').replace("3100", '"3,100"'),
    "title": "Shops, by size\n\n" + CLEAN,
    "title without a gap": "Shops\n" + CLEAN,
    "title of two lines": '"Shops\nby size",,\n,,\n' + CLEAN,
    "title with quotes": '"Big" shops\n\n' + CLEAN,
    "title over semicolons": "Shops, by size;;\n" + CLEAN.replace(",", ";"),
    "comments": "# made on Monday, at noon, by me\n# shops\n" + CLEAN,
    "export details": "From:,2024-01-01,\nBy,me,\n,,\n" + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "trailing separator in the header": HEADER.replace("\n", ",\n") + BODY,
    "trailing separator in the data": HEADER + BODY.replace("\n", ",\n"),
    "leading empty column": rows(",{},{},{}", ",shop,size,n"),
    "R write.csv": rows('"{i}","{}","{}",{}', '"","shop","size","n"'),
    "R write.table": rows('"{i}" "{}" "{}" {}', '"shop" "size" "n"'),
    "R semicolons": rows('"r{i}";"{}";"{}";{}', '"shop";"size";"n"'),
    "R unquoted": rows("{i},{},{},{}", "shop,size,n"),
    "pandas index": rows("{i},{},{},{}", ",shop,size,n"),
}


@pytest.mark.parametrize("name", SAME)
def test_the_same_table_saved_another_way(engine, save, name):
    path = save(SAME[name])
    weighed = engine.read(path, weight="n")
    assert weighed.to_dict() == by_sql(weighed) == COUNTS
    assert engine.read(path, ["SHOP"], weight="N").to_dict() == {("Köln",): 1512, ("Wien",): 3109}
    assert engine.read(path).to_dict() == {(*key, n): 1 for key, n in COUNTS.items()}


@pytest.mark.parametrize(
    "text, message, options",
    [
        (CLEAN + "Total,,4621\n", "'Total' row.*skip_footer=1", {"skip_footer": 1}),
        (CLEAN + "\n,Summe:,4621\n,,\n", "'Summe:' row.*skip_footer=1", {"skip_footer": 1}),
        (CLEAN + "All,,4621\n", "'All' row.*skip_footer=1", {"skip_footer": 1}),
        (CLEAN + "Total,,4621\n\nSource: us\n", "'Total' row.*skip_footer=2", {"skip_footer": 2}),
        (CLEAN + ",,\nSource: us,,\n", "note.*'Source: us'.*skip_footer=1", {"skip_footer": 1}),
        (CLEAN + "4 rows\n", "Line 6 .*ragged.*1 cell .*skip_footer=", {"skip_footer": 1}),
        (POINTS, "'n'.*'1.500'.*thousands='.'", {"thousands": "."}),
        (BODY, "Line 1 .*looks like data.*header=", {"header": NAMES}),
        ("Place,,Sales\n" + CLEAN, "Lines 1 and 2 .*skip=1", {"skip": 1}),
        (HEADER + ",,(pieces)\n" + BODY, "Line 2 .*units.*skip=2", {"skip": 2, "header": NAMES}),
        (CLEAN.encode("cp1252"), "not UTF-8.*encoding=", {"encoding": "cp1252"}),
        (CLEAN.replace(",", "\t").encode("utf-16"), "not UTF-8.*encoding=", {"encoding": "utf-16"}),
    ],
)
def test_an_ambiguous_file_names_the_option_that_settles_it(engine, save, text, message, options):
    path = save(text)
    with pytest.raises(dp.InputError, match=message):
        engine.read(path).to_dict()
    pot = engine.read(path, weight="n", **options)
    assert pot.to_dict() == by_sql(pot) == COUNTS


@pytest.mark.parametrize(
    "text, options, expected",
    [
        ("k,n\na,1\nTotal,1\n", {"skip_footer": 0}, {("Total", 1): 1, ("a", 1): 1}),
        ("k,n\nSome,1\nNone,2\nAll,4\n", {}, {("All", 4): 1, ("None", 2): 1, ("Some", 1): 1}),
        ("k,2020,2021\na,1,2\n", {}, {("a", 1, 2): 1}),
        ("a,1\na,1\n", {"header": False}, {("a", 1): 2}),
        ("a,b\na,b\n", {"header": True}, {("a", "b"): 1}),
        ("a:b\n1:2\n", {"delimiter": ":"}, {(1, 2): 1}),
        ('k\na\n\n""\n  \na\n', {}, {("a",): 2, (None,): 1}),
        ("tags\na;b\nc;d\n", {}, {("a;b",): 1, ("c;d",): 1}),
        ("k,tags\n1,a;b;c\n2,d;e;f\n", {}, {(1, "a;b;c"): 1, (2, "d;e;f"): 1}),
        ("k;cost, net\na;1,5\n", {}, {("a", 1.5): 1}),
        ('k,size\n#a,5" disk\nb,3" disk\n', {}, {("#a", '5" disk'): 1, ("b", '3" disk'): 1}),
        (",yes,no\na,1,2\n", {"weight": {"x": ["yes", "no"]}}, {("a", "no"): 2, ("a", "yes"): 1}),
        ("a,b\n", {}, {}),
        ('\ufeff"a\nb",c\n1,2\n', {}, {(1, 2): 1}),
        ('\ufeff"a,",c\n1,2\n', {}, {(1, 2): 1}),
        ('"a\nb",c\r\n1,2\r\n', {}, {(1, 2): 1}),
        ("a,n", {"weight": "n"}, {}),
        ("a,b\n1,2\n", {"skip_footer": 5}, {}),
    ],
)
def test_odd_but_plain_files(engine, save, text, options, expected):
    pot = engine.read(save(text), **options)
    assert pot.to_dict() == by_sql(pot) == expected


def test_evidence_on_a_typed_column_beside_empty_rows(engine, save):
    pot = engine.read(save("k,x\na,1\n,\nb,2\n"))[{"x": 1}]
    assert pot.to_dict() == by_sql(pot) == {("a",): 1}


def test_a_label_is_not_taken_for_a_header(engine, save):
    for text in (CLEAN, SAME["pandas index"], "k\nbig\nsmall\n"):
        with pytest.raises(dp.UnknownVariableError, match="'big'"):
            engine.read(save(text), ["big"])


def test_two_delimiters_that_fit_equally(engine, save):
    path = save("a,b|c\nx,y|z\n")
    with pytest.raises(dp.InputError, match=r"delimiter=',' or delimiter='\|'"):
        engine.read(path)
    assert engine.read(path, ["c"]).to_dict() == {("z",): 1}


@pytest.mark.parametrize("options", [{}, {"skip_footer": 0}])
def test_a_last_line_longer_than_the_readers_buffer_is_not_dropped(engine, save, options):
    with pytest.raises(dp.InputError, match=f"Line {PLENTY + 2} .*longer than"):
        engine.read(save(LONG + "x" * 40_000_000), **options)["a"].to_dict()


def test_a_repeated_name_matters_only_when_it_is_used(engine, save):
    path = save("k,x,x\na,1,2\n")
    assert engine.read(path, ["k"]).to_dict() == {("a",): 1}
    with pytest.raises(dp.InputError, match="several columns named 'x'"):
        engine.read(path)


@pytest.mark.parametrize(
    "last, message",
    [
        (b"x,y,z\n", f"Line {PLENTY + 2} .*3 cells"),
        (b"x,y,z,w,v\n", f"Line {PLENTY + 2} .*5 cells"),
        (b"x,x,y,z,\n", f"Line {PLENTY + 2} .*5 cells"),
        (b'x,y,z,"w\nx,y,z,w\n', f"Line {PLENTY + 2} .*quote"),
        (b"\xfc,y,z,w\n", "not UTF-8.*encoding="),
        (b"Total,,,9\n", "skip_footer=1"),
        (b"a,b,c,d\nx,y,z,w\n", "repeats its header"),
    ],
)
def test_a_bad_row_after_many_good_ones(engine, save, last, message):
    with pytest.raises(dp.InputError, match=message):
        engine.read(save(LONG.encode() + last))["a"].to_dict()


@pytest.mark.parametrize(
    "last, more", [(",,,\n", 0), ("   \n", 0), (",,,w\n", 1), (",,,w\r\n,,,\n", 1)]
)
def test_a_late_row_is_empty_only_if_all_its_cells_are(engine, save, last, more):
    pot = engine.read(save(LONG + last))["a"]
    assert pot.to_dict() == by_sql(pot) == {("x",): PLENTY} | ({(None,): 1} if more else {})


def test_a_cold_question_scans_once_even_with_missing_values(engine, save, monkeypatch):
    path, scans, hold = save(LONG + ",y,z,w\n"), [], DuckDatabase.hold
    monkeypatch.setattr(
        DuckDatabase, "hold", lambda db, sql, *a: scans.append(sql) or hold(db, sql, *a)
    )
    assert engine.read(path)["a"].to_dict() == {("x",): PLENTY, (None,): 1}
    assert sum("read_csv" in sql for sql in scans) == 1


@pytest.mark.parametrize(
    "content, message",
    [
        (b"", "is empty"),
        (b"\xef\xbb\xbf\r\n \r\n", "is empty"),
        (random.Random(0).randbytes(5000), "not UTF-8"),
        (bytes(5000), "NUL"),
        (b"x" * 5_000_000, "Line 1 .*longer than"),
        (b"k\na\n" + b"x" * 5_000_000, "Line 3 .*longer than"),
        (b"k,n\na,1,200\nb,2,400\n", "Line 2 .*ragged"),
    ],
    ids=range(7),
)
def test_files_that_are_no_table(engine, save, content, message):
    with pytest.raises(dp.InputError, match=message):
        engine.read(save(content)).to_dict()


def zipped(data):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr("inner.csv", data)
    return buffer.getvalue()


PACKERS = {
    "gz": gzip.compress,
    "GZIP": gzip.compress,
    "bz2": bz2.compress,
    "xz": lzma.compress,
    "zip": zipped,
    "zst": lambda data: pa.compress(data, "zstd", asbytes=True),
}


@pytest.mark.parametrize("extension", PACKERS)
def test_compressed_files(engine, save, extension):
    pack, name = PACKERS[extension], f"data.csv.{extension}"
    assert engine.read(save(pack(CLEAN.encode()), name), weight="n").to_dict() == COUNTS
    numbers = "".join(f"{i},x\n" for i in range(40_000))
    whole = pack(f"k,v\n{numbers}Total,\n".encode())
    with pytest.raises(dp.InputError, match="'Total' row"):
        engine.read(save(whole, name))["v"].to_dict()
    for options in ({}, {"skip_footer": 0}):
        with pytest.raises(dp.InputError, match="Cannot read|Unexpected end"):
            engine.read(save(whole[:-200], name), **options)["v"].to_dict()


def test_files_whose_columns_differ(engine, save, tmp_path):
    save("k,x,n\na,7,1\n", "1.csv")
    save("N;y;K\n2;u;a\n  \n3;v;b\n", "2.csv")
    save(gzip.compress(b"k,x,n\nb,007,4\n"), "3.csv.gz")
    save("", "4.csv")
    pot = engine.read(tmp_path, weight="n")
    cells = {("a", "7", None): 1, ("a", None, "u"): 2, ("b", None, "v"): 3, ("b", "007", None): 4}
    assert pot.to_dict() == by_sql(pot) == cells
    save("k\nc\n", "5.csv")
    with pytest.raises(dp.InputError, match="5.csv lacks the weight column 'n'"):
        pot.to_dict()


def test_one_file_does_not_settle_the_numbers_of_another_locale(engine, save):
    paths = [save('k,n\na,"1,200"\n', "us.csv"), save("k;n\nb;1,5\n", "de.csv")]
    with pytest.raises(dp.InputError, match="'1,200'"):
        engine.read(paths, weight="n").to_dict()


@pytest.mark.parametrize("name", ["br[1].csv", 'it\'s a "b" {c}.csv', "k=zzz/br.csv", "b*.csv"])
def test_odd_paths(engine, save, name):
    save("k\nwrong\n", "br1.csv")
    pot = engine.read(save("k\nright\n", name))
    assert pot.to_dict() == by_sql(pot) == {("right",): 1}


def test_hive_folders_give_variables_and_overwrite_no_column(engine, save, tmp_path):
    save("k\na\nb\n", "year=2020/k=zzz/0.csv")
    save("k\na\n", "year=2021/k=zzz/0.csv")
    pot = engine.read(tmp_path)
    assert pot.to_dict() == by_sql(pot) == {("a", 2020): 1, ("a", 2021): 1, ("b", 2020): 1}
    as_text = engine.read(tmp_path, ["year"], types={"year": "text"})
    assert as_text.to_dict() == {("2020",): 2, ("2021",): 1}


def test_an_irregular_file_leaves_a_transaction_usable(save):
    con = duckdb.connect()
    con.execute("BEGIN; CREATE TABLE mine AS SELECT 1")
    for name in ("empty rows", "mixed line ends"):
        assert dp.connect(con).read(save(SAME[name]), weight="n").to_dict() == COUNTS
    assert con.sql("FROM mine").fetchall() == [(1,)]


def test_random_files_agree_with_what_was_written(engine, save):
    rng = random.Random(5)
    pieces = ["a", "b c", ",", ";", '"', "\n", "\r\n", "\r", "#", "\\", "é", "|", "\t"]
    for i in range(40):
        delimiter, ends = (
            rng.choice(",;\t|"),
            rng.sample(["\n", "\r\n", "\r"], rng.choice([1, 1, 2])),
        )
        names = [f"{name}{rng.choice(pieces)}h" for name in "ABC"]
        data = [
            tuple(f"<{''.join(rng.choices(pieces, k=rng.randrange(3)))}>" for _ in names)
            for _ in range(rng.randint(1, 12))
        ]
        quoting, text = rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL]), rng.choice(["", "\ufeff"])
        for row in [names, *data]:
            line = io.StringIO()
            csv.writer(line, delimiter=delimiter, quoting=quoting).writerow(row)
            text += line.getvalue()[:-2] + rng.choice(ends) * rng.choice([1, 1, 1, 2])
        pot = engine.read(save(text, f"{i}.csv"))
        assert (list(pot.vars), pot.to_dict()) == (names, Counter(data)), repr(text)
