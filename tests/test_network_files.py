"""BIF, UAI and saved models, and the command that reads them."""

import datetime as dt
import gzip
import json
import random
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from networks import ASIA, cells_of, network, random_cpts, read_text
from pytest import approx

import duckpot as dp
from duckpot import Pot
from duckpot.cli import main

DIALECTS = """// A comment with { braces }; and "a quote
network "The dog problem" { property "see http://example.org/a;b {c}"; }
variable "light on" { /* two
  lines */ type discrete[2] { "true" "false" }; property position = (218, 195) ; }
variable Age { property note = it's {odd}; type discrete [ 3 ] { <5, 5-12, Asy/Patch }; }
variable bark { type discrete [2] {property, not at all}; }
variable out { type discrete [2] {0, 1}; }
probability ( "light on" ) { table 0.25 0.75 ; }
probability (age) { default .2, 3e-1, 0.5; }
probability ( bark "light on" Age ) {
  table 0.1 0.2 0.3 0.4 0.5 0.6
        0.9 0.8 0.7 0.6 0.5 0.4;
}
probability (out | bark, Age) {
  (not at all, <5) 1, 0;  // the exception
  property checked;
  default 0.4, 0.6;
}
"""
UAI = """MARKOV
4
2 2 3 2
2
2 0 1   # the first table
2 2 1

4
1 2
3 0
6
1 1 2 0 1 4
"""
BAYES = "BAYES\n2\n2 3\n2\n2 0 1\n1 0\n6\n.1 .2 .7\n.5 .5 0\n2\n.4 .6\n"


def same_network(a, b):
    assert (a.vars, a.edges) == (b.vars, b.edges)
    for name in a.vars:
        assert cells_of(a.cpt(name)) == approx(cells_of(b.cpt(name)))
        assert list(cells_of(a.cpt(name))) == list(cells_of(b.cpt(name)))


def test_bif_as_other_programs_write_it(tmp_path):
    net = read_text(tmp_path, DIALECTS)
    assert net.vars == ["light on", "Age", "bark", "out"]
    assert net.cpt("Age").to_dict() == {("<5",): 0.2, ("5-12",): 0.3, ("Asy/Patch",): 0.5}
    bark = net.cpt("bark")[{"bark": "property"}]
    assert bark.vars == ["light on", "Age"]
    assert bark.values == approx([0.1, 0.2, 0.3, 0.4, 0.5, 0.6])
    assert net.cpt("out")[{"out": 0}].values == approx([0.4, 0.4, 0.4, 1, 0.4, 0.4])


@pytest.mark.parametrize("ending", ["\r\n", "\r", " "])
def test_bif_line_endings_and_byte_order_mark(tmp_path, ending):
    other = read_text(tmp_path, "\ufeff" + ASIA.replace("\n", ending))
    same_network(other, read_text(tmp_path, ASIA))


@pytest.mark.parametrize("name", ["out.bif", "out.bif.gz"])
def test_bif_round_trip(tmp_path, name):
    net = read_text(tmp_path, DIALECTS)
    net.to_bif(tmp_path / name)
    same_network(dp.read_bif(tmp_path / name), net)
    assert (tmp_path / name).read_bytes().startswith(b"\x1f\x8b") == name.endswith(".gz")


