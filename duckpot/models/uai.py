"""Reading the format of the UAI inference competitions."""

from __future__ import annotations

import itertools
import math
import re
from typing import Literal

import numpy as np

from duckpot.engines.files import PathLike
from duckpot.errors import InputError
from duckpot.models.cells import Cells, Codes, Domain, size
from duckpot.models.conditional import TableError
from duckpot.models.model import Model
from duckpot.models.network import BayesNet
from duckpot.models.textfile import at_line, read_text
from duckpot.pot import Pot

_MOST_LEVELS = 10_000_000  # of all the variables together
_NAMED = re.compile(r"\d   # \S")  # how pyAgrum ends the line of each scope


def read_uai(
    path: PathLike, encoding: str = "utf-8", fastest_parent: Literal["first", "last"] | None = None
) -> Model:
    """The model in a UAI file, or a `.gz` of one: a `BayesNet` for BAYES, a `Model` for MARKOV.

    The variables are named `var_0`, `var_1` and so on, and their levels are 0, 1 and so on. In a
    BAYES table the last parent changes fastest, but pyAgrum writes the first so. A file that looks
    like pyAgrum's is refused until `fastest_parent` says which it is.
    """
    if fastest_parent not in (None, "first", "last"):
        raise InputError(f"fastest_parent= is 'first' or 'last', not {fastest_parent!r}.")
    text = read_text(path, encoding)
    words = _Words(path, text)
    kind = words.take(1, "MARKOV or BAYES")[0].upper()
    if kind not in ("MARKOV", "BAYES"):
        raise words.unexpected("MARKOV or BAYES")
    domains: list[Domain] = []
    room = _MOST_LEVELS
    for i in range(words.integer("the number of variables", 1)):
        levels = words.integer(f"the number of levels of variable {i}", 1, room)
        domains.append(Domain.of(f"var_{i}", range(levels)))
        room -= levels
    scopes, places = [], []
    for i in range(words.integer("the number of tables")):
        count = words.integer(f"the number of variables of table {i}", int(kind == "BAYES"))
        about = f"a variable of table {i}"
        scopes.append([domains[words.integer(about, 0, len(domains) - 1)] for _ in range(count)])
        places.append(words.at - 1)
        if len(set(scopes[-1])) < count:
            raise words.fault(f"Table {i} names a variable twice.")
    if kind == "BAYES" and fastest_parent == "first":
        scopes = [[*scope[-2::-1], scope[-1]] for scope in scopes]
    elif kind == "BAYES" and not fastest_parent and len(_NAMED.findall(text)) == len(scopes):
        for place in (place for place, s in zip(places, scopes, strict=True) if len(s) > 2):
            raise words.fault(
                "The order of this table is unclear: the file looks like pyAgrum's, whose first "
                "parent changes fastest. Set fastest_parent to 'first', or to 'last' as is usual.",
                place,
            )
    tables = []
    for i, scope in enumerate(scopes):
        count = words.integer(f"the number of cells of table {i}", size(scope), size(scope))
        tables.append(Cells.dense(scope, words.weights(count, f"a weight of table {i}")))
    if words.at < len(words.words):
        words.at += 1
        raise words.unexpected("the end of the file")
    if kind == "BAYES":
        return _network(words, domains, tables, places)
    used = {domain for scope in scopes for domain in scope}
    tables += [Cells.dense([d], np.ones(len(d))) for d in domains if d not in used]
    model = Model([Pot._of(table.take(table.pvals > 0).node()) for table in tables])
    model._vars = {domain.var.name: domain.var for domain in domains}
    return model


def _network(
    words: _Words, domains: list[Domain], tables: list[Cells], places: list[int]
) -> BayesNet:
    """The last variable of each table is its child."""
    children: dict[str, int] = {}
    for i, table in enumerate(tables):
        if children.setdefault(table.names[-1], i) != i:
            raise words.fault(f"{table.names[-1]} is the child of a second table.", places[i])
    names = [domain.var.name for domain in domains]
    if lacking := [name for name in names if name not in children]:
        raise words.fault(f"{lacking[0]} is the child of no table.", 2 + len(domains))
    try:
        return BayesNet._of({name: tables[children[name]] for name in names})
    except TableError as error:
        raise words.fault(str(error), places[children[error.variable]]) from None


class _Words:
    """The words of a file, taken in turn."""

    def __init__(self, path: PathLike, text: str) -> None:
        self.path, self.text = path, re.sub(r"#.*", "", text)
        self.words = self.text.split()
        self.at = 0

    def fault(self, message: str, word: int | None = None) -> InputError:
        """The error at a word, by default the last one taken."""
        found = re.finditer(r"\S+", self.text)
        place = next(itertools.islice(found, self.at - 1 if word is None else word, None), None)
        position = place.start() if place else len(self.text.rstrip())
        return at_line(self.path, self.text, position, message)

    def unexpected(self, expected: str) -> InputError:
        ended = self.at > len(self.words)
        found = "the end of the file" if ended else repr(self.words[self.at - 1][:40])
        return self.fault(f"Expected {expected}, but found {found}.")

    def take(self, count: int, expected: str) -> list[str]:
        self.at = min(self.at + count, len(self.words) + 1)
        if self.at > len(self.words):
            raise self.unexpected(expected)
        return self.words[self.at - count : self.at]

    def integer(self, expected: str, low: int = 0, high: float = math.inf) -> int:
        (word,) = self.take(1, expected)
        if not re.fullmatch(r"[0-9]{1,18}", word) or not low <= int(word) <= high:
            most = f"{high:,}" if high < 10**18 else "more"
            span = (
                most
                if low == high
                else f"{low} or {most}"
                if most == "more"
                else f"{low} to {most}"
            )
            raise self.unexpected(f"{expected} ({span})")
        return int(word)

    def weights(self, count: int, expected: str) -> Codes:
        words = self.take(count, expected)
        try:
            values = np.array(words, float)
            if ((values >= 0) & (values < math.inf)).all():
                return values
        except ValueError:
            pass
        if count > 1:
            self.at -= count
            for _ in range(count):
                self.weights(1, expected)
        raise self.unexpected(f"{expected}, finite and not negative")
