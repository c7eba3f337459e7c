"""From the compiler's statements, which are in DuckDB's dialect, to Spark SQL.

sqlglot does the spelling, null-safe joins and identifiers included. What it would pass on with
another meaning, or with a plan that does not scale, is put right here and nowhere else.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Callable, Sequence

import sqlglot
from sqlglot import exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import ErrorLevel, SqlglotError

from duckpot.compiler.select import verbatim, with_line_breaks
from duckpot.compiler.spark_text import (
    RELATION,
    is_uri,
    raising,
    spark_files,
    spark_glob,
    spark_name,
    spark_numbered,
    spark_string,
)
from duckpot.errors import COUNT_OVERFLOW, EngineError, UndefinedError

# For x > 0: ten steps of the recurrence, then Stirling's series. `transform` names the argument.
_LGAMMA = (
    "transform(array(CAST({0} AS DOUBLE)), z -> CASE WHEN z = 0 THEN double('inf') "
    "WHEN z < 0 THEN double('nan') WHEN z IN (1, 2) THEN 0e0 "
    "ELSE (z + 9.5e0) * ln(z + 10) - (z + 10) + 0.9189385332046727e0 "
    + "".join(
        f"+ pow(z + 10, -{2 * k + 1}) / {divisor} "
        for k, divisor in enumerate(["12", "-360", "1260", "-1680", "1188", "(-360360e0 / 691)"])
    )
    + " ".join(f"- ln(z + {k})" for k in range(10))
    + " END)[0]"
)
_FUNCTIONS = {
    "error": "raise_error({0})",
    "hash": "(xxhash64({all}) & 9223372036854775807)",
    "isfinite": "(abs({0}) < double('inf'))",
    "lgamma": _LGAMMA,
    "list_position": "NULLIF(array_position({0}, {1}), 0)",
    "nfc_normalize": "CASE WHEN {0} RLIKE '[\\\\p{{M}}\\u1100-\\u11ff]' THEN raise_error("
    "'Spark SQL cannot compose the accents of ' || {0}) ELSE {0} END",
    "round_even": "bround({0}, {1})",
    "to_microseconds": "make_dt_interval(0, 0, 0, {0} * 0.000001)",
}
_TYPES = {
    exp.DType.UTINYINT: "SMALLINT",
    exp.DType.USMALLINT: "INT",
    exp.DType.UINT: "BIGINT",
    exp.DType.UBIGINT: "DECIMAL(20, 0)",
    exp.DType.INT128: "DECIMAL(38, 0)",
    exp.DType.TIMESTAMP_S: "TIMESTAMP_NTZ",
    exp.DType.TIMESTAMP_MS: "TIMESTAMP_NTZ",
    exp.DType.TIMESTAMP_NS: "TIMESTAMP_NTZ",
    exp.DType.INTERVAL: "INTERVAL DAY TO SECOND",
    exp.DType.UUID: "STRING",
}
_TOTALS = (exp.Sum, exp.Max, exp.Min, exp.Count, exp.Avg)


def to_spark(sql: str, standalone: bool = False) -> str:
    """A statement in Spark SQL. A `standalone` one is laid out, and needs no view of the engine."""
    spark = Dialect.get_or_raise("spark")
    spell = spark.generator(unsupported_level=ErrorLevel.IMMEDIATE, comments=False).sql
    try:
        query = sqlglot.parse_one(sql, read="duckdb")
        assert isinstance(query, exp.Query)
        _join_totals(query)
        _share_steps(query)
        _delay_errors(query)
        _stop_at_limit(query)
        for table in list(query.find_all(exp.Table)):
            if isinstance(table.this, exp.Func):
                table.set("this", verbatim(_relation(table.this, query, standalone)))
        for node in reversed(list(query.walk())):  # children first
            if (text := _scalar(node, spell)) is not None:
                node.replace(verbatim(text))
        writer = spark.generator(pretty=standalone, unsupported_level=ErrorLevel.IMMEDIATE)
        return with_line_breaks(writer.generate(query, copy=False))
    except (SqlglotError, RecursionError, IndexError) as error:
        raise EngineError(f"This has no Spark SQL: {str(error).splitlines()[0]}") from None


def _join_totals(query: exp.Query) -> None:
    """Turn each total over a window into a join with a grouping.

    A window moves all the rows of a partition to one task, and with no partition all the rows of
    the table. A grouping sums them where they are.
    """
    numbers = itertools.count(1)
    for select in reversed(list(query.find_all(exp.Select))):
        groups: dict[tuple[exp.Expr, ...], list[exp.Window]] = {}
        for window in select.find_all(exp.Window):
            whole = not (window.args.get("order") or window.args.get("spec"))
            if whole and isinstance(window.this, _TOTALS) and window.parent_select is select:
                groups.setdefault(tuple(window.args.get("partition_by") or ()), []).append(window)
        if not groups or any(select.args.get(part) for part in ("joins", "where", "group")):
            continue
        rows = select.args["from_"].this
        if isinstance(rows, exp.Subquery):
            name, step = f"duckpot_rows_{next(numbers)}", select.find_ancestor(exp.CTE)
            steps = list(query.ctes)
            place = next((i for i, each in enumerate(steps) if each is step), len(steps))
            steps.insert(place, exp.CTE(this=rows.this, alias=exp.TableAlias(this=verbatim(name))))
            query.set("with_", exp.With(expressions=steps))
            rows = rows.replace(exp.table_(name))
        for star in (each for each in select.expressions if isinstance(each, exp.Star)):
            rows.set("alias", exp.TableAlias(this=exp.to_identifier("t")))
            star.replace(exp.Column(this=exp.Star(), table=exp.to_identifier("t")))
        for keys, windows in groups.items():
            named = {key: f"duckpot_key_{next(numbers)}" for key in keys}
            on = [exp.NullSafeEQ(this=k.copy(), expression=exp.column(named[k])) for k in keys]
            for window in windows:
                named.setdefault(window.this, f"duckpot_total_{next(numbers)}")
                window.replace(exp.column(named[window.this]))
            totals = exp.select(*(exp.alias_(e, to) for e, to in named.items())).from_(rows.copy())
            if keys:
                totals.set("group", exp.Group(expressions=[key.copy() for key in keys]))
            join = exp.Join(this=totals.subquery(), on=exp.and_(*on) if on else exp.true())
            select.append("joins", join)


def _share_steps(query: exp.Query) -> None:
    """Compute once each step that is read twice.

    Spark has no MATERIALIZED, and copies a step into each reader unless the step is random. So it
    gets a random condition that always holds, which Spark drops after it has decided.
    """
    readers = Counter(table.name for table in query.find_all(exp.Table))
    for step in query.ctes:
        step.set("materialized", None)
        if readers[step.alias] > 1 and step.this.find(exp.Table):
            once = exp.Where(this=verbatim("rand() >= 0 /* so that it is computed once */"))
            rows = exp.From(this=exp.Subquery(this=step.this))
            step.set("this", exp.Select(expressions=[exp.Star()], from_=rows, where=once))


def _delay_errors(query: exp.Query) -> None:
    """Spark computes the columns of a group before HAVING, so a dropped group could raise."""
    for having in list(query.find_all(exp.Having)):
        assert isinstance(having.parent, exp.Select)
        for column in (each.unalias() for each in having.parent.expressions):
            if any(call.name.lower() == "error" for call in column.find_all(exp.Anonymous)):
                column.replace(exp.case().when(having.this, column))


def _stop_at_limit(query: exp.Query) -> None:
    """Read the first rows of a table in one task. Spark would start one for every block."""
    if {part for part, given in query.args.items() if given} == {"expressions", "from_", "limit"}:
        query.set("hint", exp.Hint(expressions=[verbatim("COALESCE(1)")]))


def _relation(call: exp.Func, query: exp.Query, standalone: bool) -> str:
    """What follows FROM in place of a table function."""
    if isinstance(call, exp.Anonymous) and call.name == RELATION:
        return str(call.expressions[standalone].name)
    if isinstance(call, exp.GenerateSeries) and call.args.get("is_end_exclusive"):
        bounds = filter(None, map(call.args.get, ("start", "end", "step")))
        return f"range({', '.join(bound.sql() for bound in bounds)})"
    files, *given = [*filter(None, [call.this]), *call.expressions] or [None]
    options = {each.this.name: each.expression for each in given if isinstance(each, exp.EQ)}
    is_ours = isinstance(files, exp.Array) and "hive_partitioning" in options
    if not is_ours or not isinstance(call, exp.ReadParquet | exp.ReadCSV):
        raise EngineError(
            f"This Pot reads {call.sql('duckdb').partition('(')[0].lower()}(...), which only "
            "DuckDB has. Read the data through dp.connect(spark), or write it with to_parquet()."
        )
    paths = [re.sub(r"\[([*?\[])\]", r"\1", each.name) for each in files.expressions]
    # Folders named key=value give variables, by the place of the file in the list.
    numbered = any(column.name == "file_index" for column in query.find_all(exp.Column))
    if isinstance(call, exp.ReadCSV):
        return _csv(paths, options, numbered)
    merged = {"mergeSchema": "true"} if "union_by_name" in options else {}
    whole = spark_files("parquet", list(map(spark_glob, paths)), merged)
    return spark_numbered(whole, paths) if numbered else whole


def _csv(paths: Sequence[str], options: dict[str, exp.Expr], numbered: bool) -> str:
    """The cells as text, with an error wherever Spark might not see what DuckDB does."""
    if options["skip"].to_py() > 1:
        raise EngineError(f"Spark SQL cannot skip the rows above the header of {paths[0]}.")
    by_lines = is_uri(paths[0]) and "parallel" not in options
    reading = {
        "sep": options["delim"].name,
        "header": str(options["skip"].to_py() == 1).lower(),
        "multiLine": str(not by_lines).lower(),
        "escape": '"',
        "nullValue": "\n",  # so that only an empty cell without quotes is NULL
        "ignoreLeadingWhiteSpace": "true",
        "unescapedQuoteHandling": "RAISE_ERROR",
        "mode": "FAILFAST",
    }
    files = spark_files("csv", list(map(spark_glob, paths)), reading)
    names = [spark_name(each.this.name) for each in options["columns"].expressions]
    index = ["file_index"] * numbered
    misread = raising(EngineError, "Spark cannot split these lines, or they are not UTF-8.")
    cells = [
        f"CASE WHEN contains({name}, '\\ufffd') THEN {misread} ELSE COALESCE({name}, '') END "
        f"AS {name}"
        for name in names
    ]
    rows = f"{spark_numbered(files, paths) if numbered else files} AS t({', '.join(names + index)})"
    if by_lines:  # a line that looks whole, but ends a quoted cell of several lines
        last = names[-1]
        rows += f""" WHERE CASE WHEN right({last}, 1) IN ('', '"') THEN {misread} ELSE TRUE END"""
    return f"(SELECT {', '.join(cells + index)} FROM {rows})"


def _scalar(node: exp.Expr, spell: Callable[[exp.Expr], str]) -> str | None:
    """Spark SQL for an expression that sqlglot would get wrong. It needs no session setting."""

    def text(part: exp.Expr) -> str:
        return f"({spell(part)})" if isinstance(part, exp.Binary | exp.Not) else spell(part)

    match node:
        case exp.Literal() if node.is_string and re.search(r"[\0-\x1f]|\$\{", node.name):
            return spark_string(node.name)
        case exp.Anonymous() if node.name.lower() in _FUNCTIONS:
            arguments = [text(each) for each in node.expressions]
            return _FUNCTIONS[node.name.lower()].format(*arguments, all=", ".join(arguments))
        case exp.RegexpFullMatch():
            return f"({text(node.this)} RLIKE ('^(?:' || {text(node.expression)} || ')\\\\z'))"
        case exp.StrToTime() | exp.Anonymous(this="try_strptime"):
            raise EngineError("Spark SQL reads only ISO dates as DuckDB does. Read these as text.")
        case exp.Chr(expressions=[exp.Literal() as code]):  # Spark's stops at 255
            return spark_string(chr(int(code.name)))
        case exp.IsInf():
            return f"(abs({text(node.this)}) = double('inf'))"
        case exp.DataType() if node.this in _TYPES:
            return _TYPES[node.this]
        case exp.DataType() if node.this is exp.DType.TIME:
            raise EngineError("Spark has no labels that are times of day. Read them as text.")
        case exp.Cast(this=exp.Sum()) if node.to.this is exp.DType.BIGINT:  # sum() may wrap around
            value = spell(node.this.this)
            overflow = raising(UndefinedError, COUNT_OVERFLOW)
            total = f"COALESCE(CAST(try_sum({value}) AS BIGINT), {overflow})"
            return f"CASE WHEN count({value}) > 0 THEN {total} END"
        case exp.Cast() if node.is_type(*exp.DataType.INTEGER_TYPES) and node.find_ancestor(
            exp.Where
        ):  # in a user's condition, where Spark would cut a fraction off
            x, to = spell(node.this), spell(node.to)
            return (
                f"CASE WHEN typeof({x}) IN ('double', 'float') "
                f"THEN CAST(bround(double({x})) AS {to}) "
                f"WHEN typeof({x}) LIKE 'decimal%' THEN CAST(round(double({x})) AS {to}) "
                f"ELSE {spell(node)} END"
            )
        case exp.Div():  # by zero, Spark gives NULL or an error
            x, y = spell(node.this.unnest()), text(node.expression)
            is_double = isinstance(node.this, exp.Cast) and node.this.is_type("double")
            x = x if is_double else f"CAST({x} AS DOUBLE)"
            divisor = node.expression.unnest()
            if divisor.is_number and divisor.to_py():
                return f"({x} / {y})"
            return f"COALESCE(try_divide({x}, {y}), {x} * pow({y}, -1))"
        case exp.Ln() if not isinstance(node.this, exp.Nullif):
            return _logarithm("ln", text(node.this))
        case exp.Log():
            base, of = (text(node.this), node.expression) if node.expression else ("10", node.this)
            if base in ("2", "10"):
                return _logarithm(f"log{base}", text(of))
            return f"({_logarithm('ln', text(of))} / ln({base}))"
    return None


def _logarithm(name: str, x: str) -> str:
    """Where a logarithm is infinite or not a number, Spark gives NULL."""
    outside = f"WHEN {x} = 0 THEN double('-inf') WHEN {x} < 0 THEN double('nan')"
    return f"CASE {outside} ELSE {name}({x}) END"
