"""Classification datasets for the evaluation of `AveragedPerceptronClassifier`.

The classifier's constants are chosen on the development half only. Both halves have
the same number of datasets of each kind, and all variants of a source are in one half.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import datasets
import nltk
import numpy as np
import pandas as pd
import pytest
from sklearn import datasets as sklearn_datasets
from sklearn.base import BaseEstimator, clone
from sklearn.feature_extraction import FeatureHasher
from sklearn.feature_extraction.text import (
    CountVectorizer,
    HashingVectorizer,
    TfidfVectorizer,
)
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import MinMaxScaler, OneHotEncoder, StandardScaler

DEVELOPMENT = "development"
EVALUATION = "evaluation"
HALVES = DEVELOPMENT, EVALUATION
# A dataset is split repeatedly until its test parts have this many samples in total.
MIN_TEST_SAMPLES = 3000
MIN_REUTERS_CLASS_SIZE = 20
FREQUENT_TAG_INITIALS = "CDIJMNPRTVW"


@dataclass(frozen=True)
class QualityDataset:
    """A classification dataset and its preprocessing.

    Attributes
    ----------
    name : str
        Unique name, usable as a file name.
    half : str
        `DEVELOPMENT` or `EVALUATION`.
    kind : str
        Type of the features, such as "raw table" or "TF-IDF".
    credit : str
        Authors and distributor of the data.
    load_data : callable
        Returns the samples and the labels, or calls `pytest.skip` if data is missing.
    transformer : estimator or None
        Vectorizer or scaler. A clone is fitted on the training part of each split.
    test_size : float or int
        As in `train_test_split`.
    """

    name: str
    half: str
    kind: str
    credit: str
    load_data: Callable[[], tuple]
    transformer: BaseEstimator | None = None
    test_size: float | int = 0.25

    def load_splits(self):
        """Return a list of stratified `(X_train, y_train, X_test, y_test)`."""
        samples, labels = self.load_data()
        y = np.unique(labels, return_inverse=True)[1]
        splits = [self._make_split(samples, y, seed=0)]
        n_splits = math.ceil(MIN_TEST_SAMPLES / len(splits[0][3]))
        splits += [self._make_split(samples, y, seed) for seed in range(1, n_splits)]
        return splits

    def _make_split(self, samples, y, seed):
        X_train, X_test, y_train, y_test = train_test_split(
            samples, y, test_size=self.test_size, stratify=y, random_state=seed
        )
        if self.transformer is not None:
            transformer = clone(self.transformer)
            X_train = transformer.fit_transform(X_train)
            X_test = transformer.transform(X_test)
        return X_train, y_train, X_test, y_test


def _read_r_frame(package, name):
    rdata = pytest.importorskip("rdata")
    directory = datasets.find_data_directory(
        f"R_{package.upper()}",
        f"/usr/lib/R/site-library/{package}/data",
        f"r-cran-{package}",
    )
    return rdata.read_rda(directory / f"{name}.rda", default_encoding="ascii")[name]


def load_r_table(package, name, label_column):
    """Load an R data frame as float64, with each factor as its integer codes."""
    frame = _read_r_frame(package, name)
    frame = frame[frame[label_column].notna()]
    labels = frame.pop(label_column).to_numpy(str)
    # A missing value of a factor has the code -1, and so is a category of its own.
    columns = [
        column.cat.codes if column.dtype == "category" else column
        for _, column in frame.items()
    ]
    return np.column_stack(columns).astype(float), labels


def load_river_table(class_name):
    river_datasets = pytest.importorskip("river.datasets")
    rows, labels = zip(*getattr(river_datasets, class_name)(), strict=True)
    return np.ascontiguousarray(pd.DataFrame(rows), float), np.array(labels)


def _get_corpus_reader(name):
    reader = getattr(nltk.corpus, name)
    try:
        reader.fileids()
    except LookupError:
        pytest.skip(f"needs NLTK's corpus {name}")
    return reader


def load_movie_reviews():
    reader = _get_corpus_reader("movie_reviews")
    file_ids = reader.fileids()
    labels = [reader.categories(file_id)[0] for file_id in file_ids]
    return [reader.raw(file_id) for file_id in file_ids], labels


def load_reuters():
    """Load the articles that have exactly one topic, without the rarest topics."""
    reader = _get_corpus_reader("reuters")
    topics = {file_id: reader.categories(file_id) for file_id in reader.fileids()}
    labels = pd.Series({key: row[0] for key, row in topics.items() if len(row) == 1})
    labels = labels[labels.map(labels.value_counts()) >= MIN_REUTERS_CLASS_SIZE]
    return [reader.raw(file_id) for file_id in labels.index], labels.to_numpy(str)


def load_reuters_titles():
    texts, labels = load_reuters()
    return [text.partition("\n")[0] for text in texts], labels


def load_conll_tokens(n_samples):
    """Load the string features of each token, labelled by its tag's first letter."""
    samples, labels = [], []
    for sentence in _get_corpus_reader("conll2000").tagged_sents("train.txt"):
        words = ["<s>", *(word.lower() for word, _ in sentence), "</s>"]
        for index, (word, tag) in enumerate(sentence, 1):
            samples.append(
                [
                    f"word={words[index]}",
                    f"suffix={word[-3:]}",
                    f"initial={word[0]}",
                    f"previous={words[index - 1]}",
                    f"next={words[index + 1]}",
                ]
            )
            labels.append(tag[0] if tag[0] in FREQUENT_TAG_INITIALS else "other")
        if len(samples) >= n_samples:
            break
    return samples[:n_samples], labels[:n_samples]


