"""The band of nodes that a search keeps, and how it moves."""

from typing import Any

import numpy as np

from gmm.backends.cpu.unrolling import POSSIBLE
from gmm.backends.cpu.workspace import Nodes
from gmm.graphs import Links
from gmm.model import IMPOSSIBLE
from gmm.runtime.compiler import inline, kernel
from gmm.runtime.simd import (
    Vector,
    bits,
    choose,
    highest_bit,
    item,
    lane_numbers,
    load,
    lowest_bit,
    put,
    where,
)
from gmm.runtime.types import LANES

NEVER = np.float32(IMPOSSIBLE)
NEGLIGIBLE = 1e-10  # occupancy
Range = tuple[int, int]
"""The first, and the one after the last."""


@inline
def extend(low: int, high: int, node: int, mask: Vector) -> Range:
    """Grow a range, met in ascending order, to hold the lanes that are set."""
    lanes = bits(mask)
    if lanes != 0:
        return min(low, node + lowest_bit(lanes)), node + highest_bit(lanes) + 1
    return low, high


@kernel
def find_targets(links: Links, nodes: Nodes, span: Range) -> None:
    """Fill in the nodes' `lowest` and `highest`."""
    stride, (lowest, highest) = links.arcs.shape[1], span[::-1]
    for node in range(span[0], span[1]):
        highest = max(highest, node + 1)
        for k in range(links.back + 1, len(links.arcs)):
            target = node + k - links.back
            is_linked = item(links.arcs, k * stride + target) > POSSIBLE
            highest = max(highest, choose(is_linked, target + 1, 0))
        put(nodes.highest, node, highest)
    for node in range(span[1] - 1, span[0] - 1, -1):
        lowest = min(lowest, node)
        for k in range(links.back):
            target = node + k - links.back
            is_linked = item(links.arcs, k * stride + target) > POSSIBLE
            lowest = min(lowest, choose(is_linked, target, lowest))
        put(nodes.lowest, node, lowest)


@inline
def above(values: Any, row: int, band: Range, floor: np.float32) -> Range:
    """The least range that holds all the band's values above the floor."""
    low, high = band[1], band[0]
    for node in range(band[0], band[1], LANES):
        inside = where(band[1] - node > lane_numbers(), load(values, row + node), NEVER)
        low, high = extend(low, high, node, inside > floor)
    return low, high


@inline
def widened(nodes: Nodes, row: int, band: Range, floor: np.float32) -> Range:
    """To hold all that nodes above the floor lead to. Only those at its edges can lead out."""
    low, high = band
    for node in range(band[0], band[1]):
        target = item(nodes.lowest, node) + 0
        if target >= band[0]:
            break
        low = min(low, choose(item(nodes.alpha, row + node) > floor, target, low))
    for node in range(band[1] - 1, band[0] - 1, -1):
        target = item(nodes.highest, node) + 0
        if target <= band[1]:
            break
        high = max(high, choose(item(nodes.alpha, row + node) > floor, target, high))
    return low, high
