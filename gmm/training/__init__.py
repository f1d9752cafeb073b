"""Baum-Welch and MAP re-estimation."""

from gmm.training.accumulator import Accumulator, accumulate
from gmm.training.first_models import flat_start, measure_corpus, write_sides
from gmm.training.update import Rules, Updated, update

__all__ = [
    "Accumulator",
    "Rules",
    "Updated",
    "accumulate",
    "flat_start",
    "measure_corpus",
    "update",
    "write_sides",
]
