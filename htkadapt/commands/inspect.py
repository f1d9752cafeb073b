"""Say what HTK files hold; or, with -S, check lists, labels and models against each other."""

from argparse import ArgumentParser, Namespace

from htkadapt.commands.arguments import add_inputs


def configure(parser: ArgumentParser) -> None:
    parser.add_argument("files", nargs="*", metavar="FILE", help="of any of HTK's kinds, or audio")
    add_inputs(parser.add_argument_group("a set to check").add_argument)


def _printable(value: object) -> str:
    """A file must not be able to send the terminal commands."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in str(value))


def run(options: Namespace) -> None:
    from htkadapt.commands.checking import check_set
    from htkadapt.inputs import load_config
    from htkio import HTKError
    from htkio.describing import describe

    if not (options.files or options.scripts or options.mmfs):
        raise HTKError(5020, "name some files, or a set with -S, -H and -I")
    config, faults, macro_files = load_config(options.configs), [], list[str]()
    for path in options.files:
        try:
            facts = describe(path, config, macro_files)
        except HTKError as problem:
            faults.append(str(problem))
            continue
        macro_files += [path] * ("macros" in facts and "HMMs" not in facts)
        print(f"{_printable(path)}: {facts.pop('holds')}")
        for name, value in facts.items():
            print(f"    {_printable(name)}: {_printable(value)}")
    if options.scripts or options.mmfs:
        summary, found = check_set(options, config)
        print(summary)
        faults += found
    if faults:
        listed = "".join(f"\n    {_printable(fault)}" for fault in faults)
        raise HTKError(
            5050, f"found {len(faults)} {'fault' if len(faults) == 1 else 'faults'}:{listed}"
        )
