"""The `Model` facade: a product of potentials that is never built in full."""

from __future__ import annotations

import math
from collections.abc import Collection, Iterable, Mapping
from typing import Any, Literal

from duckpot import algebra
from duckpot.arguments import Names, as_names, seeded, whole_number
from duckpot.engines.files import PathLike
from duckpot.errors import InputError, UndefinedError
from duckpot.models import cells, drawing, junction, maxent, sampling, scoring
from duckpot.models.conditional import Conditional
from duckpot.models.question import Evidence, Question, split_evidence
from duckpot.models.unseen import refuse_unseen
from duckpot.nodes import Node, joined
from duckpot.pot import Pot, collect, engine_for, runner_for
from duckpot.terms import OneOf
from duckpot.variables import require, schema


def as_pots(pots: Iterable[Pot], what: str) -> list[Pot]:
    """The argument as a list of at least one Pot."""
    many = isinstance(pots, Iterable) and not isinstance(pots, Pot | Mapping)
    found = list(pots) if many else []
    if not found or not all(isinstance(pot, Pot) for pot in found):
        raise InputError(f"{what} takes a list of at least one Pot.")
    return found


class Model:
    """The normalised product of potentials on overlapping variables, which may be lazy.

    Evidence is a dict of levels, sets of levels and `between` ranges; a likelihood Pot; or a list
    of those. Evidence that leaves no mass raises `UndefinedError`.

    >>> ab = Pot({"A": [0, 0, 1], "B": [0, 1, 1], "pval": [1, 1, 2]})
    >>> bc = Pot({"B": [0, 1, 1], "C": [0, 0, 1], "pval": [4, 1, 3]})
    >>> Model([ab, bc]).query("A", {"C": 1})
    A      pval
    0  0.333333
    1  0.666667
    """

    def __init__(self, pots: Iterable[Pot]) -> None:
        self._pots = as_pots(pots, "Model()")
        self._vars = schema(joined([pot._node for pot in self._pots]).values())
        runner_for(self._pots)

    @staticmethod
    def from_marginals(
        pots: Iterable[Pot], tolerance: float = 1e-9, max_rounds: int = 500
    ) -> Model:
        """The joint of most entropy that has these tables, each normalised, as its marginals.

        It has a closed form unless the tables' overlaps form a cycle, which is fitted iteratively.
        Tables that contradict each other by more than the relative `tolerance` are an error.
        """
        tables = as_pots(pots, "from_marginals()")
        runner = engine_for(tables)
        factors = maxent.fit(runner, [pot._node for pot in tables], tolerance, max_rounds)
        return Model([Pot._of(factor, runner) for factor in factors])

    @property
    def vars(self) -> list[str]:
        """The names of the variables."""
        return list(self._vars)

    @property
    def pots(self) -> list[Pot]:
        """The factors."""
        return list(self._pots)

    def __repr__(self) -> str:
        return f"<{type(self).__name__}: {len(self._vars)} variables, {len(self.pots)} tables>"

    def query(
        self, vars: Names, evidence: Evidence = None, do: Mapping[str, Any] | None = None
    ) -> Pot:
        """P(vars | evidence), exactly. In a `BayesNet`, `do` sets variables by intervention.

        Over tables in memory it is computed at once, and over files when an output asks for it.
        """
        names = self._known(vars)
        question = self._ask(names, evidence, do)
        node = algebra.normalize(question.reduced(names), (), question.impossible)
        pot = Pot._of(node, question.runner)
        if node.portable:
            pot._table()
        return pot

    def marginals(
        self, evidence: Evidence = None, do: Mapping[str, Any] | None = None
    ) -> dict[str, Pot]:
        """P(variable | evidence) for each variable that is not fixed to one level."""
        done = do if isinstance(do, Mapping) else {}
        names = [name for name in self._free(evidence) if name not in done]
        question = self._ask(names, evidence, do)
        nodes = junction.marginals(question.runner, question.sliced(), question.impossible)
        return collect({name: Pot._of(nodes[name], question.runner) for name in names})

    def map(self, vars: Names = None, evidence: Evidence = None) -> dict[str, Any]:
        """The most probable levels of `vars` together, with the other variables summed out.

        By default `vars` are all those that the evidence does not fix to one level.
        """
        names = self._free(evidence) if vars is None else self._known(vars)
        question = self._ask(names, evidence)
        chosen = set(names)
        decided = chosen | question.fixed
        for table in question.tables:
            if not table.complete and decided.issuperset(table.parents):
                chosen.update(table.completion.helpers)
        factors = question.sliced(keep=names)
        best = junction.best_assignment(question.runner, factors, chosen, question.impossible)
        return {name: best[name] for name in names}

    def log_evidence(self, evidence: Evidence) -> float:
        """The natural logarithm of P(evidence); minus infinity if it is impossible."""
        question = self._question(None, *self._evidence(evidence), {})
        refuse_unseen(question)
        return Pot._of(question.reduced([]), question.runner).log_total() - self._log_total()

    def sample(self, n: int, seed: int | None = None, evidence: Evidence = None) -> Pot:
        """The counts of `n` independent draws of all the variables. A seed repeats them."""
        n, random = whole_number(n, "n"), seeded(seed)
        runner = engine_for(self._pots)
        runner.check_cells(n, "The sample")
        if not self._vars:
            return Pot(n)
        return Pot._of(sampling.draw(self._sources(evidence), self.vars, n, random), runner)

    def predict(
        self, data: Any, target: Names, unseen: Literal["error", "ignore"] = "error"
    ) -> Pot:
        """P(target | record) for each distinct record, as a Pot on data's variables and `target`.

        Variables that the model lacks are carried along, and a column `target` is left out. A
        missing value is summed out unless the model has it as a level. A value that is no level
        is an error, or with `unseen="ignore"` is summed out too. The records are read at once.
        """
        if unseen not in ("error", "ignore"):
            raise InputError(f"unseen= is 'error' or 'ignore', not {unseen!r}.")
        return scoring.predict(self, Pot(data), self._known(target), unseen == "ignore")

    def save(self, path: PathLike) -> None:
        """Write one Parquet file for `load_model`. A failure leaves an earlier file whole."""
        from duckpot.models.storage import save

        save(self, path)

    def plot(self, ax: Any = None) -> Any:
        """Draw the variables, joined through a square for each table. Returns matplotlib axes."""
        return drawing.draw_factors([pot.vars for pot in self._pots], ax)

    def _known(self, names: Names) -> list[str]:
        found = as_names(names)
        require(found, self._vars)
        return list(schema(self._vars[name] for name in found))

    def _evidence(self, evidence: Evidence) -> tuple[dict[str, Any], list[Pot]]:
        values, likelihoods = split_evidence(evidence)
        require([*values, *(name for pot in likelihoods for name in pot.vars)], self._vars)
        return values, likelihoods

    def _free(self, evidence: Evidence) -> list[str]:
        values, _ = split_evidence(evidence)
        return [n for n in self._vars if n not in values or algebra.is_many(values[n])]

    def _ask(
        self, names: Collection[str], evidence: Evidence, do: Mapping[str, Any] | None = None
    ) -> Question:
        if do is not None and not isinstance(do, Mapping):
            raise InputError(f"do= takes a dict from variables to levels, not {do!r:.100}.")
        require(do or (), self._vars)
        question = self._question(names, *self._evidence(evidence), do or {})
        refuse_unseen(question)
        return question

    def _question(
        self,
        names: Collection[str] | None,
        values: dict[str, Any],
        likelihoods: list[Pot],
        do: Mapping[str, Any],
    ) -> Question:
        """What an answer on `names` needs; with None, what the mass of the evidence needs."""
        if do:
            raise InputError("do= needs a BayesNet: a Model's tables do not say what causes what.")
        pots = [*self._pots, *likelihoods]
        runner = engine_for(pots)
        return Question(
            runner, [pot._node for pot in pots], values, impossible(values, likelihoods)
        )

    def _for_records(
        self, targets: Collection[str], observed: Collection[str], fixed: Collection[str]
    ) -> tuple[list[Conditional], list[Node]]:
        """The tables and factors for scoring records, which all have a level of those `fixed`."""
        return [], [pot._node for pot in self._pots]

    def _log_total(self) -> float:
        question = self._question(None, {}, [], {})
        total = Pot._of(question.reduced([]), question.runner).log_total()
        if total == -math.inf:
            raise UndefinedError(question.impossible)
        return total

    def _domains(self, names: Collection[str]) -> Mapping[str, cells.Domain]:
        nodes = [algebra.project(p._node, [n]) for p in self._pots for n in p.vars if n in names]
        runner = engine_for(self._pots)
        return cells.domains_of(cells.encode(cells.in_memory(runner, nodes)))

    def _sources(self, evidence: Evidence) -> list[sampling.Source]:
        question = self._ask(self.vars, evidence)
        factors = question.sliced(keep=self._vars)
        nodes = junction.conditionals(question.runner, factors, question.impossible)
        return [
            sampling.Source(each) for each in cells.encode(cells.in_memory(question.runner, nodes))
        ]


def impossible(values: Mapping[str, Any], likelihoods: Collection[Pot]) -> str:
    """The message for this evidence if it leaves no mass."""
    parts = [
        f"{name} between {value.low!r} and {value.high!r}"
        if isinstance(value, algebra.Between)
        else str(OneOf(name, value if algebra.is_many(value) else (value,)))
        for name, value in values.items()
    ]
    parts += [f"a likelihood above zero on {', '.join(pot.vars)}" for pot in likelihoods]
    if len(parts) > 20:
        parts[20:] = [f"{len(parts) - 20} more"]
    return algebra.impossible(parts) if parts else "The model has no mass: its product is zero."
