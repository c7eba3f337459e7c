"""Random expressions against the dense oracle, along every path that a plan can take."""

import itertools
import random

import cases
import duckdb
import oracle
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import duckpot as dp
from duckpot.compiler import arithmetic
from duckpot.engines.runner import Runner

LEVELS = {
    "A": [0, 1, 2, None],
    'say "b"': ["it's", 'a "b"', "", None],
    "select": [True, False],
    "é.d {}": ["x", "X", "\\"],
    "peak": [0.5, 0.1, None],
}


def random_table(rng):
    names = rng.sample(list(LEVELS), rng.choice([0, 1, 1, 2, 2, 2, 3]))
    weights = rng.choice([[0, 1, 2, 3, 7], [1, 2, 5], [0.25, 0.5, 1.5, 0.0]])
    size = rng.choice([0, 1, 4, 8, 12, 30]) if names else 1
    rows = [(*(rng.choice(LEVELS[n]) for n in names), rng.choice(weights)) for _ in range(size)]
    return oracle.table(names, *rows)


def random_step(rng, pool):
    (p, value), (q, _) = rng.choice(pool[-3:]), rng.choice(pool)
    some = rng.sample(value.vars, rng.randint(0, len(value.vars)))
    evidence = {n: rng.choice([*LEVELS[n], rng.sample(LEVELS[n], 2)]) for n in some[:2]}
    return rng.choice(
        [
            ("project", p, some),
            ("project", p, some),
            ("max_to", p, some),
            ("get_slice", p, evidence),
            ("product", p, q),
            ("product", p, q),
            ("product", p, q),
            ("add", p, q),
            ("subtract", ("add", p, q), q),
            ("divide", p, ("project", p, some)),
            ("divide", p, q),
            ("add_count", p, 1),
            ("normalize", p, some),
            ("assimilate", p, q),
        ]
    )


def random_expression(seed):
    """An expression that shares subexpressions, and whose every proper part is defined."""
    rng = random.Random(seed)
    pool = [(table, table) for table in (random_table(rng) for _ in range(3))]
    steps = rng.randint(1, 7)
    while True:
        expression = random_step(rng, pool)
        value = cases.run_oracle(expression)
        if value == cases.UNKNOWN_VARIABLE:  # a likelihood on other variables
            continue
        if len(pool) >= steps + 2 and (value != cases.UNDEFINED or rng.random() < 0.5):
            return expression, value
        if value != cases.UNDEFINED:
            pool.append((expression, value))


def loader(engine, folder=None):
    numbers, made = itertools.count(), {}

    def load(table):
        if id(table) not in made:
            source = table.columns()
            if folder:
                source = folder / f"{next(numbers)}.parquet"
                pq.write_table(pa.table(table.columns()), source)
            made[id(table)] = engine.read(source)
        return made[id(table)]

    return load


@pytest.mark.parametrize("optimize", [True, False])
def test_in_memory(optimize):
    with dp.connect(optimize=optimize) as engine:
        for seed in range(300):
            expression, expected = random_expression(seed)
            assert cases.agree(cases.run_python(expression, loader(engine)), expected), seed


def test_on_files(engine, tmp_path):
    for seed in range(300, 380):
        expression, expected = random_expression(seed)
        assert cases.agree(cases.run_python(expression, loader(engine, tmp_path)), expected), seed


def test_on_logarithms(engine, monkeypatch):
    plain = Runner._execute
    monkeypatch.setattr(Runner, "_execute", lambda *args, log: plain(*args, log=True))
    for seed in range(400, 550):
        expression, expected = random_expression(seed)
        assert cases.agree(cases.run_python(expression, loader(engine)), expected), seed


def test_cut_into_many_statements(engine, monkeypatch):
    monkeypatch.setattr("duckpot.compiler.cuts._MOST_STEPS", 2)
    monkeypatch.setattr(arithmetic, "DIGITS", 0)  # so that every guard is written
    for seed in range(600, 700):
        expression, expected = random_expression(seed)
        assert cases.agree(cases.run_python(expression, loader(engine)), expected), seed


def as_table(names, rows):
    return oracle.table(names, *rows)


def test_sql_runs_on_a_fresh_connection(engine, tmp_path):
    fresh = duckdb.connect()
    for seed in range(700, 800):
        expression, expected = random_expression(seed)
        pot = cases.evaluate(
            expression, loader(engine, tmp_path if seed % 4 else None), cases.PYTHON
        )
        if expected == cases.UNDEFINED:
            with pytest.raises(duckdb.Error, match="duckpot UndefinedError"):
                fresh.execute(pot.sql()).fetchall()
            fresh = duckdb.connect()
        else:
            assert cases.agree(as_table(pot.vars, fresh.execute(pot.sql()).fetchall()), expected), (
                seed
            )


def test_collected_together(engine):
    for seed in range(800, 860):
        expression, expected = random_expression(seed)
        if expected != cases.UNDEFINED:
            pot = cases.evaluate(expression, loader(engine), cases.PYTHON)
            wanted = [list(pot.vars), *([name] for name in pot.vars), []]
            for names, part in zip(wanted, dp.collect(pot[n] for n in wanted), strict=True):
                rows = [(*key, pval) for key, pval in part.to_dict().items()]
                assert cases.agree(as_table(names, rows), oracle.project(expected, names)), seed
