"""The decoder against brute force: every sentence, with every pronunciation, scored on its own."""

import gzip
import math
from itertools import product
from pathlib import Path

import numpy as np
import pytest

import gmm
import htkio
from gmm.decoding import Decoder, SearchOptions, load_task, network_task, ngram_task
from gmm.decoding import search as search_module
from gmm.viterbi import Expansion, Lexicon
from htkio import HTKError, Pronunciation, WordNetwork
from htkio.language.networks import Link
from htkio.models.building import build_models
from tests.oracles import Viterbi, random_toy

pytestmark = pytest.mark.usefixtures("in_scratch")
WEIGHED = SearchOptions(language_scale=2.5, penalty=-0.7, pronunciation_scale=1.5)
SPELLINGS = {"X": ["abt", "c"], "Y": ["ab", "ct"], "Z": ["ab"], "<s>": ["b"], "</s>": ["tc"]}


def dictionary_of(rng, spellings):
    return {
        word: [Pronunciation(tuple(phones), word, -rng.random()) for phones in own]
        for word, own in spellings.items()
    }


def sentences(viterbi, dictionary, options, start, onward):
    """Each sentence that the frames can hold, with its best score.

    `onward(state)` gives (word, log probability, next state), with None for a last state.
    """
    found, waiting = {}, [((), start, viterbi.start)]
    while waiting:
        words, state, arriving = waiting.pop()
        if state is None:
            found[words] = max(found.get(words, -np.inf), arriving[-1])
            continue
        for word, language, after in onward(state):
            ways = (
                viterbi.through(entry.phones, arriving)
                + options.pronunciation_scale * entry.log_probability
                for entry in dictionary[word]
            )
            leaving = np.max(list(ways), 0) + options.language_scale * language + options.penalty
            if leaving.max() > -np.inf:
                waiting.append(((*words, word), after, leaving))
    return found


def assert_best(found, scores):
    assert found.score == pytest.approx(max(scores.values()), abs=0.02)
    assert scores[tuple(found.words)] == pytest.approx(found.score, abs=0.02)


def random_ngrams(rng, order):
    """Some of every order, whether or not their histories are there. Some have no back-off."""
    grams = {}
    for size in range(1, order + 1):
        for gram in product(SPELLINGS, repeat=size):
            is_possible = "<s>" not in gram[1:] and "</s>" not in gram[:-1]
            if size == 1 or (is_possible and rng.random() < 0.5):
                has_weight = size < order and rng.random() < 0.7
                grams[gram] = round(-2 * rng.random(), 3), round(rng.normal(), 3) * has_weight
    return grams


def arpa_text(grams):
    orders = [[g for g in grams if len(g) == size] for size in range(1, max(map(len, grams)) + 1)]
    lines = ["Made for a test.", "", "\\data\\"]
    lines += [f"ngram {size}={len(own)}" for size, own in enumerate(orders, 1)]
    for size, own in enumerate(orders, 1):
        lines += "", f"\\{size}-grams:"
        lines += [f"{grams[g][0]}\t{' '.join(g)}\t{grams[g][1] or ''}" for g in own]
    return "\n".join([*lines, "", "\\end\\", ""])


def log_probability(grams, history, word):
    if (*history, word) in grams:
        return math.log(10) * grams[(*history, word)][0]
    back_off = grams.get(history, (0, 0))[1]
    return math.log(10) * back_off + log_probability(grams, history[1:], word)


@pytest.mark.parametrize("order", [1, 2, 3, 4, 5])
@pytest.mark.parametrize("seed", range(4))
def test_ngrams_give_the_best_of_all_sentences(seed, order, tmp_path):
    rng = np.random.default_rng([seed, order])
    toy, features = random_toy(rng, most_states=2), rng.normal(size=(8, 3)).astype("f4")
    model, dictionary = gmm.AcousticModel.of(toy.load(tmp_path)), dictionary_of(rng, SPELLINGS)
    Path("lm").write_text(arpa_text(grams := random_ngrams(rng, order)))

    def onward(history):
        if not history:
            return [("<s>", 0, ("<s>",))]
        return [
            (
                word,
                log_probability(grams, history, word),
                None if word == "</s>" else (*history, word),
            )
            for word in SPELLINGS.keys() - {"<s>"}
        ]

    options = WEIGHED._replace(penalty=4.0)  # so that sentences are as long as the n-grams
    scores = sentences(Viterbi(toy, features), dictionary, options, (), onward)
    task = ngram_task(htkio.read_arpa("lm"), Lexicon(dictionary, model.source.logical), model)
    for beam in math.inf, 500:
        assert_best(Decoder(task, model, options._replace(beam=beam)).decode(features), scores)


