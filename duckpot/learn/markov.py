"""A Markov chain from a log of events."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from duckpot import algebra
from duckpot.arguments import Names, as_names, whole_number
from duckpot.errors import NO_COUNTS, InputError, UndefinedError, listed
from duckpot.learn import arguments
from duckpot.learn.columns import counted, keep_cells, ones
from duckpot.nodes import Map, Weight, intern
from duckpot.pot import Pot, collect
from duckpot.sqltext import fail, fresh, literal, over, position, quote
from duckpot.terms import Formula, Ref

_MOST_STEPS = 32  # that are taken one by one, however few the states


@dataclass(frozen=True, eq=False)
class MarkovChain:
    """`initial` is P(first state), and `transition` is P(next state | state), the state first."""

    initial: Pot
    transition: Pot

    def ahead(self, n: int, start: Any = ...) -> Pot:
        """The distribution of the state after `n` steps.

        `start` is one state, or a Pot of weights on the states. By default it is `initial`.
        """
        state, following = self.transition.vars
        now, step, steps = self._start(start), self.transition, whole_number(n, "n")

        def advance(pot: Pot, by: Pot) -> Pot:
            return (pot * by)[following].rename({following: state})

        # Squaring halves the steps, but fills in the table, so it pays only for many of them.
        one_by_one = _MOST_STEPS if steps <= _MOST_STEPS else max(_MOST_STEPS, step[state].n)
        while steps > one_by_one:
            now, steps = advance(now, step) if steps % 2 else now, steps // 2
            via = fresh("via", step.vars)
            twice = step.rename({following: via}) * step.rename({state: via})
            step = twice.prob(following, given=state).cache()
        for _ in range(steps):
            now = advance(now, step)
        return now.normalize()

    def _start(self, start: Any) -> Pot:
        state = self.transition.vars[0]
        if start is ...:
            return self.initial
        states = self.transition._new(algebra.levels(self.transition._node, state))
        if not isinstance(start, Pot):
            if not (chosen := states.where({state: start})).n:
                known = listed(level for (level,) in states.to_dict())
                raise UndefinedError(f"{start!r} is not a state. The states are: {known}.")
            return chosen
        if start.vars != [state]:
            raise InputError(f"start= takes a Pot on {state!r} alone, not on {start.vars}.")
        if not (start * states).allclose(start):
            raise UndefinedError("start= gives weight to a state that the chain does not have.")
        return start


def markov_chain(
    events: Pot, state: str, time: Names, by: Names = (), prior: float = 0
) -> MarkovChain:
    """The chain of the variable `state`, through each sequence of events in the order of `time`.

    The variables in `by`, such as a session, tell the sequences apart. Each count is one event.
    `prior` is added to the count of every pair of states. Without it, a state that is never left
    stays as it is. In `transition`, the next state is the variable "next_" + `state`.

    >>> log = Pot({"user": [1, 1, 1, 2, 2], "t": [1, 2, 3, 1, 2], "page": list("abcab")})
    >>> markov_chain(log, "page", time="t", by="user").ahead(2).to_dict()
    {('c',): 1.0}
    """
    arguments.one_name(state, events, "state")
    prior, times, keys = arguments.pseudo_count(prior), as_names(time), as_names(by)
    if not times:
        raise InputError("time= names the variable, or the variables, that order the events.")
    log = events[[*keys, *times, state]]
    count, first, previous = (fresh(name, log.vars) for name in ("count", "first", "previous"))
    steps = _with_previous(counted(log, count, "> 0"), keys, times, state, count, first, previous)
    steps = steps[[first, previous, state, count]].cache()
    if not steps.n:
        raise InputError(NO_COUNTS)

    following = fresh(f"next_{state}", [state])
    moves = steps[{first: False}][[previous, state]].rename({previous: state, state: following})
    moves += _staying(_repeats(steps[[state, count]], count), following)
    states = steps._new(algebra.levels(steps._node, state))
    if prior:
        moves += states * states.rename({state: following}) * prior
    else:
        never_left = states - ones(keep_cells(moves[state], "> 0"))
        moves = keep_cells(moves + _staying(never_left, following), "> 0")
    initial = steps[{first: True}][state].normalize()
    return MarkovChain(*collect([initial, moves.prob(following, given=state)]))


def _with_previous(
    log: Pot, keys: list[str], times: list[str], state: str, count: str, first: str, previous: str
) -> Pot:
    """Each event with the state before it, and whether it is the first of its sequence."""
    order = []
    for name in times:
        levels = log._node.vars[name].levels
        order += (
            [f"{position(levels, quote(name))} NULLS LAST", quote(name)]
            if levels
            else [quote(name)]
        )
    window = over(keys, ", ".join(order))
    untimed = " OR ".join(f"{quote(name)} IS NULL" for name in times)
    tied = " AND ".join(f"lag({quote(name)}) {window} = {quote(name)}" for name in times)
    named = literal(listed(times))
    no_time = "Some events have no {}, so their order is unknown. Use drop_missing() first."
    tie = (
        "Two events of one sequence have different states but the same {} ({}). Add a variable "
        "that orders them to time=, or one that tells their sequences apart to by=."
    )
    is_first = (
        f"CASE WHEN {untimed} THEN {fail(InputError, no_time, named)} "
        f"WHEN {tied} THEN {fail(InputError, tie, named, quote(times[0]))} "
        f"ELSE row_number() {window} = 1 END"
    )
    reads = (*keys, *times, state)
    columns = (
        *algebra.refs([*reads, count]),
        (first, Formula(is_first, reads, "BOOLEAN")),
        (previous, Formula(f"lag({quote(state)}) {window}", reads, like=state)),
    )
    return log._new(intern(Map(log._node, columns, None, "window")))


def _repeats(events: Pot, count: str) -> Pot:
    """An event that is counted k times is followed by itself k - 1 times."""
    k = quote(count)
    error = fail(InputError, "Each count is a number of events, so {} cannot be one.", k)
    text = f"CASE WHEN {k} = floor({k}) THEN pval * (CAST({k} AS BIGINT) - 1) ELSE {error} END"
    weight = Weight(Formula(text, (count,)), magnitude=20, exact=True)
    return events._new(algebra.reweigh(events._node, weight)).sum_out(count)


def _staying(states: Pot, following: str) -> Pot:
    """The same weights, on the moves from each state to itself."""
    (state,) = states.vars
    return states._new(intern(Map(states._node, ((state, Ref(state)), (following, Ref(state))))))
