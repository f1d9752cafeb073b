"""Transforms from words that were recognised, and so are partly wrong."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from gmm import Backend, Pruning, Utterance
from gmm.decoding import Transcript
from gmm.viterbi.passes import SILENCES
from gmm.viterbi.words import USUAL_BEAM
from htkio import AdaptationTransform, BaseClasses, HTKWarning
from mllr import Adapter, Classes, PassOptions, TransformOptions, Transforms, adapt_speakers
from mllr.priors import PRIOR_FRAMES
from mllr.settings import TransformSettings, default_layout
from mllr.trees import LEAVES, build_tree

BASE_CLASSES = "adapted.base"
"""What the transforms of the means call their classes."""

PRUNING = Pruning(USUAL_BEAM)
_FRAMES_A_CLASS = 700.0

ByCluster = Mapping[str, AdaptationTransform]


def as_heard(utterance: Utterance, transcript: Transcript, names: Mapping[int, str]) -> Utterance:
    """With the recognised models as its labels, and each word's frames weighed by its confidence.

    A wrong word would otherwise draw the models toward the error, and be heard again.
    """
    weights = np.ones(transcript.frames, np.float32)
    for word in transcript.words:
        weights[word.start : word.end] = word.confidence
    return utterance._replace(labels=[names[hmm] for hmm in transcript.hmms], weights=weights)


class Cascade:
    """CMLLR, and over it a tree of transforms of the means and variances, as the data allows."""

    def __init__(self, adapter: Adapter, backend: Backend) -> None:
        self.adapter, self.backend = adapter, backend

    @cached_property
    def _tree(self) -> tuple[BaseClasses, Classes]:
        models = self.adapter.model.source
        silences = [name for name in SILENCES if name in models.logical]
        base, tree = build_tree(models, np.ones(len(models.states)), LEAVES, silences)
        return base, replace(self.adapter.classes.tree(tree), reference=BASE_CLASSES)

    @property
    def base_classes(self) -> BaseClasses:
        return self._tree[0]

    def _estimate(
        self,
        speech: Sequence[Utterance],
        settings: TransformOptions | TransformSettings,
        inputs: ByCluster | None,
        parents: ByCluster | None = None,
    ) -> ByCluster:
        under, over = (Transforms(own) if own else None for own in (inputs, parents))
        options = PassOptions(PRUNING, under, over, backend=self.backend)
        in_turn = sorted(speech, key=lambda utterance: utterance.segment.speaker)
        with warnings.catch_warnings(action="ignore", category=HTKWarning):  # of small clusters
            found = adapt_speakers(self.adapter, in_turn, settings, options)
        return {cluster: own.record for cluster, own in found.items()}

    def of_features(self, speech: Sequence[Utterance], rough: ByCluster | None = None) -> ByCluster:
        """The first stage, for the speakers of the utterances, aligned under any `rough` transforms."""
        return self._estimate(speech, TransformOptions("CMLLR"), rough)

    def of_models(self, speech: Sequence[Utterance], of_features: ByCluster) -> ByCluster:
        """The whole cascade: each record holds its parents."""
        with warnings.catch_warnings(action="ignore", category=HTKWarning):  # of small model sets
            _, classes = self._tree
        settings = TransformSettings(
            default_layout(self.adapter.model, "MLLRMEAN"),
            classes,
            min_frames=_FRAMES_A_CLASS,
            prior_frames=PRIOR_FRAMES,
            scale_variances=True,
        )
        return self._estimate(speech, settings, of_features, of_features)
