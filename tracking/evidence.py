"""All that tracking needs to know of some segments, gathered in one alignment."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm import AcousticModel, Backend, Pruning, Utterance, get_backend
from gmm.passes import Aligning, plan_under
from gmm.utterances import load_features
from mllr import Classes, Layout, Segments, default_layout
from mllr.collecting import Collector
from mllr.passes import gather
from tracking.merit import Merit


class Moments(NamedTuple):
    frames: NDArray[np.int64]
    """[segment]"""
    means: NDArray[np.floating]
    """[segment, coefficient]"""
    covariances: NDArray[np.floating]
    """[segment, coefficient, coefficient], divided by the number of frames"""

    @classmethod
    def of(cls, features: Iterable[NDArray[np.floating]]) -> "Moments":
        """From each segment's [frame, coefficient] features."""
        rows = []
        for values in features:
            mean = values.sum(axis=0, dtype=np.float64) / max(len(values), 1)
            centred = values - mean
            rows.append((len(values), mean, centred.T @ centred / max(len(values), 1)))
        return cls(*map(np.array, zip(*rows, strict=True)))


@dataclass(frozen=True, eq=False)
class Evidence:
    segments: Segments
    """The statistics that the figure of merit is made of, with their second halves."""
    by_kind: dict[str, Segments]
    """Global CMLLR and MLLRMEAN statistics, from which segments' representations are made."""
    voices: Segments
    """MLLRMEAN statistics of loud speech, which noise and channels change least."""
    moments: Moments
    order_sizes: tuple[int, ...]
    """The widths of the statics and of each derivative."""

    def __len__(self) -> int:
        return len(self.segments)

    @cached_property
    def merit(self) -> Merit:
        return Merit(self.segments)


def _loudness_classes(model: AcousticModel, single: Classes) -> Classes:
    """Class 0 is the louder half of the Gaussians, if the features say which those are."""
    options = model.source.options
    kind = options.kind
    if (
        kind is None
        or not kind.energies
        or kind.has("N")
        or len(single) > 1
        or options.input_transform
    ):
        return single
    energy = model.means[:, kind.order_sizes(model.width)[0] - 1]
    return Classes((energy < np.median(energy)).astype(np.int32), np.zeros(2, np.int32))


def observe(
    model: AcousticModel,
    utterances: Sequence[Utterance],
    layout: Layout | None = None,
    classes: Classes | None = None,
    *,
    min_frames: float = 0.0,
    aligning: Aligning | None = None,
    backend: Backend | None = None,
    pruning: Pruning = Pruning(),
    on_progress: Callable[[int], None] = lambda segments: None,
) -> Evidence:
    """`layout`, `classes` and `min_frames` shape the transforms that the figure of merit is for."""
    backend, single = backend or get_backend(), Classes.single(model)
    usual = {kind: (default_layout(model, kind), single) for kind in ("CMLLR", "MLLRMEAN")}
    main = layout or default_layout(model), classes or single
    loud = usual["MLLRMEAN"][0], _loudness_classes(model, single)
    wanted = list(dict.fromkeys([main, *usual.values(), loud]))
    collectors = [Collector(model, *request) for request in wanted]
    work = plan_under(aligning or (lambda _: model), utterances, backend)
    found = dict(
        zip(
            wanted,
            gather(work, collectors, backend, pruning, on_progress, halves=True),
            strict=True,
        )
    )

    voices, kept = found[loud], list(range(len(single)))
    voices = replace(
        voices,
        statistics=voices.statistics[:, kept],
        prior=voices.prior[kept],
        classes=single,
        second_halves=None,
    )
    moments = Moments.of(load_features(model, utterance) for utterance in utterances)
    sizes = default_layout(model).block_sizes * len(single)
    return Evidence(
        replace(found[main], min_frames=min_frames),
        {kind: found[key] for kind, key in usual.items()},
        voices,
        moments,
        sizes,
    )
