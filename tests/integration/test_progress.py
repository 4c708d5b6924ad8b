"""The progress bars of the tutorial classes and the estimator."""

from support import AND_X, AND_Y

from perceptron import Perceptron, sklearn

XOR_Y = [0, 0, 1, 1]


def test_progress_shows_epochs_mistakes_and_remaining_time(backend, capsys):
    actual, expected = Perceptron(2), Perceptron(2)
    expected.train(AND_X, XOR_Y, 7, 0.1)
    actual.train(AND_X, XOR_Y, 7, 0.1, progress=True)
    assert vars(actual) == vars(expected)
    bar = capsys.readouterr().err
    assert all(
        part in bar for part in ("7/7", f"mistakes={expected.mistakes[-1]}", "<00:00")
    )
    model = sklearn.Perceptron(verbose=1, max_iter=9, tol=None).fit(AND_X, XOR_Y)
    bar = capsys.readouterr().err
    assert all(part in bar for part in ("9/9", f"mistakes={model.mistakes_[-1]}"))


def test_progress_ends_at_zero_mistake_epoch(backend, capsys):
    Perceptron(2).train(AND_X, AND_Y, 10**9, 0.1, progress=True)
    assert " 5/5 " in capsys.readouterr().err
