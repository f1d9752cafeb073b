"""A model set's tables while its files are being read."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

import numpy as np
from numpy.typing import NDArray

from htkio.models.macros.bulk import PlainComponents
from htkio.models.sets import ABSENT, Gaussians, Hmm, Macro, Mixtures, ModelSet, Options, State

Rows = list[NDArray[np.float32]]


def _stack(
    parts: Sequence[NDArray[np.float32]], width: int, rank: int
) -> tuple[NDArray[np.float32], NDArray[np.int32]]:
    """Join [row, dimension, ...] arrays, padding with zeros; also each row's own width."""
    counts = [len(part) for part in parts]
    table, at = np.zeros((sum(counts),) + (width,) * rank, np.float32), 0
    for part in parts:
        table[(slice(at, at + len(part)), *map(slice, part.shape[1:]))] = part
        at += len(part)
    return table, np.repeat(np.array([part.shape[1] for part in parts], np.int32), counts)


@dataclass
class Tables:
    """The fields of `ModelSet` as lists that grow."""

    options: Options = field(default_factory=Options)
    means: Rows = field(default_factory=list)
    variances: Rows = field(default_factory=list)
    inverse_covariances: Rows = field(default_factory=list)
    gaussians: list[tuple[int, int, bool, float]] = field(default_factory=list)
    starts: list[int] = field(default_factory=lambda: [0])
    component_gaussians: list[int] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    plain: dict[tuple[int, bool], PlainComponents] = field(default_factory=dict)
    states: list[State] = field(default_factory=list)
    vectors: Rows = field(default_factory=list)
    transitions: Rows = field(default_factory=list)
    hmms: list[Hmm] = field(default_factory=list)
    macros: dict[str, dict[str, Macro]] = field(
        default_factory=lambda: {letter: {} for letter in "abdfghijmrstuvwxy"}
    )
    files: list[str] = field(default_factory=list)

    def add_plain_states(self, sizes: list[int]) -> None:
        """Of one stream, with so many components each, which `plain` holds."""
        self.starts += accumulate(sizes, initial=self.starts.pop())
        self.component_gaussians += [ABSENT] * sum(sizes)
        self.weights += [0.0] * sum(sizes)
        self.states += [State()] * len(sizes)

    def finish(self) -> ModelSet:
        means, variances = [row[None] for row in self.means], [row[None] for row in self.variances]
        gaussians = [np.array(self.gaussians, np.float64).reshape(-1, 4)]
        component_gaussians = np.array(self.component_gaussians, np.int32)
        weights = np.array(self.weights, np.float32)
        decoded = 0
        for plain in self.plain.values():
            table, rows = plain.decode(), decoded + np.arange(len(plain.slots))
            slots = np.array(plain.slots, np.intp)
            component_gaussians[slots], weights[slots] = len(self.gaussians) + rows, table[:, 0]
            means.append(table[:, 1 : plain.width + 1])
            variances.append(table[:, plain.width + 1 : -1])
            columns = len(self.means) + rows, len(self.variances) + rows, 0 * rows, table[:, -1]
            gaussians.append(np.column_stack(columns))
            decoded += len(rows)

        width = max(self.options.stream_widths, default=0)
        mean, covariance, full, gconst = np.concatenate(gaussians).T
        return ModelSet(
            self.options,
            *_stack(means, width, 1),
            *_stack(variances, width, 1),
            *_stack([matrix[None] for matrix in self.inverse_covariances], width, 2),
            Gaussians(
                mean.astype(np.int32),
                covariance.astype(np.int32),
                full.astype(bool),
                gconst.astype(np.float32),
            ),
            Mixtures(np.array(self.starts, np.int32), component_gaussians, weights),
            self.states,
            self.vectors,
            self.transitions,
            self.hmms,
            self.macros,
            self.files,
        )
