"""Run track on a small show of synthetic speech, which comes with its models."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from htkadapt.commands.arguments import add_backend
from htkadapt.commands.track import track_data
from htkadapt.commands.values import given
from tracking.data import Data

SHOW = Path(__file__).parent.parent / "demo"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", dest="output", metavar="DIR", default="demo-output", help="(%(default)s)"
    )
    add_backend(parser)


def run(options: Namespace) -> None:
    print("A synthetic show: five espeak-ng voices, with models trained on other voices.")
    files = (SHOW / name for name in ("show.scp", "plp.cfg", "models.mmf", "phones.mlf"))
    where = given(options, "backend", "device", "scheduler")
    track_data(Data(*files, folder=str(SHOW), **where), options.output)  # type: ignore[misc, arg-type]