def random_network(rng, vocabulary):
    """Loops of words, with a !NULL node among them."""
    words = ["!NULL", *rng.choice(vocabulary, 4).tolist(), "!NULL", "!NULL"]
    pairs = {(0, 1), (1, 2), (2, 5), (5, 3), (3, 4), (4, 6)}
    pairs |= {(a, b) for a in range(6) for b in range(1, 7) if rng.random() < 0.25}
    links = [Link(a, b, -2 * rng.random()) for a, b in sorted(pairs - {(5, 5), (0, 6)})]
    return WordNetwork(words, links, 0, 6)


def network_moves(network):
    def onward(node, before=0.0):
        for link in (link for link in network.links if link.source == node):
            word, score = network.words[link.target], before + link.log_probability
            if word != "!NULL":
                yield word, score, link.target
            elif link.target != network.end:
                yield from onward(link.target, score)

    def closing(node):
        return max(
            [
                link.log_probability + (0 if link.target == network.end else closing(link.target))
                for link in network.links
                if link.source == node and network.words[link.target] == "!NULL"
            ],
            default=-np.inf,
        )

    def moves(node):
        for word, score, target in onward(node):
            yield word, score, target
            yield word, score + closing(target), None

    return moves


@pytest.mark.parametrize("seed", range(12))
def test_networks_give_the_best_of_all_sentences(seed, tmp_path):
    rng = np.random.default_rng(seed)
    toy = random_toy(rng, widths=(2, 1) if seed % 3 else (3,), full=seed % 4 == 1, most_states=4)
    features, dictionary = rng.normal(size=(7, 3)).astype("f4"), dictionary_of(rng, SPELLINGS)
    model, network = gmm.AcousticModel.of(toy.load(tmp_path)), random_network(rng, list("XYZ"))
    scores = sentences(Viterbi(toy, features), dictionary, WEIGHED, 0, network_moves(network))
    task = network_task(network, Lexicon(dictionary, model.source.logical), model)
    for beam in math.inf, 500:
        assert_best(Decoder(task, model, WEIGHED._replace(beam=beam)).decode(features), scores)


