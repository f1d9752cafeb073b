"""Recognised label files compared with their references, as HResults does it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from gmm.edits import HTK, NIST
from htkio import HTKError, LabelStore
from htkio.files import read_text
from htkio.masks import apply_mask, wildcard
from htkio.transcripts.labels import MLF_HEADER, Entry, split_mlf, strip_contexts
from tracking.scoring.words import Pair, WordErrors, pair_words


@dataclass(frozen=True)
class Comparison:
    """Which labels count as the same, and how they are aligned."""

    classes: Mapping[str, str] = field(default_factory=dict)
    """What stands for each of these labels."""
    ignored: str = "???"
    """The class of labels that are left out."""
    strip_contexts: bool = False
    ignore_case: bool = False
    like_nist: bool = False
    alternatives: int = 1
    """The best of so many counts."""
    level: int = 0
    """Of the recognised labels, from 1; 0 is the highest."""

    def normalise(self, names: Iterable[str]) -> list[str]:
        names = map(strip_contexts, names) if self.strip_contexts else names
        kept = (own for name in names if (own := self.classes.get(name, name)) != self.ignored)
        return [name.upper() if self.ignore_case else name for name in kept]


class Compared(NamedTuple):
    name: str
    """Of the recognised labels"""
    reference: str
    pairs: list[Pair]
    errors: WordErrors


def _entries(files: Iterable[str]) -> Iterator[tuple[str, Entry]]:
    for path in files:
        text = read_text(path, 6510)
        if not text.lstrip().startswith(MLF_HEADER.strip()):
            yield path, Entry(text, path, 1)
            continue
        for pattern, entry in split_mlf(path):
            if not isinstance(entry, Entry):
                raise HTKError(
                    6551, f"{path}: {pattern} points to a folder; name its files instead"
                )
            yield pattern, entry


def compare_labels(
    files: Iterable[str], references: LabelStore, how: Comparison, level: int = 0
) -> Iterator[Compared]:
    """Each label file, or each entry of a master label file. `level` is the references'."""
    costs = NIST if how.like_nist else HTK
    for pattern, entry in _entries(files):
        wanted = how.normalise(references.find(pattern).names(level)[0])
        heard = entry.names(how.level)[: max(how.alternatives, 1)]
        tries = (pair_words(wanted, how.normalise(names), costs) for names in heard)
        pairs, errors = min(((own, WordErrors.of(own)) for own in tries), key=lambda t: t[1].errors)
        names = pattern, references.label_path(pattern)
        yield Compared(names[0].removeprefix("*/"), names[1].removeprefix("*/"), pairs, errors)


def by_speaker(results: Iterable[Compared], mask: str) -> dict[str, WordErrors]:
    """A mask may have the `*/` that a master label file's names begin with, or leave it out."""
    found = defaultdict(list)
    for name, _, _, errors in results:
        is_bare = wildcard(mask, capture=True).fullmatch(name) or not mask.startswith("*/")
        found[apply_mask(mask, name if is_bare else f"*/{name}")].append(errors)
    return {speaker: WordErrors.total(found[speaker]) for speaker in sorted(found)}
