import random

import numpy as np

from rnnlm.adapting.spelling_regression import predict_from_spelling


def test_it_is_the_ridge_regression_that_a_dense_solver_gives():
    rng = random.Random(0)
    words = ["".join(rng.choices("abж語😀", k=rng.randint(1, 6))) for _ in range(300)]
    examples, vectors = words[:250], np.random.default_rng(0).normal(size=(250, 3)).astype(np.float32)
    groups = [
        {f" {word} "[start : start + n] for n in (2, 3, 4) for start in range(len(word) + 3 - n)} for word in words
    ]
    repeated = [group for group in set().union(*groups) if sum(group in some for some in groups[:250]) > 1]
    inputs = np.array([[group in some for group in repeated] for some in groups], float)
    known, mean = inputs[:250], vectors.mean(axis=0)
    weights = np.linalg.solve(known.T @ known + 40 * np.eye(len(repeated)), known.T @ (vectors - mean))
    predicted = predict_from_spelling(examples, vectors, words[250:])
    np.testing.assert_allclose(predicted, mean + inputs[250:] @ weights, atol=1e-4)
