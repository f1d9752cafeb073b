"""Recognise, cluster, adapt, and recognise again."""

from tracking.recognition.files import save_recognition
from tracking.recognition.loop import Adaptation, Listening, LoopOptions, Recognition, recognise
from tracking.recognition.recogniser import Recogniser
from tracking.scoring.references import Reference
from tracking.scoring.words import WordErrors, word_errors

__all__ = [
    "Adaptation",
    "Listening",
    "LoopOptions",
    "Recogniser",
    "Recognition",
    "Reference",
    "WordErrors",
    "recognise",
    "save_recognition",
    "word_errors",
]
