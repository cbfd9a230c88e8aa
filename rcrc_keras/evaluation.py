"""Scores on Gymnasium itself, on episodes that no training or selection has seen."""

import sys
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from rcrc_keras.agent_file import as_agent
from rcrc_keras.config import Config
from rcrc_keras.envs.arena import GymnasiumArena, registered_limit
from rcrc_keras.errors import InputError
from rcrc_keras.progress import progress_bar
from rcrc_keras.provenance import versions
from rcrc_keras.rollout import Episodes, check_fingerprint, play, readout_policy
from rcrc_keras.seeds import held_out_seeds
from rcrc_keras.workers import Workers, open_workers, split

if TYPE_CHECKING:
    from distributed import Client

    from rcrc_keras.agent import Agent

MAX_EPISODES = 100_000
BATCH_SIZE = 10
PATH_STRIDE = 4


@dataclass(frozen=True)
class Evaluation:
    seeds: np.ndarray
    scores: np.ndarray
    frames: np.ndarray
    settings: Config
    paths: list[np.ndarray]  # on CarRacing, each episode's (x, y) at every PATH_STRIDE-th frame

    @property
    def mean(self) -> float:
        return float(self.scores.mean())

    @property
    def std(self) -> float:
        """The sample standard deviation over episodes; NaN for a single one."""
        return float(pd.Series(self.scores).std())

    @property
    def ci95(self) -> tuple[float, float]:
        """Student's 95% confidence interval of the mean."""
        half = float(stdtrit(len(self.scores) - 1, 0.975) * self.std / np.sqrt(len(self.scores)))
        return self.mean - half, self.mean + half

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({"seed": self.seeds, "score": self.scores, "frames": self.frames})

    def to_dict(self) -> dict[str, Any]:
        has_spread = len(self.scores) > 1
        return {
            "env": self.settings.env,
            "recipe": self.settings.recipe,
            "uses_teacher": self.settings.recipe == "imitate",
            "model": self.settings.model,
            "episodes": len(self.scores),
            "seed": int(self.seeds[0]),
            "mean": self.mean,
            "std": self.std if has_spread else None,
            "ci95": self.ci95 if has_spread else None,
            "median": float(np.median(self.scores)),
            "scores": self.scores.tolist(),
            "versions": versions(),
        }

    def __repr__(self) -> str:
        spread = " ± {:.1f} (95% interval of the mean: {:.1f} to {:.1f})".format(self.std, *self.ci95)
        teacher = ", trained with a teacher" if self.settings.recipe == "imitate" else ""
        return (
            f"{self.mean:.1f}{spread if len(self.scores) > 1 else ''} on {self.settings.env}, "
            f"seeds {self.seeds[0]} to {self.seeds[-1]}; recipe {self.settings.recipe}{teacher}"
        )


def evaluate(
    agent: "Agent | str | Path",
    episodes: int = 100,
    seed: int = 0,
    workers: int | Workers | None = None,
    scheduler: "str | Client | None" = None,
    progress: bool = True,
) -> Evaluation:
    """Play the episodes of Gymnasium's seeds `seed` to `seed + episodes - 1`, each at its full length."""
    if episodes > MAX_EPISODES:
        raise InputError(f"episodes may be at most {MAX_EPISODES:,}, got {episodes:,}.")
    seeds = held_out_seeds(seed, episodes)
    agent = as_agent(agent)
    config = unmodified_settings(agent)
    jobs = [(config, agent.fingerprint, agent.readout, seeds[batch]) for batch in split(episodes, BATCH_SIZE)]
    batches, paths = [], []
    with (
        open_workers(workers, scheduler, useful=len(jobs)) as pool,
        progress_bar(total=episodes, desc="Evaluating", unit="episode", disable=not progress) as bar,
    ):
        for batch, batch_paths in pool.knowing(config.env).results(_play_on_gymnasium, jobs):
            batches.append(batch)
            paths += batch_paths
            bar.update(len(batch.scores))
    played = Episodes.join(batches)
    return Evaluation(seeds, played.scores, played.frames, agent.settings, paths)


def unmodified_settings(agent: "Agent") -> Config:
    """The agent's settings with the environment's own time limit, whatever training used."""
    config = agent.settings
    module, is_named, _ = config.env.partition(":")
    if is_named and module not in sys.modules:
        raise InputError(
            f"This agent's environment is in the module {module!r}, and an agent's file never imports code. "
            f"If you trust that module, import it first, or pass --import {module} to the command."
        )
    return config.replace(max_steps=registered_limit(config) or config.max_steps)


def _play_on_gymnasium(
    config: Config, fingerprint: Sequence[float], readout: np.ndarray, seeds: Sequence[int]
) -> tuple[Episodes, list[np.ndarray]]:
    paths: list[list[tuple[float, float]]] = [[] for _ in seeds]

    def follow_cars(active: np.ndarray, _: np.ndarray) -> None:
        for i in active if config.is_car_racing else ():
            paths[i].append(tuple(arena.envs[i].get_wrapper_attr("car").hull.position))

    with closing(GymnasiumArena(config, seeds)) as arena:
        check_fingerprint(config, arena.interface, fingerprint)
        played = play(arena, readout_policy(arena, config, readout), config, on_frame=follow_cars)
    return played, [np.array(path[::PATH_STRIDE], np.float32) for path in paths]
