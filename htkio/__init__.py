"""HTK's files as plain typed records. Needs only NumPy."""

from htkio.config import Config, read_config, write_config
from htkio.dictionaries import Dictionary, Pronunciation, write_dictionary
from htkio.errors import HTKError, HTKWarning
from htkio.features import FeatureLoader
from htkio.kinds import Kind
from htkio.labels import Label, LabelStore, read_labels, read_mlf, write_labels, write_mlf
from htkio.lists import ScriptEntry, read_hmm_list, read_script, write_hmm_list, write_script
from htkio.masks import apply_mask
from htkio.mmf import MacroFinder, read_models, read_records, write_models, write_record
from htkio.models import ModelSet
from htkio.parameters import Parameters, read_parameters, write_parameters
from htkio.transforms import (
    AdaptationTransform,
    BaseClasses,
    InputTransform,
    LinearTransform,
    RegressionTree,
    TransformSet,
)

__all__ = [
    "AdaptationTransform",
    "BaseClasses",
    "Config",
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
    "TransformSet",
    "apply_mask",
    "read_config",
    "read_hmm_list",
    "read_labels",
    "read_mlf",
    "read_models",
    "read_parameters",
    "read_records",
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
