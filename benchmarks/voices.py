"""Who spoke when, on real recordings: python -m benchmarks.voices [SHARED_FOLDER [EMBEDDING]]"""

import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import soundfile

import htkio
import tracking
from benchmarks.measure import PROGRAM, measure
from benchmarks.unlabelled import SHOWS, TRACKS, joined, quietly
from htkio import Segment, read_rttm
from tracking.diarization import diarize_data
from tracking.scoring.diarization import Score

COLLAR, KNOWN, SAMPLE_FRAMES, LONG_REPEATS = 0.5, 5, 2000, 20


def scored(path: Path, collar: float, truth: Path | None = None, **networks: str) -> Score:
    found = diarize_data(tracking.Data(recordings=path, **networks)).segments
    return tracking.score(read_rttm(truth or path.with_suffix(".rttm")), found, collar=collar)


def error_rates(title: str, **networks: str) -> None:
    totals = [
        np.sum([scored(path, COLLAR, **networks)[:4] for path in folder.glob("*.flac")], axis=0)
        for folder in (Path("../recordings/broadcast"), Path("../recordings/meetings"))
    ]
    rates = [own[1:].sum() / own[0] for own in (*totals, sum(totals))]
    show = scored(Path("audio/show5.flac"), 0, Path("reference/show5.rttm"), **networks)
    clips = list(Path("../recordings/no-speech").glob("*.flac"))
    heard = (diarize_data(tracking.Data(recordings=own, **networks)).segments for own in clips)
    false = sum(turn.end - turn.start for own in heard for turn in own)
    rates += [show.confusion / show.speech, false / sum(soundfile.info(c).duration for c in clips)]
    print(f"| {title} |", *(f"{rate:.1%} |" for rate in rates), flush=True)


def samples(show: str, out: str) -> dict[str, str]:
    """The first 20 s of the five of its speakers who say most in the other shows."""
    parts, elsewhere = {}, Counter()
    for other in SHOWS:
        for own in htkio.read_corpus(f"lists/{other}.scp").segments:
            if other == show:
                parts.setdefault(own.speaker, []).append(htkio.read_parameters(own.entry.path))
            else:
                elsewhere[own.speaker] += own.end - own.start
    files = {}
    for speaker in sorted(parts, key=elsewhere.__getitem__, reverse=True):
        values = np.concatenate([own.values for own in parts[speaker]])[:SAMPLE_FRAMES]
        if len(values) == SAMPLE_FRAMES and len(files) < KNOWN:
            files[speaker] = f"{out}/{speaker}.plp"
            htkio.write_parameters(files[speaker], parts[speaker][0]._replace(values=values))
    return files


def overlaps(truth: list[Segment], found: list[Segment]) -> Iterator[tuple[str, str, float]]:
    for a in truth:
        for b in found:
            if a.recording == b.recording:
                yield a.speaker, b.speaker, max(min(a.end, b.end) - max(a.start, b.start), 0)


def naming(command: str, show: str, out: str) -> list[float]:
    """The shares of known people's speech with their name or another's, and of strangers' with one."""
    people, others = samples(show, out), [other for other in SHOWS if other != show]
    if command == "diarize":
        inputs = " ".join(joined(other, out).split()[0] for other in others)
    else:
        inputs = " ".join(f"-S lists/{other}.scp" for other in others)
    known = " ".join(f"--known {name}={path}" for name, path in people.items())
    folder = tempfile.mkdtemp(dir=out)
    quietly(f"{command} {inputs} -C config/plp.cfg {known} -o {folder}")
    truth = [turn for other in others for turn in read_rttm(f"reference/{other}.rttm")]
    found = [turn for path in Path(folder).glob("*.rttm") for turn in read_rttm(path)]
    seconds = Counter()
    for speaker, name, shared in overlaps(truth, found):
        seconds[speaker in people] += shared
        seconds[speaker in people, name == speaker] += shared * (name in people)
    cases = (True, True), (True, False), (False, False)
    return [seconds[case] / seconds[case[0]] for case in cases]


def speed(out: str) -> None:
    show, rate = soundfile.read("audio/show5.flac", dtype="int16")
    with soundfile.SoundFile(f"{out}/long.flac", "w", rate, 1) as file:
        for _ in range(LONG_REPEATS):
            file.write(show)
    for path in "../recordings/meetings/dev00.flac", "audio/show5.flac", f"{out}/long.flac":
        for models in [], ["--models", "none"]:
            line = [PROGRAM, "diarize", path, *models, "-o", f"{out}/timed"]
            (taken, memory), length = measure(line, Path(), 3), soundfile.info(path).duration
            print(
                f"| {length:.0f} s | {not models} | {taken:.1f} | {length / taken:.0f}× | {memory:.0f} |"
            )


def main() -> None:
    os.chdir(Path(sys.argv[1] if sys.argv[1:] else "../shared", "speech"))
    print("| Audio | Networks | Seconds | Real time | MB |")
    with tempfile.TemporaryDirectory() as out:
        speed(out)  # first, as a child's peak memory counts what its parent held
    print("\n| From | Broadcast | Meetings | Both | Show 5's confusion | False speech |")
    error_rates("Audio")
    for embedding in sys.argv[2:]:
        error_rates(embedding, embedding=embedding)
    error_rates("Features", models="none")
    with tempfile.TemporaryDirectory() as out:
        print("\n| Command | Samples from | Right | Another's name | Strangers named |")
        for command in f"track {TRACKS['Phone transcripts']}", "track", "diarize":
            for show in "show1", "show4":
                shares = naming(command, show, out)
                print(
                    f"| {command[:12]} | {show} |", *(f"{own:.1%} |" for own in shares), flush=True
                )


if __name__ == "__main__":
    main()
