"""Rewrites from nodes to equal nodes. Each takes all the roots of a plan and returns them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from duckpot.nodes import Node
from duckpot.optimizer.flatten import flatten
from duckpot.optimizer.fuse import fuse
from duckpot.optimizer.order import order_products
from duckpot.optimizer.pushdown import push_down

Rewrite = Callable[[Sequence[Node]], list[Node]]

BEFORE_SCANS: tuple[Rewrite, ...] = (flatten, fuse, push_down)  # these decide what is read
AFTER_SCANS: tuple[Rewrite, ...] = (flatten, order_products)  # these need statistics
