from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets
from sklearn.calibration import CalibratedClassifierCV
from sklearn.linear_model import Ridge, RidgeCV
from sklearn.metrics import log_loss
from sklearn.model_selection import LeaveOneOut, cross_val_predict, cross_val_score, train_test_split

import rcrc_keras as rc
from rcrc_keras.models.helm.elm import hidden_layer, output_layer
from rcrc_keras.models.helm.rows import Rows
from rcrc_keras.models.helm.tuning import left_out_errors


@pytest.mark.parametrize("kind", [rc.ELMRegressor, rc.HELMRegressor])
@pytest.mark.parametrize(
    ("table", "margin"),
    [
        (datasets.load_diabetes(return_X_y=True), 0),
        (datasets.make_friedman1(300, noise=1, random_state=0), 0.05),
    ],
    ids=["diabetes", "curved"],
)
def test_the_default_regressors_do_not_lose_to_ridge_on_small_tables(kind, table, margin):
    ours, ridge = (cross_val_score(model, *table, cv=3).mean() for model in (kind(), RidgeCV()))
    assert ours > ridge + margin


def test_a_given_gain_and_penalty_are_kept():
    x, y = datasets.load_diabetes(return_X_y=True)
    assert rc.ELMRegressor(20, gain=2).fit(x, y).gain_ == 2
    assert rc.ELMRegressor(20, penalty=0).fit(x, y).penalty_ == 0


def test_leave_one_out_predictions_equal_refitting():
    x, y = datasets.make_regression(30, 3, n_targets=2, random_state=0)
    hidden = hidden_layer(Rows.of(x), "tanh", 40, 1, 0)
    _, found = output_layer(Rows.of(x), hidden, y, 0.5, np.arange(30))
    refitted = cross_val_predict(Ridge(0.5, fit_intercept=False), hidden(x), y - y.mean(0), cv=LeaveOneOut())
    np.testing.assert_allclose(found, refitted + y.mean(0), atol=0.05)
    peer = RidgeCV([0.1, 3], fit_intercept=False, store_cv_results=True).fit(hidden(x), y)
    np.testing.assert_allclose(
        left_out_errors(hidden(x), y, np.array([0.1, 3])), peer.cv_results_.mean((0, 1))
    )


@pytest.mark.parametrize(
    "table",
    [
        datasets.load_digits(return_X_y=True),
        datasets.make_classification(600, flip_y=0.3, random_state=0),
    ],
    ids=["digits", "noisy labels"],
)
def test_probabilities_are_calibrated_and_survive_saving(table, tmp_path):
    x, new_x, y, new_y = train_test_split(*table, test_size=0.5, random_state=0)
    ours, peer = rc.ELMClassifier().fit(x, y), CalibratedClassifierCV(rc.ELMClassifier(), cv=3).fit(x, y)
    chances = ours.predict_proba(new_x)
    assert chances.max(axis=1).mean() == pytest.approx(ours.score(new_x, new_y), abs=0.06)
    assert log_loss(new_y, chances) < 1.1 * log_loss(new_y, peer.predict_proba(new_x))
    ours.save(tmp_path / "elm.keras")
    np.testing.assert_array_equal(rc.ELMClassifier.load(tmp_path / "elm.keras").predict_proba(new_x), chances)


def test_an_older_classifier_gives_probabilities_that_agree_with_its_predictions():
    old = rc.HELMClassifier.load(
        Path(__file__).parents[1] / "fixtures/estimator-format-1/HELMClassifier.keras"
    )
    x = pd.DataFrame(
        np.random.default_rng(0).normal(size=(20, old.n_features_in_)), None, old.feature_names_in_
    )
    np.testing.assert_array_equal(old.classes_[old.predict_proba(x).argmax(axis=1)], old.predict(x))
