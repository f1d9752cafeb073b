"""The words for people to read: as plain text, and in the report."""

import textwrap
from collections.abc import Iterator, Sequence
from itertools import groupby

from htkio import Label, Segment
from tracking.recognition.loop import Recognition
from tracking.reports.drawing import Markup, colour, tag
from tracking.reports.page import page, section, table, tracking_figures, tracking_sections

_WIDTH = 88
_SURE = 0.5


def _turns(segments: Sequence[Segment]) -> Iterator[tuple[str, list[int]]]:
    """Each run of one speaker's segments in a recording, with its heading.

    Recordings come as they were listed, and a segment with no speaker stands alone.
    """
    ranks = {name: at for at, name in enumerate(dict.fromkeys(s.recording for s in segments))}
    spoken = (at for at, own in enumerate(segments) if own.words)
    order = sorted(spoken, key=lambda at: (ranks[segments[at].recording], segments[at].start))
    for _, run in groupby(order, lambda at: (segments[at].recording, segments[at].speaker or at)):
        members = list(run)
        first = segments[members[0]]
        minutes, seconds = divmod(int(first.start), 60)
        yield f"{first.recording} {minutes // 60}:{minutes % 60:02}:{seconds:02}", members


def format_transcript(segments: Sequence[Segment]) -> str:
    """A paragraph for each turn."""
    paragraphs = []
    for where, members in _turns(segments):
        text = " ".join(word for at in members for word in segments[at].words or ())
        lines = textwrap.wrap(text, _WIDTH, break_long_words=False, break_on_hyphens=False)
        heading = f"[{where}] {segments[members[0]].speaker}".rstrip()
        paragraphs.append("\n".join([heading, *lines, ""]))
    return "\n".join(paragraphs)


def _words(words: Sequence[Label]) -> Iterator[object]:
    for is_sure, run in groupby(words, lambda word: (word.score or 0) >= _SURE):
        text = " ".join(word.name for word in run)
        yield text if is_sure else tag("span", text)
        yield " "


def _transcript(found: Recognition) -> Markup:
    speakers = list(dict.fromkeys(own.speaker for own in found.segments))
    paragraphs = []
    for where, members in _turns(found.segments):
        speaker = found.segments[members[0]].speaker
        paragraphs.append(
            tag(
                "blockquote",
                tag("header", tag("b", speaker), " ", where),
                *_words([word for at in members for word in found.words[at]]),
                style=f"border-color:{colour(speakers.index(speaker))}",
            )
        )
    return tag("div", *paragraphs, class_="words")


def _passes(found: Recognition) -> Markup:
    rows = [
        (
            number,
            own.clusters or "none",
            "" if own.change is None else f"{own.change:.1f}%",
            f"{own.errors.rate:.1f}%" if own.errors else "no reference",
        )
        for number, own in enumerate(found.passes, 1)
    ]
    return table(("Pass", "Adapted clusters", "Words changed", "Word errors"), rows)


def recognition_report(title: str, found: Recognition, folder: str = "") -> str:
    """The text of one HTML page, which needs no other file."""
    figures: dict[str, object] = {"Words": f"{sum(map(len, found.words)):,}"}
    if found.passes[0].errors:
        ends = dict.fromkeys([0, len(found.passes) - 1])
        rates = (f"{own.rate:.1f}%" for at in ends if (own := found.passes[at].errors))
        figures["Word errors"] = " → ".join(rates)
    if speakers := {own.speaker for own in found.segments} - {""}:
        figures["Speakers"] = len(speakers)
    sections = [
        section("Passes", "Each adapts to the words of the one before.", _passes(found)),
        section("Transcript", "Pale words are the doubtful ones.", _transcript(found)),
    ]
    if adaptation := found.adaptation:
        figures |= tracking_figures(adaptation.evidence, adaptation.tracking)
        sections += tracking_sections(adaptation.evidence, adaptation.tracking, folder)
    return page(title, figures, sections)
