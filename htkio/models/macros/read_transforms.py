"""The grammar of transforms, base classes and regression trees."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from htkio.models.macros.scanner import Scanner
from htkio.models.sets import Macro
from htkio.models.transforms import (
    TRANSFORM_KINDS,
    AdaptationTransform,
    BaseClasses,
    InputTransform,
    LinearTransform,
    RegressionTree,
    TransformSet,
)

MAX_CASCADE = 32
_MAX_COUNT = 1 << 24


class TransformGrammar:
    """Reads from `scanner`; references to shared parts resolve through `macros`."""

    def __init__(self, scanner: Scanner, macros: dict[str, dict[str, Macro]]) -> None:
        self.scanner, self.macros = scanner, macros
        self.bodies: dict[str, Callable[[], Any]] = {
            "a": self._adaptation,
            "b": self._base_classes,
            "f": self._linear,
            "g": self._transform_set,
            "j": self._input_transform,
            "r": self._tree,
            "x": self._matrix,
            "y": self._bias,
        }

    def part(self, letter: str) -> Any:
        """What a reference to an earlier macro stands for, or else an inline definition."""
        if not self.scanner.accept(f"~{letter}"):
            return self.bodies[letter]()
        name = self.scanner.name()
        if name not in self.macros[letter]:
            raise self.scanner.error(f'~{letter} "{name}" is used before it is defined', 7035)
        return self.macros[letter][name].value

    def name_or_body(self, letter: str) -> Any:
        """For macros that may live in a file of their own, which is looked for when needed."""
        return self.scanner.name() if self.scanner.accept(f"~{letter}") else self.bodies[letter]()

    def _count(self, keyword: str, least: int = 1, most: int = _MAX_COUNT) -> int:
        self.scanner.expect(keyword)
        return self.scanner.integer(least, most, wide=True)

    def _counted_integers(self) -> tuple[int, ...]:
        count = self.scanner.integer(1, _MAX_COUNT, wide=True)
        return tuple(self.scanner.integer(1, _MAX_COUNT, wide=True) for _ in range(count))

    def _base_classes(self) -> BaseClasses:
        scanner = self.scanner
        scanner.expect("MMFIDMASK")
        mask = scanner.name()
        scanner.expect("PARAMETERS")
        parameters = scanner.word("MIXBASE", "MEANBASE", "COVBASE")
        widths: tuple[int, ...] = ()
        if scanner.accept("STREAMINFO"):
            widths = tuple(scanner.integer() for _ in range(scanner.integer()))
        item_lists = []
        for number in range(1, self._count("NUMCLASSES") + 1):
            self._count("CLASS", number, number)
            item_lists.append(scanner.item_list())
        return BaseClasses(item_lists, mask, parameters, widths)

    def _tree(self) -> RegressionTree:
        self.scanner.expect("BASECLASS")
        tree = RegressionTree(self.name_or_body("b"), {}, {})
        awaited = {1}
        while awaited:
            leaf = self.scanner.peek() == "TNODE"
            node = self._count("TNODE" if leaf else "NODE")
            if node not in awaited:
                raise self.scanner.error(f"node {node} is repeated, or comes before its parent")
            awaited.remove(node)
            members = self._counted_integers()
            (tree.leaf_classes if leaf else tree.children)[node] = members
            for child in () if leaf else members:
                if child in awaited or child in tree.children or child in tree.leaf_classes:
                    raise self.scanner.error(f"node {child} has two parents")
                awaited.add(child)
        return tree

    def _bias(self) -> NDArray[np.float32]:
        self.scanner.expect("BIAS")
        return self.scanner.reals(self.scanner.integer())

    def _matrix(self) -> NDArray[np.float32]:
        self.scanner.expect("XFORM")
        rows, columns = self.scanner.integer(), self.scanner.integer()
        return self.scanner.reals(rows * columns).reshape(rows, columns)

    def _linear(self) -> LinearTransform:
        scanner = self.scanner
        size = self._count("VECSIZE")
        bias = self.part("y") if scanner.accept("OFFSET") else None
        log_det = scanner.real() if scanner.accept("LOGDET") else 0.0
        scanner.expect("BLOCKINFO")
        block_sizes, blocks = self._counted_integers(), []
        for number in range(1, len(block_sizes) + 1):
            self._count("BLOCK", number, number)
            blocks.append(self.part("x"))
        rows, columns = np.sum([block.shape for block in blocks], axis=0)
        if size not in (rows, columns) or (bias is not None and len(bias) != rows):
            raise scanner.error(f"the blocks and bias do not fit <VECSIZE> {size}")
        floor = scanner.reals(scanner.integer()) if scanner.accept("VARIANCE") else None
        return LinearTransform(blocks, bias, log_det, floor)

    def _transform_set(self) -> TransformSet:
        self.scanner.expect("XFORMKIND")
        result = TransformSet(self.scanner.word(*TRANSFORM_KINDS), [])
        for number in range(1, self._count("NUMXFORMS", least=0) + 1):
            self._count("LINXFORM", number, number)
            result.transforms.append(self.part("f"))
        return result

    def _adaptation(self, depth: int = 1) -> AdaptationTransform:
        scanner = self.scanner
        if depth > MAX_CASCADE:
            raise scanner.error(f"more than {MAX_CASCADE} transforms are nested")
        scanner.expect("ADAPTKIND")
        adapt_kind = scanner.word("BASE", "TREE")
        scanner.expect("BASECLASS")
        base_classes = self.name_or_body("b")
        parent: str | AdaptationTransform | None = None
        if scanner.accept("PARENTXFORM"):
            parent = scanner.name() if scanner.accept("~a") else self._adaptation(depth + 1)
        scanner.expect("XFORMSET")
        transform_set = self.part("g")
        scanner.expect("XFORMWGTSET")
        choices: list[int] = []
        while not choices or scanner.peek() == "CLASSXFORM":
            self._count("CLASSXFORM", len(choices) + 1, len(choices) + 1)
            choices.append(scanner.integer(0, len(transform_set.transforms), wide=True))
        return AdaptationTransform(transform_set, choices, base_classes, adapt_kind, parent)

    def _input_transform(self) -> InputTransform:
        scanner = self.scanner
        scanner.expect("MMFIDMASK")
        mask = scanner.name()
        kind = scanner.kind()
        before_derivatives = scanner.accept("PREQUAL")
        scanner.expect("LINXFORM")
        return InputTransform(self.part("f"), kind, mask, before_derivatives)
