import os

import numpy as np
from rcrc_kit import run_python

from rcrc_keras import HELMRegressor

UNDER_JAX = """
import numpy as np
import rcrc_keras as rc
from rcrc_keras.models.helm.stacked_autoencoder import train_autoencoder
x, loaded = np.load("x.npy"), rc.HELMRegressor.load("tensorflow.keras")
np.save("y.npy", loaded.predict(x))
loaded.save("jax.keras")
next(train_autoencoder(x.astype("float32"), (4, 2), pretrain=True, seed=0))
"""


def test_estimators_predict_and_save_in_full_precision_under_jax(tmp_path):
    x = np.random.default_rng(0).random((50, 8))
    fitted = HELMRegressor((6,), 30, penalty=1e-9, scaling="images").fit(x, x[:, 0])
    fitted.save(tmp_path / "tensorflow.keras")
    np.save(tmp_path / "x.npy", x)
    result = run_python("-c", UNDER_JAX, cwd=tmp_path, env=os.environ | {"KERAS_BACKEND": "jax"})
    assert result.returncode == 0, result.stderr
    assert "float64" not in result.stderr
    np.testing.assert_allclose(np.load(tmp_path / "y.npy"), fitted.predict(x), atol=1e-9)
    np.testing.assert_array_equal(HELMRegressor.load(tmp_path / "jax.keras").predict(x), fitted.predict(x))
