"""One table of cases, as plain data, for the oracle, the Python API and the SQL macros.

An expression is a `Table`, or a tuple of an operation's name and its arguments, which may be
expressions themselves. The operations are the functions of `oracle` with the same names.
"""

import operator
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import oracle
from oracle import Table, table

UNDEFINED = "undefined"
UNKNOWN_VARIABLE = "unknown variable"

Expression = Table | tuple[Any, ...]
Outcome = Table | str


@dataclass(frozen=True)
class Case:
    """An expression with its right result, `UNDEFINED` or `UNKNOWN_VARIABLE`."""

    name: str
    expression: Expression
    expected: Outcome


PYTHON: dict[str, Callable[..., Any]] = {
    "project": lambda p, keep: p.project_to(keep),
    "max_to": lambda p, keep: p.max_to(keep),
    "get_slice": lambda p, evidence: p.get_slice(evidence),
    "product": operator.mul,
    "divide": operator.truediv,
    "add": operator.add,
    "subtract": operator.sub,
    "add_count": lambda p, k: p.add_count(k),
    "normalize": lambda p, given: p.normalize(given),
    "prob": lambda p, variables, given: p.prob(variables, given=given),
    "assimilate": lambda p, likelihood: p.assimilate(likelihood),
}


def evaluate(
    expression: Any, load: Callable[[Table], Any], operations: Mapping[str, Callable[..., Any]]
) -> Any:
    """Fold an expression: `load` each table, then apply `operations` from the leaves up."""
    if isinstance(expression, Table):
        return load(expression)
    if not isinstance(expression, tuple):
        return expression
    name, *arguments = expression
    return operations[name](*(evaluate(x, load, operations) for x in arguments))


def run_oracle(expression: Expression) -> Outcome:
    """The outcome of an expression by brute force."""
    try:
        result: Table = evaluate(expression, lambda t: t, vars(oracle))
    except oracle.Undefined:
        return UNDEFINED
    except oracle.UnknownVariable:
        return UNKNOWN_VARIABLE
    return Table(result.vars, tuple((*key, pval) for key, pval in result.cells().items()))


def run_python(expression: Expression, make_pot: Callable[[Table], Any]) -> Outcome:
    """The outcome through the Python API, such as with `lambda t: dp.Pot(t.columns())`."""
    import duckpot as dp

    try:
        pot = evaluate(expression, make_pot, PYTHON)
        return Table(tuple(pot.vars), tuple((*key, pval) for key, pval in pot.to_dict().items()))
    except dp.UndefinedError:
        return UNDEFINED
    except dp.UnknownVariableError:
        return UNKNOWN_VARIABLE


def agree(actual: Outcome, expected: Outcome) -> bool:
    """Whether both are the same error, or the same function with no cell stored twice."""
    if isinstance(actual, str) or isinstance(expected, str):
        return actual == expected
    return len(actual.cells()) == len(actual.rows) and oracle.same(actual, expected)


