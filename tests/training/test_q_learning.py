"""Learning a maze from images and rewards."""

import gymnasium as gym
import numpy as np
import pytest

from rcrc_keras import ConvergenceError, DivergenceError, GoalMaze, HELMClassifier, learn_maze, random_layout
from rcrc_keras.envs.maze.oracle import action_values, optimal_share
from rcrc_keras.errors import InputError

SMALL = "...\n.#.\n..G"


class Blindfold(gym.Env):
    """Passes on images and rewards, and nothing else."""

    def __init__(self, maze):
        self.observation_space, self.action_space = maze.observation_space, maze.action_space
        self.reset = lambda seed=None: (maze.reset(seed=seed)[0], {})
        self.step = lambda action: (*maze.step(action)[:4], {})


@pytest.fixture(scope="module")
def policy():
    return learn_maze(Blindfold(GoalMaze()), seed=1)


def test_images_and_rewards_are_enough(policy):
    assert optimal_share(GoalMaze(), policy.predict) >= 0.999


def test_learned_values_match_value_iteration(policy):
    maze = GoalMaze()
    learned = policy.action_values(maze.images(maze.free_cells))
    np.testing.assert_allclose(learned, action_values(maze)[tuple(maze.free_cells.T)], atol=0.02)


def test_a_saved_classifier_walks_the_shortest_path(policy, tmp_path):
    policy.classifier.save(tmp_path / "policy.keras")
    classifier, maze = HELMClassifier.load(tmp_path / "policy.keras"), GoalMaze()
    image, _ = maze.reset(seed=0, options={"start": (0, 3)})
    for _ in range(8):
        assert classifier.predict([image])[0] == policy.predict(image)
        image, reward, *_ = maze.step(policy.predict(image))
    assert reward == 1


@pytest.mark.parametrize(
    "maze",
    [GoalMaze(".G"), GoalMaze(SMALL, noise=0), GoalMaze("G....G"), GoalMaze(random_layout(3, 7, seed=5))],
    ids=["one cell", "no noise", "two goals", "oblong"],
)
def test_other_mazes(maze):
    assert optimal_share(maze, learn_maze(maze).predict, 500) >= 0.99


def test_a_seed_repeats():
    first, again, other = (learn_maze(GoalMaze(SMALL), seed).history["mean_value"] for seed in (0, 0, 1))
    np.testing.assert_allclose(first, again)
    assert first[0] != other[0]


def test_divergence_raises():
    with pytest.raises(DivergenceError, match="true maximum is 1"):
        learn_maze(GoalMaze(SMALL), activation="tanh", nodes_per_cell=30, penalty=1e-9)


def test_hopeless_noise_gives_no_policy():
    with pytest.raises(ConvergenceError):
        learn_maze(GoalMaze(SMALL, noise=50), max_rounds=3)


def test_no_reward_gives_no_policy():
    with pytest.raises(ConvergenceError, match="not settled"):
        learn_maze(gym.wrappers.TransformReward(GoalMaze(SMALL), lambda r: min(r, 0)), max_rounds=2)


@pytest.mark.parametrize("name", ["CartPole-v1", "FrozenLake-v1", "Pendulum-v1"])
def test_other_spaces_are_refused_at_once(name):
    with pytest.raises(InputError, match=r"rc\.train learns other environments\. This one has observations"):
        learn_maze(gym.make(name))


@pytest.mark.parametrize(
    ("change", "cause"), [(lambda r: 1, "paid 1 and went on"), (lambda r: 5 * r, "paid 5")]
)
def test_other_rewards_are_refused(change, cause):
    with pytest.raises(InputError, match=cause):
        learn_maze(gym.wrappers.TransformReward(GoalMaze(SMALL), change))


def test_a_slow_maze_shows_progress(monkeypatch, capsys):
    monkeypatch.setattr("rcrc_keras.training.q_learning.learner._QUIET_SECONDS", 0)
    learn_maze(GoalMaze(".G"))
    assert "Exploring" in capsys.readouterr().err


def test_bad_input(policy):
    with pytest.raises(InputError, match="Did you mean 'epsilon'"):
        learn_maze(GoalMaze(), epsilom=0.1)
    with pytest.raises(InputError, match="discount"):
        learn_maze(GoalMaze(), discount=1)
    with pytest.raises(InputError, match="takes a GoalMaze"):
        learn_maze(SMALL)
    with pytest.raises(InputError, match="up to 400 cells"):
        learn_maze(GoalMaze(random_layout(21, 21, seed=0)))
    with pytest.raises(InputError, match="Lower steps_per_cell"):
        learn_maze(GoalMaze(random_layout(20, 20, seed=0)), steps_per_cell=1000)
    with pytest.raises(InputError, match=r"shape \(30, 30\)"):
        policy.predict(np.zeros((4, 15, 15)))
    with pytest.raises(InputError, match="from 0 to 1"):
        policy.predict(np.full((30, 30), 255, np.uint8))
