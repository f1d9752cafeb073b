"""Speech with its transcription, and batches of it."""

from collections.abc import Callable, Container, Iterable, Iterator, Sequence
from functools import partial
from operator import itemgetter
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm.arrays import Array, checked_indices, starts_of, to_numpy
from gmm.graphs import Graphs, build_graphs, kernels
from gmm.model import AcousticModel
from gmm.native.types import Float2, Int1, padded
from htkio import FeatureLoader, HTKError, LabelStore, ModelSet, Parameters, ScriptEntry
from htkio.errors import some_of
from htkio.kinds import STORAGE
from htkio.parameters import require_finite

_STATES_PER_LABEL = 3
_LEAST_STATES = 250  # what an utterance counts for, however few labels it has


class Utterance(NamedTuple):
    name: str
    features: "Array | Callable[[ModelSet], Parameters]"
    """[frame, coefficient], or a function that loads them when they are needed"""
    labels: Sequence[str]
    """Logical model names"""


def read_utterances(
    entries: Iterable[ScriptEntry],
    loader: FeatureLoader,
    labels: LabelStore,
    vocabulary: Container[str] = (),
) -> Iterator[Utterance]:
    """A script's entries, named by their logical file names, with features loaded on demand."""
    for entry in entries:
        yield Utterance(
            entry.logical, partial(loader.load, entry), labels.names(entry.logical, vocabulary)
        )


def checked_features(model: AcousticModel, features: Array, name: str) -> NDArray[np.float32]:
    """A caller's [frame, coefficient] features, as the kernels can take them."""
    values = _of_model_width(model, to_numpy(features), name)
    require_finite(values, name)
    return values.astype(np.float32, copy=False)


def _of_model_width(model: AcousticModel, values: NDArray[Any], name: str) -> NDArray[Any]:
    if values.ndim != 2 or values.shape[1] != model.width:
        raise HTKError(
            2350,
            f"{name} has features of shape {values.shape}, "
            f"but the models need {model.width} coefficients a frame",
        )
    return values


def load_features(model: AcousticModel, utterance: Utterance) -> NDArray[np.float32]:
    """[frame, coefficient], checked against what the model expects."""
    if not callable(utterance.features):
        return checked_features(model, utterance.features, utterance.name)
    values, kind, _ = utterance.features(model.source)
    expected = model.source.options.kind
    if expected is not None and kind.without(STORAGE) != expected.without(STORAGE):
        raise HTKError(
            2350,
            f"{utterance.name} loads as {kind}, but the models are for {expected}; "
            "check TARGETKIND in the configuration",
        )
    return _of_model_width(model, values, utterance.name)


def _hmm_numbers(model: AcousticModel, utterance: Utterance) -> NDArray[np.int32]:
    logical = model.source.logical
    if not len(utterance.labels):
        return np.empty(0, np.int32)
    try:
        numbers = np.array(itemgetter(*utterance.labels)(logical), ndmin=1)
    except KeyError:
        unknown = some_of(
            [label for label in dict.fromkeys(utterance.labels) if label not in logical]
        )
        raise HTKError(
            7321, f"the transcription of {utterance.name} has labels not in the HMM list: {unknown}"
        ) from None
    return checked_indices(numbers, len(model.topology.matrix), "the HMM list's models")


class Batch(NamedTuple):
    names: list[str]
    tracks: Array
    """[coefficient, frame] in float32, with the utterances end to end"""
    starts: Int1
    """[utterance + 1] into the frames"""
    graphs: Graphs
    projections: dict[AcousticModel, Array]

    def with_tracks(self, tracks: Array) -> "Batch":
        return self._replace(tracks=tracks, projections={})

    def seen_by(self, model: AcousticModel) -> Array:
        """[view × coefficient, frame], found once for scoring and summing alike."""
        if model not in self.projections:
            self.projections[model] = model.project(self.tracks)
        return self.projections[model]

    @classmethod
    def load(cls, model: AcousticModel, utterances: Sequence[Utterance]) -> "Batch":
        if not utterances:
            raise HTKError(5051, "a batch needs at least one utterance")
        graphs = build_graphs(model.topology, [_hmm_numbers(model, u) for u in utterances])
        tracks, starts = join_features([load_features(model, u) for u in utterances])
        return cls([utterance.name for utterance in utterances], tracks, starts, graphs, {})

    def under(self, other: AcousticModel, utterances: Sequence[Utterance]) -> "Batch":
        """The same batch with another model set's graphs, which must have the same nodes."""
        graphs = build_graphs(other.topology, [_hmm_numbers(other, u) for u in utterances])
        sizes = (np.bincount(g.label[g.starts[0] : g.starts[-1]]) for g in (graphs, self.graphs))
        if len(odd := np.flatnonzero(np.subtract(*sizes))):
            label = [label for utterance in utterances for label in utterance.labels][odd[0]]
            raise HTKError(999, f"{label} has different numbers of states in the two model sets")
        return self._replace(graphs=graphs)


def join_features(features: Sequence[NDArray[np.float32]]) -> tuple[Float2, Int1]:
    """[frame, coefficient] arrays as one [coefficient, frame] array, and where each starts."""
    starts = starts_of([len(values) for values in features])
    tracks = np.empty((features[0].shape[1], starts[-1]), np.float32)
    return np.concatenate([values.T for values in features], axis=1, out=tracks), starts


def by_frame(tracks: Float2) -> Float2:
    """[frame, coefficient], with spare frames so that whole vectors can be read from anywhere."""
    frames = np.empty((tracks.shape[1] + padded(len(tracks)), len(tracks)), np.float32)
    frames[tracks.shape[1] :] = 0
    kernels.transpose(np.ascontiguousarray(tracks), frames)
    return frames


def count_states(utterance: Utterance) -> int:
    """About how many it has, which is known before any features are read."""
    return max(_STATES_PER_LABEL * len(utterance.labels), _LEAST_STATES)


def split_into_batches(utterances: Iterable[Utterance], states: int) -> Iterator[list[Utterance]]:
    """Runs of about so many HMM states."""
    batch: list[Utterance] = []
    size = 0
    for utterance in utterances:
        batch.append(utterance)
        size += count_states(utterance)
        if size >= states:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
