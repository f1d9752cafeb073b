"""Speech with its transcription, and batches of it."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from gmm.failures import UnalignableError
from gmm.graphs import Graphs, build_graphs, kernels
from gmm.model import AcousticModel
from gmm.runtime.arrays import Array, starts_of, to_numpy
from gmm.runtime.types import Float2, Int1, padded
from htkio import (
    Corpus,
    FeatureLoader,
    HTKError,
    Kind,
    LabelStore,
    ModelSet,
    Parameters,
    ScriptEntry,
    Segment,
)
from htkio.errors import some_of
from htkio.features.parameters import Expected, require_finite
from htkio.reprs import brief

_STATES_PER_LABEL = 3
_LEAST_STATES = 250  # what an utterance counts for, however few labels it has
_LONE_LABEL_STATES = 625  # it may be one large mixture, which has many posteriors a frame


Item = TypeVar("Item")
Features = Array | Callable[[ModelSet], Parameters]


class Words(Protocol):
    """A transcript whose models are chosen by aligning it; see `gmm.viterbi.from_words`."""

    def __len__(self) -> int:
        """About how many models it has."""

    def hmms(
        self, model: AcousticModel, features: NDArray[np.float32], name: str
    ) -> Sequence[int]: ...


@brief
class Utterance(NamedTuple):
    """What a pass takes: some speech, and what was said."""

    name: str
    features: Features
    """[frame, coefficient] as an array or tensor, or a function that loads them when needed"""
    labels: Sequence[str] | Words
    """Logical model names"""
    segment: Segment = Segment("", 0, 0)
    """Where it lies and who speaks, as far as that is known"""
    trained_on: Features | None = None
    """For single-pass retraining: other features of the same frames"""
    weights: NDArray[np.float32] | None = None
    """[frame]: how much each counts in adaptation, if not all alike"""
    effort: int = 0
    """How many states it counts for in a batch, if that is more than its labels suggest"""


def utterances_of(corpus: Corpus, vocabulary: Container[str] = ()) -> Iterator[Utterance]:
    """Each segment with its transcript, under its logical file name. Features load on demand.

    `vocabulary` is what the labels should be drawn from, which helps to show up running text.
    """
    for utterance in unlabelled(corpus):
        yield utterance._replace(labels=corpus.transcript(utterance.segment, vocabulary))


def unlabelled(corpus: Corpus, labels: Sequence[str] = ()) -> Iterator[Utterance]:
    """As `utterances_of`, but all with these labels, whatever transcripts the corpus has."""
    for segment in corpus.segments:
        features = partial(corpus.loader.load, segment.entry)
        yield Utterance(segment.entry.logical, features, labels, segment)


def read_utterances(
    entries: Iterable[ScriptEntry], loader: FeatureLoader, labels: LabelStore
) -> Iterator[Utterance]:
    """`utterances_of` a script's entries."""
    return utterances_of(Corpus.of_entries(entries, loader, labels))


def load_parameters(
    model: AcousticModel, features: Features, name: str, kind: Kind | None = None
) -> Parameters:
    """Float32 [frame, coefficient] features, checked against the model, or against another `kind`."""
    if callable(features):
        return Expected(kind or model.source.options.kind, model.width).check(
            features(model.source), name
        )
    found = Expected(None, model.width).check(Parameters(to_numpy(features), Kind("ANON")), name)
    require_finite(found.values, name)
    return found._replace(values=found.values.astype(np.float32, copy=False))


def load_features(model: AcousticModel, utterance: Utterance) -> NDArray[np.float32]:
    """The utterance's [frame, coefficient] features, checked against what the model expects."""
    return load_parameters(model, utterance.features, utterance.name).values


def _hmm_numbers(
    model: AcousticModel, utterance: Utterance, features: NDArray[np.float32]
) -> NDArray[np.integer]:
    logical, labels = model.source.logical, utterance.labels
    if not len(labels):
        return np.empty(0, np.int32)
    if not isinstance(labels, Iterable):
        return np.array(labels.hmms(model, features, utterance.name), np.int32)
    try:
        return np.array(itemgetter(*labels)(logical), ndmin=1)
    except KeyError:
        unknown = some_of([label for label in dict.fromkeys(labels) if label not in logical])
        raise HTKError(
            7321, f"the transcription of {utterance.name} has labels not in the HMM list: {unknown}"
        ) from None


