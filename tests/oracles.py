"""Small random models, and slow, plain answers to hold the product to."""

from itertools import product
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp
from scipy.stats import multivariate_normal

import htkio


class Toy(NamedTuple):
    transitions: dict
    """By HMM name."""
    states: dict
    """By HMM name: [state][stream] lists of (weight, mean, covariance)."""
    widths: tuple

    def text(self):
        def numbers(values):
            return " ".join(f"{value:.9g}" for value in np.ravel(values))

        lines = [f"~o <StreamInfo> {len(self.widths)} {numbers(self.widths)} <USER>"]
        for name, matrix in self.transitions.items():
            lines.append(f'~h "{name}" <BeginHMM> <NumStates> {len(matrix)}')
            for number, streams in enumerate(self.states[name], 2):
                lines.append(f"<State> {number} <NumMixes> {numbers([len(s) for s in streams])}")
                for stream, mixture in enumerate(streams, 1):
                    lines.append(f"<Stream> {stream}")
                    for m, (weight, mean, covariance) in enumerate(mixture, 1):
                        lines.append(f"<Mixture> {m} {weight} <Mean> {len(mean)} {numbers(mean)}")
                        if covariance.ndim == 1:
                            lines.append(f"<Variance> {len(mean)} {numbers(covariance)}")
                        else:
                            upper = np.linalg.inv(covariance)[np.triu_indices(len(mean))]
                            lines.append(f"<InvCovar> {len(mean)} {numbers(upper)}")
            lines.append(f"<TransP> {len(matrix)} {numbers(matrix)} <EndHMM>")
        return "\n".join(lines) + "\n"

    def load(self, folder):
        (folder / "toy.mmf").write_text(self.text())
        return htkio.read_models(folder / "toy.mmf")


def random_toy(rng, widths=(3,), full=False, most_states=3, most_components=5):
    """HMMs a, b and c with arbitrary topologies, and t, which is a tee model."""

    def gaussian(width):
        spread = rng.normal(size=(width, 2 * width + 2))
        covariance = spread @ spread.T / spread.shape[1] + 0.2 * np.eye(width)
        return rng.normal(size=width), covariance if full else np.diag(covariance)

    def mixture(width):
        weights = rng.dirichlet(np.full(rng.integers(1, most_components + 1), 5.0))
        return [(weight, *gaussian(width)) for weight in weights]

    transitions, states = {}, {}
    for name in "abct":
        size = rng.integers(1, most_states + 1) + 2
        matrix = rng.uniform(0.2, 1, (size, size)) * (rng.random((size, size)) < 0.4)
        matrix += np.eye(size, k=1) + np.eye(size)
        matrix[:, 0], matrix[0, -1] = 0, name == "t"
        matrix /= matrix.sum(axis=1, keepdims=True)
        matrix[-1] = 0
        transitions[name] = matrix
        states[name] = [[mixture(width) for width in widths] for _ in range(size - 2)]
    return Toy(transitions, states, widths)


class Viterbi:
    """Best scores through strings of a toy's HMMs, each taken in turn over all the frames."""

    def __init__(self, toy, features):
        columns = np.split(features.astype(float), np.cumsum(toy.widths)[:-1], axis=1)

        def output(streams):
            return sum(
                logsumexp([np.log(w) + multivariate_normal(m, c).logpdf(x) for w, m, c in own], 0)
                for own, x in zip(streams, columns, strict=True)
            )

        self.outputs = {name: np.array(list(map(output, own))) for name, own in toy.states.items()}
        with np.errstate(divide="ignore"):
            self.logs = {name: np.log(matrix) for name, matrix in toy.transitions.items()}
        self.start = np.append(0, np.full(len(features), -np.inf))

    def through(self, phones, arriving):
        """[frame + 1]: the best score of leaving the last at each time, given that of arriving."""
        for name in phones:
            outputs = self.outputs[name]
            inside, leaving = np.full(len(outputs), -np.inf), []
            for t, entry in enumerate(arriving):
                paths = (np.append(entry, inside)[:, None] + self.logs[name][:-1, 1:]).max(axis=0)
                leaving.append(paths[-1])
                inside = paths[:-1] + outputs[:, min(t, len(arriving) - 2)]
            arriving = np.array(leaving)
        return arriving


