"""An n-gram task from its files. What is compiled from them is kept for the next run."""

import hashlib
import io
import json
import os
import sys
import zipfile
import zlib
from collections import ChainMap, Counter
from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any, get_origin, get_type_hints

import numpy as np

from gmm.decoding.graphs import tee_scores
from gmm.decoding.tasks import Task, ngram_task
from gmm.model import AcousticModel
from gmm.runtime import folder
from gmm.runtime.cache import source_checksum
from gmm.viterbi.networks import Expansion, Lexicon
from gmm.viterbi.passes import SILENCES
from htkio import Config, Dictionary, Pronunciation, read_arpa
from htkio.errors import warn
from htkio.files import StrPath, encode, read_bytes
from htkio.language.arpa import SENTENCE_END, SENTENCE_START

_SAMPLE = 200
_SOURCES = "gmm/decoding", "gmm/viterbi", "htkio/language", "htkio/transcripts"


def dictation_lexicon(
    dictionary: Mapping[str, list[Pronunciation]],
    model: AcousticModel,
    config: Config | None = None,
) -> Lexicon:
    """A lexicon for `ngram_task`, with contexts across words if the models need them.

    `<s>` and `</s>` are silence, unless the dictionary has them. Any word may end in `sp` or in
    silence, unless most of the dictionary's words already can, or ADDSILPHONES says otherwise.
    """
    logical = model.source.logical
    silence = tuple(name for name in SILENCES if name in logical)[:1]
    marks = {
        mark: [
            own._replace(output="") for own in dictionary.get(mark, [Pronunciation(silence, "")])
        ]
        for mark in (SENTENCE_START, SENTENCE_END)
    }
    sample = list(dictionary)[:: len(dictionary) // _SAMPLE + 1]  # entries are parsed on demand
    uses = Counter(
        last for word in sample for last in {p.phones[1:][-1:] for p in dictionary[word]}
    )
    endings = {last for last, count in uses.items() if 2 * count > len(sample)}
    pauses = [*["sp"] * ("sp" in logical), *silence]
    if logical.get("sp") not in tee_scores(model.topology) and ("sp",) not in endings:
        pauses.append("+")  # no pause at all
    usual = "" if silence and silence in endings else " ".join(pauses)
    expansion = Expansion.from_config(config or Config(), allowxwrdexp=True, addsilphones=usual)
    return Lexicon(ChainMap(marks, dictionary), logical, expansion)  # type: ignore[arg-type]


def _flatten(record: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for name, value in record._asdict().items():
        if hasattr(value, "_fields"):
            yield from _flatten(value, f"{prefix}{name}.")
        elif isinstance(value, np.ndarray):
            yield prefix + name, value
        else:
            yield f"{prefix}{name}.json", np.frombuffer(json.dumps(value).encode(), np.uint8)


def _rebuild(kind: Any, arrays: Mapping[str, Any], prefix: str = "") -> Any:
    values = []
    for name, hint in get_type_hints(kind).items():
        if get_origin(hint) is None and hasattr(hint, "_fields"):
            values.append(_rebuild(hint, arrays, f"{prefix}{name}."))
        elif prefix + name in arrays:
            values.append(arrays[prefix + name])
        else:
            values.append(json.loads(arrays[f"{prefix}{name}.json"].tobytes()))
    return kind(*values)


def _cache_name(files: list[str], lexicon: Lexicon, model: AcousticModel) -> str:
    """The first number is of the files' names, so that a new version replaces the old."""
    digest = hashlib.sha256(b"".join(map(source_checksum, _SOURCES)))
    for part in (
        *(read_bytes(path) for path in files),
        encode(repr((files, lexicon.expansion, "\n".join(lexicon.logical)))),
        np.fromiter(lexicon.logical.values(), np.int32).tobytes(),
        *(table.tobytes() for table in model.topology),
    ):
        digest.update(len(part).to_bytes(8))
        digest.update(part)
    owner = zlib.crc32(encode(repr(list(map(os.path.abspath, [*files, *model.source.files])))))
    return f"gmm.decoding.task-{owner:08x}-{digest.hexdigest()[:32]}.npz"


def _cached(name: str) -> Task | None:
    """The archive has checksums, and only this user can have written it."""
    if (descriptor := folder.open_private(name)) is not None:
        damage = OSError, ValueError, KeyError, EOFError, zipfile.BadZipFile
        with suppress(*damage), open(descriptor, "rb") as file, np.load(file) as arrays:
            task: Task = _rebuild(Task, arrays)
            return task
    return None


def load_task(
    dictionary: StrPath, language_model: StrPath, model: AcousticModel, config: Config | None = None
) -> tuple[Task, Lexicon]:
    """The task of a dictionary and an ARPA file, and the lexicon that aligns its words."""
    lexicon = dictation_lexicon(Dictionary(dictionary), model, config)
    files = [os.fspath(dictionary), os.fspath(language_model)]
    name = _cache_name(files, lexicon, model) if all(map(os.path.isfile, files)) else None
    if (task := _cached(name) if name else None) is None:
        language = read_arpa(language_model)
        print(f"htkadapt: compiling {language_model} (first run only)", file=sys.stderr)
        task = ngram_task(language, lexicon, model)
        if name:
            np.savez(archive := io.BytesIO(), **dict(_flatten(task)))
            with folder.locked():
                folder.keep({name: archive.getvalue()}, "the compiled language model")
    if task.remark:
        warn(task.remark)
    return task, lexicon
