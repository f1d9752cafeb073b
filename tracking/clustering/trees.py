"""Hierarchies of clusters, in SciPy's linkage form."""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm.runtime.arrays import Array, as_array_like, to_numpy
from htkio.corpus.tables import format_table
from htkio.reprs import brief
from tracking.evidence.merit import Labels, membership, number_clusters


class Merge(NamedTuple):
    first: int
    """Any segment of one cluster, as `second` is of the other."""
    second: int
    value: float
    """What the scheme minimised or maximised."""
    runner_up: float = np.nan


@brief
class Tree(NamedTuple):
    linkage: NDArray[np.floating]
    """[merge, 4]: child, child, height and size. Merge i makes node `segments + i`."""
    values: NDArray[np.floating]
    """[merge]: the heights, before any shift that keeps them from being negative"""
    runners_up: NDArray[np.floating]
    """[merge]: the value of the next best merge, or NaN if there was none"""

    @classmethod
    def of(cls, merges: Iterable[Merge]) -> "Tree":
        steps = list(merges)
        parents, sizes = list(range(2 * len(steps) + 1)), [1] * (len(steps) + 1)
        linkage = np.empty((len(steps), 4))
        for row, step in zip(linkage, steps, strict=True):
            children = []
            for node in step[:2]:
                while parents[node] != node:
                    parents[node] = parents[parents[node]]
                    node = parents[node]
                parents[node] = len(sizes)
                children.append(node)
            sizes.append(sum(sizes[child] for child in children))
            row[:] = *sorted(children), step.value, sizes[-1]
        return cls.from_linkage(linkage, np.array([step.runner_up for step in steps]))

    @classmethod
    def from_linkage(
        cls, linkage: NDArray[np.floating], runners_up: NDArray[np.floating]
    ) -> "Tree":
        values = linkage[:, 2].copy()
        linkage[:, 2] -= values.min(initial=0)
        return cls(linkage, values, np.where(np.isfinite(runners_up), runners_up, np.nan))

    @property
    def segments(self) -> int:
        return len(self.linkage) + 1

    @property
    def children(self) -> NDArray[np.intp]:
        return self.linkage[:, :2].astype(np.intp)

    @property
    def confidence(self) -> NDArray[np.floating]:
        """[merge]: |ln(runner-up / value)|, which is 0 for a tie and NaN if it has no meaning."""
        with np.errstate(all="ignore"):
            logs = abs(np.log(self.runners_up / self.values))
        return np.where(np.isfinite(logs), logs, np.nan)

    def cut(self, count: int) -> Labels:
        """The clusters when `count` are left. It goes by order of merging, not by height."""
        if not 1 <= count <= self.segments:
            raise ValueError(f"cannot make {count} clusters from {self.segments} segments")
        owners = list(range(2 * self.segments - count))
        for merge, (a, b) in reversed(
            list(enumerate(self.children[: self.segments - count].tolist()))
        ):
            owners[a] = owners[b] = owners[self.segments + merge]
        return number_clusters(owners[: self.segments])


def enforce_occupancy(
    labels: Labels,
    frames: NDArray[np.number],
    least: float,
    cost: Callable[[NDArray[np.bool_], NDArray[np.bool_]], NDArray[np.floating]],
) -> Labels:
    """Thesis 6.3: join the smallest cluster to its nearest until each has `least` frames.

    `cost` measures one cluster's members [segment] against the others' [cluster, segment].
    """
    while labels.max() and (sizes := np.bincount(labels, frames)).min() < least:
        members, smallest = membership(labels), sizes.argmin()
        others = np.delete(np.arange(len(sizes)), smallest)
        nearest = others[cost(members[smallest], members[others]).argmin()]
        labels = number_clusters(np.where(labels == smallest, nearest, labels))
    return labels


def move_to_cheapest(costs: Array, labels: Labels) -> Labels:
    """New labels from [segment, cluster] costs. A cluster keeps its most loyal member if need be."""
    best, everyone = costs.argmin(1), as_array_like(costs, np.arange(len(labels)))
    own = costs[everyone, as_array_like(costs, labels)]
    moved, savings = to_numpy(best), to_numpy(own - costs[everyone, best])
    while len(emptied := np.setdiff1d(labels, moved)):
        members = np.flatnonzero(labels == emptied[0])
        moved[members[savings[members].argmin()]] = emptied[0]
    return moved


def format_tree(tree: Tree) -> str:
    """A table of the merges and their confidence."""
    header = "first", "second", "height", "size", "value", "runner_up", "confidence"
    table = np.column_stack([tree.linkage, tree.values, tree.runners_up, tree.confidence])
    return format_table(
        [header, *(["" if math.isnan(x) else x for x in row] for row in table.tolist())]
    )
