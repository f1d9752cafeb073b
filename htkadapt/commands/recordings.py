"""The files that `diarize` is given, and the way back from their frames to times."""

from argparse import Namespace
from collections import Counter
from functools import partial

from gmm.parallel import ordered_map, thread_count
from htkadapt.commands.listing import with_usual_coding
from htkadapt.inputs import feature_loader, load_config
from htkio import HTKError, ModelSet, ScriptEntry
from htkio.audio import SECOND
from htkio.corpora import entry_between
from htkio.files import stem
from tracking.diarization import Recording, Segment
from tracking.rttm import rttm_name
from tracking.timeline import Turn, broadcast_name

_LEAST_VARIATION = 0.1
"""Of c0 in our usual coding, where it is 1.3 dB; steady noise varies less, and speech far more."""


class Recordings:
    def __init__(self, options: Namespace) -> None:
        self.paths: list[str] = options.recordings
        self.names = list(map(stem, self.paths))
        if repeated := [
            name for name, uses in Counter(map(rttm_name, self.names)).items() if uses > 1
        ]:
            raise HTKError(5020, f"two of the recordings would both be called {repeated[0]}")
        given = load_config(options.configs)
        self.config = given if options.mmfs else with_usual_coding(given, self.paths)
        self._least = _LEAST_VARIATION * (self.config is not given)
        self._loader = feature_loader(self.config)
        if not options.mmfs and "TARGETKIND" not in self.config.module("HPARM"):
            # Statics alone tell voices apart far less well.
            stored = self._loader.reader.read(self.paths[0]).kind
            self._loader.target = stored._replace(
                qualifiers=stored.qualifiers | set("" if stored.has("D") else "DA")
            )
        self._loader.coder.mapper = partial(ordered_map, threads=thread_count())
        self._extents = list(map(self._loader.reader.extent, self.paths))
        self._periods = list(map(self._loader.seconds_per_frame, self.paths))

    def load(self, models: ModelSet | None) -> list[Recording]:
        loaded = [self._loader.load(ScriptEntry(path, path), models) for path in self.paths]
        self.kind, self.period = loaded[0].kind, loaded[0].period / SECOND
        wanted = (models and models.options.kind) or self.kind
        for path, (values, kind, period) in zip(self.paths, loaded, strict=True):
            if kind.base == "WAVEFORM" or kind != wanted.without("CK"):
                raise HTKError(
                    6371, f"{path} loads as {kind}; check TARGETKIND in the configuration"
                )
            if (values.shape[1], period) != (loaded[0].values.shape[1], loaded[0].period):
                raise HTKError(6371, f"{path} holds other features than {self.paths[0]}")
        return [Recording(own.values, self._least) for own in loaded]

    def turn(self, segment: Segment, speaker: str) -> Turn:
        period = self._periods[segment.recording]
        channel = str(self._channel(segment.recording) or 1)
        name = self.names[segment.recording]
        return Turn(name, segment.start * period, segment.end * period, speaker, channel)

    def _channel(self, recording: int) -> int | None:
        return self._loader.reader.channel if self._extents[recording].channels > 1 else None

    def entry(self, segment: Segment, turn: Turn) -> ScriptEntry:
        name = broadcast_name(turn.recording, turn.speaker, segment.start, segment.end)
        at = segment.recording
        return entry_between(
            name, self.paths[at], self._extents[at], turn.start, turn.end, self._channel(at)
        )
