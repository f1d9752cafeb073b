"""Rebuild the demo's synthetic show and its models. Needs espeak-ng, sox, and HTK in HTK_BIN."""

import math
import os
import random
import subprocess
import tempfile
from itertools import chain
from pathlib import Path

import numpy as np

import htkio

DEMO = Path(__file__).parent.parent / "htkadapt" / "demo"
TRAINING_VOICES = ["m1", "m2", "m4", "m5", "m6", "f1", "f3", "f5", "adam", "linda", "paul", "steph"]
SHOW_VOICES = {"m3": 42, "f2": 60, "m7": 30, "f4": 72, "Andy": 50}  # with their pitch
TURNS = "0 0 1 0 2 2 0 1 1 3 3 1 0 4 4 0 1 2 2 1 3 0 4 1 1 0 2 3 4 0"
PHRASES = [
    "the city council|a local farmer|our science reporter|the weather office|a young judge|"
    "five harbour pilots|the choir master|an old fisherman|the museum's owner|both major unions",
    "has warned about|will vote on|quietly measured|is looking into|spoke today about|"
    "refused to join|hopes to change|wrote a book on|never thought of|gave thanks for",
    "the new railway bridge|a shortage of fresh fruit|the noisy night flights|cheap garage doors|"
    "the flooded valley roads|a huge wooden theatre|the price of sugar|those unusual blue whales",
    "on thursday morning|after a long winter|in the north of the island|for the first time|"
    "despite heavy rain|before the next election|with some pleasure|during the summer holidays",
]
RUN_TOGETHER = {"for": ["_f _3", "_f _o@"], "the": ["_D _I2"]}  # as in "for the" and "of the"
CODING = """SOURCEFORMAT = WAV\nTARGETKIND = PLP_0\nTARGETRATE = 100000.0\nWINDOWSIZE = 250000.0
NUMCHANS = 24\nUSEPOWER = T\nSAVECOMPRESSED = T\n"""


def run(*words: object) -> str:
    return subprocess.run(list(map(str, words)), check=True, capture_output=True, text=True).stdout


def htk(tool: str, *words: object) -> None:
    run(Path(os.environ["HTK_BIN"], tool), *words)


def pronounce(text: str, *style: object) -> list[list[str]]:
    """Each word's phones. Small words may be run together."""
    spoken = run("espeak-ng", *style, "-x", "--sep= ", "-w", "raw.wav", text).replace("\n", "  ")
    words = ([s.strip("',%=_:!|;-#") for s in word.split()] for word in spoken.split("  "))
    return [[f"_{phone}" for phone in word if phone] for word in words if any(word)]


def speak(
    rng: random.Random, voice: str, pitch: int, clauses: int
) -> tuple[np.ndarray, list[str], str]:
    """Features, phones and text for a random sentence."""
    text = " and ".join(
        " ".join(rng.choice(part.split("|")) for part in PHRASES) for _ in range(clauses)
    )
    words = pronounce(text, "-v", f"en-us+{voice}", "-p", pitch, "-s", rng.randint(160, 185))
    run(*"sox -R raw.wav -r 16000 speech.wav gain -6 pad 0.15 0.05 dither -p 10".split())
    htk("HCopy", "-C", "coding.cfg", "speech.wav", "speech.plp")
    return htkio.read_parameters("speech.plp").values, ["sil", *chain(*words), "sil"], text


def write_task(known: set[str]) -> None:
    """Every word is as likely as any other, so that only the models tell them apart."""
    words = sorted({"and", *" ".join(PHRASES).replace("|", " ").split()})
    variants = {word: {" ".join(pronounce(word, "-v", "en-us")[0])} for word in words}
    for word, reduced in RUN_TOGETHER.items():
        variants[word].update(reduced)
    for phrase in "|".join(PHRASES).split("|"):
        spoken, written = pronounce(f"{phrase} and so", "-v", "en-us"), [*phrase.split(), "and"]
        if len(spoken) == len(written) + 1:
            for word, phones in zip(written, spoken, strict=False):
                variants[word].add(" ".join(phones))
    lines = (
        f"{word} {phones}\n"
        for word in words
        for phones in sorted(variants[word])
        if known.issuperset(phones.split())
    )
    (DEMO / "show.dict").write_text("".join(lines))
    score = -math.log10(len(words) + 1)
    grams = "".join(f"{score:.4f} {word}\n" for word in ["</s>", *words])
    header = f"\\data\\\nngram 1={len(words) + 2}\n\n\\1-grams:\n-99 <s>\n"
    (DEMO / "show.arpa").write_text(f"{header}{grams}\n\\end\\\n")


