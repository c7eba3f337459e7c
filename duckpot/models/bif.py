"""Reading the Bayesian Interchange Format.

The file is cut into statements by one regular expression and a table's numbers are converted
together, since a grammar-driven parser takes seconds over the larger published networks.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any, NamedTuple
from urllib.parse import unquote

import numpy as np

from duckpot.engines.files import PathLike
from duckpot.errors import InputError, listed
from duckpot.models.bif_writer import ESCAPED, MISSING, UNIFORM
from duckpot.models.cells import Cells, Codes, Domain, first_absent, row_keys, setting, size
from duckpot.models.conditional import Absent, TableError
from duckpot.models.network import BayesNet
from duckpot.models.textfile import at_line, read_text
from duckpot.variables import schema

_MOST_CELLS = 20_000_000  # that a `default` entry is written out to
_ASIDE = re.compile(
    r"""\]\s*\{|"[^"\n]*"|//[^\n]*|/\*(?:.*?\*/)?"""
    r"""|[{;]\s*+property\s(?:[^;"\n]|"[^"\n]*")*+(?=;)""",
    re.DOTALL,
)
_STATEMENT = re.compile(r"\s*+([^{};]*+)([{};]|\Z)")
_HEAD = re.compile(
    r"(network|variable)\b\s*(.*)|probability\s*\((.*)\)\s*", re.DOTALL | re.IGNORECASE
)
_TYPE = re.compile(r"type\s+discrete\s*\[\s*(\d{1,9})\s*\]\s*", re.IGNORECASE)
_ENTRY = re.compile(r"(table|default|property)(?![A-Za-z_])", re.IGNORECASE)
_QUOTED = re.compile(r"\0(\d+)\0")


def read_bif(path: PathLike, encoding: str = "utf-8") -> BayesNet:
    """The network in a BIF file, or a `.gz` of one. Labels are text, in their declared order."""
    return _Reader(path, read_text(path, encoding)).network()


class _Statement(NamedTuple):
    text: str
    end: str  # one of {, } and ; or nothing at the end of the file
    at: int


