"""The arguments that several commands share. Importing this loads no numerical library."""

import math
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from typing import Any

from tracking.vocabulary import CRITERIA, METHODS, REPRESENTATIONS, SYMMETRISATIONS

MANY: dict[str, Any] = {"action": "append", "default": []}
Adder = Callable[..., object]


def positive(text: str) -> int:
    if not text.isdecimal() or not int(text):
        raise ArgumentTypeError(f"{text} is not a positive whole number")
    return int(text)


def amount(text: str) -> float:
    if not 0 <= float(text) < math.inf:
        raise ArgumentTypeError(f"{text} is not a number of zero or more")
    return float(text)


def _blocks(text: str) -> str | tuple[int, ...]:
    return text if text in ("orders", "full", "diagonal") else tuple(map(positive, text.split(",")))


def add_backend(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("computation").add_argument
    add("--backend", choices=["cpu", "torch"], help="default: HTKADAPT_BACKEND, or by the device")
    add("--device", help="cpu, cuda, cuda:1, ...; the default, auto, takes a GPU for a large job")
    add("--scheduler", metavar="ADDRESS", help="align on the workers of this Dask scheduler")


def add_mixture(add: Adder) -> None:
    add(
        "--components",
        metavar="N",
        type=positive,
        default=64,
        help="of a trained mixture (default: 64)",
    )
    add("--save-model", metavar="MMF", help="save the trained mixture, for later use with -H")


def add_same_speaker(add: Adder) -> None:
    add(
        "--same-speaker",
        metavar="SIMILARITY",
        type=amount,
        default=0.5,
        help="from 0 to 1; higher gives more speakers (default: 0.5)",
    )


def add_inputs(add: Adder) -> None:
    add(
        "-S",
        dest="scripts",
        metavar="LIST",
        help="script file, Kaldi data directory or RTTM file",
        **MANY,
    )
    add("-C", dest="configs", metavar="CONFIG", help="HTK configuration file", **MANY)
    add("-H", dest="mmfs", metavar="MMF", help="model file (default: train a mixture)", **MANY)
    add(
        "-I",
        dest="mlfs",
        metavar="MLF",
        help="transcripts (default: use the models as one mixture)",
        **MANY,
    )
    add("-L", dest="label_folder", metavar="DIR", help="folder of label files")
    add("--hmm-list", metavar="LIST", help="default: every model under its own name")
    add(
        "--dict",
        dest="dictionary",
        metavar="FILE",
        help="pronunciations, if the transcripts are words",
    )
    add(
        "--boundary",
        metavar="WORD",
        help="goes at each end of the words (default: one pronounced sil)",
    )
    add(
        "--recording",
        dest="recordings",
        metavar="FILE",
        help="one that an RTTM list names (default: beside the list)",
        **MANY,
    )
    add(
        "-t",
        dest="beam",
        metavar="BEAM",
        type=amount,
        help="leave out what does not fit within this beam",
    )
    add("-J", dest="search", metavar="DIR", help="folder of classes, trees and transforms", **MANY)


def add_data(parser: ArgumentParser) -> None:
    """DATA: the segments, their labels, the models, and the kind of transform."""
    add = parser.add_argument_group("data").add_argument
    add_inputs(add)
    add_mixture(add)
    add(
        "--stats",
        metavar="FILE",
        help="from accumulate, in place of the rest; may be repeated",
        **MANY,
    )

    add = parser.add_argument_group(
        "transforms (these override the HADAPT variables in CONFIG)"
    ).add_argument
    add(
        "--transform",
        choices=["data", "model"],
        help="data-based (CMLLR, the default) or model-based (MLLRMEAN)",
    )
    add(
        "--blocks",
        type=_blocks,
        help="orders (of derivative, the default), full, diagonal, or sizes such as 13,26",
    )
    add("--classes", metavar="NAME", help="base classes: a transform for each")
    add("--regtree", metavar="NAME", help="a regression tree")
    add(
        "--threshold",
        metavar="FRAMES",
        type=amount,
        help="that a transform needs (default: 1000 with several classes, or else 0)",
    )
    add("-a", dest="input_extension", metavar="EXT", help="align under the transform SPEAKER.EXT")
    add("--mask", default="*.%%%", help="finds SPEAKER in a file name, as HERest's -h does")
    add_backend(parser)


def add_stored_sources(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("HTK's files, one a segment, instead of the data").add_argument
    add("--transforms", metavar="LIST", help="script file of transforms from HERest")
    add("--covariances", metavar="LIST", help="script file of models from HCompV -m")


def add_measure(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("distance").add_argument
    add(
        "--representation",
        metavar="NAME",
        choices=REPRESENTATIONS,
        help=f"{', '.join(REPRESENTATIONS)} (default: covariance)",
    )
    add("--distance", metavar="NAME", help="d1 to d23, their names, gish, gish-covariance or bic")
    add("--coefficients", metavar="ORDERS", help="any of the letters sdat, or all (default: s)")
    add("--symmetrise", choices=SYMMETRISATIONS, help="default: none")
    add("--weight", type=amount, help="of the penalty in bic, and in Jin's root and log criteria")


def add_counts(add: Adder) -> None:
    add("-n", dest="count", metavar="K", type=positive, help="the number of clusters")
    add("--min-clusters", metavar="K", type=positive, help="if the number is not given")
    add("--max-clusters", metavar="K", type=positive, help="likewise")
    add("--min-speech", metavar="SECONDS", type=amount, default=0.0, help="in each cluster")


def add_clustering(parser: ArgumentParser, usual_method: str) -> None:
    add_counts(add := parser.add_argument_group("clustering").add_argument)
    add(
        "--method",
        metavar="NAME",
        choices=METHODS,
        help=f"{', '.join(METHODS)} (default: {usual_method})",
    )
    add("--criterion", choices=CRITERIA, help="Jin's penalty (default: product)")
    add_measure(parser)


def add_output_folder(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", dest="output", metavar="DIR", required=True, help="folder for the results"
    )
