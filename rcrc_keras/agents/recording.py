"""One episode on Gymnasium as a GIF."""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from rcrc_keras.agents.rollout import play, readout_policy
from rcrc_keras.agents.stored import load_agent
from rcrc_keras.envs.arena import GymnasiumArena
from rcrc_keras.envs.factories import Factory
from rcrc_keras.envs.making import check_draws
from rcrc_keras.errors import InputError
from rcrc_keras.evaluation import unmodified_settings
from rcrc_keras.files import replacing
from rcrc_keras.seeds import held_out_seeds

if TYPE_CHECKING:
    from rcrc_keras.agents.agent import Agent

LARGEST_SIDE = 360  # pixels
PICTURES_A_SECOND = 16
MAX_PICTURES = 2000  # about two minutes
COLOURS = 128


def record(
    agent: Agent | str | Path,
    path: str | Path,
    seed: int = 0,
    env: str | Factory | None = None,
    env_kwargs: dict[str, Any] | None = None,
) -> float:
    """Write the episode of Gymnasium's `seed` to a GIF that plays in real time, and return its score.

    `env` and `env_kwargs` take the place of the agent's own.
    """
    path, seeds = Path(path), held_out_seeds(seed, 1)
    if path.suffix.lower() != ".gif" or path.is_dir():
        raise InputError(f"A recording needs a file name that ends in .gif, got {path.name!r}.")
    agent = load_agent(agent) if isinstance(agent, str | Path) else agent
    config = unmodified_settings(agent, env, env_kwargs)
    check_draws(config)
    path.parent.mkdir(parents=True, exist_ok=True)
    pictures: list[Image.Image] = []
    with closing(GymnasiumArena(config, seeds.tolist(), render=True, interface=agent.interface)) as arena:
        (filmed,) = arena.envs
        frames_a_second = filmed.metadata.get("render_fps") or 30
        stride = max(round(frames_a_second / PICTURES_A_SECOND), 1)
        frames = iter(range(config.max_steps))

        def keep_picture(*_: np.ndarray) -> None:
            if next(frames) % stride == 0 and len(pictures) < MAX_PICTURES:
                picture = Image.fromarray(np.asarray(filmed.render()))
                picture.thumbnail((LARGEST_SIDE, LARGEST_SIDE), Image.Resampling.BOX)
                pictures.append(picture.quantize(COLOURS))

        played = play(arena, readout_policy(arena, config, agent.readout), config, on_frame=keep_picture)
    with replacing(path) as partial:
        milliseconds = 1000 * stride / frames_a_second
        pictures[0].save(partial, save_all=True, append_images=pictures[1:], duration=milliseconds, loop=0)
    return float(played.scores[0])
