"""A pass in which each utterance is aligned, and its statistics gathered, under its own transforms."""

import os
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

from gmm import AcousticModel, Backend, Pruning, Utterance, get_backend
from gmm.backends.interface import Outcome
from gmm.passes import Aligning, Pass, plan, reporting
from htkio import AdaptationTransform, Config, HTKError, ModelSet, apply_mask
from htkio.errors import warn
from htkio.files import rename
from mllr.applying import Adapter

USUAL_MASK = "*.%%%"


class Transforms(NamedTuple):
    """Where to find each speaker's transform."""

    source: str | Mapping[str, AdaptationTransform] | None = None
    """A folder to try before the adapter's own, or the records themselves by speaker."""
    extension: str | None = None
    mask: str | None = None
    """Finds the speaker in an utterance's name; by default that is its segment's."""

    def name_for(self, utterance: Utterance) -> str:
        speaker = apply_mask(self.mask, utterance.name) if self.mask else utterance.segment.speaker
        return (
            speaker
            if isinstance(self.source, Mapping)
            else transform_file_name(speaker, self.extension, utterance.name)
        )

    def locate(self, adapter: Adapter, name: str) -> Hashable:
        """Equal for two names of one transform, so that it is read and applied once."""
        if isinstance(self.source, Mapping):
            return id(self.source), name
        return adapter.finder.path(name, self.source) or name

    def apply(self, adapter: Adapter, name: str) -> AcousticModel:
        if not isinstance(self.source, Mapping):
            return adapter.adapt(name, self.source)
        if name not in self.source:
            raise HTKError(7010, f"there is no transform for the speaker {name}")
        return adapter.adapt(self.source[name])


def transform_file_name(speaker: str, extension: str | None, file: str) -> str:
    """The macro and file name of a speaker's transform. The speaker's `file` is for messages."""
    name = rename(os.path.basename(speaker), extension=extension)
    if not name.strip(".") or not speaker:
        raise HTKError(999, f"there is no speaker name for {file}; a mask needs % signs")
    return name


@dataclass(frozen=True)
class PassOptions:
    """How speech is aligned. Speaker-adaptive training has the same `inputs` and `parents`."""

    pruning: Pruning = Pruning()
    inputs: Transforms | None = None
    """Those under which posteriors are found."""
    parents: Transforms | None = None
    """Those in whose space statistics are gathered."""
    guide: Adapter | None = None
    """For two-model training: the models that find the states' occupancy."""
    guide_extension: str | None = None
    """Of the guide's own input transforms."""
    backend: Backend | None = None
    on_outcome: Callable[[Outcome], None] = lambda outcome: None
    on_input: Callable[[str], None] = lambda name: None


def load_guide(config: Config, search: Sequence[str] = ()) -> Adapter | None:
    """The alignment models that the ALIGN variables name, if any."""
    settings = config.module("HEREST")
    names = "MODELMMF", "HMMLIST", "MODELDIR", "MODELEXT", "XFORMDIR"
    mmf, hmm_list, folder, extension, transforms = (settings.text(f"ALIGN{name}") for name in names)
    if not (mmf or hmm_list or folder):
        return None
    if not hmm_list:
        raise HTKError(2319, "two-model re-estimation needs ALIGNHMMLIST")
    search = [transforms, *search] if transforms else search
    return Adapter.load(mmf or (), hmm_list, config, search, folder, extension or None)


def _require_same_features(*sets: ModelSet) -> None:
    first, second = (
        (
            own.options.kind,
            own.options.stream_widths,
            own.input_transform and own.input_transform.transform.matrix.tolist(),
        )
        for own in sets
    )
    if first != second:
        raise HTKError(
            2321, "the alignment models must be for the same features, streams and input transform"
        )


class SpeakerModels:
    """The last few speakers' adapted models."""

    def __init__(self, adapter: Adapter) -> None:
        self.adapter, self._kept = adapter, dict[Hashable, AcousticModel]()

    def under(self, transforms: Transforms | None, name: str | None) -> AcousticModel:
        key = transforms.locate(self.adapter, name) if transforms and name else None
        model = self._kept.pop(key, None)
        if model is None:
            model = (
                transforms.apply(self.adapter, name)
                if transforms and name
                else self.adapter.adapt()
            )
        self._kept = dict(list(self._kept.items())[-3:]) | {key: model}
        return model

    def aligning(self, transforms: Transforms | None) -> Aligning:
        """A function from an utterance to its speaker's model."""
        under = lru_cache(maxsize=1)(partial(self.under, transforms))
        return lambda utterance: under(transforms and transforms.name_for(utterance))


def run_pass(
    adapter: Adapter,
    utterances: Iterable[Utterance],
    options: PassOptions,
    prepare: Callable[[AcousticModel], Any],
    job: Pass,
    train_where_aligned: bool = False,
) -> Iterator[tuple[list[Outcome], Any]]:
    """`prepare` makes a work's context from the model under the speaker's parent transform.

    With `train_where_aligned` and no parents, that is the input transform if it is of the features.
    """
    backend, inputs, parents = options.backend or get_backend(), options.inputs, options.parents
    models, context = SpeakerModels(adapter), lru_cache(maxsize=2)(prepare)
    guide = options.guide and lru_cache(maxsize=1)(options.guide.adapt)
    if options.guide:
        _require_same_features(options.guide.model.source, adapter.model.source)
    is_implied = False

    def names(utterance: Utterance) -> tuple[str | None, str | None]:
        return inputs and inputs.name_for(utterance), parents and parents.name_for(utterance)

    def setting(pair: tuple[str | None, str | None]) -> tuple[Any, ...]:
        nonlocal is_implied
        own, parent = pair
        if own:
            options.on_input(own)
        model = models.under(inputs, own)
        guiding = guide and guide(own and rename(own, extension=options.guide_extension))
        is_of_features = model.views is not None and model.means is adapter.model.means
        if train_where_aligned and own and not parent and is_of_features:
            is_implied = True
            return model, context(model), guiding
        return model, context(models.under(parents, parent)), guiding

    work = plan(utterances, backend, setting, names)
    for outcomes, reduced in reporting(backend.run(job._replace(pruning=options.pruning), work)):
        for outcome in outcomes:
            options.on_outcome(outcome)
        yield outcomes, reduced
    if is_implied:
        warn(
            "the input transforms are of the features, so the models are trained on "
            "transformed features, as with -E"
        )
