"""Adaptation statistics, and estimating and applying linear transforms."""

# ruff: noqa: F401
from typing import TYPE_CHECKING

from htkio.lazy import lazy_names

if TYPE_CHECKING:
    from mllr.aligning import PassOptions, Transforms
    from mllr.applying import Adapter
    from mllr.classes import Classes
    from mllr.estimation import Estimate, estimate
    from mllr.layout import Layout
    from mllr.passes import SegmentStatistics, accumulate
    from mllr.semitied import SemiTiedOptions
    from mllr.settings import TransformOptions, default_layout
    from mllr.solving import Solution, solve
    from mllr.speakers import SpeakerTransform, adapt, adapt_speakers
    from mllr.statistics import Statistics, auxiliary
    from mllr.sweeps import CONVERGED, LIKE_HEREST, Sweeps
    from mllr.training import Trained, paired, train
    from mllr.transform_files import TransformFiles, write_transforms

_HOMES = {
    "aligning": "PassOptions Transforms",
    "applying": "Adapter",
    "classes": "Classes",
    "estimation": "Estimate estimate",
    "layout": "Layout",
    "passes": "SegmentStatistics accumulate",
    "semitied": "SemiTiedOptions",
    "settings": "TransformOptions default_layout",
    "solving": "Solution solve",
    "speakers": "SpeakerTransform adapt adapt_speakers",
    "statistics": "Statistics auxiliary",
    "sweeps": "CONVERGED LIKE_HEREST Sweeps",
    "training": "Trained paired train",
    "transform_files": "TransformFiles write_transforms",
}
__all__, __getattr__ = lazy_names(__name__, _HOMES)
