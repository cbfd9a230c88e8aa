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

TIME_LIMIT = 2100  # tics, a minute of play, for scenarios that set none


def is_doom(env: gym.Env) -> bool:
    return any(kind.__name__ == "VizdoomEnv" for kind in type(env.unwrapped).__mro__)


class ContainedDoom(gym.Wrapper):
    """The engine is a program of its own, which writes into whichever folder it is started in."""

    def __init__(self, env: gym.Env) -> None:
        super().__init__(env)
        self._game = game = env.get_wrapper_attr("game")
        if not game.get_episode_timeout():
            game.set_episode_timeout(TIME_LIMIT)
        tics = env.get_wrapper_attr("frame_skip")
        self.step_limit = math.ceil(game.get_episode_timeout() / tics)
        self.metadata = env.metadata | {"render_fps": game.get_ticrate() / tics}

    def reset(self, **options: Any) -> tuple[Any, dict[str, Any]]:
        if self._game.is_running():
            return super().reset(**options)
        for kind in ("scenario", "game"):  # these may be relative to the user's folder
            path = Path(getattr(self._game, f"get_doom_{kind}_path")())
            if path.is_file():
                getattr(self._game, f"set_doom_{kind}_path")(str(path.resolve()))
        with chdir(tempfile.mkdtemp(dir=_scratch_folder()[0])):
            return super().reset(**options)

    def step(self, action: Any) -> tuple[Any, Any, bool, bool, dict[str, Any]]:
        observation, reward, terminated, truncated, info = super().step(action)
        return observation, reward, terminated and not truncated, truncated, info  # a timeout is no death


@cache
def _scratch_folder() -> tuple[str, subprocess.Popen]:
    """The folder for this process's engines, and the janitor that clears it when this process ends."""
    folder = tempfile.mkdtemp(prefix="rcrc-doom-")
    command = [sys.executable, "-P", str(Path(__file__).with_name("janitor.py")), folder]
    quiet: Any = subprocess.DEVNULL
    return folder, subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=quiet, stderr=quiet, start_new_session=True
    )
