"""Clustering segments, and scoring clusterings by the MLLR figure of merit."""

from tracking.merit import Merit
from tracking.tables import read_clustering, segment_names
from tracking.tracker import Tracking, track

__all__ = ["Merit", "Tracking", "read_clustering", "segment_names", "track"]
