"""Packed acoustic models, utterances, and the back ends that align them."""

from gmm.backends.choice import get_backend
from gmm.backends.interface import Backend, Pruning
from gmm.model import AcousticModel
from gmm.utterances import Utterance, load_features, read_utterances, utterances_of

__all__ = [
    "AcousticModel",
    "Backend",
    "Pruning",
    "Utterance",
    "get_backend",
    "load_features",
    "read_utterances",
    "utterances_of",
]
