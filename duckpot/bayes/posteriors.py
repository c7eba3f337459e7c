"""Questions to posteriors: which is greater, and what comes next."""

from __future__ import annotations

import math
from numbers import Real

from duckpot import algebra, groups, reshape
from duckpot.arguments import Names, share, whole_number
from duckpot.bayes.densities import double, probability, times
from duckpot.bayes.grids import steps
from duckpot.errors import InputError, TooLargeError
from duckpot.nodes import Combine, Weight, intern
from duckpot.pot import Pot
from duckpot.sqltext import fail, over, quote
from duckpot.terms import Formula

_STREAMED = 10  # times max_cells: the terms of a sum are not stored
_NEGLIGIBLE = 50  # a binomial tail below exp(-50) is left out
_ALWAYS_NEAR = 500  # outcomes on each side of the mean, so that small cases are complete


def prob_greater(a: Pot | float, b: Pot | float, *, ties: float = 0) -> float:
    """P(a > b) for independent Pots on one numeric variable each. Either may be a number.

    The grids may differ; the cost is one sort of both. `ties` is the share of P(a = b) to count:
    0.5 suits two continuous parameters on one coarse grid.

    >>> die = Pot({"face": [1, 2, 3, 4]})
    >>> prob_greater(die, die), prob_greater(die, 3)
    (0.375, 0.25)
    """
    ties = share(ties, "ties")
    pots = [Pot({"value": [each]}) if isinstance(each, Real) else Pot(each) for each in (a, b)]
    sides = []
    for side, pot in enumerate(pots):
        if len(pot.vars) != 1:
            raise InputError(
                f"prob_greater() needs Pots on one variable, not on {pot.vars}. "
                "Fix the others, as in posterior[{'variant': 'A'}], or sum them out."
            )
        (name,) = pot.vars
        x, tag = groups.spare([name], "x", "side")
        columns = {
            x: Formula(groups.number(name), numeric=(name,)),
            tag: Formula(str(side), type="INTEGER"),
        }
        tagged = groups.window(algebra.normalize(pot._node), columns)
        sides.append(reshape.rename(algebra.project(tagged, [x, tag]), {x: "x", tag: "side"}))
    masses = {"a": groups.mass_if("side = 0"), "b": groups.mass_if("side = 1")}
    both = groups.aggregate(intern(Combine(tuple(sides), "+")), ["x"], masses)
    below = f"sum(b) {over((), 'x ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING')}"
    ranked = groups.window(both, {"below": f"COALESCE({below}, 0)"})
    chance = groups.aggregate(ranked, (), {}, f"sum(a * (below + {ties!r} * b))")
    return min(float(pots[0]._new(chance, pots[1])), 1.0)


def predictive(
    posterior: Pot, param: str, trials: int, *, by: Names = (), name: str = "successes"
) -> Pot:
    """The distribution of the number of successes in new trials, averaged over the posterior.

    Other variables are summed out, except those in `by`, which get a distribution each. Past
    500 trials, probabilities below 1e-20 may be left out.

    >>> predictive(Pot({"p": [0.0, 0.5]}), "p", 1).round(9).to_dict()
    {(0,): 0.75, (1,): 0.25}
    """
    posterior = Pot(posterior)
    n, keys = whole_number(trials, "trials"), posterior._known(by)
    groups.apart(param=posterior._known([param]), by=keys, name=[name])
    engine = posterior._engine
    engine.check_cells(n + 1, "The predictive distribution")
    points = algebra.normalize(algebra.project(posterior._node, [*keys, param]), keys)
    wanted = ("first_k", "last_k", "j", "log_w", "log_p", "log_q", "ways")
    first, last, j, log_w, log_p, log_q, ways = groups.spare([*points.vars, name], *wanted)

    # Each point meets only the outcomes near its mean, by Bernstein's inequality.
    p = double(param)
    reach = f"(sqrt({2 * _NEGLIGIBLE} * {p} * (1 - {p}) * {n}) + {_ALWAYS_NEAR})"
    width = min(n + 1, 2 * (math.isqrt(_NEGLIGIBLE * n // 2) + _ALWAYS_NEAR + 2))
    message = (
        f"Predicting {n:,} trials from {{}} points needs over {_STREAMED * engine.max_cells:,} "
        "terms. Use fewer points or trials, or raise the engine's max_cells."
    )
    too_many = f"count(*) OVER () > {_STREAMED * engine.max_cells // width}"
    start = probability(param, f"greatest(ceil({n} * {p} - {reach}), 0)")
    error = fail(TooLargeError, message, "count(*) OVER ()")
    columns: groups.Columns = {
        first: f"CASE WHEN {too_many} THEN {error} ELSE {start} END",
        last: Formula(f"{n} * {p} + {reach}", numeric=(param,)),
        log_w: "ln(NULLIF(pval, 0))",
        log_p: f"ln(NULLIF({p}, 0))",
        log_q: f"ln(NULLIF(1 - {p}, 0))",
    }
    spread = algebra.product(groups.window(points, columns, algebra.ONE), steps(j, width))
    near = algebra.keep_rows(spread, [Formula(f"{first} + {j} <= {last}", (first, j, last))])
    outcome = {name: Formula(f"CAST({first} AS BIGINT) + {j}", type="BIGINT")}
    pairs = groups.rows(near, [*keys, param, log_w, log_p, log_q], outcome, algebra.ONE)

    k, rest = quote(name), f"({n} - {quote(name)})"
    choose = f"lgamma({n + 1}) - lgamma({k} + 1) - lgamma({rest} + 1)"
    outcomes = groups.rows(steps(name, n + 1), [name], {ways: choose}, algebra.ONE)
    term = f"exp({log_w} + {ways} + {times(k, log_p)} + {times(rest, log_q)})"
    mixed = Weight(Formula(f"COALESCE(sum({term}), 0)"))
    summed = groups.aggregate(algebra.product(pairs, outcomes), [*keys, name], {}, mixed)
    return posterior._new(algebra.normalize(summed, keys))
