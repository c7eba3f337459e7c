"""Orders for multiplying tables and summing variables out, from names and sizes alone.

Variables are eliminated greedily, and a costly plan earns other scores and then annealing. Large
tables are joined two at a time, and small steps are fused, since each has a fixed cost.

A sparse factor on kept variables alone, such as a batch of records, acts as a guide: a step whose
kept variables have more combinations than the guide has rows is restricted to the guide's own.

opt_einsum is not used because it prices every table as dense and every step as free. Here a table
of a million rows may span 10^12 cells, and a step costs as much as some thousands of rows.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from duckpot.hypergraph.anneal import anneal
from duckpot.hypergraph.costs import MOST_INPUTS, STEP_ROWS, Costs, Names, Shape, Step
from duckpot.hypergraph.greedy import SCORES, Elimination

__all__ = ["Shape", "Step", "contracted_rows", "contraction_steps"]

_ROWS_PER_FACTOR = 15_000.0  # of estimated work, that pay for one more greedy run
_HOPELESS = 1e13  # rows of work that no search will bring within reach


def contracted_rows(factors: Sequence[Shape], sizes: Mapping[str, float], keep: Names) -> float:
    """The estimated rows of the factors' product, reduced to `keep`."""
    costs = Costs(sizes)
    return min(costs.join(factors)[1], costs.cells(keep))


def contraction_steps(
    factors: Sequence[Shape], sizes: Mapping[str, float], keep: Names
) -> list[Step]:
    """Cheap steps that multiply the factors and reduce them to `keep`.

    Every factor and every step but the last is used up by exactly one step.

    >>> chain = [Shape(frozenset(pair), 1e6) for pair in ("ab", "bc", "cd")]
    >>> steps = contraction_steps(chain, dict.fromkeys("abcd", 1e4), frozenset("a"))
    >>> [(step.inputs, *step.keep) for step in steps]
    [((2,), 'c'), ((3, 1), 'b'), ((4, 0), 'a')]
    """
    costs = Costs(sizes)
    if len(factors) <= MOST_INPUTS:
        order, rows, work = costs.join(factors)
        if work <= STEP_ROWS or len(factors) == 1:
            return [Step(tuple(order), keep, min(rows, costs.cells(keep)))]
    guide = _guide(factors, costs, keep)
    if guide is not None:
        costs = Costs(sizes, factors[guide])
    return _fused(factors, _searched(factors, costs, keep, guide), costs)


def _searched(factors: Sequence[Shape], costs: Costs, keep: Names, guide: int | None) -> list[Step]:
    """The best steps of as many attempts as their cost pays for."""
    best = Elimination(factors, costs, keep, guide, 0)
    for kind in range(1, SCORES):
        if len(factors) > 2 and best.work > kind * len(factors) * _ROWS_PER_FACTOR:
            other = Elimination(factors, costs, keep, guide, kind, give_up=best.work)
            best = other if other.work < best.work else best
    if guide is not None and len(factors) > 2 and best.work > len(factors) * _ROWS_PER_FACTOR:
        plan = _for_one_record(factors, costs, keep, guide)
        other = Elimination(factors, costs, keep, guide, 0, plan=plan)
        best = other if other.work < best.work else best
    if guide is None and len(factors) > 2 and best.work < _HOPELESS:
        return anneal(factors, best.steps, costs, best.work)
    return best.steps


def _guide(factors: Sequence[Shape], costs: Costs, keep: Names) -> int | None:
    """The factor on kept variables that rules out the largest share of their combinations."""
    ratios = {
        i: costs.dense(scope) / max(rows, 1.0)
        for i, (scope, rows) in enumerate(factors)
        if scope <= keep
    }
    best = max(ratios, key=ratios.__getitem__, default=None)
    return best if best is not None and ratios[best] > 4 else None


def _for_one_record(factors: Sequence[Shape], costs: Costs, keep: Names, guide: int) -> list[Step]:
    """Steps for the other factors, as if each of the guide's variables had one level."""
    fixed = factors[guide].scope
    sliced = [
        Shape(scope - fixed, max(1.0, rows / costs.dense(scope & fixed)))
        for i, (scope, rows) in enumerate(factors)
        if i != guide
    ]
    return _searched(sliced, Costs(costs.sizes), keep - fixed, None)


def _fused(factors: Sequence[Shape], steps: list[Step], costs: Costs) -> list[Step]:
    """The steps, with each one folded into its user where that saves more than it costs."""
    first = len(factors)
    shapes = [*factors, *(Shape(step.keep, step.rows) for step in steps)]
    inputs: dict[int, list[int]] = {}
    works: dict[int, float] = {}
    for index, step in enumerate(steps, first):
        mine = inputs[index] = list(step.inputs)
        if step.support:
            continue
        work = costs.join([shapes[i] for i in mine])[2]
        for child in sorted((i for i in mine if i in works), key=works.__getitem__):
            both = [i for i in mine if i != child] + inputs[child]
            if len(both) <= MOST_INPUTS:
                group = [shapes[i] for i in both]
                order, _, together = costs.join(group)
                apart = work + works[child] - shapes[child].rows + STEP_ROWS
                if together <= apart and costs.together(group, together):
                    mine, work = [both[i] for i in order], together
                    del inputs[child]
        inputs[index], works[index] = mine, work
    renumbered = {old: new for new, old in enumerate(inputs, first)}
    return [
        steps[index - first]._replace(inputs=tuple(renumbered.get(i, i) for i in mine))
        for index, mine in inputs.items()
    ]
