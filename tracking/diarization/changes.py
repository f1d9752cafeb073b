"""Finding changes of speaker by comparing two adjacent windows as they slide (thesis 1.1)."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

_WINDOW, _STEP = 2.0, 0.1  # seconds
_SHORTEST = 1.0


def find_changes(statics: NDArray[np.floating], period: float) -> list[int]:
    """The frames at which Gish's likelihood ratio peaks above the BIC penalty.

    It finds too many on purpose: clustering undoes a false change, but cannot make a missed one.
    """
    step, reach, least = (
        max(round(_STEP / period), 1),
        round(_WINDOW / _STEP),
        round(_SHORTEST / _STEP),
    )
    blocks, size = len(statics) // step, statics.shape[1]
    if blocks < 2 * least + 1:
        return []
    scaled = (statics - statics.mean(axis=0)) / np.maximum(statics.std(axis=0), 1e-10)
    extended = np.pad(scaled[: blocks * step], ((0, 0), (0, 1)), constant_values=1).reshape(
        blocks, step, -1
    )
    sums = np.cumsum(
        np.pad(extended.mT @ extended, ((1, 0), (0, 0), (0, 0))), axis=0, dtype=np.float64
    )

    def cost(first: NDArray[np.intp], end: NDArray[np.intp]) -> NDArray[np.float64]:
        """With a 1 appended to each frame, the second moments have the covariance's determinant."""
        frames = (end - first) * step
        moments = (sums[end] - sums[first]) / frames[:, None, None] + np.diag([1e-4] * size + [0])
        return frames * np.linalg.slogdet(moments)[1] / 2

    middle = np.arange(least, blocks - least + 1)
    first, end = np.maximum(middle - reach, 0), np.minimum(middle + reach, blocks)
    penalty = size * (size + 3) / 4 * np.log((end - first) * step)
    gains = cost(first, end) - cost(first, middle) - cost(middle, end) - penalty
    around = sliding_window_view(np.pad(gains, least, constant_values=-np.inf), 2 * least + 1)
    return [int(block) * step for block in middle[(around.argmax(axis=1) == least) & (gains > 0)]]
