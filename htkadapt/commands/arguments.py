"""The arguments that several commands share. One that is not given keeps the library's default."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from dataclasses import fields
from typing import Any

from gmm.backends.choice import BACKENDS
from htkadapt.commands.values import amount, given, positive
from mllr import TransformOptions
from tracking.clustering.limits import Limits
from tracking.data import Data
from tracking.papers.names import CRITERIA, METHODS, REPRESENTATIONS, SYMMETRISATIONS
from tracking.speakers.joining import SAME_SPEAKER

MANY: dict[str, Any] = {"action": "append"}
Adder = Callable[..., object]
_MODELS = "model file (default: train a mixture)"
_KINDS = {"data": "CMLLR", "model": "MLLRMEAN"}


def _blocks(text: str) -> str | tuple[int, ...]:
    return text if text in ("orders", "full", "diagonal") else tuple(map(positive, text.split(",")))


def data_of(options: Namespace) -> Data:
    transforms = TransformOptions(
        _KINDS.get(getattr(options, "transform", "")),
        **given(options, "blocks", "base_classes", "tree", "threshold"),
    )
    return Data(transforms=transforms, **given(options, *(own.name for own in fields(Data))))


def add_backend(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("computation").add_argument
    add("--backend", choices=BACKENDS, help="default: HTKADAPT_BACKEND, or by the device")
    add("--device", help="cpu, cuda, cuda:1, ...; the default, auto, takes a GPU for a large job")
    add("--scheduler", metavar="ADDRESS", help="align on the workers of this Dask scheduler")


def add_models(add: Adder, what: str = _MODELS) -> None:
    add("-C", dest="configs", metavar="CONFIG", help="HTK configuration file", **MANY)
    add("-H", dest="mmfs", metavar="MMF", help=what, **MANY)


def add_mixture(add: Adder) -> None:
    add("--components", metavar="N", type=positive, help=f"of that mixture ({Data.components})")
    add("--save-model", metavar="MMF", help="save that mixture, for later use with -H")


def add_speech(add: Adder, models: str = _MODELS) -> None:
    add("-S", dest="scripts", metavar="LIST", help="script, Kaldi directory or RTTM file", **MANY)
    add("--recording", dest="recordings", metavar="FILE", help="one that an RTTM names", **MANY)
    add_models(add, models)
    add("--hmm-list", metavar="LIST", help="default: every model under its own name")
    add("-J", dest="search", metavar="DIR", help="folder of classes, trees and transforms", **MANY)


def add_inputs(add: Adder) -> None:
    add_speech(add)
    add("-I", dest="mlfs", metavar="MLF", help="transcripts (default: do without)", **MANY)
    add("-L", dest="label_folder", metavar="DIR", help="folder of label files")
    add("--dict", dest="dictionary", metavar="FILE", help="if the transcripts are words")
    add("--boundary", metavar="WORD", help="goes at each end (default: a word pronounced sil)")
    add("-t", dest="beam", type=amount, help="leave out what does not fit within this beam")


def add_input_transforms(add: Adder) -> None:
    add("-a", dest="input_extension", metavar="EXT", help="align under the transform SPEAKER.EXT")
    add("--mask", help="finds SPEAKER in a file name, as HERest's -h does")


def add_data(parser: ArgumentParser) -> None:
    """DATA: the segments, their labels, the models, and the kind of transform."""
    add_inputs(add := parser.add_argument_group("data").add_argument)
    add_mixture(add)
    add("--stats", metavar="FILE", help="from accumulate, in place of the rest", **MANY)
    add = parser.add_argument_group("transforms (these override the HADAPT variables)").add_argument
    add("--transform", choices=_KINDS, help="CMLLR (the default) or MLLRMEAN")
    add("--blocks", type=_blocks, help="orders (the default), full, diagonal, or sizes like 13,26")
    add("--classes", dest="base_classes", metavar="NAME", help="base classes: a transform for each")
    add("--regtree", dest="tree", metavar="NAME", help="a regression tree")
    add("--threshold", type=amount, help="frames for a transform (1000 with classes, or else 0)")
    add_input_transforms(add)
    add_backend(parser)


def add_measure(parser: ArgumentParser, **how: Any) -> None:
    add = parser.add_argument_group("distance").add_argument
    names = ", ".join(REPRESENTATIONS)
    add("--representation", metavar="NAME", choices=REPRESENTATIONS, help=names, **how)
    add("--distance", metavar="NAME", help="d1 to d23, a name, gish, gish-covariance or bic", **how)
    add("--coefficients", metavar="ORDERS", help="any of the letters sdat, or all (default: s)")
    add("--symmetrise", choices=SYMMETRISATIONS, help="default: none")
    if not how:
        add("--weight", type=amount, help="of the penalty in bic, and in Jin's additive criteria")


def add_counts(add: Adder) -> None:
    add("-n", dest="count", metavar="K", type=positive, help="the number of clusters")
    add("--min-clusters", dest="fewest", metavar="K", type=positive, help="if that is not given")
    add("--max-clusters", dest="most", metavar="K", type=positive, help="likewise")
    add("--min-speech", metavar="SECONDS", type=amount, help="in each cluster")


def add_voices(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("speakers").add_argument
    add("--known", metavar="NAME=FILE", help="a sample of someone to name, or a folder", **MANY)
    add("--embedding", metavar="MODEL", help="resemblyzer (the default), none, or an ONNX model")
    add("--models", metavar="DIR", help="holds the networks, or none (default: download them)")
    add("--same-speaker", type=amount, help=f"to 1; higher gives more speakers ({SAME_SPEAKER})")


def limits_of(options: Namespace) -> Limits:
    return Limits.of(**given(options, "count", "fewest", "most", "min_speech"))


def add_clustering(parser: ArgumentParser) -> None:
    add_counts(add := parser.add_argument_group("clustering").add_argument)
    add("--method", metavar="NAME", choices=METHODS, help=", ".join(METHODS))
    add("--criterion", choices=CRITERIA, help="Jin's penalty (default: product)")
    add_measure(parser)


def add_output(parser: ArgumentParser, what: str = "DIR") -> None:
    parser.add_argument("-o", dest="output", metavar=what, required=True, help="for the results")
