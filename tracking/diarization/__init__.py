"""Who speaks when, in recordings that come with no segments."""

from tracking.diarization.diarizer import Diarization, Recording, diarize
from tracking.diarization.files import diarize_data, save_diarization

__all__ = ["Diarization", "Recording", "diarize", "diarize_data", "save_diarization"]
