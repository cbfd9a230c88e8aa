"""Scores on Gymnasium itself, on episodes that no training or selection has seen."""

from collections.abc import Sequence
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from rcrc_keras.agents.rollout import Episodes, check_fingerprint, play, readout_policy
from rcrc_keras.agents.stored import StoredAgent, check_agent, read_agent
from rcrc_keras.config import Config
from rcrc_keras.envs.arena import GymnasiumArena, interface_of
from rcrc_keras.envs.factories import Factory
from rcrc_keras.envs.making import check_trusted, own_limit
from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.errors import InputError
from rcrc_keras.progress import progress_bar
from rcrc_keras.provenance import versions
from rcrc_keras.scores import interval95
from rcrc_keras.seeds import held_out_seeds, stream
from rcrc_keras.workers.dask_workers import Workers, open_workers, split

if TYPE_CHECKING:
    from distributed import Client

    from rcrc_keras.agents.agent import Agent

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
        low, high = interval95(self.scores)
        return float(low), float(high)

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
            "versions": versions("ale-py", "vizdoom"),
        }

    def __repr__(self) -> str:
        spread = " ± {:.1f} (95% interval of the mean: {:.1f} to {:.1f})".format(self.std, *self.ci95)
        teacher = ", trained with a teacher" if self.settings.recipe == "imitate" else ""
        return (
            f"{self.mean:.1f}{spread if len(self.scores) > 1 else ''} on {self.settings.env}, "
            f"seeds {self.seeds[0]} to {self.seeds[-1]}; recipe {self.settings.recipe}{teacher}"
        )


def evaluate(
    agent: Agent | str | Path,
    episodes: int = 100,
    seed: int = 0,
    workers: int | Workers | None = None,
    scheduler: str | Client | None = None,
    progress: bool = True,
    env: str | Factory | None = None,
    env_kwargs: dict[str, Any] | None = None,
) -> Evaluation:
    """Play the episodes of Gymnasium's seeds `seed` to `seed + episodes - 1`, each at its full length.

    `env` and `env_kwargs` take the place of the agent's own.
    """
    seeds = _test_seeds(seed, episodes)
    player = read_agent(agent) if isinstance(agent, str | Path) else agent
    config = unmodified_settings(player, env, env_kwargs)
    shared = (config, player.interface, player.fingerprint, player.readout)
    jobs = [(*shared, seeds[batch]) for batch in split(episodes, BATCH_SIZE)]
    batches, paths = [], []
    with (
        open_workers(workers, scheduler, useful=len(jobs)) as pool,
        progress_bar(total=episodes, desc="Evaluating", unit="episode", disable=not progress) as bar,
    ):
        if isinstance(player, StoredAgent):
            pool.everywhere(check_agent, str(agent), player)
        for batch, batch_paths in pool.knowing(config.env).results(_play_on_gymnasium, jobs):
            batches.append(batch)
            paths += batch_paths
            bar.update(len(batch.scores))
    played = Episodes.join(batches)
    settings = config.replace(max_steps=player.settings.max_steps)
    return Evaluation(seeds, played.scores, played.frames, settings, paths)


def random_scores(
    config: Config, episodes: int = 100, seed: int = 0, workers: int | Workers | None = None
) -> np.ndarray:
    """The scores of random actions, held for `frame_skip`, on the episodes that `evaluate` plays."""
    seeds, config = _test_seeds(seed, episodes), _at_full_length(config)
    interface_of(config)
    jobs = [(config, seeds[batch]) for batch in split(episodes, BATCH_SIZE)]
    with open_workers(workers, useful=len(jobs)) as pool:
        return Episodes.join(pool.knowing(config.env).map(_play_at_random, jobs)).scores


def unmodified_settings(
    agent: Agent | StoredAgent, env: str | Factory | None = None, env_kwargs: dict[str, Any] | None = None
) -> Config:
    """The agent's settings with the environment's own time limit, whatever training used."""
    given = {key: value for key, value in (("env", env), ("env_kwargs", env_kwargs)) if value is not None}
    # Restated, or a change of environment would bring in the preset's values for it.
    kept = agent.settings.model_dump(exclude={"env", "env_kwargs"})
    config = _at_full_length(agent.settings.replace(**kept, **given))
    found, expected = interface_of(config), agent.interface
    if (found.observation_shape, found.actions.logits) != (
        expected.observation_shape,
        expected.actions.logits,
    ):
        raise InputError(
            f"The agent takes observations of shape {expected.observation_shape} and has "
            f"{expected.actions.logits} logits, but {config.env} has {found.observation_shape} "
            f"and {found.actions.logits}."
        )
    return config


def _at_full_length(config: Config) -> Config:
    check_trusted(config)
    return config.replace(max_steps=own_limit(config) or config.max_steps)


def _test_seeds(first: int, episodes: int) -> np.ndarray:
    if episodes > MAX_EPISODES:
        raise InputError(f"episodes may be at most {MAX_EPISODES:,}, got {episodes:,}.")
    return held_out_seeds(first, episodes)


def _play_at_random(config: Config, seeds: Sequence[int]) -> Episodes:
    with closing(GymnasiumArena(config, seeds)) as arena:
        # Copies, in case the environments share one space; and not the episode's own stream of numbers.
        spaces = [deepcopy(env.action_space) for env in arena.envs]
        for space, seed in zip(spaces, seeds, strict=True):
            space.seed(int(stream(seed, "random policy").integers(2**31)))
        logits_for = arena.interface.actions.logits_for
        return play(arena, lambda active: logits_for(np.array([spaces[i].sample() for i in active])), config)


def _play_on_gymnasium(
    config: Config,
    interface: Interface,
    fingerprint: Sequence[float],
    readout: np.ndarray,
    seeds: Sequence[int],
) -> tuple[Episodes, list[np.ndarray]]:
    paths: list[list[tuple[float, float]]] = [[] for _ in seeds]

    def follow_cars(active: np.ndarray, _: np.ndarray) -> None:
        for i in active if config.is_car_racing else ():
            paths[i].append(tuple(arena.envs[i].get_wrapper_attr("car").hull.position))

    with closing(GymnasiumArena(config, seeds, interface=interface)) as arena:
        check_fingerprint(config, arena.interface, fingerprint)
        played = play(arena, readout_policy(arena, config, readout), config, on_frame=follow_cars)
    return played, [np.array(path[::PATH_STRIDE], np.float32) for path in paths]
