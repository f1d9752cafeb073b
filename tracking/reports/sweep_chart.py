"""The sweep as a chart: a panel for each count, a row for each scheme, and a dot for each result."""

from collections.abc import Sequence

from htkio.corpus.tables import format_table
from htkio.outputs import save_files
from tracking.evidence.merit import Merit
from tracking.papers.sweeping import SCHEMES, Result
from tracking.reports.drawing import INK, Scale, colour, label, line, svg, tag

_PANEL, _ROW, _LEFT, _TOP = 280, 52, 80, 64

SETTINGS = "representation", "coefficients", "distance", "symmetrise", "method"
SWEEP_FILES = "sweep.tsv", "sweep.svg"


def sweep_chart(results: Sequence[Result], merit: Merit) -> str:
    counts = sorted({result.clusters for result in results})
    kinds = list(dict.fromkeys(result.recipe.representation for result in results))
    best = max((100 * merit.share(result.fom) for result in results), default=1)
    width, bottom = _LEFT + _PANEL * max(len(counts), 2), _TOP + _ROW * len(SCHEMES)
    parts = [tag("rect", width="100%", height="100%", fill="white")]
    parts += [
        label(_LEFT + 130 * at, 16, f"● {kind}", fill=colour(at)) for at, kind in enumerate(kinds)
    ]
    parts += [
        label(_LEFT - 12, _TOP + _ROW * (row + 0.5), scheme, "end", INK)
        for row, scheme in enumerate(SCHEMES)
    ]
    for panel, count in enumerate(counts):
        x = Scale(0, 1.05 * best, _LEFT + panel * _PANEL, _LEFT + (panel + 1) * _PANEL - 30)
        parts.append(label(x.start, _TOP - 14, f"{count} clusters", fill=INK, font_weight="bold"))
        for tick in x.ticks(6):
            parts += (
                line(x(tick), _TOP, x(tick), bottom),
                label(x(tick), bottom + 12, f"{tick:g}%", "middle"),
            )
        for recipe, _, fom, _ in (result for result in results if result.clusters == count):
            kind = kinds.index(recipe.representation)
            y = _TOP + _ROW * (SCHEMES.index(recipe.method) + 0.26 + 0.16 * kind)
            title = tag(
                "title",
                f"{recipe.distance}, {recipe.coefficients}, {recipe.symmetrise}: {fom:,.0f}",
            )
            parts.append(
                tag(
                    "circle",
                    title,
                    cx=x(100 * merit.share(fom)),
                    cy=y,
                    r=3,
                    fill=colour(kind),
                    opacity=0.5,
                )
            )
    caption = (
        "Figure of merit, as a share of the way from one cluster to a cluster for each segment"
    )
    return (
        svg(width, bottom + 50, caption, *parts, label(width / 2, bottom + 36, caption, "middle"))
        + "\n"
    )


def save_sweep(folder: str, results: Sequence[Result], merit: Merit) -> None:
    """Write the grid as a table and a chart."""
    rows = [
        [
            *(getattr(own.recipe, name) for name in SETTINGS),
            own.clusters,
            own.fom,
            round(merit.share(own.fom), 5),
        ]
        for own in results
    ]
    table = format_table([(*SETTINGS, "clusters", "fom", "share"), *rows])
    save_files(dict(zip(SWEEP_FILES, (table, sweep_chart(results, merit)), strict=True)), folder)
