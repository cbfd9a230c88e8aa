"""The ELM family as a scikit-learn user meets it."""

import json
import tracemalloc
import zipfile

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.linear_model import Lasso, Ridge
from sklearn.model_selection import cross_val_score, train_test_split
from sklearn.preprocessing import minmax_scale, scale
from sklearn.utils.estimator_checks import check_estimator

from rcrc_keras import (
    ELMClassifier,
    ELMRegressor,
    HELMClassifier,
    HELMEncoder,
    HELMRegressor,
    PrototypeEncoder,
)
from rcrc_keras.errors import InputError
from rcrc_keras.experiments.helm.accuracy import Task
from rcrc_keras.models.backend import keras
from rcrc_keras.models.helm import rows
from rcrc_keras.models.helm.estimators import PUBLISHED_ENCODER, PUBLISHED_HEAD
from rcrc_keras.seeds import stream

X, X_TEST, Y, Y_TEST = train_test_split(*load_digits(return_X_y=True), random_state=0)
SMALL = [
    ELMClassifier(60),
    ELMRegressor(60),
    HELMClassifier((40, 30), 60),
    HELMRegressor((40, 30), 60),
    HELMEncoder((8, 4)),
    PrototypeEncoder(prototypes=8),
]
VARIANTS = [
    ELMClassifier(100, activation="rbf"),
    ELMClassifier(2000),
    HELMClassifier(),
    HELMClassifier((100, 60), 300, **PUBLISHED_ENCODER, **PUBLISHED_HEAD),
]


def outputs(estimator, x):
    return estimator.predict(x) if hasattr(estimator, "predict") else estimator.transform(x)


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("estimator", SMALL, ids=lambda estimator: type(estimator).__name__)
def test_scikit_learn_accepts(estimator):
    check_estimator(estimator)


@pytest.mark.parametrize("estimator", VARIANTS, ids=["rbf", "more nodes than rows", "default", "published"])
def test_float32_text_labels_constant_images_and_duplicate_columns(estimator):
    names = np.array([*(f"digit {digit}" for digit in range(10)), "blank"])

    def awkward(x):
        return np.tile(np.vstack([x, np.zeros((20, 64))]), 2).astype(np.float32)

    fitted = clone(estimator).fit(awkward(X), names[[*Y, *[10] * 20]])
    predicted = fitted.predict(awkward(X_TEST))
    assert np.mean(predicted[:-20] == names[Y_TEST]) > 0.96
    assert set(predicted[-20:]) == {"blank"}
    # Keras must compute, in full precision, the function that was fitted.
    x = awkward(X_TEST).astype(float)
    np.testing.assert_allclose(fitted.model_(x), fitted.network_(x), atol=1e-6)


@pytest.mark.parametrize("estimator", VARIANTS, ids=["rbf", "tanh", "default", "published"])
def test_identical_rows_give_the_commonest_class(estimator):
    x = np.full((9, 12), 0.3)
    assert clone(estimator).set_params(nodes=50).fit(x, [0, 1, 1] * 3).predict(x).tolist() == [1] * 9


@pytest.mark.parametrize("penalty", [10, 1e-3, 1e-7])
def test_output_layer_is_ridge_on_the_keras_hidden_layer(penalty):
    x = np.random.default_rng(0).uniform(-2, 2, (3000, 2)).astype(np.float32)
    y = np.sin(x).prod(axis=1).astype(float)
    elm = ELMRegressor(100, penalty=penalty).fit(x, y)
    hidden = elm.model_.layers[1](x).numpy()
    expected = Ridge(penalty, fit_intercept=False, solver="svd").fit(hidden, y - y.mean()).predict(hidden)
    np.testing.assert_allclose(elm.predict(x), expected + y.mean(), atol=1e-3)


def test_published_autoencoder_is_a_lasso_from_a_random_projection():
    x = scale(X[:300, 20:30], axis=1)
    padded = np.column_stack([x, np.full(len(x), 0.1)])
    weights = 2 * stream(0, "autoencoder", 10, 4, 0).random((11, 4), np.float32) - 1
    code = minmax_scale(padded @ weights, (-1, 1), axis=1)
    beta = Lasso(20 / (2 * len(x)), fit_intercept=False, tol=1e-10).fit(code, padded).coef_
    encoder = HELMEncoder((4,), **PUBLISHED_ENCODER | {"l1": 20, "iterations": 500})
    np.testing.assert_allclose(encoder.fit_transform(X[:300, 20:30]), minmax_scale(padded @ beta), atol=1e-4)


def test_units_do_not_matter():
    units = np.geomspace(1e-6, 1e6, 64)
    plain = HELMClassifier((80, 40), 200).fit(X, Y).decision_function(X_TEST)
    moved = HELMClassifier((80, 40), 200).fit((X + 1e7) * units, Y).decision_function((X_TEST + 1e7) * units)
    np.testing.assert_allclose(moved, plain, atol=1e-3)


