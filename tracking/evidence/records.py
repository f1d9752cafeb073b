"""What is known of each segment."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gmm import Backend
from gmm.runtime.arrays import Array, is_tensor, namespace, to_numpy
from htkio import HTKError, ModelSet, Segment
from htkio.corpus.segments import USUAL_PERIOD
from htkio.features.moments import Moments
from htkio.reprs import brief
from mllr import SegmentStatistics, Statistics
from tracking.evidence.merit import Merit


@brief
@dataclass(frozen=True, eq=False)
class Evidence:
    """What tracking works from. `observe` gathers it, and `with_arrays` adds to it."""

    main: SegmentStatistics
    """The statistics that the figure of merit is made of, with their second halves."""
    by_kind: dict[str, SegmentStatistics]
    """Global CMLLR and MLLRMEAN statistics, from which segments' representations are made."""
    voices: SegmentStatistics
    """MLLRMEAN statistics of loud speech, which noise and channels change least."""
    moments: Moments
    order_sizes: tuple[int, ...]
    """The widths of the statics and of each derivative."""
    model: str
    """The digest of the model whose Gaussians the statistics are of."""
    coarse: bool
    """Whether that is one small mixture, whose Gaussians follow voices as much as sounds."""
    period: float = USUAL_PERIOD
    """Seconds between frames."""
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)
    """Any other evidence, such as embeddings: [segment, ...] arrays by name. They are saved too."""
    mixture: ModelSet | None = None
    """If one was trained for want of models."""

    def __post_init__(self) -> None:
        for name, array in self.arrays.items():
            if array.shape[:1] != (len(self),) or array.dtype.hasobject:
                raise HTKError(
                    5020, f"{name} must be a plain array with {len(self)} rows, not {array.shape}"
                )

    def __len__(self) -> int:
        return len(self.main)

    @property
    def segments(self) -> list[Segment]:
        return self.main.segments

    def with_arrays(self, **arrays: Array) -> "Evidence":
        """With these [segment, ...] arrays added to `arrays`."""
        return replace(
            self, arrays={**self.arrays, **{name: to_numpy(own) for name, own in arrays.items()}}
        )

    @cached_property
    def merit(self) -> Merit:
        """Scores clusterings of the segments."""
        return Merit(self.main)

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

        def segments(versions: list[SegmentStatistics]) -> SegmentStatistics:
            return replace(
                versions[0],
                segments=join([np.fromiter(v.segments, object, len(v)) for v in versions]).tolist(),
                frames=join([v.frames for v in versions]),
                log_likelihoods=join([v.log_likelihoods for v in versions]),
                statistics=statistics([v.statistics for v in versions]),
                second_halves=statistics([v.second_halves for v in versions]),
                left_out=(),
            )

        return replace(
            parts[0],
            main=segments([part.main for part in parts]),
            arrays={name: join([part.arrays[name] for part in parts]) for name in parts[0].arrays},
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
        """That of the segments at these positions."""
        return self._combine([self], lambda arrays: arrays[0][segments])

    def on(self, backend: Backend) -> "Evidence":
        """With the figure of merit's statistics where the back end works."""

        def move(own: Any) -> Any:
            return own and Statistics(backend.asarray(own.values), own.layout)

        main = self.main
        if not is_tensor(backend.asarray(main.frames)):
            return self
        moved = replace(
            main,
            statistics=move(main.statistics),
            prior=move(main.prior),
            second_halves=move(main.second_halves),
        )
        return replace(self, main=moved)
