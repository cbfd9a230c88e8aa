"""Each episode gets a new environment, so one that seeds itself would play the same episode for ever."""

import pickle
import random
from collections.abc import Callable
from contextlib import closing

import gymnasium as gym
import numpy as np

from rcrc_keras.envs import calls
from rcrc_keras.errors import InputError

_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)


def check_seeding(env: gym.Env, make: Callable[[], gym.Env]) -> None:
    if any(isinstance(value, _GENERATORS) for value in vars(env.unwrapped).values()):
        with closing(make()) as other:
            if unseeded := _drawn(env, 0) & _drawn(other, 1):
                raise InputError(
                    f"The environment draws from its own `{min(unseeded)[0].lstrip('_')}` whatever seed "
                    "`reset` is given, so its episodes would repeat. Call super().reset(seed=seed), and use "
                    "self.np_random."
                )


def _drawn(env: gym.Env, seed: int) -> set[tuple[str, bytes]]:
    """The name and state of each generator that a reset and a step have used."""
    own = vars(env.unwrapped)
    before = {name: (each, pickle.dumps(each)) for name, each in own.items() if isinstance(each, _GENERATORS)}
    calls.reset(env, seed)
    env.action_space.seed(0)
    calls.step(env, env.action_space.sample())
    after = {name: pickle.dumps(each) for name, (each, _) in before.items() if own.get(name) is each}
    return {(name, state) for name, state in after.items() if state != before[name][1]}
