"""HTK's files as plain typed records. Needs only NumPy."""

# ruff: noqa: F401
from typing import TYPE_CHECKING

from htkio.lazy import lazy_names

if TYPE_CHECKING:
    from htkio.config import Config, read_config, write_config
    from htkio.corpus.corpus import Corpus
    from htkio.corpus.lists import read_corpus
    from htkio.corpus.rttm import read_rttm
    from htkio.corpus.scripts import ScriptEntry, read_script, write_script
    from htkio.corpus.segments import Segment
    from htkio.errors import HTKError, HTKWarning
    from htkio.features.kinds import Kind
    from htkio.features.loader import FeatureLoader
    from htkio.features.parameters import Parameters, read_parameters, write_parameters
    from htkio.language.arpa import LanguageModel, read_arpa
    from htkio.language.networks import WordNetwork, read_network
    from htkio.masks import apply_mask
    from htkio.models.hmm_lists import read_hmm_list, write_hmm_list
    from htkio.models.mmf import MacroFinder, read_models, read_records, write_models, write_record
    from htkio.models.sets import ModelSet
    from htkio.models.transforms import (
        AdaptationTransform,
        BaseClasses,
        InputTransform,
        LinearTransform,
        RegressionTree,
        TransformSet,
    )
    from htkio.transcripts.dictionaries import Dictionary, Pronunciation, write_dictionary
    from htkio.transcripts.labels import (
        Label,
        LabelStore,
        read_labels,
        read_mlf,
        write_labels,
        write_mlf,
    )

_HOMES = {
    "config": "Config read_config write_config",
    "corpus.corpus": "Corpus",
    "corpus.lists": "read_corpus",
    "corpus.rttm": "read_rttm",
    "corpus.scripts": "ScriptEntry read_script write_script",
    "corpus.segments": "Segment",
    "errors": "HTKError HTKWarning",
    "features.kinds": "Kind",
    "features.loader": "FeatureLoader",
    "features.parameters": "Parameters read_parameters write_parameters",
    "language.arpa": "LanguageModel read_arpa",
    "language.networks": "WordNetwork read_network",
    "masks": "apply_mask",
    "models.hmm_lists": "read_hmm_list write_hmm_list",
    "models.mmf": "MacroFinder read_models read_records write_models write_record",
    "models.sets": "ModelSet",
    "models.transforms": "AdaptationTransform BaseClasses InputTransform LinearTransform "
    "RegressionTree TransformSet",
    "transcripts.dictionaries": "Dictionary Pronunciation write_dictionary",
    "transcripts.labels": "Label LabelStore read_labels read_mlf write_labels write_mlf",
}
__all__, __getattr__ = lazy_names(__name__, _HOMES)
