"""The implementation of `perceptron.sklearn.AveragedPerceptronClassifier`."""