def load_binary_wordnet_glosses(n_samples):
    texts, y = datasets.load_subset(datasets.load_wordnet_glosses, n_samples)
    return texts, y == datasets.WORDNET_ARTIFACT_LABEL


def make_noisy_clusters():
    return sklearn_datasets.make_classification(
        20_000, 60, n_informative=15, n_redundant=15, flip_y=0.2, random_state=0
    )


def _make_r_dataset(name, half, kind, authors, source, transformer=None):
    credit = f"{authors}; R's {source[0]}"
    load_data = partial(load_r_table, *source)
    return QualityDataset(name, half, kind, credit, load_data, transformer)


ONE_HOT_ENCODER = OneHotEncoder(handle_unknown="ignore")
MOVIE_REVIEWS_CREDIT = "Pang and Lee; NLTK"
REUTERS_CREDIT = "Reuters-21578, by Reuters, Carnegie Group and Lewis; NLTK"
WORDNET_CREDIT = "Princeton University; Debian's wordnet-base"
DATASETS = [
    QualityDataset(
        "breast-cancer",
        DEVELOPMENT,
        "raw table",
        "Wolberg, Street and Mangasarian; scikit-learn",
        partial(sklearn_datasets.load_breast_cancer, return_X_y=True),
    ),
    _make_r_dataset(
        "vehicle",
        DEVELOPMENT,
        "raw table",
        "Turing Institute",
        ("mlbench", "Vehicle", "Class"),
    ),
    _make_r_dataset(
        "letter",
        DEVELOPMENT,
        "raw table",
        "Slate",
        ("mlbench", "LetterRecognition", "lettr"),
    ),
    _make_r_dataset(
        "satellite",
        DEVELOPMENT,
        "scaled table",
        "Srinivasan",
        ("mlbench", "Satellite", "classes"),
        StandardScaler(),
    ),
    _make_r_dataset(
        "ionosphere",
        DEVELOPMENT,
        "scaled table",
        "Sigillito",
        ("mlbench", "Ionosphere", "Class"),
        MinMaxScaler(),
    ),
    _make_r_dataset(
        "soybean",
        DEVELOPMENT,
        "one-hot",
        "Michalski and Chilausky",
        ("mlbench", "Soybean", "Class"),
        ONE_HOT_ENCODER,
    ),
    _make_r_dataset(
        "income",
        DEVELOPMENT,
        "one-hot",
        "Impact Resources",
        ("kernlab", "income", "INCOME"),
        ONE_HOT_ENCODER,
    ),
    _make_r_dataset(
        "shuttle",
        DEVELOPMENT,
        "imbalanced",
        "Catlett",
        ("mlbench", "Shuttle", "Class"),
    ),
    QualityDataset(
        "noisy-linear",
        DEVELOPMENT,
        "synthetic",
        "generated",
        partial(datasets.make_dense_data, 12_000, 40, 5, 0.2, "unscaled"),
    ),
    QualityDataset(
        "fashion-mnist",
        DEVELOPMENT,
        "images",
        "Xiao, Rasul and Vollgraf, Zalando Research; Debian's dataset-fashion-mnist",
        partial(datasets.load_subset, datasets.load_fashion_mnist, 9000),
        test_size=5000,
    ),
    QualityDataset(
        "wordnet-tfidf",
        DEVELOPMENT,
        "TF-IDF",
        WORDNET_CREDIT,
        partial(datasets.load_subset, datasets.load_wordnet_glosses, 40_000),
        TfidfVectorizer(),
    ),
    QualityDataset(
        "wordnet-binary-hashed",
        DEVELOPMENT,
        "hashed text",
        WORDNET_CREDIT,
        partial(load_binary_wordnet_glosses, 64_000),
        HashingVectorizer(n_features=2**18, ngram_range=(1, 2)),
    ),
    QualityDataset(
        "movie-reviews-tfidf",
        DEVELOPMENT,
        "TF-IDF",
        MOVIE_REVIEWS_CREDIT,
        load_movie_reviews,
        TfidfVectorizer(),
    ),
    QualityDataset(
        "movie-reviews-counts",
        DEVELOPMENT,
        "counts",
        MOVIE_REVIEWS_CREDIT,
        load_movie_reviews,
        CountVectorizer(),
    ),
    _make_r_dataset(
        "spam",
        EVALUATION,
        "raw table",
        "Hopkins, Reeber, Forman and Suermondt",
        ("kernlab", "spam", "type"),
    ),
    _make_r_dataset(
        "pima-diabetes",
        EVALUATION,
        "raw table",
        "National Institute of Diabetes and Digestive and Kidney Diseases",
        ("mlbench", "PimaIndiansDiabetes", "diabetes"),
    ),
    QualityDataset(
        "image-segments",
        EVALUATION,
        "raw table",
        "UCI's Image Segmentation; River",
        partial(load_river_table, "ImageSegments"),
    ),
    _make_r_dataset(
        "vowel",
        EVALUATION,
        "scaled table",
        "Deterding, Niranjan and Robinson",
        ("mlbench", "Vowel", "Class"),
        MinMaxScaler(),
    ),
    _make_r_dataset(
        "musk",
        EVALUATION,
        "scaled table",
        "UCI's Musk",
        ("kernlab", "musk", "Class"),
        StandardScaler(),
    ),
    _make_r_dataset(
        "dna",
        EVALUATION,
        "one-hot",
        "Towell, Noordewier and Shavlik",
        ("mlbench", "DNA", "Class"),
    ),
    QualityDataset(
        "phishing",
        EVALUATION,
        "one-hot",
        "UCI's Website Phishing; River",
        partial(load_river_table, "Phishing"),
        ONE_HOT_ENCODER,
    ),
    _make_r_dataset(
        "caravan-insurance",
        EVALUATION,
        "imbalanced",
        "van der Putten and van Someren, Sentient Machine Research",
        ("kernlab", "ticdata", "CARAVAN"),
    ),
    QualityDataset(
        "noisy-clusters", EVALUATION, "synthetic", "generated", make_noisy_clusters
    ),
    QualityDataset(
        "digits",
        EVALUATION,
        "images",
        "Alpaydin and Kaynak; scikit-learn",
        partial(sklearn_datasets.load_digits, return_X_y=True),
    ),
    QualityDataset(
        "reuters-tfidf",
        EVALUATION,
        "TF-IDF",
        REUTERS_CREDIT,
        load_reuters,
        TfidfVectorizer(),
        test_size=3000,
    ),
    QualityDataset(
        "reuters-titles-tfidf",
        EVALUATION,
        "TF-IDF",
        REUTERS_CREDIT,
        load_reuters_titles,
        TfidfVectorizer(ngram_range=(1, 2)),
        test_size=3000,
    ),
    QualityDataset(
        "reuters-counts",
        EVALUATION,
        "counts",
        REUTERS_CREDIT,
        load_reuters,
        CountVectorizer(),
        test_size=3000,
    ),
    QualityDataset(
        "conll-tokens-hashed",
        EVALUATION,
        "hashed text",
        "CoNLL-2000, by Tjong Kim Sang and Buchholz; NLTK",
        partial(load_conll_tokens, 60_000),
        FeatureHasher(2**16, input_type="string"),
    ),
]
