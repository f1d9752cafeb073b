"""Comparing and clustering segments, and scoring clusterings."""

# ruff: noqa: F401
from typing import TYPE_CHECKING

from htkio.lazy import lazy_names

if TYPE_CHECKING:
    from tracking.clustering.limits import Limits
    from tracking.data import Data
    from tracking.evidence.archive import load_evidence, save_evidence
    from tracking.evidence.merit import Merit
    from tracking.evidence.observing import observe
    from tracking.evidence.records import Evidence
    from tracking.neural.networks import Networks
    from tracking.papers.identification import Experiment
    from tracking.papers.recipes import Recipe
    from tracking.papers.representations import Sources
    from tracking.papers.sweeping import sweep
    from tracking.reports.folders import save_tracking
    from tracking.scoring.diarization import score
    from tracking.speakers.similarity import array_similarity
    from tracking.tracker import Tracking, track
    from tracking.voices import known_people, with_embeddings

_HOMES = {
    "clustering.limits": "Limits",
    "data": "Data",
    "evidence.archive": "load_evidence save_evidence",
    "evidence.merit": "Merit",
    "evidence.observing": "observe",
    "evidence.records": "Evidence",
    "neural.networks": "Networks",
    "papers.identification": "Experiment",
    "papers.recipes": "Recipe",
    "papers.representations": "Sources",
    "papers.sweeping": "sweep",
    "reports.folders": "save_tracking",
    "scoring.diarization": "score",
    "speakers.similarity": "array_similarity",
    "tracker": "Tracking track",
    "voices": "known_people with_embeddings",
}
__all__, __getattr__ = lazy_names(__name__, _HOMES)
