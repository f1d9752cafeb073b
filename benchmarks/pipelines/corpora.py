"""The benchmark's speech, laid out as each pipeline expects its own corpus."""

import subprocess
from pathlib import Path

import soundfile

import htkio


def script(speech: Path, name: str) -> list[Path]:
    return [speech / line for line in (speech / "lists" / f"{name}.scp").read_text().split()]


def transcripts(speech: Path, files: list[Path], name: str = "words") -> dict[str, list[str]]:
    labels = htkio.LabelStore([speech / "labels" / f"{name}.mlf"])
    return {file.stem: labels.names(str(file)) for file in files}


def write_labels(path: Path, labels: dict[str, list[str]]) -> None:
    entries = {f"*/{name}.lab": [list(map(htkio.Label, own))] for name, own in labels.items()}
    htkio.write_mlf(path, entries)


def pronunciations(path: Path) -> list[list[str]]:
    """Each word with its phones, less any `sp`. Words for silence are left out."""
    entries = (line.split() for line in path.read_text().splitlines())
    return [[part for part in entry if part != "sp"] for entry in entries if entry[0][0] != "!"]


def relabel(source: Path, target: Path, kind: str) -> None:
    """PLP_0 under the name of the kind that a pipeline codes, with that kind's derivatives."""
    wanted = htkio.Kind.parse(kind)
    loaded = htkio.Kind("PLP", wanted.qualifiers - {"E"} | {"0"})
    features = htkio.FeatureLoader(htkio.Config.of(targetkind=loaded)).load(str(source))
    htkio.write_parameters(target, features._replace(kind=htkio.Kind.parse(f"{kind}_C_K")))


def cut_show(speech: Path, folder: Path) -> list[Path]:
    """Show 5 as a WAV file for each segment."""
    folder.mkdir(parents=True)
    samples, rate = soundfile.read(speech / "audio" / "show5.flac", dtype="int16")
    files = [folder / f"{path.stem}.wav" for path in script(speech, "show5")]
    for file in files:
        first, end = (int(frame) * rate // 100 for frame in file.stem.split("_")[2:4])
        soundfile.write(file, samples[first:end], rate)
    return files


def bigram_network(htk: Path, folder: Path, spoken: dict[str, list[str]], ends: str) -> Path:
    """A closed-vocabulary bigram of these very sentences, which keeps HTK's search short."""
    words = sorted({word for sentence in spoken.values() for word in sentence})
    (folder / "lm.words").write_text("\n".join([*words, *ends.split(), ""]))
    write_labels(folder / "lm.mlf", spoken)
    for line in (
        f"HLStats -b lm.bigram -o -s {ends} lm.words lm.mlf",
        f"HBuild -n lm.bigram -s {ends} lm.words lm.slf",
    ):
        tool, *arguments = line.split()
        subprocess.run([htk / tool, *arguments], cwd=folder, check=True)
    return folder / "lm.slf"
