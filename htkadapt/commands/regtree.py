"""Build a regression tree and its base classes from models and HERest's statistics file."""

from argparse import ArgumentParser, Namespace

from htkadapt.commands.arguments import MANY, data_of
from htkadapt.commands.values import given, positive
from htkio import read_models
from htkio.models.accumulators import read_occupancies
from mllr.trees import LEAVES, build_tree, write_tree


def configure(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("-H", dest="mmfs", metavar="MMF", required=True, help="model file", **MANY)
    add("-C", dest="configs", metavar="CONFIG", help="HTK configuration file", **MANY)
    add("--hmm-list", metavar="LIST", help="default: every model under its own name")
    add("-s", "--occupancies", metavar="FILE", required=True, help="from HERest -s")
    add("-n", dest="leaves", metavar="K", type=positive, help=f"base classes ({LEAVES})")
    add("--apart", metavar="MODEL", help="a name or pattern for a branch of its own", **MANY)
    add("-o", dest="output", metavar="STEM", required=True, help="writes STEM.base and STEM.tree")


def run(options: Namespace) -> None:
    data, output = data_of(options), options.output
    data.check_outputs(f"{output}.base", f"{output}.tree", inputs=[options.occupancies])
    models = read_models(data.mmfs, data.hmm_list, order=data.config.read_order)
    occupancies = read_occupancies(options.occupancies, models)
    base, tree = build_tree(models, occupancies, **given(options, "leaves", "apart"))
    write_tree(output, base, tree)
    print(f"Wrote {len(base.item_lists)} classes to {output}.base, and {output}.tree")
