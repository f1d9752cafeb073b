"""Rebuild the demo's synthetic show and its models. Needs espeak-ng, sox, and HTK in HTK_BIN."""

import os
import random
import subprocess
import tempfile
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
CODING = """SOURCEFORMAT = WAV\nTARGETKIND = PLP_0\nTARGETRATE = 100000.0\nWINDOWSIZE = 250000.0
NUMCHANS = 24\nUSEPOWER = T\nSAVECOMPRESSED = T\n"""


def run(*words: object) -> str:
    return subprocess.run(list(map(str, words)), check=True, capture_output=True, text=True).stdout


def htk(tool: str, *words: object) -> None:
    run(Path(os.environ["HTK_BIN"], tool), *words)


def speak(rng: random.Random, voice: str, pitch: int, clauses: int) -> tuple[np.ndarray, list[str]]:
    """Features and phones for a random sentence."""
    text = " and ".join(
        " ".join(rng.choice(part.split("|")) for part in PHRASES) for _ in range(clauses)
    )
    style = "-v", f"en-us+{voice}", "-p", pitch, "-s", rng.randint(160, 185)
    symbols = run("espeak-ng", *style, "-x", "--sep= ", "-w", "raw.wav", text).split()
    run(
        "sox",
        "-R",
        "raw.wav",
        "-r",
        16000,
        "speech.wav",
        "gain",
        -6,
        "pad",
        0.15,
        0.05,
        "dither",
        "-p",
        10,
    )
    htk("HCopy", "-C", "coding.cfg", "speech.wav", "speech.plp")
    phones = [symbol.strip("',%=_:!|;-#") for symbol in symbols]
    return htkio.read_parameters("speech.plp").values, [
        "sil",
        *(f"_{p}" for p in phones if p),
        "sil",
    ]


def save_labels(path: Path, labels: dict[str, list[str]]) -> None:
    htkio.write_mlf(path, {f"*/{n}.lab": [list(map(htkio.Label, p))] for n, p in labels.items()})


def train(rng: random.Random, kind: htkio.Kind) -> set[str]:
    labels = {}
    for voice in TRAINING_VOICES:
        for take in range(20):
            values, labels[f"{voice}{take}"] = speak(rng, voice, rng.randint(30, 70), 2)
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
    parts, labels, entries, start = [], {}, [], 0
    for turn in TURNS.split():
        voice, pitch = list(SHOW_VOICES.items())[int(turn)]
        values, phones = speak(rng, voice, pitch, rng.randint(1, 3))
        assert known.issuperset(phones)
        end = start + len(values)
        name = f"demo_{voice}_{start}_{end}_F0"
        parts.append(values)
        labels[name] = phones
        entries.append(htkio.ScriptEntry(f"{name}.plp", "show.plp", (start, end - 1)))
        start = end
    htkio.write_parameters(DEMO / "show.plp", htkio.Parameters(np.concatenate(parts), kind))
    htkio.write_script(DEMO / "show.scp", entries)
    save_labels(DEMO / "phones.mlf", labels)


def main() -> None:
    rng, kind = random.Random(1997), htkio.Kind.parse("PLP_0_C_K")
    (DEMO / "plp.cfg").write_text("TARGETKIND = PLP_0_D_A\n")
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        Path("coding.cfg").write_text(CODING)
        record_show(rng, kind, train(rng, kind))


if __name__ == "__main__":
    main()
