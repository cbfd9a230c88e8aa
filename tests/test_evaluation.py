import gymnasium as gym
import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete
from rcrc_kit import Toy, drive, random_agent, register_toy, scores_of, tiny

import rcrc_keras as rc
from rcrc_keras.agents import stored
from rcrc_keras.scores import shown

VECTOR, PICTURE = Box(-1, 1, (3,)), Box(0, 255, (16, 16, 3), np.uint8)


class Lasting(gym.Env):
    """Ends itself, with no wrapper that declares when."""

    observation_space, action_space = Discrete(2), Discrete(2)

    def __init__(self, frames):
        self.frames = frames

    def reset(self, *, seed=None, options=None):
        self.played = 0
        return 0, {}

    def step(self, action):
        self.played += 1
        return 0, 1.0, False, self.played == self.frames, {}


def test_an_environments_own_limit_is_played_to_its_end():
    result = rc.evaluate(random_agent(tiny(env=lambda: Lasting(1500))), 1, workers=1, progress=False)
    assert (result.scores.tolist(), result.to_dict()["stopped"]) == ([1500], 0)
    assert "not ended" not in str(result)


def test_an_endless_episode_is_stopped_and_the_result_says_so(monkeypatch):
    monkeypatch.setattr(stored, "SHORTEST_GUARD", 500)
    agent = random_agent(tiny(env=lambda: Lasting(None)))
    result = rc.evaluate(agent, 2, workers=1, progress=False)
    assert (result.scores.tolist(), result.to_dict()["stopped"]) == ([500, 500], 2)
    assert "2 had not ended after 500 frames" in str(result)
    assert scores_of(agent, max_steps=600) == [600, 600]


@pytest.mark.parametrize(
    ("own", "other", "message"),
    [
        ((VECTOR, Discrete(2)), (VECTOR, Discrete(3)), r"actions .*\[2\].*\[3\]"),
        ((VECTOR, Discrete(2)), (VECTOR, Discrete(2, start=1)), r"actions .*from \[0\].*from \[1\]"),
        ((VECTOR, Box(-2, 2)), (VECTOR, Box(-1, 1)), r"actions .*\[2.0\].*\[1.0\]"),
        ((VECTOR, MultiDiscrete([2, 3])), (VECTOR, MultiDiscrete([3, 2])), r"\[2, 3\].*\[3, 2\]"),
        ((VECTOR, Discrete(3)), (VECTOR, VECTOR), "choices .* a Box"),
        ((VECTOR, VECTOR), (Discrete(3), VECTOR), "observations .* as choices"),
        ((PICTURE, VECTOR), (Box(0, 1, (16, 16, 3)), VECTOR), "0 to 255.* 0 to 1"),
        ((Dict(a=VECTOR), VECTOR), (Dict(b=VECTOR), VECTOR), "'a'.*'b'"),
    ],
)
def test_other_spaces_are_refused_with_both_named(own, other, message, monkeypatch, tmp_path):
    agent = random_agent(tiny(env=register_toy(monkeypatch, *own)))
    with pytest.raises(rc.InputError, match=message):
        scores_of(agent, env=lambda: Toy(*other))
    register_toy(monkeypatch, *other)  # the same id, changed since
    with pytest.raises(rc.InputError, match=message):
        rc.record(agent, tmp_path / "episode.gif")


@pytest.mark.parametrize("changes", [{}, {"frame_skip": 3, "rescale": True}])
def test_evaluating_recording_and_a_plain_loop_agree_to_the_bit(changes, tmp_path):
    agent = random_agent(tiny(env="Pendulum-v1", env_kwargs={"max_episode_steps": 25}, **changes))
    plain = [drive(agent, gym.make("Pendulum-v1", 25), seed)[2] for seed in range(5)]
    assert scores_of(agent, 5) == plain
    assert rc.record(agent, tmp_path / "episode.gif", seed=3) == plain[3]


def test_a_small_score_keeps_its_digits(monkeypatch):
    agent = random_agent(tiny(env=register_toy(monkeypatch, reward=0.004)))
    assert str(rc.evaluate(agent, 2, workers=1, progress=False)).startswith("0.0240 ± ")
    assert list(map(shown, (0, -0.00123, 1.5, 912.34))) == ["0.0", "-0.00123", "1.50", "912.3"]


def test_a_score_names_the_physics_engine(monkeypatch):
    result = rc.evaluate(random_agent(tiny(env=register_toy(monkeypatch))), 1, workers=1, progress=False)
    assert result.to_dict()["versions"].keys() & {"box2d", "box2d-py"}
