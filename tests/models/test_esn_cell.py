import numpy as np
import pytest
from reservoirpy.datasets import mackey_glass
from reservoirpy.nodes import Reservoir
from scipy import sparse
from sklearn.linear_model import Ridge

import rcrc_keras as rc
from rcrc_keras.models.backend import keras

RING = np.roll(np.eye(6), 1, axis=1)
SERIES = np.random.default_rng(0).normal(size=(2, 5, 3)).astype(np.float32)


def model_of(cell, inputs=3):
    return keras.Sequential([keras.Input((None, inputs)), keras.layers.RNN(cell, return_sequences=True)])


def radius_of(cell):
    cell.build((None, 3))
    return np.abs(np.linalg.eigvals(cell.recurrent_kernel.numpy())).max()


def test_its_defaults_forecast_mackey_glass_better_than_reservoirpys():
    series = 2 * (mackey_glass(1500, seed=0) - 0.9)

    def error(states):
        fitted = Ridge(1e-7).fit(states[100:1000].astype(float), series[110:1010, 0])
        return np.std(fitted.predict(states[1000:-10]) - series[1010:, 0]) / series.std()

    ours = error(np.array(model_of(rc.ESNCell(100, seed=0), 1)(series[None])[0]))
    assert ours < min(0.05, error(Reservoir(100, seed=0).run(series)))


@pytest.mark.parametrize(
    ("options", "radius"),
    [
        ({}, 0.95),
        ({"spectral_radius": 1.2}, 1.2),
        ({"recurrent_initializer": 3 * RING}, 3),
        ({"recurrent_initializer": RING, "spectral_radius": 0.5}, 0.5),
        ({"recurrent_initializer": "glorot_normal", "spectral_radius": 0.5}, 0.5),
    ],
)
def test_the_spectral_radius(options, radius):
    assert radius_of(rc.ESNCell(6, seed=1, **options)) == pytest.approx(radius, rel=1e-5)


@pytest.mark.parametrize(
    "matrix",
    [RING, RING.tolist(), sparse.csr_array(RING), keras.ops.array(RING), lambda shape, dtype: RING],
    ids=["array", "lists", "sparse", "tensor", "function"],
)
def test_it_loads_again_whatever_matrix_it_was_given(matrix, tmp_path):
    model = model_of(rc.ESNCell(6, 0.5, np.ones((3, 6)), matrix, spectral_radius=0.7))
    model.save(tmp_path / "esn.keras")
    for copy in keras.saving.load_model(tmp_path / "esn.keras"), keras.models.clone_model(model):
        np.testing.assert_allclose(copy.get_weights()[1], 0.7 * RING, rtol=1e-6)
        np.testing.assert_allclose(copy(SERIES), model(SERIES), atol=1e-6)


def test_only_a_seed_repeats_its_matrices():
    one, same, *others = (model_of(rc.ESNCell(20, seed=seed)).get_weights()[1] for seed in (0, 0, None, None))
    np.testing.assert_array_equal(one, same)
    assert not np.array_equal(*others)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"units": 0}, "units"),
        ({"spectral_radius": -1}, "spectral_radius"),
        ({"units": 5, "recurrent_initializer": RING}, r"shape \(5, 5\), got \(6, 6\)"),
        ({"recurrent_initializer": RING * np.nan}, "finite"),
        ({"recurrent_initializer": np.eye(6, k=1), "spectral_radius": 1}, "no loop"),
    ],
)
def test_a_bad_argument_is_named(options, message):
    with pytest.raises(rc.InputError, match=message):
        radius_of(rc.ESNCell(**{"units": 6} | options))
