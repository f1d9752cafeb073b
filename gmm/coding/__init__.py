"""The front end's two costly steps as compiled kernels, several times faster than NumPy's."""

from functools import cache

import numpy as np
from numpy.typing import NDArray

from gmm.coding.buffers import Analysis
from gmm.runtime.loader import Kernels
from gmm.runtime.parallel import in_turn
from gmm.runtime.types import LANES, aligned, padded
from htkio import Kind, Parameters
from htkio.frontend.coding import Coder, FrontEnd, tables

_compiled = Kernels("gmm.coding.kernels")


@cache
def _plan(front: FrontEnd, period: float) -> Analysis:
    window, filters, _ = tables(front, period)
    half = len(window) // 2
    bits = half.bit_length() - 1
    order = np.array([int(f"{n:0{bits}b}"[::-1], 2) for n in range(half)], np.int32)
    angles = -np.pi * np.arange(half) / half
    # A bin lies under at most two filters, which are neighbours.
    channels = np.minimum((filters > 0).argmax(axis=1), front.numchans - 2).astype(np.int32)
    gains = np.take_along_axis(filters, channels[:, None] + np.arange(2), axis=1)
    flags = front.zmeansource, front.rawenergy, front.usepower
    turns = np.array([np.cos(angles), np.sin(angles)], np.float32)
    return Analysis(
        *front.framing(period),
        front.preemcoef,
        *flags,
        window,
        order,
        turns,
        channels,
        np.ascontiguousarray(gains),
    )


class CompiledCoder(Coder):
    @in_turn(False)
    def code(self, sound: Parameters, target: Kind) -> Parameters:
        return super().code(sound, target)

    def analyse(self, samples: NDArray[np.float32], period: float) -> NDArray[np.float32]:
        plan = _plan(self.front, period)
        count = (len(samples) - plan.size) // plan.step + 1
        outputs = np.empty((self.front.numchans + 1, padded(count)), np.float32)
        _compiled.analyse(
            plan, samples, count, aligned(2 * len(plan.window) + len(outputs), LANES), outputs
        )
        return outputs[:, :count]

    def cepstra(self, autocorrelations: NDArray[np.float64]) -> NDArray[np.float64]:
        order, count = autocorrelations.shape
        table = np.zeros((2, order, padded(count)))
        table[0, 0], table[0, :, :count] = 1, autocorrelations
        _compiled.cepstra(table[0], aligned(2 * order, LANES, dtype=np.float64), table[1])
        return table[1, :, :count]
