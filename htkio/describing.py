"""Saying what a file holds, for a person who does not know."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress

import numpy as np

from htkio.config import Config, read_config
from htkio.corpus.scripts import read_script
from htkio.errors import HTKError, some_of
from htkio.features.normalisation import read_side
from htkio.files import decode, read_bytes, read_text
from htkio.frontend.audio import Reader
from htkio.frontend.sounds import SECOND
from htkio.models.hmm_lists import read_hmm_list
from htkio.models.mmf import read_models
from htkio.models.sets import ModelSet
from htkio.transcripts.dictionaries import Dictionary
from htkio.transcripts.labels import Entry, Transcription, read_labels, split_mlf

Facts = dict[str, object]

_NEEDS_OTHER_FILES = 7032, 7035
_MACROS = re.compile(r"\s*(~[a-z]|<(BEGINHMM|ADAPTKIND|MMFIDMASK)>|JBINHMM)", re.IGNORECASE)
_OCCUPANCY = re.compile(r'\s*\d+ +"[^\n]*" +\d+( +\d+\.\d+)+\s*')


def _signal(path: str, config: Config) -> Facts:
    reader = Reader(config)
    if (extent := reader.extent(path)).is_audio:
        seconds = round(extent.count * extent.period / SECOND, 3)
        return {"holds": "audio", "rate": f"{SECOND / extent.period:.0f} Hz", "seconds": seconds}
    values, kind, period = reader.read(path)
    facts: Facts = {"holds": "features", "kind": kind, "coefficients": values.shape[1]}
    facts |= {"frames": len(values), "period": f"{period / 1e4:g} ms"}
    if len(values) > 1 and len(constant := np.flatnonzero(np.ptp(values, axis=0) == 0)):
        facts["constant coefficients"] = some_of([str(n + 1) for n in constant])
    return facts


def _macro_facts(models: ModelSet) -> Iterator[tuple[str, object]]:
    macros, options = models.macros, models.options
    if options.stream_widths:
        yield "features", f"{options.kind}, {' + '.join(map(str, options.stream_widths))} wide"
    if models.hmms:
        yield "HMMs", f"{len(models.hmms)}: {some_of(list(macros['h']), 5)}"
        yield "states", len(models.states)
        yield (
            "Gaussians",
            f"{len(models.gaussians.full)}, {'diagonal' if not models.gaussians.full.any() else 'full'}",
        )
        if tees := [
            n
            for n, m in macros["h"].items()
            if models.transitions[models.hmms[m.value].transitions][0, -1]
        ]:
            yield "tee models", some_of(tees)
    for name, (record, _) in list(macros["a"].items())[:10]:
        kind, linears = record.transform_set
        parent = f", after {record.parent}" if isinstance(record.parent, str) else ""
        yield (
            name,
            f"{len(linears)} {kind} transforms for {len(record.class_transforms)} classes{parent}",
        )
    yield from (
        (name, f"{len(m.value.item_lists)} base classes") for name, m in macros["b"].items()
    )
    yield from (
        (name, f"a tree of {len(m.value.leaf_classes)} leaves") for name, m in macros["r"].items()
    )
    yield (
        "macros",
        ", ".join(f"{len(named)} ~{letter}" for letter, named in macros.items() if named),
    )


def _label_facts(transcriptions: Sequence[Transcription]) -> Facts:
    labels = [label for transcription in transcriptions for label in transcription[0]]
    names = Counter(label.name for label in labels)
    return {
        "labels": len(labels),
        "names": f"{len(names)}: {some_of([name for name, _ in names.most_common()], 5)}",
        "levels": 1 + max((len(label.higher) for label in labels), default=0),
        "times": "yes" if any(label.start is not None for label in labels) else "no",
    }


def _plain_text(path: str) -> Facts:
    """Lists, dictionaries and labels have no header, so this goes by the shape of their lines."""
    lines = [line for line in read_text(path).split("\n") if line.strip()]
    rows = [line.split() for line in lines if not line.lstrip().startswith("#")]
    if not lines:
        return {"holds": "nothing"}
    if not rows or (re.match(r"[\w\s:]+=", " ".join(rows[0])) and not rows[0][-1].endswith("]")):
        settings = read_config(path).settings
        if not any(os.path.isfile(s.value) for s in settings[:1]):
            return {
                "holds": "a configuration",
                **{f"{s.module}:{s.name}".lstrip(":"): s.value for s in settings},
            }
    if all(map(_OCCUPANCY.fullmatch, lines)):
        return {"holds": "state occupancies", "models": len(lines)}
    if path.endswith((".lab", ".rec")) or all(row[0].isdecimal() and row[1:] for row in rows):
        return {"holds": "labels", **_label_facts([read_labels(path)])}
    if all(re.search(r"/|\.\w+", row[0]) for row in rows):
        entries = read_script(path)
        missing = [entry.path for entry in entries if not os.path.exists(entry.path)]
        return {
            "holds": "a script",
            "entries": len(entries),
            "not found from here": some_of(missing, 3) or "none",
        }
    with suppress(HTKError):
        models = read_hmm_list(path)
        if (
            set(models.values()) <= models.keys()
            and len(models) == len(lines)
            and "dict" not in os.path.basename(path)
        ):
            return {
                "holds": "an HMM list",
                "logical": len(models),
                "physical": len(set(models.values())),
            }
    entries_of = Dictionary(path)
    variants = [variant for own in entries_of.values() for variant in own]
    phones = {phone for variant in variants for phone in variant.phones}
    return {
        "holds": "a dictionary",
        "words": len(entries_of),
        "pronunciations": len(variants),
        "phones": len(phones),
    }


def describe(path: str, config: Config | None = None, earlier: Sequence[str] = ()) -> Facts:
    """Reads the whole file, so a fault in it is raised.

    Those of the `earlier` files that are in its folder may define macros that it uses.
    """
    config, data = config or Config(), read_bytes(path)
    head = decode(data[:4096]).removeprefix("\ufeff")
    if _MACROS.match(head):
        beside = [other for other in earlier if os.path.dirname(other) == os.path.dirname(path)]
        try:
            models = read_models(path, order=config.read_order)
        except HTKError as problem:
            if problem.code not in _NEEDS_OTHER_FILES or not beside:
                raise
            models = read_models([*beside, path], order=config.read_order)
        coding = "binary" if b"\0" in data else "text"
        return {"holds": f"{coding} macros", **dict(_macro_facts(models))}
    if head.lstrip().startswith("#!MLF!#"):
        entries = [entry.parse() for _, entry in split_mlf(path) if isinstance(entry, Entry)]
        return {
            "holds": "a master label file",
            "transcriptions": len(entries),
            **_label_facts(entries),
        }
    if head.lstrip().upper().startswith("<CEPSNORM>"):
        kind, frames, *vectors = read_side(path)
        held = [
            name for name, v in zip(("mean", "variance"), vectors, strict=True) if v is not None
        ]
        return {
            "holds": f"a side's {' and '.join(held)}",
            "kind": kind,
            "frames": frames or "not given",
        }
    if head.lstrip().upper().startswith("<VARSCALE>"):
        return {"holds": "the target variances for VARSCALEFN"}
    if re.match(rb'"[^\n]+"\n\0', data):
        order = config.read_order
        return {
            "holds": "HERest's accumulators",
            "frames": int(np.frombuffer(data[-4:], f"{order}i4")[0]),
        }
    if b"\0" in data and not data.startswith((b"\xff\xfe", b"\xfe\xff")):
        return _signal(path, config)
    return _plain_text(path)


def describe_all(paths: Iterable[str], config: Config) -> Iterator[tuple[str, Facts | HTKError]]:
    """Each file's facts or fault. A file of shared macros serves those that follow it."""
    macro_files: list[str] = []
    for path in paths:
        try:
            facts = describe(path, config, macro_files)
        except HTKError as problem:
            yield path, problem
        else:
            macro_files += [path] * ("macros" in facts and "HMMs" not in facts)
            yield path, facts
