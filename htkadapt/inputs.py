"""What HTK's tools and our own commands load in the same way."""

import os
from collections.abc import Sequence

from htkadapt.variables import check_variables
from htkio import Config, LabelStore, read_config


def load_config(paths: Sequence[str]) -> Config:
    """The file that HCONFIG names, if any, and then these."""
    config = read_config(*filter(None, [os.environ.get("HCONFIG")]), *paths)
    check_variables(config)
    return config


def load_labels(
    config: Config, mlfs: Sequence[str], folder: str | None = None, extension: str = "lab"
) -> LabelStore:
    settings = config.module("HEREST", "HLABEL")
    return LabelStore(
        mlfs,
        folder,
        extension,
        mask=settings.text("LABFILEMASK"),
        level=settings.integer("TRANSLEV", 0),
        alternative=settings.integer("TRANSALT", 0),
        strip_contexts=settings.flag("STRIPTRIPHONES"),
    )
