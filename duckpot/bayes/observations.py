"""Count Pots of observations, reduced to the few sums that a likelihood depends on."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from duckpot import algebra, groups
from duckpot.arguments import Names
from duckpot.errors import InputError
from duckpot.nodes import Combine, Node, intern, scan
from duckpot.pot import Pot
from duckpot.sqltext import fail, literal, quote
from duckpot.tables import listed_table
from duckpot.terms import Formula, OneOf, Term

Event = Mapping[str, Any] | str | None


class Sums(NamedTuple):
    """1 for each group, with its sums as further variables."""

    node: Node
    names: list[str]


class Observations:
    """A count Pot and its groups. New columns keep clear of the names in `taken`."""

    def __init__(self, data: Pot, by: Names, taken: Sequence[str]) -> None:
        self.pot = Pot(data)
        groups.require_counts(self.pot._node)
        self.by = self.pot._known(by)
        self.taken = [*taken, *self.pot.vars]

    def variable(self, var: str | None) -> str:
        """The observed variable, which can go unnamed if it is the only one."""
        name = self.pot._one(var, self.by)
        groups.apart(var=[name], by=self.by)
        return name

    def counts(self, names: Sequence[str]) -> Node:
        """The counts of these variables in each group."""
        return self._never_empty(algebra.project(self.pot._node, [*self.by, *names]))

    def _never_empty(self, node: Node) -> Node:
        """Without groups, even no observations have sums: they leave the prior as it is."""
        if self.by:
            return node
        zero = scan(listed_table("0", {name: [None] for name in node.vars}, 0))
        return intern(Combine((node, zero), "+"))

    def sums(self, node: Node, terms: Mapping[str, str], numeric: Sequence[str] = ()) -> Sums:
        """Aggregates of `node` for each group."""
        names = groups.spare([*self.taken, *node.vars], *terms)
        columns = {
            name: Formula(f"COALESCE(CAST({sql} AS DOUBLE), 0)", numeric=tuple(numeric))
            for name, sql in zip(names, terms.values(), strict=True)
        }
        return Sums(groups.aggregate(node, self.by, columns, algebra.ONE), names)

    def trials(self, event: Event) -> Sums:
        """The successes and the failures. An event is evidence, or a variable that is 1 or 0."""
        if isinstance(event, Mapping):
            tests = groups.event(self.pot._node, event, "event")
            node, (success,) = groups.flagged(self.pot._node, self.by, tests)
            node, failure = self._never_empty(node), f"NOT COALESCE({success}, FALSE)"
        else:
            name = self.variable(event)
            node, x = self.counts([name]), groups.if_present(name)
            message = "{} has the level {}, which is not 0 or 1. Say what counts, as in {}."
            example = literal(f"event={{{name!r}: ...}}")
            error = fail(InputError, message, literal(repr(name)), quote(name), example)
            value = f"CASE WHEN pval = 0 THEN 0 ELSE TRY_CAST({x} AS DOUBLE) END"
            success = f"CASE {value} WHEN 1 THEN TRUE WHEN 0 THEN FALSE ELSE {error} END"
            failure = f"NOT {success}"
        outcomes = {"successes": success, "failures": failure}
        return self.sums(node, {title: groups.mass_if(test) for title, test in outcomes.items()})

    def tallies(self, name: str, levels: Sequence[Any]) -> Sums:
        """The count of each of the levels. Any other level is an error."""
        counts = self.counts([name])
        flags = groups.spare(counts.vars, *(f"is_{i}" for i in range(len(levels))))
        tests: dict[str, Term] = {
            flag: OneOf(name, (level,)) for flag, level in zip(flags, levels, strict=True)
        }
        message = "{} has the level {}, for which no probability is given."
        error = fail(InputError, message, literal(repr(name)), quote(name))
        sums = {f"count_{i}": groups.mass_if(flag) for i, flag in enumerate(flags)}
        sums["count_0"] += (
            f" + sum(CASE WHEN pval = 0 OR {' OR '.join(flags)} THEN 0 ELSE {error} END)"
        )
        return self.sums(groups.rows(counts, counts.vars, tests), sums)
