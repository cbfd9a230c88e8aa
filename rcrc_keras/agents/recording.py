"""One episode on Gymnasium as a GIF or an mp4."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from fractions import Fraction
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

GIF_SIDE, MP4_SIDES = 360, (480, 1280)  # pixels along the longer side
GIF_RATE, MP4_RATE = 16, 60  # pictures a second, roughly
MAX_GIF_PICTURES = 2000  # about two minutes
COLOURS = 128
type Film = Callable[[np.ndarray], None]


def record(
    agent: Any,
    path: str | Path,
    seed: int = 0,
    env: str | Factory | None = None,
    env_kwargs: dict[str, Any] | None = None,
    max_steps: int | None = None,
) -> float:
    """Film one episode in real time, and return its score. Small pictures are enlarged, with sharp pixels.

    Args:
        agent: An agent, its file, a run or a shipped name.
        path: A name that ends in .mp4, or in .gif for at most the first two minutes.
        seed: Gymnasium's seed of the episode.
        env: As for `evaluate`.
        env_kwargs: As for `evaluate`.
        max_steps: As for `evaluate`.

    Example:
        >>> rc.record(agent, "pole.mp4", max_steps=5)
        5.0
    """
    path, seeds = Path(path), held_out_seeds(seed, 1)
    if path.suffix.lower() not in _FILMS or path.is_dir():
        raise InputError(f"A recording needs a file name that ends in .gif or .mp4, got {path.name!r}.")
    stored, (open_film, rate) = read_agent(agent), _FILMS[path.suffix.lower()]
    player = stored.on_gymnasium(env, env_kwargs, max_steps)
    with player.streaming(seeds.tolist(), render=True) as features, ExitStack() as stack:
        (filmed,) = features.arena.envs  # type: ignore[attr-defined]
        frames_a_second, frames = player.environment.task.frames_a_second(filmed), count()
        stride = max(round(frames_a_second / rate), 1)
        path.parent.mkdir(parents=True, exist_ok=True)
        film = stack.enter_context(open_film(stack.enter_context(replacing(path)), frames_a_second / stride))

        def keep_picture(*_: np.ndarray) -> None:
            if next(frames) % stride == 0:
                film(calls.render(filmed))

        policy = features.policy(stored.readout)
        played = play(features.arena, policy, player.environment.settings, on_frame=keep_picture)
    if not played.over[0]:
        tell(f"The episode had not ended after {played.frames[0]:,} frames, and was stopped; see max_steps.")
    return float(played.scores[0])


@contextmanager
def _gif(path: Path, rate: float) -> Iterator[Film]:
    pictures: list[Image.Image] = []

    def add(pixels: np.ndarray) -> None:
        if len(pictures) < MAX_GIF_PICTURES:
            pictures.append(_fitted(pixels, GIF_SIDE, GIF_SIDE).quantize(COLOURS))

    yield add
    # A GIF counts in hundredths of a second, so the rounding is spread over its pictures.
    durations = 10 * np.diff(np.rint(np.arange(len(pictures) + 1) * 100 / rate))
    pictures[0].save(path, save_all=True, append_images=pictures[1:], duration=durations.tolist(), loop=0)


@contextmanager
def _mp4(path: Path, rate: float) -> Iterator[Film]:
    import av

    with path.open("wb") as file, av.open(file, "w", "mp4") as container:
        video = container.add_stream(
            "libx264", Fraction(rate).limit_denominator(1000), {"preset": "veryfast", "crf": "20"}
        )

        def add(pixels: np.ndarray) -> None:
            picture = _fitted(pixels, *MP4_SIDES).convert("RGB")
            if not video.cctx.is_open:  # browsers play only yuv420p, which needs even sides
                video.cctx.width, video.cctx.height = (side + side % 2 for side in picture.size)
                video.cctx.pix_fmt = "yuv420p"
            container.mux(video.encode(av.VideoFrame.from_ndarray(np.asarray(picture), "rgb24")))

        yield add
        container.mux(video.encode())


_FILMS = {".gif": (_gif, GIF_RATE), ".mp4": (_mp4, MP4_RATE)}


def _fitted(pixels: np.ndarray, wanted: int, largest: int) -> Image.Image:
    """Enlarged by the whole factor that comes nearest to `wanted`, or else shrunk to `largest`."""
    picture = Image.fromarray(pixels)
    if (factor := round(wanted / max(picture.size))) > 1:
        return picture.resize((factor * picture.width, factor * picture.height), Image.Resampling.NEAREST)
    picture.thumbnail((largest, largest), Image.Resampling.BOX)
    return picture
