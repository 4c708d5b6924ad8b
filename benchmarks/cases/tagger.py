"""The tagger against NLTK, rustling and fastnltk, with one call per sentence."""

import random
from functools import partial

import fastnltk
import nltk
import pytest
from datasets import load_conll
from nltk.corpus import movie_reviews
from nltk.tag.perceptron import PerceptronTagger as NltkTagger
from rustling.perceptron_pos_tagger import AveragedPerceptron
from textblob import TextBlob

import perceptron.nltk
from cases import LIBRARY, BenchmarkCase, LazyCall
from perceptron.nltk import PerceptronTagger

TAGGER_CLASSES = {LIBRARY: PerceptronTagger, "NLTK": NltkTagger}


def add_title_feature(base):
    """Return a subclass of `base` that overrides `_get_features`."""

    class TitleFeatureTagger(base):
        def _get_features(self, i, word, context, prev, prev2):
            features = super()._get_features(i, word, context, prev, prev2)
            features[f"i title {word.istitle()}"] += 1
            return features

    return TitleFeatureTagger


def extract_words(tagged_sentences):
    return [[pair[0] for pair in sentence] for sentence in tagged_sentences]


def extract_tags(tagged_sentences):
    return [[pair[1] for pair in sentence] for sentence in tagged_sentences]


def train_rustling():
    model = AveragedPerceptron(frequency_threshold=20, ambiguity_threshold=0.97)
    sentences = load_conll("train.txt")
    model.fit(extract_words(sentences), extract_tags(sentences))
    return model


def prepare_tag(cold_cache, make_subclass=lambda base: base, n_sentences=None):
    sentences = extract_words(load_conll()[:n_sentences])

    def tag_sentences(tagger):
        if cold_cache:  # A new tagger on the same model has an empty word cache.
            tagger = type(tagger).decode_json_obj(tagger.encode_json_obj())
        return [tagger.tag(words) for words in sentences]

    def load_and_bind(cls):
        return partial(tag_sentences, make_subclass(cls)())

    def train_and_bind_rustling():
        model = train_rustling()
        return lambda: [model.predict([words]) for words in sentences]

    return {
        LIBRARY: load_and_bind(PerceptronTagger),
        "NLTK": LazyCall(load_and_bind, NltkTagger),
        "rustling": LazyCall(train_and_bind_rustling),
    }


def count_tag_mismatches(module, sentences):
    """Count the tokens on which `module.pos_tag` differs from `nltk.pos_tag`."""
    return sum(
        actual != expected
        for words in sentences
        for actual, expected in zip(
            module.pos_tag(words), nltk.pos_tag(words), strict=True
        )
    )


def prepare_fastnltk_tag():
    sentences = extract_words(load_conll())
    fastnltk_count = count_tag_mismatches(fastnltk, sentences)
    library_count = count_tag_mismatches(perceptron.nltk, sentences)
    return {
        LIBRARY: prepare_tag(cold_cache=True)[LIBRARY],
        "fastnltk": lambda: [fastnltk.pos_tag(words) for words in sentences],
        "note": (
            f"tags unlike NLTK's: fastnltk {fastnltk_count:,}, "
            f"{LIBRARY} {library_count:,}"
        ),
    }


def prepare_raw_text(use_textblob=False):
    """Return calls that tokenise and tag 300 of Pang and Lee's movie reviews."""
    try:
        texts = [movie_reviews.raw(name) for name in movie_reviews.fileids()[:300]]
        nltk.pos_tag(nltk.word_tokenize("A test."))
    except LookupError:
        pytest.skip("needs NLTK's movie_reviews, punkt_tab and English tagger")

    def tag_texts(module):
        if use_textblob:
            return [TextBlob(text).tags for text in texts]
        sentences = [
            sentence for text in texts for sentence in module.sent_tokenize(text)
        ]
        return [
            module.pos_tag(module.word_tokenize(sentence)) for sentence in sentences
        ]

    def tag_texts_patched():
        tagger = nltk.tag._get_tagger("eng")
        tagger.tagdict = tagger.tagdict.copy()  # Invalidate the word cache.
        perceptron.nltk.patch()
        try:
            return tag_texts(nltk)
        finally:
            perceptron.nltk.unpatch()

    return {
        LIBRARY: tag_texts_patched,
        "NLTK": partial(tag_texts, nltk),
        "fastnltk": partial(tag_texts, fastnltk),
    }


def prepare_train(make_subclass=lambda base: base, n_sentences=None):
    sentences = load_conll("train.txt")[:n_sentences]

    def train_tagger(cls):
        random.seed(0)
        tagger = cls(load=False)
        tagger.train(sentences)
        return tagger

    calls = {
        name: partial(train_tagger, make_subclass(cls))
        for name, cls in TAGGER_CLASSES.items()
    }
    return calls | {"rustling": train_rustling}


def prepare_load():
    (words,) = extract_words(load_conll()[:1])
    return {
        name: lambda cls=cls: cls().tag(words) for name, cls in TAGGER_CLASSES.items()
    }


def make_case(name, prepare, baseline="NLTK", **options):
    return BenchmarkCase(
        "The tagger",
        name,
        prepare,
        baselines=(baseline,),
        check_identical=baseline == "NLTK",
        **options,
    )


prepare_cold_tag = partial(prepare_tag, cold_cache=True)
prepare_warm_tag = partial(prepare_tag, cold_cache=False)
CASES = [
    make_case(
        "tag 259,000 tokens, first pass", prepare_cold_tag, target=25, quick=True
    ),
    make_case("tag them, second pass", prepare_warm_tag, target=60),
    make_case("tag them, first pass", prepare_cold_tag, "rustling", target=4),
    make_case(
        "tag them, first pass, beside fastnltk",
        prepare_fastnltk_tag,
        baseline="fastnltk",
        expensive=True,
    ),
    make_case("tokenise and tag 300 reviews", prepare_raw_text, target=2.5),
    make_case("tokenise and tag them, beside fastnltk", prepare_raw_text, "fastnltk"),
    make_case(
        "TextBlob's tags for them, patched",
        partial(prepare_raw_text, use_textblob=True),
        target=2,
    ),
    make_case("train on 212,000 tokens, 5 epochs", prepare_train, target=40),
    make_case("train on them", prepare_train, "rustling", target=5),
    make_case(
        "tag, with a feature added",
        partial(prepare_cold_tag, make_subclass=add_title_feature, n_sentences=2000),
        target=2,
    ),
    make_case(
        "train, with a feature added",
        partial(prepare_train, add_title_feature, n_sentences=1000),
        target=2,
    ),
    make_case("load the English model, tag a sentence", prepare_load, target=1 / 1.5),
]
