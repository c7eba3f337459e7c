"""`BayesNet`: a model with one conditional table for each variable."""

from __future__ import annotations

import graphlib
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from duckpot import algebra
from duckpot.engines.files import PathLike
from duckpot.errors import InputError, UndefinedError, listed
from duckpot.models import cells, drawing, sampling
from duckpot.models.cells import Cells, Domain
from duckpot.models.conditional import Absent, Conditional, table_error
from duckpot.models.fitting import Fitted
from duckpot.models.model import Model, impossible
from duckpot.models.question import Evidence, Question, components, contract
from duckpot.nodes import Node
from duckpot.pot import Pot, engine_for
from duckpot.variables import plain, require, schema


class BayesNet(Model):
    """A Bayesian network, from `{child: P(child | parents)}`. The tables are read at once.

    A child's parents are the other variables of its Pot. Each setting of them must sum to 1, up
    to rounding. A setting with no row is refused unless `absent` says what it means, for all the
    tables or as a dict by child: "uniform" over the child's levels, or "error" for any result
    that depends on it.

    >>> rain = Pot({"rain": [True, False], "pval": [0.2, 0.8]})
    >>> wet = Pot({"rain": [True, False, False], "wet": [1, 1, 0], "pval": [1, 0.25, 0.75]})
    >>> BayesNet({"rain": rain, "wet": wet}).query("rain", {"wet": 1}).to_dict()
    {(False,): 0.5, (True,): 0.5}
    """

    _fitted: Fitted | None = None  # the counts that the tables came from

    def __init__(
        self, cpts: Mapping[str, Pot], absent: Absent | Mapping[str, Absent] | None = None
    ) -> None:
        pots = list(cpts.values()) if isinstance(cpts, Mapping) else []
        if not pots or not all(isinstance(pot, Pot) for pot in pots):
            raise InputError("BayesNet() takes a dict from each variable to its table, a Pot.")
        runner = engine_for(pots)
        tables = cells.encode(cells.in_memory(runner, [pot._node for pot in pots]))
        self._build(dict(zip(cpts, tables, strict=True)), absent)

    @classmethod
    def _of(
        cls, tables: Mapping[str, Cells], absent: Absent | Mapping[str, Absent] | None = None
    ) -> BayesNet:
        """The network of tables that share their domains."""
        net = object.__new__(cls)
        net._build(tables, absent)
        return net

    @classmethod
    def _from_counts(cls, fitted: Fitted, source: Pot) -> BayesNet:
        """The network of these counts, within the size limit of their source's engine."""
        net = cls._of(*fitted.tables(source._engine))
        net._fitted = fitted
        return net

    def _build(
        self, tables: Mapping[str, Cells], absent: Absent | Mapping[str, Absent] | None
    ) -> None:
        self._order = _parents_first({child: table.names for child, table in tables.items()})
        self._levels = cells.domains_of(tables.values())
        self._vars = schema(self._levels[child].var for child in tables)
        meanings = absent if isinstance(absent, Mapping) else dict.fromkeys(tables, absent)
        require(meanings, self._vars)
        if odd := [each for each in meanings.values() if each not in (None, "error", "uniform")]:
            raise InputError(f"absent= is 'error' or 'uniform', not {odd[0]!r}.")
        prefix = "#" * (1 + max(len(name) - len(name.lstrip("#")) for name in tables))
        self._tables = {
            child: Conditional.checked(child, table, meanings.get(child), prefix + child)
            for child, table in tables.items()
        }

    @cached_property
    def _pots(self) -> list[Pot]:  # type: ignore[override]
        return [self.cpt(child, stored=True) for child in self._tables]

    @property
    def pots(self) -> list[Pot]:
        """The table of each variable."""
        return [self.cpt(child) for child in self._tables]

    @property
    def edges(self) -> list[tuple[str, str]]:
        """The pairs (parent, child)."""
        return [(parent, child) for child, t in self._tables.items() for parent in t.parents]

    @property
    def absent(self) -> dict[str, Absent]:
        """What a setting of parents with no row means, for each table that was told."""
        return {child: t.absent for child, t in self._tables.items() if t.absent}

    def parents(self, name: str) -> list[str]:
        """The parents of a variable."""
        require([name], self._vars)
        return list(self._tables[name].parents)

    def cpt(self, name: str, stored: bool = False) -> Pot:
        """P(name | parents), with the parents first.

        Settings that are uniform for want of a row are filled in lazily, unless `stored` is set.
        """
        require([name], self._vars)
        table = self._tables[name]
        if stored or table.complete or table.partial:
            return Pot._of(table.cells.node())
        return Pot._of(contract(table.factors, table.cells.names))

    def update(self, more_counts: Pot) -> BayesNet:
        """A new network with the same edges and prior, as if fitted on both batches of counts."""
        if self._fitted is None:
            raise InputError(
                "This network has probabilities but no counts to add to. update() needs one "
                "from dp.learn, which save() keeps and BIF does not."
            )
        return self._from_counts(self._fitted.plus(more_counts), more_counts)

    def to_bif(self, path: PathLike) -> None:
        """Write the network as BIF, compressed if the name ends in `.gz`. Labels become text."""
        from duckpot.models.bif_writer import write_bif

        write_bif(list(self._tables.values()), path)

    def plot(self, ax: Any = None) -> Any:
        """Draw the graph, with parents above their children. Returns matplotlib axes."""
        return drawing.draw_network({n: self._tables[n].parents for n in self._order}, ax)

    def __repr__(self) -> str:
        return f"<BayesNet: {len(self._vars)} variables, {len(self.edges)} edges>"

    def _ancestors(self, names: Iterable[str], cut: Collection[str] = ()) -> list[str]:
        """The names and their ancestors, parents first. Those in `cut` have no parents."""
        found = set(names)
        for name in reversed(self._order):
            if name in found and name not in cut:
                found.update(self._tables[name].parents)
        return [name for name in self._order if name in found]

    def _question(
        self,
        names: Collection[str] | None,
        values: dict[str, Any],
        likelihoods: list[Pot],
        do: Mapping[str, Any],
    ) -> Question:
        """Only ancestors matter, as every other table sums to 1."""
        runner = engine_for(likelihoods)
        question = Question(runner, [], dict(values), impossible(values, likelihoods))
        seen = {} if names is None else self._check_levels(values, "The evidence is impossible")
        others = [pot._node for pot in likelihoods]
        observed = [*values, *(name for node in others for name in node.vars)]
        relevant = self._ancestors([*(names or ()), *observed], do)
        for name, level in self._check_levels(do, "Cannot intervene").items():
            if name in relevant:
                others.append(Cells((self._levels[name],), np.array([[level]]), np.ones(1)).node())
                question.values.setdefault(name, do[name])
        if many := [name for name, value in do.items() if algebra.is_many(value)]:
            raise InputError(f"do= sets {many[0]!r} to one level, not to {do[many[0]]!r}.")
        tables = [self._tables[name] for name in relevant if name not in do]
        fixed = question.fixed
        shown = {*(names or ()), *(values.keys() - fixed)}
        question.tables, question.factors = _pruned(tables, others, names, fixed, seen, shown)
        needed = {name for factor in question.factors for name in factor.vars}
        question.values = {n: value for n, value in question.values.items() if n in needed}
        return question

    def _for_records(
        self, targets: Collection[str], observed: Collection[str], fixed: Collection[str]
    ) -> tuple[list[Conditional], list[Node]]:
        tables = [self._tables[name] for name in self._ancestors([*targets, *observed])]
        return _pruned(tables, [], targets, fixed, dict.fromkeys(observed), ())

    def _check_levels(self, values: Mapping[str, Any], failure: str) -> dict[str, int]:
        """The position of each value that is one label. Raises for a label that is no level."""
        positions = {}
        for name, value in values.items():
            if isinstance(value, list | tuple | set | frozenset):
                for label in value:
                    self._position(name, label, failure)
            elif not algebra.is_many(value):
                positions[name] = self._position(name, value, failure)
        return positions

    def _position(self, name: str, label: Any, failure: str) -> int:
        domain = self._levels[name]
        if (position := domain.find(plain(label))) is None:
            raise UndefinedError(
                f"{failure}: {label!r} is not a level of {name!r}. "
                f"Its levels are: {listed(domain.labels)}."
            )
        return position

    def _log_total(self) -> float:
        return 0.0

    def _domains(self, names: Collection[str]) -> Mapping[str, Domain]:
        return self._levels

    def _sources(self, evidence: Evidence) -> list[sampling.Source]:
        if any(self._evidence(evidence)):
            return super()._sources(evidence)
        return [sampling.Source(self._tables[n].cells, self._tables[n]) for n in self._order]


