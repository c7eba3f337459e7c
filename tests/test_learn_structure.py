"""Structure search, against enumeration and against the graphs that made the data."""

import graphlib
import itertools

import numpy as np
import pytest
from pytest import approx

import duckpot as dp
from duckpot.cli import main
from duckpot.learn import chow_liu, counts, hill_climb, score, search
from duckpot.learn.scores import Scores


def simulate(size, rows, seed):
    """Records of a random network with up to two parents each, and its edges."""
    rng = np.random.default_rng(seed)
    names = [f"v{i:02}" for i in rng.permutation(size)]
    codes, edges = {}, []
    for i, name in enumerate(names):
        parents = [names[j] for j in rng.permutation(i)[: rng.integers(1, 3)]]
        below = rng.dirichlet([0.6] * 3, [3] * len(parents)).cumsum(-1)[..., :2]
        codes[name] = (rng.random((rows, 1)) > below[tuple(codes[p] for p in parents)]).sum(1)
        edges += [(parent, name) for parent in parents]
    labels = np.array(["no", "it's", None])
    return {name: labels[codes[name]] for name in sorted(names)}, edges


def judge(pot, kind="bic"):
    """The score of any edges, or minus infinity for a cycle."""
    scores = Scores(counts.Counts(pot), kind, 10)

    def value(edges):
        parents = {name: frozenset(p for p, c in edges if c == name) for name in pot.vars}
        try:
            graphlib.TopologicalSorter(parents).prepare()
        except graphlib.CycleError:
            return -np.inf
        return sum(scores.of(parents.items()))

    return value


def graphs(names):
    options = [([], [(a, b)], [(b, a)]) for a, b in itertools.combinations(names, 2)]
    return [sum(choice, []) for choice in itertools.product(*options)]


@pytest.mark.parametrize(("kind", "seed"), [("bic", 0), ("bic", 1), ("bdeu", 2), ("bdeu", 3)])
def test_the_best_of_all_graphs_on_four_variables(kind, seed):
    pot = dp.Pot(simulate(4, 500, seed)[0])
    value = judge(pot, kind)
    assert value(hill_climb(pot, kind).edges) == approx(max(map(value, graphs(pot.vars))), abs=1e-6)


def test_the_best_of_all_graphs_that_meet_the_constraints():
    data, truth = simulate(4, 2000, 5)
    pot, (one, two, *_) = dp.Pot(data), truth
    required, forbidden = [one[::-1]], [two, two[::-1]]

    def allowed(edges):
        few = len({child for _, child in edges}) == len(edges)
        return few and set(required) <= set(edges) and set(forbidden).isdisjoint(edges)

    value, found = judge(pot), hill_climb(pot, "bic", 1, required, forbidden).edges
    assert allowed(found)
    assert value(found) == approx(max(map(value, filter(allowed, graphs(pot.vars)))), abs=1e-6)
    assert value(found) < value(truth)
    assert hill_climb(pot, max_parents=0).edges == []


@pytest.mark.parametrize(("seed", "stage"), [(3, "_PATIENCE"), (9, "_KICK_ROUNDS")])
def test_each_later_stage_gets_past_a_peak(monkeypatch, seed, stage):
    data, truth = simulate(12, 20_000, seed)
    pot = dp.Pot(data)
    monkeypatch.setattr(search, "_RESTART_BUDGET", 0)
    assert score(pot, hill_climb(pot).edges) >= score(pot, truth) - 1e-6
    monkeypatch.setattr(search, "_KICK_ROUNDS", 0)
    monkeypatch.setattr(search, stage, 0)
    assert score(pot, hill_climb(pot).edges) < score(pot, truth) - 10


def test_no_single_edge_improves_the_result():
    pot = dp.Pot(simulate(8, 400, 1)[0])
    value, found = judge(pot), set(hill_climb(pot).edges)
    changed = [found ^ {edge} for edge in itertools.permutations(pot.vars, 2)]
    changed += [found - {edge} | {edge[::-1]} for edge in found]
    assert max(map(value, changed)) <= value(found) + 1e-6


def test_one_structure_however_the_counts_arrive(engine, parquet, tmp_path, monkeypatch):
    data, _ = simulate(6, 3000, 2)
    data["copy"] = data["v00"]  # every choice between the two is a tie
    pot = dp.Pot(data)
    expected = sorted(hill_climb(pot).edges)
    pot.to_csv(tmp_path / "counts.csv")
    backwards = dp.Pot({name: data[name][::-1] for name in reversed(data)})
    for other in (backwards, pot * 1.0, engine.read(tmp_path / "counts.csv")):
        assert sorted(hill_climb(other).edges) == expected
    assert engine.scans <= 2  # the file once, whatever the number of scores
    monkeypatch.setattr(counts, "_FEW_ROWS", 0)
    monkeypatch.setattr(counts, "_COVER_CELLS", 100)
    assert sorted(hill_climb(pot).edges) == expected
    monkeypatch.setattr(counts, "_LEAST_BUDGET", 0)
    engine.cache.budget = 0  # so the records stay in the engine
    monkeypatch.setattr(counts, "_BATCH_NEEDS", 7)
    assert sorted(hill_climb(engine.read(parquet(data))).edges) == expected


