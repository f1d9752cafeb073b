"""Adaptation statistics, and estimating and applying linear transforms."""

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

__all__ = [
    "CONVERGED",
    "LIKE_HEREST",
    "Adapter",
    "Classes",
    "Estimate",
    "Layout",
    "PassOptions",
    "SegmentStatistics",
    "SemiTiedOptions",
    "Solution",
    "SpeakerTransform",
    "Statistics",
    "Sweeps",
    "Trained",
    "TransformFiles",
    "TransformOptions",
    "Transforms",
    "accumulate",
    "adapt",
    "adapt_speakers",
    "auxiliary",
    "default_layout",
    "estimate",
    "paired",
    "solve",
    "train",
    "write_transforms",
]
