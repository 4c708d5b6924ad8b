# The interface of _baseline.pyi, without `get_supported_targets`.
from perceptron._backend.reference import *  # noqa: F403
from perceptron._baseline import make_tagger as make_tagger
