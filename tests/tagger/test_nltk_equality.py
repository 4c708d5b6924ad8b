"""The tagger's results equal NLTK's, on the compiled path and in every fallback."""

import enum
import random
import sys
from collections import Counter, OrderedDict, UserDict, defaultdict
from functools import partial, wraps
from types import MappingProxyType, SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.jsontags import JSONTaggedDecoder, JSONTaggedEncoder
from nltk.tag.perceptron import AveragedPerceptron
from nltk.tag.perceptron import PerceptronTagger as NltkTagger
from support import run_python
from tagger_support import (
    CORPUS,
    SENTENCES,
    Token,
    assert_same_tags,
    get_tagger_state,
    is_compiled_call,
    make_corpus,
    train_tagger,
)

from perceptron.nltk import PerceptronTagger

pytestmark = pytest.mark.usefixtures("compiled_backend")
WORDS = st.sampled_from(
    [
        "the",
        "The",
        "a b",
        "",
        "-",
        "x-y",
        "1999",
        "7up",
        "²",
        "İß",
        "ΟΔΟΣ",
        "N",
        "!YEAR",
    ]
) | st.text(max_size=4)
TAGS = st.sampled_from(["N", "V", "", "a b", "é", "-START-", "the"])
CORPORA = st.lists(
    st.lists(st.tuples(WORDS, TAGS), min_size=1, max_size=8), min_size=1, max_size=12
)
SENTENCE_LISTS = st.lists(st.lists(WORDS, max_size=8), max_size=5)


@given(CORPORA, CORPORA, SENTENCE_LISTS, st.integers(1, 4), st.sampled_from([1, 21]))
def test_training_and_tagging(first_corpus, second_corpus, text, n_epochs, n_repeats):
    actual = PerceptronTagger(load=False)
    expected = NltkTagger(load=False)
    for sentences in first_corpus + first_corpus[:1] * n_repeats, second_corpus:
        results = [
            (
                get_tagger_state(train_tagger(None, iter(sentences), n_epochs, tagger)),
                random.random(),
            )
            for tagger in (actual, expected)
        ]
        assert results[0] == results[1]
        assert_same_tags(actual, expected, text)


@pytest.mark.parametrize("n_tags", [2, 8, 45, 150])
def test_many_tags(n_tags):
    actual, expected = (
        train_tagger(cls, make_corpus(300, n_tags), 2)
        for cls in (PerceptronTagger, NltkTagger)
    )
    assert get_tagger_state(actual) == get_tagger_state(expected)
    assert_same_tags(actual, expected)
    assert actual.accuracy(make_corpus(seed=2)) == expected.accuracy(
        make_corpus(seed=2)
    )


@given(st.randoms(use_true_random=True))
def test_summation_order_decides_ties(rng):
    expected = NltkTagger(load=False)
    context = [*expected.START, *SENTENCES[0], *expected.END]
    weights = {
        key: {tag: rng.choice([0.1, 0.2, 0.3, -0.3]) for tag in rng.sample("abcdef", 5)}
        for i, word in enumerate(SENTENCES[0])
        for tag in "abcde"
        for key in expected._get_features(i, word, context, tag, tag)
    }
    actual, expected = (
        cls.decode_json_obj((weights, {}, "abcde"))
        for cls in (PerceptronTagger, NltkTagger)
    )
    assert_same_tags(actual, expected, SENTENCES[:1])


def normalize_to_prefix(self, word):
    self.call_count += 1
    return word[:2]


def get_custom_features(self, i, word, context, prev, prev2):
    self.call_count += 1
    features = NltkTagger._get_features(self, i, word, context, prev, prev2)
    return {"length": len(word) / 7, "never": 0, **features} if i else {}


def make_custom_tagdict(self, sentences):
    NltkTagger._make_tagdict(self, sentences)
    self.tagdict["w2"] = "no class"


def make_tagdict_in_two_passes(self, sentences):
    self.call_count += len(sentences) + sum(map(len, sentences))
    NltkTagger._make_tagdict(self, sentences)


def get_delayed_float32_features(self, i, word, *args):
    """Force a fallback to NLTK in the second epoch, after the first shuffle."""
    self.n_extractions = getattr(self, "n_extractions", 0) + 1
    value = np.float32(1) if self.n_extractions > 600 else 1
    return dict.fromkeys(NltkTagger._get_features(self, i, word, *args), value)


class TruncatingPerceptron(AveragedPerceptron):
    def update(self, truth, guess, features):
        super().update(truth, guess, list(features)[:5])


def init_with_custom_model(self, load):
    NltkTagger.__init__(self, load)
    self.model = TruncatingPerceptron()


