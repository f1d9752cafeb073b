"""What HResults prints. Scripts read these tables by column, so the layout is HTK's."""

import os
import time
from collections import Counter
from collections.abc import Mapping, Sequence

from tracking.scoring.label_files import Compared
from tracking.scoring.words import Pair, WordErrors

_MOST_FILES_NAMED = 5
_HEADING_ROWS = 5


def _right_share(errors: WordErrors) -> float:
    return 100 * errors.right_sentences / errors.sentences


class HtkTable:
    def __init__(self, reference: str, files: Sequence[str], has_speakers: bool) -> None:
        self.reference, self.files = reference, files[:_MOST_FILES_NAMED]
        self.has_speakers = has_speakers
        self.width = 78 if has_speakers else 67

    def _rule(self, title: str = "", mark: str = "-", width: int = 0) -> None:
        width, title = width or self.width, title and f" {title} "
        print((mark * ((width - 1 - len(title)) // 2) + title).ljust(width, mark))

    def _counts(self, errors: WordErrors, digits: int) -> str:
        hits, deletions, substitutions, insertions, *_ = errors
        shares = f"{errors.percent(hits):6.2f}({errors.percent(hits - insertions):6.2f})"
        kinds = f"H={hits:4}, D={deletions:3}, S={substitutions:3}, I={insertions:3}"
        return f"{shares}  [{kinds}, N={errors.words:{digits}}]"

    def begin(self) -> None:
        self._rule("HTK Results Analysis", "=")
        print(f"  Date: {time.ctime()}\n  Ref : {self.reference}")
        print("  Rec : " + "\n      : ".join(self.files))

    def begin_files(self) -> None:
        self._rule("Sentence Scores", width=67)
        self.begin()
        self._rule("File Results")

    def file(self, name: str, errors: WordErrors) -> None:
        print(f"{os.path.basename(name)}:  {self._counts(errors, 3)}")

    def speakers(self, speakers: Mapping[str, WordErrors]) -> None:
        self._rule("Speaker Results")
        print("spkr: %Corr( %Acc )  [ Hits, Dels, Subs, Ins, #Words] %S.Corr [ #Sent ]")
        self._rule()
        for name, own in speakers.items():
            print(f"{name}: {self._counts(own, 4)} {_right_share(own):6.2f} [N={own.sentences:3}]")

    def total(self, errors: WordErrors, sentence: str, word: str) -> None:
        hits, deletions, substitutions, insertions, sentences, right = errors
        self._rule("Overall Results")
        counts = f"H={right}, S={sentences - right}, N={sentences}"
        print(f"{sentence}: %Correct={_right_share(errors):.2f} [{counts}]")
        shares = f"%Corr={errors.percent(hits):.2f}, Acc={errors.percent(hits - insertions):.2f}"
        counts = f"H={hits}, D={deletions}, S={substitutions}, I={insertions}, N={errors.words}"
        print(f"{word}: {shares} [{counts}]")

    def begin_confusions(self) -> None:
        self._rule("Confusion Matrix")

    def end(self) -> None:
        self._rule(mark="=")


class NistTable(HtkTable):
    _INSIDE = 61
    _TITLES = "  Corr    Sub    Del    Ins    Err"

    def _row(self, text: str, sides: str = "||") -> None:
        print(f"    {sides[0]}{text:<{self._INSIDE}}{sides[1]}")

    def _line(self, mark: str = "-", sides: str = "||") -> None:
        self._row(mark * self._INSIDE, sides)

    def _shares(self, errors: WordErrors) -> str:
        counts = (
            errors.hits,
            errors.substitutions,
            errors.deletions,
            errors.insertions,
            errors.errors,
        )
        return "".join(f" {errors.percent(count):6.2f}" for count in counts)

    def _group(self, name: str, errors: WordErrors) -> None:
        wrong = 100 - _right_share(errors)
        self._row(
            f" {_fitted(name, 7)} | {errors.sentences:4}  |{self._shares(errors)} {wrong:6.2f}"
        )

    def begin(self) -> None:
        self._line(sides=",.")
        self._row(f" HTK Results Analysis at {time.ctime()}")
        self._row(f" Ref: {_fitted(self.reference, 54).lstrip()}")
        for at, name in enumerate(self.files):
            self._row(f" {'   ' if at else 'Rec'}: {_fitted(name, 54).lstrip()}")

    def begin_files(self) -> None:
        self.begin()
        self._line()
        self._row(f"      FILE       |{self._TITLES}")

    def file(self, name: str, errors: WordErrors) -> None:
        self._line()
        self._row(f" {_fitted(os.path.basename(name), 15)} |{self._shares(errors)}")

    def speakers(self, speakers: Mapping[str, WordErrors]) -> None:
        self._line()
        self._row(f"    SPKR | # Snt |{self._TITLES}  S. Err")
        for name, errors in speakers.items():
            self._line()
            self._group(name, errors)

    def total(self, errors: WordErrors, sentence: str, word: str) -> None:
        self._line("=")
        if not self.has_speakers:
            self._row(f"           # Snt |{self._TITLES}  S. Err")
            self._line()
        self._group("Sum/Avg", errors)
        self._line(sides="`'")

    def begin_confusions(self) -> None:
        self._rule("Confusion Matrix", width=67)

    def end(self) -> None:
        pass


def _fitted(text: str, width: int) -> str:
    return text.rjust(width) if len(text) <= width else f">{text[1 - width :]}"


def print_aligned(result: Compared) -> None:
    print(f"Aligned transcription: {result.reference} vs {result.name}")
    widths = [max(len(word or "") for word in pair) for pair in result.pairs]
    for title, words in zip(("LAB", "REC"), zip(*result.pairs, strict=True), strict=True):
        cells = (f"{word or '':<{width}} " for word, width in zip(words, widths, strict=True))
        print(f" {title}: {''.join(cells)}")


def _cell(count: int) -> str:
    return f"{count:3} " if count < 100 else f"{count:4}"


def print_confusions(listed: Sequence[str], pairs: Sequence[Pair]) -> None:
    """In the order of the list, and then any labels that it lacks."""
    counts = Counter(pairs)
    said, heard = ({pair[side] for pair in counts} - {None} for side in (0, 1))
    names = list(dict.fromkeys([*listed, *sorted(map(str, said | heard))]))
    columns = [name for name in names if name in heard]
    words = sum(count for (word, _), count in counts.items() if word is not None)
    height = min(max(map(len, names), default=1), _HEADING_ROWS)
    for row in range(height):
        letters = "".join(f"{name[row : row + 1]:>4}" for name in columns)
        print(f"    {letters} " + " Del [ %c / %e]" * (row == height - 1))
    for word in (name for name in names if name in said):
        cells = [counts[word, name] for name in columns]
        wrong = sum(cells) - counts[word, word]
        shares = (
            f" [{100 - 100 * wrong / sum(cells):4.1f}/{100 * wrong / words:3.1f}]" if wrong else ""
        )
        print(f"{word[:4]:>4} {''.join(map(_cell, cells))}{counts[word, None]:4}{shares}")
    print("Ins " + "".join(f"{counts[None, name]:4}" for name in columns))
