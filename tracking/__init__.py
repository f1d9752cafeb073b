"""Comparing and clustering segments, and scoring clusterings."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from tracking.clustering.limits import Limits as Limits
    from tracking.data import Data as Data
    from tracking.evidence.archive import load_evidence as load_evidence
    from tracking.evidence.archive import save_evidence as save_evidence
    from tracking.evidence.merit import Merit as Merit
    from tracking.evidence.observing import observe as observe
    from tracking.evidence.records import Evidence as Evidence
    from tracking.papers.identification import Experiment as Experiment
    from tracking.papers.recipes import Recipe as Recipe
    from tracking.papers.representations import Sources as Sources
    from tracking.papers.sweeping import sweep as sweep
    from tracking.reports.folders import save_tracking as save_tracking
    from tracking.scoring.diarization import score as score
    from tracking.speakers.similarity import array_similarity as array_similarity
    from tracking.tracker import Tracking as Tracking
    from tracking.tracker import track as track

# Names load on first use: SciPy alone takes longer to import than a figure of merit takes to find.
_HOMES = {
    "Data": "data",
    "Evidence": "evidence.records",
    "Experiment": "papers.identification",
    "Limits": "clustering.limits",
    "Merit": "evidence.merit",
    "Recipe": "papers.recipes",
    "Sources": "papers.representations",
    "Tracking": "tracker",
    "array_similarity": "speakers.similarity",
    "load_evidence": "evidence.archive",
    "observe": "evidence.observing",
    "save_evidence": "evidence.archive",
    "save_tracking": "reports.folders",
    "score": "scoring.diarization",
    "sweep": "papers.sweeping",
    "track": "tracker",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
