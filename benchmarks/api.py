"""Time the main calls within one process: python -m benchmarks.api [SPEECH_FOLDER]"""

import os
import sys
import timeit
from collections import defaultdict
from collections.abc import Callable

import gmm
import htkio
import mllr
import tracking
from gmm import training
from gmm.viterbi import Expansion, Lexicon, WordAligner

SIZES = "one", "all", "large"
BEAM = gmm.Pruning(250)


def best(call: Callable[[], object]) -> str:
    return f"{min(timeit.repeat(call, 'gc.enable()', repeat=3, number=1)):.3f}"


def calls(model: gmm.AcousticModel, size: str) -> dict[str, Callable[[], object]]:
    entries = htkio.read_script(f"lists/{size}.scp")
    loader = htkio.FeatureLoader(htkio.read_config("config/plp.cfg"))
    phones, words = htkio.LabelStore(["labels/tri.mlf"]), htkio.LabelStore(["labels/words.mlf"])
    speech = [
        gmm.Utterance(e.logical, loader.load(e).values, phones.names(e.logical)) for e in entries
    ]
    speakers = defaultdict(list)
    for utterance in speech:
        speakers[utterance.name.split("_")[1]].append(utterance)
    segments = mllr.accumulate(model, speech, pruning=BEAM)
    across = Expansion(allowxwrdexp=True, forcecxtexp=True)
    aligner = WordAligner(
        Lexicon(htkio.Dictionary("models/dict"), model.source.logical, across), 250
    )
    return {
        "FeatureLoader.load": lambda: [len(loader.load(entry).values) for entry in entries],
        "mllr.accumulate": lambda: mllr.accumulate(model, speech, pruning=BEAM),
        "mllr.adapt": lambda: mllr.adapt(model, speakers, pruning=BEAM),
        "mllr.solve": lambda: mllr.solve(segments.statistics),
        "training.accumulate": lambda: training.accumulate(model, speech, pruning=BEAM),
        "tracking.observe": lambda: tracking.observe(model, speech, pruning=BEAM),
        "WordAligner.align": lambda: [
            aligner.align(model, x, ["!SIL", *words.names(name), "!SIL"], name)
            for name, x, *_ in speech
        ],
    }


def main() -> None:
    os.chdir(sys.argv[1] if sys.argv[1:] else "../shared/speech")
    print(f"| Call | {' | '.join(SIZES)} |\n|---|{'--:|' * len(SIZES)}")
    for name in "tri8.mmf", "tri8.bin":
        seconds = best(lambda name=name: htkio.read_models(f"models/{name}", "models/tiedlist"))
        print(f"| `read_models`, {name} | {seconds} | | |")
    model = gmm.AcousticModel.of(htkio.read_models("models/tri8.bin", "models/tiedlist"))
    columns = [{name: best(call) for name, call in calls(model, size).items()} for size in SIZES]
    for name in columns[0]:
        print(f"| `{name}` | {' | '.join(column[name] for column in columns)} |")


if __name__ == "__main__":
    main()