def _pruned(
    tables: Sequence[Conditional],
    others: Sequence[Node],
    names: Collection[str] | None,
    fixed: Collection[str],
    seen: Mapping[str, int | None],
    shown: Collection[str],
) -> tuple[list[Conditional], list[Node]]:
    """The tables that an answer on `names` depends on, and the factors to multiply for it.

    What the `fixed` variables cut off is a constant. Of that, only the tables of the variables
    `shown` are kept, and those that could make it 0 at the levels `seen` (None for any).
    """
    scopes = [*(table.cells.names for table in tables), *(list(node.vars) for node in others)]
    asked = set()
    for group in components(scopes, fixed):
        free = {name for i in group for name in scopes[i] if name not in fixed}
        if names is None or not free.isdisjoint(names):
            asked.update(group)
    kept, needed = [], {name for node in others for name in node.vars}
    for i, table in reversed(list(enumerate(tables))):
        child = table.child
        limits = (child in seen or child in needed) and not table.allows(seen.get(child))
        if i in asked or child in shown or limits:
            kept += table.factors
            needed.update(table.cells.names)
    return [table for i, table in enumerate(tables) if i in asked], [*reversed(kept), *others]


def _parents_first(scopes: Mapping[str, Sequence[str]]) -> list[str]:
    """The children, each after its parents. Raises unless the scopes form a network."""
    for child, names in scopes.items():
        if child not in names:
            message = f"The table of {child!r} lacks that variable. It has: {listed(names)}."
            raise table_error(child, message)
        if orphans := [name for name in names if name not in scopes]:
            raise table_error(child, f"{orphans[0]!r}, a parent of {child!r}, has no table.")
    parents = {child: [n for n in names if n != child] for child, names in scopes.items()}
    try:
        return list(graphlib.TopologicalSorter(parents).static_order())
    except graphlib.CycleError as error:
        cycle = error.args[1]
        path = " -> ".join(map(repr, cycle))
        raise table_error(cycle[0], f"The network has a cycle: {path}.") from None
