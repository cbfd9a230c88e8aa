"""One episode on Gymnasium as a GIF."""

from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from rcrc_keras.agents.rollout import play
from rcrc_keras.agents.stored import read_agent
from rcrc_keras.envs import calls
from rcrc_keras.envs.factories import Factory
from rcrc_keras.errors import InputError
from rcrc_keras.files import replacing
from rcrc_keras.progress import tell
from rcrc_keras.seeds import held_out_seeds

LARGEST_SIDE = 360  # pixels
PICTURES_A_SECOND = 16
MAX_PICTURES = 2000  # about two minutes
COLOURS = 128


def record(
    agent: Any,
    path: str | Path,
    seed: int = 0,
    env: str | Factory | None = None,
    env_kwargs: dict[str, Any] | None = None,
    max_steps: int | None = None,
) -> float:
    """Write the episode of Gymnasium's `seed` to a GIF that plays in real time, and return its score.

    The other arguments are those of `evaluate`.
    """
    path, seeds = Path(path), held_out_seeds(seed, 1)
    if path.suffix.lower() != ".gif" or path.is_dir():
        raise InputError(f"A recording needs a file name that ends in .gif, got {path.name!r}.")
    stored = read_agent(agent)
    player = stored.on_gymnasium(env, env_kwargs, max_steps)
    pictures: list[Image.Image] = []
    with player.streaming(seeds.tolist(), render=True) as features:
        (filmed,) = features.arena.envs  # type: ignore[attr-defined]
        frames_a_second, frames = player.environment.task.frames_a_second(filmed), count()
        stride = max(round(frames_a_second / PICTURES_A_SECOND), 1)

        def keep_picture(*_: np.ndarray) -> None:
            if next(frames) % stride == 0 and len(pictures) < MAX_PICTURES:
                picture = Image.fromarray(calls.render(filmed))
                picture.thumbnail((LARGEST_SIDE, LARGEST_SIDE), Image.Resampling.BOX)
                pictures.append(picture.quantize(COLOURS))

        policy = features.policy(stored.readout)
        played = play(features.arena, policy, player.environment.settings, on_frame=keep_picture)
    if not played.over[0]:
        tell(f"The episode had not ended after {played.frames[0]:,} frames, and was stopped; see max_steps.")
    # A GIF counts in hundredths of a second, so the rounding is spread over its pictures.
    ends = np.rint(np.arange(len(pictures) + 1) * 100 * stride / frames_a_second)
    path.parent.mkdir(parents=True, exist_ok=True)
    with replacing(path) as partial:
        durations = (10 * np.diff(ends)).tolist()
        pictures[0].save(partial, save_all=True, append_images=pictures[1:], duration=durations, loop=0)
    return float(played.scores[0])
