"""The implementation of `perceptron.sklearn.Perceptron`."""
