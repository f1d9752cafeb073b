"""The segments that a list names: in script files, Kaldi data directories or RTTM files."""

import os
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain

from htkio.config import Config
from htkio.corpus.corpus import Corpus
from htkio.corpus.kaldi import read_kaldi_directory
from htkio.corpus.rttm import read_rttm, rttm_name
from htkio.corpus.scripts import read_script
from htkio.corpus.segments import Segment
from htkio.errors import HTKError
from htkio.features.loader import FeatureLoader, with_usual_coding
from htkio.files import Paths, as_paths, stem
from htkio.frontend.audio import Extent, Reader
from htkio.frontend.coding import Coder
from htkio.transcripts.labels import load_labels
from htkio.variables import load_config

_EXTENSIONS = "wav flac sph plp mfc htk mp3 m4a ogg opus aac aiff aif au wma mp4 webm WAV".split()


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


def _rttm_segments(path: str, recordings: Sequence[str], reader: Reader) -> Iterator[Segment]:
    turns = [turn for turn in read_rttm(path) if turn.end > turn.start]
    labels = defaultdict(set)
    for turn in turns:
        labels[turn.recording].add(turn.channel)
    files = {name: _recording_file(name, path, recordings) for name in labels}
    extents = {name: reader.extent(file) for name, file in files.items()}
    for turn in turns:
        extent = extents[turn.recording]
        channel = _channel_numbers(labels[turn.recording], extent)[turn.channel]
        yield turn.with_broadcast_name().read_from(files[turn.recording], extent, channel)


def read_segments(path: str, recordings: Sequence[str], reader: Reader) -> list[Segment]:
    """`recordings` are files that an RTTM list may name, besides those that lie next to it."""
    if os.path.isdir(path):
        found = list(read_kaldi_directory(path, reader))
    elif path.lower().endswith(".rttm"):
        found = list(_rttm_segments(path, recordings, reader))
    else:
        found = list(map(Segment.of_entry, read_script(path)))
    if not found:
        raise HTKError(5051, f"{path} lists no segments")
    return found


def read_corpus(
    lists: Paths,
    config: Config | Paths = (),
    mlfs: Paths = (),
    *,
    label_folder: str | None = None,
    recordings: Paths = (),
    folder: str = "",
    coder: type[Coder] = Coder,
    placed: bool = True,
) -> Corpus:
    """From script files, Kaldi data directories or RTTM files, with transcripts from `mlfs`.

    Audio with no TARGETKIND becomes PLP. `recordings` are files that an RTTM list names, and a
    script's relative paths start from `folder`. Unless
    `placed`, names may repeat, and a script's files are not looked at.
    """
    config = config if isinstance(config, Config) else load_config(as_paths(config))
    reader, files = Reader(config), as_paths(recordings)
    segments = [own for path in as_paths(lists) for own in read_segments(path, files, reader)]
    if folder:
        entries = (
            own.entry._replace(path=os.path.join(folder, own.entry.path)) for own in segments
        )
        segments = [own._replace(source=e) for own, e in zip(segments, entries, strict=True)]
    if placed:
        config = with_usual_coding(config, [segment.entry.path for segment in segments])
    labels = load_labels(config, as_paths(mlfs), label_folder)
    corpus = Corpus(segments, FeatureLoader(config, coder=coder), labels)
    return corpus.placed() if placed else corpus
