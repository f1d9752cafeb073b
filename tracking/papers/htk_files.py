"""Segments' transforms and covariances, from the files that HERest and HCompV write."""

from collections.abc import Sequence

import numpy as np

from htkio import AdaptationTransform, HTKError, Segment, read_models, read_records, read_script
from htkio.corpus.segments import BroadcastName, with_distinct_names
from htkio.errors import some_of
from htkio.features.moments import Moments
from tracking.papers.representations import KINDS, Floats, Sources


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


def read_sources(
    transforms: str | None, covariances: str | None, order: str = ">", need_frames: bool = False
) -> Sources:
    """From script files of either or both. Segments' lengths can come only from their names."""
    lists = [read_script(path) for path in (covariances, transforms) if path]
    first, last = (with_distinct_names(list(map(Segment.of_entry, lists[at]))) for at in (0, -1))
    if [own.name for own in first] != [own.name for own in last]:
        raise HTKError(5051, f"{covariances} and {transforms} must list the same segments in order")
    parsed = [BroadcastName.parse(segment.name) for segment in first]
    if need_frames and None in parsed:
        unknown = some_of(
            [own.name for own, parts in zip(first, parsed, strict=True) if not parts], 3
        )
        raise HTKError(
            5020,
            f"these settings need each segment's length, which the names {unknown} do not give",
        )
    frames = [max(parts.end - parts.start, 1) if parts else 1 for parts in parsed]
    sources = Sources(first, (), np.array(frames))
    if transforms:
        kind, found, sources.order_sizes = read_transforms(
            [entry.path for entry in lists[-1]], order
        )
        sources.transforms[kind] = found
    if covariances:
        sources.moments, sizes = read_moments([entry.path for entry in lists[0]], frames, order)
        if transforms and sum(sizes) != sum(sources.order_sizes):
            raise HTKError(7030, "the transforms and the covariances differ in size")
        sources.order_sizes = sizes
    return sources
