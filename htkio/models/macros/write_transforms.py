"""Writing transforms, base classes and regression trees."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from htkio.models.macros.emitter import Emitter
from htkio.models.sets import Macro
from htkio.models.transforms import (
    AdaptationTransform,
    BaseClasses,
    InputTransform,
    LinearTransform,
    RegressionTree,
    TransformSet,
)
from htkio.strings import quote, quote_if_needed


class TransformWriter:
    """Writes to `out`. A part that is one of `macros` is written as a reference to it."""

    def __init__(self, out: Emitter, macros: dict[str, dict[str, Macro]]) -> None:
        self.out = out
        self.names = {
            letter: {self._identity(macro.value): name for name, macro in named.items()}
            for letter, named in macros.items()
        }
        self.bodies: dict[str, Callable[[Any], None]] = {
            "a": self._adaptation,
            "b": self._base_classes,
            "f": self._linear,
            "g": self._transform_set,
            "j": self._input_transform,
            "r": self._tree,
            "x": self._matrix,
            "y": lambda bias: out.vector("BIAS", bias),
        }

    @staticmethod
    def _identity(value: Any) -> int:
        return value if isinstance(value, int) else id(value)

    def define(self, letter: str, name: str, value: Any) -> None:
        self.out.macro(letter, name)
        self.bodies[letter](value)

    def part(self, letter: str, value: Any) -> None:
        name = (
            value
            if isinstance(value, str)
            else self.names.get(letter, {}).get(self._identity(value))
        )
        if name is None:
            self.bodies[letter](value)
        else:
            self.out.macro(letter, name)

    def _labelled(self, keyword: str, text: str) -> None:
        self.out.keyword(keyword, end=b"")
        self.out.text(text)

    def _base_classes(self, classes: BaseClasses) -> None:
        out = self.out
        self._labelled("MMFIDMASK", f" {quote_if_needed(classes.model_mask)}\n")
        self._labelled(
            "PARAMETERS", f" {quote(classes.parameters) if out.binary else classes.parameters}"
        )
        out.newline()
        if classes.stream_widths:
            out.keyword("STREAMINFO", len(classes.stream_widths), *classes.stream_widths)
        out.keyword("NUMCLASSES", len(classes.item_lists), wide=True)
        for number, item_list in enumerate(classes.item_lists, 1):
            out.keyword("CLASS", number, wide=True, end=b" ")
            out.text(f"{item_list}\n")

    def _tree(self, tree: RegressionTree) -> None:
        self.out.keyword("BASECLASS", end=b"")
        self.part("b", tree.base_classes)
        nodes = [1]
        for node in nodes:
            members = tree.children.get(node) or tree.leaf_classes[node]
            keyword = "NODE" if node in tree.children else "TNODE"
            self.out.keyword(keyword, node, len(members), *members, wide=True)
            nodes += tree.children.get(node, ())

    def _matrix(self, matrix: NDArray[np.float32]) -> None:
        self.out.keyword("XFORM", *matrix.shape)
        self.out.reals(matrix)

    def _linear(self, linear: LinearTransform) -> None:
        out, sizes = self.out, [block.shape[1] for block in linear.blocks]
        out.keyword("VECSIZE", sum(sizes), wide=True)
        if linear.bias is not None:
            out.keyword("OFFSET")
            self.part("y", linear.bias)
        if linear.log_det:
            out.keyword("LOGDET", end=b"")
            out.reals(linear.log_det)
        out.keyword("BLOCKINFO", len(sizes), *sizes, wide=True)
        for number, block in enumerate(linear.blocks, 1):
            out.keyword("BLOCK", number, wide=True)
            self.part("x", block)
        if linear.variance_floor is not None:
            out.vector("VARIANCE", linear.variance_floor)

    def _transform_set(self, transform_set: TransformSet) -> None:
        self._labelled("XFORMKIND", f"{transform_set.kind}\n")
        self.out.keyword("NUMXFORMS", len(transform_set.transforms), wide=True)
        for number, linear in enumerate(transform_set.transforms, 1):
            self.out.keyword("LINXFORM", number, wide=True)
            self.part("f", linear)

    def _adaptation(self, transform: AdaptationTransform) -> None:
        out = self.out
        self._labelled("ADAPTKIND", f"{transform.adapt_kind}\n")
        out.keyword("BASECLASS", end=b"")
        self.part("b", transform.base_classes)
        if transform.parent is not None:
            out.keyword("PARENTXFORM", end=b"")
            self.part("a", transform.parent)
        out.keyword("XFORMSET")
        self.part("g", transform.transform_set)
        out.keyword("XFORMWGTSET")
        for number, choice in enumerate(transform.class_transforms, 1):
            out.keyword("CLASSXFORM", number, choice, wide=True, end=b"")
            out.text("\n")

    def _input_transform(self, transform: InputTransform) -> None:
        self._labelled("MMFIDMASK", f" {quote_if_needed(transform.model_mask)} <{transform.kind}>")
        if transform.before_derivatives:
            self.out.keyword("PREQUAL", end=b"")
        self.out.newline()
        self.out.keyword("LINXFORM", end=b"")
        self.part("f", transform.transform)
