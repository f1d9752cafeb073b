"""What to estimate, from options and from HTK's HADAPT variables."""

from typing import NamedTuple

from gmm import AcousticModel
from htkio import Config, HTKError
from htkio.reprs import brief
from mllr.applying import Adapter
from mllr.classes import Classes
from mllr.layout import Layout
from mllr.priors import PRIOR_FRAMES
from mllr.sweeps import CONVERGED, LIKE_HEREST, Sweeps


def _block_sizes(text: str) -> tuple[int, ...]:
    words = text.split()
    if len(words) < 3 or words[0].upper() != "INTVEC" or not all(map(str.isdecimal, words[1:])):
        raise ValueError(f'expected the form "IntVec 3 13 13 13", found {text}')
    count, *sizes = map(int, words[1:])
    if count != len(sizes) or not all(sizes):
        raise ValueError(f"{text} does not give {count} positive sizes")
    return tuple(sizes)


def default_layout(model: AcousticModel, kind: str = "CMLLR") -> Layout:
    """For this kind of transform: a block for each order of derivative, or for each of several streams."""
    options = model.source.options
    if model.source.streams > 1 or options.kind is None or options.input_transform is not None:
        return Layout(kind, options.stream_widths[:1])
    try:
        return Layout(kind, tuple(filter(None, options.kind.order_sizes(model.width))))
    except ValueError as problem:
        raise HTKError(7032, f"the models' kind does not fit their size: {problem}") from None


@brief
class TransformSettings(NamedTuple):
    """`TransformOptions` resolved against a model."""

    layout: Layout
    classes: Classes
    sweeps: Sweeps = CONVERGED
    min_frames: float = 0.0
    prior_frames: float = 0.0
    scale_variances: bool = False


class TransformOptions(NamedTuple):
    """What to estimate. Whatever is None comes from the HADAPT variables, or else is the default."""

    kind: str | None = None
    """CMLLR (the default), MLLRMEAN or MLLRCOV"""
    blocks: str | tuple[int, ...] | None = None
    """Sizes; or full, diagonal, or by default orders (of derivative)"""
    base_classes: str | None = None
    tree: str | None = None
    threshold: float | None = None
    """The frames that a transform needs: by default 1000 with several classes, or else 0"""
    prior_frames: float = PRIOR_FRAMES

    def resolve(
        self,
        adapter: Adapter,
        config: Config | None = None,
        kinds: tuple[str, ...] = ("CMLLR", "MLLRMEAN", "MLLRCOV"),
        like_herest: bool = False,
    ) -> TransformSettings:
        """TRANSKIND must be one of `kinds`, and is the first by default.

        HERest's defaults are one block, the classes `global`, a threshold of 1000 and ten sweeps.
        """
        settings, model, finder = (
            (config or Config()).module("HADAPT"),
            adapter.model,
            adapter.classes,
        )
        kind = self.kind or settings.choice("TRANSKIND", *kinds)
        centred = kind in ("MLLRCOV", "SEMIT")
        if (bias := settings.flag("USEBIAS", not centred)) and centred:
            raise HTKError(999, f"{kind} transforms have no bias, so USEBIAS must be F")
        if (variances := settings.flag("MLLRDIAGCOV")) and kind != "MLLRMEAN":
            raise HTKError(999, "MLLRDIAGCOV goes only with TRANSKIND = MLLRMEAN")

        def own(name: str) -> str:
            return name if name in settings else kind + name

        if self.tree and self.base_classes:
            raise HTKError(5020, "give either base classes or a tree, which names its own")
        if self.base_classes:
            classes = finder.base(self.base_classes)
        elif self.tree or settings.choice(own("ADAPTKIND"), "BASE", "TREE") == "TREE":
            if not (tree := self.tree or settings.text(own("REGTREE"))):
                raise HTKError(999, "ADAPTKIND = TREE needs a REGTREE")
            classes = finder.tree(tree)
        elif own("BASECLASS") in settings or (like_herest and adapter.finder.has("b", "global")):
            classes = finder.base(settings.text(own("BASECLASS"), "global"))
        else:
            classes = Classes.single(model)

        widths = model.source.options.stream_widths
        blocks = self.blocks or settings.get(
            own("BLOCKSIZE"), "full" if like_herest else "orders", _block_sizes
        )
        if blocks == "orders":
            blocks = default_layout(model).block_sizes
        elif isinstance(blocks, str):
            if blocks not in ("full", "diagonal"):
                raise HTKError(
                    5020, f"the blocks are sizes, orders, full or diagonal, not {blocks}"
                )
            blocks = widths[:1] if blocks == "full" else (1,) * widths[0]
        threshold = self.threshold
        if threshold is None:
            usual = 1000 * (like_herest or len(classes) > len(widths))
            threshold = max(settings.number(own("SPLITTHRESH"), usual), 0)
        sweeps = Sweeps(min(settings.integer("MAXXFORMITER", LIKE_HEREST.most), CONVERGED.most))
        return TransformSettings(
            Layout("MLLRCOV" if centred else kind, blocks, bias),
            classes,
            sweeps if like_herest else CONVERGED,
            threshold,
            0.0 if like_herest else self.prior_frames,
            variances,
        )
