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


FIVE_MINUTES = 24
"""So many of show 1's segments, which the benchmark lists in {out}/five.scp."""


def listed(script: str) -> str:
    return "{out}/five.scp" if script == "five" else f"lists/{script}.scp"


def herest(
    script: str,
    job: str,
    model: str = "tri8.bin",
    beam: str = "-t 250 150 1000",
    labels: str = "tri",
    hmms: str = "tiedlist",
) -> str:
    return (
        f"HERest -T 1 -C config/plp.cfg -S {listed(script)} -I labels/{labels}.mlf "
        f"-H models/{model} "
        f"{beam} {job} -J classes -h */show?_%%%%%_* models/{hmms}"
    )


def hvite(script: str, models: str, beam: str = "-t 250 150 1000") -> str:
    return (
        f"HVite -T 1 -C config/plp.cfg -S {listed(script)} -a -m -b !SIL -I labels/words.mlf "
        f"-l * -i {{out}}/aligned.mlf {beam} {models}"
    )


def drop_in(name: str, line: str, setup: str | None = None) -> Case:
    return Case(name, line, line, setup=setup)


def data(script: str, labels: str = "-I labels/tri.mlf") -> str:
    return (
        f"-S lists/{script}.scp -C config/plp.cfg -H models/tri8.bin "
        f"{labels} --hmm-list models/tiedlist"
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


SIZES = "one", "five", "all", "large"
MONO = {"model": "mono4.mmf", "labels": "mono", "hmms": "monophones"}
MERGE = "HERest -p 0 -B -H models/tri8.bin -M {out} models/tiedlist {out}/HER1.acc"
HCOMPV = "HCompV -C config/plp.cfg -S lists/{}.scp -f 0.01 -m -M {{out}} models/proto"

CASES = [
    *(drop_in(f"CMLLR, {size}", herest(size, CMLLR)) for size in SIZES),
    *(
        drop_in(f"CMLLR, {size}, text model", herest(size, CMLLR, "tri8.mmf"))
        for size in SIZES[1:3]
    ),
    drop_in("CMLLR, all, no beam", herest("all", CMLLR, beam="")),
    *(drop_in(f"CMLLR, {size}, monophones", herest(size, CMLLR, **MONO)) for size in SIZES[1:3]),
    drop_in("Full CMLLR, all", herest("all", adapt("cmllr-full"))),
    drop_in("MLLRMEAN, all", herest("all", adapt("mllrmean-block"))),
    drop_in("MLLRMEAN tree, large", herest("large", TREE)),
    *(drop_in(f"Re-estimation, {size}", herest(size, "-M {out}")) for size in SIZES),
    *(
        drop_in(f"Re-estimation, {size}, monophones", herest(size, "-M {out}", **MONO))
        for size in SIZES[1:3]
    ),
    drop_in("HLDA, all", herest("all", "-C {here}/hlda.cfg -u stw -K {out} -M {out}")),
    drop_in("Merging with -p 0", MERGE, setup=herest("all", "-p 1 -M {out}")),
    drop_in("SAT, large", herest("large", SAT), setup=herest("all", CMLLR)),
    *(drop_in(f"HCompV, {size}", HCOMPV.format(size)) for size in SIZES[2:]),
    *(drop_in(f"HVite, {size}", hvite(size, TRIPHONES)) for size in SIZES),
    drop_in("HVite, all, no beam", hvite("all", TRIPHONES, "")),
    *(drop_in(f"HVite, {size}, monophones", hvite(size, MONOPHONES)) for size in SIZES[1:3]),
    drop_in("HCopy, one", coding(1)),
    drop_in("HCopy, five", coding(35)),
    drop_in("HCopy, 70 minutes", coding(480)),
    drop_in("HCopy, 5.8 hours", coding(2400)),
    Case(
        "fom, five clusterings of show 1", f"fom {data('show1')} {SHOW1}", herest("show1", CMLLR), 5
    ),
    Case("sweep, show 1", f"sweep {data('show1')} -o {{out}}", herest("show1", CMLLR), 1116),
    *(
        Case(f"track, {size}", f"track {data(size)} -o {{out}}")
        for size in ("show1", "all", "large")
    ),
    Case("sweep, all", f"sweep {data('all')} -o {{out}}"),
    Case("track, show 1, no transcripts", f"track {data('show1', '')} -o {{out}}"),
    Case("track, show 1, no models", "track -S lists/show1.scp -C config/plp.cfg -o {out}"),
    Case("accumulate, all", f"accumulate {data('all')} -o {{out}}/all.npz"),
    Case("identify, all", f"identify {data('all')}"),
    Case("distances, all", "distances -S lists/all.scp -C config/plp.cfg"),
    Case("cluster, all", "cluster -S lists/all.scp -C config/plp.cfg -n 20"),
    Case("score, show 1", "score reference/show1.rttm reference/show1.rttm"),
    Case(
        "regtree",
        "regtree -H models/tri8.bin --hmm-list models/tiedlist -s {out}/stats -o {out}/tree",
        setup=herest("all", "-s {out}/stats -M {out}"),
    ),
    Case("inspect, all", f"inspect {data('all')}"),
    Case("--help", "--help"),
    Case("HERest --help", "HERest --help"),
]
