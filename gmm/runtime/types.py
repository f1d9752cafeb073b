"""Array annotations that also tell the compiler a kernel argument's dtype and rank."""

import math
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

Float1 = Annotated[NDArray[np.float32], "float32", 1]
Float2 = Annotated[NDArray[np.float32], "float32", 2]
Float3 = Annotated[NDArray[np.float32], "float32", 3]
Double1 = Annotated[NDArray[np.float64], "float64", 1]
Double2 = Annotated[NDArray[np.float64], "float64", 2]
Double3 = Annotated[NDArray[np.float64], "float64", 3]
Byte2 = Annotated[NDArray[np.uint8], "uint8", 2]
Int1 = Annotated[NDArray[np.int32], "int32", 1]
Int2 = Annotated[NDArray[np.int32], "int32", 2]
Long1 = Annotated[NDArray[np.int64], "int64", 1]
Long2 = Annotated[NDArray[np.int64], "int64", 2]

LANES = 16
"""Elements in a kernel's vector. Buffers are padded so that whole vectors can be read."""


def padded(size: int) -> int:
    """The smallest whole number of vectors' worth of elements that holds `size`."""
    return -(-size // LANES) * LANES


def aligned(*shape: int, dtype: type = np.float32) -> NDArray[Any]:
    """Zeros that start on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    raw: NDArray[Any] = np.zeros(size + LANES, dtype)
    skip = -raw.ctypes.data % 64 // raw.itemsize
    return raw[skip : skip + size].reshape(shape)
