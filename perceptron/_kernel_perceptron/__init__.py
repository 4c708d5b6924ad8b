"""The implementation of `perceptron.sklearn.KernelPerceptron`."""
