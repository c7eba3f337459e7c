"""A matrix of relative risks."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from duckpot import groups, stats
from duckpot.errors import InputError, UndefinedError, import_extra
from duckpot.plot import canvas
from duckpot.plot.discrete import coloured_table
from duckpot.pot import Pot, collect

Conditions = Mapping[str, Any] | Iterable[str | Mapping[str, Any]] | str | None

_MOST_CELLS = 900


def relative_risks(
    p: Pot,
    events: Conditions = None,
    exposures: Conditions = None,
    ax: Any = None,
    *,
    level: float = 0.95,
    title: str | None = None,
) -> Any:
    """Draw the risk ratio of each event (across) for each exposure (down), with its interval.

    Each argument is a dict with one level for each variable, or a list of evidence dicts or of
    variables that are 1 or 0. By default the events are all the variables, and the exposures are
    the events. A ratio that is undefined is left grey. Returns the matplotlib axes.
    """
    matplotlib = import_extra("matplotlib", "plot")
    p = Pot(p)
    groups.require_counts(p._node)
    columns = _listed(p.vars if events is None else events)
    rows = columns if exposures is None else _listed(exposures)
    if not 0 < len(rows) * len(columns) <= _MOST_CELLS:
        raise InputError(
            f"A matrix of risks shows from 1 to {_MOST_CELLS} pairs, not {len(rows)} by "
            f"{len(columns)}. Choose some with events= and exposures=."
        )
    places = [
        (i, j) for i, j in np.ndindex(len(rows), len(columns)) if not rows[i].keys() & columns[j]
    ]
    tables = collect({(i, j): p[[*rows[i], *columns[j]]] for i, j in places})
    ratios = np.full((len(rows), len(columns)), np.nan)
    texts = [[""] * len(columns) for _ in rows]
    failure = UndefinedError("There is nothing to compare: each pair shares a variable.")
    for (i, j), table in tables.items():
        try:
            ratios[i, j], low, high = stats.risk(table, columns[j], rows[i], level).ratio
            texts[i][j] = f"{ratios[i, j]:.3g}\n{low:.3g} to {high:.3g}".replace("inf", "∞")
        except UndefinedError as error:
            failure, texts[i][j] = error, "undefined"
    if np.isnan(ratios).all():
        raise failure

    usable = ratios[np.isfinite(ratios) & (ratios > 0)]
    most = max(usable.max(initial=2), 1 / usable.min(initial=1))
    shades = matplotlib.colormaps["RdBu_r"].with_extremes(bad="0.85")
    down, across = ([_named(each) for each in side] for side in (rows, columns))
    norm = matplotlib.colors.LogNorm(1 / most, most)
    ax, image = coloured_table(
        ax, ratios.clip(1 / most, most), down, across, texts, cmap=shades, norm=norm
    )
    marks = most ** np.linspace(-1, 1, 5)
    bar = ax.figure.colorbar(image, ax=ax, label="relative risk")
    bar.set_ticks(marks, labels=[f"{mark:.3g}" for mark in marks])
    bar.minorticks_off()
    ax.set(xlabel="event", ylabel="exposure")
    note = f"Against those not exposed, with {100 * level:g}% intervals." * bool(ax.texts)
    return canvas.finish(ax, title, [note])


def _listed(conditions: Any) -> list[Mapping[str, Any]]:
    if isinstance(conditions, Mapping):
        return [{name: level} for name, level in conditions.items()]
    each = [conditions] if isinstance(conditions, str) else conditions
    return [one if isinstance(one, Mapping) else {one: 1} for one in each]


def _named(evidence: Mapping[str, Any]) -> str:
    return ", ".join(f"{canvas.label([n])} = {canvas.label([to])}" for n, to in evidence.items())
