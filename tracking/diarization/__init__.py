"""Who speaks when in whole recordings."""

from tracking.diarization.diarizer import Diarization, Recording, Segment, diarize

__all__ = ["Diarization", "Recording", "Segment", "diarize"]
