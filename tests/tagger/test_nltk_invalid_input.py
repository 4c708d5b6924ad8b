"""Invalid input and KeyboardInterrupt raise, and leave the tagger unchanged."""

import copy
import sys
import time
from itertools import count

import pytest
from support import interrupt_after, raise_at_line, requires_posix
from tagger_support import CORPUS, get_tagger_state, make_corpus, train_tagger

from perceptron.nltk import PerceptronTagger

pytestmark = pytest.mark.usefixtures("compiled_backend")


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda tagger: tagger.tag("a sentence"), "list of strings, got a string"),
        (
            lambda tagger: tagger.tag(["a", None]),
            r"tokens\[1\] must be a string, got None",
        ),
        (lambda tagger: tagger.tag([["a"]]), r"tokens\[0\] must be a string"),
        (lambda tagger: PerceptronTagger(load=False).tag(["a"]), "no model yet"),
        (lambda tagger: tagger.train([]), "no sentences"),
        (lambda tagger: tagger.train([[("a", "New")], []]), "pairs, not"),
        (lambda tagger: tagger.train([("ab", "NN")]), "pairs, not"),
        (
            lambda tagger: tagger.train([[("a", "New"), (7, "N")]]),
            r"tokens\[1\] must be a string",
        ),
    ],
)
def test_invalid_input_raises_and_preserves_state(call, message):
    tagger = train_tagger(PerceptronTagger)
    before = get_tagger_state(tagger)
    with pytest.raises((TypeError, ValueError), match=message):
        call(tagger)
    assert get_tagger_state(tagger) == before


def test_train_is_atomic():
    initial = train_tagger(PerceptronTagger, CORPUS[:2])
    sentences = make_corpus(2, 9, seed=3)
    results = (
        get_tagger_state(initial),
        get_tagger_state(train_tagger(None, sentences, 1, copy.deepcopy(initial))),
    )
    for line_index in count():
        tagger = copy.deepcopy(initial)
        if not raise_at_line(line_index, train_tagger, None, sentences, 1, tagger):
            break
        assert get_tagger_state(tagger) in results
    assert line_index > 20


@requires_posix
def test_keyboard_interrupt_preserves_state():
    tagger = train_tagger(PerceptronTagger)
    before = get_tagger_state(tagger)
    with interrupt_after(0.2):
        tagger.train(make_corpus(n_tags=9), nr_iter=sys.maxsize)
    assert get_tagger_state(tagger) == before


@requires_posix
@pytest.mark.parametrize("n_sentences", [1, 300_000])
def test_keyboard_interrupt_before_first_epoch(n_sentences):
    tagger = train_tagger(PerceptronTagger)
    sentences = [CORPUS[0] * (1_200_000 // n_sentences)] * n_sentences
    start = time.process_time()
    with interrupt_after(0.05):
        tagger.train(sentences)
    assert time.process_time() - start < 0.5
