"""The implementation of `perceptron.Perceptron` and `perceptron.VerbosePerceptron`."""
