"""Seeded synthetic datasets, and loaders that skip a case if their data is missing."""

import atexit
import gzip
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path

import nltk
import numpy as np
import pytest
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfVectorizer,
)
from sklearn.preprocessing import OneHotEncoder

FASHION_MNIST_TROUSER_LABEL = 1
WORDNET_ARTIFACT_LABEL = 6


def make_dense_data(
    n_samples, n_features, n_classes=2, noise=0.0, feature_type="normal"
):
    """Return `X` and `y`, labelled by a random linear model.

    `noise` is the fraction of labels replaced by another class. `feature_type` is
    "normal", "binary", "uint8" or "unscaled"; `X` is float64 for all of them.
    """
    rng = np.random.default_rng([n_samples, n_features, n_classes])
    X = rng.normal(size=(n_samples, n_features))
    if feature_type == "binary":
        X = (X > 0).astype(float)
    elif feature_type == "uint8":
        X = np.clip(128 + 40 * X, 0, 255).round()
    y = np.argmax((X - X.mean()) @ rng.normal(size=(n_features, n_classes)), axis=1)
    noise_mask = rng.random(n_samples) < noise
    label_offsets = rng.integers(1, n_classes, noise_mask.sum())
    y[noise_mask] = (y[noise_mask] + label_offsets) % n_classes
    if feature_type == "unscaled":
        X *= 10.0 ** rng.uniform(-2, 3, n_features)
    return X, y


def make_one_hot_data(n_samples=50_000, n_columns=14):
    """Return one-hot encoded columns of 2 to 200 categories with random effects."""
    rng = np.random.default_rng(0)
    n_categories = np.geomspace(2, 200, n_columns).astype(int)
    categories = rng.integers(n_categories, size=(n_samples, n_columns))
    X = OneHotEncoder().fit_transform(categories)
    scores = X @ rng.normal(size=X.shape[1]) + rng.normal(size=n_samples)
    return X, scores > np.median(scores)


@cache
def write_4gb_dataset():
    """Write 5,000,000 x 100 float64 values; return the directory of X.npy and y.npy."""
    directory = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, directory)
    X, y = make_dense_data(100_000, 100, noise=0.05)
    X_memmap = np.lib.format.open_memmap(
        directory / "X.npy", "w+", float, (5_000_000, 100)
    )
    X_memmap.reshape(50, *X.shape)[:] = X
    X_memmap.flush()
    np.save(directory / "y.npy", np.tile(y, 50))
    return directory


def load_subset(load_data, n_samples):
    """Return the first `n_samples` samples of `load_data()`."""
    X, y = load_data()
    return X[:n_samples], y[:n_samples]


def find_data_directory(variable, default, package):
    directory = Path(os.environ.get(variable, default))
    if not directory.is_dir():
        pytest.skip(
            f"{directory} is not a directory: install Debian's {package} "
            f"or set {variable}"
        )
    return directory


@cache
def load_fashion_mnist_uint8(split="train"):
    """Load Fashion-MNIST, by Xiao, Rasul and Vollgraf of Zalando Research."""
    directory = find_data_directory(
        "FASHION_MNIST", "/usr/share/datasets/fashion-mnist", "dataset-fashion-mnist"
    )

    def read_idx(name, header_size):
        content = gzip.decompress((directory / f"{split}-{name}-ubyte.gz").read_bytes())
        return np.frombuffer(content, np.uint8, offset=header_size).copy()

    X = read_idx("images-idx3", header_size=16).reshape(-1, 784)
    y = read_idx("labels-idx1", header_size=8).astype(int)
    return X, y


@cache
def load_fashion_mnist(split="train"):
    X, y = load_fashion_mnist_uint8(split)
    return X / 255.0, y


def load_binary_fashion_mnist():
    X, y = load_fashion_mnist()
    return X, y == FASHION_MNIST_TROUSER_LABEL


@cache
def load_wordnet_glosses():
    """Load the glosses of Princeton's WordNet, labelled by lexicographer file."""
    directory = find_data_directory("WORDNET", "/usr/share/wordnet", "wordnet-base")
    lines = [
        line
        for suffix in ("adj", "adv", "noun", "verb")
        for line in (directory / f"data.{suffix}").read_text("latin-1").splitlines()
        if not line.startswith(" ")
    ]
    np.random.default_rng(0).shuffle(lines)
    texts = [line.partition("|")[2] for line in lines]
    return texts, np.array([int(line.split()[1]) for line in lines])


@cache
def _load_wordnet_tfidf():
    texts, y = load_wordnet_glosses()
    return TfidfVectorizer().fit_transform(texts), y


def load_wordnet():
    return load_subset(_load_wordnet_tfidf, 100_000)


def load_binary_wordnet():
    X, y = load_wordnet()
    return X, y == WORDNET_ARTIFACT_LABEL


def load_wordnet_counts():
    texts, y = load_subset(load_wordnet_glosses, 50_000)
    return CountVectorizer().fit_transform(texts), y % 5


@cache
def load_hashed_wordnet(n_features, n_samples=None):
    texts, y = load_subset(load_wordnet_glosses, n_samples)
    return HashingVectorizer(n_features=n_features).transform(texts), y


@cache
def load_nltk_corpus(name):
    """Load the corpus `name` as TF-IDF, each text labelled by its first category."""
    reader = getattr(nltk.corpus, name)
    try:
        file_ids = reader.fileids()
    except LookupError:
        pytest.skip(f"needs NLTK's corpus {name}")
    y = np.array([reader.categories(file_id)[0] for file_id in file_ids])
    return TfidfVectorizer().fit_transform(map(reader.raw, file_ids)), y


@cache
def load_conll(*file_ids):
    """Load CoNLL-2000, by Tjong Kim Sang and Buchholz: Wall Street Journal text."""
    try:
        nltk.data.find("taggers/averaged_perceptron_tagger_eng/")
        return list(nltk.corpus.conll2000.tagged_sents(list(file_ids) or None))
    except LookupError:
        pytest.skip("needs NLTK's conll2000 and averaged_perceptron_tagger_eng")