def test_images_are_flattened_and_cross_validation_works():
    assert cross_val_score(ELMClassifier(200), X.reshape(-1, 8, 8).astype(np.uint8), Y, cv=3).min() > 0.95


def test_the_seed_decides_and_global_state_is_untouched():
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    first, again, other = (
        HELMRegressor((20,), 30, activation="rbf", seed=s).fit(X, Y).predict(X) for s in (0, 0, 1)
    )
    np.testing.assert_allclose(first, again, atol=1e-9)
    assert not np.allclose(first, other)
    np.testing.assert_array_equal(np.random.get_state()[1], before)  # noqa: NPY002


def test_a_memory_map_is_fitted_in_chunks(tmp_path, monkeypatch):
    np.save(tmp_path / "x.npy", np.tile(X, (30, 1)).astype(np.uint8))
    x, y = np.load(tmp_path / "x.npy", mmap_mode="r"), np.tile(Y, 30)
    monkeypatch.setattr(rows, "_KEPT_VALUES", 100_000)
    monkeypatch.setattr("rcrc_keras.models.helm.network._CHUNK_VALUES", 100_000)
    tracemalloc.start()
    helm = HELMClassifier((80, 60), 200).fit(x, y)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.size * 4 / 2  # half of one float32 copy
    assert helm.score(X_TEST, Y_TEST) > 0.96


def test_three_prototype_features_tell_every_cell_apart():
    task = Task.draw(100, seed=77)
    encoded = task.through(PrototypeEncoder(3).fit(task.train).transform)
    assert encoded.test.shape == (3600, 3)
    assert encoded.accuracy(nodes=500) >= 99.5


@pytest.mark.parametrize(
    "setting",
    [
        {"nodes": 0},
        {"nodes": 10**6},
        {"hidden": ()},
        {"hidden": 5},
        {"penalty": -1},
        {"gain": np.nan},
        {"activation": "x"},
    ],
    ids=str,
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        HELMClassifier(**setting).fit(X, Y)


@pytest.mark.parametrize(
    ("estimator", "shape", "message"),
    [
        (HELMClassifier((10_000,) * 20), (2, 64), "weights; the limit"),
        (HELMEncoder((10_000,)), (2, 100_000), "weights; the limit"),
        (ELMRegressor(30_000), (2, 100_000), "weights; the limit"),
        (ELMClassifier(), (100_000, 1), "100,000 classes"),
    ],
)
@pytest.mark.filterwarnings("ignore:The number of unique classes")
def test_sizes_that_are_absurd_together_are_refused(estimator, shape, message):
    with pytest.raises(InputError, match=message):
        estimator.fit(np.zeros(shape), np.arange(shape[0]))


@pytest.mark.parametrize("estimator", [*SMALL[1:3], SMALL[5], VARIANTS[3]], ids=lambda e: type(e).__name__)
def test_save_and_load(estimator, tmp_path):
    x = pd.DataFrame(X).add_prefix("pixel ")
    fitted = clone(estimator).fit(x, Y if isinstance(estimator, ELMRegressor) else Y.astype(str))
    fitted.save(tmp_path / "model.keras")
    loaded = type(estimator).load(tmp_path / "model.keras")
    np.testing.assert_array_equal(outputs(loaded, x), outputs(fitted, x))
    assert loaded.get_params() == fitted.get_params()
    np.testing.assert_array_equal(keras.saving.load_model(tmp_path / "model.keras")(X), fitted.model_(X))
    assert [path.name for path in tmp_path.iterdir()] == ["model.keras"]


def test_files_that_cannot_be_loaded(tmp_path):
    good, elm = tmp_path / "good.keras", ELMClassifier(5).fit(X, Y)
    elm.save(good)
    elm.model_.save(tmp_path / "plain.keras")
    (tmp_path / "cut.keras").write_bytes(good.read_bytes()[:500])
    with zipfile.ZipFile(good) as archive:
        description = json.loads(archive.read("estimator.json"))
    for name, version in (("newer", 2), ("hollow", 1)):
        with zipfile.ZipFile(tmp_path / f"{name}.keras", "w") as archive:
            archive.writestr("estimator.json", json.dumps(description | {"format": version}))
    faults = {
        "cut": "damaged",
        "plain": "not written",
        "newer": "format 1",
        "hollow": "damaged",
        "no": "Cannot",
    }
    for name, message in faults.items():
        with pytest.raises(InputError, match=message):
            ELMClassifier.load(tmp_path / f"{name}.keras")
    with pytest.raises(InputError, match="holds ELMClassifier"):
        HELMEncoder.load(good)
    with pytest.raises(InputError, match=r"end in \.keras"):
        elm.save(tmp_path / "model.pkl")
    (tmp_path / "a file").touch()
    with pytest.raises(InputError, match="Cannot write"):
        elm.save(tmp_path / "a file" / "model.keras")
