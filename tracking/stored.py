"""Segments' transforms and covariances, from the files that HERest and HCompV write."""

from collections.abc import Sequence

import numpy as np

from htkio import AdaptationTransform, HTKError, read_models, read_records
from tracking.evidence import Moments
from tracking.representations import KINDS, Floats


def _same_shape(paths: Sequence[str], arrays: Sequence[Floats]) -> Floats:
    for path, array in zip(paths, arrays, strict=True):
        if array.shape != arrays[0].shape:
            raise HTKError(
                7030, f"{path} has {len(array)} coefficients, but {paths[0]} has {len(arrays[0])}"
            )
    return np.array(arrays)


def read_transforms(paths: Sequence[str], order: str = ">") -> tuple[str, Floats, tuple[int, ...]]:
    """The files' kind, their [segment, row, column] transforms, and the sizes of the blocks."""
    sets = []
    for path in paths:
        records = [
            r for r in read_records(path, order).values() if isinstance(r, AdaptationTransform)
        ]
        if (
            len(records) != 1
            or len(records[0].class_transforms) != 1
            or records[0].parent is not None
        ):
            raise HTKError(7050, f"{path} must hold one global transform with no parent")
        sets.append(records[0].transform_set)
        if sets[-1].kind not in KINDS.values() or sets[-1].kind != sets[0].kind:
            raise HTKError(
                7050, f"{path} is {sets[-1].kind}; the files must be all CMLLR or all MLLRMEAN"
            )
    example = next((linear for _, linears in sets for linear in linears), None)
    if example is None:
        raise HTKError(7050, f"{paths[0]} and all the other transforms are the identity")
    identity = np.eye(len(example.offset), len(example.offset) + 1)
    dense = [
        np.column_stack([found[0].matrix, found[0].offset]) if found else identity
        for _, found in sets
    ]
    return sets[0].kind, _same_shape(paths, dense), tuple(map(len, example.blocks))


def read_moments(
    paths: Sequence[str], frames: Sequence[int], order: str = ">"
) -> tuple[Moments, tuple[int, ...]]:
    """Each file's first Gaussian, as `HCompV -m` leaves it; and the widths of the orders."""
    means, covariances = [], []
    for path in paths:
        models = read_models(path, order=order)
        if not len(models.gaussians.mean) or models.streams != 1:
            raise HTKError(7050, f"{path} must hold a model of one stream")
        mean, covariance, full, _ = (column[0] for column in models.gaussians)
        means.append(models.means[mean].astype(np.float64))
        covariances.append(
            np.linalg.inv(models.inverse_covariances[covariance].astype(np.float64))
            if full
            else np.diag(models.variances[covariance].astype(np.float64))
        )
    kind = models.options.kind
    sizes = kind.order_sizes(models.width) if kind else (models.width,)
    return Moments(np.array(frames), _same_shape(paths, means), np.array(covariances)), sizes
