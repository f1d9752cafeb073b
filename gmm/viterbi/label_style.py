"""An alignment as HVite's labels, under its -m, -f and -o switches."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import repeat
from operator import add
from typing import Any

import numpy as np

from gmm.viterbi.words import Aligned, Spans
from htkio import Label

_make_label: Any = partial(tuple.__new__, Label)  # several times the speed of `Label._make`


@dataclass(frozen=True)
class Style:
    names: Mapping[int, str]
    """Of the HMMs."""
    models: bool
    states: bool
    flags: str = ""
    penalty: float = 0.0

    def _level(self, names: Sequence[str], spans: Spans, period: float) -> list[Label]:
        ends, scores = spans.ends, list[float | None](spans.scores)
        starts = [0, *ends[:-1]]
        if "N" in self.flags:
            scores = [
                s / (b - a) if b > a else 0.0
                for s, a, b in zip(spans.scores, starts, ends, strict=True)
            ]
        if "S" in self.flags:
            scores = [None] * len(ends)
        times: list[list[int | None]] = [[None] * len(ends)] * 2
        if "T" not in self.flags:
            inset = 0.5 * ("C" in self.flags)
            bounds = np.array([starts, ends]) + np.array([[inset], [-inset]])
            times = np.rint(np.maximum(bounds, bounds[0]) * period).astype(int).tolist()
        return list(map(_make_label, zip(names, *times, scores, repeat(()))))

    def _language_scores(self, aligned: Aligned) -> Sequence[float]:
        return aligned.language_scores or [self.penalty] * len(aligned.words)

    def words(self, aligned: Aligned, period: float) -> list[Label]:
        """One for each word, with an empty name if it has no output symbol."""
        scores = map(add, aligned.word_spans.scores, self._language_scores(aligned))
        spans = aligned.word_spans._replace(scores=list(scores))
        return self._level([p.output for p in aligned.pronunciations], spans, period)

    def phones(self, aligned: Aligned, period: float) -> list[Label]:
        return self._level([self.names[hmm] for hmm in aligned.hmms], aligned.model_spans, period)

    def _states(self, aligned: Aligned, period: float, phones: list[Label]) -> list[list[Label]]:
        """Each model's, named as HVite names them."""
        states = self._level([f"s{n}" for n in aligned.states], aligned.state_spans, period)
        bounds = aligned.model_spans.firsts
        groups = [states[a:b] for a, b in zip(bounds, [*bounds[1:], len(states)], strict=True)]
        if self.models:
            return groups
        return [
            [state._replace(name=f"{phone.name}[{state.name[1:]}]") for state in group]
            for phone, group in zip(phones, groups, strict=True)
        ]

    def labels(self, aligned: Aligned, period: float) -> list[Label]:
        if not (self.models or self.states):
            return [label for label in self.words(aligned, period) if label.name]
        labels, firsts = self.phones(aligned, period), aligned.word_spans.firsts
        bounds = list(zip(firsts, [*firsts[1:], len(labels)], strict=True))
        if self.states:
            labels, bounds = self._with_states(aligned, period, labels, bounds)
        if "W" not in self.flags:
            words = zip(aligned.words, self._language_scores(aligned), bounds, strict=True)
            for word, language, (first, end) in words:
                if first < end:
                    shown = language if language and "S" not in self.flags else None
                    name, start, stop, score, higher = labels[first]
                    labels[first] = Label(name, start, stop, score, (*higher, (word, shown)))
        return labels

    def _with_states(
        self, aligned: Aligned, period: float, phones: list[Label], words: list[tuple[int, int]]
    ) -> tuple[list[Label], list[tuple[int, int]]]:
        """A skipped model has no states, and so no line; but a skipped word gets its entry state."""
        groups, labels, bounds = self._states(aligned, period, phones), list[Label](), []
        for first, end in words:
            if first < end and not any(groups[first:end]):
                groups[first] = [
                    phones[first]._replace(name="s1" if self.models else f"{phones[first].name}[1]")
                ]
            start = len(labels)
            for phone, group in zip(phones[first:end], groups[first:end], strict=True):
                if group and self.models and "M" not in self.flags:
                    group[0] = group[0]._replace(higher=((phone.name, phone.score),))
                labels += group
            bounds.append((start, len(labels)))
        return labels, bounds
