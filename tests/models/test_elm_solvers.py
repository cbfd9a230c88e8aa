"""Ridge, FISTA and the fast random projection, against scikit-learn and plain matrix products."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.linear_model import Lasso, Ridge

from rcrc_keras.models.helm.fista import fista
from rcrc_keras.models.helm.random_projection import random_projection
from rcrc_keras.models.ridge import NormalEquations, product

quick = settings(max_examples=20, derandomize=True, deadline=None)


def problem(rows, inputs, seed=0):
    rng = np.random.default_rng(seed)
    return rng.standard_normal((rows, inputs)), rng.standard_normal((rows, 3))


@quick
@given(st.integers(2, 40), st.integers(1, 40), st.floats(1e-3, 1e3), st.sampled_from("CF"))
def test_ridge_agrees_with_scikit_learn_however_it_is_summed(rows, inputs, penalty, order):
    x, y = problem(rows, inputs)
    expected = Ridge(penalty, fit_intercept=False).fit(x, y).coef_.T
    halves = [(np.array(x[part], order=order), y[part]) for part in (slice(1), slice(1, None))]
    added = NormalEquations.of(*halves[0]) + NormalEquations.of(*halves[1])
    for sums in (NormalEquations.of(x, y), added, NormalEquations.gather(halves)):
        assert sums.count == rows
        np.testing.assert_allclose(sums.gram, x.T @ x, atol=1e-10)
        np.testing.assert_allclose(sums.solve(penalty), expected, atol=1e-8)


def test_a_singular_matrix_gives_the_least_squares_fit():
    x, y = problem(50, 4)
    x = 1e4 * np.tile(x, 5)
    np.testing.assert_allclose(x @ NormalEquations.of(x, y).solve(0), x @ np.linalg.pinv(x) @ y, atol=1e-6)


@pytest.mark.parametrize(("decay", "accepted"), [(1, True), (10**-3.2, False), (1e-6, False)])
def test_float32_sums_are_used_only_when_accurate(decay, accepted):
    x, y = problem(500, 30)
    x = (x * np.geomspace(1, decay, 30) @ np.linalg.qr(problem(30, 30, 1)[0])[0]).astype(np.float32)
    weights = NormalEquations.gather([(x, y)]).solve_rounded(1e-9)
    assert (weights is not None) == accepted
    if accepted:
        np.testing.assert_allclose(weights, np.linalg.lstsq(x.astype(float), y)[0], atol=1e-5)


@pytest.mark.parametrize("l1", [1e-3, 5, 30])
def test_fista_agrees_with_lasso(l1):
    x, y = problem(80, 20)
    expected = Lasso(l1 / (2 * len(x)), fit_intercept=False, tol=1e-12, max_iter=10**5).fit(x, y).coef_.T
    weights = fista(NormalEquations.of(x, y), l1, 1000)
    np.testing.assert_allclose(weights, expected, atol=1e-7)
    np.testing.assert_array_equal(weights == 0, expected == 0)


def test_fista_keeps_its_quadratic_rate():
    """Beck and Teboulle's Theorem 4.4, which plain gradient steps miss on this problem."""
    steps, x = 200, np.diag([1, 0.05])
    best = np.array([[0], [1.0]])
    weights = fista(NormalEquations.of(x, x @ best), 0, steps)
    assert np.sum((x @ (weights - best)) ** 2) <= 4 / (steps + 1) ** 2


@pytest.mark.parametrize("orders", ["CC", "CF", "FC", "FF"])
def test_product(orders):
    a, b = problem(5, 7)[0], problem(7, 4)[0]
    np.testing.assert_allclose(product(np.array(a, order=orders[0]), np.array(b, order=orders[1])), a @ b)


@quick
@given(st.integers(200, 700), st.integers(1, 300))
def test_fast_projection_equals_its_written_out_kernel(inputs, nodes):
    layer = random_projection(inputs, nodes, 1, np.random.default_rng(0))
    x = problem(4, inputs)[0]
    np.testing.assert_allclose(layer(x), x @ layer.kernel, atol=1e-4)
    assert layer.kernel.shape == (inputs, nodes)
    assert layer.kernel.all()


def test_fast_projection_loses_no_direction():
    kernel = random_projection(300, 450, 2, np.random.default_rng(0)).kernel
    assert np.linalg.matrix_rank(kernel) == 300
    assert kernel.std() == pytest.approx(2, rel=0.05)
