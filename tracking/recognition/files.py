"""The files that `recognise` leaves in its folder."""

import json
import os
from collections.abc import Iterator, Sequence
from typing import Any

from htkio import Label
from htkio.corpus.rttm import format_rttm
from htkio.corpus.scripts import format_script
from htkio.files import Content
from htkio.frontend.sounds import SECOND
from htkio.models.mmf import Record, format_records
from htkio.outputs import in_folder, matching, save_files
from htkio.transcripts.exports import format_ctm, sort_ctm
from htkio.transcripts.labels import MLF_HEADER, format_mlf_entry
from tracking.data import Data
from tracking.recognition.adapting import BASE_CLASSES
from tracking.recognition.loop import Recognition
from tracking.recognition.page import format_transcript, recognition_report
from tracking.reports.folders import (
    CLUSTER_FILES,
    REPORT,
    SUMMARY,
    TRANSFORMS,
    cluster_files,
    remove_stale,
    summarise,
)

_ALWAYS = "words.mlf", "words.ctm", "transcript.txt", "segments.scp", REPORT, SUMMARY
_SPEAKERS = "speakers.rttm"
_SOMETIMES = _SPEAKERS, BASE_CLASSES, *CLUSTER_FILES


def _optional_files(folder: str) -> list[str]:
    return in_folder(folder, _SOMETIMES) + matching(folder, TRANSFORMS)


def check_recognition_folder(folder: str, data: Data, inputs: Sequence[str] = ()) -> None:
    """Fail before the work is done if `save_recognition` would, or would replace an input."""
    data.check_outputs(*in_folder(folder, _ALWAYS), *_optional_files(folder), inputs=inputs)


def _mlf_entries(found: Recognition) -> Iterator[str]:
    for segment, words in zip(found.segments, found.words, strict=True):
        pattern = f"*/{os.path.normpath(segment.name).lstrip('/')}.rec"
        yield format_mlf_entry(pattern, [[word._replace(score=None) for word in words]])


def _ctm_entries(found: Recognition) -> Iterator[str]:
    for segment, words in zip(found.segments, found.words, strict=True):
        shift = round(segment.start * SECOND)
        placed = [
            Label(name, (start or 0) + shift, (end or 0) + shift, confidence)
            for name, start, end, confidence, _ in words
        ]
        yield format_ctm(segment.recording, placed, segment.channel, confidences=True)


def _summary(found: Recognition) -> dict[str, Any]:
    passes = [
        {"words": sum(map(len, own.words)), "clusters": own.clusters, "changed": own.change}
        | ({"word_error_rate": own.errors.rate, **own.errors._asdict()} if own.errors else {})
        for own in found.passes
    ]
    speakers = len({own.speaker for own in found.segments} - {""})
    clusters = summarise(*found.adaptation[:2]) if found.adaptation else {}
    return clusters | {"segments": len(found.segments), "speakers": speakers, "passes": passes}


def save_recognition(
    folder: str, found: Recognition, title: str = "Transcript", inputs: Sequence[str] = ()
) -> dict[str, Any]:
    """Write the words, the transcript, any transforms and the report, and return the summary.

    What only an earlier run wrote is removed, unless it is among the `inputs`.
    """
    summary = _summary(found)
    texts = (
        MLF_HEADER + "".join(_mlf_entries(found)),
        sort_ctm("".join(_ctm_entries(found))),
        format_transcript(found.segments),
        format_script(own.entry for own in found.segments),
        recognition_report(title, found, folder),
        json.dumps(summary, indent=2) + "\n",
    )
    files: dict[str, Content] = dict(zip(_ALWAYS, texts, strict=True))
    if summary["speakers"]:
        files[_SPEAKERS] = format_rttm(own for own in found.segments if own.speaker)
    if adaptation := found.adaptation:
        files |= cluster_files(adaptation.evidence, adaptation.tracking)
        records: dict[str, Record] = {f"{n}.mllr": own for n, own in adaptation.cascades.items()}
        records[BASE_CLASSES] = adaptation.base_classes
        files |= {name: format_records({name: record}) for name, record in records.items()}
    save_files(files, folder)
    remove_stale(_optional_files(folder), files, inputs)
    return summary