def _ab(*weights: float) -> Table:
    return table("AB", *((i // 2, i % 2, weight) for i, weight in enumerate(weights)))


def _on(var: str, *weights: float) -> Table:
    return table([var], *enumerate(weights))


def _number(weight: float) -> Table:
    return table("", (weight,))


AB = _ab(2, 4, 5, 9)
XY = table("XY", (0, 0, 2), (0, 1, 3), (1, 0, 5), (1, 1, 7))
YZ = table("YZ", (0, 0, 10), (1, 1, 100), (1, 2, 1000))
SPARSE = table("AB", (0, 0, 1), (1, 0, 2), (0, 1, 3))
DUPLICATES = table("A", (0, 1), (0, 2), (1, 3))
MISSING = table("A", ("x", 1), ("y", 1), (None, 2))
EMPTY = ("get_slice", AB, {"B": 7})
ODD = table(["it's", 'a "b".c'], ("o'k", "'); --", 1), ("o'k", 'x"y', 3), ("NULL", 'x"y', 4))
MARBLES = _on("blue", 0, 3, 8, 9, 0)

CASES = [
    Case("duplicates are summed on entry", ("project", DUPLICATES, ["A"]), _on("A", 3, 3)),
    Case("project", ("project", AB, ["A"]), _on("A", 6, 14)),
    Case("project in another order", ("project", AB, ["B", "A"]), AB),
    Case("total", ("project", AB, []), _number(20)),
    Case("total of nothing", ("project", EMPTY, []), _number(0)),
    Case("project keeps missing", ("project", MISSING, ["A"]), MISSING),
    Case("counts stay exact", ("project", _on("A", 2**53, 1), []), _number(2**53 + 1)),
    Case("project on a typo", ("project", AB, ["typo"]), UNKNOWN_VARIABLE),
    Case("a likelihood on a typo", ("assimilate", AB, _on("typo", 1, 2)), UNKNOWN_VARIABLE),
    Case("max", ("max_to", AB, ["B"]), _on("B", 5, 9)),
    Case("max after duplicates", ("max_to", table("A", (0, 2), (0, 2), (1, 3)), []), _number(4)),
    Case("max on a typo", ("max_to", AB, ["typo"]), UNKNOWN_VARIABLE),
    Case("slice", ("get_slice", AB, {"A": 0}), _on("B", 2, 4)),
    Case("slice to a point", ("get_slice", AB, {"A": 0, "B": 1}), _number(4)),
    Case("slice duplicates", ("get_slice", DUPLICATES, {"A": 0}), _number(3)),
    Case("slice on missing", ("get_slice", MISSING, {"A": None}), _number(2)),
    Case("slice on an unseen value", EMPTY, table("A")),
    Case("slice on a list", ("get_slice", YZ, {"Y": 1, "Z": [0, 2]}), table("Z", (2, 1000))),
    Case(
        "slice on a list with missing",
        ("get_slice", MISSING, {"A": ["x", None]}),
        table("A", ("x", 1), (None, 2)),
    ),
    Case("slice on an empty list", ("get_slice", AB, {"A": []}), table("AB")),
    Case("slice on a typo", ("get_slice", AB, {"typo": 0}), UNKNOWN_VARIABLE),
    Case("slice odd text", ("get_slice", ODD, {'a "b".c': "'); --"}), table(["it's"], ("o'k", 1))),
    Case(
        "product",
        ("product", XY, YZ),
        table(
            "XYZ",
            *[(0, 0, 0, 20), (1, 0, 0, 50), (0, 1, 1, 300)],
            *[(0, 1, 2, 3000), (1, 1, 1, 700), (1, 1, 2, 7000)],
        ),
    ),
    Case("cross product", ("product", _on("A", 2, 3), _on("B", 2, 3)), _ab(4, 6, 6, 9)),
    Case("product with a number", ("product", AB, _number(2)), _ab(4, 8, 10, 18)),
    Case("product of duplicates", ("product", DUPLICATES, DUPLICATES), _on("A", 9, 9)),
    Case(
        "product joins missing",
        ("product", MISSING, MISSING),
        table("A", ("x", 1), ("y", 1), (None, 4)),
    ),
    Case(
        "product of large integers",
        ("product", _on("A", 4 * 10**9), _on("A", 4 * 10**9)),
        _on("A", 1.6e19),
    ),
    Case("equal factors", ("product", _on("A", 0.9), _on("A", 0.9)), _on("A", 0.81)),
    Case(
        "cross quotient", ("divide", _on("A", 2, 3), _on("B", 10, 100)), _ab(0.2, 0.02, 0.3, 0.03)
    ),
    Case("quotient of duplicates", ("divide", DUPLICATES, DUPLICATES), _on("A", 1, 1)),
    Case("zero over zero", ("divide", _on("A", 0, 3), _on("A", 0, 2)), _on("A", 0, 1.5)),
    Case("zero over absent", ("divide", _on("A", 3, 0), _on("A", 2)), _on("A", 1.5)),
    Case("non-zero over zero", ("divide", _on("A", 1, 3), _on("A", 0, 2)), UNDEFINED),
    Case("non-zero over absent", ("divide", _on("A", 1, 3), _on("A", 2)), UNDEFINED),
    Case("non-zero over absent in a wider table", ("divide", _on("A", 1, 3), SPARSE), UNDEFINED),
    Case("non-zero over nothing", ("divide", _on("B", 1), EMPTY), UNDEFINED),
    Case("sum of duplicates", ("project", ("add", DUPLICATES, DUPLICATES), ["A"]), _on("A", 6, 6)),
    Case("cross sum", ("add", _on("A", 1, 2), _on("B", 10, 20)), _ab(11, 21, 12, 22)),
    Case("sum fills absent cells", ("add", SPARSE, _on("B", 10, 20)), _ab(11, 23, 12, 20)),
    Case(
        "sum on different levels",
        ("add", MISSING, table("A", ("z", 5), (None, 1))),
        table("A", ("x", 1), ("y", 1), ("z", 5), (None, 3)),
    ),
    Case("sums stay exact", ("add", _on("A", 2**53), _on("A", 1)), _on("A", 2**53 + 1)),
    Case("difference", ("subtract", AB, SPARSE), _ab(1, 1, 3, 9)),
    Case("negative difference", ("subtract", SPARSE, AB), UNDEFINED),
    Case("add a count", ("add_count", SPARSE, 1), _ab(2, 4, 3, 1)),
    Case("add half a count", ("add_count", DUPLICATES, 0.5), _on("A", 3.5, 3.5)),
    Case("normalize", ("normalize", AB, []), _ab(0.1, 0.2, 0.25, 0.45)),
    Case("normalize given", ("normalize", AB, ["B"]), _ab(2 / 7, 4 / 13, 5 / 7, 9 / 13)),
    Case("normalize given all", ("normalize", AB, ["A", "B"]), _ab(1, 1, 1, 1)),
    Case(
        "normalize keeps missing",
        ("normalize", MISSING, []),
        table("A", ("x", 0.25), ("y", 0.25), (None, 0.5)),
    ),
    Case("normalize a zero group", ("normalize", _ab(0, 0, 1, 3), ["A"]), _ab(0, 0, 0.25, 0.75)),
    Case("normalize zero mass", ("normalize", _on("A", 0, 0), []), UNDEFINED),
    Case("normalize impossible evidence", ("normalize", EMPTY, []), UNDEFINED),
    Case("normalize on a typo", ("normalize", AB, ["typo"]), UNKNOWN_VARIABLE),
    Case(
        "chain rule",
        ("product", ("normalize", AB, ["B"]), ("project", AB, ["B"])),
        AB,
    ),
    Case("marginal probability", ("prob", AB, ["B"], []), _on("B", 0.35, 0.65)),
    Case("conditional probability", ("prob", AB, ["B"], ["A"]), _ab(1 / 3, 2 / 3, 5 / 14, 9 / 14)),
    Case(
        "probability with odd names",
        ("prob", ODD, ['a "b".c'], ["it's"]),
        table(ODD.vars, ("o'k", "'); --", 0.25), ("o'k", 'x"y', 0.75), ("NULL", 'x"y', 1)),
    ),
    Case("probability given a typo", ("prob", AB, ["A"], ["typo"]), UNKNOWN_VARIABLE),
    Case(
        "soft evidence",
        ("project", ("assimilate", AB, _on("A", 0.2, 0.8)), ["B"]),
        _on("B", 11 / 31, 20 / 31),
    ),
    Case(
        "one more blue marble",
        ("assimilate", MARBLES, _on("blue", 0, 1, 2, 3, 4)),
        _on("blue", 0, 3 / 46, 16 / 46, 27 / 46, 0),
    ),
    Case(
        "a likelihood's own variables are summed out",
        ("assimilate", _on("A", 1, 1), AB),
        _on("A", 0.3, 0.7),
    ),
    Case(
        "tiny likelihoods",
        ("assimilate", _on("A", 1e-200, 1e-200), _on("A", 1e-200, 3e-200)),
        _on("A", 0.25, 0.75),
    ),
    Case("impossible likelihood", ("assimilate", _on("A", 1, 0), _on("A", 0, 1)), UNDEFINED),
]
