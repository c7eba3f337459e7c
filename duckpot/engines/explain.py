"""A plan in words."""

from __future__ import annotations

from collections.abc import Iterable

from duckpot.engines.cache import Counts
from duckpot.nodes import Combine, Contract, Filter, Map, Node, Normalize, Source, walk
from duckpot.optimizer.estimate import Estimates
from duckpot.terms import Ref, Term


def explain(root: Node) -> str:
    """One numbered line for each step, with its estimated rows, and then the number of scans."""
    order, estimates = walk([root]), Estimates()
    number = {node: f"#{i + 1}" for i, node in enumerate(order)}
    lines = [
        f"{number[node]} {_action(node, [number[child] for child in node.children])}"
        f" -> ({', '.join(node.vars)}), about {estimates[node].rows:,.0f} rows"
        for node in order
    ]
    scans = sum(isinstance(n, Source) and not isinstance(n.table, Counts) for n in order)
    return "\n".join([*lines, f"{scans} scan{'' if scans == 1 else 's'}"])


def _where(conditions: Iterable[Term]) -> str:
    text = " and ".join(sorted(map(str, conditions)))
    return text and f" where {text}"


def _action(node: Node, inputs: list[str]) -> str:
    match node:
        case Source():
            verb = "read" if isinstance(node.table, Counts) else "scan"
            return f"{verb} {node.table.label}{_where(node.conditions)}"
        case Contract():
            return f"{node.op} of {' * '.join(inputs)}"
        case Combine():
            return f" {node.op} ".join(inputs)
        case Normalize():
            return f"normalize {inputs[0]}" + (
                f" given {', '.join(node.given)}" if node.given else ""
            )
        case Filter():
            return f"keep {inputs[0]}{_where(node.conditions)}"
        case Map():
            new = [name for name, term in node.columns if term != Ref(name)]
            return f"compute {', '.join(new + ['pval'] * bool(node.weight))} from {inputs[0]}"
    raise TypeError(node)
