"""The policy gradient: its parts against plain loops, and whole runs on tasks with a known best score."""

from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rcrc_kit import Toy, assert_same_run, quick, tiny
from scipy.special import log_softmax

import rcrc_keras as rc
from rcrc_keras.envs.spaces.actions import actions_of
from rcrc_keras.models.ridge import gram_of
from rcrc_keras.training.gradient.critic import Batch, improved
from rcrc_keras.training.gradient.experience import Experience, gather_experience
from rcrc_keras.training.gradient.exploration import Softmax
from rcrc_keras.training.gradient.learner import jumps
from rcrc_keras.training.loop import learner_for


class Script(gym.Env):
    """Seed n pays the nth list of rewards. It shows the step's number, and an even seed ends for good."""

    observation_space, action_space = gym.spaces.Box(0, 99, (1,)), gym.spaces.Box(-1, 1, (1,))

    def __init__(self, rewards):
        self._rewards = rewards

    def reset(self, *, seed=None, options=None):
        self._seed, self._time = seed, 0
        return [0], {}

    def step(self, action):
        self._time += 1
        is_over, is_even = self._time == len(self._rewards[self._seed]), self._seed % 2 == 0
        return [self._time], self._rewards[self._seed][self._time - 1], is_over and is_even, is_over, {}


class Dial(gym.Env):
    """Turn it to the reading. The best score is 0, besides `offset`; with `late`, all is paid at the end."""

    action_space = gym.spaces.Box(-1, 1, (1,))

    def __init__(self, offset=0, scale=1, unit=1, late=False, ends=False):
        self.observation_space = gym.spaces.Box(-np.inf, np.inf, (2,))
        self._ends = ends
        self._offset, self._scale, self._unit, self._late = offset, scale, unit, late

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self._time, self._owed, self._goal = 0, 0, self.np_random.uniform(-1, 1)
        return self._show(), {}

    def step(self, action):
        self._time, self._owed = self._time + 1, self._owed - abs(action[0] - self._goal)
        paid = self._owed if self._time == 5 or not self._late else 0
        self._owed -= paid
        return (
            self._show(),
            self._scale * paid + self._offset,
            self._ends and self._time == 5,
            self._time == 5,
            {},
        )

    def _show(self):
        return self._unit * np.array([self._goal + 3, self._time * self._late])


def experience_of(rewards, **settings):
    config = tiny(env=Script, env_kwargs={"rewards": rewards}, model="dense", search="gradient", **settings)
    learner, seeds = learner_for(config), range(len(rewards))
    return gather_experience(
        learner.settings, learner.player, np.zeros((2, 1)), np.ones(1), True, seeds, seeds
    )


def trained(folder, env, **changes):
    return rc.train(rc.Config.from_yaml("evolve", env=env, **changes), folder, 1, progress=False)


@given(
    st.lists(st.lists(st.integers(-3, 3), min_size=1, max_size=9), min_size=1, max_size=4), st.integers(1, 3)
)
@quick
def test_advantages_equal_a_plain_loop_and_the_last_reward_counts(rewards, skip):
    played, seen = experience_of(rewards, frame_skip=skip)
    expected = []
    for seed, paid in enumerate(rewards):
        starts, advantage, backwards = range(0, len(paid), skip), 0, [0]
        following = 0 if seed % 2 == 0 else 2 * len(paid) + 1
        for time in reversed(starts):
            value = 2 * time + 1
            advantage = sum(paid[time : time + skip]) + 0.9 * following - value + 0.9 * 0.7 * advantage
            following = value
            backwards.append(advantage)
        expected += backwards[::-1]
    finals = seen.features[seen.is_final] * ~played.terminal[:, None]
    batch = Batch(seen.features * ~seen.is_final[:, None], finals, seen.rewards, seen.is_final, 0.9)
    np.testing.assert_allclose(batch.advantages(np.array([2.0, 1.0]), 0.7), expected, atol=1e-9)


def test_a_drought_costs_from_its_nth_frame_in_training_and_not_in_the_score():
    played, seen = experience_of([[1, 0, 0, -1, 0, 2, 0, 0]], drought_frames=3, drought_cost=10)
    assert seen.rewards.tolist() == [1, 0, 0, -11, -10, 2, 0, 0, 0]
    assert seen.droughts[:-1].tolist() == [0, 0, 1, 2, 3, 4, 0, 1]
    assert played.scores.tolist() == [2]


@pytest.mark.parametrize("skip", [1, 2, 3])
def test_enough_reward_cuts_the_experience_as_a_time_limit_would_and_keeps_the_score(skip):
    rewards = [[2, -9, 0, 1, 0, 1, 0, -5, 3], [4, 0, 0, 0, 0, 0, 7], [1, 0, 1], [0, 0], [1, 3]]
    played, seen = experience_of(rewards, frame_skip=skip, enough_reward=4)
    assert played.scores.tolist() == [-7, 11, 2, 0, 4]
    assert played.terminal.tolist() == [False, False, True, False, True]
    finals = np.flatnonzero(seen.is_final)
    assert [part.sum() for part in np.split(seen.rewards, finals[:-1] + 1)] == [-5, 4, 2, 0, 4]
    assert seen.features[finals[:2], 0].tolist() == [6, skip]


@pytest.mark.parametrize(("shaping", "extra"), [({}, 0), ({"drought_cost": 1}, 4), ({"patience": 3}, 4)])
def test_the_critic_sees_droughts_only_where_they_cost_something(shaping, extra):
    state = learner_for(tiny(env="CartPole-v1", search="gradient", **shaping)).state()
    assert len(state["critic"]) == len(state["readout"]) + extra


