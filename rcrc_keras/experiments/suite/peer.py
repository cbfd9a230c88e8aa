"""A program that trains one PPO on the stopwatch."""
# ruff: noqa: E402

import sys
from collections.abc import Sequence
from copy import deepcopy
from operator import itemgetter
from pkgutil import resolve_name
from typing import Any

# Or TensorBoard would load it, which slows the peer's start, and SBX would ask for tf-keras.
sys.modules["tensorflow"] = None  # type: ignore[assignment]

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.atari_wrappers import WarpFrame
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from rcrc_keras.config import Config
from rcrc_keras.envs.environment import Environment
from rcrc_keras.envs.factories import factory_named
from rcrc_keras.experiments.suite.stopwatch import Stopwatch, answer
from rcrc_keras.experiments.suite.tasks import PICTURES, SuiteTask, suite_tasks
from rcrc_keras.seeds import TRAINING_SEEDS, held_out_seeds, validation_seeds

FIRST_VALIDATION = 0.01  # of the limit


def make(task: SuiteTask) -> gym.Env:
    if task.peer and "pictures" in task.peer:
        return _stacked(task, *task.peer["pictures"])
    env = factory() if (factory := factory_named(task.env)) else gym.make(task.env, disable_env_checker=True)
    return env if isinstance(env.observation_space, gym.spaces.Box) else gym.wrappers.FlattenObservation(env)


def _stacked(task: SuiteTask, side: int, depth: int, repeats: int) -> gym.Env:
    """The environment that we play, with its options and time limit, under the Zoo's preprocessing."""
    config = Config.from_yaml("evolve", env=task.env, **task.ours)
    env: Any = gym.wrappers.TimeLimit(Environment.of(config).make(), config.max_steps)
    if key := config.observation:
        env = gym.wrappers.TransformObservation(env, itemgetter(key), env.observation_space[key])
    env = WarpFrame(gym.wrappers.RepeatAction(env, repeats), side, side)
    return gym.wrappers.FrameStackObservation(gym.wrappers.ReshapeObservation(env, (side, side)), depth)


def build(library: str, task: SuiteTask, seed: int) -> Any:
    options = dict(task.peer or {})
    count, normalize = options.pop("envs", 1), options.pop("normalize", False)
    network, has_pictures = dict(options.pop("network", {})), bool(options.pop("pictures", None))
    del options["frames"]
    options |= {key: LinearSchedule(options[key], 0, 1) for key in options.pop("falling", ())}
    envs: Any = DummyVecEnv([lambda: make(task)] * count)
    if normalize:
        envs = VecNormalize(envs, norm_obs=normalize != "rewards", gamma=options.get("gamma", 0.99))
    is_recurrent = "lstm_hidden_size" in network
    PPO = resolve_name("sb3_contrib:RecurrentPPO" if is_recurrent else f"{library}:PPO")
    policy = "CnnPolicy" if has_pictures else "MlpLstmPolicy" if is_recurrent else "MlpPolicy"
    if name := network.pop("activation", None):
        network["activation_fn"] = resolve_name(
            f"jax.nn:{name.lower()}" if library == "sbx" else f"torch.nn:{name}"
        )
    return PPO(policy, envs, policy_kwargs=network, seed=TRAINING_SEEDS[1000 * seed], device="cpu", **options)


def mean_score(model: Any, task: SuiteTask, seeds: Sequence[int]) -> float:
    envs, scaling = [make(task) for _ in seeds], model.get_vec_normalize_env()
    observations = np.array([each.reset(seed=int(seed))[0] for each, seed in zip(envs, seeds, strict=True)])
    running, total, state = set(range(len(envs))), 0.0, None
    while running:
        seen = scaling.normalize_obs(observations) if scaling else observations
        actions, state = model.predict(seen, state, np.full(len(envs), state is None), deterministic=True)
        for i in sorted(running):
            observations[i], reward, terminated, truncated, _ = envs[i].step(actions[i])
            total += float(reward)
            running -= {i} if terminated or truncated else set()
    for env in envs:
        env.close()
    return total / len(envs)


class Validation(BaseCallback):
    """Between updates. With `keeps_best` it keeps the best policy for a test, as our runs do."""

    def __init__(self, stopwatch: Stopwatch, task: SuiteTask, episodes: int, keeps_best: bool) -> None:
        super().__init__()
        self._stopwatch, self._task, self._keeps_best = stopwatch, task, keeps_best
        self._seeds = validation_seeds(episodes).tolist()
        self.best: Any = None

    def _validate(self) -> None:
        model = self.model
        is_best = self._stopwatch.validate(
            self.num_timesteps, lambda: mean_score(model, self._task, self._seeds)
        )
        if is_best and self._keeps_best:
            scaling = model.get_vec_normalize_env()
            self.best = deepcopy((model.policy.state_dict(), scaling and scaling.obs_rms))

    def _on_rollout_start(self) -> None:
        if self._stopwatch.is_due:
            self._validate()

    def _on_training_end(self) -> None:
        if self._stopwatch.goes_on:
            self._validate()

    def _on_step(self) -> bool:
        return self._stopwatch.goes_on


def train(
    library: str, name: str, seed: int, episodes: int, target: float, limit: float, tests: int
) -> dict[str, Any]:
    (task,) = suite_tasks([name])
    torch.set_num_threads(1)
    assert task.peer
    model = build(library, task, seed)
    stopwatch = Stopwatch(target, limit, FIRST_VALIDATION * limit, task.group == PICTURES)
    model.learn(int(task.peer["frames"]), validation := Validation(stopwatch, task, episodes, bool(tests)))
    if validation.best:
        model.policy.load_state_dict(validation.best[0])
        model.env.obs_rms = validation.best[1]
    test = mean_score(model, task, held_out_seeds(0, tests).tolist()) if tests else None
    return stopwatch.record() | {"test": test}


if __name__ == "__main__":
    answer(train)
