"""The `Pot` facade: each method checks its arguments and calls one function."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from numbers import Integral, Real
from typing import Any, Literal, overload

import pyarrow as pa

from duckpot import algebra, convert, display, factories, raking, reshape, sampling, summaries
from duckpot.arguments import Names, as_names
from duckpot.compiler import Order
from duckpot.engines import outputs
from duckpot.engines.default import default_runner
from duckpot.engines.explain import explain
from duckpot.engines.files import PathLike
from duckpot.engines.runner import Output, Runner
from duckpot.errors import EngineError, InputError, TypeMismatchError, UndefinedError
from duckpot.formulas import parse_condition
from duckpot.nodes import Node, Source, scan
from duckpot.tables import Memory
from duckpot.terms import OneOf
from duckpot.variables import PVAL, require

Evidence = Mapping[str, Any]

_EQUAL = 1e-13  # the relative noise of a parallel sum of doubles


def runner_for(pots: Iterable[Pot]) -> Runner | None:
    """The engine on which these Pots can meet, or None if any will do."""
    pots = list(pots)
    bound = {pot._runner for pot in pots if not pot._node.portable}
    if len(bound) > 1:
        raise EngineError(
            "These Pots read from different engines. Read both through one engine, or bring the "
            "smaller into memory with pot.to_duckdb()."
        )
    usable = (pot._runner for pot in pots if pot._runner and not pot._runner.db.closed)
    return bound.pop() if bound else next(usable, None)


def engine_for(pots: Iterable[Pot]) -> Runner:
    """The engine that computes with these Pots."""
    return runner_for(pots) or default_runner()


class Pot:
    """A potential: a map from assignments of discrete variables to counts or probabilities.

    `data` is a dict of columns; a pandas, Polars or Arrow table; a DuckDB relation; a number; or
    a Pot. The weight is the column `pval`; without one, each row counts once. The data is copied.
    A Pot never changes, and runs a query only when it is asked for a result.

    >>> ab = Pot({"A": [0, 0, 1, 1], "B": [0, 1, 0, 1], "pval": [2, 4, 5, 9]})
    >>> ab["A"].to_dict()
    {(0,): 6, (1,): 14}
    >>> ab / {"A": 0}
    B      pval
    0  0.333333
    1  0.666667
    """

    __slots__ = ("__weakref__", "_node", "_order", "_result", "_runner")
    __array_ufunc__ = None  # so that a numpy number times a Pot is a Pot
    __iter__ = None

    _node: Node
    _runner: Runner | None
    _order: Order | None
    _result: pa.Table | None

    def __init__(self, data: Any = None) -> None:
        self._result = None
        if isinstance(data, Pot):
            self._node, self._runner, self._order = data._node, data._runner, data._order
        else:
            self._node = factories.from_data(1 if data is None else data)
            self._runner = self._order = None

    @classmethod
    def _of(cls, node: Node, runner: Runner | None = None, order: Order | None = None) -> Pot:
        pot = object.__new__(cls)
        pot._node, pot._runner, pot._order, pot._result = node, runner, order, None
        return pot

    def _new(self, node: Node, *others: Pot, order: Order | None = None) -> Pot:
        return self._of(node, runner_for([self, *others]) if others else self._runner, order)

    @property
    def _engine(self) -> Runner:
        return engine_for([self])

    def _output(self, limit: int | None = None) -> Output:
        first = dict(self._order or ())
        rest = [(name, False) for name in self._node.vars if name not in first]
        return Output(self._node, (*first.items(), *rest), limit)

    def _table(self, limit: int | None = None) -> pa.Table:
        """The sorted cells. They are remembered only where the data cannot change."""
        if self._result is not None:
            return self._result.slice(0, limit)
        node, output = self._node, self._output(limit)
        stored = node.table if isinstance(node, Source) and node is scan(node.table) else None
        if isinstance(stored, Memory) and stored.order == output.order and not stored.log:
            table = stored.data.slice(0, limit)
        else:
            (table,) = self._engine.fetch([output])
        table = convert.named(table, node.vars)
        if node.portable and (limit is None or table.num_rows < limit):
            self._result = table
        return table

    # Making one

    @classmethod
    def from_points_to_count(
        cls, pts: Any, vars: Sequence[str] | None = None, scope_for_var: Any = None
    ) -> Pot:
        """Count the rows of a frame, or tuples. `scope_for_var` adds zeros, as `zero_potential`."""
        return cls._of(factories.from_points(pts, vars, scope_for_var))

    from_points_to_bins = from_points_to_count

    @classmethod
    def from_count_df_to_count(cls, count_df: Any, count_col: str = PVAL) -> Pot:
        """A frame whose counts are in the column `count_col`."""
        return cls._of(factories.from_data(count_df, weight=count_col))

    @classmethod
    def from_counter(cls, counts: Mapping[Any, float], vars: Sequence[str] | None = None) -> Pot:
        """A mapping from tuples of labels to counts, such as `to_dict` gives."""
        return cls._of(factories.from_counter(counts, vars))

    @classmethod
    def from_hard_evidence(cls, /, **var_val: Any) -> Pot:
        """1 at one assignment."""
        return cls.from_counter({tuple(var_val.values()): 1}, list(var_val))

    @classmethod
    def binary_pot(cls, varname: str, prob: float = 1) -> Pot:
        """A variable that is 1 with probability `prob`, and otherwise 0."""
        if not 0 <= prob <= 1:
            raise InputError(f"A probability is from 0 to 1, not {prob}.")
        return cls({varname: [0, 1], PVAL: [1 - prob, prob]})

    @classmethod
    def zero_potential(cls, varnames_and_scopes: factories.Scopes) -> Pot:
        """A stored zero for every combination, from `{name: levels or their number}`."""
        return cls._of(factories.zeros(varnames_and_scopes))

    @classmethod
    def rand(
        cls,
        n_var_vals: Sequence[int] | None = None,
        var_names: Sequence[str] | None = None,
        granularity: float | None = None,
        try_to_get_unique_values: int = False,
    ) -> Pot:
        """Random probabilities on variables with these numbers of levels, by default two of two."""
        sizes = n_var_vals or [2, 2]
        return cls._of(
            factories.random_pot(sizes, var_names, granularity, try_to_get_unique_values)
        )

    # Projecting and slicing

    def __getitem__(self, key: Names | Evidence) -> Pot:
        """`p["A"]` and `p[["A", "B"]]` project, `p[None]` is the total, `p[{"A": 0}]` slices."""
        return self.get_slice(key) if isinstance(key, Mapping) else self.project_to(key)

    def __rshift__(self, names: Names) -> Pot:
        """Project to those of the names that are variables."""
        return self.project_to(names, assert_subset=False)

    def project_to(
        self, var_list: Names = None, assert_subset: bool = True, *, vars: Names = None
    ) -> Pot:
        """Sum out the other variables. With `assert_subset=False`, unknown names are ignored."""
        var_list = var_list if vars is None else vars  # spyn's name for it, or the usual one here
        names = [name for name in as_names(var_list) if assert_subset or name in self._node.vars]
        return self._new(algebra.project(self._node, names) if names else algebra.total(self._node))

    def sum_out(self, vars: Names) -> Pot:
        """Sum out these variables."""
        names = self._known(vars)
        return self.project_to([name for name in self._node.vars if name not in names])

    def max_to(self, vars: Names = None) -> Pot:
        """The largest pval over the other variables."""
        names, node = as_names(vars), self._node
        return self._new(
            algebra.project(node, names, "max") if names else algebra.total(node, "max")
        )

    def get_slice(self, intercept_dict: Evidence) -> Pot:
        """Fix levels and drop their variables. A list, a set or `between` keeps its variable."""
        return self._new(algebra.get_slice(self._node, intercept_dict))

    def where(self, condition: str | Evidence) -> Pot:
        """Keep the cells that meet a SQL condition, or evidence, and keep all the variables."""
        return self._new(algebra.keep_rows(self._node, self._conditions(condition)))

    def drop_missing(self, vars: Names = None) -> Pot:
        """Leave out the cells in which any of these variables, by default all, is missing."""
        names = self.vars if vars is None else self._known(vars)
        tests = [OneOf(name, (None,), negated=True) for name in names]
        return self._new(algebra.keep_rows(self._node, tests))

    def select(self, selection: Callable[[dict[str, Any]], Any]) -> Pot:
        """Keep the cells for which a Python function of `{name: level, "pval": pval}` is true."""
        if not callable(selection):
            raise InputError("select() takes a function of a row. For SQL or evidence use where().")
        return self._new(factories.selected(self._engine, self._output(), selection))

    def _known(self, names: Names) -> list[str]:
        found = as_names(names)
        require(found, self._node.vars)
        return found

    def _conditions(self, where: str | Evidence | None) -> list[Any]:
        if isinstance(where, str):
            return [parse_condition(where, self._node.vars)]
        return algebra.conditions(self._node, {} if where is None else where)

    # Arithmetic

    def _binary(self, other: object, op: Literal["*", "+", "-", "/"], swap: bool = False) -> Pot:
        if not isinstance(other, Pot | Real):
            raise TypeMismatchError(
                f"Pot {op} needs a Pot or a number, not a {type(other).__name__}."
            )
        pot = Pot(other)
        left, right = (pot._node, self._node) if swap else (self._node, pot._node)
        node = algebra.product(left, right) if op == "*" else algebra.combine(left, op, right)
        return self._new(node, pot)

    def __mul__(self, other: Pot | float) -> Pot:
        """Align on the shared variables and multiply."""
        return self._binary(other, "*")

    __rmul__ = __mul__

    def __add__(self, other: Pot | float) -> Pot:
        """Add cell by cell. A number is added to every combination of known levels."""
        return self._binary(other, "+")

    def __radd__(self, other: float) -> Pot:
        return self if other == 0 else self + other  # sum() starts from 0

    def __sub__(self, other: Pot | float) -> Pot:
        """Subtract cell by cell. A negative result is an error."""
        return self._binary(other, "-")

    def __rsub__(self, other: float) -> Pot:
        return self._binary(other, "-", swap=True)

    def __truediv__(self, other: Pot | float | Names | Evidence) -> Pot:
        """Divide by a Pot or a number, normalise within names, or condition on evidence."""
        if isinstance(other, Pot | Real | float | int):
            return self._binary(other, "/")
        return self.normalize(other)

    __or__ = __truediv__

    def __rtruediv__(self, other: float) -> Pot:
        return self._binary(other, "/", swap=True)

    def __pow__(self, exponent: float) -> Pot:
        """Each pval to a positive power."""
        return self._new(algebra.power(self._node, exponent))

    def add_count(self, num: float) -> Pot:
        """Add `num` to every combination of known levels, absent ones too."""
        return self + num

    def normalize(self, var_list: Names | Evidence = (), *, vars: Names = None) -> Pot:
        """Divide by the projection on these variables, by default by the total; or `given`."""
        if isinstance(var_list, Mapping):
            return self._new(algebra.given(self._node, var_list))
        names = as_names(var_list if vars is None else vars)
        return self._new(algebra.normalize(self._node, names))

    def given(self, conditional_vars: Any = None, /, **evidence: Any) -> Pot:
        """`self / x`: condition on variables, or on evidence as a dict or as keywords."""
        pot = self / evidence if evidence else self
        return pot if evidence and conditional_vars is None else pot / conditional_vars

    def prob(
        self, vars: Names, given: Names | Evidence = (), where: str | Evidence | None = None
    ) -> Pot:
        """P(vars | given, where), with the given variables first.

        `where` is evidence or a SQL condition. Evidence can also be passed as `given`.
        """
        conditions = self._conditions(where)
        if isinstance(given, Mapping):
            conditions, given = self._conditions(given) + conditions, ()
        return self._new(algebra.prob(self._node, as_names(vars), as_names(given), conditions))

    def assimilate(self, pot: Pot) -> Pot:
        """Bayes' rule: multiply by a likelihood and normalise, keeping this Pot's variables."""
        return self._new(algebra.assimilate(self._node, Pot(pot)._node), Pot(pot))

    def unassimilate(self, pot: Pot) -> Pot:
        """Divide a likelihood back out, and normalise."""
        return self._new(algebra.assimilate(self._node, Pot(pot)._node, undo=True), Pot(pot))

    def rake(self, *margins: Pot, tolerance: float = 1e-10, max_rounds: int = 500) -> Pot:
        """Rescale until the margins hold: Jeffrey's rule for one, iterative fitting for several.

        With several margins the fitting runs at once.
        """
        pots = [Pot(margin) for margin in margins]
        runner = engine_for([self, *pots])
        nodes = [pot._node for pot in pots]
        return self._of(raking.rake(runner, self._node, nodes, tolerance, max_rounds), runner)

    def count_pot_to_prob_pot(
        self, prior_count: float = 1, possible_vals_for_var: factories.Scopes | None = None
    ) -> Pot:
        """Add `prior_count` to every combination of known or possible levels, and normalise."""
        pot = self + self.zero_potential(possible_vals_for_var) if possible_vals_for_var else self
        return (pot + prior_count).normalize()

    def __eq__(self, other: object) -> bool:
        """Whether two Pots are one function, whatever their order and their stored zeros."""
        if not isinstance(other, Pot | Real):
            return NotImplemented
        pot = Pot(other)
        return self.allclose(pot, rtol=0 if self._exact() and pot._exact() else _EQUAL)

    def _exact(self) -> bool:
        return self._node.exact and all(var.type for var in self._node.vars.values())

    def allclose(self, other: Pot, rtol: float = 1e-9, atol: float = 0.0) -> bool:
        """Whether two Pots have the same variables, and pvals within a tolerance."""
        other = Pot(other)
        if self.vars_set != other.vars_set:
            return False
        if runner_for([self]) is not runner_for([other]) and not (
            self._node.portable or other._node.portable
        ):
            other = Pot(other.to_arrow())
        try:
            return not float(
                self._new(algebra.differences(self._node, other._node, rtol, atol), other)
            )
        except TypeMismatchError:
            return False

    # Reshaping

    def rename(self, names: Mapping[str, str] | None = None, /, **more: str) -> Pot:
        """Give variables new names: `rename({"old": "new"})` or `rename(old="new")`."""
        return self._new(reshape.rename(self._node, {**(names or {}), **more}))

    def recode(self, var: str | Mapping[str, Any], mapping: Mapping[Any, Any] | None = None) -> Pot:
        """Give levels new labels: `recode("A", {old: new})` or `recode({"A": {old: new}})`.

        Levels that are left out keep their labels, and those that get one label merge.
        """
        node = self._node
        for name, labels in (
            var if isinstance(var, Mapping) else {self._one(var): mapping}
        ).items():
            if not isinstance(labels, Mapping):
                raise InputError(f"recode() needs a dict from old labels to new for {name!r}.")
            node = reshape.recode(node, name, labels)
        return self._new(node)

    def binarize(self, var_values_to_map_to_1_dict: Evidence) -> Pot:
        """Make variables 1 at the levels named and 0 at the others. Missing stays missing."""
        return self._new(reshape.binarize(self._node, var_values_to_map_to_1_dict))

    def bin(self, var: str, bins: int | Sequence[Any], labels: Sequence[Any] | None = None) -> Pot:
        """Cut a numeric variable at these edges, or into this number of quantiles.

        A bin includes its lower edge, and the last one both. Values outside the edges get the
        levels "< low" and "> high". A quantile is labelled with its values, as "Q1 [0, 20]".
        """
        var = self._one(var)
        if isinstance(bins, Integral | int):
            return self._new(reshape.bin_by_quantiles(self._node, var, int(bins), labels))
        return self._new(reshape.bin_by_edges(self._node, var, bins, labels))

    def with_levels(self, var: str | Mapping[str, Any], levels: Sequence[Any] = ()) -> Pot:
        """Declare levels in their order: `with_levels("A", [...])`, or a dict of several."""
        node = self._node
        for name, declared in (
            var if isinstance(var, Mapping) else {self._one(var): levels}
        ).items():
            node = reshape.with_levels(node, name, declared)
        return self._new(node)

    def order_vars(self, var_list: Names, sort_pts: bool = True) -> Pot:
        """Put these variables first. With `sort_pts=False` the rows keep their order."""
        names = dict.fromkeys([*self._known(var_list), *self._node.vars])
        order = None if sort_pts else self._output().order
        return self._new(algebra.project(self._node, names), order=order)

    def sort_pts(self, var_list: Names = None, ascending: bool | Sequence[bool] = True) -> Pot:
        """The same Pot, with its outputs sorted by these variables or by "pval"."""
        names = as_names(var_list) or self.vars
        self._known(name for name in names if name != PVAL)
        flags = [ascending] * len(names) if isinstance(ascending, bool) else ascending
        if len(flags) != len(names):
            raise InputError(f"ascending= needs one value for each of {names}.")
        return self._new(
            self._node, order=[(n, not up) for n, up in zip(names, flags, strict=True)]
        )

    def round(self, ndigits: int | None = None) -> Pot:
        """Round the pvals; by default so that the smallest keeps about three digits."""
        if ndigits is None:
            smallest = min((pval for pval in self.values if pval), default=1)
            ndigits = abs(int(math.log10(smallest))) + 3
        if not isinstance(ndigits, Integral | int):
            raise InputError(f"round() takes a whole number of digits, not {ndigits!r}.")
        return self._new(algebra.round_to(self._node, ndigits), order=self._order)

    def with_pvals(self, values: Iterable[float]) -> Pot:
        """The same cells with these pvals, given in the order of `values`."""
        table = self.to_arrow()
        columns = dict(zip(table.column_names, table.columns, strict=True))
        return self._new(factories.from_data({**columns, PVAL: values}), order=self._order)

    # Summaries

    def _summary(self, by: Names) -> summaries.Summary:
        return summaries.Summary(self._engine, self._node, self._known(by))

    def _one(self, var: str | None, by: Names = ()) -> str:
        """The variable named, or the only one that is not in `by`."""
        names = self._others(var, by)
        if len(names) != 1:
            raise InputError(f"Name one variable of {self.vars}.")
        return names[0]

    def _others(self, names: Names, *taken: Names) -> list[str]:
        """The variables named, by default all those that are not taken."""
        others = {name for each in taken for name in self._known(each)}
        return [n for n in self.vars if n not in others] if names is None else self._known(names)

    def mean(self, var: str | None = None, *, by: Names = ()) -> Any:
        """The mean of a numeric variable, weighted by pval.

        Like every summary, with `by` it gives an Arrow table with a row for each group that has
        mass. The variable can be left out if there is only one.

        >>> Pot({"x": [1, 2], "pval": [3, 1]}).mean("x")
        1.25
        """
        return self._summary(by).mean(self._one(var, by))

    def std(self, var: str | None = None, *, by: Names = ()) -> Any:
        """The standard deviation of the distribution, with no correction for a sample's size."""
        return self._summary(by).std(self._one(var, by))

    def quantile(self, var: str, q: float | Iterable[float], *, by: Names = ()) -> Any:
        """The least level with a share `q` of the mass at or below it. Several `q` give a list."""
        return self._summary(by).quantile(self._one(var), q)

    def interval(
        self,
        var: str | None = None,
        mass: float = 0.95,
        kind: Literal["equal-tailed", "hdi"] = "equal-tailed",
        *,
        by: Names = (),
    ) -> Any:
        """`(low, high)` holding at least `mass`: with equal tails, or the narrowest ("hdi")."""
        return self._summary(by).interval(self._one(var, by), mass, kind)

    def mode(self, vars: Names = None, *, by: Names = ()) -> Any:
        """`{name: level}` of the largest cell over `vars`, by default all. The first wins a tie."""
        return self._summary(by).mode(self._others(vars, by))

    def top(self, k: int = 10, *, by: Names = ()) -> Pot:
        """The `k` largest cells, of each group with `by`, as a Pot that shows the largest first."""
        order = [*((name, False) for name in self._known(by)), (PVAL, True)]
        return self._new(summaries.top(self._node, k, self._known(by)), order=order)

    def entropy(self, vars: Names = None, given: Names = (), *, by: Names = ()) -> Any:
        """H(vars | given) in bits, by default of all the other variables."""
        return self._summary(by).entropy(self._others(vars, given, by), self._known(given))

    def sample(self, n: int, seed: int | None = None, *, by: Names = ()) -> Pot:
        """The counts of `n` draws with replacement, from each group with `by`. It runs at once."""
        return self._new(sampling.sample(self._engine, self._node, n, seed, self._known(by)))

    def plot(
        self,
        ax: Any = None,
        *,
        kind: Literal["bars", "curves", "heatmap"] | None = None,
        top: int | None = None,
        mass: float | None = 0.95,
        title: str | None = None,
    ) -> Any:
        """Draw bars, curves or a heat map, as the variables suit, and return the matplotlib axes.

        A large Pot is cut to its `top` levels, and the plot says so. Under the curve of a
        distribution, the equal-tailed interval of this `mass` is shaded.
        """
        from duckpot.plot import draw

        return draw(self, ax, kind=kind, top=top, mass=mass, title=title)

    # Results

    @property
    def vars(self) -> list[str]:
        """The names of the variables."""
        return list(self._node.vars)

    @property
    def vars_set(self) -> set[str]:
        """The names of the variables, as a set."""
        return set(self._node.vars)

    def _ipython_key_completions_(self) -> list[str]:
        return self.vars

    @property
    def n(self) -> int:
        """The number of stored cells."""
        if self._result is not None:
            return int(self._result.num_rows)
        return int(self._new(algebra.cell_count(self._node))._scalar() or 0)

    @property
    def values(self) -> Any:
        """The pvals, as a numpy array."""
        return self._table()[PVAL].to_numpy().copy()

    @property
    def pval(self) -> Any:
        """The pvals, as a pandas Series. Like every DataFrame here, it needs the `pandas` extra."""
        return self.to_pandas()[PVAL]

    @property
    def tb(self) -> Any:
        """The cells as a pandas DataFrame that refuses assignment."""
        return convert.read_only(self.to_pandas())

    def _scalar(self) -> Any:
        """The pval of the only cell, or None if there is none."""
        pvals = self._table(limit=2)[PVAL].to_pylist()
        if len(pvals) > 1:
            raise InputError(
                f"There are several cells, over {self.vars}. Fix those variables, or sum them out."
            )
        return pvals[0] if pvals else None

    def __float__(self) -> float:
        """The pval of a Pot with one cell, or 0 for an empty one."""
        return float(self._scalar() or 0)

    def pval_of(self, var_val_dict: Evidence, default_val: Any = 0.0) -> Any:
        """The pval of the one cell that has these levels, or `default_val` if it is absent."""
        found = self.get_slice(var_val_dict)._scalar()
        return default_val if found is None else found

    def prob_of(self, var_val_dict: Evidence) -> float:
        """The pval of the one cell that has these levels. It does not normalise."""
        return float(self.pval_of(var_val_dict))

    def log_total(self) -> float:
        """The natural logarithm of the total, also where a double cannot hold the total."""
        (table,) = self._engine.compute([Output(algebra.project(self._node, []))])
        assert isinstance(table, Memory)
        value = next(iter(table.data[PVAL].to_pylist()), None)
        if value is None or not (table.log or value):
            return -math.inf
        return float(value) if table.log else math.log(value)

    def relative_risk(
        self,
        event_var: str,
        exposure_var: str,
        event_val: Any = 1,
        exposure_val: Any = 1,
        smooth_count: float | None = None,
    ) -> float:
        """P(event | exposed) / P(event | not exposed). `dp.stats.risk` adds an interval."""
        counts = self[[exposure_var, event_var]].drop_missing(exposure_var)
        counts = counts if smooth_count is None else counts + smooth_count
        groups = counts.binarize({exposure_var: exposure_val, event_var: event_val}).cache()
        exposed, others = (float((groups / {exposure_var: x})[{event_var: 1}]) for x in (1, 0))
        if not others:
            raise UndefinedError(
                f"The ratio is undefined: {event_var} = {event_val!r} never occurs among those "
                "not exposed. Smooth the counts with smooth_count=."
            )
        return exposed / others

    def rect_perspective_df(self) -> Any:
        """A Pot on two variables as a DataFrame: the first down, the second across."""
        if len(self.vars) != 2:
            raise InputError(f"This needs two variables, not {self.vars}. Project to two first.")
        return self.to_pandas().set_index(self.vars)[PVAL].unstack(fill_value=0)

    def align(self, other: Pot) -> Any:
        """The cells that a product pairs up, as a DataFrame with `pval_x` and `pval_y`."""
        other = Pot(other)
        sides = algebra.pval_as(self._node, "pval_x"), algebra.pval_as(other._node, "pval_y")
        both = self._new(algebra.product(*sides), other)
        return both.order_vars([*self.vars, *other.vars]).to_pandas().drop(columns=PVAL)

    _merge_ = align

    def to_dict(self) -> dict[tuple[Any, ...], Any]:
        """`{tuple of levels in the order of vars: pval}`."""
        return convert.to_dict(self._table())

    def to_arrow(self) -> pa.Table:
        """The cells as an Arrow table, with a last column `pval`."""
        return convert.with_levels(self._table(), self._node.vars)

    def to_pandas(self) -> Any:
        """The cells as a pandas DataFrame."""
        return convert.to_pandas(self.to_arrow())

    def to_polars(self) -> Any:
        """The cells as a Polars DataFrame."""
        return convert.to_polars(self.to_arrow())

    def to_relation(self) -> Any:
        """The cells as a relation on the engine's connection; on Spark, as a DataFrame."""
        rows = self._table() if self._node.portable else self._engine.sql(self._output())
        return self._engine.db.relation(rows)

    def to_duckdb(self) -> Pot:
        """The same Pot, computed into memory. It no longer needs the engine that it came from."""
        return self._of(scan(self._engine.download([self._node])[0]), None, self._order)

    def to_batches(self, rows: int = 122_880) -> pa.RecordBatchReader:
        """The cells as a stream of Arrow batches, for results larger than memory."""
        return outputs.stream(self._engine, self._output(), rows)

    def __arrow_c_stream__(self, requested_schema: object = None) -> object:
        rows = self.to_arrow() if self._node.portable else self.to_batches()
        return rows.__arrow_c_stream__(requested_schema)

    def to_parquet(self, path: PathLike) -> None:
        """Write the cells, unsorted. A failure leaves an earlier file whole."""
        outputs.write_parquet(self._engine, Output(self._node), path)

    def to_csv(self, path: PathLike, sort: bool = False) -> None:
        """Write the cells so that they read back equal, and no label runs as a formula."""
        outputs.write_csv(self._engine, self._output() if sort else Output(self._node), path)

    def to_table(self, name: str, replace: bool = False) -> None:
        """Store the cells as a table of the engine's database."""
        outputs.write_table(self._engine, self._node, name, replace)

    def sql(self, dialect: str | None = None) -> str:
        """One standalone statement with the same result. For CSV, a scan first proves the types.

        `dialect` is "duckdb" or "spark". The default is DuckDB's, unless the Pot reads from Spark.
        """
        if dialect not in (None, "duckdb", "spark"):
            raise InputError(f"There is no dialect {dialect!r}. Use 'duckdb' or 'spark'.")
        return self._engine.db.standalone(self._engine.sql(self._output()), dialect)

    def explain(self) -> str:
        """The plan: its steps, their estimated rows, and what is scanned or found in the cache."""
        return explain(self._engine.foresee(self._node))

    def cache(self) -> Pot:
        """The same Pot, computed now and held for as long as it is in use."""
        return collect([self])[0]

    def __repr__(self) -> str:
        return display.as_text(self._table(display.PREVIEW_ROWS + 1))

    def _repr_html_(self) -> str:
        return display.as_html(self._table(display.PREVIEW_ROWS + 1))

    def __reduce__(self) -> tuple[Any, ...]:
        return _restored, (*self._engine.download([self._node]), self._order)

    def __copy__(self, memo: object = None) -> Pot:
        return self

    __deepcopy__ = __copy__


def _restored(table: Memory, order: Order | None) -> Pot:
    return Pot._of(scan(table), None, order)


@overload
def collect(pots: Mapping[Any, Pot]) -> dict[Any, Pot]: ...
@overload
def collect(pots: Iterable[Pot]) -> list[Pot]: ...
def collect(pots: Iterable[Pot] | Mapping[Any, Pot]) -> list[Pot] | dict[Any, Pot]:
    """Plan many Pots together, with shared scans, and return them computed. A dict gives a dict."""
    if isinstance(pots, Mapping):
        return dict(zip(pots, collect(pots.values()), strict=True))
    many = [] if isinstance(pots, Pot) else list(pots)
    if isinstance(pots, Pot) or not all(isinstance(pot, Pot) for pot in many):
        raise InputError("collect() takes a list or a dict of Pots.")
    runner = engine_for(many)
    tables = runner.compute([pot._output() for pot in many])
    return [p._of(scan(table), runner, p._order) for p, table in zip(many, tables, strict=True)]
