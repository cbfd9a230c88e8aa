import os

import numpy as np
import pytest
from rcrc_kit import run_python, tiny

from rcrc_keras.envs.spaces.interface import CAR_INTERFACE
from rcrc_keras.models.extractors.random_network.extractor import Extractor

pytest.importorskip("jaxlib")
UNDER_JAX = """
import sys
import numpy as np
import rcrc_keras as rc
agent = rc.load_agent(sys.argv[1] + "/agent.keras")
frames, states = np.load(sys.argv[1] + "/inputs.npz").values()
assert agent.extractor.visuals[0].weights[0].value.devices()
np.save(sys.argv[1] + "/features.npy", agent.extractor(frames, states)[0])
"""


def test_an_agent_saved_under_tensorflow_has_the_same_features_under_jax(tmp_path):
    from rcrc_keras import Agent

    config = tiny(model="rcrc", kernels=(15, 8, 1), filters=(16, 16, 4), batch_size=2)
    extractor, random = Extractor(config, CAR_INTERFACE), np.random.default_rng(0)
    frames, states = random.integers(0, 256, (5, 16, 16, 3), np.uint8), random.random((5, 8), np.float32)
    Agent(config, CAR_INTERFACE, extractor.fingerprint).save(tmp_path / "agent.keras")
    np.savez(tmp_path / "inputs.npz", frames, states)
    result = run_python("-c", UNDER_JAX, tmp_path, env=os.environ | {"KERAS_BACKEND": "jax"})
    assert result.returncode == 0, result.stderr
    np.testing.assert_allclose(np.load(tmp_path / "features.npy"), extractor(frames, states)[0], atol=1e-5)
