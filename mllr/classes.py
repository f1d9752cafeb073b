"""Regression classes: which Gaussians share a transform, and what they fall back on."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from gmm import AcousticModel
from gmm.runtime.arrays import checked_indices
from htkio import BaseClasses, HTKError, MacroFinder, RegressionTree
from htkio.models.items import name_components, select_components
from htkio.models.sets import ABSENT
from htkio.reprs import brief


@brief
@dataclass(frozen=True, eq=False)
class Classes:
    """Regression classes, as one model's Gaussians fall into them."""

    class_of: NDArray[np.int32]
    """[Gaussian], from 0"""
    streams: NDArray[np.int32]
    """[class]"""
    reference: str | BaseClasses = "global"
    """What a transform file says that its classes are."""
    paths: list[list[int]] = field(default_factory=list)
    """For a tree: each class's nodes from its leaf to the root, numbered children first."""
    node_numbers: list[int] = field(default_factory=list)
    """[node]: what the tree's file calls it"""

    def __post_init__(self) -> None:
        streams = checked_indices(self.streams, np.inf, "the classes' streams")
        class_of = checked_indices(self.class_of, len(streams), "the Gaussians' classes")
        if class_of.ndim != 1 or streams.ndim != 1:
            raise HTKError(999, "there must be one class a Gaussian, and one stream a class")
        if self.paths and (len(self.paths) != len(streams) or not all(self.paths)):
            raise HTKError(999, "a tree must have a path for each class")
        object.__setattr__(self, "streams", streams)
        object.__setattr__(self, "class_of", class_of)

    def require_for(self, model: AcousticModel) -> None:
        if len(self.class_of) != len(model.means):
            counts = f"{len(self.class_of)} Gaussians, but the models have {len(model.means)}"
            raise HTKError(999, f"the classes are for {counts}")
        checked_indices(self.streams, model.source.streams, "the classes' streams")

    @classmethod
    def single(cls, model: AcousticModel) -> "Classes":
        """One class for each stream, defined within the transform so that it needs no other file."""
        source = model.source
        states = max(len(hmm.states) for hmm in source.hmms) + 1
        mixes = np.diff(source.mixtures.starts).max()
        several = source.streams > 1
        items = [
            f"{{*.state[2-{states}]{f'.stream[{stream + 1}]' * several}.mix[1-{mixes}]}}"
            for stream in range(source.streams)
        ]
        definition = BaseClasses(items, stream_widths=source.options.stream_widths * several)
        return cls(source.gaussian_streams, np.arange(source.streams, dtype=np.int32), definition)

    def __len__(self) -> int:
        return len(self.streams)

    @property
    def is_tree(self) -> bool:
        return bool(self.paths)

    @property
    def fallbacks(self) -> list[list[int]]:
        """For each class, the nodes whose transform it would take, in order of preference."""
        return self.paths or [[c] for c in range(len(self))]

    @property
    def membership(self) -> NDArray[np.float64]:
        """[node, class]"""
        table = np.zeros((max(map(max, self.fallbacks)) + 1, len(self)))
        for c, path in enumerate(self.fallbacks):
            table[path, c] = 1
        return table


def _key(reference: str | BaseClasses) -> str | tuple[str, ...]:
    return reference if isinstance(reference, str) else tuple(reference.item_lists)


class ClassFinder:
    """Resolves base classes and trees against one model, each only once."""

    def __init__(self, model: AcousticModel, finder: MacroFinder) -> None:
        self.model, self.finder = model, finder
        self._resolved: dict[str | tuple[str, ...], Classes] = {}

    def base(self, reference: str | BaseClasses) -> Classes:
        if (key := _key(reference)) not in self._resolved:
            self._resolved[key] = self._resolve(reference)
        return self._resolved[key]

    def remember(self, classes: Classes) -> None:
        """Transforms made with these classes can then be applied, even if no file holds them."""
        self._resolved[_key(classes.reference)] = classes

    def _resolve(self, reference: str | BaseClasses) -> Classes:
        models, named = self.model.source, isinstance(reference, str)
        definition = self.finder.find("b", reference) if isinstance(reference, str) else reference
        title = f"the base classes {reference}" if named else "a transform's base classes"
        members, all_streams = models.mixtures.gaussian, models.component_streams
        class_of = np.full(len(self.model.means), ABSENT, np.int32)
        streams = np.zeros(len(definition.item_lists), np.int32)
        for number, item_list in enumerate(definition.item_lists):
            try:
                components = np.array(select_components(models, item_list), np.intp)
            except ValueError as problem:
                raise HTKError(7230, f"class {number + 1} of {title}: {problem}") from None
            components = components[members[components] != ABSENT]
            if len(taken := components[class_of[members[components]] != ABSENT]):
                other = class_of[members[taken[0]]] + 1
                raise HTKError(
                    999,
                    f"{title} put {name_components(models, taken[:1].tolist())[0]} in class "
                    f"{number + 1}, but it, or a component tied to it, is already in class {other}",
                )
            class_of[members[components]] = number
            own_streams = all_streams[components]
            streams[number] = own_streams.max(initial=0)
            if (own_streams != streams[number]).any():
                raise HTKError(999, f"class {number + 1} of {title} spans more than one stream")
        if len(left := np.flatnonzero(class_of[members] == ABSENT)):
            left = left[models.listed_components()[left]]
        if len(left):
            example = name_components(models, left[:1].tolist())[0]
            raise HTKError(999, f"{title} leave out {len(left)} components, such as {example}")
        return Classes(np.maximum(class_of, 0), streams, reference)

    def tree(self, reference: str | RegressionTree) -> Classes:
        name = reference if isinstance(reference, str) else "given"
        tree = self.finder.find("r", name) if isinstance(reference, str) else reference
        base = self.base(tree.base_classes)
        parents = {child: node for node, children in tree.children.items() for child in children}
        order, stack = [], [1]
        while stack:
            order.append(stack.pop())
            stack += tree.children.get(order[-1], ())
        rank = {node: at for at, node in enumerate(reversed(order))}
        leaves = sorted((c, node) for node, classes in tree.leaf_classes.items() for c in classes)
        if [c for c, _ in leaves] != list(range(1, len(base) + 1)):
            raise HTKError(999, f"the tree {name} must hold each of its {len(base)} classes once")
        paths = []
        for _, node in leaves:
            path = [node]
            while path[-1] in parents:
                path.append(parents[path[-1]])
            paths.append([rank[step] for step in path])
        return Classes(base.class_of, base.streams, base.reference, paths, order[::-1])
