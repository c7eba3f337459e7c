"""Evidence in the forms that users give it, and the factors that an answer needs."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from duckpot import algebra
from duckpot.engines.runner import Runner
from duckpot.errors import InputError
from duckpot.models.conditional import Conditional
from duckpot.nodes import Contract, Node, intern
from duckpot.pot import Pot

Evidence = Mapping[str, Any] | Pot | Sequence[Mapping[str, Any] | Pot] | None


def split_evidence(evidence: Evidence) -> tuple[dict[str, Any], list[Pot]]:
    """The values, sets and ranges by variable, and the likelihoods."""
    values: dict[str, Any] = {}
    likelihoods: list[Pot] = []
    parts = evidence if isinstance(evidence, list | tuple) else [evidence]
    for part in parts:
        if isinstance(part, Pot):
            likelihoods.append(part)
        elif isinstance(part, Mapping):
            for name, value in part.items():
                if isinstance(value, Pot) and name in value.vars:
                    likelihoods.append(value)
                elif isinstance(value, Pot | Mapping):
                    raise InputError(f"A likelihood for {name!r} must be a Pot on that variable.")
                elif name in values:
                    raise InputError(f"The evidence names {name!r} twice.")
                else:
                    listed = algebra.is_many(value) and isinstance(value, Iterable)
                    values[name] = tuple(value) if listed else value
        elif part is not None:
            raise InputError(
                f"Evidence is a dict, a likelihood Pot or a list of those, not {part!r:.100}."
            )
    return values, likelihoods


def contract(
    factors: Sequence[Node], keep: Iterable[str], op: Literal["sum", "max"] = "sum"
) -> Node:
    """The product of the factors, reduced to `keep`."""
    return intern(Contract(tuple(factors) or (algebra.constant(1),), tuple(keep), op))


def components(scopes: Sequence[Iterable[str]], cut: Collection[str] = ()) -> list[list[int]]:
    """The positions of the scopes, in groups that are linked by variables outside `cut`."""
    holders = defaultdict(list)
    for i, scope in enumerate(scopes):
        for name in scope:
            if name not in cut:
                holders[name].append(i)
    groups, placed = [], set()
    for start in range(len(scopes)):
        if start not in placed:
            group = [start]
            placed.add(start)
            for i in group:
                for j in (j for name in scopes[i] for j in holders.pop(name, ())):
                    if j not in placed:
                        placed.add(j)
                        group.append(j)
            groups.append(sorted(group))
    return groups


@dataclass
class Question:
    """The factors that matter to an answer, and the evidence on them."""

    runner: Runner
    factors: list[Node]
    values: dict[str, Any]  # a level, several levels or a range, by variable
    impossible: str  # the message for evidence that leaves no mass
    tables: list[Conditional] = field(default_factory=list)  # a network's, which the answer uses

    @property
    def fixed(self) -> set[str]:
        """The variables that have one level."""
        return {name for name, value in self.values.items() if not algebra.is_many(value)}

    def reduced(self, names: Iterable[str]) -> Node:
        """The product under the evidence, summed to these variables."""
        joint = algebra.product(*self.factors)
        conditions = algebra.conditions(joint, self.values)
        return algebra.project(algebra.keep_rows(joint, conditions), names)

    def sliced(self, keep: Collection[str] = ()) -> list[Node]:
        """The factors under the evidence, without the fixed variables other than `keep`."""
        values = self.values | {name: [self.values[name]] for name in self.fixed.intersection(keep)}
        return [sliced(factor, values) for factor in self.factors]


def sliced(node: Node, values: Mapping[str, Any]) -> Node:
    """The node under the evidence on its own variables."""
    own = {name: values[name] for name in node.vars if name in values}
    return algebra.get_slice(node, own) if own else node
