"""Adapting a model by a transform, or by a cascade of them."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from gmm import AcousticModel
from gmm.runtime.arrays import checked_indices, starts_of
from htkio import AdaptationTransform, Config, HTKError, LinearTransform, MacroFinder, ModelSet
from htkio.files import Paths, as_paths
from htkio.models.loading import load_model_set
from htkio.models.macros.read_transforms import MAX_CASCADE
from mllr.classes import Classes, ClassFinder

FEATURE_KINDS = "CMLLR", "SEMIT", "MLLRCOV"


def _add_views(
    model: AcousticModel,
    matrices: list[NDArray[np.float64]],
    streams: list[int],
    choice: NDArray[np.intp],
) -> AcousticModel:
    """Let each Gaussian see the features through `matrices[choice - 1]`, after its present view."""
    width, starts = model.width, starts_of(model.source.options.stream_widths)
    maps = np.tile(np.eye(width, width + 1), (len(matrices) + 1, 1, 1))
    for whole, matrix, stream in zip(maps[1:], matrices, streams, strict=True):
        part = slice(starts[stream], starts[stream + 1])
        whole[part, part], whole[part, -1] = matrix[:, :-1], matrix[:, -1]
    earlier = maps[:1] if model.views is None else model.views
    keys = choice if model.view_of is None else choice + len(maps) * model.view_of
    pairs, view_of = np.unique(keys, return_inverse=True)
    before, after = earlier[pairs // len(maps)], maps[pairs % len(maps)]
    views = after[:, :, :-1] @ before
    views[:, :, -1] += after[:, :, -1]
    gconsts = model.gconsts - 2 * np.linalg.slogdet(maps[:, :, :-1])[1][choice]
    return model.seen_through(views, view_of.astype(np.int32), gconsts)


def _dense(linear: LinearTransform, kind: str, width: int, name: str) -> NDArray[np.float64]:
    matrix = linear.matrix
    if matrix.shape != (width, width):
        raise HTKError(
            999, f"{name} is for {matrix.shape[1]} coefficients, but the models have {width}"
        )
    if kind == "MLLRVAR" and np.diag(matrix).min() <= 0:
        raise HTKError(999, f"{name} makes a variance zero or negative")
    if kind in FEATURE_KINDS and not np.linalg.slogdet(matrix)[0]:
        raise HTKError(999, f"{name} is singular")
    return np.column_stack([matrix, linear.offset])


def apply_transform(
    model: AcousticModel,
    transform: AdaptationTransform,
    classes: Classes,
    name: str = "the transform",
) -> AcousticModel:
    """Apply one transform, whatever its parent. Jacobians come from the matrices, not LOGDET."""
    kind, linears = transform.transform_set
    classes.require_for(model)
    checked_indices(transform.class_transforms, len(linears) + 1, f"the classes' choices in {name}")
    if len(transform.class_transforms) != len(classes):
        count = len(transform.class_transforms)
        raise HTKError(999, f"{name} has {count} classes, but its base classes have {len(classes)}")
    if not any(transform.class_transforms):
        return model
    if not model.is_diagonal:
        raise HTKError(999, "models with full covariances cannot be adapted")
    used = sorted(set(zip(transform.class_transforms, classes.streams.tolist(), strict=True)))
    used = [(number, stream) for number, stream in used if number]
    pairs = zip(transform.class_transforms, classes.streams.tolist(), strict=True)
    choice = np.array([used.index(pair) + 1 if pair[0] else 0 for pair in pairs])[classes.class_of]
    widths = model.source.options.stream_widths
    matrices = [_dense(linears[number - 1], kind, widths[stream], name) for number, stream in used]

    if kind in ("MLLRMEAN", "MLLRCOV"):
        means = model.means.copy()
        for number, matrix in enumerate(matrices, 1):
            members, single = np.flatnonzero(choice == number), matrix.astype(np.float32)
            means[members, : len(matrix)] = (
                means[members, : len(matrix)] @ single[:, :-1].T + single[:, -1]
            )
        model = replace(model, means=means)
    if kind == "MLLRVAR":
        factors = np.ones((len(matrices) + 1, model.means.shape[1]))
        for row, matrix in zip(factors[1:], matrices, strict=True):
            row[: len(matrix)] = np.diag(matrix)
        precisions = model.precisions / factors.astype(np.float32)[choice]
        model = replace(
            model,
            precisions=precisions,
            gconsts=model.gconsts + np.log(factors).sum(axis=1)[choice],
        )
    if kind in FEATURE_KINDS:
        model = _add_views(model, matrices, [stream for _, stream in used], choice)
    return model


class Adapter:
    """Applies stored transforms, with their parents, to one model."""

    def __init__(self, model: AcousticModel, finder: MacroFinder | None = None) -> None:
        self.model, self.finder = model, finder or MacroFinder(model.source)
        self.classes = ClassFinder(model, self.finder)

    @classmethod
    def load(
        cls,
        mmfs: Paths,
        hmm_list: str | None = None,
        config: Config | None = None,
        search: Paths = (),
        own_folder: str = "",
        extension: str | None = None,
    ) -> "Adapter":
        """From macro files. Transforms, classes and trees are looked for in the `search` folders.

        A listed model that the files lack is read from its own, in `own_folder`.
        """
        finder = load_model_set(
            config or Config(), as_paths(mmfs), hmm_list, as_paths(search), own_folder, extension
        )
        return cls(AcousticModel.of(finder.models), finder)

    def cascade(
        self, transform: str | AdaptationTransform, folder: str | None = None
    ) -> list[tuple[str, AdaptationTransform]]:
        """The transform and its ancestors with their names, in the order that they apply."""
        chain: list[tuple[str, AdaptationTransform]] = []
        names: list[str] = []
        link: str | AdaptationTransform | None = transform
        applied = (
            self.model.source.options.parent_transform if self.model.views is not None else None
        )
        while link is not None and link != applied:
            if isinstance(link, str):
                if link in names or len(names) == MAX_CASCADE:
                    raise HTKError(999, f"the transform {link} is its own parent or ancestor")
                names.append(link)
                record = self.finder.find("a", link, folder)
            else:
                record = link
            chain.insert(0, (names[-1] if names else "the transform", record))
            link = record.parent
        return chain

    def adapt(
        self, transform: str | AdaptationTransform | None = None, folder: str | None = None
    ) -> AcousticModel:
        """The model under a transform, given by name or as a record.

        The models' own semi-tied transform always comes first, whether or not it is named.
        """
        model, chain = self.model, [] if transform is None else self.cascade(transform, folder)
        own = model.source.options.parent_transform
        if own is not None and not any(record.transform_set.kind == "SEMIT" for _, record in chain):
            chain = self.cascade(own) + chain
        for name, record in chain:
            model = apply_transform(model, record, self.classes.base(record.base_classes), name)
        return model

    def variance_floors(self) -> NDArray[np.float64] | None:
        """[Gaussian, dimension]: those that the models' own semi-tied transform holds, if any."""
        if (own := self.model.source.options.parent_transform) is None:
            return None
        record: AdaptationTransform = self.finder.find("a", own)
        floors = [linear.variance_floor for linear in record.transform_set.transforms]
        if any(floor is None for floor in floors) or not all(record.class_transforms):
            return None
        choices = np.array(record.class_transforms)[self.classes.base(record.base_classes).class_of]
        return np.array(floors, np.float64)[choices - 1]


def as_model_set(adapted: AcousticModel) -> ModelSet:
    """The models with the adapted means and variances. Transforms of features are not in them."""
    source = adapted.source
    means, variances, (mean_rows, variance_rows, _, _) = (
        source.means.copy(),
        source.variances.copy(),
        source.gaussians,
    )
    scaled = np.divide(
        1, adapted.precisions, where=adapted.precisions > 0, out=np.zeros_like(adapted.precisions)
    )
    means[mean_rows], variances[variance_rows] = adapted.means, scaled
    if (means[mean_rows] != adapted.means).any() or (variances[variance_rows] != scaled).any():
        raise HTKError(999, "adapted models cannot be saved, as a tied vector spans two classes")
    return replace(source, means=means, variances=variances).with_fresh_gconsts()
