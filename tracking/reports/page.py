"""The report: its frame, and its account of one tracking run."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from htkio import Segment
from tracking.evidence.records import Evidence
from tracking.evidence.supervectors import supervectors
from tracking.reports import charts
from tracking.reports.drawing import Markup, colour, tag
from tracking.tracker import Tracking

_STYLE = Markup("""
body{font:15px/1.45 system-ui,sans-serif;color:#1f2933;background:#fff;max-width:960px;margin:2rem auto;
padding:0 1rem}h1{font-size:1.5rem;margin:0;overflow-wrap:anywhere}h2{font-size:1.05rem;margin:2rem 0 0}
p{color:#616e7c;margin:.1rem 0 .7rem}svg{width:100%;display:block}
dl{display:flex;flex-wrap:wrap;gap:.5rem 2.5rem;margin:1rem 0}dt{color:#616e7c}dd{margin:0;font-size:1.4rem}
.pair{display:grid;grid-template-columns:repeat(auto-fit,minmax(300px,1fr));gap:0 2.5rem}
table{border-collapse:collapse;width:100%;font-variant-numeric:tabular-nums}
th,td{padding:.2rem .6rem;text-align:right;border-bottom:1px solid #e4e7eb}
th:first-child,td:first-child{text-align:left}td:last-child{width:35%}
i{display:block;height:.8em}td:first-child i{display:inline-block;width:.8em;margin-right:.5em}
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
        fill, share = f"background:{colour(at)}", max(gains[at], 0) / max(gains.max(), 1e-9)
        key, bar = tag("i", style=fill), tag("i", style=f"{fill};width:{share:.1%}")
        rows.append(
            (tag("span", key, name), sizes[at], f"{seconds[at]:.0f}", f"{gains[at]:.2f}", bar)
        )
    return table(("Cluster", "Segments", "Seconds", "Gain", ""), rows)


def tracking_figures(evidence: Evidence, result: Tracking) -> dict[str, object]:
    return {
        "Segments": len(evidence),
        "Speech": f"{sum(own.end - own.start for own in evidence.segments) / 60:.1f} min",
        "Clusters": len(result.transforms),
        "Figure of merit": f"{result.fom:,.0f}",
        "Share of its range": f"{evidence.merit.share(result.fom):.1%}",
        "Held-out gain": f"{result.gains.sum() / evidence.main.frames.sum():.2f} a frame",
    }


def tracking_sections(evidence: Evidence, result: Tracking) -> list[Markup]:
    merit, labels, frames = evidence.merit, result.labels, evidence.main.frames
    names, turns = evidence.main.names, result.labelled(evidence.segments)
    note = "Each colour is a cluster. Point at a segment for its name."
    sections = [section("Timeline", note, charts.timeline(turns, names, labels))]
    if result.tree is not None:
        note = "Later merges are higher. Colours are the final clusters."
        sections.append(section("Dendrogram", note, charts.dendrogram(result.tree, names, labels)))
    distances = charts.distance_map(supervectors(evidence.by_kind["CMLLR"]), labels)
    progress = charts.merit_by_iteration(result.history, merit.lower, merit.upper)
    return [
        *sections,
        tag(
            "div",
            section("Distance map", "The angle between segments' transforms.", distances),
            section("Figure of merit", "After each iteration, between its bounds.", progress),
            class_="pair",
        ),
        section(
            "Gain by cluster",
            "Log likelihood a frame that each half of the speech gains from the other half's transform.",
            _cluster_table(result, frames.tolist(), turns),
        ),
    ]


def tracking_report(title: str, evidence: Evidence, result: Tracking) -> str:
    return page(title, tracking_figures(evidence, result), tracking_sections(evidence, result))
