"""What HTK's tools and our own commands load in the same way."""

import os
from collections.abc import Mapping, Sequence
from contextlib import suppress

from htkadapt.variables import check_variables
from htkio import (
    Config,
    FeatureLoader,
    HTKError,
    LabelStore,
    MacroFinder,
    ScriptEntry,
    apply_mask,
    read_config,
    read_models,
)
from htkio.audio import Reader
from htkio.errors import some_of
from htkio.features import configured_transform
from htkio.files import rename

_SAMPLE, _USUAL_PERIOD = 32, 100_000


def load_config(paths: Sequence[str], tool: str = "") -> Config:
    """The file that HCONFIG names, if any, and then these."""
    config = read_config(*filter(None, [os.environ.get("HCONFIG")]), *paths)
    check_variables(config, tool)
    return config


def feature_loader(config: Config, module: str = "HPARM") -> FeatureLoader:
    from gmm.coding import CompiledCoder

    return FeatureLoader(config, module, CompiledCoder)


def load_labels(
    config: Config, mlfs: Sequence[str], folder: str | None = None, extension: str | None = None
) -> LabelStore:
    """With no extension given, a recogniser's `.rec` entries serve where there is no `.lab`."""
    settings = config.module("HEREST", "HLABEL")
    return LabelStore(
        mlfs,
        folder,
        extension or "lab",
        fallback=None if extension else "rec",
        mask=settings.text("LABFILEMASK"),
        level=settings.integer("TRANSLEV", 0),
        alternative=settings.integer("TRANSALT", 0),
        strip_contexts=settings.flag("STRIPTRIPHONES"),
    )


def load_models(
    config: Config,
    mmfs: Sequence[str],
    hmm_list: str | Mapping[str, str] | None,
    search: Sequence[str] = (),
    own_folder: str = "",
    extension: str | None = None,
) -> MacroFinder:
    """The models, holding their input transform, with a finder that looks in the `search` folders."""
    models = read_models(
        mmfs, hmm_list, folder=own_folder, extension=extension, order=config.read_order
    )
    if not config.module("HMODEL").flag("ALLOWOTHERHMMS", True):
        listed = set(models.logical.values())
        if others := [name for hmm, name in models.names("h").items() if hmm not in listed]:
            raise HTKError(7030, f"ALLOWOTHERHMMS is F, but the HMM list lacks {some_of(others)}")
    finder, named = MacroFinder(models, search, config.read_order), models.options.input_transform
    if named is None:
        models.options.input_transform = configured_transform(config)
    elif isinstance(named, str) and named not in models.macros["j"]:
        models.options.input_transform = finder.find("j", named)
    return finder


def transform_name(mask: str, file: str, extension: str | None) -> str:
    """The macro and file name of the transform for this file's speaker."""
    speaker = apply_mask(mask, file)
    name = rename(os.path.basename(speaker), extension=extension)
    if not name.strip("."):
        raise HTKError(999, f"the mask {mask} gives no speaker name for {file}; it needs % signs")
    return name


def estimate_frames(files: Sequence[str], config: Config) -> float:
    """From a few of a script's entries. One that cannot be read is reported when its turn comes."""
    sample, reader, frames = files[:: len(files) // _SAMPLE + 1], Reader(config), 0.0
    for entry in map(ScriptEntry.parse, sample):
        with suppress(HTKError):
            count, period, *_ = reader.extent(entry.path)
            first, last = entry.frames or (1, count)
            frames += (last - first + 1) * period / _USUAL_PERIOD
    return frames * len(files) / len(sample)
