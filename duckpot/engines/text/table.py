"""Counting text files: one scan that groups on raw cells, then types from the distinct ones."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import pyarrow as pa

from duckpot.engines.database import Database, Held, TextTable
from duckpot.engines.files import Listing
from duckpot.engines.request import Columns, Request
from duckpot.engines.text.labels import Column, Reading, settle
from duckpot.engines.text.notation import Notation, Shape
from duckpot.engines.text.subtotals import refuse_subtotals
from duckpot.engines.text.survey import Survey, survey
from duckpot.engines.text.weights import Weighing, summed, weigh
from duckpot.errors import EngineError, InputError, TooLargeError, UndefinedError
from duckpot.sqltext import fail, literal, quote
from duckpot.tables import Relation
from duckpot.variables import PVAL, Var, schema

_LARGEST = 2**63 - 1
_MOST_WRITTEN_OUT = 100_000  # cells


class Rows(NamedTuple):
    """SQL for the rows of some files."""

    source: str  # what follows FROM
    cells: dict[str, str]  # the raw text of each column asked for
    odd: str = "FALSE"  # whether a row may be something else than data
    watched: Sequence[str] = ()  # the columns that `odd` looks at


class Reader(ABC):
    """The rows of text files in one format. It learns about them from scans that go wrong."""

    notation: Notation

    @abstractmethod
    def rows(self, db: Database, columns: Sequence[str]) -> Rows:
        """These columns, for a scan."""

    @abstractmethod
    def recover(self, db: Database, cause: Exception | None) -> bool:
        """After a scan failed or misread cells, whether another will do better. May raise."""

    def accepts_odd_rows(self, rows: Rows, db: Database, columns: Sequence[str]) -> bool:
        """After a scan met odd rows, whether to leave them out. If not, it is repeated."""
        return True

    @abstractmethod
    def standalone(self, db: Database, columns: Sequence[str]) -> Rows | None:
        """These columns, after a scan, for another connection. None if they come from a copy."""

    def subtotals(self, weighted: bool) -> dict[str, str]:
        """After a scan, the columns that may label rows of totals, and a pattern for those."""
        return {}

    def check(self, column: str, cells: Survey) -> None:
        """Raise if a scan shows that a column cannot be used."""
        return


@dataclass(eq=False, repr=False, kw_only=True)
class Scanned(TextTable):
    """Text files as a table."""

    reader: Reader
    columns: Columns
    readings: dict[str, Reading] = field(default_factory=dict)  # by column, once proved
    levels: dict[str, int] = field(default_factory=dict)  # distinct raw cells, by column
    weighing: Weighing | None = None
    scanned: bool = False

    @staticmethod
    def of(
        reader: Reader,
        columns: Columns,
        listing: Listing,
        own: Sequence[str],
        label: str,
        rows: float,
    ) -> Scanned:
        """The table. `own` are the columns that the files hold; the others come from folders."""
        readings = {}
        for key, values in folder_columns(listing, own).items():
            if key not in columns.types:
                whole = any(isinstance(value, int) for value in values)
                readings[key] = _FOLDER_NUMBERS if whole else _FOLDER_TEXT
        types = {**{key: each.type for key, each in readings.items()}, **columns.types}
        variables = [Var(name, types.get(column)) for name, column in columns.vars.items()]
        return Scanned(
            label=label,
            vars=schema([*variables, *filter(None, [columns.spread])]),
            weights=tuple(columns.weights),
            spread=columns.spread.name if columns.spread else None,
            exact=not columns.weights,  # until a scan shows it
            rows=rows * max(1, len(columns.weights)),
            reader=reader,
            columns=columns,
            readings=readings,
        )

    def count(self, db: Database, names: Sequence[str]) -> Relation:
        groups = self._scan(db, names)
        aliases = self._aliases(names)
        exact = self.weighing is None or self.weighing.exact
        source, total = f"{groups.name} WHERE NOT odd", "n"
        if self.weighing is not None:
            parts = [
                f"SELECT {''.join(f'{alias}, ' for alias in aliases.values())}"
                f"{literal(name)} AS spread, {self.weighing.of_group(f'w{i}')} AS n FROM {source}"
                for i, name in enumerate(self.weights)
            ]
            source = f"({union(parts)}) AS weighed"
        labels = [
            "spread" if name == self.spread else self._spell(name, aliases[self.columns.vars[name]])
            for name in names
        ]
        if self.weights or not names or any(self.readings[each].merges for each in aliases):
            total = self._total(exact)
            keys = ", ".join(str(position + 1) for position in range(len(names)))
            source += f" GROUP BY {keys}" if names else " HAVING count(*) > 0"
        # Inner names cannot be mistaken for the variables, whatever those are called.
        inner = [f"{label} AS label{i}" for i, label in enumerate(labels)] + [f"{total} AS total"]
        outer = [f"label{i} AS {quote(name)}" for i, name in enumerate(names)] + [
            f"total AS {PVAL}"
        ]
        held = db.hold(
            f"SELECT {', '.join(outer)} FROM (SELECT {', '.join(inner)} FROM {source}) AS t"
        )
        return Relation(
            label=self.label,
            sql=held.name,
            keeps=held,
            vars=self._variables(names),
            weights=(PVAL,),
            exact=exact,
            unique=True,
            rows=held.rows,
            distinct={
                name: self.levels[column]
                for name in names
                if (column := self.columns.vars.get(name)) in self.levels
            },
        )

    def typed(self, db: Database, names: Sequence[str]) -> Relation:
        aliases = self._aliases(names)
        if not self.scanned or aliases.keys() - self.readings.keys():
            self._scan(db, names)
        rows = self.reader.standalone(db, [*aliases, *self.columns.weights.values()])
        if rows is None or {name.lower() for name in names} & {w.lower() for w in self.weights}:
            return self._written_out(db, names)
        outputs = {
            name: self._spell(name, rows.cells[self.columns.vars[name]])
            for name in names
            if name != self.spread
        }
        if self.weighing is not None:
            for name, column in self.columns.weights.items():
                outputs[name] = self.weighing.spell(rows.cells[column])
        shown = ", ".join(
            value if value == quote(name) else f"{value} AS {quote(name)}"
            for name, value in outputs.items()
        )
        where = "" if rows.odd == "FALSE" else f" WHERE NOT ({rows.odd})"
        return Relation(
            label=self.label,
            sql=f"(SELECT {shown or '1'} FROM {rows.source}{where})",
            keeps=self,
            vars=self._variables(list(dict.fromkeys([*names, *filter(None, [self.spread])]))),
            weights=self.weights,
            spread=self.spread,
            exact=self.weighing is None or self.weighing.exact,
            rows=self.rows,
        )

    def _written_out(self, db: Database, names: Sequence[str]) -> Relation:
        """The counts themselves, for files that no standalone statement can read."""
        counts = self.count(db, names)
        if (counts.rows or 0) > _MOST_WRITTEN_OUT:
            raise TooLargeError(
                f"SQL cannot read {self.label} as it is, and its {counts.rows:,} counts are too "
                "many to list in a statement. Save the Pot with to_parquet() and read that."
            )
        return counts

    def head(self, db: Database, names: Sequence[str], rows: int) -> pa.Table:
        while True:
            found = self.reader.rows(db, list(self._aliases(names)))
            cells = {name: found.cells.get(column) for name, column in self.columns.vars.items()}
            outputs = [f"{cells.get(name, 'NULL')} AS {quote(name)}" for name in names]
            try:
                return db.fetch(
                    f"SELECT {', '.join(outputs) or 1} FROM {found.source} LIMIT {rows}"
                )
            except (EngineError, InputError) as error:
                if not self.reader.recover(db, error):
                    raise

    def _aliases(self, names: Sequence[str]) -> dict[str, str]:
        """The name in a scan of each column that holds one of these variables."""
        columns = dict.fromkeys(self.columns.vars[name] for name in names if name != self.spread)
        return {column: f"v{position}" for position, column in enumerate(columns)}

    def _spell(self, name: str, raw: str) -> str:
        return self.readings[self.columns.vars[name]].spell(raw)

    def _variables(self, names: Sequence[str]) -> dict[str, Var]:
        found = {name: self.vars[name] for name in names}
        for name in found.keys() - {self.spread}:
            reading = self.readings[self.columns.vars[name]]
            found[name] = Var(name, reading.type, complete=reading.complete)
        return found

    def _total(self, exact: bool) -> str:
        if not self.weights:
            return "CAST(sum(n) AS BIGINT)"
        limit = "a 64-bit integer. Give them the type 'float'" if exact else "a double"
        overflow = fail(
            UndefinedError, f"The weights of {{}} overflow {limit}.", literal(self.label)
        )
        if exact:
            return f"CASE WHEN sum(n) > {_LARGEST} THEN {overflow} ELSE CAST(sum(n) AS BIGINT) END"
        return f"CASE WHEN isfinite(sum(n)) THEN sum(n) + 0 ELSE {overflow} END"

    def _scan(self, db: Database, names: Sequence[str]) -> Held:
        """Group the rows on their raw cells, and settle the columns that are not yet proved."""
        aliases = self._aliases(names)
        weights = {column: f"w{i}" for i, column in enumerate(self.columns.weights.values())}
        columns = [*aliases, *weights]
        while True:
            rows = self.reader.rows(db, columns)
            try:
                groups = db.gather(self._grouping(rows, aliases, weights))
            except (EngineError, InputError) as error:
                if self.reader.recover(db, error):
                    continue
                raise
            data = f"{groups.name} WHERE NOT odd"
            sources = {
                alias: f"SELECT {alias} AS raw FROM {data}"
                for column, alias in aliases.items()
                if column not in self.readings
            }
            if weights and self.weighing is None:
                sources["weights"] = union(
                    [f"SELECT {w} AS raw FROM {data}" for w in weights.values()]
                )
            if rows.odd != "FALSE":
                sources["odd"] = f"SELECT 'odd' AS raw FROM {groups.name} WHERE odd"
            surveys = survey(db, self.reader.notation, sources)
            met_odd = "odd" in surveys and surveys["odd"].distinct
            if met_odd and not self.reader.accepts_odd_rows(rows, db, columns):
                continue
            misread = any(Shape.MISREAD in each.examples for each in surveys.values())
            if not (misread and self.reader.recover(db, None)):
                break
        for column, alias in aliases.items():
            if alias in surveys:
                self.reader.check(column, surveys[alias])
                given = self.columns.types.get(column)
                self.readings[column] = settle(Column(surveys[alias], column, self.label), given)
                self.levels[column] = surveys[alias].distinct
        if "weights" in surveys:
            self.weighing = weigh(
                surveys["weights"], data, weights, self.label, self._weight_types()
            )
        if not self.scanned:
            self._refuse_subtotals(db, weights)
        self.scanned = True
        return groups

    def _refuse_subtotals(self, db: Database, weights: dict[str, str]) -> None:
        for column, pattern in self.reader.subtotals(bool(weights)).items():
            if self.weighing is not None and column not in weights:
                rows = self.reader.rows(db, [column, *weights])
                groups = db.gather(self._grouping(rows, {column: "raw"}, weights))
                mass = " + ".join(map(self.weighing.of_group, weights.values()))
                counts = f"SELECT raw, {mass} AS n FROM {groups.name} WHERE NOT odd"
                refuse_subtotals(db, counts, pattern, column, self.label)

    def _weight_types(self) -> set[str]:
        types = self.columns.types
        return {types[column] for column in self.columns.weights.values() if column in types}

    def _grouping(self, rows: Rows, aliases: dict[str, str], weights: dict[str, str]) -> str:
        keys = [f"{rows.cells[column]} AS {alias}" for column, alias in aliases.items()]
        totals = [] if weights else ["count(*) AS n"]
        for column, alias in weights.items():
            whole_only = "BIGINT" in self._weight_types()
            key, sums = summed(rows.cells[column], alias, self.reader.notation, whole_only)
            keys.append(key)
            totals += sums
        # If the groups tell which rows are odd, that is tested once a group and not once a row.
        by_group = aliases and aliases.keys() >= set(rows.watched)
        (totals if by_group else keys).append(f"{rows.odd} AS odd")
        return (
            f"SELECT {', '.join(keys + totals)} FROM {rows.source} "
            f"GROUP BY {', '.join(str(position + 1) for position in range(len(keys)))}"
        )


_FOLDER_TEXT = Reading("VARCHAR", lambda raw: raw, merges=False)
_FOLDER_NUMBERS = Reading("BIGINT", lambda raw: f"CAST({raw} AS BIGINT)", merges=False)


def folder_columns(listing: Listing, own: Sequence[str]) -> dict[str, list[str | int | None]]:
    """The keys of the Hive folders that are not columns of the files, with each file's value."""
    taken = {name.lower() for name in own}
    return {key: each for key, each in listing.partitions.items() if key.lower() not in taken}


def folder_value(values: Sequence[str | int | None]) -> str:
    """The text of a folder's value in a reader of several files, given each file's."""
    texts = [literal(None if value is None else str(value)) for value in values]
    if len(set(texts)) == 1:
        return f"CAST({texts[0]} AS VARCHAR)"
    return f"[{', '.join(texts)}][CAST(file_index AS BIGINT) + 1]"


def match(request: Request, names: Sequence[str], hidden: set[str], label: str) -> Columns:
    """The request among these columns. A hidden one is a variable only if `vars` names it."""
    columns = request.match(names, label)
    if request.vars is not None:
        return columns
    return columns._replace(vars={k: v for k, v in columns.vars.items() if v not in hidden})


def union(queries: Sequence[str]) -> str:
    """UNION ALL as a balanced tree, which stays within a parser's depth however many there are."""
    if len(queries) <= 50:
        return " UNION ALL ".join(queries)
    half = len(queries) // 2
    return f"({union(queries[:half])}) UNION ALL ({union(queries[half:])})"
