"""What HERest prints as it works."""

import os
from collections.abc import Iterator
from typing import TYPE_CHECKING

from gmm.backends.interface import Outcome
from gmm.runtime.arrays import to_numpy
from htkadapt.htk.tool import Tool
from htkio import LabelStore

if TYPE_CHECKING:  # re-estimation should not wait for these to load
    from mllr import Classes, SpeakerTransform

COMPLETE = "Reestimation complete - average log prob per frame ="
TREE, TRANSFORMS, SPEAKERS = 8, 16, 32


def _lines(found: "SpeakerTransform", classes: "Classes") -> Iterator[tuple[int, str]]:
    """A node is met on the way down the tree, and its transform on the way back."""
    nodes, number = found.nodes.tolist(), 0
    entered: set[int] = set()
    occupancies = classes.membership @ to_numpy(found.statistics.occupancy)
    for node, frames in enumerate(occupancies):
        if classes.is_tree:
            path = next((path for path in classes.paths if node in path), [node])
            for above in reversed(path[path.index(node) :]):
                if above not in entered:
                    entered.add(above)
                    yield TREE, f"Node {classes.node_numbers[above]} ({occupancies[above]:f})"
        if node not in nodes:
            continue
        if classes.is_tree:
            members = "".join(f" {c}" for c, own in enumerate(nodes, 1) if own == node)
            name = classes.node_numbers[node]
            yield TREE, f"Using node {name} ({frames:f}) to adapt baseclasses: \n{members}"
        number += 1
        yield TRANSFORMS, f"Estimated XForm {number} using {frames:f} observations"


class Trace:
    def __init__(self, tool: Tool, labels: LabelStore) -> None:
        self.tool, self.labels = tool, labels
        self.flags = tool.config.module("HADAPT").integer("TRACE", 0)
        self.frames, self.log_likelihood, self.speakers = 0, 0.0, 0

    def outcome(self, outcome: Outcome) -> None:
        name, frames, score, failure, shortest = outcome
        if self.tool.trace:
            data, label = map(os.path.basename, (name, self.labels.label_path(name)))
            print(f" Processing Data: {data}; Label {label}")
        if not failure:
            self.frames += frames
            self.log_likelihood += score
            self.tool.say(f" Utterance prob per frame = {score / frames:e}")
            return
        too_short = f" Unable to traverse {shortest:.0f} states in {frames} frames"
        self.tool.say(too_short if frames < shortest else " No path found in beta pass")
        print(f" WARNING [-7324]  StepBack: File {name} - bad data or over pruning\n in HERest")

    def input_transform(self, name: str) -> None:
        if self.flags & SPEAKERS:
            print(f"Using input transform {os.path.splitext(name)[0]}")

    def transform(self, classes: "Classes", found: "SpeakerTransform") -> None:
        self.speakers += 1
        if self.flags & SPEAKERS:
            print(f"Generating transform {found.speaker} ({self.speakers})")
        for flag, line in _lines(found, classes) if self.flags else ():
            if self.flags & flag:
                print(line)