class _Reader:
    def __init__(self, path: PathLike, text: str) -> None:
        self.path, self.text = path, text
        self.quoted: list[str] = []
        self.escaped = False
        if "\0" in text:
            raise self.fault(text.index("\0"), "This is not BIF: it holds a NUL character.")
        if "/" in text or '"' in text or "property" in text:
            self.text = _ASIDE.sub(self._set_aside, text)
        self.statements = (
            _Statement(m[1], m[2], m.start(1)) for m in _STATEMENT.finditer(self.text)
        )
        self.domains: dict[str, Domain] = {}
        self.folded: dict[str, Domain] = {}  # the same, by their names in lower case
        self.declared: dict[str, int] = {}
        self.absent: dict[str, Absent] = {}

    def fault(self, at: int, message: str) -> InputError:
        return at_line(self.path, self.text, at, message)

    def _set_aside(self, found: re.Match[str]) -> str:
        """Blank out comments and properties, and number quoted text. Lines keep their numbers."""
        text = found[0]
        if text == "/*":
            raise self.fault(found.start(), "This comment is never closed.")
        if text[0] == '"':
            self.quoted.append(text[1:-1])
            return f"\0{len(self.quoted) - 1}\0"
        if text[0] == "]" or text.endswith((ESCAPED, UNIFORM)) and text[0] != "/":
            return text
        return (" " if text[0] == "/" else text[0]) + "\n" * text.count("\n")

    def unexpected(self, statement: _Statement, expected: str) -> InputError:
        text = _QUOTED.sub(lambda m: f'"{self.quoted[int(m[1])]}"', statement.text)
        found = " ".join((text + statement.end).split())
        shown = (
            repr(found if len(found) < 60 else found[:60] + "...")
            if found
            else "the end of the file"
        )
        return self.fault(statement.at, f"Expected {expected}, but found {shown}.")

    def word(self, text: str) -> Any:
        word = " ".join(text.split())
        if "\0" in word:
            word = _QUOTED.sub(lambda m: self.quoted[int(m[1])], word)
        if self.escaped:
            return None if word == MISSING else unquote(word.replace("%_", ""))
        return word

    def words(self, text: str, count: int | None = None) -> list[Any]:
        """A list, separated by commas or else by spaces."""
        if "," in text or count == 1:
            return [self.word(each) for each in text.split(",") if each.strip()]
        return [self.word(each) for each in re.findall(r"\0\d+\0|[^\s\0]+", text)]

    def network(self) -> BayesNet:
        blocks = []
        for statement in self.statements:
            if not statement.text and statement.end in ("", ";"):
                continue
            head = _HEAD.fullmatch(statement.text)
            if not head or statement.end != "{":
                raise self.unexpected(statement, "a network, variable or probability block")
            if head[1] is None:
                blocks.append((head[3], statement.at, list(self.block())))
            elif head[1].lower() == "variable":
                self.variable(self.word(head[2]) if head[2] else None, statement.at)
            else:
                for entry in self.block():
                    raise self.unexpected(entry, "a property")
        tables, places = {}, {}
        for head_text, at, entries in blocks:
            table = self.table(self.family(head_text, at), at, entries)
            if (child := table.names[-1]) in tables:
                raise self.fault(at, f"{child!r} has a second probability block.")
            tables[child], places[child] = table, at
        for name, at in self.declared.items():
            if name not in tables:
                raise self.fault(at, f"{name!r} has no probability block.")
        if not tables:
            raise self.fault(0, "There is no variable in this file.")
        try:
            return BayesNet._of({name: tables[name] for name in self.declared}, self.absent)
        except TableError as error:
            raise self.fault(places[error.variable], str(error)) from None

    def block(self) -> Iterator[_Statement]:
        """The statements up to the closing brace, without properties."""
        for statement in self.statements:
            text, end, _ = statement
            if not end or end == "}" and text:
                raise self.unexpected(statement, "an entry that ends in ';', or '}'")
            if end == "}":
                return
            if text[:8].lower() == "property" and end == ";" and not text.endswith(UNIFORM):
                self.escaped |= text.endswith(ESCAPED)
            elif text or end == "{":
                yield statement

    def variable(self, name: str | None, at: int) -> None:
        if name is None or name in self.domains:
            raise self.fault(at, f"{name!r} is declared twice." if name else "A name is missing.")
        for entry in self.block():
            declared = _TYPE.fullmatch(entry.text)
            if not declared or entry.end != "{" or name in self.domains:
                raise self.unexpected(entry, "one 'type discrete [ n ] { levels };'")
            listing = next(self.statements)
            if listing.end != "}":
                raise self.unexpected(listing, f"the levels of {name!r} and '}}'")
            labels = self.words(listing.text, int(declared[1]))
            if not 0 < int(declared[1]) == len(labels) == len(set(labels)):
                message = (
                    f"{name!r} needs {declared[1]} different levels, but has: {listed(labels)}."
                )
                raise self.fault(entry.at, message)
            self.domains[name] = Domain.of(name, labels, declared=True)
        if name not in self.domains:
            raise self.fault(at, f"{name!r} has no 'type discrete' entry.")
        self.declared[name] = at
        alike = (d.var for other, d in self.domains.items() if other.lower() == name.lower())
        try:
            schema(alike if name.lower() in self.folded else [self.domains[name].var])
        except InputError as error:
            raise self.fault(at, str(error)) from None
        self.folded[name.lower()] = self.domains[name]

    def family(self, text: str, at: int) -> list[Domain]:
        """The parents and then the child of a probability block."""
        child, bar, parents = text.partition("|")
        names = self.names(child) + self.names(parents)
        if not names or bar and len(self.names(child)) != 1:
            raise self.fault(at, "Expected 'probability ( child | parents )'.")
        if unknown := [name for name in names if name.lower() not in self.folded]:
            raise self.fault(at, f"The variable {unknown[0]!r} is not declared.")
        domains = [self.folded[name.lower()] for name in (*names[1:], names[0])]
        if len(set(domains)) < len(domains):
            raise self.fault(at, f"The table of {names[0]!r} names a variable twice.")
        return domains

    def names(self, text: str) -> list[str]:
        whole = str(self.word(text)).lower() in self.folded
        return [str(name) for name in self.words(text, 1 if whole else None)]

    def table(self, domains: list[Domain], at: int, entries: list[_Statement]) -> Cells:
        *parents, child = domains
        name = child.var.name
        rows: list[_Statement] = []
        settings: list[list[int]] = []
        special: dict[str, Codes] = {}
        spellings: list[dict[str, int]] = [{} for _ in parents]
        for entry in entries:
            labels, _, numbers = entry.text.rpartition(")")
            if labels[:1] == "(" and entry.end == ";":
                settings.append(self.setting(labels[1:], parents, spellings, entry.at))
                rows.append(_Statement(numbers, ";", entry.at))
                continue
            keyword = _ENTRY.match(entry.text)
            if not keyword or entry.end != ";" or (kind := keyword[1].lower()) in special:
                raise self.unexpected(entry, "'( levels ) numbers;', or one 'table' or 'default'")
            rest = entry._replace(text=entry.text[keyword.end() :])
            if kind == "property":
                self.absent[name] = "uniform"
            else:
                special[kind] = self.numbers(
                    [rest], size(domains if kind == "table" else [child]), name
                )
        codes = np.array(settings, np.int32).reshape(len(rows), len(parents)).T
        pvals = self.numbers(rows, len(child), name)
        keys = row_keys(parents, codes)
        _, first, counts = np.unique(keys, return_index=True, return_counts=True)
        if len(first) < len(rows):
            again = np.flatnonzero(keys == keys[first[counts.argmax()]])[1]
            message = f"{name!r} has a second row for {setting(parents, codes[:, again])}."
            raise self.fault(rows[again].at, message)
        default = special.get("default")
        if default is not None and size(domains) > _MOST_CELLS and np.ptp(default) == 0:
            self.absent[name] = "uniform"
        if name in self.absent and rows and "table" not in special:
            levels = np.tile(np.arange(len(child)), len(rows))
            return Cells(
                tuple(domains), np.vstack([codes.repeat(len(child), 1), levels]), pvals.ravel()
            )
        if "table" in special:
            dense = special["table"].reshape(len(child), -1).T.copy()
        elif default is None and len(rows) < size(parents):
            lacking = f" has no row for {first_absent(parents, codes)}" if parents else " is empty"
            raise self.fault(at, f"The table of {name!r}{lacking}.")
        elif size(domains) > max(_MOST_CELLS, pvals.size):
            raise self.fault(at, f"The default of {name!r} fills more than {_MOST_CELLS:,} cells.")
        else:
            dense = np.empty((size(parents), len(child)))
            dense[:] = 0 if default is None else default
        dense[keys] = pvals
        return Cells.dense(domains, dense)

    def setting(
        self, text: str, parents: list[Domain], spellings: list[dict[str, int]], at: int
    ) -> list[int]:
        """The positions of a row's levels. `spellings` remembers texts that were read before."""
        parts = text.split(",")
        try:
            return [known[part] for known, part in zip(spellings, parts, strict=True)]
        except (KeyError, ValueError):
            labels = self.words(text, len(parents))
        if len(labels) != len(parents):
            names = listed(parent.var.name for parent in parents)
            raise self.fault(at, f"Expected a level for each of {names}, not: {listed(labels)}.")
        for label, parent in zip(labels, parents, strict=True):
            if label not in parent.positions:
                known = listed(parent.labels)
                raise self.fault(at, f"{label!r} is not a level of {parent.var.name!r}: {known}.")
        codes = [parent.positions[label] for label, parent in zip(labels, parents, strict=True)]
        if len(parts) == len(codes) and all(part.strip() for part in parts):
            for spelled, part, code in zip(spellings, parts, codes, strict=True):
                spelled[part] = code
        return codes

    def numbers(self, rows: list[_Statement], count: int, name: str) -> Codes:
        """A row of `count` probabilities for each statement."""
        texts = [row.text.replace(",", " ").split() for row in rows]
        try:
            values = np.array(texts, float).reshape(len(rows), count)
            if ((values >= 0) & (values < 2)).all():
                return values
        except ValueError:
            pass
        for row in rows if len(rows) > 1 else ():
            self.numbers([row], count, name)
        raise self.unexpected(rows[0], f"{count} probabilities for {name!r} and then ';'")
