"""Markup in which users' text stays text, and the parts that every chart has."""

import math
import re
from functools import cache
from html import escape
from itertools import product
from typing import NamedTuple

import numpy as np

INK, FAINT, RULE = "#1f2933", "#616e7c", "#d9dee3"

_COLOURS, _FIRST = 40, (40, 120, 200)
_TO_CONES = np.array([[0.412, 0.212, 0.088], [0.536, 0.681, 0.282], [0.051, 0.107, 0.630]])
_TO_OKLAB = np.array([[0.210, 1.978, 0.026], [0.794, -2.429, 0.783], [-0.004, 0.451, -0.809]])


class Markup(str):
    """Already escaped."""


def _escaped(content: object) -> str:
    if isinstance(content, Markup):
        return content
    text = f"{content:.6g}" if isinstance(content, float) else str(content)
    # Control characters and bytes that are not UTF-8 cannot stand in a document.
    return escape(re.sub("[\0-\x08\x0b-\x1f\ud800-\udfff]", "\ufffd", text))


def tag(name: str, /, *children: object, **attributes: object) -> Markup:
    """An element. Underscores in attribute names become hyphens, and a last one is dropped."""
    pairs = "".join(
        f' {key.rstrip("_").replace("_", "-")}="{_escaped(value)}"'
        for key, value in attributes.items()
    )
    return Markup(f"<{name}{pairs}>{''.join(map(_escaped, children))}</{name}>")


def svg(width: float, height: float, description: str, *children: object) -> Markup:
    return tag(
        "svg", *children, xmlns="http://www.w3.org/2000/svg", viewBox=f"0 0 {width} {height}",
        role="img", aria_label=description, font_family="system-ui, sans-serif", font_size=12,
    )  # fmt: skip


def label(
    x: float, y: float, text: object, anchor: str = "start", fill: str = FAINT, **style: object
) -> Markup:
    return tag(
        "text", text, x=x, y=y, text_anchor=anchor, dominant_baseline="middle", fill=fill, **style
    )


def line(x1: float, y1: float, x2: float, y2: float, stroke: str = RULE, **style: object) -> Markup:
    return tag("line", x1=x1, y1=y1, x2=x2, y2=y2, stroke=stroke, **style)


@cache
def _palette() -> list[str]:
    """Each is as far as can be from those before it, in the Oklab space of perceived colour."""
    choices = np.array(list(product(range(24, 240, 16), repeat=3)))
    seen = np.cbrt((choices / 255) ** 2.2 @ _TO_CONES) @ _TO_OKLAB
    is_clear = (seen[:, 0] > 0.4) & (seen[:, 0] < 0.88) & (np.hypot(*seen.T[1:]) > 0.06)
    choices, seen = choices[is_clear], seen[is_clear] * [0.6, 1, 1]
    chosen, room, colours = abs(choices - _FIRST).sum(axis=1).argmin(), np.inf, []
    for _ in range(_COLOURS):
        colours.append("#{:02x}{:02x}{:02x}".format(*choices[chosen]))
        room = np.minimum(room, np.linalg.norm(seen - seen[chosen], axis=1))
        chosen = np.argmax(room)
    return colours


def colour(number: int) -> str:
    return _palette()[number % _COLOURS]


class Scale(NamedTuple):
    """Maps values from `low` to `high` onto positions from `start` to `end`."""

    low: float
    high: float
    start: float
    end: float

    def __call__(self, value: float) -> float:
        return float(
            self.start + (value - self.low) / (self.high - self.low or 1) * (self.end - self.start)
        )

    def ticks(self, most: int = 8, least_step: float = 0.0) -> list[float]:
        rough = max((self.high - self.low) / most, least_step) or 1
        power = 10.0 ** math.floor(math.log10(rough))
        step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= rough)
        return [
            n * step for n in range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        ]
