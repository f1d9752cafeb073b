"""Timed labels in other tools' formats: Praat's TextGrid and NIST's CTM."""

from collections.abc import Iterator, Mapping, Sequence

from htkio.frontend.sounds import SECOND
from htkio.transcripts.labels import Label


def _timed(labels: Sequence[Label]) -> Iterator[tuple[float, float, Label]]:
    """Neither format has a place for a label that takes no time."""
    for label in labels:
        if label.start is not None and label.end is not None and label.end > label.start:
            yield label.start / SECOND, label.end / SECOND, label


def format_ctm(
    recording: str, labels: Sequence[Label], channel: int | str = 1, confidences: bool = False
) -> str:
    """White space, which CTM cannot hold in a name, becomes an underscore.

    With `confidences`, that is what the labels' scores are.
    """
    source, lines = f"{'_'.join(recording.split())} {channel}", []
    for start, end, label in _timed(labels):
        if word := "_".join(label.name.split()):
            confidence = f" {label.score:.3f}" if confidences else ""
            lines.append(f"{source} {start:.3f} {end - start:.3f} {word}{confidence}\n")
    return "".join(lines)


def sort_ctm(text: str) -> str:
    """By recording, channel and time, as sclite needs."""

    def key(line: str) -> tuple[str, str, float]:
        recording, channel, start, *_ = line.split()
        return recording, channel, float(start)

    return "".join(sorted(text.splitlines(keepends=True), key=key))


def format_textgrid(tiers: Mapping[str, Sequence[Label]]) -> str:
    """Each tier's labels must follow each other without gaps."""
    timed = {name: list(_timed(labels)) for name, labels in tiers.items()}
    span = "xmin = 0", f"xmax = {max(end for tier in timed.values() for _, end, _ in tier)}"
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *span]
    lines += "tiers? <exists>", f"size = {len(tiers)}", "item []:"
    for number, (name, tier) in enumerate(timed.items(), 1):
        lines.append(f"    item [{number}]:")
        heading = (
            'class = "IntervalTier"',
            f'name = "{name}"',
            *span,
            f"intervals: size = {len(tier)}",
        )
        lines += (" " * 8 + line for line in heading)
        for at, (start, end, label) in enumerate(tier, 1):
            lines.append(f"        intervals [{at}]:")
            fields = (
                f"xmin = {start}",
                f"xmax = {end}",
                'text = "{}"'.format(label.name.replace('"', '""')),
            )
            lines += (" " * 12 + field for field in fields)
    return "\n".join([*lines, ""])
