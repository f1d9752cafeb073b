"""What to estimate, as HTK's HADAPT variables say it."""

from typing import NamedTuple

from htkio import Config, HTKError
from mllr.classes import Classes, ClassFinder
from mllr.layout import KINDS, Layout
from mllr.passes import default_layout
from mllr.solving import CONVERGED, Sweeps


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
        cls,
        config: Config,
        finder: ClassFinder,
        kinds: tuple[str, ...] = KINDS,
        like_herest: bool = True,
    ) -> "Recipe":
        """TRANSKIND must be one of `kinds`, and is the first by default.

        Unless `like_herest`, the defaults are those of the figure of merit: a block for each order
        of derivative, classes only if they are named, and a threshold only if there are several.
        """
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
        elif own("BASECLASS") in settings or (like_herest and finder.finder.has("b", "global")):
            classes = finder.base(settings.text(own("BASECLASS"), "global"))
        else:
            classes = Classes.single(finder.model)
        widths = finder.model.source.options.stream_widths
        usual = widths[:1] if like_herest else default_layout(finder.model).block_sizes
        blocks = settings.get(own("BLOCKSIZE"), usual, _block_sizes)
        threshold = 1000 * (like_herest or len(classes) > len(widths))
        return cls(
            Layout("MLLRCOV" if centred else kind, blocks, bias),
            classes,
            Sweeps(min(settings.integer("MAXXFORMITER", 10), CONVERGED.most)),
            max(settings.number(own("SPLITTHRESH"), threshold), 0),
            variances,
        )
