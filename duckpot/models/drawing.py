"""A model's graph in layers, drawn with matplotlib."""

from __future__ import annotations

import itertools
import textwrap
from collections import defaultdict
from collections.abc import Hashable, Mapping, Sequence
from typing import Any

from duckpot.errors import import_extra

Edge = tuple[Hashable, Hashable]

_LETTER = 0.085  # inches across one character
_GAP = 0.3  # inches between neighbours in a layer
_LAYER = 0.95  # inches between layers
_LARGEST = 40.0  # inches of a figure; a larger graph is drawn smaller
_SWEEPS = 8
_INK, _FILL = "#3b4a5a", "#e3edf7"


def draw_network(parents: Mapping[str, Sequence[str]], ax: Any) -> Any:
    """Arrows from parents down to children. The mapping has parents before their children."""
    depth: dict[Hashable, int] = {}
    for name, above in parents.items():
        depth[name] = 1 + max((depth[parent] for parent in above), default=-1)
    edges: list[Edge] = [(parent, name) for name, above in parents.items() for parent in above]
    for parent, _ in edges:  # a root sits just above its highest child
        if not parents[str(parent)]:
            depth[parent] = min(depth[to] for start, to in edges if start == parent) - 1
    return _draw(depth, edges, "-|>", ax)


def draw_factors(scopes: Sequence[Sequence[str]], ax: Any) -> Any:
    """Each variable joined to a square for each of its tables."""
    edges: list[Edge] = [(name, i) for i, scope in enumerate(scopes) for name in scope]
    near = _neighbours(edges)
    depth: dict[Hashable, int] = {}
    for start, _ in edges:
        queue = [] if start in depth else [start]
        depth.setdefault(start, 0)
        for node in queue:
            for other in near[node]:
                if other not in depth:
                    depth[other] = depth[node] + 1
                    queue.append(other)
    return _draw(depth, [(a, b) if depth[a] < depth[b] else (b, a) for a, b in edges], "-", ax)


def _neighbours(edges: Sequence[Edge]) -> dict[Hashable, list[Hashable]]:
    near = defaultdict(list)
    for a, b in edges:
        near[a].append(b)
        near[b].append(a)
    return near


def _mean(values: Sequence[float]) -> float:
    return sum(values) / len(values)


def _label(node: Hashable) -> str:
    if not isinstance(node, str):
        return ""
    return "\n".join(textwrap.wrap(node, 18, max_lines=3, placeholder="...")) or " "


def _width(node: Hashable) -> float:
    if isinstance(node, tuple):  # a point on a long edge
        return _GAP / 2
    return _GAP + _LETTER * (2 + max(map(len, _label(node).split("\n"))))


def _across(depth: Mapping[Hashable, int], edges: Sequence[Edge]) -> dict[Hashable, float]:
    """Move each node towards its neighbours, layer by layer, while keeping the boxes apart."""
    near, layers = _neighbours(edges), defaultdict(list)
    for node, level in depth.items():
        layers[level].append(node)
    x: dict[Hashable, float] = {}
    for sweep in range(_SWEEPS + 1):
        for level in sorted(layers, reverse=bool(sweep % 2)):
            side = 1 if sweep % 2 else -1
            wanted = {}
            for node in layers[level]:
                pull = [
                    x[n] for n in near[node] if n in x and (sweep > 5 or depth[n] == level + side)
                ]
                wanted[node] = _mean(pull) if pull else x.get(node, 0.0)
            row = sorted(wanted, key=wanted.__getitem__)
            steps = ((_width(a) + _width(b)) / 2 for a, b in itertools.pairwise(row))
            offsets = dict(zip(row, itertools.accumulate(steps, initial=0.0), strict=True))
            runs: list[list[float]] = []  # neighbours that touch, and so move as one
            for node in row:
                runs.append([wanted[node] - offsets[node]])
                while len(runs) > 1 and _mean(runs[-2]) > _mean(runs[-1]):
                    runs[-2:] = [runs[-2] + runs[-1]]
            shifts = (shift for run in runs for shift in [_mean(run)] * len(run))
            x.update({node: shift + offsets[node] for node, shift in zip(row, shifts, strict=True)})
    return x


def _draw(depth: dict[Hashable, int], edges: Sequence[Edge], arrow: str, ax: Any) -> Any:
    pyplot = import_extra("matplotlib.pyplot", "plot")
    nodes, routes = list(depth), []
    for a, b in edges:
        bends = {(a, b, level): level for level in range(depth[a] + 1, depth[b])}
        depth.update(bends.items())
        routes.append([a, *bends, b])
    x = _across(depth, [pair for route in routes for pair in itertools.pairwise(route)])
    at = {node: (x[node], -depth[node] * _LAYER) for node in depth}
    left = min((x[node] - _width(node) / 2 for node in depth), default=0)
    right = max((x[node] + _width(node) / 2 for node in depth), default=1)
    height = (max(depth.values(), default=0) + 0.8) * _LAYER
    if ax is None:
        shrink = min(1, _LARGEST / max(right - left, height))
        size = max(1, (right - left) * shrink), max(1, height * shrink)
        ax = pyplot.figure(figsize=size).add_axes((0, 0, 1, 1))
    frame = ax.get_position().size * ax.figure.get_size_inches()
    scale = min(1, frame[0] / (right - left), frame[1] / height)
    ax.set(xlim=(left, right), ylim=(0.4 * _LAYER - height, 0.4 * _LAYER))
    ax.set_axis_off()
    boxes = {}
    for node in nodes:
        named = isinstance(node, str)
        box = {"boxstyle": "round,pad=0.4" if named else "square,pad=0.1", "linewidth": scale}
        boxes[node] = ax.text(
            *at[node],
            _label(node) or "   ",
            fontsize=max(1, 10 * scale),
            ha="center",
            va="center",
            parse_math=False,
            bbox=box | {"facecolor": _FILL if named else _INK, "edgecolor": _INK},
        ).get_bbox_patch()
    for a, b in (pair for route in routes for pair in itertools.pairwise(route)):
        style = {
            "arrowstyle": arrow if b in boxes else "-",
            "patchA": boxes.get(a),
            "patchB": boxes.get(b),
            "shrinkA": 0,
            "shrinkB": 0,
            "color": _INK,
            "linewidth": scale,
            "mutation_scale": 12 * scale,
        }
        ax.annotate("", at[b], at[a], arrowprops=style)
    return ax
