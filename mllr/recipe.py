"""What to estimate, as HTK's HADAPT variables say it."""

from typing import NamedTuple

from htkio import Config, HTKError
from mllr.classes import Classes, ClassFinder
from mllr.layout import KINDS, Layout
from mllr.solving import Sweeps


def _block_sizes(text: str) -> tuple[int, ...]:
    words = text.split()
    if len(words) < 3 or words[0].upper() != "INTVEC" or not all(map(str.isdecimal, words[1:])):
        raise ValueError(f'expected the form "IntVec 3 13 13 13", found {text}')
    count, *sizes = map(int, words[1:])
    if count != len(sizes) or not all(sizes):
        raise ValueError(f"{text} does not give {count} positive sizes")
    return tuple(sizes)


class Recipe(NamedTuple):
    layout: Layout
    classes: Classes
    sweeps: Sweeps
    min_frames: float
    scale_variances: bool = False

    @classmethod
    def from_config(
        cls, config: Config, finder: ClassFinder, kinds: tuple[str, ...] = KINDS
    ) -> "Recipe":
        """TRANSKIND must be one of `kinds`, and is the first by default."""
        settings = config.module("HADAPT")
        kind = settings.choice("TRANSKIND", *kinds)
        centred = kind in ("MLLRCOV", "SEMIT")
        if (bias := settings.flag("USEBIAS", not centred)) and centred:
            raise HTKError(999, f"{kind} transforms have no bias, so USEBIAS must be F")
        if (variances := settings.flag("MLLRDIAGCOV")) and kind != "MLLRMEAN":
            raise HTKError(999, "MLLRDIAGCOV goes only with TRANSKIND = MLLRMEAN")

        def own(name: str) -> str:
            return name if name in settings else kind + name

        if settings.choice(own("ADAPTKIND"), "BASE", "TREE") == "TREE":
            if own("REGTREE") not in settings:
                raise HTKError(999, "ADAPTKIND = TREE needs a REGTREE")
            classes = finder.tree(settings.text(own("REGTREE")))
        elif own("BASECLASS") in settings or finder.finder.has("b", "global"):
            classes = finder.base(settings.text(own("BASECLASS"), "global"))
        else:
            classes = Classes.single(finder.model)
        blocks = settings.get(
            own("BLOCKSIZE"), finder.model.source.options.stream_widths[:1], _block_sizes
        )
        return cls(
            Layout("MLLRCOV" if centred else kind, blocks, bias),
            classes,
            Sweeps(settings.integer("MAXXFORMITER", 10)),
            max(settings.number(own("SPLITTHRESH"), 1000), 0),
            variances,
        )
