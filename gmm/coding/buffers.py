"""What the coding kernels are told."""

from typing import NamedTuple

from gmm.runtime.types import Float1, Float2, Int1


class Analysis(NamedTuple):
    size: int
    step: int
    emphasis: float
    zero_mean: int
    raw_energy: int
    power: int
    window: Float1
    """[sample], with zeros up to the size of the FFT"""
    order: Int1
    """[pair of samples]: its number with the bits reversed"""
    turns: Float2
    """[real or imaginary, k]: exp(-2πik / the size of the FFT)"""
    channels: Int1
    """[bin]: the lower of its two filters"""
    gains: Float2
    """[bin, filter]"""
