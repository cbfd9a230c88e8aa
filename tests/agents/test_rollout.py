import numpy as np
import pytest
from rcrc_kit import tiny

from rcrc_keras.agents.rollout import play
from rcrc_keras.envs.car_racing.interface import CAR_INTERFACE
from rcrc_keras.envs.task import Step


class Script:
    """An arena whose episodes pay the listed rewards and then end."""

    interface = CAR_INTERFACE

    def __init__(self, *episodes):
        self._left = [list(rewards) for rewards in episodes]

    def __len__(self):
        return len(self._left)

    def step(self, active, actions):
        assert len(actions) == len(active)
        rewards = np.array([self._left[i].pop(0) for i in active], float)
        over = np.array([not self._left[i] for i in active])
        return Step(rewards, over, over)


@pytest.mark.parametrize("skip", [1, 3])
def test_stopping_a_stalled_episode_saves_frames_and_keeps_its_score(skip):
    episodes = [5] + [-0.1] * 19, [-0.1, -0.1, -0.1, 2] * 5, [-0.1, -0.1, -0.1, -100]
    config = tiny(max_steps=20, frame_skip=skip)
    played = play(Script(*episodes), lambda active: np.zeros((len(active), 3)), config, patience=4)
    np.testing.assert_allclose(played.scores, [sum(rewards) for rewards in episodes])
    assert played.frames.tolist() == [5, 20, 4]
