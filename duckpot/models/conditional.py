"""One variable's table in a Bayesian network: its checks, and what its absent rows mean."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np

from duckpot.errors import InputError, TooLargeError, UndefinedError
from duckpot.models.cells import (
    Cells,
    Codes,
    Domain,
    combinations,
    first_absent,
    row_keys,
    setting,
    size,
)
from duckpot.nodes import Node

Absent = Literal["error", "uniform"]

_FILLED_IN = 20_000  # cells up to which a table's absent rows are simply written out
_MOST_TRANSITIONS = 100_000_000


class TableError(InputError):
    """A fault in the table of one variable."""

    variable = ""


def table_error(variable: str, message: str) -> TableError:
    """The error, marked with its variable so that a file reader can add the line."""
    error = TableError(message)
    error.variable = variable
    return error


class Completion(NamedTuple):
    """A table with the uniform distribution in its absent rows, as factors."""

    factors: list[Node]
    helpers: list[str]  # their own variables, each a function of the parents
    marker: Node  # ones, where `flag` says whether the parents' setting is absent
    flag: str


@dataclass(eq=False)
class Conditional:
    """P(child | parents). The child is the last variable of `cells`."""

    cells: Cells
    absent: Absent | None  # as the user gave it
    settings: Codes  # the stored settings of the parents, sorted
    helper: str  # a prefix that no variable of the network has

    @staticmethod
    def checked(child: str, cells: Cells, absent: Absent | None, helper: str) -> Conditional:
        """The table, with rows that are off by rounding rescaled. Raises for any other fault."""
        order = sorted(range(len(cells.names)), key=lambda i: cells.names[i] == child)
        domains, codes = tuple(cells.domains[i] for i in order), cells.codes[order]
        pvals = np.nan_to_num(np.exp(cells.pvals)) if cells.log else cells.pvals.astype(float)
        if not len(pvals):
            raise table_error(child, f"The table of {child!r} is empty.")
        keys = row_keys(domains[:-1], codes[:-1])
        _, first, group = np.unique(keys, return_index=True, return_inverse=True)
        totals = np.bincount(group, pvals)
        off = np.abs(totals - 1)
        if off.max() > 1e-12:
            wrong = (off + 1e-9 >= _rounding(pvals, group)) & ((totals > 0) | (absent is None))
            if wrong.any():
                at = wrong.argmax()
                where = setting(domains[:-1], codes[:-1, first[at]])
                raise table_error(
                    child,
                    f"The table of {child!r} sums to {totals[at]:.6g}, not 1"
                    + (f", where {where}" if where else "")
                    + ".",
                )
            stored = totals[group] > 0
            first, pvals = first[totals > 0], pvals[stored] / totals[group][stored]
            table = Conditional(
                Cells(domains, codes[:, stored], pvals), absent, codes[:-1, first], helper
            )
        else:
            table = Conditional(Cells(domains, codes, pvals), absent, codes[:-1, first], helper)
        if absent is None and not table.complete:
            raise table_error(
                child,
                f"The table of {child!r} has no row for {table.first_absent()}. Add one, or say "
                "what absent rows mean with absent='uniform' or absent='error'.",
            )
        return table

    @cached_property
    def child(self) -> str:
        """The variable whose distribution this is."""
        return self.cells.names[-1]

    @cached_property
    def parents(self) -> list[str]:
        """The variables that it is conditioned on."""
        return self.cells.names[:-1]

    @cached_property
    def complete(self) -> bool:
        """Whether every setting of the parents is stored."""
        return bool(self.settings.shape[1] == size(self.cells.domains[:-1]))

    @cached_property
    def partial(self) -> bool:
        """Whether some settings of the parents have no distribution at all."""
        return self.absent == "error" and not self.complete

    def allows(self, level: int | None) -> bool:
        """Whether every setting of the parents allows the child this level, or with None all."""
        return bool(self._allowed.all() if level is None else self._allowed[level])

    @cached_property
    def _allowed(self) -> Codes:
        counts = np.bincount(self.cells.codes[-1], self.cells.pvals > 0, self._levels)
        return np.asarray(counts == self.settings.shape[1])

    @property
    def _levels(self) -> int:
        return len(self.cells.domains[-1])

    @cached_property
    def factors(self) -> list[Node]:
        """The table for inference: without its zeros, and with uniform absent rows."""
        if not self.complete:
            return self.completion.factors
        return [self.cells.take(self.cells.pvals > 0).node()]

    def first_absent(self) -> str:
        """The first setting of the parents that is not stored, for a message."""
        return first_absent(self.cells.domains[:-1], self.settings)

    def undefined(self, codes: Codes) -> UndefinedError:
        """The error for a result that needs the row of this absent setting."""
        return UndefinedError(
            f"The result depends on the distribution of {self.child!r} where "
            f"{setting(self.cells.domains[:-1], codes)}, a setting that was never seen. "
            "Fit with a prior above 0, or rule it out with evidence."
        )

    def filled_in(self) -> Cells:
        """Every cell, with zeros, and with the uniform distribution in the absent rows."""
        domains = self.cells.domains
        rows = np.full((size(domains[:-1]), self._levels), 1 / self._levels)
        rows[row_keys(domains[:-1], self.settings)] = 0
        rows.reshape(-1)[row_keys(domains, self.cells.codes)] = self.cells.pvals
        return Cells.dense(domains, rows)

    @cached_property
    def completion(self) -> Completion:
        """The absent rows written out if they are few, and otherwise recognised by a trie."""
        flag = Domain.of(f"{self.helper} absent", [False, True])
        *parents, child = self.cells.domains
        steps: list[Cells] = []
        if size(self.cells.domains) <= max(_FILLED_IN, 4 * len(self.cells.pvals)):
            table = self.filled_in()
            keys, is_absent = tuple(parents), np.ones(size(parents), np.int32)
            is_absent[row_keys(parents, self.settings)] = 0
        else:
            steps, states = self._trie()
            last = steps[-1].domains[-1]
            keys, is_absent = (last,), (np.arange(len(last)) == len(last) - 1).astype(np.int32)
            uniform = np.stack([np.full(len(child), len(last) - 1), np.arange(len(child))])
            codes = np.hstack([np.stack([states, self.cells.codes[-1]]), uniform])
            pvals = np.concatenate([self.cells.pvals, np.full(len(child), 1 / len(child))])
            table = Cells((last, child), codes, pvals)
        marks = np.vstack([combinations(keys), is_absent])
        return Completion(
            [each.node() for each in (*steps, table.take(table.pvals > 0))],
            [step.names[-1] for step in steps],
            Cells((*keys, flag), marks, np.ones(len(is_absent))).node(),
            flag.var.name,
        )

    def _trie(self) -> tuple[list[Cells], Codes]:
        """Tables that read the parents one by one, and each cell's state after the last.

        A state numbers a stored prefix of the parents' levels, and the last state stands for all
        the others. So the tables grow with the stored settings, not with the possible ones.
        """
        *parents, _ = self.cells.domains
        steps: list[Cells] = []
        before: list[Domain] = []
        states = np.zeros(len(self.cells.pvals), np.int64)
        for i in sorted(range(len(parents)), key=lambda i: -len(parents[i])):
            read = [*before, parents[i]]
            if size(read) > _MOST_TRANSITIONS:
                raise TooLargeError(
                    f"The absent rows of the table of {self.child!r} need about "
                    f"{size(read):.3g} cells. Give it fewer parents, or parents with fewer levels."
                )
            keys = states * len(parents[i]) + self.cells.codes[i]
            stored, states = np.unique(keys, return_inverse=True)
            after = Domain.of(f"{self.helper} {len(steps)}", range(len(stored) + 1))
            moves = np.full(size(read), len(stored), np.int32)
            moves[stored] = np.arange(len(stored))
            codes = np.vstack([combinations(read), moves])
            steps.append(Cells((*read, after), codes, np.ones(len(moves))))
            before = [after]
        return steps, states


def _rounding(pvals: Codes, group: Codes) -> Codes:
    """How far from 1 each row can be if it was rounded to two decimals, or else to more."""
    longer = np.bincount(group, np.abs(pvals - pvals.round(2)) > 1e-9) > 0
    terms = np.bincount(group)
    slack: Codes = np.minimum(terms * np.where(longer, 5e-4, 5e-3), np.where(longer, 0.01, 0.025))
    return slack
