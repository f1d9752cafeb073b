"""Say what HTK files hold; or, with -S, check lists, labels and models against each other."""

from argparse import ArgumentParser, Namespace

from htkadapt.commands.arguments import add_inputs, data_of
from htkadapt.progress import progress
from htkio import HTKError
from htkio.describing import describe_all
from tracking.checking import check_data


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="of any of HTK's kinds, or audio")
    add_inputs(parser.add_argument_group("a set to check").add_argument)


def _printable(value: object) -> str:
    """A file must not be able to send the terminal commands."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def run(options: Namespace) -> None:
    data, faults = data_of(options), []
    if not (options.files or data.scripts or data.mmfs):
        raise HTKError(5020, "name some files, or a set with -S, -H and -I")
    for path, facts in describe_all(options.files, data.config):
        if isinstance(facts, HTKError):
            faults.append(str(facts))
            continue
        print(f"{_printable(path)}: {facts.pop('holds')}")
        for name, value in facts.items():
            print(f"    {_printable(name)}: {_printable(value)}")
    if data.scripts or data.mmfs:
        with progress("checking") as advance:
            summary, found = check_data(data, advance)
        print(summary)
        faults += found
    if faults:
        listed = "".join(f"\n    {_printable(fault)}" for fault in faults)
        raise HTKError(
            5050, f"found {len(faults)} {'fault' if len(faults) == 1 else 'faults'}:{listed}"
        )
