"""Iterative proportional fitting."""

from __future__ import annotations

from collections.abc import Sequence

from duckpot import algebra
from duckpot.engines.runner import Runner
from duckpot.errors import UndefinedError
from duckpot.nodes import Node
from duckpot.variables import require


def rake(
    runner: Runner, node: Node, margins: Sequence[Node], tolerance: float, rounds: int
) -> Node:
    """Rescale to each margin in turn until all of them hold. One margin needs no iteration."""
    if len(margins) < 2:
        return algebra.rescale(node, margins[0]) if margins else node
    names = dict.fromkeys(name for margin in margins for name in margin.vars)
    require(names, node.vars)

    # Cells that agree on the margins' variables are scaled alike, so they are fitted as one.
    fitted, *targets = runner.computed([algebra.project(node, names), *margins])
    totals = runner.numbers([algebra.total(target) for target in targets])
    if max(totals) - min(totals) > tolerance * max(totals):
        raise UndefinedError(
            f"The margins cannot all hold: their totals differ ({min(totals)} and {max(totals)}). "
            "Normalize them first."
        )
    for done in range(1, rounds + 1):
        for target in targets:
            fitted = algebra.rescale(fitted, target)
        (fitted,) = runner.computed([fitted])
        if done < 4 or done % 4 == 0 or done == rounds:
            gaps = [
                algebra.differences(algebra.project(fitted, target.vars), target, tolerance, 0)
                for target in targets[:-1]
            ]
            if not any(runner.numbers(gaps)):
                return algebra.rescale(node, fitted)
    raise UndefinedError(
        f"Raking did not converge in {rounds} rounds. The margins contradict each other, or the "
        "table lacks cells that they need."
    )
