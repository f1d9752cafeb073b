"""The kernels that `gmm` compiles into one object file."""

from gmm.backends.cpu.forward_backward import align
from gmm.backends.cpu.scoring import measure_shortfalls
from gmm.backends.cpu.sums import sum_frames, transpose
from gmm.backends.cpu.unrolling import count_remaining, count_transitions, measure_reach, unroll

__all__ = [
    "align",
    "count_remaining",
    "count_transitions",
    "measure_reach",
    "measure_shortfalls",
    "sum_frames",
    "transpose",
    "unroll",
]
