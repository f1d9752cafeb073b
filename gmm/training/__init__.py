"""Baum-Welch and MAP re-estimation."""

from gmm.training.accumulator import Accumulator, accumulate
from gmm.training.update import Rules, Updated, update

__all__ = ["Accumulator", "Rules", "Updated", "accumulate", "update"]
