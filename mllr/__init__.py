"""Adaptation statistics, and estimating and applying linear transforms."""

from mllr.applying import Adapter
from mllr.classes import Classes
from mllr.estimation import Estimate, estimate, to_record
from mllr.layout import Layout
from mllr.passes import Segments, accumulate, adapt, default_layout
from mllr.solving import CONVERGED, LIKE_HEREST, Solution, Sweeps, solve
from mllr.statistics import Statistics, auxiliary

__all__ = [
    "CONVERGED",
    "LIKE_HEREST",
    "Adapter",
    "Classes",
    "Estimate",
    "Layout",
    "Segments",
    "Solution",
    "Statistics",
    "Sweeps",
    "accumulate",
    "adapt",
    "auxiliary",
    "default_layout",
    "estimate",
    "solve",
    "to_record",
]
