"""Environments that change, or do not change, behind the settings' back."""

import random
import sys

import gymnasium as gym
import numpy as np
import pytest
from rcrc_kit import Toy, register_toy, tiny

import rcrc_keras as rc
from rcrc_keras.envs.environment import Environment
from rcrc_keras.training.loop import learner_for

BIT = gym.spaces.Discrete(2)


def test_data_that_moved_on_after_the_settings_were_made_is_refused():
    options, configs = {}, []
    for reward in (1, 2):
        options["reward"] = reward
        configs.append(rc.Config.from_yaml("evolve", env=lambda: Toy(BIT, BIT, **options)))
    assert Environment.of(configs[1]).make()._reward == 2
    with pytest.raises(rc.InputError, match="has changed since"):
        Environment.of(configs[0])


def test_a_factory_may_keep_a_log_of_its_own(tmp_path):
    made = []
    config = rc.Config(env=lambda: made.append(1) or Toy(BIT, BIT), model="dense", episodes=1, max_steps=2)
    for generations in (1, 2):
        run = rc.train(config.replace(generations=generations), tmp_path, 1, progress=False)
    assert len(run.history) == 2


@pytest.mark.parametrize("body", ["from toys.envs import make", "import toys.envs; make = toys.envs.make"])
def test_code_that_a_factory_imports_counts_toward_its_name(body, tmp_path, monkeypatch):
    (tmp_path / "toys").mkdir()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    exec(f"def factory():\n    {body}\n    return make()", scope := {})
    names = []
    for size in (1, 22, 1):
        (tmp_path / "toys/envs.py").write_text(f"def make():\n    return {size}")
        names.append(rc.Config(env=scope["factory"]).env)
        del sys.modules["toys"], sys.modules["toys.envs"]
    assert names[0] == names[2] != names[1]


@pytest.mark.parametrize("kind", [np.random.default_rng, np.random.RandomState, random.Random])
@pytest.mark.parametrize("use", ["in every reset", "for its layout", "seeded by reset"])
def test_an_environment_that_ignores_its_seed_is_refused(kind, use):
    class Private(Toy):
        def __init__(self):
            super().__init__(BIT, BIT)
            self.rng = kind(0)
            self.layout = self.rng.random()

        def reset(self, *, seed=None, options=None):
            self.rng = kind(seed) if use == "seeded by reset" else self.rng
            self.goal = use != "for its layout" and self.rng.random()
            return super().reset(seed=seed)

    if use == "in every reset":
        with pytest.raises(rc.InputError, match="its own `rng`"):
            Environment.of(tiny(env=Private))
    else:
        assert Environment.of(tiny(env=Private)).interface.vector_size == 2


def test_an_id_that_is_registered_after_the_settings_gets_its_own_preset(tmp_path, monkeypatch):
    config = rc.Config.from_yaml("evolve", env="Toy-v0", generations=1)
    register_toy(monkeypatch)
    stored = rc.train(config, tmp_path, 1, progress=False).config
    assert (stored.model, stored.max_steps) == ("sine", 6)


def test_the_preset_follows_the_kind_of_observation_and_refuses_what_its_model_lacks():
    config = rc.Config.from_yaml("evolve", env="rcrc_keras:GoalMaze-v0")
    assert (config.model, config.replace(observation_kind="vector").model) == ("retina", "sine")
    with pytest.raises(rc.InputError, match="model 'sine' ignores leak_rate"):
        rc.Config.from_yaml("evolve", env="CartPole-v1", leak_rate=0.3)


def test_the_limit_on_weights_covers_all_pictures_together():
    pictures = gym.spaces.Tuple([gym.spaces.Box(0, 255, (64, 64, 16), np.uint8)] * 8)
    config = tiny(env=lambda: Toy(pictures, BIT), model="dense", image_size=256, features=190)
    with pytest.raises(rc.InputError, match="fixed weights; the limit"):
        learner_for(config)
