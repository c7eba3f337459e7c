"""The shared cases and random expressions give one result in the oracle, Python and the macros."""

import random
from collections.abc import Iterator
from typing import Any

import pytest
from cases import CASES, Case, Expression, agree, run_oracle, run_python
from macro_runner import ENGINES, MACROS, Runner, session
from oracle import Table

import duckpot as dp

LEVELS: dict[str, list[Any]] = {
    "A": [0, 1, None],
    "it's": ["x", "o'k; --", None],
    'b "c".d': ["", "NULL", '{"q}'],
    "select": [True, False],
}
WEIGHTS: list[list[float]] = [[0, 1, 2, 7], [0.0, 0.25, 1.5, 3.0]]


def random_table(rng: random.Random) -> Table:
    variables = rng.sample(list(LEVELS), rng.randint(0, 3))
    weights = rng.choice(WEIGHTS)
    rows = [(*(LEVELS[var][0] for var in variables), weights[1])]  # gives each column its type
    for _ in range(rng.randint(0, 8)):
        rows.append((*(rng.choice(LEVELS[var]) for var in variables), rng.choice(weights)))
    return Table(tuple(variables), tuple(rows))


def random_expression(rng: random.Random, depth: int) -> Expression:
    """A tree in which only the root can be undefined, as engines differ in what they skip."""
    if depth == 0:
        return random_table(rng)
    left, table = defined_expression(rng, depth - 1)
    some = rng.sample(table.vars, rng.randint(0, len(table.vars)))
    match operation := rng.choice(list(MACROS)):
        case "project" | "max_to" | "normalize":
            return (operation, left, some)
        case "prob":
            return (operation, left, some[:1], some[1:])
        case "get_slice" if some:
            levels = LEVELS[some[0]]
            return (operation, left, {some[0]: rng.choice([*levels, rng.sample(levels, 2)])})
        case "get_slice" | "add_count":
            return ("add_count", left, rng.choice([1, 0.5]))
    return (operation, left, defined_expression(rng, rng.randrange(depth))[0])


def defined_expression(rng: random.Random, depth: int) -> tuple[Expression, Table]:
    while True:
        expression = random_expression(rng, depth)
        if isinstance(result := run_oracle(expression), Table):
            return expression, result


RANDOM = [
    Case(f"seed {seed}", tree, run_oracle(tree))
    for seed in range(40)
    for tree in [random_expression(random.Random(seed), 2)]
]


def each(cases: list[Case]) -> pytest.MarkDecorator:
    return pytest.mark.parametrize("case", cases, ids=lambda case: case.name)


@pytest.fixture(scope="module", params=ENGINES)
def sql(request: pytest.FixtureRequest) -> Iterator[Runner]:
    with session(request.param) as runner:
        yield runner


@each(CASES)
def test_oracle(case: Case) -> None:
    assert agree(run_oracle(case.expression), case.expected)


@each(CASES + RANDOM)
def test_python(case: Case) -> None:
    actual = run_python(case.expression, lambda table: dp.Pot(table.columns()))
    assert agree(actual, case.expected), actual


@each(CASES + RANDOM)
def test_macros(sql: Runner, case: Case) -> None:
    actual = sql.outcome(case.expression)
    assert agree(actual, case.expected), actual
