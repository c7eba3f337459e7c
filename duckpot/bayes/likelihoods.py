"""Likelihoods on a grid. Each is a formula for a logarithm, so no amount of data underflows.

A likelihood has the parameters that it depends on, and the variables of `by`.
"""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

from duckpot import algebra, groups
from duckpot.arguments import Names, whole_number
from duckpot.bayes.densities import checked, double, log_power, log_trials, probability
from duckpot.bayes.grids import lies_within
from duckpot.bayes.observations import Event, Observations
from duckpot.errors import InputError, UndefinedError
from duckpot.formulas import parse_number
from duckpot.nodes import Contract, Node, Weight, intern
from duckpot.optimizer.estimate import Estimates
from duckpot.pot import Pot
from duckpot.sqltext import cell_name, fail, literal, over, quote
from duckpot.terms import Formula
from duckpot.variables import plain

_INFINITY = literal(math.inf)
_ROUNDING = 1e-9  # in probabilities that should sum to 1


def _points(grid: Pot, params: Sequence[str]) -> Node:
    """The grid's points on these parameters."""
    names = grid._known(params)
    node = algebra.project(algebra.unscaled(grid._node), [n for n in grid.vars if n in names])
    if node.portable and len(names) > 1:
        grid._engine.check_cells(Estimates()[node].rows, f"The grid of {', '.join(node.vars)}")
    return node


def _weight(log: str, params: Sequence[str]) -> Weight:
    return Weight(log=Formula(log, numeric=tuple(params)))


def _crossed(grid: Pot, params: Sequence[str], seen: Observations, table: Node) -> Node:
    """The rows of a table at every point. A group that the grid has meets only its own points."""
    groups.apart(param=params, by=seen.by)
    points = algebra.ones(_points(grid, [*params, *(n for n in seen.by if n in grid.vars)]))
    return intern(Contract((table, points), tuple({**table.vars, **points.vars}), broadcast=True))


def _observed(
    grid: Pot, params: Sequence[str], seen: Observations, sums: Node, log: str, numeric: bool = True
) -> Pot:
    """A formula of the parameters and of each group's sums."""
    names = list(dict.fromkeys(params))
    cells = _crossed(grid, names, seen, sums)
    return grid._new(
        groups.rows(cells, [*seen.by, *names], {}, _weight(log, names if numeric else ())), seen.pot
    )


def binomial(grid: Pot, param: str, successes: int, trials: int) -> Pot:
    """The probability of so many successes in so many trials, at each point of the grid.

    >>> from duckpot.bayes import grid
    >>> binomial(grid("p", 0, 1, 3), "p", 1, 2).round(9).to_dict()
    {(0.0,): 0.0, (0.5,): 0.5, (1.0,): 0.0}
    """
    grid = Pot(grid)
    k, n = whole_number(successes, "successes"), whole_number(trials, "trials")
    if k > n:
        raise InputError(f"There are more successes ({k:,}) than trials ({n:,}).")
    log = f"{literal(_log_choose(n, k))} + {log_trials(double(param), k, n - k)}"
    points = _points(grid, [param])
    log = log if lies_within(points, param, 0, 1) else probability(param, log)
    return grid._new(algebra.reweigh(points, _weight(log, [param])))


def _log_choose(n: int, k: int) -> float:
    k = min(k, n - k)
    if k <= 1000:
        return math.log(math.comb(n, k))
    from scipy.stats import binom  # differences of lgamma would lose digits

    return math.log(binom.pmf(k, n, k / n)) - k * math.log(k / n) - (n - k) * math.log1p(-k / n)


def bernoulli(grid: Pot, param: str, data: Pot, event: Event = None, *, by: Names = ()) -> Pot:
    """The likelihood of trials that each succeed with probability `param`.

    `data` counts the trials. `event` is evidence that says which succeeded, or names a variable
    that is 1 or 0. With `by` there is a likelihood for each group.
    """
    grid = Pot(grid)
    seen = Observations(data, by, grid.vars)
    sums, (successes, failures) = seen.trials(event)
    log = probability(param, log_trials(double(param), successes, failures))
    return _observed(grid, [param], seen, sums, log)


def poisson(grid: Pot, param: str, data: Pot, var: str | None = None, *, by: Names = ()) -> Pot:
    """The likelihood of the numbers of events in `var`, whose mean is `param`."""
    grid = Pot(grid)
    seen = Observations(data, by, grid.vars)
    name = seen.variable(var)
    x = groups.number(name)
    message = "{} has the level {}, which is not a number of events."
    error = fail(InputError, message, literal(repr(name)), quote(name))
    k = f"CASE WHEN {x} < 0 OR {x} <> floor({x}) OR {x} = {_INFINITY} THEN {error} ELSE {x} END"
    terms = {"n": "sum(pval)", "events": f"sum(pval * {k})", "ways": f"sum(pval * lgamma({k} + 1))"}
    sums, (n, events, ways) = seen.sums(seen.counts([name]), terms, [name])
    log = f"{log_power(double(param), events)} - {n} * {double(param)} - {ways}"
    valid = f"{{}} >= 0 AND {{}} < {_INFINITY}"
    return _observed(grid, [param], seen, sums, checked(param, valid, "0 or more", log))


