from perceptron._baseline import *  # noqa: F403
