"""Writing the Bayesian Interchange Format.

Other readers end a label at a comma or a bracket even inside quotes, so such characters are
written as %XX, and a property of the network says so.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from duckpot.engines.files import PathLike
from duckpot.errors import InputError
from duckpot.models.cells import combinations, row_keys, size
from duckpot.models.conditional import Conditional
from duckpot.models.textfile import write_text

ESCAPED = "duckpot_text = percent_encoded"
UNIFORM = "duckpot_absent = uniform"
MISSING = "%missing"

_WRITTEN_OUT = 1_000_000  # cells up to which absent rows are listed, as few readers know `default`
_BARE = re.compile(
    r"(?!(?:property|variable|probability|network|table|default)\Z)[\w.+<>=-]+(/\w+)*"
)
_UNSAFE = r"""[,;(){}\[\]|"\\\x00-\x1f\x7f-\x9f]|[^\S ]|\A | \Z|(?<= ) """


def write_bif(tables: Sequence[Conditional], path: PathLike) -> None:
    """Write a network's tables."""
    for table in tables:
        if table.partial:
            raise InputError(
                f"BIF cannot say that {table.child!r} is undefined where {table.first_absent()}. "
                "Fit with a prior above 0, or use save()."
            )
    write_text(path, _lines(tables))


def _spelled(label: Any, alone: bool, escaped: bool) -> str:
    """A name or a label in the file. Other readers cut one that stands `alone` at its spaces."""
    if label is None:
        return MISSING
    text = str(label)
    if escaped:
        text = re.sub(_UNSAFE + "|%" + "| " * alone, _percent, text) or "%_"
    return text if _BARE.fullmatch(text) else f'"{text}"'


def _percent(found: re.Match[str]) -> str:
    return "".join(f"%{byte:02X}" for byte in found[0].encode())


def _lines(tables: Sequence[Conditional]) -> Iterator[str]:
    domains = {table.child: table.cells.domains[-1] for table in tables}
    texts: list[tuple[Any, bool]] = [(table.child, not table.parents) for table in tables]
    texts += [(label, len(domain) == 1) for domain in domains.values() for label in domain.labels]
    escaped = any(
        text in (None, "") or re.search(_UNSAFE + "| " * alone, str(text)) for text, alone in texts
    )
    names = {table.child: _spelled(table.child, not table.parents, escaped) for table in tables}
    levels = {
        name: [_spelled(label, len(domain) == 1, escaped) for label in domain.labels]
        for name, domain in domains.items()
    }
    yield from ["network unknown {", *[f"  property {ESCAPED};"] * escaped, "}"]
    for name, labels in levels.items():
        yield f"variable {names[name]} {{"
        yield f"  type discrete [ {len(labels)} ] {{ {', '.join(labels)} }};"
        yield "}"
    for table in tables:
        given = (
            " | " + ", ".join(names[parent] for parent in table.parents) if table.parents else ""
        )
        yield f"probability ( {names[table.child]}{given} ) {{"
        yield from _entries(table, [levels[parent] for parent in table.parents])
        yield "}"


def _entries(table: Conditional, levels: Sequence[Sequence[str]]) -> Iterator[str]:
    cells = table.cells
    *parents, child = cells.domains
    if table.complete or size(cells.domains) <= _WRITTEN_OUT:
        settings, rows = combinations(parents), table.filled_in().pvals.reshape(-1, len(child))
    else:
        yield f"  property {UNIFORM};"
        yield f"  default {', '.join([repr(1 / len(child))] * len(child))};"
        settings, rows = table.settings, np.zeros((table.settings.shape[1], len(child)))
        places = np.unique(row_keys(parents, cells.codes[:-1]), return_inverse=True)[1]
        rows[places, cells.codes[-1]] = cells.pvals
    for codes, row in zip(settings.T.tolist(), rows.tolist(), strict=True):
        labels = ", ".join(spelled[code] for spelled, code in zip(levels, codes, strict=True))
        yield f"  {f'({labels})' if parents else 'table'} {', '.join(map(repr, row))};"
