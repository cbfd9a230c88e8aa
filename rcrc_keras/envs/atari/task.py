"""The Arcade Learning Environment, whose steps each last several screens."""

from typing import Any

import gymnasium as gym
import numpy as np

from rcrc_keras.envs.task import Task

SCREENS_A_SECOND = 60


class Atari(Task):
    class_name, ids = "AtariEnv", r"ALE/|\w+NoFrameskip-v\d"
    extra, module = "atari", "ale_py"
    presets = ("other", "atari")
    is_reusable = True

    def import_extra(self) -> None:
        ale = super().import_extra()
        ale.ALEInterface.setLoggerMode(ale.LoggerMode.Error)  # or it prints a banner

    def options(self, given: dict[str, Any]) -> dict[str, Any]:
        skip = given.get("frameskip")  # a range must be a tuple, which YAML lacks
        return given | {"frameskip": tuple(skip)} if isinstance(skip, list) else given

    def tuning(self, env: gym.Env) -> dict[str, Any]:
        return {}  # its limit is half an hour of play

    def time_limit(self, env: gym.Env) -> int | None:
        screens = env.get_wrapper_attr("ale").getInt("max_num_frames_per_episode")
        return super().time_limit(env) or -(-screens // _screens_a_step(env).min().item()) or None

    def frames_a_second(self, env: gym.Env) -> float:
        return SCREENS_A_SECOND / _screens_a_step(env).mean()


def _screens_a_step(env: gym.Env) -> np.ndarray:
    skip = env.get_wrapper_attr("_frameskip")
    repeats = env.get_wrapper_attr("frame_skip") if env.has_wrapper_attr("frame_skip") else 1
    return repeats * (np.arange(*skip) if isinstance(skip, tuple) else np.array([skip]))