@pytest.mark.parametrize(
    "attributes",
    [
        {"normalize": normalize_to_prefix},
        {"_get_features": get_custom_features},
        {"normalize": normalize_to_prefix, "_get_features": get_custom_features},
        {"_make_tagdict": make_custom_tagdict},
        {"_make_tagdict": make_tagdict_in_two_passes},
        {"_get_features": get_delayed_float32_features},
        {"START": ["<", "<<"], "END": [">", ">>"]},
        {"END": [">", ">>", ">>>"]},
        {"__init__": init_with_custom_model},
    ],
    ids=", ".join,
)
def test_subclasses(attributes):
    actual, expected = (
        train_tagger(type("CustomTagger", (cls,), {"call_count": 0, **attributes}))
        for cls in (PerceptronTagger, NltkTagger)
    )
    assert get_tagger_state(actual) == get_tagger_state(expected)
    assert_same_tags(actual, expected)
    assert actual.call_count == expected.call_count


class UppercasingToken(Token):
    def lower(self):
        return self.upper() * self.position


def normalize_with_position(self, word):
    return f"{word}{word.position}"


def get_position_features(self, i, word, *args):
    return {
        f"position {word.position}": 1,
        **NltkTagger._get_features(self, i, word, *args),
    }


@pytest.mark.parametrize(
    ("token_type", "attributes"),
    [
        (Token, {}),
        (UppercasingToken, {}),
        (Token, {"normalize": normalize_with_position}),
        (Token, {"_get_features": get_position_features}),
    ],
)
def test_str_subclass_tokens(token_type, attributes):
    sentences = [
        [(token_type(word, i), tag) for i, (word, tag) in enumerate(pairs)]
        for pairs in CORPUS
    ]
    text = [
        [token_type(word, i) for i, word in enumerate(words)] for words in SENTENCES
    ]
    actual, expected = (
        train_tagger(type("CustomTagger", (cls,), attributes), iter(sentences))
        for cls in (PerceptronTagger, NltkTagger)
    )
    assert get_tagger_state(actual) == get_tagger_state(expected)
    assert_same_tags(actual, expected, text)
    assert actual.tag(text[0])[0][0] is text[0][0]


def test_tag_type_is_preserved():
    tags = enum.StrEnum("Tag", {tag: tag for pairs in CORPUS for _, tag in pairs})
    sentences = [[(word, tags(tag)) for word, tag in pairs] for pairs in CORPUS]
    actual, expected = (
        train_tagger(cls, sentences) for cls in (PerceptronTagger, NltkTagger)
    )
    assert repr(actual.tag_sents(SENTENCES)) == repr(expected.tag_sents(SENTENCES))


@pytest.mark.parametrize("token_type", [str, np.str_, partial(Token, position=0)])
@pytest.mark.parametrize("attributes", [{}, {"_get_features": get_custom_features}])
def test_supported_inputs_run_compiled(token_type, attributes):
    train_tagger(PerceptronTagger)  # The first use calls NLTK's `predict` as a check.
    cls = type("CustomTagger", (PerceptronTagger,), {"call_count": 0, **attributes})
    tagger = cls(load=False)
    sentences = [
        [(token_type(word), token_type(tag)) for word, tag in pairs] for pairs in CORPUS
    ]
    assert is_compiled_call(lambda: tagger.train(sentences))
    assert is_compiled_call(lambda: tagger.tag(map(token_type, SENTENCES[0])))
    assert not is_compiled_call(lambda: tagger.tag([UppercasingToken("new", 1)]))


def sort_by_last_word(sentences):
    sentences.sort(key=lambda sentence: sentence[-2][0])


@pytest.mark.parametrize(
    "attributes", [{}, {"_get_features": get_delayed_float32_features}]
)
@pytest.mark.parametrize(
    ("target", "make_replacement"),
    [
        ("random", lambda: random.Random(7)),
        ("random", lambda: np.random.default_rng(7)),
        ("random", lambda: SimpleNamespace(shuffle=sort_by_last_word)),
        ("random.shuffle", lambda: random.Random(7).shuffle),
        ("random.shuffle", lambda: sort_by_last_word),
    ],
)
def test_replaced_random_module(monkeypatch, target, make_replacement, attributes):
    default_state = get_tagger_state(
        train_tagger(type("CustomTagger", (NltkTagger,), attributes))
    )
    results = []
    for cls in PerceptronTagger, NltkTagger:
        monkeypatch.setattr(f"{NltkTagger.__module__}.{target}", make_replacement())
        tagger = train_tagger(type("CustomTagger", (cls,), attributes))
        results.append((get_tagger_state(tagger), random.random()))
    assert results[0] == results[1]
    assert results[0][0] != default_state


def test_private_random_generator_runs_compiled(monkeypatch):
    train_tagger(PerceptronTagger)  # The first use calls NLTK's `predict` as a check.
    monkeypatch.setattr(f"{NltkTagger.__module__}.random", random.Random(7))
    assert is_compiled_call(lambda: train_tagger(PerceptronTagger))


