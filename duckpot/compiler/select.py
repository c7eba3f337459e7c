"""Small builders of sqlglot trees. Scalar expressions arrive as text that is already safe."""

from __future__ import annotations

from collections.abc import Iterable, Sequence

from sqlglot import exp
from sqlglot.dialects.dialect import Dialect

_NEUTRAL = Dialect()


def verbatim(sql: str) -> exp.Var:
    """SQL that is passed on as it is. NULs stand for its line breaks, which would be indented."""
    return exp.Var(this=sql.replace("\n", "\0"))


def with_line_breaks(generated: str) -> str:
    """Generated SQL with the line breaks of its `verbatim` parts put back."""
    return generated.replace("\0", "\n")


def _all(conditions: Sequence[str]) -> exp.Var:
    return verbatim(" AND ".join(conditions) or "TRUE")


def select(
    columns: Iterable[str],
    source: str | exp.Query,
    *,
    joins: Iterable[tuple[str, Sequence[str]]] = (),
    outer: bool = False,
    where: Sequence[str] = (),
    group: Sequence[str] | None = None,
    having: str | None = None,
    order: Sequence[str] = (),
    limit: int | None = None,
) -> exp.Select:
    """One SELECT. Like any other grouping, that by no column gives no row for no rows."""
    table = (
        verbatim(source)
        if isinstance(source, str)
        else exp.Subquery(this=source, alias=verbatim("t"))
    )
    parts = {"expressions": [verbatim(each) for each in columns], "from_": exp.From(this=table)}
    side = "LEFT" if outer else None
    if joined := [exp.Join(this=verbatim(name), on=_all(on), side=side) for name, on in joins]:
        parts["joins"] = joined
    if where:
        parts["where"] = exp.Where(this=_all(where))
    if group:
        parts["group"] = exp.Group(expressions=[verbatim(each) for each in group])
    if having or group is not None and not group:
        parts["having"] = exp.Having(this=verbatim(having or "count(*) > 0"))
    if order:
        parts["order"] = exp.Order(expressions=[verbatim(each) for each in order])
    if limit is not None:
        parts["limit"] = exp.Limit(expression=exp.Literal.number(limit))
    return exp.Select(**parts)


def union(queries: Sequence[exp.Query]) -> exp.Query:
    """All the rows of the queries."""
    result = queries[0]
    for query in queries[1:]:
        result = exp.Union(this=result, expression=query, distinct=False)
    return result


def cte(name: str, query: exp.Query, materialized: bool) -> exp.CTE:
    """A named step."""
    alias = exp.TableAlias(this=verbatim(name))
    return exp.CTE(this=query, alias=alias, materialized=materialized or None)


def generate(steps: Sequence[exp.CTE], query: exp.Query, pretty: bool = False) -> str:
    """The steps and the last query as one statement."""
    if steps:
        query.set("with_", exp.With(expressions=list(steps)))
    # sqlglot's neutral dialect spells these clauses as DuckDB does, and is the quickest.
    generator = _NEUTRAL.generator(pretty=pretty, comments=False)
    return with_line_breaks(generator.generate(query, copy=False))
