"""The best path through chains of HMMs."""

import math
from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm import failures
from gmm.backends.cpu.beams import (
    SAFE_DEPTH,
    UNPRUNED,
    Attempt,
    first_beams,
    most_cells,
    widen,
)
from gmm.backends.cpu.fit import MOST_FOR_WORDS, measure_misfit
from gmm.backends.cpu.workspace import Window
from gmm.failures import UnalignableError
from gmm.model import IMPOSSIBLE, AcousticModel, Topology
from gmm.runtime.arrays import checked_indices, starts_of
from gmm.runtime.loader import Kernels
from gmm.runtime.parallel import in_turn
from gmm.runtime.types import LANES
from gmm.utterances import load_parameters
from gmm.viterbi.buffers import EXIT, OUT_OF_ROOM, Chains, LaidOut, Memo, Network, Steps, Tokens
from gmm.viterbi.networks import Chain
from htkio import HTKError

kernels = Kernels("gmm.viterbi.kernels")
_MOST_REMEMBERED = 1 << 17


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


def _pack(model: AcousticModel, network: Sequence[Chain]) -> Chains:
    if not network:
        raise HTKError(8250, "the network has no chains")
    sources, targets, hmms, scores, *_ = zip(*network, strict=True)
    chains = Chains(
        np.array(sources, np.int32),
        np.array(targets, np.int32),
        starts_of(list(map(len, hmms))),
        np.fromiter(chain.from_iterable(hmms), np.int32),
        np.array(scores, float),
    )
    checked_indices(chains.hmms, len(model.topology.matrix), "the network's HMMs")
    if sources[0] or min(min(sources), min(targets)) < 0:
        raise HTKError(8250, "a network's junctions are numbered from 0, where it starts")
    return chains


def _lay_out(topology: Topology, chains: Chains, reverse: bool) -> LaidOut:
    size, count = topology.log_transitions.shape[1] - 1, len(chains.sources)
    junctions = int(max(chains.sources.max(), chains.targets.max())) + 1
    nodes = len(chains.hmms) * size + junctions + 2
    arcs = len(chains.hmms) * size * size + count + 2 * nodes
    sizes = *[nodes] * 8, arcs, arcs, junctions, junctions, count, count
    net = Network._make(np.empty(size, np.int32) for size in sizes)
    net = net._replace(score=net.score.view(np.float32))
    nodes = kernels.lay_out(topology, chains, net, reverse)
    return LaidOut(net, nodes, int(net.junctions[chains.sources[0]]))


class _Search:
    """Buffers are as large as they could need to be, since pages never written cost nothing."""

    def __init__(
        self, model: AcousticModel, features: NDArray[np.float32], chains: Chains, states: bool
    ) -> None:
        self.topology, self.densities = model.topology, model.weighted_densities
        self.chains, self.states = chains, states
        self.by_coefficient = np.ascontiguousarray(model.project(features.T))
        self.window = Window.create(self.densities, len(self.by_coefficient))
        self.forward = _lay_out(self.topology, chains, False)
        frames, nodes = len(features), self.forward.nodes
        self.frames, self.whole = frames, (frames + 1) * nodes

        spare = nodes + len(chains.sources)  # the reversed network may have other junctions
        cells = int(most_cells(frames, self.whole)) + spare
        count = len(model.source.states)
        self.tokens = Tokens(
            np.empty((2, spare)),
            np.zeros((count, LANES), np.float32),
            np.empty(count, np.int32),
            np.empty(frames + 1),
            np.empty(frames + 1, np.int32),
            np.empty(frames + 2, np.int64),
            np.empty(cells, np.int32),
            np.empty(cells, np.float32),
        )
        windows = frames // LANES + 1
        entries = min(windows * min(nodes, count), _MOST_REMEMBERED)
        self.memo = Memo(
            np.zeros((windows + 1, 2), np.int64),
            np.empty(entries, np.int32),
            np.empty((entries, LANES), np.float32),
        )
        most = 2 * frames + len(chains.hmms)
        self.steps = Steps(
            np.empty(most, np.int32),
            np.empty(most, np.int32),
            np.empty(most),
            np.empty(frames, np.int32),
            np.zeros(2),
        )
        self.count = 0
        """Of the steps."""

    @cached_property
    def backward(self) -> LaidOut:
        return _lay_out(self.topology, self.chains.reversed(), True)

    def attempt(self, beam: float) -> Attempt:
        ways = self.forward, self.forward if beam == UNPRUNED else self.backward
        scoring = self.densities, self.window, self.by_coefficient
        buffers = self.tokens, self.memo, self.steps
        with in_turn(False):
            self.count = kernels.search(*scoring, *ways, beam, self.states, *buffers)
        if self.count < 0:
            return Attempt(False, math.inf if self.count == OUT_OF_ROOM else 0)
        depth = self.steps.summary[1]
        is_shallow = beam == UNPRUNED or depth <= SAFE_DEPTH * beam
        return Attempt(is_shallow, self.tokens.starts[-1], depth)

    def require_enough_frames(self) -> None:
        net, nodes, start = self.forward
        kernels.count_shortest(net, nodes, start, shortest := np.empty(nodes))
        if shortest[-1] > -IMPOSSIBLE / 2:
            raise UnalignableError(failures.NO_PATH)
        if self.frames < max(shortest[-1], 1):
            raise UnalignableError(failures.too_short(self.frames, max(shortest[-1], 1)))

    def require_fit(self, limit: float) -> None:
        net, nodes, *_ = self.forward
        if self.steps.summary[1] <= limit:
            return
        states, path = net.state[:nodes], self.steps.occupied
        shortfall, *span = measure_misfit(self.densities, self.by_coefficient, 0, states, path)
        if shortfall > MOST_FOR_WORDS:
            raise UnalignableError(failures.does_not_fit(span, limit))

    def path(self) -> Path:
        net, chains = self.forward.net, self.chains
        node = np.flip(self.steps.node[: self.count])
        frame = np.flip(self.steps.frame[: self.count])
        score = np.flip(self.steps.score[: self.count])
        owner = net.owner[node]
        state = (net.position[node] + 1) * (net.state[node] != EXIT)
        chain = np.searchsorted(chains.starts, owner, "right") - 1
        return Path(chain, chains.hmms[owner], state, frame, score)


def best_path(
    model: AcousticModel,
    features: NDArray[np.floating],
    network: Sequence[Chain],
    beam: float = math.inf,
    states: bool = False,
    limit: float = math.inf,
) -> Path:
    """The unpruned answer for [frame, coefficient] features, or else an `UnalignableError`.

    `beam` and `limit` are as in `gmm.Pruning`.
    """
    features = load_parameters(model, features, "the utterance").values
    search = _Search(model, features, _pack(model, network), states)
    beam = float(first_beams(search.whole, beam))
    found = search.attempt(beam)
    if not found.confirmed or not search.frames:
        search.require_enough_frames()
        found = widen(search.attempt, found, beam, search.frames, search.whole)
    if not found.confirmed:
        raise UnalignableError(failures.TOO_WIDE if found.cells == math.inf else failures.NO_PATH)
    search.require_fit(limit)
    return search.path()
