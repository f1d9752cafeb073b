"""A set of HMMs as tables. Tied parameters are rows that several indices point to."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from htkio.errors import HTKError
from htkio.features.kinds import Kind
from htkio.files import encode
from htkio.models.transforms import InputTransform
from htkio.reprs import brief

ABSENT = -1
"""In place of an index."""

MIN_WEIGHT = 1e-5
"""HTK treats a mixture component with no more weight than this as absent."""


@dataclass
class Options:
    """`~o`"""

    kind: Kind | None = None
    stream_widths: tuple[int, ...] = ()
    covariance: str | None = None
    duration: str | None = None
    set_id: str | None = None
    projection_size: int = 0
    input_transform: str | InputTransform | None = None
    parent_transform: str | None = None


class Hmm(NamedTuple):
    states: tuple[int, ...]
    """Emitting states only."""
    transitions: int
    duration: int = ABSENT


class State(NamedTuple):
    """What a state holds beside its mixtures."""

    stream_weights: int = ABSENT
    duration: int = ABSENT
    tied_mixtures: tuple[str | None, ...] = ()
    """For each stream written as `<TMIX>`, the stem of its Gaussians' macro names."""


class Gaussians(NamedTuple):
    """Each field is indexed by Gaussian."""

    mean: NDArray[np.int32]
    covariance: NDArray[np.int32]
    """A row of `inverse_covariances` where `full`, otherwise of `variances`."""
    full: NDArray[np.bool_]
    gconst: NDArray[np.float32]
    """d·ln 2π + ln|Σ| as stored, or NaN where the file has none."""


class Mixtures(NamedTuple):
    """Mixture `state * streams + stream` owns the components `starts[i]:starts[i + 1]`."""

    starts: NDArray[np.int32]
    gaussian: NDArray[np.int32]
    """[component]; ABSENT where the file leaves a component out."""
    weight: NDArray[np.float32]


class Macro(NamedTuple):
    value: Any
    """An index into the table of its type, or a record from `htkio.models.transforms`."""
    file: int
    """The entry of `ModelSet.files` that defines it."""


