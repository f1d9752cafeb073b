"""A prior that draws transforms toward the identity, in the form of statistics to add."""

import numpy as np

from gmm.backends.interface import Posteriors
from mllr.collecting import Collector
from mllr.cpu.calls import collect
from mllr.layout import SQUARES
from mllr.statistics import Statistics

PRIOR_FRAMES = 100.0
"""The prior's usual weight."""


def identity_prior(collector: Collector) -> Statistics:
    """[class]: the expected statistics of one frame drawn from each class's own Gaussians.

    Such data needs no adapting, so its best transform is the identity.
    """
    space, layout, classes = collector.space, collector.layout, collector.classes
    source, width = space.source, layout.width
    components = np.flatnonzero(source.listed_components()).astype(np.int32)
    g, weights = source.mixtures.gaussian[components], source.mixtures.weight[components]
    owners = classes.class_of[g]
    weights = (weights / np.bincount(owners, weights)[owners]).astype(np.float32)

    # First a frame at each Gaussian's mean, and then what its spread adds to the expectations.
    gaussians = collector.gaussians._replace(column=np.zeros_like(collector.gaussians.column))
    posteriors = Posteriors(np.array([0, len(g)], np.int32), g, components, weights)
    values = collect(layout, gaussians, len(classes), space.means.T, posteriors, exact=True)[0]
    precisions = space.precisions[g].astype(np.float64)
    for own, row in zip(owners == np.arange(len(classes))[:, None], values, strict=True):
        if not layout.has_jacobian:
            row[SQUARES : SQUARES + width] += own.any()
            continue
        ratios = (weights[own, None] * precisions[own]).T @ (1 / precisions[own])
        for index in layout.indices:
            a = np.arange(index.rows.shape[1])
            row[index.quadratic[:, :, a, a]] += ratios[index.rows[:, :, None], index.rows[:, None]]
    return Statistics(values, layout)
