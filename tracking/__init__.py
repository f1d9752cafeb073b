"""Comparing and clustering segments, and scoring clusterings."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tracking.distances import Pairs as Pairs
    from tracking.evidence import Evidence as Evidence
    from tracking.evidence import observe as observe
    from tracking.merit import Merit as Merit
    from tracking.recipes import Limits as Limits
    from tracking.recipes import Recipe as Recipe
    from tracking.representations import Sources as Sources
    from tracking.rttm import read_rttm as read_rttm
    from tracking.scoring import score as score
    from tracking.sweeping import sweep as sweep
    from tracking.tables import read_clustering as read_clustering
    from tracking.tables import segment_names as segment_names
    from tracking.tracker import Tracking as Tracking
    from tracking.tracker import track as track

# Names load on first use: SciPy alone takes longer to import than a figure of merit takes to find.
_HOMES = {
    "Evidence": "evidence",
    "Limits": "recipes",
    "Merit": "merit",
    "Pairs": "distances",
    "Recipe": "recipes",
    "Sources": "representations",
    "Tracking": "tracker",
    "observe": "evidence",
    "read_clustering": "tables",
    "read_rttm": "rttm",
    "score": "scoring",
    "segment_names": "tables",
    "sweep": "sweeping",
    "track": "tracker",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
