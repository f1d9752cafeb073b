"""Who speaks when, in recordings that come with no segments."""

from tracking.diarization.diarizer import Diarization, diarize
from tracking.diarization.files import diarize_data, save_diarization
from tracking.diarization.recordings import Recording

__all__ = ["Diarization", "Recording", "diarize", "diarize_data", "save_diarization"]
