"""Which networks a job uses."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gmm.runtime.parallel import ordered_map, thread_count
from htkio import HTKError, Segment
from htkio.errors import warn
from htkio.frontend.audio import Reader
from tracking.neural import sources
from tracking.neural.embeddings import Embedder, onnx_embedder, resemblyzer, without_pauses
from tracking.neural.running import Network, read_samples

RESEMBLYZER, NONE = "resemblyzer", "none"
_SEGMENTS_AT_ONCE = 8


@dataclass(frozen=True)
class Networks:
    """The pretrained networks for audio.

    Each is fetched when it is first wanted. A default that cannot be had is done without.
    """

    embedding: str | None = None
    """`resemblyzer` (the default), `none`, or an ONNX network's path or hub name"""
    folder: str | None = None
    """Holds them, so that nothing is downloaded; or `none`. By default, HTKADAPT_MODELS."""
    device: str | None = None
    """A CUDA device runs them, if ONNX Runtime has been built for that."""

    def __reduce__(self) -> tuple[Any, ...]:
        """Another process finds the same networks for itself, and loads them once."""
        folder = self._folder and os.path.abspath(self._folder)
        is_file = self.embedding and os.path.isfile(self.embedding)
        embedding = os.path.abspath(str(self.embedding)) if is_file else self.embedding
        return _shared, ((embedding or RESEMBLYZER) if self.embedder else NONE, folder, self.device)

    @property
    def _folder(self) -> str | None:
        folder = self.folder or os.environ.get("HTKADAPT_MODELS")
        if folder and folder != NONE and not os.path.isdir(folder):
            raise HTKError(5010, f"the folder of models, {folder}, does not exist")
        return folder

    @cached_property
    def segmenter(self) -> Network | None:
        if self._folder == NONE:
            return None
        try:
            return Network(sources.segmentation_file(self._folder), self.device)
        except sources.UnavailableError as problem:
            warn(f"{problem}; going on from features alone, which is less accurate")
            return None

    @cached_property
    def embedder(self) -> Embedder | None:
        if self.embedding == NONE or (self._folder == NONE and not self.embedding):
            return None
        folder = None if self._folder == NONE else self._folder
        if self.embedding and self.embedding != RESEMBLYZER:
            return onnx_embedder(sources.embedding_file(self.embedding, folder), self.device)
        try:
            return resemblyzer(sources.encoder_weights(folder))
        except sources.UnavailableError as problem:
            if self.embedding:
                raise
            warn(f"{problem}; going on with no speaker embeddings, which is less accurate")
            return None

    def embed(self, reader: Reader, segments: Sequence[Segment]) -> dict[str, NDArray[np.float32]]:
        """[segment, dimension] embeddings under their name; or none, unless all are of audio."""
        paths = dict.fromkeys(own.entry.path for own in segments)
        if not all(reader.extent(path).is_audio for path in paths):
            if self.embedding not in (None, NONE):
                raise HTKError(5020, "--embedding needs audio, not features")
            return {}
        if not (embedder := self.embedder):
            return {}

        def embed_some(first: int) -> NDArray[np.float32]:
            some = segments[first : first + _SEGMENTS_AT_ONCE]
            return embedder.embed([without_pauses(read_samples(reader, own.entry)) for own in some])

        firsts = range(0, len(segments), _SEGMENTS_AT_ONCE)
        return {
            embedder.name: np.concatenate(list(ordered_map(embed_some, firsts, thread_count())))
        }


@lru_cache(maxsize=1)
def _shared(embedding: str, folder: str | None, device: str | None) -> Networks:
    return Networks(embedding, folder, device)
