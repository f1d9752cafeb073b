"""The report: its frame, and its account of one tracking run."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from htkio import Segment
from tracking.evidence.records import Evidence
from tracking.evidence.supervectors import supervectors
from tracking.reports import charts
from tracking.reports.drawing import Markup, colour, tag
from tracking.reports.player import PLAYER, sound_of
from tracking.tracker import Tracking

_STYLE = Markup("""
body{font:15px/1.45 system-ui,sans-serif;color:#1f2933;background:#fff;max-width:960px;margin:2rem auto;
padding:0 1rem}h1{font-size:1.5rem;margin:0;overflow-wrap:anywhere}h2{font-size:1.05rem;margin:2rem 0 0}
p{color:#616e7c;margin:.1rem 0 .7rem}svg{width:100%;display:block}
dl{display:flex;flex-wrap:wrap;gap:.5rem 2.5rem;margin:1rem 0}dt{color:#616e7c}dd{margin:0;font-size:1.4rem}
.pair{display:grid;grid-template-columns:repeat(auto-fill,minmax(340px,1fr));gap:0 2.5rem}
table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}
th,td{padding:.2rem .6rem;text-align:right;border-bottom:1px solid #e4e7eb}
th:first-child,td:first-child{text-align:left}td:last-child{width:35%}
i{display:block;height:.8em}td:first-child i{display:inline-block;width:.8em;margin-right:.5em}
[data-sound]{cursor:pointer}.playing{stroke:#1f2933;stroke-width:2}audio{width:100%}
.words{max-height:26rem;overflow-y:auto}.words span,header{color:#7b8794}header b{color:#1f2933}
blockquote{margin:0 0 .8rem;padding-left:.8rem;border-left:4px solid;overflow-wrap:anywhere}
""")


def section(title: str, note: str, body: Markup) -> Markup:
    return tag("section", tag("h2", title), tag("p", note), body)


def table(titles: Iterable[str], rows: Iterable[Iterable[object]]) -> Markup:
    head = tag("tr", *(tag("th", title) for title in titles))
    return tag("table", head, *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))


def page(title: str, figures: Mapping[str, object], sections: Iterable[Markup]) -> str:
    """The text of one HTML page, which needs no other file."""
    terms = (tag("div", tag("dt", name), tag("dd", value)) for name, value in figures.items())
    body = tag("body", tag("h1", title), tag("dl", *terms), *sections)
    meta = Markup('<meta charset="utf-8"><meta name="viewport" content="width=device-width">')
    head = tag("head", meta, tag("title", title), tag("style", _STYLE))
    return f"<!DOCTYPE html>\n{tag('html', head, body, lang='en')}\n"


def _cluster_table(result: Tracking, frames: Sequence[int], turns: Sequence[Segment]) -> Markup:
    gains = result.gains / np.bincount(result.labels, frames)
    seconds = np.bincount(result.labels, [turn.end - turn.start for turn in turns])
    sizes, rows = np.bincount(result.labels), []
    for at, name in enumerate(result.transforms):
        fill = f"background:{colour(at)}"
        rows.append(
            (
                tag("span", tag("i", style=fill), result.names.get(name, name)),
                sizes[at],
                f"{gains[at]:.2f}",
                f"{seconds[at]:.0f}",
                f"{seconds[at] / seconds.sum():.1%}",
                tag("i", style=f"{fill};width:{seconds[at] / seconds.max():.1%}"),
            )
        )
    return table(("Who", "Segments", "Gain", "Seconds", "Share", ""), rows)


def tracking_figures(evidence: Evidence, result: Tracking) -> dict[str, object]:
    return {
        "Segments": len(evidence),
        "Speech": f"{sum(own.end - own.start for own in evidence.segments) / 60:.1f} min",
        "Clusters": len(result.transforms),
        "Figure of merit": f"{result.fom:,.0f}",
        "Share of its range": f"{evidence.merit.share(result.fom):.1%}",
        "Held-out gain": f"{result.gains.sum() / evidence.main.frames.sum():.2f} a frame",
    }


def tracking_sections(evidence: Evidence, result: Tracking, folder: str = "") -> list[Markup]:
    """`folder` is where the page will lie. A chart that would have one point is left out."""
    merit, labels, frames = evidence.merit, result.labels, evidence.main.frames
    names, turns = evidence.main.names, result.labelled(evidence.segments)
    sounds = [sound_of(turn, folder) for turn in turns]
    note = "Point at a segment for its name" + (", or click to hear it." if any(sounds) else ".")
    timeline = charts.timeline(turns, names, labels, sounds)
    sections = [
        section("Timeline", note, tag("div", timeline, *[PLAYER] * any(sounds))),
        section(
            "Share of the talk",
            "Gain is the log likelihood a frame that each half gets from the other half's transform.",
            _cluster_table(result, frames.tolist(), turns),
        ),
    ]
    pair = []
    if len(turns) > 1:
        distances = charts.distance_map(supervectors(evidence.by_kind["CMLLR"]), labels)
        pair.append(section("Distance map", "The angle between segments' transforms.", distances))
    if len(turns) > 1 and result.tree is not None:
        note = "Later merges are higher. Colours are the final clusters."
        sections.append(section("Dendrogram", note, charts.dendrogram(result.tree, names, labels)))
    if len(result.history) > 1:
        progress = charts.merit_by_iteration(result.history, merit.lower, merit.upper)
        pair.append(
            section("Figure of merit", "After each iteration, between its bounds.", progress)
        )
    return [*sections, tag("div", *pair, class_="pair")]


def tracking_report(title: str, evidence: Evidence, result: Tracking, folder: str = "") -> str:
    sections = tracking_sections(evidence, result, folder)
    return page(title, tracking_figures(evidence, result), sections)
