"""Baseline implementations: a plain Python perceptron and optimised Numba loops."""

from functools import reduce

import numpy as np
from numba import njit, objmode
from sklearn.linear_model import SGDClassifier


def make_sgd_classifier(**params):
    """Return scikit-learn's perceptron as `SGDClassifier`, which has `average`."""
    return SGDClassifier(
        "perceptron", penalty=None, learning_rate="constant", eta0=1, **params
    )


def apply_step(x):
    """Step activator that the library evaluates in compiled code."""
    return 1 if x > 0 else 0


def apply_step_callback(x):
    """Step activator that the library has to call back for each sample."""
    return int(x > 0)


class TutorialPerceptron:
    """The tutorials' plain Python perceptron, with `zip`, `map` and `reduce`."""

    def __init__(self, n_features, activator):
        self.activator = activator
        self.weights = [0.0] * n_features
        self.bias = 0.0

    def predict(self, row):
        products = map(lambda pair: pair[0] * pair[1], zip(row, self.weights))
        return self.activator(reduce(lambda a, b: a + b, products, 0.0) + self.bias)

    def train(self, rows, labels, n_epochs, eta):
        for _ in range(n_epochs):
            for row, label in zip(rows, labels, strict=True):
                self._update_weights(row, label, self.predict(row), eta)

    def _update_weights(self, row, label, output, eta):
        update = eta * (label - output)
        pairs = zip(row, self.weights)
        self.weights = list(map(lambda pair: pair[1] + update * pair[0], pairs))
        self.bias += update


def _make_dense_trainer(activator, fastmath):
    @njit(fastmath=fastmath)
    def train(X, y, n_epochs, eta):
        weights, intercept = np.zeros(X.shape[1]), 0.0
        for _ in range(n_epochs):
            for i in range(X.shape[0]):
                score = 0.0
                for j in range(X.shape[1]):
                    score += X[i, j] * weights[j]
                output = activator(score + intercept)
                if output != y[i]:
                    update = eta * (y[i] - output)
                    for j in range(X.shape[1]):
                        weights[j] += update * X[i, j]
                    intercept += update
        return weights, intercept

    return train


@njit
def _call_python_activator(score):
    with objmode(output="float64"):
        output = apply_step_callback(score)
    return output


train_dense_step = _make_dense_trainer(njit(apply_step), fastmath=True)
train_dense_identity = _make_dense_trainer(njit(lambda x: x), fastmath=False)
train_dense_callback = _make_dense_trainer(_call_python_activator, fastmath=True)


@njit(fastmath=True)
def train_csr(data, indices, indptr, n_features, y, n_epochs, eta):
    weights, intercept = np.zeros(n_features), 0.0
    for _ in range(n_epochs):
        for i in range(len(y)):
            score = intercept
            # Unsigned indices disable Numba's wraparound check.
            entries = range(np.uint64(indptr[i]), np.uint64(indptr[i + 1]))
            for k in entries:
                score += data[k] * weights[np.uint64(indices[k])]
            if (score > 0) != y[i]:
                update = eta if y[i] else -eta
                for k in entries:
                    weights[np.uint64(indices[k])] += update * data[k]
                intercept += update
    return weights, intercept


@njit(fastmath=True, inline="always")
def _compute_score(row, weights, score):
    for j in range(len(row)):
        score += row[j] * weights[j]
    return score


@njit(fastmath=True, inline="always")
def _compute_scores(row, weights, intercepts, out):
    for c in range(len(intercepts)):
        out[c] = _compute_score(row, weights[c], intercepts[c])


@njit(fastmath=True, inline="always")
def _compute_scores_unrolled(row, weights, intercepts, out):
    for c in range(0, len(intercepts), 4):
        score_0 = intercepts[c]
        score_1 = intercepts[c + 1]
        score_2 = intercepts[c + 2]
        score_3 = intercepts[c + 3]
        for j in range(len(row)):
            score_0 += row[j] * weights[c, j]
            score_1 += row[j] * weights[c + 1, j]
            score_2 += row[j] * weights[c + 2, j]
            score_3 += row[j] * weights[c + 3, j]
        out[c] = score_0
        out[c + 1] = score_1
        out[c + 2] = score_2
        out[c + 3] = score_3


@njit(fastmath=True, inline="always")
def _apply_update(row, weights, intercepts, c, update):
    intercepts[c] += update
    for j in range(len(row)):
        weights[c, j] += update * row[j]


def _make_multiclass_trainer(compute_scores, unroll_factor):
    @njit(fastmath=True)
    def train(X, y, n_classes, n_epochs, joint):
        n_padded_classes = -(-n_classes // unroll_factor) * unroll_factor
        weights = np.zeros((n_padded_classes, X.shape[1]))
        intercepts = np.zeros(n_padded_classes)
        scores = np.empty(n_padded_classes)
        for _ in range(n_epochs):
            for i in range(len(y)):
                compute_scores(X[i], weights, intercepts, scores)
                if joint:
                    true_score = scores[y[i]]
                    scores[y[i]] = -1e300
                    competing_class, max_score = 0, scores[0]
                    for c in range(1, n_classes):
                        if scores[c] > max_score:
                            competing_class, max_score = c, scores[c]
                    if true_score <= max_score:
                        _apply_update(X[i], weights, intercepts, y[i], 1.0)
                        _apply_update(X[i], weights, intercepts, competing_class, -1.0)
                    continue
                for c in range(n_classes):
                    target = 1.0 if c == y[i] else -1.0
                    if target * scores[c] <= 0:
                        _apply_update(X[i], weights, intercepts, c, target)
        return weights, intercepts

    return train


train_multiclass = _make_multiclass_trainer(_compute_scores, 1)
train_multiclass_unrolled = _make_multiclass_trainer(_compute_scores_unrolled, 4)


@njit(fastmath=True)
def predict_class_indices(X, weights, intercepts):
    """Predict each sample's class index. `weights` must be C-contiguous."""
    out = np.empty(len(X), np.intp)
    if len(intercepts) == 1:
        for i in range(len(X)):
            out[i] = _compute_score(X[i], weights[0], intercepts[0]) > 0
        return out
    for i in range(len(X)):
        best_class, max_score = 0, -1e300
        for c in range(len(intercepts)):
            score = _compute_score(X[i], weights[c], intercepts[c])
            if score > max_score:
                best_class, max_score = c, score
        out[i] = best_class
    return out
