import os

import numpy as np
from rcrc_kit import random_agent, run_python, tiny

from rcrc_keras.envs.car_racing.interface import CAR_INTERFACE
from rcrc_keras.models import processor
from rcrc_keras.models.extractors.extractor import extractor_for

UNDER_JAX = """
import sys
import numpy as np
import rcrc_keras as rc
agent = rc.load_agent(sys.argv[1] + "/agent.keras")
frames, states = np.load(sys.argv[1] + "/inputs.npz").values()
assert agent.extractor.layers.in_keras[0][0].weights[0].value.devices()
agent(frames, states)
np.save(sys.argv[1] + "/features.npy", agent.extractor.in_keras([frames], states)[0])
from rcrc_keras.models.extractors.random_network.visual import keras_visual
from rcrc_keras.models.small_products import Linear
np.save(sys.argv[1] + "/visual.npy", Linear(np.eye(8))(keras_visual(agent.settings, 3)(frames)))
"""


def test_an_agent_saved_under_tensorflow_has_the_same_features_under_jax(tmp_path):
    config = tiny(model="rcrc", kernels=(15, 8, 1), filters=(16, 16, 4), batch_size=2)
    extractor, random = extractor_for(config, CAR_INTERFACE), np.random.default_rng(0)
    frames, states = random.integers(0, 256, (5, 16, 16, 3), np.uint8), random.random((5, 8), np.float32)
    random_agent(config).save(tmp_path / "agent.keras")
    np.savez(tmp_path / "inputs.npz", frames, states)
    result = run_python("-c", UNDER_JAX, tmp_path, env=os.environ | {"KERAS_BACKEND": "jax"})
    assert result.returncode == 0, result.stderr
    expected, _ = extractor([frames], states)
    np.testing.assert_allclose(np.load(tmp_path / "features.npy"), expected, atol=1e-5)
    np.testing.assert_allclose(np.load(tmp_path / "visual.npy"), expected[:, :8], atol=1e-5)


def test_the_single_call_that_a_gpu_gets_has_the_processors_features(monkeypatch):
    extractor, random = extractor_for(tiny(model="rcrc"), CAR_INTERFACE), np.random.default_rng(0)
    frames, states = random.integers(0, 256, (5, 16, 16, 3), np.uint8), random.random((5, 8), np.float32)
    expected = extractor([frames], states)
    monkeypatch.setattr(processor, "has_gpu", lambda: True)
    for found, own in zip(extractor([frames], states), expected, strict=True):
        np.testing.assert_allclose(found, own, atol=1e-5)
    assert extractor.layers.whole_step
