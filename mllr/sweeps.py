"""How far the solvers refine a transform, and when they give up."""

from typing import NamedTuple


class Sweeps(NamedTuple):
    """How long a transform with a determinant is refined, one row at a time."""

    most: int
    tolerance: float = 0.0
    """A block is done when a sweep gains less than this a frame. At 0, every sweep is made."""
    relaxation: float = 1.0
    """Above 1, a row steps past its own optimum when that too is a gain, which converges sooner."""


CONVERGED = Sweeps(10_000, 1e-7, 1.6)
LIKE_HEREST = Sweeps(10)

SINGULAR = 1e-8
"""Statistics are singular if the other elements explain all but this share of one's square."""
