"""Make the thesis's whole grid of clusterings, and score each by the figure of merit."""

from argparse import ArgumentParser, Namespace

from htkadapt.commands.arguments import add_data, add_output_folder

_SETTINGS = "representation", "coefficients", "distance", "symmetrise", "method"


def configure(parser: ArgumentParser) -> None:
    add_data(parser)
    add_output_folder(parser)


def run(options: Namespace) -> None:
    from htkadapt.commands.data import load_data
    from htkadapt.commands.output import check_outputs, in_folder, save
    from htkadapt.progress import progress
    from tracking.reports.sweep_chart import sweep_chart
    from tracking.sweeping import sweep
    from tracking.tables import format_table

    check_outputs(options, in_folder(options.output, ["sweep.tsv", "sweep.svg"]))
    data = load_data(options)
    evidence = data.observe()
    merit = evidence.merit
    merit.warn_of_identities(data.names)
    with progress("trees built") as advance:
        results = sweep(evidence, advance)
    rows = [
        [
            *(getattr(r.recipe, name) for name in _SETTINGS),
            r.clusters,
            r.fom,
            round(merit.share(r.fom), 5),
        ]
        for r in results
    ]
    table = format_table([(*_SETTINGS, "clusters", "fom", "share"), *rows])
    save(options.output, {"sweep.tsv": table, "sweep.svg": sweep_chart(results, merit)})
    for count in sorted({result.clusters for result in results}):
        best = max((r for r in results if r.clusters == count), key=lambda r: r.fom)
        settings = " ".join(f"--{name} {getattr(best.recipe, name)}" for name in _SETTINGS)
        print(
            f"Best with {count} clusters: FOM {best.fom:.1f} ({merit.share(best.fom):.1%}), by {settings}"
        )
    print(f"{len(results)} clusterings are in {options.output}")
