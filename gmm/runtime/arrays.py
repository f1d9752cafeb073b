"""Working on NumPy arrays and PyTorch tensors alike, without importing PyTorch for NumPy's sake."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from htkio import HTKError

Array = Any
"""A NumPy array or a PyTorch tensor."""


def is_tensor(array: Array) -> bool:
    return type(array).__module__.partition(".")[0] == "torch"


def namespace(array: Array) -> Any:
    """The array API functions for this array. NumPy 2 has them all as it is."""
    if not is_tensor(array):
        return np
    import array_api_compat.torch

    return array_api_compat.torch


def to_numpy(array: Array) -> NDArray[Any]:
    return array.detach().cpu().numpy() if is_tensor(array) else np.asarray(array)


def as_array_like(array: Array, values: Any, dtype: Any = None) -> Array:
    """The values as the same sort of array as `array`, on its device."""
    return namespace(array).asarray(values, dtype=dtype, device=array.device)


def starts_of(sizes: Any) -> NDArray[np.int32]:
    """Where each run begins when runs of these sizes lie end to end, and where the last ends."""
    starts = np.zeros(len(sizes) + 1, np.int32)
    starts[1:] = np.cumsum(sizes)
    return starts


def checked_indices(values: Any, count: float, what: str) -> NDArray[np.int32]:
    """Whole numbers from 0 and below `count`, as kernels take them."""
    found = to_numpy(values)
    if found.size and (found.dtype.kind not in "biu" or found.min() < 0 or found.max() >= count):
        upper = f" to {count - 1}" if count < np.inf else ""
        raise HTKError(7032, f"{what} must be whole numbers from 0{upper}")
    return np.asarray(found, np.int32, order="C")


def rows_at_once(array: Array, bytes_each: float, most: int) -> int:
    """How many items of work, up to `most`, the array's device has room for."""
    if not is_tensor(array):
        return most
    from gmm.runtime.device_memory import items_that_fit

    return items_that_fit(array.device, bytes_each, most)


def sum_by_label(values: Array, labels: Array, count: int, rows: Array | None = None) -> Array:
    """[label, ...]: sums of `values[rows]`, or of all the values, always in the same order."""
    shape = (count, *values.shape[1:])
    if is_tensor(values):
        totals, targets = values.new_zeros(shape), as_array_like(values, labels)
        if rows is None:  # unlike index_add_, this is repeatable on a GPU
            return totals.index_put_((targets,), values, accumulate=True)
        step = rows_at_once(values, 2 * values[:1].nbytes, max(len(rows), 1))
        for some, own in zip(
            as_array_like(values, rows).split(step), targets.split(step), strict=True
        ):
            totals.index_put_((own,), values[some], accumulate=True)
        return totals
    sums = np.zeros(shape, values.dtype)
    for label, row in zip(
        labels.tolist(), range(len(values)) if rows is None else rows, strict=True
    ):
        sums[label] += values[row]
    return sums
