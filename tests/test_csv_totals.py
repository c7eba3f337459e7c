"""Rows that are totals of other rows are never counted without a word."""

import pytest

import duckpot as dp
from duckpot.cli import main

NORTH, SOUTH = "North,free,10\nNorth,pro,5\n", "South,free,7\nSouth,pro,1\n"
BY_SEX = "N,Total,31\nN,f,14\nN,m,16\nS,Total,31\nS,f,14\nS,m,16\n"
GROUPED = f"{NORTH}North Total,,15\n{SOUTH}South Total,,8\n"
LONG = "".join(f"r{i},Total,3\nr{i},free,2\nr{i},pro,1\n" for i in range(40_000))


@pytest.fixture
def read(engine, tmp_path):
    def reading(body, **options):
        path = tmp_path / "sales.csv"
        path.write_text("region,plan,n\n" + body)
        return engine.read(path, **options)

    return reading


@pytest.mark.parametrize(
    "body, options, label",
    [
        (f"{NORTH}North,Subtotal,15\n{SOUTH}", {}, "Subtotal"),
        (f"Total,,23\n{NORTH}{SOUTH}", {}, "Total"),
        (f"All,All,23\n{NORTH}{SOUTH}", {}, "All"),
        (GROUPED, {}, "North Total"),
        (f"{GROUPED}Grand Total,,23\n", {"skip_footer": 1}, "North Total"),
        (BY_SEX, {}, "Total"),  # rounded, as offices of statistics publish them
        (BY_SEX, {"vars": ["region"]}, "Total"),
        (LONG, {}, "Total"),
    ],
    ids=["one", "first", "all", "named", "skipped", "rounded", "unasked", "long"],
)
def test_subtotals_are_refused(read, body, options, label):
    pot = read(body, weight="n", **options)
    for _ in range(2):
        with pytest.raises(dp.InputError, match=f"'{label}' rows.*totals=True"):
            pot["region"].to_dict()


def test_a_spreadsheets_subtotals_are_no_records(read):
    with pytest.raises(dp.InputError, match="'region'.*'North Total' rows"):
        read(f"{NORTH}North Total,,15\n{SOUTH}")["plan"].to_dict()


def test_totals_can_be_read_and_then_left_out(read, tmp_path, capsys):
    pot = read(BY_SEX, weight="n", totals=True)
    assert pot.where("plan <> 'Total'")["region"].to_dict() == {("N",): 30, ("S",): 30}
    command = ["query", str(tmp_path / "sales.csv"), "region", "--weight", "n", "--counts"]
    assert main(command) == 1 and "--totals" in capsys.readouterr().err
    assert main([*command, "--totals", "--where", "plan=Total"]) == 0
    assert capsys.readouterr().out.split() == ["region", "pval", "N", "31", "S", "31"]


@pytest.mark.parametrize(
    "body, weight, total",
    [
        ("Total,free,4\n" + NORTH + SOUTH, "n", 27),  # a brand of fuel
        ("Total knee replacement,free,40\n" + NORTH + SOUTH, "n", 63),
        ("All,free,30\n" + NORTH + SOUTH, "n", 53),
        ("Total,free,23\n" + NORTH + SOUTH, None, 5),
        ("Colgate,free,1\nColgate Total,free,2\n" + NORTH, None, 4),
    ],
)
def test_a_level_that_is_only_named_like_a_total_is_data(read, body, weight, total):
    assert float(read(body, weight=weight)[None]) == total


def test_our_own_files_read_back(engine, tmp_path):
    pot = dp.Pot({"k": ["All", "Total", "a", "b"], "pval": [2, 2, 1, 1]})
    pot.to_csv(tmp_path / "own.csv", sort=True)
    assert engine.read(tmp_path / "own.csv") == pot


@pytest.mark.parametrize("copies", [1, 5000])
def test_a_total_with_no_label(read, copies):
    body = (NORTH + SOUTH) * copies
    with pytest.raises(dp.InputError, match="no label.*skip_footer=1"):
        read(f"{body},,{23 * copies}\n", weight="n").to_dict()
    assert float(read(f"{body},,22\n", weight="n")[None]) == 23 * copies + 22


def test_half_of_a_short_table_may_be_missing(engine, tmp_path):
    (tmp_path / "k.csv").write_text("k,n\nx,1\ny,1\n,2\n")
    assert engine.read(tmp_path / "k.csv", weight="n").values.tolist() == [1, 1, 2]
