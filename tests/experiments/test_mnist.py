import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

from rcrc_keras.errors import InputError
from rcrc_keras.experiments.mnist_data import Split, load_small_digits
from rcrc_keras.experiments.rcrc import mnist
from rcrc_keras.experiments.rcrc.logistic import TOLERANCE, fit_logistic

DIGITS = load_small_digits()


@pytest.mark.parametrize(("kind", "c"), [("tanh", 1), ("raw pixels", 0.05)])
def test_the_solver_finds_scikit_learns_weights(kind, c):
    x, y, x_test, _ = mnist.trial_data(DIGITS, kind, 0, rows=700, units=32)
    ours = fit_logistic(x, y, c)
    theirs = LogisticRegression(alpha=1 / c, solver="newton-cg", tol=1e-9).fit(x.astype(float), y)
    assert ours.gradient < 10 * TOLERANCE  # rounding can stop a fit just short
    np.testing.assert_allclose(ours.weights[:-1], theirs.coef_.T, atol=2e-3)
    np.testing.assert_array_equal(ours.predict(x_test), theirs.predict(x_test))


def test_a_trial_deals_every_image_once_and_its_readings_share_the_split():
    numbers = np.arange(200)
    images = numbers.astype(np.uint8)[:, None, None]
    data = Split(images[:150], numbers[:150], images[150:], numbers[150:])
    raw, linear, tanh = (mnist.trial_data(data, kind, 0, 150, 2000) for kind in reversed(mnist.FEATURES))
    assert sorted([*raw.y_train, *raw.y_test]) == list(numbers)
    assert len(raw.y_test) == 50
    assert set(raw.y_test) != set(mnist.trial_data(data, "raw pixels", 1, 150, 1).y_test)
    np.testing.assert_allclose(raw.x_test[:, 0] * 255, raw.y_test, rtol=1e-6)
    np.testing.assert_allclose(tanh.x_test, np.tanh(linear.x_test), rtol=1e-5)
    brightest = raw.x_test.argmax()
    assert linear.x_test[brightest].std() / raw.x_test.max() == pytest.approx(0.06, rel=0.05)


def test_stopped_trials_resume_and_other_settings_start_afresh(tmp_path, monkeypatch):
    fits = []

    def fit_until_the_fifth(*arguments):
        fits.append(fit_logistic(*arguments))
        if len(fits) == 5:
            raise KeyboardInterrupt
        return fits[-1]

    monkeypatch.setattr(mnist, "fit_logistic", fit_until_the_fifth)
    with pytest.raises(KeyboardInterrupt):
        mnist.trial_scores(DIGITS, 2, 100, 8, 1.0, tmp_path)
    scores = mnist.trial_scores(DIGITS, 2, 100, 8, 1.0, tmp_path)
    assert list(scores.evaluations) == [fit.evaluations for fit in fits[:4] + fits[5:]]
    assert len(mnist.trial_scores(DIGITS, 1, 100, 8, 0.5, tmp_path)) == 3
    assert len(fits) == 10

    (tmp_path / "scores_by_trial.csv").write_text("something else\n")
    with pytest.raises(InputError, match="damaged"):
        mnist.trial_scores(DIGITS, 1, 100, 8, 0.5, tmp_path)


@pytest.mark.parametrize(
    ("accuracies", "rows", "verdicts"),
    [
        ((93, 91, 92), 60_000, ["reproduced", "not reproduced", "reproduced"]),
        ((91.5, 91.5, 92), 60_000, ["reproduced", "reproduced", "not reproduced"]),
        ((93, 93, 92), 6000, ["not tested"] * 3),
    ],
)
def test_verdicts_follow_the_scores(accuracies, rows, verdicts):
    pairs = list(zip(mnist.FEATURES, accuracies, strict=True))
    scores = pd.DataFrame(
        [(t, *pair) for t in range(20) for pair in pairs], columns=["trial", "features", "accuracy"]
    )
    claims = mnist.mnist_claims(scores.assign(rows=rows, units=512, gradient=0))
    assert [claim.verdict for claim in claims] == verdicts
    few = mnist.mnist_claims(scores[scores.trial < 2].assign(rows=60_000, units=512, gradient=0))
    assert {claim.verdict for claim in few} == {"inconclusive"}


@pytest.mark.parametrize("bad", [{"trials": 0}, {"rows": 0}, {"units": 10**9}, {"c": 0}])
def test_bad_settings_are_named(bad, tmp_path):
    with pytest.raises(InputError, match=f"{next(iter(bad))} must"):
        mnist.trial_scores(DIGITS, **{"trials": 1, "rows": 50, "units": 4, "c": 1} | bad, out=tmp_path)