def _unrolled(toy, labels):
    """Nodes as (label position, state), and the probabilities of entering, moving and leaving."""
    nodes = [
        (q, i) for q, name in enumerate(labels) for i in range(1, len(toy.transitions[name]) - 1)
    ]
    a = [toy.transitions[name] for name in labels]

    def tees(start, end):
        return np.prod([matrix[0, -1] for matrix in a[start:end]])

    def move(q, i, r, j):
        return a[q][i, j] if q == r else (r > q) * a[q][i, -1] * tees(q + 1, r) * a[r][0, j]

    enter = np.array([tees(0, q) * a[q][0, i] for q, i in nodes])
    leave = np.array([a[q][i, -1] * tees(q + 1, None) for q, i in nodes])
    return nodes, enter, np.array([[move(*u, *v) for v in nodes] for u in nodes]), leave


def forward_backward(toy, labels, features, enumerate_paths=False):
    """The log likelihood and dense [frame, component] posteriors, with components in file order."""
    nodes, *probabilities = _unrolled(toy, labels)
    with np.errstate(divide="ignore"):
        enter, moves, leave = map(np.log, probabilities)
    columns = np.split(features.astype(float), np.cumsum(toy.widths)[:-1], axis=1)
    scores = {
        (name, i): [
            np.array(
                [
                    np.log(w) + np.atleast_1d(multivariate_normal(m, c).logpdf(x))
                    for w, m, c in mixture
                ]
            )
            for mixture, x in zip(streams, columns, strict=True)
        ]
        for name, states in toy.states.items()
        for i, streams in enumerate(states, 1)
    }
    output = np.array([sum(logsumexp(s, axis=0) for s in scores[labels[q], i]) for q, i in nodes]).T
    frames = np.arange(len(features))
    if enumerate_paths:
        paths = np.array(list(product(range(len(nodes)), repeat=len(frames))))
        weights = enter[paths[:, 0]] + leave[paths[:, -1]] + output[frames, paths].sum(axis=1)
        weights += moves[paths[:, :-1], paths[:, 1:]].sum(axis=1)
        total = logsumexp(weights)
        if total == -np.inf:
            return total, None
        gamma = np.array(
            [np.bincount(column, np.exp(weights - total), len(nodes)) for column in paths.T]
        )
    else:
        alpha, beta = [enter + output[0]], [leave]
        for t in frames[1:]:
            alpha.append(logsumexp(alpha[-1][:, None] + moves, axis=0) + output[t])
            beta.insert(0, logsumexp(moves + output[-t] + beta[0], axis=1))
        total = logsumexp(alpha[-1] + leave)
        gamma = np.exp(np.array(alpha) + np.array(beta) - total)
    posteriors = []
    for state, streams in scores.items():
        occupancy = gamma[:, [(labels[q], i) == state for q, i in nodes]].sum(axis=1)
        posteriors += [occupancy * np.exp(s - logsumexp(s, axis=0)) for s in streams]
    return total, np.concatenate(posteriors).T


def auxiliary(kind, transform, posteriors, features, means, variances):
    """Q straight from its definition."""
    a, b = transform[:, :-1], transform[:, -1]
    features = features if kind == "MLLRMEAN" else features @ a.T + b
    means = means if kind == "CMLLR" else means @ a.T + b * (kind == "MLLRMEAN")
    squares = ((features[:, None] - means) ** 2 / variances + np.log(2 * np.pi * variances)).sum(
        axis=2
    )
    jacobian = 0 if kind == "MLLRMEAN" else np.linalg.slogdet(a)[1]
    return (posteriors * (jacobian - squares / 2)).sum()
