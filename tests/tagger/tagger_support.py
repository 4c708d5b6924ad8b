"""Data and helpers for the tagger's tests. None requires downloaded data."""

import copy
import json
import random
import sys

from nltk.tag.perceptron import AveragedPerceptron


def make_corpus(n_sentences=60, n_tags=5, seed=0):
    """Return tagged sentences with Pareto-distributed words and noisy tags."""
    rng = random.Random(seed)
    words = [int(rng.paretovariate(0.4)) for _ in range(8 * n_sentences)]
    pairs = [(f"w{n}", f"T{(n + (rng.random() < n / 9)) % n_tags}") for n in words]
    return [[*pairs[i : i + 8], (".", ".")] for i in range(0, len(pairs), 8)]


CORPUS = make_corpus()
SENTENCES = [[word for word, _ in sentence] for sentence in make_corpus(seed=1)]


def train_tagger(cls, sentences=CORPUS, n_epochs=3, tagger=None):
    """Train `tagger`, or a new instance of `cls`, with a fixed seed."""
    tagger = tagger or cls(load=False)
    random.seed(1)
    tagger.train(sentences, nr_iter=n_epochs)
    return tagger


def get_tagger_state(tagger):
    """Return the state, with the weights as JSON so that their order is compared."""
    model = tagger.model
    parts = tagger.tagdict, tagger.classes, model.classes, model._totals, model._tstamps
    return json.dumps(model.weights), model.i, copy.deepcopy(parts)


def assert_same_tags(actual, expected, text=SENTENCES):
    for options in {}, {"use_tagdict": False}, {"return_conf": True}:
        for words in text:
            actual_tags = actual.tag(words, **options)
            expected_tags = expected.tag(words, **options)
            assert actual_tags == expected_tags, (actual_tags, expected_tags)


class Token(str):
    """A string with an attribute that equal strings do not share."""

    def __new__(cls, text, position=0):
        token = super().__new__(cls, text)
        token.position = position
        return token


def is_compiled_call(call):
    """Return whether a call completes without NLTK's `predict`."""
    called_code = set()
    sys.setprofile(lambda frame, *_: called_code.add(frame.f_code))
    try:
        call()
    finally:
        sys.setprofile(None)
    return AveragedPerceptron.predict.__code__ not in called_code
