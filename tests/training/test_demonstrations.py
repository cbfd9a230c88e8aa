import gymnasium as gym
import numpy as np
import pytest
from rcrc_kit import CARTPOLE, drive, random_agent, tiny

import rcrc_keras as rc


@pytest.mark.parametrize("skip", [1, 2])
def test_fit_readout_recovers_a_known_policy(skip):
    config = tiny(env="Pendulum-v1", input_scale=1, ridge=1e-12, frame_skip=skip, batch_size=3)
    teacher = random_agent(config, scale=0.1)
    episodes = (drive(teacher, gym.make(config.env, 20 + seed), seed)[:2] for seed in range(5))
    np.testing.assert_allclose(rc.fit_readout(config, episodes).readout, teacher.readout, atol=1e-3)


def test_fit_readout_copies_choices():
    observations = np.random.default_rng(0).normal(size=(200, 4))
    agent = rc.fit_readout(tiny(**CARTPOLE, model="dense"), [(observations, observations[:, 2] > 0)])
    assert [agent.act([0, 0, angle, 0], agent.initial_state())[0] for angle in (-1, 1)] == [0, 1]


@pytest.mark.parametrize(
    ("episodes", "message"),
    [
        ([], "at least one episode"),
        ([(np.zeros((3, 4)), [0, 1])], "Episode 0 .* 3 observations and 2 actions"),
        ([(np.zeros((1, 4)), [0]), (np.zeros((1, 4)), [2])], "Episode 1 .* not one of the environment's"),
        ([(np.zeros((1, 5)), [0])], "4 numbers, got 5"),
    ],
)
def test_fit_readout_names_a_bad_episode(episodes, message):
    with pytest.raises(rc.InputError, match=message):
        rc.fit_readout(tiny(**CARTPOLE), episodes)


def test_a_fitted_agent_says_so_even_after_saving(tmp_path):
    rc.fit_readout(tiny(**CARTPOLE), [(np.eye(4), [0, 1, 0, 1])]).save(tmp_path / "fitted.keras")
    result = rc.evaluate(tmp_path / "fitted.keras", 1, workers=1, progress=False)
    assert "fitted to recordings" in str(result)
    assert (result.to_dict()["recipe"], result.to_dict()["uses_teacher"]) == ("fit_readout", True)