def test_chow_liu_is_the_likeliest_tree():
    data, _ = simulate(5, 300, 3)
    names, rows = list(data), len(data["v00"])

    def information(a, b):
        x, y = (np.unique(data[name].astype(str), return_inverse=True)[1] for name in (a, b))
        joint = np.bincount(3 * x + y, minlength=9).reshape(3, 3) / rows
        apart = np.outer(joint.sum(1), joint.sum(0))
        return (joint[joint > 0] * np.log(joint[joint > 0] / apart[joint > 0])).sum()

    weights = {pair: information(*pair) for pair in itertools.combinations(names, 2)}

    def spans(edges):
        reached = {names[0]}
        for _ in edges:
            reached |= {name for edge in edges if reached & set(edge) for name in edge}
        return len(reached) == len(names)

    trees = filter(spans, itertools.combinations(weights, 4))
    best = max(trees, key=lambda tree: sum(map(weights.get, tree)))
    for pot in (dp.Pot(data), dp.Pot(data) / []):
        net = chow_liu(pot, root="v03", prior=0)
        assert {tuple(sorted(edge)) for edge in net.edges} == set(best)
        assert [len(net.parents(name)) for name in names] == [1, 1, 1, 0, 1]


@pytest.mark.parametrize("learn", [hill_climb, chow_liu])
def test_identifiers_empty_data_and_one_variable(learn):
    pot = dp.Pot({"id": range(200), "a": [0, 1] * 100})
    with pytest.raises(dp.InputError, match="'id', with another level in each of the 200 records"):
        learn(pot)
    with pytest.raises(dp.InputError, match="nothing to learn"):
        learn(pot.where("id < 0"))
    assert learn(pot["a"]).cpt("a").to_dict() == {(0,): 0.5, (1,): 0.5}


@pytest.mark.parametrize("kind", ["bic", "bdeu"])
def test_a_near_identifier_and_a_constant_get_no_edges(kind):
    data, _ = simulate(3, 2000, 4)
    extra = {"id": [f"r{max(i, 1)}" for i in range(2000)], "same": ["x"] * 2000}
    pot = dp.Pot(data | extra | {"blank": [None] * 2000})
    assert hill_climb(pot, kind).edges == hill_climb(dp.Pot(data), kind).edges


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"required": [("a", "b"), ("b", "a")]}, "cycle"),
        ({"forbidden": [("a", "z")]}, "no variable 'z'"),
        ({"required": [("a", "b")], "forbidden": [("a", "b")]}, "both required and forbidden"),
        ({"required": [("a", "b")], "max_parents": 0}, "'b' has 1 required"),
        ({"max_parents": 1.5}, "whole number"),
        ({"score": "aic"}, "no score"),
    ],
)
def test_bad_constraints(options, message):
    with pytest.raises(dp.DuckpotError, match=message):
        hill_climb(dp.Pot({"a": [0, 1], "b": [0, 1]}), **options)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run `duckpot learn` on records in which c is a or b, and give the status and the output."""
    monkeypatch.chdir(tmp_path)
    rows = [f"{i},{i % 2},{i // 2 % 2},{int(i % 4 > 0)},{i // 4 % 2}" for i in range(200)]
    (tmp_path / "r.csv").write_text("\n".join(["id,a,b,c,d", *rows]))
    return lambda *args: (main(["learn", "r.csv", *args]), *capsys.readouterr())


def test_the_command_writes_a_network(command):
    assert command("--ignore", "ID", "--output", "net.bif") == (0, "a -> c\nb -> c\nd\n", "")
    assert dp.read_bif("net.bif").query("c", {"a": 0, "b": 0}).values == approx([51 / 52, 1 / 52])
    command("--vars", "a,c", "--edge", "a,c", "--prior", "0", "--where", "b=0", "-o", "net.parquet")
    assert dp.load_model("net.parquet").cpt("c").to_dict() == {(0, 0): 1, (1, 1): 1}


@pytest.mark.parametrize(
    ("options", "printed"),
    [
        ("--tree", "c -> b\na -> c\n"),
        ("--naive-bayes c", "c -> a\nc -> b\n"),
        ("--score bdeu --max-parents 1 --require c,a --forbid c,b", "c -> a\nb -> c\n"),
    ],
)
def test_the_commands_methods(command, options, printed):
    assert command("--vars", "a,b,c", *options.split()) == (0, printed, "")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("", "--ignore"),
        ("--edge a", "PARENT,CHILD"),
        ("--tree --max-parents 2", "only to hill climbing"),
        ("-o net.txt", "names no format"),
        ("-o nowhere/net.bif", "no folder"),
    ],
)
def test_the_commands_errors(command, options, message):
    status, out, err = command(*options.split())
    assert (status, out, err.count("\n")) == (1, "", 1) and message in err


@pytest.mark.parametrize("seed", range(3))
def test_constraints_hold_through_every_kind_of_move(seed):
    data, truth = simulate(9, 3000, seed)
    required = [edge[::-1] for edge in truth[::5]]
    forbidden = set(truth[1::3])
    net = hill_climb(dp.Pot(data), "bdeu", 2, required, forbidden)
    assert set(required) <= set(net.edges) and forbidden.isdisjoint(net.edges)
    assert max(len(net.parents(name)) for name in data) == 2