@pytest.mark.parametrize("across", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_triphones_give_the_best_of_all_sentences(seed, across):
    """Every model has one state and is its own, so a wrong context gives a wrong score."""
    rng, sides = np.random.default_rng(seed), ["", "a", "b", "sil"]

    def name(left, phone, right):
        return phone if phone == "sil" else f"{left}-{phone}+{right}".strip("-+")

    names = sorted({name(*own) for own in product(sides, ["a", "b", "sil"], sides)})
    means = rng.normal(size=(len(names), 1, 1, 2))
    models = build_models(None, names, means, np.ones_like(means), np.ones(means.shape[:3]), 0.5)
    features, model = rng.normal(size=(7, 2)).astype("f4"), gmm.AcousticModel.of(models)
    outputs = -((features[:, None] - means[:, 0, 0]) ** 2).sum(2) / 2 - math.log(2 * math.pi * 2)
    spellings = {"X": ["a"], "Y": ["ab", "b"], "Z": ["aba"]}
    dictionary = dictionary_of(rng, spellings | {"<s>": [["sil"]], "</s>": [["sil"]]})
    Path("lm").write_text(arpa_text(grams := random_ngrams(rng, 2)))

    def acoustic(entries):
        runs = [sum((own.phones for own in entries), ())] if across else [e.phones for e in entries]
        hmms = [
            name(*t) for run in runs for t in zip(("", *run), run, (*run[1:], ""), strict=False)
        ]
        best = np.full(len(hmms) + 1, -np.inf)
        for time, row in enumerate(outputs[:, [names.index(hmm) for hmm in hmms]]):
            best[0] = -np.inf if time else 0
            best[1:] = np.maximum(best[1:], best[:-1]) + row
        return best[-1] + WEIGHED.pronunciation_scale * sum(e.log_probability for e in entries)

    scores = {}
    for inner in (own for size in range(6) for own in product(spellings, repeat=size)):
        words = "<s>", *inner, "</s>"
        language = sum(log_probability(grams, words[:at], words[at]) for at in range(1, len(words)))
        scores[words] = WEIGHED.language_scale * language + 3.0 * len(words)
        scores[words] += max(map(acoustic, product(*map(dictionary.get, words))))
    lexicon = Lexicon(dictionary, models.logical, Expansion(allowxwrdexp=across, forcecxtexp=True))
    task = ngram_task(htkio.read_arpa("lm"), lexicon, model)
    assert_best(Decoder(task, model, WEIGHED._replace(penalty=3.0)).decode(features), scores)


def test_a_small_workspace_grows_and_is_swept(show, demo_model, demo_utterances, monkeypatch):
    task, _ = load_task("show.dict", "show.arpa", demo_model)
    features = np.concatenate([gmm.load_features(demo_model, u) for u in demo_utterances[:3]])
    roomy = Decoder(task, demo_model, WEIGHED).decode(features)
    monkeypatch.setattr(search_module, "_FIRST_ROOM", 64)
    assert Decoder(task, demo_model, WEIGHED).decode(features) == roomy
    capped = Decoder(task, demo_model, WEIGHED._replace(most_active=40)).decode(features)
    assert capped.active < roomy.active / 3 and capped.score <= roomy.score + 0.01


def test_a_word_that_sounds_like_another_has_half_the_confidence(show, demo_model, demo_utterances):
    lines = Path("show.dict").read_text().splitlines()
    lines += [line.replace("council", "counsel") for line in lines if "council" in line]
    Path("show.dict").write_text("\n".join(lines))
    words = {"<s>", "</s>", *(line.split()[0] for line in lines)}
    own_histories = {(word, "has"): (-1, 0) for word in ("council", "counsel")}  # or paths join
    Path("lm").write_text(arpa_text({(word,): (-2, 0) for word in words} | own_histories))
    task, _ = load_task("show.dict", "lm", demo_model)
    decoder = Decoder(task, demo_model, SearchOptions(12, -20, beam=400), confidences=True)
    found = decoder.decode(gmm.load_features(demo_model, demo_utterances[0]))
    assert found.words[2] == "city" and found.words[3] in ("council", "counsel")
    assert found.confidences[2:4] == pytest.approx([1, 0.5], abs=0.05)


def test_a_task_is_compiled_once_for_its_files(show, demo_model, capsys):
    def load():
        task, _ = load_task("show.dict", "show.arpa", demo_model)
        return task, "show.arpa (first run" in capsys.readouterr().err

    (first, compiled), (second, again) = load(), load()
    assert compiled and not again and first.leaves.words == second.leaves.words
    np.testing.assert_array_equal(first.histories.unigram, second.histories.unigram)
    text = Path("show.arpa").read_text()
    Path("show.arpa").write_bytes(gzip.compress(text.replace(" sugar", " sweets").encode()))
    with pytest.warns(htkio.HTKWarning, match=r"1 only in show.arpa \(sweets\), and 1 only in the"):
        third, compiled = load()
    assert compiled and "sugar" not in third.leaves.words


GOOD = (
    "\\data\\\nngram 1=2\nngram 2=1\n\\1-grams:\n-1 a -0.5\n-2 <unk>\n\\2-grams:\n-1 a a\n\\end\\\n"
)


@pytest.mark.parametrize(
    "text", [GOOD, "\ufeff" + GOOD.replace("\n", "\r\n"), "iARPA\n\n" + GOOD.replace("=", "=   ")]
)
def test_arpa_files_as_toolkits_write_them(text):
    Path("lm").write_text(text, newline="")
    found = htkio.read_arpa("lm")
    assert found.vocabulary == ["a", "<unk>"] and found.orders[1].words.tolist() == [[0, 0]]
    np.testing.assert_allclose(np.exp(found.orders[0].back_offs), [10**-0.5, 1], rtol=1e-6)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("\\data\\", "", "not an ARPA"),
        ("\\end\\", "", "cut short"),
        ("2=1", "2=3", "announces 3 2-grams, but has 1"),
        ("a a", "a b", "line 8: b is not among the unigrams"),
        ("-2 <unk>", "nan <unk>", "line 6: expected a log probability"),
        ("-1 a a", "-1 a", "line 8: expected a log probability"),
    ],
)
def test_faults_in_arpa_files_are_named(old, new, message):
    Path("lm").write_text(GOOD.replace(old, new))
    with pytest.raises(HTKError, match=message):
        htkio.read_arpa("lm")


NETWORK = (
    "# two words\nbase=10\nN=3 L=2\nI=0 W=!NULL\nI=1 W=a\nI=2\nJ=0 S=0 E=1 l=-1\nJ=1 S=1 E=2 W=b\n"
)


def test_a_network_has_words_on_nodes_or_links():
    Path("net").write_text(NETWORK)
    words, links, start, end, _ = htkio.read_network("net")
    assert (words, start, end) == (["!NULL", "a", "!NULL", "b"], 0, 2)
    assert links == [(0, 1, pytest.approx(math.log(0.1))), (1, 3, 0), (3, 2, 0)]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("E=2", "E=3", "line 8: E= needs a whole number below 3"),
        ("L=2", "L=3", "announces 3 nodes and 3 links"),
        ("l=-1", "l=x", "line 7: l=x is not a number"),
        ("S=1 E=2", "S=0 E=2", "one node with no link out of it"),
        ("W=a", "L=inner", "HBuild -x"),
    ],
)
def test_faults_in_networks_are_named(old, new, message):
    Path("net").write_text(NETWORK.replace(old, new))
    with pytest.raises(HTKError, match=message):
        htkio.read_network("net")
