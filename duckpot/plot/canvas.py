"""Axes, and text on them. Labels are always plain text, never mathematics."""

from __future__ import annotations

import textwrap
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from duckpot import display
from duckpot.engines.files import PathLike, replacing
from duckpot.errors import InputError, import_extra

COLOURS = ["#2a6fb0", "#e08214", "#2e9460", "#c2403a", "#8465b0", "#8c6340", "#d070ac", "#666666"]
PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}

_LONGEST = 32  # characters of a label


def new_axes(ax: Any, width: float, height: float) -> Any:
    """The user's axes, or those of a new figure of this size in inches."""
    if ax is None:
        pyplot = import_extra("matplotlib.pyplot", "plot")
        _, ax = pyplot.subplots(figsize=(width, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    ax.set_axisbelow(True)
    return ax


def label(values: Iterable[object]) -> str:
    """Levels or names as one short text."""
    texts = map(display.label, values)
    return ", ".join(t if len(t) <= _LONGEST else f"{t[: _LONGEST - 1]}…" for t in texts)


def number(value: float) -> str:
    """A pval in few digits."""
    return f"{value:,.0f}" if 1000 <= value < 1e12 else f"{value:.3g}"


def ticks(axis: Any, texts: Sequence[str], room: int | None = None) -> None:
    """Name the places 0, 1, ... of an axis, aslant if they need more than `room` characters."""
    crowded = room is not None and len(texts) * (max(map(len, texts)) + 1) > room
    slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if crowded else {}
    axis.set_ticks(range(len(texts)), texts, **slant, **PLAIN)
    axis.set_tick_params(length=0)


def legend(ax: Any, handles: Sequence[Any], texts: Sequence[str], title: str, **place: Any) -> None:
    """A legend. Its texts are set afterwards, as matplotlib hides those that start with "_"."""
    if (earlier := ax.get_legend()) and earlier.get_title().get_text() == title:
        handles = [*earlier.legend_handles, *handles]
        texts = [*(entry.get_text() for entry in earlier.get_texts()), *texts]
    box = ax.legend(handles, ["-"] * len(texts), title=title, frameon=False, fontsize=9, **place)
    box.get_title().set(**PLAIN)
    for entry, text in zip(box.get_texts(), texts, strict=True):
        entry.set(text=text, **PLAIN)


def finish(ax: Any, title: str | None, notes: Iterable[str]) -> Any:
    """Add the title, and under the plot what it leaves out."""
    if title:
        ax.set_title(title, **PLAIN)
    if lines := [textwrap.fill(note, 80) for note in notes if note]:
        below = {
            "xy": (1, 0),
            "xycoords": (ax.transAxes, ax.xaxis.label),
            "ha": "right",
            "va": "top",
        }
        style = {"fontsize": 8, "color": "0.35", "textcoords": "offset points", **PLAIN}
        ax.annotate("\n".join(lines), xytext=(0, -5), **below, **style)
    return ax


def picture_format(path: PathLike) -> str:
    """The format that a path's extension names."""
    known = ["png", "svg", "pdf", "jpg"]
    if (extension := Path(path).suffix[1:].lower()) not in known:
        raise InputError(
            f"The extension of {path} names no picture format. Use {', '.join(known)}."
        )
    return extension


def save(ax: Any, path: PathLike) -> None:
    """Write the figure to a file. A failure leaves an earlier file whole."""
    with replacing(path) as partial:
        ax.figure.savefig(partial, format=picture_format(path), dpi=150, bbox_inches="tight")
