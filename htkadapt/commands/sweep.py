"""Make the thesis's whole grid of clusterings, and score each by the figure of merit."""

from argparse import ArgumentParser, Namespace

from htkadapt.commands.arguments import add_data, add_output, data_of
from htkadapt.progress import progress
from htkio.outputs import in_folder
from tracking.papers.sweeping import require_sweepable, sweep
from tracking.reports.sweep_chart import SETTINGS, SWEEP_FILES, save_sweep


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    add_output(parser)


def run(options: Namespace) -> None:
    data = data_of(options)
    data.check_outputs(*in_folder(options.output, SWEEP_FILES))
    require_sweepable(len(data.segments))
    with progress("aligning", len(data.segments)) as advance:
        evidence = data.observe(advance)
    merit = evidence.merit
    merit.warn_of_identities()
    with progress("trees built") as advance:
        results = sweep(evidence, advance)
    save_sweep(options.output, results, merit)
    for count in sorted({result.clusters for result in results}):
        best = max((r for r in results if r.clusters == count), key=lambda r: r.fom)
        settings = " ".join(f"--{name} {getattr(best.recipe, name)}" for name in SETTINGS)
        print(
            f"Best with {count} clusters: FOM {best.fom:.1f} ({merit.share(best.fom):.1%}), by {settings}"
        )
    print(f"{len(results)} clusterings are in {options.output}")
