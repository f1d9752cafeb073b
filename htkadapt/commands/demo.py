"""Run recognise on a small show of synthetic speech, which comes with its models."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from htkadapt.commands.arguments import add_backend
from htkadapt.commands.recognise import recognise_data
from htkadapt.commands.values import given
from tracking.data import Data
from tracking.recognition import LoopOptions

SHOW = Path(__file__).parent.parent / "demo"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o", dest="output", metavar="DIR", default="demo-output", help="(%(default)s)"
    )
    add_backend(parser)


def run(options: Namespace) -> None:
    print("A synthetic show: five espeak-ng voices, with models trained on other voices.")
    data = Data(
        SHOW / "show.scp",
        SHOW / "plp.cfg",
        SHOW / "models.mmf",
        dictionary=str(SHOW / "show.dict"),
        folder=str(SHOW),
        **given(options, "backend", "device", "scheduler"),
    )
    language_model, reference = str(SHOW / "show.arpa"), str(SHOW / "show.stm")
    recognise_data(data, language_model, options.output, LoopOptions(), reference)