def test_the_critic_finds_the_values_of_a_chain():
    inputs, is_final = np.float32([[1, 0, 1], [0, 1, 1], [0, 0, 1], [0, 0, 0]]), np.arange(4) == 3
    batch = Batch(inputs, np.zeros((1, 3), np.float32), np.array([1000.0, 1002, 1004, 0]), is_final, 0.5)
    weights = improved(np.zeros(3), batch, np.zeros((3, 3)), gram_of(inputs), np.full(3, 1e-9))
    np.testing.assert_allclose(inputs[:3] @ weights, [1752, 1504, 1004], atol=0.01)


def test_jumps_stay_within_an_episode():
    features, is_final = np.random.default_rng(0).normal(size=(11, 3)), np.isin(range(11), [2, 10])
    changes = np.diff(features, axis=0)[[0, 5, 8]]  # every third of 0, 3, 4, 5, 6, 7 and 8
    np.testing.assert_allclose(jumps(Experience(features, *[None] * 4, is_final)), 3 * changes.T @ changes)


def test_threads_change_no_bit_of_a_gram_matrix():
    x = np.random.default_rng(0).normal(size=(9000, 20)).astype(np.float32)
    np.testing.assert_array_equal(gram_of(x, 3), gram_of(x))
    np.testing.assert_allclose(gram_of(x), x.T.astype(float) @ x, atol=0.01)


def test_a_softmax_step_has_the_divergence_that_was_asked_for():
    logits, change = np.random.default_rng(0).normal(size=(2, 500, 5))
    length = Softmax(actions_of(gym.spaces.MultiDiscrete([2, 3]))).step_length(logits, change, 0.2)
    for_each = [
        np.exp(before := log_softmax(logits[:, group], 1))
        * (before - log_softmax((logits + length * change)[:, group], 1))
        for group in (slice(2), slice(2, 5))
    ]
    assert np.hstack(for_each).sum(axis=1).mean() == pytest.approx(2 * 0.2**2 / 2, rel=0.01)


@pytest.mark.parametrize(
    "options",
    [{}, {"offset": 100}, {"offset": 100, "ends": True}, {"scale": 1e-4}, {"unit": 5000}, {"late": True}],
    ids=str,
)
def test_the_default_learns_whatever_the_units_and_whenever_it_is_paid(options, tmp_path):
    run = trained(tmp_path, partial(Dial, **options), generations=25)
    score = (run.manifest["chosen"]["validation"] - 5 * options.get("offset", 0)) / options.get("scale", 1)
    assert score > -0.5  # standing still gives −2.5


def test_a_reading_that_never_changes_is_no_obstacle(tmp_path):
    run = trained(
        tmp_path,
        partial(Toy, gym.spaces.Box(1, 1, (1,)), gym.spaces.Box(-1, 1, (2,))),
        max_steps=20,
        generations=8,
    )
    assert run.manifest["chosen"]["validation"] > 39


def test_the_default_climbs_a_hill_that_pays_nothing_on_the_way(tmp_path):
    assert trained(tmp_path, "MountainCar-v0", max_frames=30_000).manifest["chosen"]["validation"] > -150


def test_the_default_needs_its_reservoir_where_velocities_are_hidden(tmp_path):
    from rcrc_keras.experiments.suite.tasks import cartpole_without_velocities as pole

    runs = [trained(tmp_path / str(n), pole, max_frames=30_000, reservoir=n) for n in (32, 0)]
    remembering, forgetful = (rc.evaluate(run, 10, workers=1, progress=False) for run in runs)
    assert remembering.mean > 400 > 100 > forgetful.mean > forgetful.random.mean()


@pytest.mark.parametrize("env", ["CartPole-v1", "Pendulum-v1", "Hopper-v5"])
def test_the_default_resumes_exactly_on_any_number_of_workers(env, pool, tmp_path):
    config = rc.Config.from_yaml(
        "evolve", env=env, generations=5, generation_frames=300, validation_episodes=3
    )
    straight = rc.train(config, tmp_path / "straight", 1, progress=False)
    for generations in (1, 3, 5):
        resumed = rc.train(config.replace(generations=generations), tmp_path / "legs", pool, progress=False)
    assert_same_run(straight, resumed)


def test_evolve_learns_to_drive(tmp_path):
    small = {"model": "dense_esn", "image_size": 24, "features": 64, "reservoir": 64}
    run = trained(tmp_path, "CarRacing-v3", generations=20, episodes=16, validation_episodes=16, **small)
    assert run.history["mean"][0] < 100
    assert run.manifest["chosen"]["validation"] > 400


def test_other_learners_standardise_too(tmp_path):
    config = rc.Config.from_yaml("evolve", env=partial(Dial, unit=5000), features=4)
    goals = np.random.default_rng(0).uniform(-0.9, 0.9, 30)
    agent = rc.fit_readout(config, [([[5000 * (goal + 3), 0]] * 3, [[goal]] * 3) for goal in goals])
    assert agent.act([17_500, 0], agent.initial_state())[0] == pytest.approx([0.5], abs=0.02)
    run = rc.train(config.replace(search="cma", generations=1), tmp_path, 1, progress=False)
    assert run.agent.extractor.arrays["means"][0] == pytest.approx(15_000, rel=0.2)
