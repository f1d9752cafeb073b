"""The command lines that are timed. They run in the speech folder, and write to {out}."""

from typing import NamedTuple


class Case(NamedTuple):
    name: str
    ours: str
    """What follows `htkadapt`."""
    theirs: str | None = None
    """HTK's command for the same job, if it has one."""
    repeats: int = 1
    """How many times HTK would have to run its command."""
    setup: str | None = None
    """A command of ours that makes the inputs."""


def herest(script: str, job: str, model: str = "tri8.bin", beam: str = "-t 250 150 1000") -> str:
    return (
        f"HERest -T 1 -C config/plp.cfg -S lists/{script}.scp -I labels/tri.mlf -H models/{model} "
        f"{beam} {job} -J classes -h */show?_%%%%%_* models/tiedlist"
    )


def hvite(script: str, models: str, beam: str = "-t 250 150 1000") -> str:
    return (
        f"HVite -T 1 -C config/plp.cfg -S lists/{script}.scp -a -m -b !SIL -I labels/words.mlf "
        f"-l * -i {{out}}/aligned.mlf {beam} {models}"
    )


def drop_in(name: str, line: str, setup: str | None = None) -> Case:
    return Case(name, line, line, setup=setup)


def data(script: str) -> str:
    return (
        f"-S lists/{script}.scp -C config/plp.cfg -H models/tri8.bin "
        f"-I labels/tri.mlf --hmm-list models/tiedlist"
    )


def adapt(config: str) -> str:
    return f"-C config/{config}.cfg -u a -K {{out}} x"


CMLLR = adapt("cmllr-block")
TREE = adapt("mllrmean-block") + " -C {here}/tree.cfg"
MONOPHONES = "-H models/mono4.mmf models/dict models/monophones"
TRIPHONES = "-C {here}/cross-word.cfg -H models/tri8.bin models/dict models/tiedlist"
SAT = "-a -J {out} x -E {out} x -M {out}"
SHOW1 = " ".join(
    f"reference/clusterings/show1.{name}.tsv"
    for name in ("one", "gender", "condition", "speaker", "each")
)

WAV = "audio/show1_s0672_0_878_F0.wav"


def coding(copies: int) -> str:
    return "HCopy -C config/code-plp.cfg " + " ".join(
        f"{WAV} {{out}}/{n}.plp" for n in range(copies)
    )


CASES = [
    drop_in("CMLLR, one, text model", herest("one", CMLLR, "tri8.mmf")),
    drop_in("CMLLR, one", herest("one", CMLLR)),
    drop_in("CMLLR, all", herest("all", CMLLR)),
    drop_in("CMLLR, large", herest("large", CMLLR)),
    drop_in("CMLLR, all, no beam", herest("all", CMLLR, beam="")),
    drop_in("Full CMLLR, all", herest("all", adapt("cmllr-full"))),
    drop_in("MLLRMEAN, all", herest("all", adapt("mllrmean-block"))),
    drop_in("MLLRMEAN tree, large", herest("large", TREE)),
    drop_in("Re-estimation, large", herest("large", "-M {out}")),
    drop_in("Re-estimation, large, binary", herest("large", "-B -M {out}")),
    drop_in("SAT, large", herest("large", SAT), setup=herest("all", CMLLR)),
    drop_in("HVite, one", hvite("one", TRIPHONES)),
    drop_in("HVite, all", hvite("all", TRIPHONES)),
    drop_in("HVite, large", hvite("large", TRIPHONES)),
    drop_in("HVite, all, no beam", hvite("all", TRIPHONES, "")),
    drop_in("HVite, all, monophones", hvite("all", MONOPHONES)),
    drop_in("HVite, large, monophones", hvite("large", MONOPHONES)),
    drop_in("HCopy, one", f"HCopy -C config/code-plp.cfg {WAV} {{out}}/a.plp"),
    drop_in("HCopy, 70 minutes", coding(480)),
    drop_in("HCopy, 5.8 hours", coding(2400)),
    Case(
        "fom, five clusterings of show 1", f"fom {data('show1')} {SHOW1}", herest("show1", CMLLR), 5
    ),
    Case("sweep, show 1", f"sweep {data('show1')} -o {{out}}", herest("show1", CMLLR), 1116),
    Case("track, all", f"track {data('all')} -o {{out}}"),
    Case("track -n 4, show 1", f"track {data('show1')} -n 4 -o {{out}}"),
]
