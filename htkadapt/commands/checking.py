"""Finding, in one quick pass, all that would stop a long run or be skipped by it."""

from argparse import Namespace
from collections import Counter

from gmm import AcousticModel, Batch, Utterance
from gmm.failures import UnalignableError
from gmm.parallel import ordered_map, thread_count
from gmm.utterances import load_features
from htkadapt.commands.listing import Listed, read_segments
from htkadapt.commands.transcribing import Transcriber
from htkadapt.inputs import feature_loader, load_labels, load_models
from htkadapt.progress import progress
from htkio import Config, HTKError
from mllr import Adapter


def check_set(options: Namespace, config: Config) -> tuple[str, list[str]]:
    """A summary, and the faults. One that makes all else pointless, such as in the models, is raised."""
    listed = [
        s for path in options.scripts for s in read_segments(path, options.recordings, config)
    ]
    uses = Counter(segment.entry.logical for segment in listed)
    faults = [f"{name} is listed {count} times" for name, count in uses.items() if count > 1]
    loader, model, transcriber = feature_loader(config), None, None
    if options.mmfs:
        finder = load_models(config, options.mmfs, options.hmm_list, options.search)
        model = Adapter(AcousticModel.of(finder.models), finder).adapt()
        transcriber = Transcriber(options, config, finder.models) if options.dictionary else None
    labelled = options.mlfs or options.label_folder or options.dictionary
    store = load_labels(config, options.mlfs, options.label_folder)
    vocabulary = transcriber.dictionary if transcriber else model.source.logical if model else {}
    shapes = Counter[str]()

    def check(segment: Listed) -> tuple[int, list[str]]:
        entry, found, labels = segment.entry, [], None
        try:
            labels = segment.transcript(store, vocabulary) if labelled else None
        except HTKError as problem:
            found.append(str(problem))
        try:
            loaded = loader.load(entry, model.source if model else None)
            if model is None:
                shapes[f"{loaded.values.shape[1]} of {loaded.kind}"] += 1
                return len(loaded.values), found
            utterance = Utterance(entry.logical, lambda _: loaded, labels or ())
            frames = len(load_features(model, utterance))
            if labels is not None:
                utterance = transcriber.convert(model, utterance) if transcriber else utterance
                if obstacle := Batch.load(model, [utterance]).graphs.obstacle(0, frames):
                    raise UnalignableError(obstacle)
        except UnalignableError as cause:
            return frames, [*found, f"{entry.logical}: {cause}"]
        except HTKError as problem:
            return 0, [*found, str(problem)]
        return frames, found

    total = 0
    with progress("checking", len(listed)) as advance:
        for frames, found in ordered_map(check, listed, thread_count()):
            total += frames
            faults += found
            advance(1)
    if len(shapes) > 1:
        faults.append(f"the features are not all alike: there are {' and '.join(sorted(shapes))}")
    parts = [f"{len(listed)} segments", f"{total} frames"] * bool(listed)
    parts += [f"{len(model.source.logical)} logical models"] if model else []
    return f"Checked {', '.join(parts)}: {'they disagree' if faults else 'all is well'}", faults
