"""Pipelines that label speech. Each function lays out a folder, and returns what to run."""

import re
import shutil
import zlib
from collections.abc import Callable
from pathlib import Path

from benchmarks.pipelines import corpora
from benchmarks.pipelines.records import BOUNDARIES, Job, Places

_P2FA_FILES = 10
_FILES_APART = 10_000  # seconds
_IN_TEXTGRID = r"xmax = ([\d.]+)\s+text"


def _times(work: Path, files: str, pattern: str, unit: float = 1) -> Callable[[], list[float]]:
    """Times are moved apart by their files' names, as either side may leave out a file."""

    def read() -> list[float]:
        return [
            zlib.crc32(bytes(path.relative_to(work))) % 1_000_000 * _FILES_APART
            + float(time) * unit
            for path in work.glob(files)
            for time in re.findall(pattern, path.read_text(), re.M)
        ]

    return read


def _with_words(places: Places, folder: Path) -> list[Path]:
    files = corpora.cut_show(places.speech, folder)
    for name, words in corpora.transcripts(places.speech, files).items():
        (folder / f"{name}.lab").write_text(" ".join(words) + "\n")
    return files


def _stressed(places: Places) -> str:
    """The benchmark's dictionary, in the CMU's style."""
    entries = corpora.pronunciations(places.speech / "models" / "dict")
    return "".join(
        sorted(
            f"{word}  {' '.join(p.upper() + '1' * (p[0] in 'aeiou') for p in phones)}\n"
            for word, *phones in entries
            if word[0].isalpha()
        )
    )


def prosodylab(places: Places, work: Path) -> Job:
    """Training, and then alignment with the new models and with the aligner's own."""
    root = shutil.copytree(places.checkouts / "Prosodylab-Aligner", work / "aligner")
    _with_words(places, root / "trained")
    shutil.copytree(root / "trained", root / "given")
    (root / "own.dict").write_text(_stressed(places))
    aligner = f"{places.python} -m aligner -d own.dict"
    lines = f"""
        cd {root}
        {aligner} -c eng.yaml -e 5 -t trained -w own.zip
        {aligner} -r own.zip -a trained
        {aligner} -r eng.zip -a given"""
    return Job(lines, _times(root, "*/*.TextGrid", _IN_TEXTGRID), BOUNDARIES)


def _stand_in_models(places: Places, model: Path) -> None:
    """The benchmark's monophones under P2FA's names, for a copy that lacks P2FA's own."""
    head, *bodies = re.split(r'~h "(\w+)"', (places.speech / "models" / "mono4.mmf").read_text())
    ours = dict(zip(bodies[::2], bodies[1::2], strict=True))
    names = (model / "monophones").read_text().split()
    definitions = (f'~h "{n}"{ours.get(n.lower().strip("012"), ours["sil"])}' for n in names)
    (model / "16000" / "macros").write_text(head)
    (model / "16000" / "hmmdefs").write_text("".join(definitions))
    coding = (places.speech / "config" / "code-plp.cfg").read_text()
    (model / "16000" / "config").write_text(f"{coding}\nTARGETKIND = PLP_0_D_A\n")


def p2fa(places: Places, work: Path) -> Job:
    root = shutil.copytree(places.checkouts / "p2fa_py3" / "p2fa", work / "p2fa")
    if not (root / "model" / "16000" / "hmmdefs").exists():
        _stand_in_models(places, root / "model")
    lines = [
        f"{places.python} {root}/align.py -r 16000 {wav} {wav.with_suffix('.lab')} {wav}.TextGrid"
        for wav in _with_words(places, work / "speech")[:_P2FA_FILES]
    ]
    return Job("\n".join(lines), _times(work, "speech/*.TextGrid", r'^([\d.]+)\n"\w'), BOUNDARIES)


def merlin(places: Places, work: Path) -> Job:
    source = places.checkouts / "merlin/misc/scripts/alignment/state_align"
    root = shutil.copytree(source, work / "align")
    files = corpora.cut_show(places.speech, root / "slt_wav")
    (root / "label_no_align").mkdir()
    for name, phones in corpora.transcripts(places.speech, files, "mono").items():
        lines = (f"x-{phone}+x\n" for phone in phones if phone != "sp")
        (root / "label_no_align" / f"{name}.lab").write_text("".join(lines))
    (root / "file_id_list.scp").write_text("".join(f"{file.stem}\n" for file in files))
    # As Merlin's run_aligner.sh does, except that the tools are found on PATH.
    lines = f"""
        cd {root}
        sed -i 's#HTKDIR =.*#HTKDIR = ""#' forced_alignment.py
        {places.python} forced_alignment.py"""
    return Job(lines, _times(root, "label_state_align/*", r"^\d+ (\d+) .*\[6\]", 1e-7), BOUNDARIES)


def bpcsad(places: Places, work: Path) -> Job:
    program = f"PYTHONPATH={places.checkouts}/ldc-bpcsad/src {places.python} -m ldc_bpcsad.cli"
    line = f"{program} --output-dir {work} {places.speech}/audio/show5.flac"
    return Job(line, _times(work, "*.lab", r"^\S+\s+(\S+)"), BOUNDARIES)
