"""The steps of the loop, over one corpus."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import cache, cached_property

from gmm import Utterance
from gmm.decoding import Decoder, SearchOptions, Transcript, load_task, transcribe
from gmm.passes import Aligning
from gmm.utterances import unlabelled
from htkio import Corpus, HTKError, Label
from htkio.files import StrPath
from htkio.frontend.sounds import SECOND
from mllr import Transforms
from mllr.aligning import SpeakerModels
from tracking.data import Data, Progress
from tracking.evidence.observing import observe
from tracking.evidence.records import Evidence
from tracking.recognition.adapting import PRUNING, ByCluster, Cascade, as_heard

Transcripts = Mapping[str, Transcript]
"""By segment name"""


class Recogniser:
    """Recognises the data's segments, or another corpus's, with its models and dictionary."""

    def __init__(
        self, data: Data, language_model: StrPath, corpus: Callable[[], Corpus] | None = None
    ) -> None:
        """`corpus` is called last, so that a fault in the other files does not wait for it."""
        if not (data.mmfs and data.dictionary):
            raise HTKError(5020, "recognition needs models (-H) and a dictionary (--dict)")
        self.data, self.model = data, data.adapter.adapt()
        self.task, self.lexicon = load_task(
            data.dictionary, language_model, self.model, data.config
        )
        self.corpus = corpus() if corpus else data.corpus
        self.backend = data.backend_for(self.corpus.estimate_frames)
        self.cascade = Cascade(data.adapter, self.backend)
        self._speech = {own.segment.name: own for own in unlabelled(self.corpus)}
        self._extent = cache(self.corpus.loader.extent)

    def __repr__(self) -> str:
        return (
            f"Recogniser({len(self.corpus)} segments, {len(self.task.leaves.words)} pronunciations)"
        )

    def _aligning(self, transforms: ByCluster | None) -> Aligning:
        chosen = Transforms(transforms) if transforms else self.data.input_transforms
        return SpeakerModels(self.data.adapter).aligning(chosen)

    def _clustered(
        self, clusters: Mapping[str, str] | None, names: Iterable[str]
    ) -> list[Utterance]:
        """Each cluster's utterances together, so that its model is made once."""
        if clusters is None:
            return [self._speech[name] for name in names]
        return [
            (own := self._speech[name])._replace(
                segment=own.segment._replace(speaker=clusters[name])
            )
            for name in sorted(filter(clusters.__contains__, names), key=clusters.__getitem__)
        ]

    def listen(
        self,
        search: SearchOptions,
        clusters: Mapping[str, str] | None = None,
        transforms: ByCluster | None = None,
        on_progress: Progress = lambda segments: None,
    ) -> dict[str, Transcript]:
        """One pass over all the segments; or over those with `clusters`, under their transforms."""
        decoder = Decoder(self.task, self.model, search, confidences=True)
        speech, found = self._clustered(clusters, self._speech), {}
        heard = transcribe(decoder, self.lexicon, speech, self._aligning(transforms), self.backend)
        for transcript, utterance in zip(heard, speech, strict=True):
            found[utterance.segment.name] = transcript
            on_progress(1)
        return found

    @cached_property
    def _hmm_names(self) -> dict[int, str]:
        return {hmm: name for name, hmm in self.model.source.logical.items()}

    def labelled(
        self, transcripts: Transcripts, clusters: Mapping[str, str] | None = None
    ) -> list[Utterance]:
        """The segments in which words were heard, with any `clusters` as their speakers."""
        spoken = (name for name, own in transcripts.items() if own.is_speech)
        return [
            as_heard(own, transcripts[own.segment.name], self._hmm_names)
            for own in self._clustered(clusters, spoken)
        ]

    def observe(
        self, transcripts: Transcripts, on_progress: Progress = lambda segments: None
    ) -> Evidence:
        """What `track` takes, for the segments in which words were heard."""
        evidence = observe(
            self.model,
            self.labelled(transcripts),
            aligning=self._aligning(None),
            backend=self.backend,
            pruning=PRUNING,
            on_progress=on_progress,
        )
        return replace(evidence, period=self.corpus.period)

    def words(self, transcripts: Transcripts) -> list[list[Label]]:
        """[segment]: its words, with true times from its start, and their confidences as scores."""
        found = []
        for segment in self.corpus.segments:
            step = SECOND * self.corpus.loader.seconds_per_frame(self._extent(segment.entry.path))
            found.append(
                [
                    Label(text, round(start * step), round(end * step), confidence)
                    for text, start, end, confidence in transcripts[segment.name].words
                ]
            )
        return found
