"""The charts of a tracking report."""

import base64
import io
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from htkio import Segment
from tracking.clustering.trees import Tree
from tracking.evidence.merit import Labels
from tracking.evidence.supervectors import angles
from tracking.reports.drawing import INK, Markup, Scale, colour, label, line, svg, tag

_WIDE, _HALF = 960, 460
_MOST_LANES, _MOST_LEAVES, _MOST_PIXELS = 40, 160, 600


def _block(
    x: float, y: float, width: float, height: float, fill: str, title: str, **more: object
) -> Markup:
    place = {"x": x, "y": y, "width": max(width, 0.5), "height": height}
    return tag("rect", tag("title", title), **place, fill=fill, **more)


def timeline(
    turns: Sequence[Segment], names: Sequence[str], labels: Labels, sounds: Sequence[str]
) -> Markup:
    """A lane for each recording; or, if there are very many, all the segments end to end."""
    lanes = list(dict.fromkeys(turn.recording for turn in turns))
    if len(lanes) > min(_MOST_LANES, len(turns) // 2 + 1):
        ends = np.cumsum([turn.end - turn.start for turn in turns]).tolist()
        lanes = ["as listed"]
        turns = [
            Segment(lanes[0], end - t.end + t.start, end, t.speaker)
            for t, end in zip(turns, ends, strict=True)
        ]
    x, bottom = Scale(0, max(turn.end for turn in turns) / 60, 110, _WIDE - 24), 44 * len(lanes)
    parts = [label(100, 44 * row + 18, lane[-14:], "end", INK) for row, lane in enumerate(lanes)]
    for tick in x.ticks():
        parts += (
            line(x(tick), 0, x(tick), bottom),
            label(x(tick), bottom + 12, f"{tick:g} min", "middle"),
        )
    for turn, name, cluster, sound in zip(turns, names, labels.tolist(), sounds, strict=True):
        left, right, top = x(turn.start / 60), x(turn.end / 60), 44 * lanes.index(turn.recording)
        title = f"{turn.speaker}: {name} ({turn.start:.1f} to {turn.end:.1f} s)"
        heard = {"data_sound": sound} if sound else {}
        parts.append(_block(left, top, right - left - 0.6, 36, colour(cluster), title, **heard))
    return svg(_WIDE, bottom + 24, "The cluster of each segment over time", *parts)


def dendrogram(tree: Tree, names: Sequence[str], labels: Labels) -> Markup:
    """The top of the tree, with height by order of merging, since few schemes' values only rise."""
    count, children = tree.segments, tree.children.tolist()
    hidden, members = max(count - _MOST_LEAVES, 0), [[at] for at in range(count)]
    for a, b in children:
        members.append(members[a] + members[b] if len(members) < count + hidden else [])
    leaves, stack = [], [2 * count - 2]
    while stack:
        node = stack.pop()
        if node < count + hidden:
            leaves.append(node)
        else:
            stack += children[node - count][::-1]
    x, y = Scale(0, len(leaves), 10, _WIDE - 10), Scale(hidden - 1, count - 2, 226, 6)
    spots, owners, parts = {}, {}, []
    for at, node in enumerate(leaves):
        own = labels[members[node]]
        spots[node], owners[node] = (x(at + 0.5), 230.0), int(np.bincount(own).argmax())
        title = names[members[node][0]] + f" and {len(own) - 1} more" * (len(own) > 1)
        parts.append(_block(x(at), 230, x(1) - x(0) - 0.6, 14, colour(owners[node]), title))
    for merge, confidence in enumerate(tree.confidence[hidden:].tolist(), hidden):
        a, b = children[merge]
        (left, low_left), (right, low_right), top = spots[a], spots[b], y(merge)
        spots[count + merge] = (left + right) / 2, top
        owner = owners[count + merge] = owners[a] if owners[a] == owners[b] else -1
        title = f"value {tree.values[merge]:.4g}" + f", confidence {confidence:.2f}" * (
            confidence == confidence
        )
        path = f"M{left:.1f} {low_left:.1f}V{top:.1f}H{right:.1f}V{low_right:.1f}"
        parts.append(
            tag(
                "path",
                tag("title", title),
                d=path,
                fill="none",
                stroke_width=1.4,
                stroke=colour(owner) if owner >= 0 else "#9aa5b1",
            )
        )
    return svg(_WIDE, 246, "The order in which segments were merged", *parts)


def distance_map(points: NDArray[np.float64], labels: Labels) -> Markup:
    order = np.argsort(labels, kind="stable")[:: -(-len(labels) // _MOST_PIXELS)]
    distances = angles(points[order])
    shades = np.clip(distances / (np.quantile(distances, 0.95) or 1), 0, 1)[:, :, None]
    picture = io.BytesIO()
    Image.fromarray((shades * [232, 208, 170] + [18, 44, 84]).astype(np.uint8)).save(picture, "PNG")
    source = f"data:image/png;base64,{base64.b64encode(picture.getvalue()).decode()}"
    side, x = 300, Scale(0, len(order), 14, 314)
    parts = [
        tag(
            "image",
            href=source,
            x=14,
            y=14,
            width=side,
            height=side,
            style="image-rendering:pixelated",
        )
    ]
    for cluster, first, size in zip(
        *np.unique(labels[order], return_index=True, return_counts=True), strict=True
    ):
        length, title = x(size) - x(0), f"cluster {cluster + 1}"
        parts += (
            _block(x(first), 0, length, 10, colour(cluster), title),
            _block(0, x(first), 10, length, colour(cluster), title),
        )
    parts += label(330, 24, "dark: alike"), label(330, 42, "light: far apart")
    return svg(_HALF, 316, "Distances between segments, grouped by cluster", *parts)


def merit_by_iteration(history: Sequence[float], lower: float, upper: float) -> Markup:
    x, y = Scale(0, len(history) - 1, 20, _HALF - 20), Scale(lower, upper, 270, 24)
    parts = [label(x(tick), 290, f"{tick:g}", "middle") for tick in x.ticks(least_step=1)]
    parts.append(label(_HALF / 2, 308, "iteration", "middle"))
    for value, text in (lower, "one cluster"), (upper, "a cluster for each segment"):
        parts.append(line(10, y(value), _HALF - 10, y(value), INK, stroke_dasharray="4 4"))
        parts.append(label(10, y(value) - 12, f"{text}: {value:,.0f}"))
    spots = [(x(at), y(value)) for at, value in enumerate(history)]
    parts.append(
        tag(
            "polyline",
            points=" ".join(f"{a:.1f},{b:.1f}" for a, b in spots),
            fill="none",
            stroke=colour(0),
            stroke_width=2,
        )
    )
    parts += [
        tag("circle", tag("title", f"{value:,.1f}"), cx=a, cy=b, r=4, fill=colour(0))
        for (a, b), value in zip(spots, history, strict=True)
    ]
    parts.append(
        label(
            spots[-1][0],
            spots[-1][1] + (16 if spots[-1][1] < 240 else -28),
            f"{history[-1]:,.0f}",
            "end",
            INK,
        )
    )
    return svg(_HALF, 316, "The figure of merit at each iteration, between its bounds", *parts)
