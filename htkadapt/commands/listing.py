"""The segments that -S names: in script files, Kaldi data directories or RTTM files."""

import os
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from htkio import Config, HTKError, LabelStore, ScriptEntry, read_script
from htkio.audio import SECOND, Extent, Reader
from htkio.config import Setting
from htkio.corpora import entry_between, read_kaldi_directory
from htkio.files import stem
from tracking.rttm import read_rttm, rttm_name
from tracking.timeline import broadcast_name

_EXTENSIONS = "wav flac sph plp mfc htk mp3 m4a ogg opus aac aiff aif au wma mp4 webm WAV".split()
_USUAL_CODING = """TARGETKIND=PLP_0_D_A TARGETRATE=100000 WINDOWSIZE=250000 ZMEANSOURCE=T USEPOWER=T
NUMCHANS=24"""
_HIGHEST_HERTZ = 8000


class Listed(NamedTuple):
    entry: ScriptEntry
    recording: str | None = None
    """If the list says which it is."""
    words: list[str] | None = None

    def transcript(self, store: LabelStore, vocabulary: Container[str] = ()) -> list[str]:
        """The list's own words, unless other transcripts were named."""
        if self.words is None or store.mlfs or store.folder:
            return store.names(self.entry.logical, vocabulary)
        return self.words


def _recording_file(name: str, rttm: str, recordings: Sequence[str]) -> str:
    given = [
        path
        for path in dict.fromkeys(recordings)
        if name in (rttm_name(stem(path)), rttm_name(os.path.splitext(path)[0]))
    ]
    if len(given) > 1:
        raise HTKError(5051, f"{' and '.join(given)} could both be the recording {name} of {rttm}")
    stems = os.path.join(os.path.dirname(rttm), os.path.basename(name)), *[name] * ("/" in name)
    nearby = (f"{own}.{extension}" for own in stems[::-1] for extension in _EXTENSIONS)
    if (path := next(chain(given, filter(os.path.isfile, nearby)), None)) is None:
        raise HTKError(5051, f"{rttm} needs the recording {name}: give its file with --recording")
    return path


def _channel_numbers(labels: set[str], extent: Extent) -> dict[str, int | None]:
    """Files say 1, or 0, for a mix too; so a channel is chosen only where another is named."""
    if len(labels) == 1 and (extent.channels == 1 or labels <= {"0", "1"}):
        return dict.fromkeys(labels)
    return {label: int(label) + ("0" in labels) for label in labels}


def _rttm_segments(path: str, recordings: Sequence[str], reader: Reader) -> Iterator[Listed]:
    turns = [turn for turn in read_rttm(path) if turn.end > turn.start]
    labels = defaultdict(set)
    for turn in turns:
        labels[turn.recording].add(turn.channel)
    files = {name: _recording_file(name, path, recordings) for name in labels}
    extents = {name: reader.extent(file) for name, file in files.items()}
    for recording, start, end, speaker, label in turns:
        channel = _channel_numbers(labels[recording], extents[recording])[label]
        name = broadcast_name(recording, rttm_name(speaker), round(100 * start), round(100 * end))
        name += str(channel or "")  # the sides of a call may share a label and times
        entry = entry_between(name, files[recording], extents[recording], start, end, channel)
        yield Listed(entry, recording)


def _kaldi_segments(folder: str, reader: Reader) -> Iterator[Listed]:
    extent = cache(reader.extent)
    for name, recording, file, start, end, words, channel in read_kaldi_directory(folder):
        yield Listed(entry_between(name, file, extent(file), start, end, channel), recording, words)


def read_segments(path: str, recordings: Sequence[str], config: Config) -> list[Listed]:
    if os.path.isdir(path):
        found = list(_kaldi_segments(path, Reader(config)))
    elif path.lower().endswith(".rttm"):
        found = list(_rttm_segments(path, recordings, Reader(config)))
    else:
        return list(map(Listed, read_script(path)))
    if not found:
        raise HTKError(5051, f"{path} lists no segments")
    return found


def with_usual_coding(config: Config, paths: Sequence[str]) -> Config:
    """Audio with no TARGETKIND becomes PLP, over a band that all the files have."""
    reader = Reader(config)
    if "TARGETKIND" in config.module("HPARM") or not reader.extent(paths[0]).is_audio:
        return config
    period = reader.period or max(reader.extent(path).period for path in dict.fromkeys(paths))
    usual = f"{_USUAL_CODING} HIFREQ={min(SECOND / period / 2, _HIGHEST_HERTZ):.0f}"
    settings = (Setting("", *word.partition("=")[::2]) for word in usual.split())
    return Config([*settings, *config.settings])
