"""Packed acoustic models, and forward-backward on the CPU or on PyTorch."""

from gmm.backend import Alignment, Backend, Posteriors, Pruning, get_backend
from gmm.model import AcousticModel
from gmm.utterances import Batch, Utterance, read_utterances

__all__ = [
    "AcousticModel",
    "Alignment",
    "Backend",
    "Batch",
    "Posteriors",
    "Pruning",
    "Utterance",
    "get_backend",
    "read_utterances",
]