@pytest.mark.parametrize("cls", [PerceptronTagger, NltkTagger])
def test_jsontags_round_trip_preserves_class(cls):
    tagger = train_tagger(cls)
    decoded = JSONTaggedDecoder().decode(JSONTaggedEncoder().encode(tagger))
    assert type(decoded) is cls
    assert_same_tags(decoded, tagger)


class FallbackDict(dict):
    def __contains__(self, key):
        return True

    def __missing__(self, key):
        return {"T3": 0.5}


def make_row_converter(transform):
    return lambda weights: {key: transform(row) for key, row in weights.items()}


@pytest.mark.parametrize(
    "convert",
    [
        FallbackDict,
        MappingProxyType,
        UserDict,
        partial(defaultdict, dict),
        *map(make_row_converter, [MappingProxyType, Counter, OrderedDict]),
        make_row_converter(
            lambda row: {tag: np.float32(weight) for tag, weight in row.items()}
        ),
        make_row_converter(
            lambda row: {tag: round(weight) for tag, weight in row.items()}
        ),
    ],
)
def test_weights_in_other_containers_and_types(convert):
    actual = train_tagger(PerceptronTagger)
    expected = train_tagger(NltkTagger)
    for tagger in actual, expected:
        tagger.model.weights = convert(tagger.model.weights)
    assert_same_tags(actual, expected)


@pytest.mark.parametrize(
    ("cls", "name", "transform"),
    [
        (AveragedPerceptron, "predict", lambda result: ("T1", result[1])),
        (NltkTagger, "tag", lambda tagged: tagged[::-1]),
        (NltkTagger, "normalize", lambda word: word[:2]),
        (NltkTagger, "_get_features", lambda features: {**features, "bias": 9}),
        *[(AveragedPerceptron, n, None) for n in ("update", "average_weights")],
        *[(NltkTagger, n, None) for n in ("train", "_make_tagdict")],
    ],
)
def test_patched_nltk_methods(monkeypatch, cls, name, transform):
    actual = train_tagger(PerceptronTagger)
    expected = train_tagger(NltkTagger)
    original = getattr(cls, name)
    actual.tag(SENTENCES[0])
    calls = []

    @wraps(original)
    def call_and_transform(*args, **kwargs):
        calls.append(name)
        result = original(*args, **kwargs)
        return transform(result) if transform else result

    monkeypatch.setattr(cls, name, call_and_transform)
    results = []
    for tagger in actual, expected:
        calls.clear()
        before = tagger.tag_sents(SENTENCES)
        state = get_tagger_state(train_tagger(None, make_corpus(n_tags=3), 2, tagger))
        results.append((before, state, tagger.tag_sents(SENTENCES), len(calls)))
    assert results[0] == results[1]


COMPARISON_SCRIPT = f"""
import random
from perceptron.nltk import PerceptronTagger
from nltk.tag import perceptron
results = []
for cls in PerceptronTagger, perceptron.PerceptronTagger:
    random.seed(0)
    tagger = cls(load=False)
    tagger.train(iter({CORPUS[:20]}))
    results.append((tagger.model.weights, tagger.tag_sents({SENTENCES[:20]})))
assert results[0] == results[1]
"""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ('add("bias")', 'add("bias"); add("length", str(len(word)))'),
        ('add("bias")', "pass"),
        ("self.i, 3)", "self.i, 2)"),
        ("context, prev, prev2)", "context, prev, prev2, random)"),  # a new parameter
    ],
)
def test_fallback_for_incompatible_nltk(old, new):
    modify_nltk = f"""
import inspect
from nltk.tag import perceptron
source = inspect.getsource(perceptron)
assert {old!r} in source
exec(source.replace({old!r}, {new!r}), vars(perceptron))
"""
    result = run_python(modify_nltk + COMPARISON_SCRIPT)
    assert result.returncode == 0, result.stderr


requires_dict_watchers = pytest.mark.skipif(
    sys.version_info < (3, 12), reason="has no dict watchers"
)


@requires_dict_watchers
def test_fallback_without_available_dict_watcher():
    exhaust_watchers = """
import contextlib, ctypes
callback = ctypes.CFUNCTYPE(ctypes.c_int)(lambda: 0)
with contextlib.suppress(RuntimeError):
    while True:
        ctypes.pythonapi.PyDict_AddWatcher(callback)
"""
    result = run_python(exhaust_watchers + COMPARISON_SCRIPT)
    assert result.returncode == 0, result.stderr


def test_progress_shows_the_accuracy(capsys, caplog):
    caplog.set_level("INFO")
    expected = get_tagger_state(train_tagger(NltkTagger))
    tagger = PerceptronTagger(load=False)
    expected_messages = caplog.messages
    caplog.clear()
    random.seed(1)
    tagger.train(CORPUS, nr_iter=3, progress=True)
    assert (get_tagger_state(tagger), caplog.messages) == (expected, expected_messages)
    bar = capsys.readouterr().err
    accuracy = float(expected_messages[-1].partition("=")[2])
    assert "3/3" in bar
    assert f"accuracy={accuracy:.2f}%" in bar
