"""The lines of HADAPT:TRACE, by which people choose SPLITTHRESH."""

import os
from collections.abc import Iterator

from mllr import Classes
from mllr.speakers import SpeakerTransform

TREE, TRANSFORMS, SPEAKERS = 8, 16, 32


def _lines(found: SpeakerTransform, classes: Classes) -> Iterator[tuple[int, str]]:
    """A node is met on the way down the tree, and its transform on the way back."""
    nodes, number = found.nodes.tolist(), 0
    entered: set[int] = set()
    for node, frames in enumerate(found.occupancies):
        if classes.is_tree:
            path = next((path for path in classes.paths if node in path), [node])
            for above in reversed(path[path.index(node) :]):
                if above not in entered:
                    entered.add(above)
                    yield TREE, f"Node {classes.node_numbers[above]} ({found.occupancies[above]:f})"
        if node not in nodes:
            continue
        if classes.is_tree:
            members = "".join(f" {c}" for c, own in enumerate(nodes, 1) if own == node)
            name = classes.node_numbers[node]
            yield TREE, f"Using node {name} ({frames:f}) to adapt baseclasses: \n{members}"
        number += 1
        yield TRANSFORMS, f"Estimated XForm {number} using {frames:f} observations"


def print_trace(flags: int, count: int, found: SpeakerTransform, classes: Classes) -> None:
    """For the `count`th speaker."""
    if flags & SPEAKERS:
        print(f"Generating transform {os.path.splitext(found.speaker)[0]} ({count})")
    for flag, line in _lines(found, classes) if flags else ():
        if flags & flag:
            print(line)
