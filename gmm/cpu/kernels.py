"""The kernels that `gmm` compiles into one object file."""

from gmm.cpu.forward_backward import align
from gmm.cpu.unrolling import measure_reach, unroll

__all__ = ["align", "measure_reach", "unroll"]
