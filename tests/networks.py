"""Small models for the tests, and answers to them by listing every assignment."""

import itertools
import math
from collections import defaultdict

import duckpot as dp

# Lauritzen and Spiegelhalter (1988), "Local computations with probabilities on graphical
# structures and their application to expert systems".
ASIA = """network asia {
}
variable asia { type discrete [ 2 ] { yes, no }; }
variable tub { type discrete [ 2 ] { yes, no }; }
variable smoke { type discrete [ 2 ] { yes, no }; }
variable lung { type discrete [ 2 ] { yes, no }; }
variable bronc { type discrete [ 2 ] { yes, no }; }
variable either { type discrete [ 2 ] { yes, no }; }
variable xray { type discrete [ 2 ] { yes, no }; }
variable dysp { type discrete [ 2 ] { yes, no }; }
probability ( asia ) { table 0.01, 0.99; }
probability ( tub | asia ) { (yes) 0.05, 0.95; (no) 0.01, 0.99; }
probability ( smoke ) { table 0.5, 0.5; }
probability ( lung | smoke ) { (yes) 0.1, 0.9; (no) 0.01, 0.99; }
probability ( bronc | smoke ) { (yes) 0.6, 0.4; (no) 0.3, 0.7; }
probability ( either | lung, tub ) {
  (yes, yes) 1.0, 0.0;
  (no, yes) 1.0, 0.0;
  (yes, no) 1.0, 0.0;
  (no, no) 0.0, 1.0;
}
probability ( xray | either ) { (yes) 0.98, 0.02; (no) 0.05, 0.95; }
probability ( dysp | bronc, either ) {
  (yes, yes) 0.9, 0.1;
  (no, yes) 0.7, 0.3;
  (yes, no) 0.8, 0.2;
  (no, no) 0.1, 0.9;
}
"""

LEVELS = [[0, 1], ["x", "it's", "z"], [False, True], ["a", None], [10, 20, 30], ["p", "q"]]
SHAPES = {
    "chain": ["ab", "bc", "cd", "de", "ef", "fg", "gh", "hi"],
    "tree": ["ab", "ac", "ad", "be", "bf", "cg", "gh", "a", "hi"],
    "cycles": ["ab", "bc", "cd", "da", "cef", "fg", "ge", "gh", "hi", "ia"],
    "apart": ["ab", "bc", "de", "ef", "fd", "g", "hi", ""],
}


def levels_of(name):
    return LEVELS[ord(name) % len(LEVELS)]


def read_text(folder, text, name="net.bif"):
    (folder / name).write_text(text, encoding="utf-8", newline="")
    return (dp.read_bif if name.endswith(".bif") else dp.read_uai)(folder / name)


def pot(table):
    names, cells = table
    return dp.Pot.from_counter(cells, list(names))


def random_table(rng, names):
    """Weights with some cells absent, but never the first."""
    cells = itertools.product(*map(levels_of, names))
    return names, {
        c: rng.uniform(0.1, 2) for i, c in enumerate(cells) if not i or rng.random() < 0.9
    }


def random_cpts(rng, names="abcdefghi", zeros=0.2):
    cpts = {}
    for i, child in enumerate(names):
        parents = rng.sample(names[:i], min(i, rng.randint(0, 2)))
        cells = {}
        for setting in itertools.product(*map(levels_of, parents)):
            weights = [rng.uniform(0.1, 1) for _ in levels_of(child)]
            if rng.random() < zeros:
                weights[rng.randrange(len(weights))] = 0
            for level, weight in zip(levels_of(child), weights, strict=True):
                cells[(*setting, level)] = weight / sum(weights)
        cpts[child] = ([*parents, child], cells)
    return cpts


def network(cpts, **options):
    return dp.BayesNet({child: pot(table) for child, table in cpts.items()}, **options)


def joint(tables):
    """Every assignment with mass, as (levels by name, weight)."""
    rows = [({}, 1.0)]
    for names, cells in tables:
        rows = [
            (row | dict(zip(names, cell, strict=True)), weight * value)
            for row, weight in rows
            for cell, value in cells.items()
            if value and all(row.get(n, c) == c for n, c in zip(names, cell, strict=True))
        ]
    return rows


def masses(rows, names, evidence=None):
    allowed = {n: v if isinstance(v, list) else [v] for n, v in (evidence or {}).items()}
    found = defaultdict(float)
    for row, weight in rows:
        if all(row[name] in values for name, values in allowed.items()):
            found[tuple(row[name] for name in names)] += weight
    return dict(found)


def posterior(rows, names, evidence=None):
    found = masses(rows, names, evidence)
    total = math.fsum(found.values())
    return {cell: weight / total for cell, weight in found.items()}


def cells_of(result):
    return {cell: value for cell, value in result.to_dict().items() if value}
