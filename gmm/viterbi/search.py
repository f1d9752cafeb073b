"""The best path through chains of HMMs."""

import math
from collections.abc import Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm.arrays import starts_of
from gmm.cpu.beams import SAFE_DEPTH, WIDEST_BEAM, first_beams
from gmm.cpu.workspace import Window
from gmm.model import AcousticModel
from gmm.native import Kernels
from gmm.native.types import LANES
from gmm.viterbi.buffers import EXIT, NO_PATH, OUT_OF_ROOM, Chains, Network, Steps, Tokens
from gmm.viterbi.networks import Chain

kernels = Kernels("gmm.viterbi.kernels")
_CELLS_PER_FRAME = 128


class Path(NamedTuple):
    """A step is the exit from an HMM or, if they were asked for, the entry into a state."""

    chain: NDArray[np.intp]
    hmm: NDArray[np.int32]
    state: NDArray[np.int32]
    """As HTK numbers them, from 2; 0 for an exit"""
    frame: NDArray[np.int32]
    """How many frames have passed"""
    score: NDArray[np.float64]
    """Up to that point, with the scores of the chains that have been passed"""


def _lay_out(model: AcousticModel, network: Sequence[Chain]) -> tuple[Chains, Network, int]:
    sources, targets, hmms, scores, *_ = zip(*network, strict=True)
    flat, starts = np.fromiter(chain.from_iterable(hmms), np.int32), starts_of(list(map(len, hmms)))
    chains = Chains(
        np.array(sources, np.int32),
        np.array(targets, np.int32),
        starts,
        flat,
        np.array(scores, float),
    )
    size, junctions = model.topology.log_transitions.shape[1] - 1, max(targets) + 1
    nodes, arcs = len(flat) * size + junctions + 2, len(flat) * size * size + len(network)
    sizes = *[nodes] * 6, arcs, arcs, junctions, junctions, len(network), len(network)
    net = Network._make(np.empty(size, np.int32) for size in sizes)
    net = net._replace(score=net.score.view(np.float32))
    return chains, net, kernels.lay_out(model.topology, chains, net)


def best_path(
    model: AcousticModel,
    features: NDArray[np.float32],
    network: Sequence[Chain],
    beam: float = math.inf,
    states: bool = False,
) -> Path | None:
    """For [frame, coefficient] features; None if no path fits. The beam widens as is needed."""
    (chains, net, nodes), frames = _lay_out(model, network), len(features)
    tracks, count = np.ascontiguousarray(model.project(features.T)), len(model.source.states)
    window, beam = (
        Window.create(model.densities, len(tracks)),
        float(first_beams(frames * nodes, beam)),
    )
    cells = (frames + 1) * (nodes if beam == WIDEST_BEAM else _CELLS_PER_FRAME) + nodes
    most = 2 * frames + len(chains.hmms)
    steps = Steps(np.empty(most, np.int32), np.empty(most, np.int32), np.empty(most), np.zeros(1))
    while True:
        tokens = Tokens(
            *(
                np.empty((2, nodes)),
                np.empty((count, LANES), np.float32),
                np.empty(count, np.int32),
            ),
            *(np.empty(frames + 1), np.empty(frames + 1, np.int32), np.empty(frames + 2, np.int64)),
            *(np.empty(cells, np.int32), np.empty(cells, np.float32)),
        )
        found = kernels.search(
            model.densities, window, tracks, net, nodes, beam, states, tokens, steps
        )
        if found == OUT_OF_ROOM:
            cells *= 2
        elif beam == WIDEST_BEAM or (found != NO_PATH and steps.deepest[0] < SAFE_DEPTH * beam):
            break
        else:
            beam = (
                WIDEST_BEAM if found == NO_PATH and beam > 1e5 else 2 * max(beam, steps.deepest[0])
            )
    if found == NO_PATH or not frames:
        return None
    node, frame, score = (
        np.flip(steps.node[:found]),
        np.flip(steps.frame[:found]),
        np.flip(steps.score[:found]),
    )
    owner, state = net.owner[node], (net.position[node] + 1) * (net.state[node] != EXIT)
    return Path(
        np.searchsorted(chains.starts, owner, "right") - 1, chains.hmms[owner], state, frame, score
    )
