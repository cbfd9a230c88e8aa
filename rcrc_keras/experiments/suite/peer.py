"""A program that trains one PPO on one core. It reads a request as JSON, and prints what happened as JSON.

Its clock is the CPU time of training. Unlike ours, it stands still during validation.
"""
# ruff: noqa: E402

import json
import sys
from collections.abc import Sequence
from copy import deepcopy
from pkgutil import resolve_name
from time import process_time
from typing import Any

# Or TensorBoard would load it, which slows the peer's start, and SBX would ask for tf-keras.
sys.modules["tensorflow"] = None  # type: ignore[assignment]

import gymnasium as gym
import numpy as np
import torch
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.utils import LinearSchedule
from stable_baselines3.common.vec_env import DummyVecEnv, VecNormalize

from rcrc_keras.envs.factories import factory_named
from rcrc_keras.experiments.suite.tasks import suite_tasks
from rcrc_keras.seeds import TRAINING_SEEDS, held_out_seeds, validation_seeds

SPACING = 1.1  # each validation comes after this many times the time of the one before
FIRST_VALIDATION = 0.2  # seconds


def make(name: str) -> gym.Env:
    env = factory() if (factory := factory_named(name)) else gym.make(name, disable_env_checker=True)
    return env if isinstance(env.observation_space, gym.spaces.Box) else gym.wrappers.FlattenObservation(env)


def build(library: str, env: str, settings: dict[str, Any], seed: int) -> Any:
    options = {key: value for key, value in settings.items() if key not in ("envs", "frames", "normalize")}
    network = dict(options.pop("network", {}))
    options |= {key: LinearSchedule(options[key], 0, 1) for key in options.pop("falling", ())}
    envs: Any = DummyVecEnv([lambda: make(env)] * settings.get("envs", 1))
    if settings.get("normalize"):
        envs = VecNormalize(envs, gamma=settings.get("gamma", 0.99))
    is_recurrent = "lstm_hidden_size" in network
    PPO = resolve_name("sb3_contrib:RecurrentPPO" if is_recurrent else f"{library}:PPO")
    policy = "MlpLstmPolicy" if is_recurrent else "MlpPolicy"
    if network.pop("relu", False):
        network["activation_fn"] = resolve_name("jax.nn:relu") if library == "sbx" else torch.nn.ReLU
    return PPO(policy, envs, policy_kwargs=network, seed=TRAINING_SEEDS[1000 * seed], device="cpu", **options)


def mean_score(model: Any, env: str, seeds: Sequence[int]) -> float:
    envs, scaling = [make(env) for _ in seeds], model.get_vec_normalize_env()
    observations = np.array([each.reset(seed=int(seed))[0] for each, seed in zip(envs, seeds, strict=True)])
    running, total, state = set(range(len(envs))), 0.0, None
    while running:
        seen = scaling.normalize_obs(observations) if scaling else observations
        actions, state = model.predict(seen, state, np.full(len(envs), state is None), deterministic=True)
        for i in sorted(running):
            observations[i], reward, terminated, truncated, _ = envs[i].step(actions[i])
            total += float(reward)
            running -= {i} if terminated or truncated else set()
    return total / len(envs)


class Stopwatch(BaseCallback):
    """Validates between updates, and stops at the target or at the limit."""

    def __init__(self, env: str, episodes: int, target: float, limit: float) -> None:
        super().__init__()
        self._env, self._seeds, self._target, self._limit = (
            env,
            validation_seeds(episodes).tolist(),
            target,
            limit,
        )
        self._keeps_best = target == np.inf  # for a test, as our runs do
        self.best: Any = None
        self.curve: list[dict[str, float]] = []
        self._began, self._due, self._goes_on = process_time(), FIRST_VALIDATION, True

    def validate(self) -> None:
        seconds = process_time() - self._began
        score = mean_score(self.model, self._env, self._seeds)
        if all(score >= point["validation"] for point in self.curve):
            scaling = self.model.get_vec_normalize_env()
            self.best = (
                deepcopy((self.model.policy.state_dict(), scaling and scaling.obs_rms))
                if self._keeps_best
                else None
            )
        self.curve.append({"seconds": seconds, "frames": self.num_timesteps, "validation": score})
        self._began, self._due = process_time() - seconds, min(SPACING * seconds, self._limit)
        self._goes_on = seconds < self._limit and not score >= self._target

    def _on_rollout_start(self) -> None:
        if process_time() - self._began >= self._due:
            self.validate()

    def _on_training_end(self) -> None:
        if self._goes_on:
            self.validate()

    def _on_step(self) -> bool:
        return self._goes_on


def train(
    library: str, name: str, seed: int, episodes: int, target: float, limit: float, tests: int
) -> dict[str, Any]:
    (task,) = suite_tasks([name])
    torch.set_num_threads(1)
    assert task.peer
    model = build(library, task.env, task.peer, seed)
    start_up, stopwatch = process_time(), Stopwatch(task.env, episodes, target, limit)
    model.learn(int(task.peer["frames"]), stopwatch)
    if stopwatch.best:
        model.policy.load_state_dict(stopwatch.best[0])
        model.env.obs_rms = stopwatch.best[1]
    test = mean_score(model, task.env, held_out_seeds(0, tests).tolist()) if tests else None
    return {"start_up": start_up, "curve": stopwatch.curve, "test": test}


if __name__ == "__main__":
    print(json.dumps(train(**json.loads(sys.argv[1]))))