@brief
@dataclass(eq=False)
class ModelSet:
    """Everything in some macro files. Rows narrower than the widest stream end in zeros."""

    options: Options
    means: NDArray[np.float32]
    """[mean, dimension]"""
    mean_widths: NDArray[np.int32]
    variances: NDArray[np.float32]
    """[variance, dimension]"""
    variance_widths: NDArray[np.int32]
    inverse_covariances: NDArray[np.float32]
    """[covariance, dimension, dimension]"""
    inverse_covariance_widths: NDArray[np.int32]
    gaussians: Gaussians
    mixtures: Mixtures
    states: list[State]
    vectors: list[NDArray[np.float32]]
    """Stream weights and durations."""
    transitions: list[NDArray[np.float32]]
    """Each [from, to], with the entry state first and the exit state last."""
    hmms: list[Hmm]
    macros: dict[str, dict[str, Macro]]
    """By type letter, then name."""
    files: list[str]
    logical: dict[str, int] = field(default_factory=dict)
    """The HMM for each name in the HMM list."""
    macro_files: int = 0
    """How many of `files` were named as macro files. The rest each hold one model."""

    @property
    def plain_kind(self) -> Kind:
        """USER, unless the features' columns reach the models as their kind has them."""
        is_recast = self.streams > 1 or self.options.input_transform
        return Kind("USER") if is_recast else self.options.kind or Kind("USER")

    @property
    def streams(self) -> int:
        return len(self.options.stream_widths)

    @property
    def width(self) -> int:
        return sum(self.options.stream_widths)

    def names(self, letter: str) -> dict[int, str]:
        """The macro name of each table row that has one."""
        return {macro.value: name for name, macro in self.macros[letter].items()}

    def listed_hmms(self) -> list[int]:
        """The physical models that the HMM list names."""
        return sorted(set(self.logical.values()))

    def physical_models(self) -> dict[str, int]:
        """The listed physical models by name, in the order in which HTK goes through them."""
        names, newest_first = self.names("h"), list(dict.fromkeys(self.logical.values()))[::-1]
        in_order = [newest_first[at] for at in htk_order([names[hmm] for hmm in newest_first])]
        return {names[hmm]: hmm for hmm in in_order}

    def components_of(self, hmms: Iterable[int]) -> NDArray[np.bool_]:
        """[component]: whether it has a Gaussian and belongs to one of these models."""
        used = np.zeros(len(self.states), bool)
        used[[state for hmm in hmms for state in self.hmms[hmm].states]] = True
        sizes = np.diff(self.mixtures.starts)
        return np.repeat(np.repeat(used, self.streams), sizes) & (self.mixtures.gaussian != ABSENT)

    def listed_components(self) -> NDArray[np.bool_]:
        return self.components_of(self.listed_hmms())

    @property
    def component_streams(self) -> NDArray[np.int32]:
        sizes = np.diff(self.mixtures.starts)
        return np.repeat(np.arange(len(sizes), dtype=np.int32) % self.streams, sizes)

    @property
    def gaussian_streams(self) -> NDArray[np.int32]:
        streams, present = (
            np.zeros(len(self.gaussians.mean), np.int32),
            self.mixtures.gaussian != ABSENT,
        )
        streams[self.mixtures.gaussian[present]] = self.component_streams[present]
        return streams

    @property
    def covariance_rows(self) -> NDArray[np.intp]:
        """[Gaussian]: counting the variances and then the inverse covariances."""
        return self.gaussians.covariance + len(self.variances) * self.gaussians.full

    @property
    def input_transform(self) -> InputTransform | None:
        reference = self.options.input_transform
        if not isinstance(reference, str):
            return reference
        if reference not in self.macros["j"]:
            raise HTKError(7035, f'the models need ~j "{reference}"; read its file along with them')
        transform: InputTransform = self.macros["j"][reference].value
        return transform

    def with_fresh_gconsts(self) -> "ModelSet":
        gconst = self.computed_gconsts().astype(np.float32)
        return replace(self, gaussians=self.gaussians._replace(gconst=gconst))

    def computed_gconsts(self) -> NDArray[np.float64]:
        """[Gaussian]: d·ln 2π + ln|Σ| from the covariances themselves."""
        covariance, full = self.gaussians.covariance, self.gaussians.full
        log_dets = np.empty(len(full))
        logs = np.log(np.where(self.variances > 0, self.variances, 1))  # the padding adds nothing
        log_dets[~full] = logs.sum(axis=1, dtype=np.float64)[covariance[~full]]
        log_dets[full] = -np.linalg.slogdet(self.padded_inverse_covariances())[1][covariance[full]]
        return self.mean_widths[self.gaussians.mean] * np.log(2 * np.pi) + log_dets

    def padded_inverse_covariances(self) -> NDArray[np.float64]:
        """The inverse covariances with ones on the diagonal beyond each one's width."""
        size = self.means.shape[1]
        beyond = np.arange(size) >= self.inverse_covariance_widths[:, None]
        return self.inverse_covariances + beyond[:, :, None] * np.eye(size)


def htk_order(names: Sequence[str]) -> list[int]:
    """The positions of the names, in the order in which HTK saves macros."""
    if not names:
        return []
    # A name's code is a polynomial in 31 of its bytes. A zero ends each, and adds nothing to it.
    spelled = encode(joined := "\0".join([*names, ""]))
    sizes = 1 + np.array(list(map(len, names if joined.isascii() else map(encode, names))))
    ends = np.cumsum(sizes) - 1
    powers = np.full(sizes.max() + 1, 31, np.uint32)
    powers[:2] = 1
    places = np.repeat(ends, sizes) - np.arange(len(spelled))
    terms = (
        np.frombuffer(spelled, np.int8).astype(np.uint32) * powers.cumprod(dtype=np.uint32)[places]
    )
    codes = np.add.reduceat(terms, ends - sizes + 1, dtype=np.uint32)
    return np.argsort(codes % 250007, kind="stable").tolist()
