import numpy as np
import pytest
from rcrc_kit import CARTPOLE, random_agent, tiny

import rcrc_keras as rc
from rcrc_keras.experiments.rcrc.tour import drive_lap, fading_memory, feature_maps


def test_the_tour_shows_what_the_agent_computes():
    cnn = {"model": "rcrc", "filters": (3,), "kernels": (3,), "strides": (2,)}
    agent = random_agent(tiny(**cnn, frame_skip=2, leak_rate=0.3, spectral_radius=0))
    lap = drive_lap(agent, track=1, frames=24)
    assert list(lap.frames) == list(range(0, 24, 2))
    actions, states = agent(lap.pictures[1:], lap.states[:-1])
    np.testing.assert_allclose(lap.actions[1:], actions, atol=1e-5)
    np.testing.assert_allclose(lap.states[1:], states, atol=1e-5)

    maps = feature_maps(agent, lap.pictures[5])
    assert maps["conv1"].shape == (8, 8, 3)
    np.testing.assert_allclose(maps["dense"], lap.visual[5], atol=1e-5)

    # With no recurrence, the leak alone forgets.
    distances = fading_memory(agent, lap)
    assert distances.steps.max() == 6
    np.testing.assert_allclose(distances.distance, 0.7**distances.steps, atol=1e-3)


def test_another_environment_is_refused():
    with pytest.raises(rc.InputError, match="CarRacing agent"):
        drive_lap(random_agent(tiny(**CARTPOLE)), 0, 100)
