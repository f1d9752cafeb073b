"""Making a model set from arrays."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from htkio.features.kinds import Kind
from htkio.models.macros.tables import Tables
from htkio.models.sets import Gaussians, Hmm, Macro, Mixtures, ModelSet, Options, State


def build_models(
    kind: Kind | None,
    names: Sequence[str],
    means: NDArray[np.floating],
    variances: NDArray[np.floating],
    weights: NDArray[np.floating],
    stay: float = 0.6,
) -> ModelSet:
    """Left-to-right HMMs from [HMM, state, component, dimension] means and variances.

    `weights` lack the last axis, and `stay` is the probability of every self-loop.
    """
    count, states, components, width = means.shape
    models, rows = Tables(Options(kind, (width,))).finish(), np.arange(weights.size, dtype=np.int32)
    models.means, models.variances = (
        t.reshape(-1, width).astype(np.float32) for t in (means, variances)
    )
    models.mean_widths = models.variance_widths = np.full_like(rows, width)
    models.gaussians = Gaussians(rows, rows, np.zeros(len(rows), bool), np.zeros(0, np.float32))
    starts = np.arange(0, len(rows) + 1, components, dtype=np.int32)
    models.mixtures = Mixtures(starts, rows, weights.ravel().astype(np.float32))
    loops = np.diag([0, *[stay] * states, 0])
    matrix = (loops + np.diag(1 - loops.diagonal()[:-1], 1)).astype(np.float32)
    models.states, models.transitions = [State()] * (count * states), [matrix] * count
    models.hmms = [Hmm(tuple(range(n * states, (n + 1) * states)), n) for n in range(count)]
    models.logical = {name: n for n, name in enumerate(names)}
    models.macros["h"] = {name: Macro(n, 0) for name, n in models.logical.items()}
    return models.with_fresh_gconsts()
