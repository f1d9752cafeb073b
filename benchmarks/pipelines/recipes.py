"""Pipelines that train recognisers. Each function lays out a folder, and returns what to run."""

import gzip
import re
import shutil
from pathlib import Path

from benchmarks.pipelines import corpora
from benchmarks.pipelines.records import Job, Places

_DEMOS = """monPlainM1S1 monPlainM1S3 monPlainM4S1 monPlainM1S3FullCov monPlainM1S3HERestPell
monSharedM1S3 monTiedMixS1 monTiedMixS3 monDiscM64S1Lin monDiscM64S3Tree lbiPlainS1 rbiPlainS1
triPlainS1 triSharedS1 triTiedStateS1 triTiedMixS1 triDiscM64S3""".split()
_TEST_SEGMENTS = 12


def _found(pattern: str, work: Path, files: str) -> list[float]:
    texts = (path.read_text(errors="replace") for path in sorted(work.glob(files)))
    return [float(value) for text in texts for value in re.findall(pattern, text)]


def _accuracies(work: Path, files: str) -> list[float]:
    return _found(r"WORD: .*Acc=(\S+)", work, files)


def example(places: Places, work: Path) -> Job:
    recipe = Path(__file__).parents[2] / "examples" / "recipe.sh"
    inputs = "lists/all.scp labels/mono.mlf config/plp.cfg '*/show?_%%%%%_*'"
    return Job(
        f"cd {places.speech}; {recipe} {inputs} {work} > {work}/scores",
        lambda: _found(r"\t(\S+)", work, "scores"),
        "log probabilities",
    )


def htk_demo(places: Places, work: Path) -> Job:
    """Each configuration starts from a clean copy."""
    lines = []
    for name in _DEMOS:
        copy = shutil.copytree(places.checkouts / "HTK" / "HTKDemo", work / name / "HTKDemo")
        for folder in (
            "proto",
            "test",
            "accs/hmm.2",
            "hmms/tmp",
            *map("hmms/hmm.{}".format, range(4)),
        ):
            (copy / folder).mkdir(parents=True)
        for program in "runDemo", "MakeProtoHMMSet":
            (copy / program).chmod(0o755)
        answers = "yes" if name.startswith("mon") else "(echo N; yes)"  # N: no monophones yet
        lines.append(
            f"cd {copy}; {answers} | PATH=$PATH:. ./runDemo configs/{name}.dcf >../log 2>&1"
        )
    return Job("\n".join(lines), lambda: _accuracies(work, "*/log"), "accuracies")


def _rm_library(places: Places, library: Path) -> None:
    speech = places.speech
    for folder in "flists", "mlists", "labs", "wlabs", "nets", "data":
        (library / folder).mkdir(exist_ok=True)
    sources = corpora.script(speech, "all")
    files = {s.stem: library / "data" / f"{s.stem[6:11]}x_{s.stem}.mfc" for s in sources}
    for source in sources:
        corpora.relabel(source, files[source.stem], "MFCC_E")
    tested = corpora.script(speech, "show5")[:_TEST_SEGMENTS]
    for name, listed in ("ind_trn109", sources), ("ind_feb89", tested):
        paths = sorted(str(files[source.stem]) for source in listed)
        (library / "flists" / f"{name}.scp").write_text("\n".join([*paths, ""]))
    spoken = corpora.transcripts(speech, tested)
    for path, labels in (
        ("labs/xwrd.mlf", corpora.transcripts(speech, sources, "tri")),
        ("wlabs/ind_tst.mlf", spoken),
    ):
        corpora.write_labels(library / path, {files[s].stem: own for s, own in labels.items()})
    shutil.copy(speech / "models" / "tiedlist", library / "mlists" / "treeg.list")
    network = corpora.bigram_network(places.htk, library, spoken, "!SENT_START !SENT_END")
    (library / "nets" / "net.wp.gz").write_bytes(gzip.compress(network.read_bytes()))
    shutil.copy(library / "lm.words", library / "wordlist")
    entries = corpora.pronunciations(speech / "models" / "dict")
    lines = ["!SENT_END [] sil", "!SENT_START [] sil", *(f"{' '.join(e)} sp" for e in entries)]
    (library / "dicts" / "mono.dct").write_text("\n".join([*lines, ""]))


