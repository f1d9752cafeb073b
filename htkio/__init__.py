"""HTK's files as plain typed records. Needs only NumPy."""

from htkio.config import Config, read_config, write_config
from htkio.corpus.corpus import Corpus, read_corpus
from htkio.corpus.rttm import read_rttm
from htkio.corpus.scripts import ScriptEntry, read_script, write_script
from htkio.corpus.segments import Segment
from htkio.errors import HTKError, HTKWarning
from htkio.features.kinds import Kind
from htkio.features.loader import FeatureLoader
from htkio.features.parameters import Parameters, read_parameters, write_parameters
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

__all__ = [
    "AdaptationTransform",
    "BaseClasses",
    "Config",
    "Corpus",
    "Dictionary",
    "FeatureLoader",
    "HTKError",
    "HTKWarning",
    "InputTransform",
    "Kind",
    "Label",
    "LabelStore",
    "LinearTransform",
    "MacroFinder",
    "ModelSet",
    "Parameters",
    "Pronunciation",
    "RegressionTree",
    "ScriptEntry",
    "Segment",
    "TransformSet",
    "apply_mask",
    "read_config",
    "read_corpus",
    "read_hmm_list",
    "read_labels",
    "read_mlf",
    "read_models",
    "read_parameters",
    "read_records",
    "read_rttm",
    "read_script",
    "write_config",
    "write_dictionary",
    "write_hmm_list",
    "write_labels",
    "write_mlf",
    "write_models",
    "write_parameters",
    "write_record",
    "write_script",
]
