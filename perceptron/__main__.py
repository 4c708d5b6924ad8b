"""`python -m perceptron`: train two logic gates, then time both backends."""

from time import perf_counter

import numpy as np

from perceptron import Perceptron, pure, show_config


def main() -> None:
    """Run the demonstration. Exit with status 1 if the backends' results differ."""
    show_config()
    input_vecs = [[1, 1], [0, 0], [1, 0], [0, 1]]
    for name, labels in ("AND", [1, 0, 0, 0]), ("OR", [1, 0, 1, 1]):
        gate = Perceptron(2)
        gate.train(input_vecs, labels, 10, 0.1)
        print(f"\n{name}\n{gate}", end="")
        for left, right in input_vecs:
            print(f"{left} {name} {right} = {gate.predict([left, right])}")

    rng = np.random.default_rng(0)
    X = rng.normal(size=(5000, 100))
    y = X @ rng.normal(size=100) > 0
    print("\n5,000 rows of 100 features, 10 epochs")
    results, durations = [], []
    for name, model in ("compiled", Perceptron(100)), ("pure", pure.Perceptron(100)):
        start_time = perf_counter()
        model.train(X, y, 10, 0.1)
        durations.append(perf_counter() - start_time)
        results.append((model.weights, model.bias))
        print(f"{name:>8}: {1000 * durations[-1]:7.1f} ms")
    is_identical = results[0] == results[1]
    speedup = durations[1] / durations[0]
    print(f"{speedup:.0f} times as fast; equal weights and bias: {is_identical}")
    raise SystemExit(not is_identical)


if __name__ == "__main__":
    main()