def test_any_text_survives_bif(tmp_path):
    labels = ["", " a", "a  b", 'q"}; variable x {', "1,2", "/* c", "//", "%41", "%_", "%missing"]
    labels += ["é\n\0", "property", "(x)", "table 1", "a\\", "a|b", None]
    root, child = "a b", 'c|"d", e'
    first = Pot({root: labels, "pval": [1 / len(labels)] * len(labels)})
    net = dp.BayesNet({root: first, child: Pot({root: labels, child: labels[::-1]})})
    net.to_bif(tmp_path / "odd.bif")
    same_network(dp.read_bif(tmp_path / "odd.bif"), net)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("(no) 0.01, 0.99; }\nprobability ( smoke", "(no) 0.01 }\nprobability ( smoke", "line 12"),
        ("table 0.5, 0.5", "table 0.5, 0.4", "line 13: The table of 'smoke' sums to 0.9"),
        ("table 0.5, 0.5", "table 0.5, half", "line 13: Expected 2 probabilities for 'smoke'"),
        ("table 0.5, 0.5", "table 1.5, -0.5", "line 13: Expected 2 probabilities"),
        ("table 0.5, 0.5", "table nan, 0.5", "line 13: Expected 2 probabilities"),
        ("(no, yes) 1.0, 0.0", "(no, yes) 1.0", "line 18: Expected 2 probabilities for 'either'"),
        ("(no, yes) 1.0, 0.0;", "(no, yes) 1.0, 0.0", "line 18: Expected"),
        ("(no, yes) 1.0", "(no, maybe) 1.0", "line 18: 'maybe' is not a level of 'tub'"),
        ("(no, yes) 1.0", "(no) 1.0", "line 18: Expected a level for each of 'lung', 'tub'"),
        ("(no, yes) 1.0", "(yes, yes) 1.0", "line 18: 'either' has a second row"),
        ("  (no, yes) 1.0, 0.0;\n", "", "line 16: .* no row for lung = 'no', tub = 'yes'"),
        ("( xray | either )", "( xray | eether )", "line 22: .*'eether' is not declared"),
        ("( xray | either )", "( xray | xray )", "line 22: .* twice"),
        ("( lung | smoke )", "( lung | xray )", r"line \d+: .*cycle: .*'lung'"),
        ("( xray | either )", "( tub | either )", "line 22: 'tub' has a second probability"),
        ("probability ( smoke ) { table 0.5, 0.5; }", "", "line 5: 'smoke' has no probability"),
        ("variable tub { type discrete [ 2", "variable tub { type discrete [ 3", "line 4: 'tub'"),
        ("variable tub", "variable asia", "line 4: 'asia' is declared twice"),
        ("variable tub", "variable Asia", "line 4: .*differ only by case"),
        ("variable tub", "varible tub", "line 4: Expected a network, variable or probability"),
        ("variable tub", "/* variable tub", "line 4: This comment is never closed"),
        ("0.1, 0.9;\n}\n", "0.1, 0.9;\n", "line 28: .*the end of the file"),
        (ASIA, "", "line 1: There is no variable"),
    ],
)
def test_a_malformed_bif_names_its_line(tmp_path, old, new, message):
    with pytest.raises(dp.InputError, match="net.bif, " + message):
        read_text(tmp_path, ASIA.replace(old, new, 1))


def test_files_that_cannot_be_read(tmp_path):
    (tmp_path / "cut.bif.gz").write_bytes(gzip.compress(ASIA.encode())[:-20])
    (tmp_path / "old.bif").write_bytes(ASIA.replace("yes", "sí").encode("cp1252"))
    for read in (dp.read_bif, dp.read_uai, dp.load_model):
        for name in ("none.bif", "cut.bif.gz", "old.bif", "."):
            with pytest.raises(dp.InputError, match="Cannot read"):
                read(tmp_path / name)
    assert ("sí",) in dp.read_bif(tmp_path / "old.bif", encoding="cp1252").cpt("asia").to_dict()


def test_uai(tmp_path):
    model = read_text(tmp_path, UAI, "m.uai")
    assert model.vars == ["var_0", "var_1", "var_2", "var_3"]
    assert model.query("var_2").values == approx([6 / 26, 8 / 26, 12 / 26])
    assert model.query("var_3").values == approx([0.5, 0.5])
    net = read_text(tmp_path, BAYES, "m.uai")
    assert net.edges == [("var_0", "var_1")]
    assert net.query("var_1").values == approx([0.34, 0.38, 0.28])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (UAI.replace("MARKOV", "CSP"), "line 1: Expected MARKOV or BAYES"),
        (UAI.replace("2 2 1", "2 2 4"), r"line 6: Expected a variable of table 1 \(0 to 3\)"),
        (UAI.replace("\n6\n", "\n5\n"), r"line 11: .*cells of table 1 \(6\)"),
        (UAI.replace("3 0", "3 -1"), "line 10: Expected a weight of table 0"),
        (UAI[:-3], "line 12: .*the end of the file"),
        (UAI + "7", "line 13: Expected the end of the file"),
        (BAYES.replace(".4", ".9"), "line 6: The table of 'var_0' sums to 1.5"),
    ],
)
def test_a_malformed_uai_names_its_line(tmp_path, text, message):
    with pytest.raises(dp.InputError, match=message):
        read_text(tmp_path, text, "m.uai")


def test_uai_in_pyagrums_order_is_not_guessed(tmp_path):
    scopes = "1 0   # a\n1 1   # b\n3 0 1 2   # c\n"
    text = f"BAYES\n3\n2 2 2\n3\n{scopes}2 1 0\n2 0 1\n8 .9 .1 .7 .3 .8 .2 .1 .9\n"
    with pytest.raises(dp.InputError, match="line 7: .*fastest_parent"):
        read_text(tmp_path, text, "m.uai")
    for parent, expected in [("first", 0.8), ("last", 0.7)]:
        net = dp.read_uai(tmp_path / "m.uai", fastest_parent=parent)
        assert net.query("var_2").values[0] == approx(expected)


