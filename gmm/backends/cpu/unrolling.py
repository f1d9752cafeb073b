"""Kernels that fill in `Graphs`."""

from gmm.failures import MOST_TEES
from gmm.graphs import Graphs, Links
from gmm.model import IMPOSSIBLE, Topology
from gmm.runtime.compiler import export, inline
from gmm.runtime.types import Double2, Double3, Int1

POSSIBLE = IMPOSSIBLE / 2


@inline
def emitting(topology: Topology, hmm: int) -> int:
    return topology.starts[hmm + 1] - topology.starts[hmm]


@inline
def transition(topology: Topology, hmm: int, source: int, target: int) -> float:
    return topology.log_transitions[topology.matrix[hmm], source, target]


@inline
def _is_tee(topology: Topology, hmm: int) -> bool:
    return transition(topology, hmm, 0, emitting(topology, hmm) + 1) > POSSIBLE


@export
def measure_reach(topology: Topology, hmms: Int1, starts: Int1, reach: Int1, tee_runs: Int1) -> int:
    """Set `reach` to the most nodes that any arc goes back, and forward."""
    for utterance in range(len(starts) - 1):
        run = 0
        for label in range(starts[utterance], starts[utterance + 1]):
            run = run + 1 if _is_tee(topology, hmms[label]) else 0
            tee_runs[utterance] = max(tee_runs[utterance], run)
        if tee_runs[utterance] > MOST_TEES:
            continue
        behind = 0  # from the earliest node that leads into this HMM, to the node before the HMM
        for label in range(starts[utterance], starts[utterance + 1]):
            hmm = hmms[label]
            size = emitting(topology, hmm)
            next_behind = behind + size if _is_tee(topology, hmm) else 0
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
    links = graphs.links
    while score > POSSIBLE and label < end:
        hmm = graphs.hmms[label]
        size = emitting(topology, hmm)
        for j in range(size):
            arrival = score + transition(topology, hmm, 0, j + 1)
            if source < 0:
                links.enter[node + j] = arrival
            elif arrival > POSSIBLE:
                links.arcs[links.back + node + j - source, node + j] = arrival
        score += transition(topology, hmm, 0, size + 1)
        label, node = label + 1, node + size
    if score > POSSIBLE and source >= 0:
        links.leave[source] = score


@export
def unroll(topology: Topology, graphs: Graphs) -> int:
    starts, links = graphs.label_starts, graphs.links
    for utterance in range(len(starts) - 1):
        first, end = graphs.starts[utterance], starts[utterance + 1]
        linked = graphs.tee_runs[utterance] <= MOST_TEES
        if linked:
            _lead_onward(topology, graphs, -1, 0.0, starts[utterance], first, end)
        for label in range(starts[utterance], end):
            hmm = graphs.hmms[label]
            size = emitting(topology, hmm)
            for i in range(size):
                node = first + i
                graphs.label[node], graphs.position[node] = label, i + 1
                graphs.state[node] = topology.states[topology.starts[hmm] + i]
                if not linked:
                    continue
                for j in range(size):
                    score = transition(topology, hmm, i + 1, j + 1)
                    if score > POSSIBLE:
                        links.arcs[links.back + j - i, first + j] = score
                leaving = transition(topology, hmm, i + 1, size + 1)
                _lead_onward(topology, graphs, node, leaving, label + 1, first + size, end)
            first += size
    return 0


@export
def count_remaining(links: Links) -> int:
    """Fill in `remaining`, sweeping each way in turn, as the links may lead either way."""
    size, margin = len(links.leave), len(links.arcs)
    for node in range(size):
        links.remaining[node] = 0 if links.leave[node] > POSSIBLE else -IMPOSSIBLE
    changed, descending = True, 2 * links.back < margin
    while changed:
        changed = False
        for step in range(margin, size - margin):
            node = size - 1 - step if descending else step
            for k in range(len(links.arcs)):
                target = node + k - links.back
                onward = links.remaining[target] + 1
                if links.arcs[k, target] > POSSIBLE and onward < links.remaining[node]:
                    links.remaining[node], changed = onward, True
        descending = not descending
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
    arcs = len(graphs.links.arcs)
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
                source, count = node - k + graphs.links.back, arc_counts[k, node]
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