def resource_management(places: Places, work: Path) -> Job:
    """The tutorial's steps from a trained cross-word system on: SAT, semi-tied models and HLDA."""
    root = shutil.copytree(places.checkouts / "HTK" / "RMHTK", work / "RMHTK")
    _rm_library(places, root / "lib")
    (work / "hmm0").mkdir()
    models = (places.speech / "models" / "tri8.mmf").read_text()
    (work / "hmm0" / "MODELS").write_text(models.replace("PLP_D_A_0", "MFCC_E_D_A"))
    shutil.copy(places.speech / "classes" / "global", work / "hmm0")
    lines = f"""
        export RMWORK={work} RMDATA={work} RMLIB={root}/lib
        run() {{ tcsh -f {root}/scripts/"$@"; }}
        cp $RMLIB/htefiles/HTE.* .
        grep -v 'HEUPD\\|HEXFORMCONFIG' HTE.hlda > HTE
        run herest HTE hmm0 ml
        (cd ml; HHEd -H MODELS -M . $RMLIB/regtree_c2.hed $RMLIB/mlists/treeg.list; cp reg* ../hmm0)
        run htestrm HTE wp feb89 hmm0
        run herest HTE.sat.xform hmm0 hmm0/cmllr
        run herest HTE.sat.model hmm0 sat hmm0/cmllr
        mkdir hmm0/wlabs; cp hmm0/test_wp_feb89.1/wp_feb89.mlf hmm0/wlabs
        run htestrm HTE.align wp feb89 hmm0
        run herest HTE.align hmm0 hmm0/cmllr1
        run htestrm HTE.sat.model wp feb89 sat hmm0/cmllr
        run herest HTE.semit hmm0 hmm1
        run htestrm HTE.semit wp feb89 hmm1
        run herest HTE.hlda hmm0 hmm1_hlda
        run herest HTE hmm1_hlda hmm2_hlda
        run htestrm HTE wp feb89 hmm2_hlda
        ! grep -r abnormally --include=LOG ."""
    return Job(lines, lambda: _accuracies(work, "*/test*/LOG"), "accuracies")


def vertanen(places: Places, work: Path) -> Job:
    """`go_flat_cross.sh`, from the flat start to the test."""
    source = places.checkouts / "sail_align/support/resources/keith_vertanen_htk_recipe"
    root, speech, data = shutil.copytree(source, work / "htk"), places.speech, work / "data"
    for program in root.glob("*/*.sh"):
        program.chmod(0o755)
    data.mkdir()
    sources = corpora.script(speech, "all")
    tested = corpora.script(speech, "show5")[:_TEST_SEGMENTS]
    for path in sources:
        corpora.relabel(path, data / f"{path.stem}.mfc", "MFCC_0_D_A_Z")
    for name, listed in ("train", sources), ("nov92_test", tested):
        (data / f"{name}.scp").write_text("".join(f"./{path.stem}.mfc\n" for path in listed))
    spoken = corpora.transcripts(speech, tested)
    corpora.write_labels(root / "wsj0" / "words.mlf", corpora.transcripts(speech, sources))
    corpora.write_labels(root / "wsj0" / "nov92_words.mlf", spoken)
    network = corpora.bigram_network(places.htk, work, spoken, "!ENTER !EXIT")
    network.rename(root / "wsj0" / "wdnet_bigram")
    plain = [" ".join(entry) for entry in corpora.pronunciations(speech / "models" / "dict")]
    paused = [f"{entry} {pause}" for entry in plain for pause in ("sp", "sil")]
    for path, lines in (
        ("timit/cmu6", plain),
        ("timit/cmu6spsil", [*paused, "silence sil"]),
        ("wsj0/dict_5k", ["!ENTER [] sil", "!EXIT [] sil", *paused]),
    ):
        (root / path).write_text("\n".join([*lines, ""]))
    lines = f"""
        export TRAIN_TIMIT={root}/timit TRAIN_WSJ0={root}/wsj0 TRAIN_SCRIPTS={root}/scripts
        export TRAIN_COMMON={root}/common WSJ0_DIR={data} HEREST_SPLIT=1 HEREST_THREADS=1
        cd $TRAIN_WSJ0
        ./flat_start.sh; ./align_mlf.sh flat; ./train_mono.sh flat
        ./prep_tri.sh cross; ./train_tri.sh
        ./prep_tied.sh 200 750 cross; ./train_tied.sh; ./train_mixup.sh
        ./eval_nov92_no_lat.sh hmm42 _test 250.0 -4.0 15.0 cross"""
    return Job(lines, lambda: _accuracies(root, "wsj0/hresults_nov92_test.log"), "accuracies")
