"""The segments that -S names: in script files, Kaldi data directories or RTTM files."""

import os
from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

from htkio import Config, HTKError, LabelStore, ScriptEntry, read_script
from htkio.audio import SECOND, Reader
from htkio.config import Setting
from htkio.corpora import entry_between, read_kaldi_directory
from htkio.files import stem
from tracking.timeline import broadcast_name, read_rttm

_EXTENSIONS = "wav", "flac", "sph", "plp", "mfc", "htk"
_USUAL_CODING = """TARGETKIND=PLP_0_D_A TARGETRATE=100000 WINDOWSIZE=250000 ZMEANSOURCE=T USEPOWER=T
NUMCHANS=24"""
_HIGHEST_HERTZ = 8000


class Listed(NamedTuple):
    entry: ScriptEntry
    recording: str | None = None
    """If the list says which it is."""
    words: list[str] | None = None

    def transcript(self, store: LabelStore) -> list[str]:
        """The list's own words, unless other transcripts were named."""
        if self.words is None or store.mlfs or store.folder:
            return store.names(self.entry.logical)
        return self.words


def _recording_file(name: str, rttm: str, recordings: Sequence[str]) -> str:
    beside = (
        os.path.join(os.path.dirname(rttm), f"{os.path.basename(name)}.{e}") for e in _EXTENSIONS
    )
    given = (path for path in recordings if "_".join(stem(path).split()) == name)
    if (path := next(given, None) or next(filter(os.path.isfile, beside), None)) is None:
        raise HTKError(5051, f"{rttm} needs the recording {name}: give its file with --recording")
    return path


def read_segments(path: str, recordings: Sequence[str], config: Config) -> list[Listed]:
    extent, found = cache(Reader(config).extent), []
    if os.path.isdir(path):
        for name, recording, file, start, end, words in read_kaldi_directory(path):
            found.append(
                Listed(entry_between(name, file, extent(file), start, end), recording, words)
            )
    elif path.lower().endswith(".rttm"):
        for recording, start, end, speaker in read_rttm(path):
            name = broadcast_name(recording, speaker, round(100 * start), round(100 * end))
            if end > start:
                file = _recording_file(recording, path, recordings)
                found.append(
                    Listed(
                        entry_between(name.replace("/", "-"), file, extent(file), start, end),
                        recording,
                    )
                )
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