def normal(
    grid: Pot,
    mean: str | float,
    std: str | float,
    data: Pot,
    var: str | None = None,
    *,
    by: Names = (),
) -> Pot:
    """The density of the measurements in `var`. `mean` and `std` are parameters or numbers."""
    grid = Pot(grid)
    for what, value, least in (("mean", mean, -math.inf), ("std", std, 0)):
        if not isinstance(value, str) and not (
            isinstance(value, Real) and least < value < math.inf
        ):
            kind = "a positive" if what == "std" else "a finite"
            raise InputError(f"{what}= is a parameter's name or {kind} number, not {value!r:.100}.")
    seen = Observations(data, by, grid.vars)
    name = seen.variable(var)
    counts, x = seen.counts([name]), groups.number(name)
    (centre,) = groups.spare(counts.vars, "centre")
    error = fail(InputError, "{} has the level {}.", literal(repr(name)), quote(name))
    finite = f"CASE WHEN abs({x}) = {_INFINITY} THEN {error} ELSE {x} END"
    centred = groups.window(counts, {centre: groups.expected(finite, over(seen.by))})
    terms = {
        "n": "sum(pval)",
        "average": f"max({centre})",
        "squares": f"sum(pval * ({x} - {centre}) * ({x} - {centre}))",
    }
    sums, (n, average, squares) = seen.sums(centred, terms, [name])

    mu, sigma = (double(v) if isinstance(v, str) else literal(float(v)) for v in (mean, std))
    distance = f"{squares} + {n} * ({average} - {mu}) * ({average} - {mu})"
    scale = f"ln({sigma} * {literal(math.sqrt(math.tau))})"
    log = f"-{n} * {scale} - ({distance}) / (2 * {sigma} * {sigma})"
    if isinstance(mean, str):
        log = checked(mean, f"abs({{}}) < {_INFINITY}", "finite", log)
    if isinstance(std, str):
        log = checked(std, f"{{}} > 0 AND {{}} < {_INFINITY}", "above 0", log)
    return _observed(grid, [v for v in (mean, std) if isinstance(v, str)], seen, sums, log)


def categorical(
    grid: Pot,
    probs: Mapping[Any, str | float],
    data: Pot,
    var: str | None = None,
    *,
    by: Names = (),
) -> Pot:
    """The likelihood of the levels of `var`, drawn one after another.

    `probs` gives the probability of each level: a parameter, a number or a SQL expression on the
    parameters, as in `{"red": "a", "green": "b", "blue": "1 - a - b"}`.
    """
    grid = Pot(grid)
    if not isinstance(probs, Mapping) or not probs:
        raise InputError(
            "probs= maps each level to its probability, as in {'W': 'p', 'L': '1 - p'}."
        )
    seen = Observations(data, by, grid.vars)
    sums, counts = seen.tallies(seen.variable(var), [plain(level) for level in probs])
    texts = (quote(str(p)) if p in grid.vars else str(p) for p in probs.values())
    formulas = [parse_number(text, grid._node.vars) for text in texts]
    params = [name for name in grid.vars if any(name in each.reads for each in formulas)]
    shares = [each.text for each in formulas]
    slack = literal(_ROUNDING)
    valid = [f"abs({' + '.join(shares)} - 1) <= {slack}", *(f"{p} >= -{slack}" for p in shares)]
    message = (
        "The probabilities are negative or do not sum to 1 at {}. To leave such points out, "
        "use where() on the grid."
    )
    error = fail(InputError, message, cell_name((name, quote(name)) for name in params))
    log = " + ".join(log_power(f"greatest({p}, 0)", n) for p, n in zip(shares, counts, strict=True))
    log = f"CASE WHEN {' AND '.join(valid)} THEN {log} ELSE {error} END"
    return _observed(grid, params, seen, sums, log, numeric=False)


def likelihood(grid: Pot, log_density: str, data: Pot | None = None, *, by: Names = ()) -> Pot:
    """The likelihood of any model, from SQL for the natural logarithm of its density.

    The expression reads the grid's parameters and the variables of `data`, and is summed over
    the observations. `0 * ln(0)` is 0 in it.

    >>> from duckpot.bayes import grid
    >>> waits = Pot({"t": [1.0, 3.0]})
    >>> likelihood(grid("r", 0, 2, 5), "ln(r) - r * t", waits).mode()
    {'r': 0.5}
    """
    grid = Pot(grid)
    seen = Observations(Pot(1) if data is None else data, by, grid.vars)
    formula = parse_number(log_density, {**seen.pot._node.vars, **grid._node.vars})
    reads = [name for name in formula.reads if name not in seen.by]
    params = [name for name in grid.vars if name in reads]
    if both := [name for name in params if name in seen.pot.vars]:
        raise InputError(f"{both[0]!r} is both a parameter and a variable of the data. Rename one.")
    message = "The log density is {} at {}. It must be a number, or -inf for a density of zero."
    place = cell_name((name, quote(name)) for name in formula.reads)

    def valid(value: str) -> str:
        error = fail(UndefinedError, message, value, place)
        return f"CASE WHEN {value} < {_INFINITY} THEN {value} ELSE {error} END"

    if data is None:
        weight = _weight(f"NULLIF({valid(formula.text)}, -{_INFINITY})", ())
        return grid._new(algebra.reweigh(_points(grid, params), weight))
    pairs = _crossed(grid, params, seen, seen.counts([n for n in reads if n not in params]))
    density, total = groups.spare(pairs.vars, "density", "total")
    each = groups.rows(
        pairs, pairs.vars, {density: f"CASE WHEN pval > 0 THEN {formula.text} ELSE 0 END"}
    )
    names = [*seen.by, *params]
    summed = groups.aggregate(each, names, {total: f"sum(pval * {valid(density)})"}, algebra.ONE)
    weight = _weight(f"NULLIF({total}, -{_INFINITY})", ())
    return grid._new(groups.rows(summed, names, {}, weight), seen.pot)
