"""One query for each kind of node. This is the only place that writes a join."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from sqlglot import exp

from duckpot.compiler import leaves
from duckpot.compiler.arithmetic import Value, double, exponential, guarded, summed
from duckpot.compiler.select import select, union
from duckpot.errors import UndefinedError
from duckpot.nodes import Combine, Contract, Filter, Map, Node, Normalize, Source, Weight
from duckpot.sqltext import cell_name, fail, fresh, quote
from duckpot.terms import Ref
from duckpot.variables import PVAL, Var

_ROUNDING = "1e-12"  # a difference this small, relative to its terms, is zero


class Input(NamedTuple):
    """A table that a step reads."""

    name: str
    log: bool = False  # its pvals are logarithms
    raw: bool = False  # an assignment may have several rows, which the reader must sum
    complete: frozenset[str] = frozenset()  # variables that turned out to have no missing level

    def value(self, alias: str = "") -> Value:
        """Its pval."""
        return Value(f"{alias}.{PVAL}" if alias else PVAL, self.log)


class Step(NamedTuple):
    """A query, and whether its pvals are logarithms."""

    query: exp.Query
    log: bool = False


def step(node: Node, inputs: Sequence[Input], log: bool) -> Step:
    """The query for a node that is not a source. With `log`, products use logarithms."""
    match node:
        case Contract():
            return _contract(node, inputs, log)
        case Combine(op="/"):
            return _divide(node, inputs, log)
        case Combine():
            return _add(node, inputs)
        case Normalize():
            return _normalize(node, inputs[0], log)
        case Filter():
            where = leaves.tests(node.conditions, node.vars)
            return _rows(_own(node), inputs[0].value(), inputs[0].name, where=where)
        case Map():
            return _map(node, inputs[0], log)
    raise TypeError(node)


def count(node: Source, relation: str, raw: bool) -> Step:
    """The query for a source. With `raw` its rows are left for the reader to sum."""
    table = node.table
    rows, value = leaves.rows_of(node, relation)
    where = leaves.tests(node.conditions, table.vars)
    if raw or table.unique and len(node.keep) == len(table.vars):
        return _rows(_own(node), value, rows, where=where)
    if not table.weights:
        keys = list(_own(node))
        return Step(select([*keys, f"count(*) AS {PVAL}"], rows, where=where, group=keys))
    return _reduce(node, _own(node), value, rows, where=where)


def _own(node: Node) -> dict[str, str]:
    """Each output column's SQL, by its quoted name, for variables that are read as they are."""
    return {quote(name): quote(name) for name in node.vars}


def _aliased(columns: dict[str, str]) -> list[str]:
    return [sql if sql == to else f"{sql} AS {to}" for to, sql in columns.items()]


def _rows(columns: dict[str, str], value: Value, source: str | exp.Query, **clauses: Any) -> Step:
    return Step(select(_aliased({**columns, PVAL: value.sql}), source, **clauses), value.log)


def _over(keys: Iterable[str]) -> str:
    partition = ", ".join(keys)
    return f"OVER (PARTITION BY {partition})" if partition else "OVER ()"


def _with_peak(node: Node, rows: exp.Query | str, keys: Iterable[str]) -> tuple[exp.Query, str]:
    """The rows with the largest logarithm of their group, which keeps exp() in range."""
    peak = quote(fresh("peak", node.vars))
    return select(["*", f"max({PVAL}) {_over(keys)} AS {peak}"], rows), peak


def _reduce(
    node: Node, columns: dict[str, str], value: Value, source: str | exp.Query, **clauses: Any
) -> Step:
    """Group by the columns, and sum or maximise the value."""
    if isinstance(node, Contract) and node.op == "max":
        total = f"max({value.sql})"
    elif value.log:
        source, peak = _with_peak(node, _rows(columns, value, source, **clauses).query, columns)
        columns, clauses = _own(node), {}
        total = f"max({peak}) + ln(sum(exp({PVAL} - {peak})))"
    else:
        total = summed(value.sql, node.exact)
    return _rows(columns, Value(total, value.log), source, group=list(columns.values()), **clauses)


def _equal(left: str, right: str, *variables: Var) -> str:
    """A missing level matches itself. Plain equality is quicker where there can be none."""
    complete = any(var.complete for var in variables)
    return f"{left} = {right}" if complete else f"{left} IS NOT DISTINCT FROM {right}"


def _contract(node: Contract, inputs: Sequence[Input], log: bool) -> Step:
    aliases = [f"t{i + 1}" for i in range(len(inputs))] if len(inputs) > 1 else [""]
    first: dict[str, tuple[str, Var]] = {}
    tables = []
    for alias, factor, table in zip(aliases, node.factors, inputs, strict=True):
        on = []
        for name, var in factor.vars.items():
            column = f"{alias}.{quote(name)}" if alias else quote(name)
            var = var._replace(complete=True) if name in table.complete else var
            if name in first:
                on.append(_equal(first[name][0], column, first[name][1], var))
            else:
                first[name] = column, var
        tables.append((f"{table.name} AS {alias}" if alias else table.name, on))

    values = [table.value(alias) for table, alias in zip(inputs, aliases, strict=True)]
    if len(values) == 1:
        value = values[0]
    elif node.exact:
        value = Value(" * ".join(each.sql for each in values))
    elif log or any(each.log for each in values):
        value = Value(" + ".join(each.logarithm() for each in values), True)
    else:
        terms = [each.sql for each in values]
        product = " * ".join([double(terms[0]) if node.factors[0].exact else terms[0], *terms[1:]])
        value = Value(guarded(node, product, [f"least({', '.join(terms)}) = 0"]))
    columns = {quote(name): first[name][0] for name in node.keep}
    if len(columns) == len(first) and not any(table.raw for table in inputs):
        return _rows(columns, value, tables[0][0], joins=tables[1:])
    return _reduce(node, columns, value, tables[0][0], joins=tables[1:])


