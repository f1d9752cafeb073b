"""Alignment and per-speaker fMLLR beside Kaldi: KALDI_BIN=... python -m benchmarks.kaldi [SPEECH]

Kaldi gets the same Gaussians, graphs and features, ready-made in its own binary formats, so only its
Viterbi alignment and its estimation are timed.
"""

import os
import struct
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import gmm
import htkio
from benchmarks.cases import adapt, herest
from benchmarks.measure import PROGRAM, measure
from gmm.model import IMPOSSIBLE
from gmm.utterances import Batch

PREPARE = """gmm-init-mono topology 39 blank tree && gmm-copy --binary=false blank - |
sed '/<DIMENSION>/,$d' | cat - gaussians | gmm-copy - model && fstcopy ark:graphs.txt ark:graphs"""
TIMED = """gmm-align-compiled --beam=25 --retry-beam=100 --acoustic-scale=0.1 --transition-scale=0 \
--self-loop-scale=0 model ark:graphs ark:features ark:alignments &&
ali-to-post ark:alignments ark:- | gmm-est-fmllr --spk2utt=ark:spk2utt model scp:index ark:- ark:out"""


def numbers(values: np.ndarray) -> str:
    return "[ " + "\n".join(" ".join(map(str, row)) for row in np.atleast_2d(values)) + " ]\n"


def gaussians(model: gmm.AcousticModel) -> Iterator[str]:
    starts, members, weights = model.source.mixtures
    yield f"<DIMENSION> {model.width} <NUMPDFS> {len(starts) - 1}\n"
    for own in map(slice, starts, starts[1:]):
        g = members[own]
        yield f"<DiagGMM> <WEIGHTS> {numbers(weights[own])}"
        yield f"<MEANS_INVVARS> {numbers(model.means[g] * model.precisions[g])}"
        yield f"<INV_VARS> {numbers(model.precisions[g])} </DiagGMM>\n"


def graph(batch: Batch) -> Iterator[str]:
    """Each state is a phone of one state to Kaldi, and costs take its acoustic scale."""
    graphs, first = batch.graphs, batch.graphs.starts[0] - 1
    for node in np.flatnonzero(graphs.links.enter > IMPOSSIBLE / 2):
        yield f"0 {node - first} {2 * graphs.state[node] + 1} 0 0\n"
    for k, node in np.argwhere(graphs.links.arcs > IMPOSSIBLE / 2):
        source, label = node - k + graphs.links.back - first, 2 * graphs.state[node] + 1
        yield f"{source} {node - first} {label} 0 {-0.1 * graphs.links.arcs[k, node]}\n"
    yield from (f"{node - first}\n" for node in np.flatnonzero(graphs.links.leave > IMPOSSIBLE / 2))


def convert(folder: Path) -> None:
    model = gmm.AcousticModel.of(htkio.read_models("models/tri8.bin", "models/tiedlist"))
    loader = htkio.FeatureLoader(htkio.read_config("config/plp.cfg"))
    entries, speakers = htkio.read_script("lists/all.scp"), defaultdict(list)
    phones = " ".join(str(n + 1) for n in range(len(model.source.states)))
    (folder / "topology").write_text(
        f"<Topology> <TopologyEntry> <ForPhones> {phones} </ForPhones> <State> 0 <PdfClass> 0 "
        "<Transition> 0 0.5 <Transition> 1 0.5 </State> <State> 1 </State> </TopologyEntry> </Topology>"
    )
    (folder / "gaussians").write_text("".join(gaussians(model)))
    features, graphs, index = bytearray(), [], []
    for utterance in gmm.read_utterances(entries, loader, htkio.LabelStore(["labels/tri.mlf"])):
        name, batch = Path(utterance.name).stem, Batch.load(model, [utterance])
        speakers[name.split("_")[1]].append(name)
        features += f"{name} ".encode()
        index.append(f"{name} features:{len(features)}\n")
        features += struct.pack("<5sbibi", b"\0BFM ", 4, batch.starts[1], 4, model.width)
        features += batch.by_coefficient.T.tobytes()
        graphs += f"{name} \n", *graph(batch), "\n"
    (folder / "features").write_bytes(features)
    (folder / "index").write_text("".join(index))
    (folder / "graphs.txt").write_text("".join(graphs))
    (folder / "spk2utt").write_text(
        "".join(f"{s} {' '.join(own)}\n" for s, own in speakers.items())
    )


def main() -> None:
    os.environ["PATH"] += os.pathsep + os.path.abspath(os.environ.get("KALDI_BIN", "."))
    os.chdir(sys.argv[1] if sys.argv[1:] else "../shared/speech")
    with tempfile.TemporaryDirectory() as out:
        convert(Path(out))
        subprocess.run(PREPARE, shell=True, cwd=out, check=True, capture_output=True)
        theirs = measure(["bash", "-o", "pipefail", "-c", TIMED], Path(out), 3).seconds
        line = herest("all", adapt("cmllr-full")).format(out=out)
        ours = measure([PROGRAM, *line.split()], Path(), 5).seconds
    print(f"Full CMLLR, all: ours {ours:.2f} s, Kaldi {theirs:.2f} s, {theirs / ours:.1f}×")


if __name__ == "__main__":
    main()
