"""Nodes to SQL: one statement of flat CTEs for each piece of a plan."""

from duckpot.compiler.arithmetic import needs_logs
from duckpot.compiler.cuts import cut_points
from duckpot.compiler.statement import Order, Statement

__all__ = ["Order", "Statement", "cut_points", "needs_logs"]
