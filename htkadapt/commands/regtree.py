"""Build a regression tree and its base classes from models and HERest's statistics file."""

from argparse import ArgumentParser, Namespace

from htkadapt.commands.arguments import MANY, positive


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-H", dest="mmfs", metavar="MMF", required=True, help="model file", **MANY)
    add("-C", dest="configs", metavar="CONFIG", help="HTK configuration file", **MANY)
    add("--hmm-list", metavar="LIST", help="default: every model under its own name")
    add("-s", "--occupancies", metavar="FILE", required=True, help="from HERest -s")
    add(
        "-n",
        dest="leaves",
        metavar="K",
        type=positive,
        default=32,
        help="the number of base classes (default: 32)",
    )
    add(
        "--apart",
        metavar="MODEL",
        help="a name or pattern, such as sil, for a branch of its own",
        **MANY,
    )
    add("-o", dest="output", metavar="STEM", required=True, help="writes STEM.base and STEM.tree")


def run(options: Namespace) -> None:
    import os

    from htkadapt.commands.output import check_outputs, save
    from htkadapt.inputs import load_config
    from htkio import read_models
    from htkio.accumulators import read_occupancies
    from htkio.mmf import format_records
    from mllr.trees import build_tree

    check_outputs(options, [f"{options.output}.base", f"{options.output}.tree"])
    models = read_models(
        options.mmfs, options.hmm_list, order=load_config(options.configs).read_order
    )
    base, tree = build_tree(
        models, read_occupancies(options.occupancies, models), options.leaves, options.apart
    )
    folder, stem = os.path.split(options.output)
    files = {f"{stem}.base": base, f"{stem}.tree": tree._replace(base_classes=f"{stem}.base")}
    save(folder or ".", {name: format_records({name: record}) for name, record in files.items()})  # type: ignore[dict-item]
    print(
        f"Wrote {len(base.item_lists)} classes to {options.output}.base, and {options.output}.tree"
    )