def save_labels(path: Path, labels: dict[str, list[str]]) -> None:
    htkio.write_mlf(path, {f"*/{n}.lab": [list(map(htkio.Label, p))] for n, p in labels.items()})


def train(rng: random.Random, kind: htkio.Kind) -> set[str]:
    labels = {}
    for voice in TRAINING_VOICES:
        for take in range(20):
            values, labels[f"{voice}{take}"], _ = speak(rng, voice, rng.randint(30, 70), 2)
            htkio.write_parameters(f"{voice}{take}.plp", htkio.Parameters(values, kind))
    phones = sorted({phone for sequence in labels.values() for phone in sequence})
    save_labels(Path("train.mlf"), labels)
    Path("train.scp").write_text("".join(f"./{name}.plp\n" for name in labels))
    Path("phones").write_text("\n".join(phones) + "\n")
    states = "".join(
        f"<STATE> {n} <MEAN> 39 {'0 ' * 39}<VARIANCE> 39 {'1 ' * 39}" for n in (2, 3, 4)
    )
    matrix = "0 1 0 0 0  0 .6 .4 0 0  0 0 .6 .4 0  0 0 0 .6 .4  0 0 0 0 0"
    Path("proto").write_text(
        f"~o <VECSIZE> 39 <PLP_0_D_A> <BEGINHMM> <NUMSTATES> 5 {states} <TRANSP> 5 {matrix} <ENDHMM>\n"
    )
    data = "-C", DEMO / "plp.cfg", "-S", "train.scp"
    htk("HCompV", *data, "-m", "-f", 0.01, "-M", ".", "proto")
    options, body = Path("proto").read_text().split('~h "proto"')
    clones = "".join(f'~h "{phone}"{body}' for phone in phones)
    Path("models").write_text(options + Path("vFloors").read_text() + clones)
    for components in 1, 2, 4:
        Path("split.hed").write_text(f"MU {components} {{*.state[2-4].mix}}\n")
        htk("HHEd", "-H", "models", "split.hed", "phones")
        for _ in range(5):
            htk("HERest", *data, "-I", "train.mlf", "-H", "models", "-t", 400, 400, 2000, "phones")
    htkio.write_models(DEMO / "models.mmf", htkio.read_models("models"), binary=True)
    return set(phones)


def record_show(rng: random.Random, kind: htkio.Kind, known: set[str]) -> None:
    parts, labels, entries, turns, start = [], {}, [], [], 0
    for turn in TURNS.split():
        voice, pitch = list(SHOW_VOICES.items())[int(turn)]
        values, phones, text = speak(rng, voice, pitch, rng.randint(1, 3))
        assert known.issuperset(phones)
        end = start + len(values)
        name = f"demo_{voice}_{start}_{end}_F0"
        parts.append(values)
        labels[name] = phones
        entries.append(htkio.ScriptEntry(f"{name}.plp", "show.plp", (start, end - 1)))
        turns.append(f"demo 1 {voice} {start / 100} {end / 100} {text}\n")
        start = end
    htkio.write_parameters(DEMO / "show.plp", htkio.Parameters(np.concatenate(parts), kind))
    htkio.write_script(DEMO / "show.scp", entries)
    save_labels(DEMO / "phones.mlf", labels)
    (DEMO / "show.stm").write_text("".join(turns))


def main() -> None:
    rng, kind = random.Random(1997), htkio.Kind.parse("PLP_0_C_K")
    (DEMO / "plp.cfg").write_text("TARGETKIND = PLP_0_D_A\n")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("coding.cfg").write_text(CODING)
        known = train(rng, kind)
        record_show(rng, kind, known)
        write_task(known)


if __name__ == "__main__":
    main()
