"""The interface that both back ends offer, and the choice between them."""

import math
import os
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gmm.arrays import Array, beside, namespace, to_numpy
from gmm.graphs import Graphs
from gmm.model import AcousticModel
from gmm.utterances import Batch
from htkio import HTKError

BACKENDS = "cpu", "torch"


class Pruning(NamedTuple):
    beam: float = math.inf
    """The CPU search is at least this wide, and widens if the best paths come near its edge."""
    least_posterior: float = math.exp(-16)
    """Smaller Gaussian posteriors are dropped, and the rest are not renormalised."""


class Posteriors(NamedTuple):
    """A sparse [frame, component] matrix over a batch, with each utterance's entries together."""

    starts: NDArray[np.int32]
    """[utterance + 1] into the entries"""
    frame: Array
    component: Array
    weight: Array

    def second_halves(self, frame_starts: NDArray[np.int32]) -> "Posteriors":
        """Only the entries that lie in the second half of their utterance."""
        frames, middles = np.diff(frame_starts), (frame_starts[:-1] + frame_starts[1:]) // 2
        late = np.arange(frame_starts[-1]) >= np.repeat(middles, frames)
        kept = namespace(self.frame).nonzero(beside(self.frame, late)[self.frame])[0]
        starts = namespace(kept).searchsorted(kept, beside(kept, self.starts, kept.dtype))
        entries = self.frame[kept], self.component[kept], self.weight[kept]
        return Posteriors(to_numpy(starts).astype(np.int32), *entries)


class Alignment(NamedTuple):
    log_likelihoods: NDArray[np.float64]
    """[utterance]; NaN where no path through the models fits the frames"""
    posteriors: Posteriors
    arc_counts: NDArray[np.float64]
    """[k, node] expected uses of `Graphs.arcs`, with rows for `enter` and `leave` at the end.

    Empty unless asked for.
    """


class Target(NamedTuple):
    """The model whose Gaussians share out the states' occupancy, which need not have aligned."""

    model: AcousticModel
    states: NDArray[np.int32]
    """[node] of the aligning graphs"""

    @classmethod
    def of(cls, model: AcousticModel, own: Graphs, aligning: Graphs) -> "Target":
        states = np.zeros_like(aligning.state)
        states[aligning.starts[0] : aligning.starts[-1]] = own.state[own.starts[0] : own.starts[-1]]
        return cls(model, states)


class Backend(Protocol):
    threads: int
    """How many batches to work on at once."""
    batch_states: int

    def align(
        self,
        model: AcousticModel,
        batch: Batch,
        pruning: Pruning,
        count_arcs: bool = False,
        target: Target | None = None,
    ) -> Alignment:
        """Forward-backward."""
        ...

    def asarray(self, values: Array) -> Array:
        """The values as this back end's sort of array, on its device."""
        ...


def get_backend(name: str | None = None, device: str | None = None) -> Backend:
    """By default from HTKADAPT_BACKEND and HTKADAPT_DEVICE; naming a GPU implies PyTorch."""
    device = device or os.environ.get("HTKADAPT_DEVICE") or "cpu"
    name = name or os.environ.get("HTKADAPT_BACKEND") or ("cpu" if device == "cpu" else "torch")
    if name not in BACKENDS:
        raise HTKError(5020, f"there is no back end {name}; choose {' or '.join(BACKENDS)}")
    if name == "torch":
        from gmm.tensor.backend import TorchBackend

        return TorchBackend(device)
    if device != "cpu":
        raise HTKError(5020, f"the device {device} needs the torch back end")
    from gmm.cpu.backend import CpuBackend

    return CpuBackend()
