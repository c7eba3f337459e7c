"""How far variables are from independence, and one distribution from another."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np
import pyarrow as pa

from duckpot import algebra, coded, groups, reshape
from duckpot.arguments import Names
from duckpot.engines.runner import Output
from duckpot.errors import InputError, UndefinedError
from duckpot.nodes import Combine, Map, Node, Source, Weight, intern
from duckpot.pot import Pot, collect
from duckpot.tables import Memory
from duckpot.terms import Formula
from duckpot.variables import PVAL

_NO_MASS = "There is nothing to compare: the Pot has no mass."


class IndependenceTest(NamedTuple):
    """A statistic, its degrees of freedom, and the chance of one as large under independence."""

    statistic: float
    dof: int
    pvalue: float


def _contingency(cells: Node, x: Sequence[str], y: Sequence[str], given: Sequence[str]) -> Node:
    """For each stratum: its mass, then as variables G / 2, chi-square, its rows and its columns.

    Only stored cells are read. The absent ones add their expected counts to chi-square, and
    those are what the stored ones leave of the total.
    """
    row, column, total = groups.spare(cells.vars, "in_row", "in_column", "in_all")
    margins = {row: [*given, *x], column: [*given, *y], total: given}
    sums = cells
    for name, by in margins.items():  # joins, which are four times as quick as windows here
        margin = groups.aggregate(cells, by, {name: "NULLIF(sum(pval), 0)"}, algebra.ONE)
        sums = algebra.product(sums, margin)
    expected = f"({row} / {total} * {column})"
    rows, columns = (f"round(sum(pval / {margin}))" for margin in (row, column))
    is_full = f"count({expected}) = {rows} * {columns}"
    absent = f"CASE WHEN {is_full} THEN 0 ELSE greatest(sum(pval) - sum({expected}), 0) END"
    stored = f"sum((pval - {expected}) / NULLIF({expected}, 0) * (pval - {expected}))"
    nats = f"sum(pval * (ln(NULLIF(pval / {row}, 0)) - ln(NULLIF({column} / {total}, 0))))"
    statistics = [f"greatest({nats}, 0)", f"{stored} + {absent}", rows, columns]
    names = groups.spare(given, "nats", "chi2", "height", "width")
    return groups.aggregate(sums, given, dict(zip(names, statistics, strict=True)))


def _totals(p: Pot, x: Names, y: Names, given: Names, counted: bool) -> list[float]:
    """G / 2, chi-square, the degrees of freedom and the mass, summed over the strata."""
    xs, ys, strata = p._known(x), p._known(y), p._known(given)
    if not xs or not ys:
        raise InputError("x and y each need at least one variable.")
    groups.apart(x=xs, y=ys, given=strata)
    cells = algebra.project(p._node, [*strata, *xs, *ys])
    each = _contingency(
        groups.window(cells, {}) if counted else groups.relative(cells), xs, ys, strata
    )
    nats, chi2, rows, columns = list(each.vars)[len(strata) :]
    sums = {"a": f"sum({nats})", "b": f"sum({chi2})", "c": f"sum(({rows} - 1) * ({columns} - 1))"}
    table = groups.fetch(p._engine, groups.aggregate(each, (), sums))
    if not table.num_rows:
        raise UndefinedError(_NO_MASS)
    return [column[0].as_py() for column in table.columns]


def mutual_information(p: Pot, x: Names, y: Names, given: Names = ()) -> float:
    """I(x; y | given), in bits. Each argument is a variable or a list of them.

    >>> mutual_information(Pot({"a": [0, 1], "b": [0, 1]}), "a", "b")
    1.0
    """
    nats, _, _, mass = _totals(Pot(p), x, y, given, counted=False)
    return nats / mass / math.log(2)


def independence_test(
    p: Pot, x: Names, y: Names, given: Names = (), method: Literal["chi2", "g"] = "chi2"
) -> IndependenceTest:
    """Pearson's test or the G-test of independence on counts, with no continuity correction.

    With `given`, the statistics and the degrees of freedom of the strata are added up. Levels
    that have no counts in a stratum give it no degrees of freedom.
    """
    from scipy.special import chdtrc

    if method not in ("chi2", "g"):
        raise InputError(f"method must be 'chi2' or 'g', not {method!r}.")
    p = Pot(p)
    groups.require_counts(p._node)
    nats, chi2, dof, mass = _totals(p, x, y, given, counted=True)
    if math.isclose(mass, 1) and dof:
        raise InputError(groups.NOT_COUNTS)
    if not dof:
        return IndependenceTest(0.0, 0, 1.0)
    statistic = chi2 if method == "chi2" else 2 * nats
    return IndependenceTest(statistic, int(dof), float(chdtrc(dof, statistic)))


def kl(p: Pot, q: Pot) -> float:
    """The Kullback-Leibler divergence of `q` from `p`, in bits. Both are normalised first.

    Mass in `p` where `q` has none is an error that names the cell.
    """
    p, q = Pot(p), Pot(q)
    if p.vars_set != q.vars_set:
        raise InputError(f"kl() needs the same variables, not {p.vars} and {q.vars}.")
    shares = algebra.normalize(p._node)
    message = "The divergence is infinite: p has mass at {}, where q has none."
    ratio = intern(Combine((shares, algebra.normalize(q._node)), "/", message))
    (nats,) = groups.spare(p.vars, "nats")
    # Beside a weight that is a logarithm, pval is one too, so no ratio is out of range.
    logs = groups.rows(ratio, ratio.vars, {nats: PVAL}, Weight(log=Formula("0e0"), magnitude=12))
    total = f"greatest(sum(pval * {nats}), 0)"
    return float(
        p._new(groups.aggregate(algebra.product(shares, logs), (), {}, total), q)
    ) / math.log(2)


def associations(p: Pot, vars: Names = None, target: str | None = None) -> pa.Table:
    """All pairs of variables, or each with `target`, ranked by their mutual information.

    The Arrow table has the columns `x`, `y`, `mutual_information` (in bits) and `cramers_v`. The
    pairs are counted together, in shared scans.

    >>> people = Pot({"a": [0, 0, 1, 1], "b": [0, 1, 0, 1], "c": [5, 5, 7, 7]})
    >>> associations(people).to_pylist()[0]
    {'x': 'a', 'y': 'c', 'mutual_information': 1.0, 'cramers_v': 1.0}
    """
    p = Pot(p)
    names = list(dict.fromkeys(p._others(vars)))
    if target is None:
        pairs = list(itertools.combinations(names, 2))
    else:
        pairs = [(name, p._one(target)) for name in names if name != target]
    if not pairs:
        raise InputError(f"Associations need at least two variables, not only {names}.")
    tables = collect([p[list(pair)] for pair in pairs])
    roots = _contingencies([table._node for table in tables])
    found = pa.concat_tables(p._engine.fetch([Output(root) for root in roots])).sort_by("pair")
    _, nats, chi2, rows, columns, mass = (column.to_numpy() for column in found.columns)
    if len(mass) < len(pairs) or not mass.all():
        raise UndefinedError(_NO_MASS)
    bits = nats / mass / math.log(2)
    smaller = np.minimum(rows, columns) - 1
    strength = np.sqrt(np.minimum(chi2 / mass / np.maximum(smaller, 1), 1)) * (smaller > 0)
    xs, ys = zip(*pairs, strict=True)
    table = pa.table({"x": xs, "y": ys, "mutual_information": bits, "cramers_v": strength})
    return table.take(np.argsort(-bits.round(12), kind="stable"))


def _contingencies(tables: Sequence[Node]) -> list[Node]:
    """`_contingency` of computed tables on two variables, with the number `pair` of each first.

    Those small enough to be in memory become one, since each statement costs milliseconds.
    """
    small, roots = [], list[Node]()
    for pair, node in enumerate(tables):
        table = node.table if isinstance(node, Source) else None
        if isinstance(table, Memory) and not table.log:
            x, y = (coded.factorized(column).indices for column in table.data.columns[:2])
            pvals = table.data[PVAL].cast(pa.float64(), safe=False)
            small.append(pa.table([np.full(len(x), pair), x, y, pvals], ["pair", "x", "y", PVAL]))
        else:
            named = reshape.rename(node, dict(zip(node.vars, "xy", strict=True)))
            alone = _contingency(groups.relative(named), ["x"], ["y"], [])
            number = Formula(f"CAST({pair} AS BIGINT)", type="BIGINT")
            roots.append(intern(Map(alone, (("pair", number), *algebra.refs(alone.vars)))))
    if small:
        stack = groups.relative(Pot(pa.concat_tables(small))._node, ["pair"])
        roots.append(_contingency(stack, ["x"], ["y"], ["pair"]))
    return roots
