"""Plots of Pots. They need matplotlib, and only what is drawn leaves the engine."""

from duckpot.plot.choice import draw
from duckpot.plot.risks import relative_risks

__all__ = ["draw", "relative_risks"]
