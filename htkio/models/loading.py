"""Loading a model set as an HTK tool does under a configuration."""

from collections.abc import Mapping, Sequence

from htkio.config import Config
from htkio.errors import HTKError, some_of
from htkio.features.loader import configured_transform
from htkio.models.mmf import MacroFinder, read_models


def load_model_set(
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
