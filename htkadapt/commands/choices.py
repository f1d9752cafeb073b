"""From the arguments that describe a clustering to what the library takes."""

from argparse import Namespace
from typing import Any

import numpy as np

from htkadapt.commands.data import Data, load_data
from htkadapt.inputs import load_config
from htkio import HTKError, read_script
from htkio.errors import some_of
from htkio.features import load_alike
from tracking.evidence import Moments
from tracking.recipes import Limits, Recipe
from tracking.representations import Sources
from tracking.stored import read_moments, read_transforms
from tracking.tables import segment_names
from tracking.timeline import BroadcastName

USUAL_PERIOD = 0.01


def recipe_settings(options: Namespace) -> dict[str, Any]:
    """The fields of a `Recipe` that were given."""
    return {
        name: value
        for name in Recipe._fields
        if (value := getattr(options, name, None)) is not None
    }


def limits_of(options: Namespace, period: float) -> Limits:
    if options.count and (options.min_clusters or options.max_clusters):
        raise HTKError(5020, "give either -n, or --min-clusters and --max-clusters")
    fewest, most = options.count or options.min_clusters or 1, options.count or options.max_clusters
    return Limits(fewest, most, options.min_speech / period)


def measured_sources(data: Data, need_alignment: bool) -> Sources:
    """From the features, which are aligned only if transforms are needed."""
    if need_alignment or data.options.stats:
        sources = Sources.of(data.observe())
        sources.names = data.names
        return sources
    first = data.loader.load(data.entries[0])

    moments = Moments.of(load() for load in load_alike(data.loader, data.entries))
    return Sources(
        data.names, first.kind.order_sizes(first.values.shape[1]), moments.frames, moments
    )


def _stored_sources(options: Namespace, need_frames: bool) -> Sources:
    order = load_config(options.configs).read_order
    scripts = filter(None, [options.covariances, options.transforms])
    lists = [read_script(path) for path in scripts]
    names = segment_names([entry.logical for entry in lists[0]])
    if names != segment_names([entry.logical for entry in lists[-1]]):
        raise HTKError(
            5051,
            f"{options.covariances} and {options.transforms} must list the same segments in order",
        )
    parsed = list(map(BroadcastName.parse, names))
    if need_frames and None in parsed:
        unknown = some_of(
            [name for name, parts in zip(names, parsed, strict=True) if parts is None], 3
        )
        raise HTKError(
            5020,
            f"these settings need each segment's length, which the names {unknown} do not give",
        )
    frames = [max(parts.end - parts.start, 1) if parts else 1 for parts in parsed]
    sources = Sources(names, (), np.array(frames))
    if options.transforms:
        kind, transforms, sources.order_sizes = read_transforms(
            [entry.path for entry in lists[-1]], order
        )
        sources.transforms[kind] = transforms
    if options.covariances:
        sources.moments, sizes = read_moments([entry.path for entry in lists[0]], frames, order)
        if options.transforms and sum(sizes) != sum(sources.order_sizes):
            raise HTKError(7030, "the transforms and the covariances differ in size")
        sources.order_sizes = sizes
    return sources


def sources_and_recipe(options: Namespace) -> tuple[Sources, Recipe, Data | None]:
    """From HTK's stored transforms or covariances if any are named, or else from the data."""
    recipe = Recipe(**recipe_settings(options))
    if not (options.transforms or options.covariances):
        data = load_data(options)
        return measured_sources(data, recipe.needs_transforms), recipe, data
    if options.scripts:
        raise HTKError(5020, "give either -S, or --transforms and --covariances")
    sources = _stored_sources(
        options, recipe.needs_frames or bool(getattr(options, "min_speech", 0))
    )
    if options.representation is None and sources.moments is None:
        recipe = recipe._replace(
            representation="data-matrix" if "CMLLR" in sources.transforms else "model-matrix"
        )
    return sources, recipe, None
