"""Tiny settings, toy environments and agents that need no training."""

import subprocess
import sys
import time

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, settings

import rcrc_keras as rc
from rcrc_keras.agents.stored import StoredAgent
from rcrc_keras.envs.environment import Environment
from rcrc_keras.models.extractors.extractor import extractor_for
from rcrc_keras.settings.parts import EXTRACTORS

quick = settings(
    max_examples=25,
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
COMMAND = [sys.executable, "-m", "rcrc_keras"]
CARTPOLE = {"env": "CartPole-v1", "max_steps": 30}
TINY_WORLD = {
    "latents": 4,
    "lstm_units": 6,
    "world_episodes": 4,
    "world_batch": 2,
    "vae_steps": 2,
    "rnn_steps": 2,
}


def tiny(**changes):
    """Built on the defaults, so that no preset's tuning reaches a test."""
    model = {"model": "dense_esn", "image_size": 16, "features": 8, "reservoir": 8, "sparsity": 0.5}
    budget = {"generations": 3, "population": 4, "episodes": 1, "max_steps": 16}
    return rc.Config.from_stored(model | budget | {"validate_every": 2, "validation_episodes": 2} | changes)


def interface_of(config):
    return Environment.of(config).interface


def make_env(config):
    return Environment.of(config).make()


def trained(config, folder, workers=1):
    return rc.train(config, folder, workers, progress=False)


def scores_of(agent, episodes=2, **options):
    return rc.evaluate(agent, episodes, workers=1, progress=False, **options).scores.tolist()


def random_agent(config, scale=1.0):
    interface = interface_of(config)
    shape = extractor_for(config, interface).size, interface.actions.logits
    return rc.Agent(StoredAgent.of(config, interface, np.random.default_rng(0).normal(0, scale, shape), {}))


# One name for each kind of extractor that needs nothing from the user.
every_model = pytest.mark.parametrize(
    "model", {part: name for name, part in EXTRACTORS.items() if name != "supplied"}.values()
)


def fitted_agent(model, folder):
    """With a random readout, on pictures if the model takes them. Also returns the observation space."""
    space = gym.spaces.Box(-1, 1, (3,)) if model == "sine" else gym.spaces.Box(0, 255, (20, 30, 3), np.uint8)
    config = tiny(
        env=lambda: Toy(space, gym.spaces.Box(-1, 1, (2,))),
        model=model,
        generations=1,
        image_size=64,
        **TINY_WORLD,
    )
    agent = trained(config, folder / "run").agent
    return agent.with_readout(np.random.default_rng(0).normal(0, 0.1, agent.readout.shape)), space


def drive(agent, env, seed):
    """One episode as a user would write it. Returns the observations, the actions and the score."""
    observation, _ = env.reset(seed=seed)
    state, observations, actions, score = agent.initial_state(), [], [], 0.0
    while True:
        action, state = agent.act(observation, state)
        observations.append(observation)
        actions.append(action)
        observation, reward, terminated, truncated, _ = env.step(action)
        score += reward
        if terminated or truncated:
            return observations, actions, score


def assert_same_run(one, other):
    histories = [run.history.drop(columns="seconds") for run in (one, other)]
    pd.testing.assert_frame_equal(*histories, check_exact=True)
    assert one.manifest["chosen"] == other.manifest["chosen"]
    assert one.agent.readout.any()
    np.testing.assert_array_equal(one.agent.readout, other.agent.readout)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.name != ".lock"}


def run_python(*arguments, **options):
    return subprocess.run(
        [sys.executable, *map(str, arguments)], capture_output=True, text=True, timeout=300, **options
    )


def wait_until(condition):
    """The deadline only stops a broken test from hanging."""
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


class Toy(gym.Env):
    """Random observations from any space. The reward is the sum of the action, which must be in its space."""

    def __init__(self, observations, actions, reward=None):
        self.observation_space, self.action_space, self._reward = observations, actions, reward

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        return self.observation_space.sample(), {}

    def step(self, action):
        assert self.action_space.contains(action), action
        return self.observation_space.sample(), self._reward or float(np.sum(action)), False, False, {}


def register_toy(monkeypatch, observations=None, actions=None, **options):
    """Known to this process only, as an environment registered in a notebook is."""
    spaces = {
        "observations": gym.spaces.Box(-1, 1, (3,)) if observations is None else observations,
        "actions": gym.spaces.Discrete(2) if actions is None else actions,
    }
    spec = gym.envs.registration.EnvSpec(
        "Toy-v0", Toy, max_episode_steps=6, disable_env_checker=True, kwargs=spaces | options
    )
    monkeypatch.setitem(gym.registry, spec.id, spec)
    return spec.id
