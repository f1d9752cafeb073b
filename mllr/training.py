"""Re-estimation under transforms: speaker-adaptive, two-model, single-pass and semi-tied."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gmm import AcousticModel, Utterance
from gmm.backends.interface import Alignment, Work
from gmm.passes import Pass
from gmm.runtime.arrays import as_array_like
from gmm.training import Accumulator, Rules, update
from gmm.training.accumulator import Contribution, summing
from gmm.utterances import Batch, join_features, load_parameters
from htkio import Corpus, HTKError, Kind, ModelSet
from htkio.errors import UnsupportedError, some_of, warn
from htkio.models.accumulators import Accumulators
from htkio.reprs import brief
from mllr.aligning import PassOptions, run_pass
from mllr.applying import Adapter

if TYPE_CHECKING:  # plain re-estimation should not wait for the solver to load
    from mllr.semitied import SemiTied, SemiTiedOptions

SINGLE_PASS_REFUSAL = "single-pass retraining cannot be used with transforms"


@brief
class Trained(NamedTuple):
    """The result of one pass of training."""

    models: ModelSet
    sums: Accumulators
    """With the old models' `log_likelihood` of the `frames`."""
    floored_elements: int
    floored_gaussians: int
    semi_tied: "SemiTied | None" = None


def paired(utterances: Iterable[Utterance], second: Corpus) -> Iterator[Utterance]:
    """For single-pass retraining: each utterance is aligned, but its pair's features are summed."""
    for utterance, segment in zip(utterances, second.segments, strict=True):
        yield utterance._replace(trained_on=partial(second.loader.load, segment.entry))


def _contribute(kind: Kind | None, work: Work, batch: Batch, alignment: Alignment) -> Contribution:
    if any(utterance.trained_on is not None for utterance in work.utterances):
        if (
            work.model.views is not None
            or work.context.views is not None
            or work.model.source.input_transform
        ):
            raise UnsupportedError(2319, SINGLE_PASS_REFUSAL)
        features = []
        for utterance, frames in zip(work.utterances, np.diff(batch.starts), strict=True):
            name = f"the second file for {utterance.name}"
            features.append(load_parameters(work.model, utterance.trained_on, name, kind).values)
            if len(features[-1]) != frames:
                raise HTKError(7326, f"{name} has {len(features[-1])} frames, not {frames}")
        batch = batch.with_features(as_array_like(batch.by_coefficient, join_features(features)[0]))
    return Contribution.of(work.context, batch, alignment)


def sum_for_training(
    adapter: Adapter,
    utterances: Iterable[Utterance],
    updates: str,
    options: PassOptions = PassOptions(),
    kind: Kind | None = None,
) -> Accumulators:
    """`kind` is that of the utterances' `trained_on` features, if it is not the models'."""
    model = adapter.model

    def prepare(space: AcousticModel) -> AcousticModel:
        if options.parents and (
            space.means is not model.means or space.precisions is not model.precisions
        ):
            raise UnsupportedError(999, "parent transforms must be CMLLR or SEMIT to train models")
        return space

    count_arcs = "t" in updates and options.guide is None
    if "t" in updates and not count_arcs:
        warn("two-model re-estimation leaves the transitions as they are")
    accumulator = Accumulator(model, updates)
    job = Pass(partial(_contribute, kind), count_arcs=count_arcs, condense=summing(model, updates))
    for _, contribution in run_pass(adapter, utterances, options, prepare, job, True):
        accumulator.add(contribution)
    return accumulator.totals()


def reestimate(
    adapter: Adapter,
    sums: Accumulators,
    rules: Rules = Rules(),
    kind: Kind | None = None,
    semi_tied: "SemiTiedOptions | None" = None,
) -> Trained:
    """New models from the sums, with a warning of any parts that could not be updated."""
    if not sums.frames:
        raise HTKError(7324, "the sums hold no frames")
    if rules.variance_floors is None:
        rules = replace(rules, variance_floors=adapter.variance_floors())
    if semi_tied:
        rules = replace(rules, updates=re.sub("[mv]", "", rules.updates))
    new, rare, elements, gaussians, collapsed = update(adapter.model.source, sums, rules)
    if kind is not None and kind.base != "ANON":
        new.options = replace(new.options, kind=kind)
    if rare:
        warn(
            f"{len(rare)} models have fewer than {rules.min_examples} examples, so only the parts "
            f"that they share with other models are updated: {some_of(rare)}"
        )
    if collapsed:
        warn(
            f"{collapsed} covariances keep their old values, as their frames are too few or too alike"
        )
    found = semi_tied.estimate(new, sums) if semi_tied else None
    return Trained(found.models if found else new, sums, elements, gaussians, found)


def train(
    adapter: Adapter,
    utterances: Iterable[Utterance],
    rules: Rules = Rules(),
    options: PassOptions = PassOptions(),
    *,
    kind: Kind | None = None,
    semi_tied: "SemiTiedOptions | None" = None,
) -> Trained:
    """One pass of re-estimation, as HERest makes it.

    `options` make it speaker-adaptive or two-model. With `paired` utterances it is single-pass,
    and `kind` is the new models' kind of features.
    """
    if semi_tied:
        semi_tied.check(adapter.model.source, options.parents is not None)
    updates = rules.updates + "smv" * bool(semi_tied)
    sums = sum_for_training(adapter, utterances, updates, options, kind)
    return reestimate(adapter, sums, rules, kind, semi_tied)
