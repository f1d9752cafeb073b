"""Recordings read from files, and the files that `diarize` leaves in its folder."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import islice

from gmm.coding import CompiledCoder
from gmm.mixtures import as_mixture
from gmm.runtime.parallel import ordered_map, thread_count
from htkio import FeatureLoader, HTKError, HTKWarning, Kind, ScriptEntry, Segment
from htkio.corpus.rttm import format_rttm, rttm_name
from htkio.corpus.scripts import format_script
from htkio.corpus.segments import join_turns
from htkio.features.loader import with_usual_coding
from htkio.features.parameters import Expected
from htkio.files import stem
from htkio.frontend.audio import Reader
from htkio.frontend.sounds import SECOND
from htkio.outputs import save_files
from tracking.clustering.limits import Limits
from tracking.data import Data, Progress
from tracking.diarization.diarizer import Diarization, diarize
from tracking.diarization.recordings import Recording, Recordings, Source
from tracking.neural.networks import NONE
from tracking.neural.running import Samples, read_samples
from tracking.reports.page import page, tracking_report
from tracking.speakers.joining import SAME_SPEAKER


def _audio(reader: Reader, source: Source, start: float, end: float) -> Samples:
    part = Segment(stem(source.path), start, end).read_from(*source)
    with warnings.catch_warnings(action="ignore", category=HTKWarning):  # given when it was coded
        return read_samples(reader, part.entry)


def read_recordings(data: Data, samples: Sequence[str] = ()) -> Recordings:
    """The data's `recordings`, followed by any samples of known people."""
    paths, models = data.recordings, data.adapter.model.source if data.mmfs else None
    for name, uses in Counter(rttm_name(stem(path)) for path in paths).items():
        if uses > 1:
            raise HTKError(5020, f"two of the recordings would both be called {name}")
    config, paths = with_usual_coding(data.config, paths), [*paths, *samples]
    loader = FeatureLoader(config, coder=CompiledCoder)
    loader.coder.mapper = partial(ordered_map, threads=thread_count())
    extents = list(map(loader.extent, paths))
    if not models and "TARGETKIND" not in config.module("HPARM"):
        stored = extents[0].kind  # statics alone tell voices apart far less well
        loader.target = stored._replace(
            qualifiers=stored.qualifiers | set("" if stored.has("D") else "DA")
        )
    loaded = [loader.load(ScriptEntry(path, path), models) for path in paths]
    if loaded[0].kind.base == "WAVEFORM":
        raise HTKError(6371, f"{paths[0]} loads as WAVEFORM; check TARGETKIND in the configuration")
    if models:
        Expected(models.options.kind, models.width).check(loaded[0], paths[0])
    expected, recordings = Expected.like(loaded[0], paths[0]), []
    for path, extent, own in zip(paths, extents, loaded, strict=True):
        source = Source(path, extent, loader.reader.channel if extent.channels > 1 else None)
        features = expected.check(own, path).values
        anywhere = source._replace(path=os.path.abspath(path))  # a worker has another folder
        audio = partial(_audio, loader.reader, anywhere) if extent.is_audio else None
        period = loader.seconds_per_frame(extent)
        recordings.append(Recording(features, stem(path), period, source, audio))
    kind = models.plain_kind if models and models.options.kind else loaded[0].kind
    kind = Kind("USER") if loader.transform else kind
    return Recordings(recordings, kind, loaded[0].period / SECOND)


def diarize_data(
    data: Data,
    limits: Limits = Limits(),
    same_speaker: float = SAME_SPEAKER,
    on_progress: Progress = lambda steps: None,
) -> Diarization:
    """`diarize` the data's `recordings`, which are audio or features, under any models that it has."""
    whole = read_recordings(data, [path for own in data.samples.values() for path in own])
    recordings, samples = (
        whole.each[: len(data.recordings)],
        iter(whole.each[len(data.recordings) :]),
    )
    if data.embedding not in (None, NONE) and not all(own.audio for own in recordings):
        raise HTKError(5020, "--embedding needs audio, not features")
    found = diarize(
        recordings,
        whole.kind,
        whole.period,
        limits,
        model=as_mixture(data.adapter.adapt()) if data.mmfs else None,
        components=data.components,
        same_speaker=same_speaker,
        networks=data.networks,
        known={name: list(islice(samples, len(own))) for name, own in data.samples.items()},
        backend=data.backend_for(lambda: sum(len(own.features) for own in recordings)),
        on_progress=on_progress,
    )
    if found.model:
        data.keep_mixture(found.model.source)
    return found


def diarization_files(recordings: Iterable[str]) -> list[str]:
    """What `save_diarization` writes for recordings of these names."""
    return [*(f"{name}.rttm" for name in recordings), "segments.scp", "report.html"]


def save_diarization(folder: str, found: Diarization, title: str = "Speakers") -> None:
    """Write an RTTM file for each recording, a script of the segments, and the report."""
    turns = join_turns(found.segments)
    texts = [
        format_rttm(own for own in turns if own.recording == name) for name in found.recordings
    ]
    texts.append(format_script(own.source for own in found.segments if own.source))
    if found.evidence and found.tracking:
        texts.append(tracking_report(title, found.evidence, found.tracking, folder))
    else:
        texts.append(page(title, {"Speech": "none"}, []))
    save_files(dict(zip(diarization_files(found.recordings), texts, strict=True)), folder)