@brief
class Batch(NamedTuple):
    """Some utterances, loaded and laid out for the kernels."""

    names: list[str]
    by_coefficient: Array
    """[coefficient, frame] in float32, with the utterances end to end"""
    starts: Int1
    """[utterance + 1] into the frames"""
    graphs: Graphs
    projections: dict[AcousticModel, Array]
    causes: dict[int, str]
    """By utterance: why its words could not be aligned"""

    def with_features(self, by_coefficient: Array) -> "Batch":
        return self._replace(by_coefficient=by_coefficient, projections={})

    def seen_by(self, model: AcousticModel) -> Array:
        """[view × coefficient, frame], found once for scoring and summing alike."""
        if model not in self.projections:
            self.projections[model] = model.project(self.by_coefficient)
        return self.projections[model]

    @classmethod
    def load(cls, model: AcousticModel, utterances: Sequence[Utterance]) -> "Batch":
        if not utterances:
            raise HTKError(5051, "a batch needs at least one utterance")
        features = [load_features(model, utterance) for utterance in utterances]
        hmms, causes = [], {}
        for at, utterance in enumerate(utterances):
            try:
                hmms.append(_hmm_numbers(model, utterance, features[at]))
            except UnalignableError as cause:
                hmms.append(np.empty(0, np.int32))
                causes[at] = str(cause)
        names = [utterance.name for utterance in utterances]
        return cls(names, *join_features(features), build_graphs(model.topology, hmms), {}, causes)

    def features(self) -> list[NDArray[np.float32]]:
        """Each utterance's [frame, coefficient] features, on the host."""
        return np.split(to_numpy(self.by_coefficient).T, self.starts[1:-1])

    def under(self, other: AcousticModel, utterances: Sequence[Utterance]) -> "Batch":
        """The same batch with another model set's graphs, which must have the same nodes."""
        if not all(isinstance(utterance.labels, Iterable) for utterance in utterances):
            raise HTKError(999, "two-model training needs model-level labels, not words")
        pairs = zip(utterances, self.features(), strict=True)
        graphs = build_graphs(other.topology, [_hmm_numbers(other, *pair) for pair in pairs])
        sizes = (np.bincount(g.label[g.starts[0] : g.starts[-1]]) for g in (graphs, self.graphs))
        if len(odd := np.flatnonzero(np.subtract(*sizes))):
            label = other.source.names("h")[graphs.hmms[odd[0]]]
            raise HTKError(999, f"{label} has different numbers of states in the two model sets")
        return self._replace(graphs=graphs)


def join_features(features: Sequence[NDArray[np.float32]]) -> tuple[Float2, Int1]:
    """[frame, coefficient] arrays as one [coefficient, frame] array, and where each starts."""
    starts = starts_of([len(values) for values in features])
    by_coefficient = np.empty((features[0].shape[1], starts[-1]), np.float32)
    return np.concatenate([values.T for values in features], axis=1, out=by_coefficient), starts


def by_frame(by_coefficient: Float2) -> Float2:
    """[frame, coefficient], with spare frames so that whole vectors can be read from anywhere."""
    frames = np.empty(
        (by_coefficient.shape[1] + padded(len(by_coefficient)), len(by_coefficient)), np.float32
    )
    frames[by_coefficient.shape[1] :] = 0
    kernels.transpose(np.ascontiguousarray(by_coefficient), frames)
    return frames


def count_states(utterance: Utterance) -> int:
    """About how many it has, which is known before any features are read."""
    labels = len(utterance.labels)
    least = _LONE_LABEL_STATES if labels == 1 else _LEAST_STATES
    return max(_STATES_PER_LABEL * labels, least, utterance.effort)


def split_into_batches(
    items: Iterable[Item], least: int, size: Callable[[Item], int]
) -> Iterator[list[Item]]:
    """Runs whose sizes add up to at least so much."""
    batch: list[Item] = []
    total = 0
    for item in items:
        batch.append(item)
        total += size(item)
        if total >= least:
            yield batch
            batch, total = [], 0
    if batch:
        yield batch
