"""A corpus adapted into transform files, as `HERest -u a` writes them."""

import os
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from gmm import utterances_of
from htkio import Config, Corpus, HTKError
from htkio.errors import warn
from htkio.models.mmf import format_records
from htkio.models.saving import Saving
from htkio.outputs import write_like_htk
from mllr.aligning import PassOptions, transform_file_name
from mllr.applying import Adapter, as_model_set
from mllr.settings import TransformSettings
from mllr.speakers import SpeakerTransform, stream_transforms


class TransformFiles(NamedTuple):
    """Where new transforms go."""

    folder: str = ""
    extension: str | None = None
    together: str = "TMF"
    """The one file for them all, if KEEPXFORMDISTINCT is F."""
    binary_models: bool = False
    """For those of SAVESPKRMODELS."""


def _file_names(corpus: Corpus, extension: str | None) -> dict[str, str]:
    examples = {segment.speaker: segment.entry.logical for segment in corpus.segments}
    names = {
        speaker: transform_file_name(speaker, extension, file) for speaker, file in examples.items()
    }
    owners: dict[str, str] = {}
    for speaker, name in names.items():
        if owners.setdefault(name, speaker) != speaker:
            raise HTKError(
                999, f"the speakers {owners[name]} and {speaker} would share the file {name}"
            )
    return names


def write_transforms(
    adapter: Adapter,
    corpus: Corpus,
    settings: TransformSettings,
    files: TransformFiles,
    options: PassOptions = PassOptions(),
    config: Config | None = None,
    on_transform: Callable[[SpeakerTransform], None] = lambda found: None,
) -> None:
    """Write a transform for each speaker of the corpus, all together or none."""
    config, names = config or Config(), _file_names(corpus, files.extension)
    variables, binary = (
        config.module("HADAPT"),
        config.module("HMODEL", "HADAPT").flag("SAVEBINARY"),
    )
    saves_models = variables.flag("SAVESPKRMODELS")
    if saves_models and settings.layout.has_jacobian:
        warn("SAVESPKRMODELS saves no models, since they cannot hold a transform of the features")
        saves_models = False
    parents_folder = options.parents and options.parents.source
    sizes = Counter(segment.speaker for segment in corpus.segments)
    utterances = utterances_of(corpus, adapter.model.source.logical)

    def outputs() -> Iterator[tuple[str, bytes]]:
        together = []
        for found in stream_transforms(adapter, utterances, sizes, settings, options):
            on_transform(found)
            name, record = names[found.speaker], found.record
            if name in (record.parent, getattr(record.parent, "parent", None)):
                raise HTKError(
                    999, f"{name} would be its own parent: give -K another extension than -E"
                )
            content = format_records({name: record}, binary, config.write_order)
            if variables.flag("KEEPXFORMDISTINCT", True):
                yield os.path.join(files.folder, name), content
            else:
                together.append(content)
            if saves_models:
                adapted = adapter.adapt(
                    record, parents_folder if isinstance(parents_folder, str) else None
                )
                saving = Saving.from_config(config, files.folder, files.binary_models)
                yield from saving.files(as_model_set(adapted), name)
        if together:
            yield os.path.join(files.folder, files.together), b"".join(together)

    write_like_htk(outputs(), config)
