"""The kernels that `gmm` compiles into one object file."""

from gmm.cpu.forward_backward import align
from gmm.cpu.scoring import measure_shortfalls
from gmm.cpu.sums import sum_frames, transpose
from gmm.cpu.unrolling import count_remaining, count_transitions, measure_reach, unroll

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
