"""Recognition: the best words for some speech, under a word network or an n-gram model."""

# ruff: noqa: F401
from typing import TYPE_CHECKING

from htkio.lazy import lazy_names

if TYPE_CHECKING:
    from gmm.decoding.dictation import dictation_lexicon, load_task
    from gmm.decoding.networks import write_recognitions
    from gmm.decoding.search import Decoder, Hypothesis, SearchOptions
    from gmm.decoding.tasks import Task, network_task, ngram_task
    from gmm.decoding.transcribing import Transcript, Word, transcribe

_HOMES = {
    "dictation": "dictation_lexicon load_task",
    "networks": "write_recognitions",
    "search": "Decoder Hypothesis SearchOptions",
    "tasks": "Task network_task ngram_task",
    "transcribing": "Transcript Word transcribe",
}
__all__, __getattr__ = lazy_names(__name__, _HOMES)
