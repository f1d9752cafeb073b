"""Packed acoustic models, utterances, and the back ends that align them."""

# ruff: noqa: F401
from typing import TYPE_CHECKING

from htkio.lazy import lazy_names

if TYPE_CHECKING:
    from gmm.backends.choice import get_backend
    from gmm.backends.interface import Backend, Pruning
    from gmm.model import AcousticModel
    from gmm.utterances import Utterance, load_features, read_utterances, utterances_of

__all__, __getattr__ = lazy_names(
    __name__,
    {
        "backends.choice": "get_backend",
        "backends.interface": "Backend Pruning",
        "model": "AcousticModel",
        "utterances": "Utterance load_features read_utterances utterances_of",
    },
)
