"""The best path through a network of HMMs: forced alignment of words, and free loops."""

from gmm.viterbi.networks import Chain, Expansion, Lexicon
from gmm.viterbi.search import Path, best_path
from gmm.viterbi.words import Aligned, WordAligner

__all__ = ["Aligned", "Chain", "Expansion", "Lexicon", "Path", "WordAligner", "best_path"]
