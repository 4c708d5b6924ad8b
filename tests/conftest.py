"""One suite for the reference implementation and each supported dispatch target."""

from importlib import import_module

import pytest
from hypothesis import HealthCheck, settings

import perceptron.nltk
import perceptron.sklearn
from perceptron._backend.dispatch import AVAILABLE_TARGETS

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=100,
    suppress_health_check=list(HealthCheck),
)
settings.register_profile("thorough", settings.get_profile("seeded"), max_examples=2000)
settings.load_profile("seeded")


def pytest_addoption(parser):
    group = parser.getgroup("the differential test")
    group.addoption("--sequences", type=int, default=0, help="run at least this many")
    group.addoption("--first-seed", type=int, default=0, help="of the first sequence")


def use_backend(name):
    backend = import_module(
        "perceptron._backend.reference"
        if name == "reference"
        else f"perceptron._{name}"
    )
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(perceptron.Perceptron, "_backend", backend)
        patch.setattr(perceptron.sklearn.Perceptron, "_backend", backend)
        patch.setattr(
            perceptron.sklearn.AveragedPerceptronClassifier, "_backend", backend
        )
        patch.setattr(perceptron.sklearn.KernelPerceptron, "_backend", backend)
        patch.setattr(perceptron.nltk.PerceptronTagger, "_backend", backend)
        yield backend


@pytest.fixture(params=["reference", *AVAILABLE_TARGETS])
def backend(request):
    """Make the public classes run on each backend in turn."""
    yield from use_backend(request.param)


@pytest.fixture(params=AVAILABLE_TARGETS)
def compiled_backend(request):
    """The same, for inputs too large for the reference implementation."""
    yield from use_backend(request.param)


@pytest.fixture
def get_used_solvers(compiled_backend, monkeypatch):
    """As `compiled_backend`, with a function that names the solvers used so far."""
    trainers = []

    def record_trainers(make_trainer):
        def make_and_record(*arguments, **keywords):
            trainers.append(make_trainer(*arguments, **keywords))
            return trainers[-1]

        return make_and_record

    for name in "make_tutorial_trainer", "make_estimator_trainer":
        monkeypatch.setattr(
            compiled_backend, name, record_trainers(getattr(compiled_backend, name))
        )
    return lambda: {name for trainer in trainers for name in trainer.used_solvers}
