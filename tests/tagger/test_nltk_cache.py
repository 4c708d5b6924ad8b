"""The tagger's compiled cache: invalidation, copying and memory use."""

import copy
import gc
import multiprocessing
import pickle
import tracemalloc
import weakref
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import pytest
from nltk.tag.perceptron import PerceptronTagger as NltkTagger
from tagger_support import (
    CORPUS,
    SENTENCES,
    Token,
    assert_same_tags,
    make_corpus,
    train_tagger,
)

from perceptron.nltk import PerceptronTagger

pytestmark = pytest.mark.usefixtures("compiled_backend")


def test_modifying_another_tagger_preserves_cache():
    tagger = train_tagger(PerceptronTagger, CORPUS[:5])
    n_cache_hits = 0
    other_taggers = [copy.deepcopy(tagger) for _ in range(20)]
    for other_tagger in other_taggers:
        other_tagger.tag(SENTENCES[0])
        tagger.tag(SENTENCES[0])
        cache = tagger._compiled
        other_tagger.tagdict["new"] = other_tagger.model.weights["new"] = "T1"
        tagger.tag(SENTENCES[0])
        n_cache_hits += tagger._compiled is cache
    assert n_cache_hits > 15  # The version counters of two dicts may collide.


def test_long_chain_in_tagdict():
    tagger = train_tagger(PerceptronTagger)
    tagger.tagdict = {f"w{n}": f"w{n + 1}" for n in range(200_000)}
    assert tagger.tag(["w0"]) == [("w0", "w1")]


@pytest.mark.parametrize("as_tag", [False, True])
def test_cycle_through_token_is_garbage_collected(as_tag):
    tagger = train_tagger(PerceptronTagger)
    token = Token("new", tagger)
    tagger_ref = weakref.ref(tagger)
    if as_tag:
        tagger.tagdict["new"] = token
    tagger.tag([token])
    del tagger, token
    gc.collect()
    assert tagger_ref() is None


EDITS = {
    "a weight": lambda tagger, weights: weights["bias"].update(T1=99),
    "a tag that is not a class": lambda tagger, weights: weights["bias"].update(
        T1=9, other=99
    ),
    "a row cleared": lambda tagger, weights: [row.clear() for row in weights.values()],
    "a row replaced": lambda tagger, weights: weights.update(bias={"T2": 99.0}),
    "a row added": lambda tagger, weights: weights.update({"i pref1 z": {"T3": 99.0}}),
    "weights assigned": lambda tagger, weights: setattr(tagger.model, "weights", {}),
    "an update": lambda tagger, weights: [
        tagger.model.update("T4", "T1", ["bias"]) for _ in range(50)
    ],
    "a class removed": lambda tagger, weights: tagger.classes.remove("T1"),
    "the tag dictionary": lambda tagger, weights: tagger.tagdict.update(z="Z"),
    "a method": lambda tagger, weights: setattr(tagger, "normalize", str.upper),
    "the model's method": lambda tagger, weights: setattr(
        tagger.model, "predict", lambda *_: ("P", 1)
    ),
    "more training": lambda tagger, weights: train_tagger(
        None, make_corpus(n_tags=3), 9, tagger
    ),
}


@pytest.mark.parametrize("edit", EDITS)
def test_modification_invalidates_cache(edit):
    actual = train_tagger(PerceptronTagger)
    expected = train_tagger(NltkTagger)
    text = [["z"], *SENTENCES]
    for tagger in actual, expected:
        weights = tagger.model.weights
        before = tagger.tag_sents(text)
        EDITS[edit](tagger, weights)
        assert tagger.tag_sents(text) != before
    assert_same_tags(actual, expected, text)


def test_copies_threads_and_processes():
    tagger = train_tagger(PerceptronTagger)
    expected = train_tagger(NltkTagger).tag_sents(SENTENCES)
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(tagger.tag, SENTENCES)) == expected
    for copy_tagger in (
        copy.copy,
        copy.deepcopy,
        lambda tagger: pickle.loads(pickle.dumps(tagger)),
    ):
        assert copy_tagger(tagger).tag_sents(SENTENCES) == expected
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        assert pool.submit(tagger.tag_sents, SENTENCES).result() == expected


def test_cache_memory_is_bounded():
    tagger = train_tagger(PerceptronTagger)
    peak_bytes = []
    tracemalloc.start()
    try:
        for start in 0, 10**6:
            for offset in range(start, start + 100_000, 100):
                tagger.tag([f"w{n}" for n in range(offset, offset + 100)])
            peak_bytes.append(tracemalloc.get_traced_memory()[1])
    finally:
        tracemalloc.stop()
    assert peak_bytes[1] < 1.1 * peak_bytes[0]
