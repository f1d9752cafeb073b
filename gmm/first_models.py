"""HCompV's jobs: the mean and variance of a corpus, for a first model or for each speaker."""

import os
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from gmm.runtime.forking import forked_map
from gmm.runtime.parallel import thread_count
from htkio import Config, Corpus, HTKError, Label, ModelSet, Parameters, ScriptEntry, Segment
from htkio.features.moments import Moments
from htkio.features.normalisation import Side, format_side, side_path
from htkio.features.parameters import Expected
from htkio.files import rename, write_together
from htkio.models.macros.emitter import Emitter
from htkio.models.saving import Saving
from htkio.outputs import write_like_htk

_FILES_PER_TASK = 32


def _labelled(
    parameters: Parameters, labels: Sequence[Label], name: str, file: str
) -> NDArray[np.float32]:
    """The frames of the segments with this label, each with both of its boundary frames."""
    values, _, period = parameters
    parts = [values[:0]]
    for label in (label for label in labels if label.name == name):
        if label.start is None or label.end is None:
            raise HTKError(2050, f"-l needs times in the labels of {file}")
        parts.append(values[int(label.start / period) : int(label.end / period) + 1])
    return np.concatenate(parts)


def measure_corpus(
    corpus: Corpus,
    models: ModelSet | None = None,
    label: str | None = None,
    key: Callable[[Segment], str] = lambda segment: "the data",
) -> tuple[list[str], Moments]:
    """The distinct keys, and the moments of each one's frames: all, or only those with a `label`.

    With `models`, the features are as they see them, and covariances are full if theirs are.
    """
    full = bool(models and models.gaussians.full.any())
    kind = (models and models.options.kind) or corpus.kind
    whose = "the models are for" if models else f"{corpus.segments[0].entry.path} has"
    width = models.width if models else next(corpus.features()).shape[1]
    expected = Expected(kind, width, None, whose, 2050)

    def frames(entry: ScriptEntry) -> NDArray[np.float32]:
        found = expected.check(corpus.loader.load(entry, models), entry.path)
        if label is None:
            return found.values
        return _labelled(found, corpus.labels.labels(entry.logical), label, entry.logical)

    def pooled(keys: list[str], moments: Moments) -> tuple[list[str], Moments]:
        distinct, labels = np.unique(keys, return_inverse=True)
        return distinct.tolist(), moments.pool(labels)

    def measure(start: int) -> tuple[list[str], Moments]:
        some = corpus.segments[start : start + _FILES_PER_TASK]
        return pooled(list(map(key, some)), Moments.of((frames(own.entry) for own in some), full))

    parts = list(forked_map(measure, range(0, len(corpus), _FILES_PER_TASK), thread_count()))
    keys, moments = pooled(
        [k for keys, _ in parts for k in keys], Moments.join(m for _, m in parts)
    )
    if (fewest := moments.frames.min()) < 2:
        which = f" with the label {label}" if label else ""
        raise HTKError(
            2021, f"there are only {fewest} frames{which} for {keys[moments.frames.argmin()]}"
        )
    return keys, moments


def write_sides(
    corpus: Corpus,
    folder: str,
    mask: str,
    path_mask: str = "",
    parts: str = "m",
    label: str | None = None,
) -> None:
    """Write a file for each speaker that `mask` finds, with any of the `parts` n, m and v."""
    paths, moments = measure_corpus(
        corpus, None, label, lambda own: side_path(folder, mask, path_mask, own.entry.logical)
    )
    files = []
    for path, frames, mean, variance in zip(paths, *moments, strict=True):
        values = int(frames), mean.astype(np.float32), variance.astype(np.float32)
        wanted: list[Any] = [
            v if part in parts else None for part, v in zip("nmv", values, strict=True)
        ]
        files.append((path, format_side(Side(corpus.kind, *wanted))))
        os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
    write_together(files)


def _format_floors(models: ModelSet, variances: NDArray[np.float64]) -> bytes:
    """A `varFloor` macro for each stream, from [coefficient] variances."""
    out = Emitter()
    for stream, part in enumerate(
        np.split(variances, np.cumsum(models.options.stream_widths)[:-1]), 1
    ):
        out.text(f"~v varFloor{stream}\n<Variance> {len(part)}\n")
        out.reals(part)
    return out.content()


def flat_start(
    models: ModelSet, moments: Moments, least_variance: float = 0.0, means: bool = True
) -> tuple[ModelSet, NDArray[np.float64]]:
    """Give the listed models' Gaussians one segment's moments. Also returns the floored variances."""
    [frames], [mean], [covariance] = moments
    covariance = covariance.copy() if covariance.ndim == 2 else np.diag(covariance)
    variances = np.maximum(np.diag(covariance), least_variance)
    if not variances.min() > 0:
        raise HTKError(
            2021, f"coefficient {variances.argmin() + 1} never changes; floor its variance with -v"
        )
    np.fill_diagonal(covariance, variances)
    new = replace(
        models,
        means=models.means.copy(),
        variances=models.variances.copy(),
        inverse_covariances=models.inverse_covariances.copy(),
    )
    listed, start = np.unique(models.mixtures.gaussian[models.listed_components()]), 0
    for stream, width in enumerate(models.options.stream_widths):
        own, part = listed[models.gaussian_streams[listed] == stream], slice(start, start + width)
        rows, full = models.gaussians.covariance[own], models.gaussians.full[own]
        if means:
            new.means[models.gaussians.mean[own], :width] = mean[part]
        new.variances[rows[~full], :width] = variances[part]
        if full.any():
            scales = variances[part] ** -0.5
            if np.linalg.eigvalsh(covariance[part, part] * np.outer(scales, scales))[0] < 1e-6:
                raise HTKError(2021, f"the covariance of these {frames} frames is singular")
            new.inverse_covariances[rows[full], :width, :width] = np.linalg.inv(
                covariance[part, part]
            )
        start += width
    return new.with_fresh_gconsts(), variances


def write_first_model(
    models: ModelSet,
    variances: NDArray[np.float64],
    saving: Saving,
    config: Config,
    name: str | None = None,
    floor_share: float | None = None,
) -> None:
    """Save `flat_start`'s one model, under any new `name`, and with any `floor_share` its vFloors."""
    if name:
        [(old, _)] = models.logical.items()
        hmms = {
            os.path.basename(name) if own == old else own: m
            for own, m in models.macros["h"].items()
        }
        models = replace(models, macros={**models.macros, "h": hmms})
    outputs = list(saving._replace(distinct=True).files(models))
    if floor_share:
        outputs.append(
            (rename("vFloors", saving.folder), _format_floors(models, floor_share * variances))
        )
    write_like_htk(outputs, config)
