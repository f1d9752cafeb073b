"""Kernels that fill in `Graphs`."""

from gmm.graphs import Graphs
from gmm.model import IMPOSSIBLE, Topology
from gmm.native.compiler import export, inline
from gmm.native.types import Double2, Double3, Int1

POSSIBLE = IMPOSSIBLE / 2


@inline
def emitting(topology: Topology, hmm: int) -> int:
    return topology.starts[hmm + 1] - topology.starts[hmm]


@inline
def transition(topology: Topology, hmm: int, source: int, target: int) -> float:
    return topology.log_transitions[topology.matrix[hmm], source, target]


@export
def measure_reach(topology: Topology, hmms: Int1, starts: Int1, reach: Int1) -> int:
    """Set `reach` to the most nodes that any arc goes back, and forward."""
    for utterance in range(len(starts) - 1):
        behind = 0  # from the earliest node that leads into this HMM, to the node before the HMM
        for label in range(starts[utterance], starts[utterance + 1]):
            hmm = hmms[label]
            size = emitting(topology, hmm)
            tee = transition(topology, hmm, 0, size + 1) > POSSIBLE
            next_behind = behind + size if tee else 0
            for i in range(1, size + 1):
                if transition(topology, hmm, 0, i) > POSSIBLE:
                    reach[1] = max(reach[1], behind + i)
                if transition(topology, hmm, i, size + 1) > POSSIBLE:
                    next_behind = max(next_behind, size - i)
                for j in range(1, size + 1):
                    if transition(topology, hmm, i, j) > POSSIBLE:
                        reach[0], reach[1] = max(reach[0], i - j), max(reach[1], j - i)
            behind = next_behind
    return 0


@inline
def _lead_onward(
    topology: Topology, graphs: Graphs, source: int, score: float, label: int, node: int, end: int
) -> None:
    """Join `source` (or the start, if negative) to the HMM at `label` and `node`, and past tees."""
    while score > POSSIBLE and label < end:
        hmm = graphs.hmms[label]
        size = emitting(topology, hmm)
        for j in range(size):
            arrival = score + transition(topology, hmm, 0, j + 1)
            if source < 0:
                graphs.enter[node + j] = arrival
            elif arrival > POSSIBLE:
                graphs.arcs[graphs.back + node + j - source, node + j] = arrival
        score += transition(topology, hmm, 0, size + 1)
        label, node = label + 1, node + size
    if score > POSSIBLE and source >= 0:
        graphs.leave[source], graphs.remaining[source] = score, 0


@export
def unroll(topology: Topology, graphs: Graphs) -> int:
    starts = graphs.label_starts
    for utterance in range(len(starts) - 1):
        first, end = graphs.starts[utterance], starts[utterance + 1]
        _lead_onward(topology, graphs, -1, 0.0, starts[utterance], first, end)
        for label in range(starts[utterance], end):
            hmm = graphs.hmms[label]
            size = emitting(topology, hmm)
            for i in range(size):
                node = first + i
                graphs.label[node], graphs.position[node] = label, i + 1
                graphs.state[node] = topology.states[topology.starts[hmm] + i]
                for j in range(size):
                    score = transition(topology, hmm, i + 1, j + 1)
                    if score > POSSIBLE:
                        graphs.arcs[graphs.back + j - i, first + j] = score
                leaving = transition(topology, hmm, i + 1, size + 1)
                _lead_onward(topology, graphs, node, leaving, label + 1, first + size, end)
            first += size

    changed = True
    while changed:
        changed = False
        for node in range(graphs.starts[len(starts) - 1] - 1, graphs.starts[0] - 1, -1):
            for k in range(len(graphs.arcs)):
                target = node + k - graphs.back
                onward = graphs.remaining[target] + 1
                if graphs.arcs[k, target] > POSSIBLE and onward < graphs.remaining[node]:
                    graphs.remaining[node], changed = onward, True
    return 0


@inline
def _count_tees(
    topology: Topology, graphs: Graphs, first: int, end: int, count: float, counts: Double3
) -> None:
    for label in range(first, end):
        hmm = graphs.hmms[label]
        counts[topology.matrix[hmm], 0, emitting(topology, hmm) + 1] += count


@export
def count_transitions(
    topology: Topology, graphs: Graphs, arc_counts: Double2, counts: Double3
) -> int:
    """Add the use of each arc to the [matrix, from, to] transitions that it was made of."""
    arcs = len(graphs.arcs)
    for utterance in range(len(graphs.starts) - 1):
        for node in range(graphs.starts[utterance], graphs.starts[utterance + 1]):
            label, position = graphs.label[node], graphs.position[node]
            matrix, size = (
                topology.matrix[graphs.hmms[label]],
                emitting(topology, graphs.hmms[label]),
            )
            entering, leaving = arc_counts[arcs, node], arc_counts[arcs + 1, node]
            if entering > 0:
                counts[matrix, 0, position] += entering
                _count_tees(
                    topology, graphs, graphs.label_starts[utterance], label, entering, counts
                )
            if leaving > 0:
                counts[matrix, position, size + 1] += leaving
                _count_tees(
                    topology, graphs, label + 1, graphs.label_starts[utterance + 1], leaving, counts
                )
            for k in range(arcs):
                source, count = node - k + graphs.back, arc_counts[k, node]
                if count > 0 and graphs.label[source] == label:
                    counts[matrix, graphs.position[source], position] += count
                elif count > 0:
                    before = graphs.hmms[graphs.label[source]]
                    counts[
                        topology.matrix[before],
                        graphs.position[source],
                        emitting(topology, before) + 1,
                    ] += count
                    counts[matrix, 0, position] += count
                    _count_tees(topology, graphs, graphs.label[source] + 1, label, count, counts)
    return 0
