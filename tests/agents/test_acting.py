import re

import gymnasium as gym
import numpy as np
import pytest
from gymnasium import spaces
from rcrc_kit import CARTPOLE, Toy, drive, every_model, fitted_agent, random_agent, tiny

import rcrc_keras as rc
from rcrc_keras.models.backend import keras


def nested():
    hand = spaces.Tuple([spaces.Discrete(3), spaces.Box(-1, 1, (2,))])
    observations = spaces.Dict({"eye": spaces.Box(0, 255, (8, 8, 3), np.uint8), "hand": hand})
    return gym.wrappers.TimeLimit(Toy(observations, spaces.Box(-1, 1, (2,))), 7)


def first_scores(envs, policy):
    """The loop of Stable-Baselines3's evaluate_policy, for one episode of each environment."""
    observations, _ = envs.reset(seed=0)
    state, is_new = None, np.ones(envs.num_envs, bool)
    scores, is_done = np.zeros(envs.num_envs), ~is_new
    while not is_done.all():
        actions, state = policy.predict(observations, state=state, episode_start=is_new, deterministic=True)
        observations, rewards, terminated, truncated, _ = envs.step(actions)
        scores += rewards * ~is_done
        is_done = is_done | (is_new := terminated | truncated)
    return scores


@pytest.mark.parametrize("make", [nested, lambda: gym.make("CartPole-v1")], ids=["nested", "vector"])
def test_a_vector_environment_scores_as_single_ones_do(make):
    agent = random_agent(tiny(env=make, frame_skip=2, input_scale=1))
    envs = gym.vector.SyncVectorEnv([make] * 5, autoreset_mode="SameStep")
    expected = [drive(agent, make(), seed)[2] for seed in range(5)]
    assert len(set(expected)) > 1
    np.testing.assert_allclose(first_scores(envs, rc.SB3Policy(agent)), expected, rtol=1e-6)


def test_an_episode_that_restarts_forgets_and_leaves_the_others_alone():
    agent = random_agent(tiny(env="Pendulum-v1", frame_skip=3, input_scale=1), scale=0.1)
    batch, singles = agent.initial_state(2), [agent.initial_state()] * 2
    for frame, observations in enumerate(np.random.default_rng(0).normal(size=(12, 2, 3))):
        if frame == 4:
            batch, singles = batch.restarted([True, False]), [agent.initial_state(), singles[1]]
        actions, batch = agent.act(observations, batch)
        expected, singles = zip(*map(agent.act, observations, singles, strict=True), strict=True)
        np.testing.assert_array_equal(actions, expected)


def test_a_batch_that_does_not_fit_its_state_is_named():
    agent = random_agent(tiny(**CARTPOLE))
    with pytest.raises(rc.InputError, match=r"of 3 episodes.*\(2, 4\)"):
        agent.act(np.zeros((2, 4)), agent.initial_state(3))
    with pytest.raises(rc.InputError, match="at least one"):
        agent.initial_state(0)
    with pytest.raises(rc.InputError, match="marks of shape"):
        agent.initial_state(3).restarted([True])


def test_the_summary_counts_the_papers_layers(capsys):
    random_agent(rc.Config()).summary()
    text = capsys.readouterr().out
    fixed = 31**2 * 3 * 32 + 14**2 * 32 * 64 + 6**2 * 64 * 128 + 8 * 8 * 128 * 512 + 2 * 512**2
    assert f"Trainable params: 3,075\nNon-trainable params: {fixed:,}" in text
    assert re.findall(r"^(\w+) .* fixed", text, re.M) == ["conv1", "conv2", "conv3", "dense", "reservoir"]


@every_model
def test_every_extractor_has_a_summary(model, tmp_path):
    agent, _ = fitted_agent(model, tmp_path)
    agent.summary(print_fn=(texts := []).append)
    fixed = int(re.search(r"Non-trainable params: (.+)", texts[0])[1].replace(",", ""))
    assert fixed > max((array.size for array in agent.extractor.arrays.values()), default=0)


@pytest.mark.parametrize("way", ["set_weights", "optimizer"])
def test_act_follows_a_readout_that_keras_has_changed(way):
    agent, observation = random_agent(tiny(env="Pendulum-v1"), scale=0.1), np.float32([1, 0, 1])
    negated = -agent.readout
    before, _ = agent.act(observation, agent.initial_state())
    if way == "set_weights":
        agent.set_weights([negated])
    else:
        keras.optimizers.SGD(1.0).apply([keras.ops.array(-2 * negated)], agent.trainable_weights)
    assert abs(before[0]) > 0.01
    np.testing.assert_allclose(agent.act(observation, agent.initial_state())[0], -before, atol=1e-6)
