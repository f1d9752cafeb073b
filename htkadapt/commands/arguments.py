"""The arguments that several commands share. Importing this loads no numerical library."""

import math
from argparse import ArgumentParser, ArgumentTypeError
from typing import Any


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
    group = parser.add_argument_group("computation")
    group.add_argument(
        "--backend", choices=["cpu", "torch"], help="default: HTKADAPT_BACKEND, or cpu"
    )
    group.add_argument("--device", help="a PyTorch device, such as cuda:0")


def add_data(parser: ArgumentParser) -> None:
    """DATA: the segments, their labels, the models, and the kind of transform."""
    group = parser.add_argument_group("data")
    many: dict[str, Any] = {"action": "append", "default": []}
    group.add_argument(
        "-S", dest="scripts", metavar="LIST", required=True, help="script file of segments", **many
    )
    group.add_argument(
        "-C", dest="configs", metavar="CONFIG", help="HTK configuration file", **many
    )
    group.add_argument("-H", dest="mmfs", metavar="MMF", required=True, help="model file", **many)
    group.add_argument("-I", dest="mlfs", metavar="MLF", help="model-level transcriptions", **many)
    group.add_argument("-L", dest="label_folder", metavar="DIR", help="folder of label files")
    group.add_argument("--hmm-list", metavar="LIST", help="default: every model under its own name")
    group.add_argument(
        "-t", dest="beam", metavar="BEAM", type=amount, help="prune the alignment (default: no)"
    )

    group = parser.add_argument_group("transforms")
    group.add_argument(
        "--transform",
        choices=["data", "model"],
        default="data",
        help="data-based (CMLLR, the default) or model-based (MLLRMEAN)",
    )
    group.add_argument(
        "--blocks",
        type=_blocks,
        default="orders",
        help="orders (one for each order of derivative, the default), full, diagonal, or sizes such as 13,26",
    )
    add_backend(parser)
