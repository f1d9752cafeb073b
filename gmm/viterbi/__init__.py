"""The best path through a network of HMMs: forced alignment of words, and free loops."""

from gmm.viterbi.label_files import LabelOptions, write_alignments
from gmm.viterbi.networks import Expansion, Lexicon
from gmm.viterbi.passes import align_words, from_words
from gmm.viterbi.search import best_path
from gmm.viterbi.words import Aligned, WordAligner

__all__ = [
    "Aligned",
    "Expansion",
    "LabelOptions",
    "Lexicon",
    "WordAligner",
    "align_words",
    "best_path",
    "from_words",
    "write_alignments",
]
