"""ViZDoom with a time limit, and with no files or processes left behind."""

import math
import subprocess
import sys
import tempfile
from contextlib import chdir
from functools import cache
from pathlib import Path
from typing import Any

import gymnasium as gym

from rcrc_keras.envs.task import Task

TIME_LIMIT = 2100  # tics, a minute of play, for scenarios that set none
MOST_CHOICES = 6  # for `retina_products`, whose weights grow as the square of their number


class Doom(Task):
    class_name, ids = "VizdoomEnv", "Vizdoom"
    extra, module = "doom", "vizdoom.gymnasium_wrapper"
    presets = ("other", "doom")
    is_reusable = True

    def wrap(self, env: gym.Env) -> gym.Env:
        return ContainedDoom(env)

    def tuning(self, env: gym.Env) -> dict[str, Any]:
        """No time limit, since that depends on the options that the preset is about to set."""
        has_few = isinstance(env.action_space, gym.spaces.Discrete) and env.action_space.n <= MOST_CHOICES
        return {} if has_few else {"retina_products": False}

    def time_limit(self, env: gym.Env) -> int | None:
        tics = env.get_wrapper_attr("game").get_episode_timeout()
        return super().time_limit(env) or math.ceil(tics / env.get_wrapper_attr("frame_skip"))

    def frames_a_second(self, env: gym.Env) -> float:
        return env.get_wrapper_attr("game").get_ticrate() / env.get_wrapper_attr("frame_skip")


class ContainedDoom(gym.Wrapper):
    """The engine is a program of its own, which writes into whichever folder it is started in."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self._game = game = env.get_wrapper_attr("game")
        if not game.get_episode_timeout():
            game.set_episode_timeout(TIME_LIMIT)
        self._last: Any = None

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        self._last, info = super().reset(**options) if self._game.is_running() else self._start(**options)
        return self._last, info

    def _start(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        for kind in ("scenario", "game"):  # these may be relative to the user's folder
            path = Path(getattr(self._game, f"get_doom_{kind}_path")())
            if path.is_file():
                getattr(self._game, f"set_doom_{kind}_path")(str(path.resolve()))
        with chdir(tempfile.mkdtemp(dir=_scratch_folder()[0])):
            return super().reset(**options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = super().step(action)
        if (
            not self._game.is_episode_finished()
        ):  # after which its picture is black, and would mislead a critic
            self._last = observation
        return self._last, reward, terminated and not truncated, truncated, info  # a timeout is no death


@cache
def _scratch_folder() -> tuple[str, subprocess.Popen]:
    """The folder for this process's engines, and the janitor that clears it when this process ends."""
    folder = tempfile.mkdtemp(prefix="rcrc-doom-")
    command = [sys.executable, "-P", str(Path(__file__).with_name("janitor.py")), folder]
    quiet: Any = subprocess.DEVNULL
    # Ctrl-C must not reach it. Windows ignores the first way, and other systems lack the second.
    apart: Any = {
        "start_new_session": True,
        "creationflags": getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
    }
    return folder, subprocess.Popen(command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, **apart)
