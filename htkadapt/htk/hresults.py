"""HResults: word errors against reference labels."""

from collections.abc import Sequence
from itertools import islice

from htkadapt.htk.hresults_tables import HtkTable, NistTable, print_aligned, print_confusions
from htkadapt.htk.options import STANDARD, Switch
from htkadapt.htk.tool import Tool
from htkio import HTKError
from htkio.files import read_text
from htkio.strings import split_lines
from tracking.scoring.label_files import Comparison, by_speaker, compare_labels
from tracking.scoring.words import WordErrors

SWITCHES = {
    **{letter: STANDARD[letter] for letter in "ACDGILSTVX"},
    "a": Switch("name", "print this for SENT"),
    "b": Switch("name", "print this for WORD"),
    "c": Switch("", "ignore case"),
    "d": Switch("N", "take the best of so many alternatives (1)"),
    "e": Switch("class label", "count the label as that class; ??? leaves it out"),
    "f": Switch("", "print each file's counts"),
    "h": Switch("", "print NIST's table"),
    "k": Switch("mask", "print each speaker's counts"),
    "m": Switch("N", "stop after so many files"),
    "n": Switch("", "align as NIST's scoring does"),
    "p": Switch("", "print the confusion matrix"),
    "s": Switch("", "strip phones of their contexts"),
    "t": Switch("", "print the alignment of each file that has errors"),
    "z": Switch("name", "use this for ???"),
}
REFUSED = {**dict.fromkeys("uw", "word spotting"), "g": "another format of labels"}


def run(words: Sequence[str]) -> None:
    synopsis = "HResults [options] labelList recFiles..."
    if (tool := Tool.start(synopsis, SWITCHES, 3319, words, REFUSED)) is None:
        return
    line, settings = tool.line, tool.settings
    how = Comparison(
        {label: name for name, label in reversed(line.uses.get("e", []))},
        strip_contexts="s" in line or settings.flag("STRIPCONTEXT"),
        ignore_case="c" in line or settings.flag("IGNORECASE"),
        like_nist="n" in line,
        level=settings.integer("TESTLEVEL", 0),
        **line.given(ignored="z", alternatives="d"),
    )
    label_list = line.take_argument("the name of a label list")
    rows = split_lines(label_list, read_text(label_list), escapes=False)  # only -p reads them
    files = line.files()
    compared = compare_labels(files, tool.labels(), how, settings.integer("REFLEVEL", 0))
    if not (results := list(islice(compared, max(line.get("m", 0), 0) or None))):
        raise HTKError(3333, f"there are no labels in {files[0]}")

    mask = line.get("k", settings.text("SPEAKERMASK"))
    speakers = by_speaker(results, mask) if mask else None
    is_nist = "h" in line or settings.flag("NISTSCORE")
    table = (NistTable if is_nist else HtkTable)(
        line.get("I", line.get("L", "")), files, bool(mask)
    )
    if "f" in line:
        table.begin_files()
    for result in results:
        if "f" in line:
            table.file(result.name, result.errors)
        if "t" in line and result.errors.errors:
            print_aligned(result)
    if len(results) == line.get("m"):
        print(f"\n** HResults terminated after {len(results)} files **\n")
    if "f" not in line:
        table.begin()
    if speakers:
        table.speakers(speakers)
    sentence = line.get("a", settings.text("PHRASELABEL", "SENT"))
    word = line.get("b", settings.text("PHONELABEL", "WORD"))
    table.total(WordErrors.total(result.errors for result in results), sentence, word)
    if "p" in line:
        table.begin_confusions()
        listed = [word for row in rows for word in row]
        print_confusions(listed, [pair for result in results for pair in result.pairs])
    table.end()
