"""SQL for the tables that a plan starts from."""

from __future__ import annotations

from collections.abc import Iterable

from sqlglot import exp

from duckpot.compiler.arithmetic import Value
from duckpot.compiler.select import select
from duckpot.nodes import Source
from duckpot.sqltext import column_name, literal, quote
from duckpot.tables import SIMPLE_TYPES, Memory
from duckpot.terms import Term, Vars
from duckpot.variables import PVAL

_FEW_VALUES = 64  # parsing up to so many is quicker than handing over an Arrow table
_FEW_NUMBERS = 2000  # the same for columns of numbers that are each written as one text


def tests(conditions: Iterable[Term], variables: Vars) -> list[str]:
    """The conditions as SQL, in a stable order."""
    return sorted(term.sql(variables) for term in conditions)


def is_simple(table: Memory) -> bool:
    """Whether a table's labels are of the types that Python and SQL spell alike."""
    return all(var.type in (*SIMPLE_TYPES, "NULL") for var in table.vars.values())


def is_tiny(table: Memory) -> bool:
    """Whether a table is best written into the statement."""
    return is_simple(table) and table.data.num_rows * table.data.num_columns <= _FEW_VALUES


def values(table: Memory) -> exp.Select:
    """An in-memory table as a query that holds its rows."""
    types = {column_name(name): var.type for name, var in table.vars.items()}
    number = "BIGINT" if table.exact else "DOUBLE"
    names = [quote(name) for name in table.data.column_names]
    columns = []
    for name, quoted in zip(table.data.column_names, names, strict=True):
        sql_type = types.get(name, number)
        shows = (
            sql_type in ("VARCHAR", "DOUBLE") and table.data[name].null_count < table.data.num_rows
        )
        columns.append(
            quoted if shows or sql_type == "NULL" else f"CAST({quoted} AS {sql_type}) AS {quoted}"
        )
    rows = zip(*(column.to_pylist() for column in table.data.columns), strict=True)
    texts = [f"({', '.join(map(literal, row))})" for row in rows]
    source = f"(VALUES {', '.join(texts) or '(' + ', '.join(['NULL'] * len(names)) + ')'})"
    return select(columns, f"{source} AS t({', '.join(names)})", where=[] if texts else ["FALSE"])


def as_lists(table: Memory) -> str | None:
    """A small table of numbers as a subquery with one constant a column, which binds quickly."""
    types = [*(var.type for var in table.vars.values()), "BIGINT" if table.exact else "DOUBLE"]
    data = table.data
    numbers = all(var.kind == "integer" and var.complete for var in table.vars.values())
    if not (table.numbered and numbers and 0 < data.num_rows * len(types) <= _FEW_NUMBERS):
        return None
    columns = (
        f"CAST('{column.to_numpy().tolist()}' AS {sql_type}[])[t.i] AS {quote(name)}"
        for name, sql_type, column in zip(data.column_names, types, data.columns, strict=True)
    )
    return f"(SELECT {', '.join(columns)} FROM range(1, {data.num_rows + 1}) AS t(i))"


def is_whole(source: Source) -> bool:
    """Whether a count query is just its table."""
    table = source.table
    plain = table.weights == (PVAL,) and not table.computed
    return plain and table.unique and len(source.keep) == len(table.vars) and not source.conditions


def rows_of(source: Source, relation: str) -> tuple[str | exp.Select, Value]:
    """What to count from, with the variables under their own names, and the weight of a row."""
    table = source.table
    rows: str | exp.Select = relation
    names = dict.fromkeys([*source.keep, *sorted(n for t in source.conditions for n in t.names)])
    needed = [name for name in {**names, **dict.fromkeys(table.weights)} if name != table.spread]
    computed = table.computed
    if any(name in computed for name in needed):
        columns = (f"{computed[n]} AS {quote(n)}" if n in computed else quote(n) for n in needed)
        rows = select(columns, relation)
    if table.spread is None:
        return rows, Value(quote(table.weights[0]) if table.weights else "1", table.log)
    spread = quote(table.spread)
    levels = f"(VALUES {', '.join(f'({literal(w)})' for w in table.weights)}) AS levels({spread})"
    whens = " ".join(f"WHEN {literal(name)} THEN {quote(name)}" for name in table.weights)
    columns = (f"levels.{spread}" if name == table.spread else quote(name) for name in names)
    weight = f"CASE levels.{spread} {whens} END AS {PVAL}"
    return select([*columns, weight], rows, joins=[(levels, [])]), Value(PVAL)
