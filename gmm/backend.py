"""The interface that both back ends offer, and the choice between them."""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from gmm.arrays import Array, beside, namespace, to_numpy
from gmm.graphs import Graphs
from gmm.model import AcousticModel
from gmm.parallel import thread_count
from gmm.utterances import Batch
from htkio import HTKError

if TYPE_CHECKING:
    from gmm.passes import Outcome, Pass, Work

BACKENDS = "cpu", "torch"
_FRAMES_THAT_REPAY_A_GPU = 5_000_000
"""For each thread, up to four: what the CPU does while PyTorch, CUDA and Triton start."""


class Pruning(NamedTuple):
    beam: float = math.inf
    """Where the CPU's search starts. It widens until it has the unpruned answer."""
    least_posterior: float = math.exp(-16)
    """Smaller Gaussian posteriors are dropped, and the rest are not renormalised."""
    limit: float = math.inf
    """An utterance is left out if its transcription does not fit, and needs a wider beam than this."""

    @classmethod
    def of(cls, thresholds: Sequence[float]) -> "Pruning":
        """From HTK's -t: a beam, or a beam, an increment and a limit. A beam of 0 is none."""
        if min(thresholds, default=0) < 0:
            raise HTKError(5020, "a beam cannot be negative")
        if not thresholds or not thresholds[0]:
            return cls()
        beam, increment, limit = [*thresholds, 0, 0][:3]
        return cls(beam, limit=max(beam, limit) if increment else beam)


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
    """[utterance]; NaN for one that is left out"""
    posteriors: Posteriors
    arc_counts: NDArray[np.float64]
    """[k, node] expected uses of `Links.arcs`, with rows for `enter` and `leave` at the end.

    Empty unless asked for.
    """
    causes: dict[int, str]
    """By utterance: why it was left out, if the search found that out."""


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
    batch_states: int

    def run(self, job: "Pass", work: "Iterable[Work]") -> "Iterator[tuple[list[Outcome], Any]]":
        """Each batch's outcomes and reduced value, in order. Batches may be split or joined."""
        ...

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


def _has_driver() -> bool:
    """Most machines can say no without the seconds that importing PyTorch takes."""
    drivers = "/dev/nvidiactl", "/dev/kfd", "/dev/dxg"
    return os.environ.get("CUDA_VISIBLE_DEVICES") != "" and any(map(os.path.exists, drivers))


def _has_gpu() -> bool:
    return _has_driver() and bool(import_module("torch").cuda.is_available())


def local_backend(name: str | None, device: str, threads: int | None = None) -> Backend:
    """Here `auto` is a GPU if there is one."""
    if device == "auto":
        device = "cuda" if name != "cpu" and _has_gpu() else "cpu"
    if name == "torch" or device != "cpu":
        from gmm.tensor.backend import TorchBackend

        return TorchBackend(device, threads)
    from gmm.cpu.backend import CpuBackend

    return CpuBackend(threads)


def get_backend(
    name: str | None = None,
    device: str | None = None,
    scheduler: str | None = None,
    frames: Callable[[], float] = lambda: 0,
) -> Backend:
    """By default from HTKADAPT_BACKEND, HTKADAPT_DEVICE and HTKADAPT_SCHEDULER.

    The device `auto` is a GPU if there is one, and PyTorch is named or the job's `frames` repay
    starting it. With the address of a Dask scheduler, each worker makes its own choice.
    """
    name = name or os.environ.get("HTKADAPT_BACKEND") or None
    device = device or os.environ.get("HTKADAPT_DEVICE") or "auto"
    if name is not None and name not in BACKENDS:
        raise HTKError(5020, f"there is no back end {name}; choose {' or '.join(BACKENDS)}")
    if name == "cpu" and device not in ("cpu", "auto"):
        raise HTKError(5020, f"the device {device} needs the torch back end")
    if scheduler := scheduler or os.environ.get("HTKADAPT_SCHEDULER"):
        from gmm.cluster import ClusterBackend

        return ClusterBackend(scheduler, name, device)
    least = _FRAMES_THAT_REPAY_A_GPU * min(thread_count(), 4)
    if (name, device) == (None, "auto") and not (_has_driver() and frames() >= least):
        device = "cpu"
    return local_backend(name, device)