def _divide(node: Combine, inputs: Sequence[Input], log: bool) -> Step:
    left, right = node.operands
    x, y = inputs[0].value("t1"), inputs[1].value("t2")
    on = [
        _equal(f"t1.{quote(name)}", f"t2.{quote(name)}", left.vars[name], var)
        for name, var in right.vars.items()
    ]
    cell = cell_name([(name, f"t1.{quote(name)}") for name in right.vars or left.vars])
    undefined = fail(UndefinedError, node.undefined, cell)
    log = log or x.log or y.log
    if log:
        zero, quotient = "NULL", f"{x.logarithm()} - {y.logarithm()}"
    else:
        zero, quotient = "0e0", guarded(node, f"{double(x.sql)} / {y.sql}", ["FALSE"])
    zeros = f"WHEN {x.is_zero()} THEN {zero} WHEN {y.is_zero()} THEN {undefined}"
    text = f"CASE {zeros} ELSE {quotient} END"
    columns = {quote(name): f"t1.{quote(name)}" for name in node.vars}
    joins = [(f"{inputs[1].name} AS t2", on)]
    return _rows(columns, Value(text, log), f"{inputs[0].name} AS t1", joins=joins, outer=True)


def _add(node: Combine, inputs: Sequence[Input]) -> Step:
    log = any(table.log for table in inputs)
    sign = quote(fresh("sign", node.vars))
    parts = []
    for i, table in enumerate(inputs):
        value = Value(table.value().logarithm(), True) if log else table.value()
        signed = {sign: "-1" if i else "1"} if node.op == "-" else {}
        parts.append(_rows({**_own(node), **signed}, value, table.name).query)
    rows = union(parts)
    if node.op == "+":
        return _reduce(node, _own(node), Value(PVAL, log), rows)

    term, peak = PVAL, ""
    if log:
        rows, peak = _with_peak(node, rows, _own(node))
        term = f"COALESCE(exp({PVAL} - {peak}), 0)"
    net = summed(f"{sign} * {term}", node.exact)
    slack = "0" if node.exact else f"{_ROUNDING} * max({term})"
    cell = cell_name([(name, quote(name)) for name in node.vars])
    negative = fail(UndefinedError, "Cannot subtract: the result is negative at {}.", cell)
    result = f"CASE WHEN {net} < -{slack} THEN {negative} ELSE greatest({net}, 0) END"
    value = Value(f"max({peak}) + {Value(result).logarithm()}" if log else result, log)
    return _rows(_own(node), value, rows, group=list(_own(node)))


def _normalize(node: Normalize, table: Input, log: bool) -> Step:
    keys = [quote(name) for name in node.given]
    if log or table.log:
        logs = _rows(_own(node), Value(table.value().logarithm()), table.name).query
        rows, peak = _with_peak(node, logs, keys)
        share = f"{PVAL} - {peak} - ln(sum(exp({PVAL} - {peak})) {_over(keys)})"
        return _rows(_own(node), Value(share, True), rows)
    pval = double(PVAL) if node.child.exact else PVAL
    share = guarded(node, f"{pval} / sum({pval}) {_over(keys)}", ["FALSE"])
    return _rows(_own(node), Value(f"CASE WHEN {PVAL} = 0 THEN 0e0 ELSE {share} END"), table.name)


def _map(node: Map, table: Input, log: bool) -> Step:
    child, weight = node.child, node.weight or Weight()
    columns = {quote(name): term.sql(child.vars) for name, term in node.columns}
    linear, logarithmic = (f and f.sql(child.vars) for f in (weight.linear, weight.log))
    source: str | exp.Query = table.name
    old = table.value()
    if logarithmic and (log or table.log or not linear):
        source = _rows(_own(child), Value(old.logarithm()), source).query
        value = Value(logarithmic, True)
        if not (log or table.log):
            # In a query of its own the formula is computed once, however often the guard reads it.
            source, columns = _rows(columns, value, source).query, _own(node)
            value = Value(exponential(node, PVAL))
    elif linear or node.shape == "aggregate":
        if table.log:
            source = _rows(_own(child), Value(old.linear()), source).query
        value = Value(linear or summed(PVAL, node.exact))
        if logarithmic:
            value = Value(guarded(node, value.sql, [old.is_zero()]))
    else:
        value = old
    if node.shape == "merge":
        return _reduce(
            node, _own(node), Value(PVAL, value.log), _rows(columns, value, source).query
        )
    if node.shape == "aggregate":
        groups = [quote(term.name) for _, term in node.columns if isinstance(term, Ref)]
        return _rows(columns, value, source, group=groups)
    return _rows(columns, value, source)
