"""Bounds on a clustering."""

from typing import NamedTuple

from htkio import HTKError

MOST_FOR_PAIRS, MOST_FOR_SLOW_METHODS, MOST_FOR_SWEEP = 20_000, 5_000, 2_000
"""Segments."""


class Limits(NamedTuple):
    """What a clustering must be like. Enough speech in each cluster comes before their number."""

    fewest: int = 1
    most: int | None = None
    min_speech: float = 0.0
    """Seconds in each cluster"""

    @classmethod
    def exactly(cls, count: int) -> "Limits":
        return cls(count, count)

    @classmethod
    def of(
        cls,
        count: int | None = None,
        fewest: int | None = None,
        most: int | None = None,
        min_speech: float = 0.0,
    ) -> "Limits":
        """From an exact count, or else from any bounds."""
        if count and (fewest or most):
            raise HTKError(5020, "give either -n, or --min-clusters and --max-clusters")
        return cls(count or fewest or 1, count or most, min_speech)

    def within(self, segments: int) -> "Limits":
        """Asking for no more clusters than there are segments."""
        return self._replace(fewest=min(self.fewest, segments))

    def counts(self, segments: int) -> range:
        if not 1 <= self.fewest <= segments:
            raise HTKError(5020, f"cannot make {self.fewest} clusters from {segments} segments")
        if self.most is not None and self.most < self.fewest:
            raise HTKError(
                5020, f"there cannot be at least {self.fewest} clusters and at most {self.most}"
            )
        return range(self.fewest, min(self.most or segments, segments) + 1)


def nearest_count(count: int, counts: range) -> int:
    return min(max(count, counts[0]), counts[-1])


def require_at_most(segments: int, most: int, what: str) -> None:
    """For a method whose cost grows faster than the data, before it starts."""
    if segments > most:
        raise HTKError(
            5020,
            f"{what} takes at most {most:,} segments, not {segments:,}, as it compares all pairs; "
            "`track` with its own method has no limit",
        )