def mutated(rng, text):
    pieces = [*'{}();,|"[]#\n 0-.e\0', "/*", "//", "table", "default", "property ", "9" * 30, ""]
    for _ in range(rng.randint(1, 3)):
        at = rng.randrange(len(text) + 1)
        other = rng.randrange(len(text) + 1)
        new = rng.choice([rng.choice(pieces), text[other : other + rng.randint(1, 60)]])
        text = text[:at] + new + text[at + rng.choice([0, 1, 1, 3, 40]) :]
    return text


@pytest.mark.parametrize(
    ("name", "text"), [("a.bif", ASIA), ("b.bif", DIALECTS), ("c.uai", UAI), ("d.uai", BAYES)]
)
def test_mutations_give_a_model_or_an_error_with_a_line(tmp_path, name, text):
    rng, refused = random.Random(0), 0
    for _ in range(400):
        try:
            read_text(tmp_path, mutated(rng, text), name)
        except dp.InputError as error:
            assert ", line " in str(error)
            refused += 1
    assert 200 < refused < 400


def test_save_keeps_types_and_order(tmp_path):
    columns = {
        "size": pa.array(["low", "mid", "high"]),
        "n": pa.array([3, None, 1], pa.int16()),
        "day": [dt.date(2024, 1, d) for d in (1, 2, 3)],
        "price": [Decimal("1.50"), Decimal("2.25"), Decimal("3.00")],
        "x": [0.1, 0.2, 0.1 + 0.2],
        "flag": [True, False, True],
    }
    counts = Pot(columns | {"pval": [2**60 + 1, 0, 5]})
    counts = counts.with_levels("size", ["low", "mid", "high", "unused"])
    tiny = Pot({"flag": [True, False], "pval": [1e-200, 2e-200]}) ** 3
    dp.Model([counts, tiny, Pot(2)]).save(tmp_path / "model.parquet")
    loaded = dp.load_model(tmp_path / "model.parquet")
    assert type(loaded) is dp.Model
    assert loaded.pots[0].to_arrow().equals(counts.to_arrow())
    assert loaded.pots[1].log_total() == approx(tiny.log_total())
    assert float(loaded.pots[2]) == 2


def test_save_a_network(tmp_path):
    for net in (network(random_cpts(random.Random(0))), read_text(tmp_path, DIALECTS)):
        net.save(tmp_path / "net.parquet")
        same_network(dp.load_model(tmp_path / "net.parquet"), net)


def test_a_failed_save_leaves_the_old_file(tmp_path, monkeypatch):
    net, path = read_text(tmp_path, ASIA), tmp_path / "net.parquet"
    net.save(path)
    before = path.read_bytes()

    def fill_the_disk(table, file, **options):
        file.write(b"PAR1")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(pq, "write_table", fill_the_disk)
    with pytest.raises(dp.InputError, match="No space left"):
        net.save(path)
    assert path.read_bytes() == before
    assert {each.name for each in tmp_path.iterdir()} == {"net.bif", "net.parquet"}


def test_load_refuses_what_save_did_not_write(tmp_path):
    path = tmp_path / "net.parquet"
    read_text(tmp_path, ASIA).save(path)
    data = pq.read_table(path)
    header = json.loads(data.schema.metadata[b"duckpot.model"])
    for table, message in [
        (data.replace_schema_metadata({}), "not a saved model"),
        (data.slice(1), "damaged"),
        (data.replace_schema_metadata({"duckpot.model": "{}"}), "damaged"),
        (
            data.replace_schema_metadata({"duckpot.model": json.dumps(header | {"version": 99})}),
            "format version 99",
        ),
    ]:
        pq.write_table(table, path)
        with pytest.raises(dp.InputError, match=message):
            dp.load_model(path)


def test_infer(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    read_text(tmp_path, ASIA).save("net.parquet")
    read_text(tmp_path, BAYES, "net.uai")

    def pvals(*arguments):
        assert main(["infer", *arguments, "--format", "json"]) == 0
        return [row["pval"] for row in json.loads(capsys.readouterr().out)]

    for name in ("net.bif", "net.parquet"):
        found = pvals(name, "lung", "--where", "dysp=yes", "--where", "asia=yes")
        assert found == approx([0.099525, 0.900475], abs=1e-6)
    assert pvals("net.bif", "lung | smoke") == approx([0.1, 0.9, 0.01, 0.99])
    assert pvals("net.bif", "smoke", "--do", "lung=yes") == approx([0.5, 0.5])
    assert pvals("net.uai", "var_1", "--where", "var_0=0") == approx([0.1, 0.2, 0.7])
    for arguments, message in [
        (["net.bif", "lungs"], "Did you mean 'lung'"),
        (["net.bif", "lung", "--where", "dysp=maybe"], "'maybe' is not a level"),
        (["data.csv", "lung"], "duckpot query"),
    ]:
        assert main(["infer", *arguments]) == 1
        assert message in capsys.readouterr().err
