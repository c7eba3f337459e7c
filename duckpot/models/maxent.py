"""The joint of most entropy with given marginals, as factors on the same variables."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Sequence

from duckpot import algebra
from duckpot.engines.runner import Runner
from duckpot.errors import InputError, UndefinedError, listed
from duckpot.models.question import contract
from duckpot.nodes import Combine, Node, intern, joined

_CHECKED_EVERY = 4  # rounds


def fit(runner: Runner, tables: Sequence[Node], tolerance: float, rounds: int) -> list[Node]:
    """One factor for each table. Their product has the tables, normalised, as marginals."""
    if not 0 < tolerance < 1 or rounds < 1:
        raise InputError("tolerance= must lie between 0 and 1, and max_rounds= must be positive.")
    joined(tables)
    shares = runner.computed([algebra.normalize(table) for table in tables])
    ears, core = _peel([frozenset(share.vars) for share in shares])
    pairs = [(ear, to) for ear, (to, _) in ears.items()] + list(itertools.combinations(core, 2))
    _refuse_disagreement(runner, [(shares[i], shares[j]) for i, j in pairs], tolerance)
    factors = {i: algebra.normalize(shares[i], sorted(shared)) for i, (_, shared) in ears.items()}
    fitted = _iterate(runner, [shares[i] for i in core], tolerance, rounds)
    factors.update(zip(core, fitted, strict=True))
    return runner.computed([factors[i] for i in range(len(tables))])


def _peel(scopes: Sequence[frozenset[str]]) -> tuple[dict[int, tuple[int, set[str]]], list[int]]:
    """Remove each table whose shared variables all lie in one other, for as long as there is one.

    Gives each such ear with that other table and what they share, and the tables that are left.
    """
    holders = defaultdict(set)
    for i, scope in enumerate(scopes):
        for name in scope:
            holders[name].add(i)
    left = set(range(len(scopes)))
    ears = {}
    waiting = sorted(left)
    while waiting:
        i = waiting.pop()
        if i not in left:
            continue
        shared = {name for name in scopes[i] if len(holders[name]) > 1}
        near = min((holders[name] for name in sorted(shared)), key=len, default=left)
        other = next((j for j in near if j != i and shared <= scopes[j]), None)
        if other is not None:
            ears[i] = other, shared
            left.remove(i)
            for name in scopes[i]:
                holders[name].remove(i)
            waiting.append(other)
    return ears, sorted(left)


def _refuse_disagreement(
    runner: Runner, pairs: Sequence[tuple[Node, Node]], tolerance: float
) -> None:
    overlaps = [(a, b, names) for a, b in pairs if (names := [n for n in a.vars if n in b.vars])]
    gaps = [
        algebra.differences(algebra.project(a, names), algebra.project(b, names), tolerance, 0)
        for a, b, names in overlaps
    ]
    for (a, b, names), gap in zip(overlaps, runner.numbers(gaps), strict=True):
        if gap:
            raise UndefinedError(
                f"The tables on {listed(a.vars)} and on {listed(b.vars)} contradict each other: "
                f"they give different shares of {listed(names)}. Rake one to the other's margin "
                "first, or raise tolerance=."
            )


def _iterate(runner: Runner, targets: Sequence[Node], tolerance: float, rounds: int) -> list[Node]:
    """Iterative proportional fitting, on the factors rather than on their product."""
    factors = list(targets)
    if len(targets) < 2:
        return factors
    about = "; ".join(", ".join(target.vars) for target in targets)
    contradiction = UndefinedError(
        f"The tables on ({about}) contradict each other: no joint has them all."
    )

    def ratio(target: Node) -> Node:
        return intern(Combine((target, contract(factors, target.vars)), "/"))

    before = float("inf")
    for done in range(rounds):
        try:
            for i, target in enumerate(targets):
                (factors[i],) = runner.computed([algebra.product(factors[i], ratio(target))])
            if done % _CHECKED_EVERY and done < rounds - 1:
                continue
            # Both sides sum to 1, so no cell is far below its target unless another is above.
            gap = max(runner.numbers([algebra.total(ratio(t), "max") for t in targets])) - 1
        except UndefinedError:  # a table has mass where the others allow none
            raise contradiction from None
        if gap <= tolerance:
            return factors
        if abs(before - gap) <= gap * 1e-6:
            raise contradiction
        before = gap
    raise UndefinedError(
        f"Fitting the tables on ({about}) is still off by {gap:.2g} after {rounds} rounds. They "
        "contradict each other, or nearly do. Raise max_rounds= or tolerance=."
    )
