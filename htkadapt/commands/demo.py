"""Run track on a small show of synthetic speech, which comes with its models."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from htkadapt.commands import track
from htkadapt.commands.arguments import add_backend

SHOW = Path(__file__).parent.parent / "demo"


def configure(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-o",
        dest="output",
        metavar="DIR",
        default="demo-output",
        help="folder for the results (default: %(default)s)",
    )
    add_backend(parser)


def run(options: Namespace) -> None:
    from htkadapt.commands.data import Data
    from htkio import read_script

    parser = ArgumentParser()
    track.configure(parser)
    files = {"-S": "show.scp", "-C": "plp.cfg", "-H": "models.mmf", "-I": "phones.mlf"}
    words = [word for switch, name in files.items() for word in (switch, str(SHOW / name))]
    options = parser.parse_args([*words, f"-o={options.output}"], options)
    entries = [e._replace(path=str(SHOW / e.path)) for e in read_script(options.scripts.pop())]
    print("A synthetic show: five espeak-ng voices, with models trained on other voices.")
    track.track_data(Data(options, entries))
