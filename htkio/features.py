"""Loading features as an HTK tool sees them under a given configuration."""

from htkio.config import Config
from htkio.conversion import Derivatives, convert
from htkio.errors import HTKError
from htkio.kinds import STORAGE, Kind
from htkio.lists import ScriptEntry
from htkio.parameters import Parameters, read_parameters


class FeatureLoader:
    """Reads parameter files and converts them to TARGETKIND. Safe to share between threads."""

    def __init__(self, config: Config | None = None) -> None:
        config = (config or Config()).module("HPARM")
        self.target = config.get("TARGETKIND", Kind("ANON"), Kind.parse)
        self.derivatives = Derivatives.from_config(config)
        self.order = config.read_order

    def load(self, entry: ScriptEntry | str) -> Parameters:
        if isinstance(entry, str):
            entry = ScriptEntry.parse(entry)
        values, source, period = read_parameters(entry.path, entry.frames, self.order)
        target = self.target
        if target.base == "ANON":
            target = Kind(source.base, target.qualifiers or source.qualifiers)
        try:
            values = convert(values, source, target, self.derivatives)
        except ValueError as problem:
            raise HTKError(
                6322, f"{entry.path} holds {source}, which cannot give {target}: {problem}"
            ) from None
        return Parameters(values, target.without(STORAGE), period)
