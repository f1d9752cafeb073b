"""All that tracking needs to know of some segments, gathered in one alignment."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gmm import AcousticModel, Backend, Batch, Pruning, Utterance, get_backend
from gmm.arrays import Array, is_tensor, namespace, to_numpy
from gmm.passes import Aligning, plan_under
from mllr import Classes, Layout, Segments, Statistics, default_layout
from mllr.collecting import Collector
from mllr.passes import gather
from mllr.priors import identity_prior
from tracking.merit import Merit

_MOST_COARSE_GAUSSIANS = 1024
_GAUSSIANS_PER_COEFFICIENT = 4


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
            centred = values - mean  # in float64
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
    model: str
    """The digest of the model whose Gaussians the statistics are of."""
    coarse: bool
    """Whether that is one small mixture, whose Gaussians follow voices as much as sounds."""

    def __len__(self) -> int:
        return len(self.segments)

    @cached_property
    def merit(self) -> Merit:
        return Merit(self.segments)

    @classmethod
    def _combine(
        cls, parts: Sequence["Evidence"], join: Callable[[list[Array]], Array]
    ) -> "Evidence":
        """Apply `join` to the parts' versions of each array that has a row for each segment."""
        done: dict[int, Statistics] = {}  # statistics in two roles stay one array

        def statistics(versions: list[Any]) -> Any:
            if (first := versions[0]) is not None and id(first) not in done:
                done[id(first)] = Statistics(join([v.values for v in versions]), first.layout)
            return done.get(id(first))

        def segments(versions: list[Segments]) -> Segments:
            return replace(
                versions[0],
                names=join([np.array(v.names, object) for v in versions]).tolist(),
                frames=join([v.frames for v in versions]),
                log_likelihoods=join([v.log_likelihoods for v in versions]),
                statistics=statistics([v.statistics for v in versions]),
                second_halves=statistics([v.second_halves for v in versions]),
                left_out=(),
            )

        return replace(
            parts[0],
            segments=segments([part.segments for part in parts]),
            by_kind={kind: segments([p.by_kind[kind] for p in parts]) for kind in parts[0].by_kind},
            voices=segments([part.voices for part in parts]),
            moments=Moments(
                *map(join, map(list, zip(*(part.moments for part in parts), strict=True)))
            ),
        )

    @classmethod
    def join(cls, parts: Sequence["Evidence"]) -> "Evidence":
        """The parts must be from one model, with the same settings."""
        return cls._combine(parts, lambda arrays: namespace(arrays[0]).concat(arrays))

    def take(self, segments: NDArray[np.intp]) -> "Evidence":
        return self._combine([self], lambda arrays: arrays[0][segments])

    def on(self, backend: Backend) -> "Evidence":
        """With the figure of merit's statistics where the back end works."""

        def move(own: Any) -> Any:
            return own and Statistics(backend.asarray(own.values), own.layout)

        main = self.segments
        if not is_tensor(backend.asarray(main.frames)):
            return self
        moved = replace(
            main,
            statistics=move(main.statistics),
            prior=move(main.prior),
            second_halves=move(main.second_halves),
        )
        return replace(self, segments=moved)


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
    if len(energy) < _GAUSSIANS_PER_COEFFICIENT * max(kind.order_sizes(model.width)):
        return single  # half of them would leave the transform singular
    return Classes((energy < np.median(energy)).astype(np.int32), np.zeros(2, np.int32))


def _moments(batch: Batch) -> Moments:
    frames = to_numpy(batch.tracks).T
    return Moments.of(frames[start:end] for start, end in pairwise(batch.starts))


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
    if classes is not None and len(classes) == len(single):
        single = classes
    main = layout or default_layout(model), classes or single
    data, means = (default_layout(model, kind) for kind in ("CMLLR", "MLLRMEAN"))
    by_loudness = means, _loudness_classes(model, single)
    wanted = list(dict.fromkeys([main, (data, single), by_loudness]))
    work = plan_under(aligning or (lambda _: model), utterances, backend)
    collectors = [Collector(model, *request) for request in wanted]
    gathered, moments = gather(
        work,
        len(utterances),
        collectors,
        backend,
        pruning,
        on_progress,
        halves=True,
        extra=_moments,
    )
    found = dict(zip(wanted, gathered, strict=True))

    voices = everything = found[by_loudness]
    if len(voices.classes) > len(single):
        both, prior = voices.statistics, identity_prior(Collector(model, means, single))
        both.values[:, 1] += both.values[:, 0]  # in place, as these are the largest arrays of all
        voices = replace(voices, statistics=both[:, :1], prior=voices.prior[:1], classes=single)
        everything = replace(
            voices, statistics=both[:, 1:], prior=Statistics(backend.asarray(prior.values), means)
        )
    all_moments = map(np.concatenate, zip(*moments, strict=True))
    return Evidence(
        replace(found[main], min_frames=min_frames),
        {"CMLLR": found[data, single], "MLLRMEAN": everything},
        voices,
        Moments(*(np.delete(table, voices.left_out, 0) for table in all_moments)),
        data.block_sizes * len(single),
        model.digest,
        len(model.source.states) == 1 and len(model.means) <= _MOST_COARSE_GAUSSIANS,
    )
