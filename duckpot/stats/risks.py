"""The effect of an exposure on an event: compared directly, or adjusted for confounders."""

from __future__ import annotations

import math
from typing import NamedTuple

from duckpot import algebra, groups
from duckpot.arguments import Names, share
from duckpot.errors import InputError, UndefinedError
from duckpot.nodes import Combine, Node, Weight, intern
from duckpot.pot import Evidence, Pot
from duckpot.sqltext import cell_name, fail, quote
from duckpot.terms import Formula


class Estimate(NamedTuple):
    """A value and the ends of its confidence interval."""

    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.4g} ({self.low:.4g} to {self.high:.4g})"


class Risk(NamedTuple):
    """The exposed against the others, and the share of each with the event."""

    ratio: Estimate
    difference: Estimate
    odds_ratio: Estimate
    exposed: float
    unexposed: float


def risk(p: Pot, event: Evidence, exposure: Evidence, level: float = 0.95) -> Risk:
    """Compare how often `event` occurs in the counts with `exposure` and in the others.

    Counts whose exposure is missing are in neither group. The intervals are Wald's, on the log
    scale for the ratios. Where a cell is zero they come from the counts plus a half, and a ratio
    of 0 or infinity is that end of its own interval.

    >>> trial = Pot({"drug": [1, 1, 0, 0], "ill": [1, 0, 1, 0], "pval": [10, 90, 20, 80]})
    >>> print(risk(trial, event={"ill": 1}, exposure={"drug": 1}).ratio)
    0.5 (0.2466 to 1.014)
    """
    from scipy.special import ndtri

    p = Pot(p)
    z = float(ndtri((1 + share(level, "level", ends=False)) / 2))
    groups.require_counts(p._node)
    happened = groups.event(p._node, event, "event")
    exposed = groups.event(p._node, exposure, "exposure")
    flags, (hit, chosen) = groups.flagged(p._node, (), happened, exposed)
    miss = f"NOT COALESCE({hit}, FALSE)"
    tests = [
        f"{side} AND {outcome}" for side in (chosen, f"NOT {chosen}") for outcome in (hit, miss)
    ]
    masses = dict(zip("abcd", map(groups.mass_if, tests), strict=True))
    found = groups.fetch(p._engine, groups.aggregate(flags, (), masses)).to_pylist()
    a, b, c, d = (found[0][name] if found else 0.0 for name in "abcd")

    what, who = (" and ".join(map(str, terms)) for terms in (happened, exposed))
    for total, cause in [
        (a + b, f"no counts have {who}"),
        (c + d, f"all counts have {who}"),
        (a + c, f"no counts in either group have {what}"),
        (b + d, f"all counts in both groups have {what}"),
    ]:
        if not total:
            raise UndefinedError(f"The risks cannot be compared: {cause}.")
    if math.isclose(found[0]["pval"], 1):
        raise InputError(groups.NOT_COUNTS)
    return _compare(a, b, c, d, z)


def _compare(a: float, b: float, c: float, d: float, z: float) -> Risk:
    """From the events and non-events of the exposed (a, b) and of the others (c, d)."""
    exposed, others = a / (a + b), c / (c + d)
    e, f, g, h = (a, b, c, d) if min(a, b, c, d) else (a + 0.5, b + 0.5, c + 0.5, d + 0.5)
    first, second = e / (e + f), g / (g + h)

    def ratio(above: float, below: float, centre: float, variance: float) -> Estimate:
        value = above / below if below else math.inf
        factor = math.exp(min(z * math.sqrt(variance), 700))
        return Estimate(value, min(centre / factor, value), max(centre * factor, value))

    gap, centre = exposed - others, first - second
    reach = z * math.sqrt(first * (1 - first) / (e + f) + second * (1 - second) / (g + h))
    return Risk(
        ratio(exposed, others, first / second, (1 - first) / e + (1 - second) / g),
        Estimate(gap, max(min(centre - reach, gap), -1.0), min(max(centre + reach, gap), 1.0)),
        ratio(a * d, b * c, e / f * h / g, 1 / e + 1 / f + 1 / g + 1 / h),
        exposed,
        others,
    )


def adjust(p: Pot, outcome: Names, exposure: Names, over: Names) -> Pot:
    """P(outcome | exposure), as if each exposure had the whole table's mix of `over`.

    A stratum of `over` in which some exposure never occurs is an error that names it.
    """
    p = Pot(p)
    ys, xs, zs = p._known(outcome), p._known(exposure), p._known(over)
    groups.apart(outcome=ys, exposure=xs, over=zs)
    if not ys or not xs:
        raise InputError("outcome and exposure each need at least one variable.")
    counts = algebra.project(p._node, [*xs, *zs, *ys])
    mix = algebra.normalize(algebra.project(counts, zs))
    within = algebra.normalize(counts, [*xs, *zs])
    joint = algebra.product(within, mix, _covered(counts, xs, zs))
    return p._new(algebra.project(joint, [*xs, *ys]))


def _covered(counts: Node, xs: list[str], zs: list[str]) -> Node:
    """1 for each exposure, or an error where it lacks a stratum."""

    def marked(names: list[str], mark: int) -> Node:
        sql = Formula(f"CAST(CASE WHEN pval > 0 THEN {mark} ELSE 0 END AS BIGINT)")
        return algebra.reweigh(algebra.project(counts, names), Weight(sql, None, 12, exact=True))

    needed = algebra.product(marked(xs, 1), marked(zs, 1))
    both = intern(Combine((needed, marked([*xs, *zs], 2)), "+"))
    message = "Cannot adjust: the stratum {} is empty. Merge it with another, using recode()."
    error = fail(UndefinedError, message, cell_name((name, quote(name)) for name in [*xs, *zs]))
    return groups.aggregate(both, xs, {}, f"max(CASE WHEN pval = 1 THEN {error} ELSE 1e0 END)")
