"""Scores on Gymnasium itself, on episodes that no training or selection has seen."""

from collections.abc import Sequence
from contextlib import closing
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from rcrc_keras.agents.rollout import Episodes, Player, play
from rcrc_keras.agents.stored import Origin, at_full_length, read_agent
from rcrc_keras.config import Config
from rcrc_keras.envs.environment import Environment
from rcrc_keras.envs.factories import Factory
from rcrc_keras.progress import progress_bar
from rcrc_keras.provenance import versions
from rcrc_keras.scores import interval95, shown
from rcrc_keras.seeds import held_out_seeds, stream
from rcrc_keras.workers import Workers, open_workers, split

BATCH_SIZE = 10
PATH_STRIDE = 4
_ORIGINS = {
    "reward": "recipe {}",
    "teacher": "recipe {}, trained with a teacher",
    "recordings": "fitted to recordings, which count as a teacher",
}


@dataclass(frozen=True)
class Evaluation:
    seeds: np.ndarray
    scores: np.ndarray
    frames: np.ndarray
    stopped: np.ndarray  # the episodes that had not ended by themselves
    random: np.ndarray  # a random policy's scores, on the first of the same episodes
    settings: Config
    origin: Origin
    paths: list[np.ndarray]  # where the task has positions: each episode's, at every PATH_STRIDE-th frame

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
            "recipe": "fit_readout" if self.origin == "recordings" else self.settings.recipe,
            "uses_teacher": self.origin != "reward",
            "model": self.settings.model,
            "episodes": len(self.scores),
            "seed": int(self.seeds[0]),
            "mean": self.mean,
            "std": self.std if has_spread else None,
            "ci95": self.ci95 if has_spread else None,
            "median": float(np.median(self.scores)),
            "scores": self.scores.tolist(),
            "random": float(self.random.mean()) if len(self.random) else None,
            "stopped": int(self.stopped.sum()),
            "versions": versions(),
        }

    def __repr__(self) -> str:
        spread = " ± {} (95% interval of the mean: {} to {})".format(*map(shown, (self.std, *self.ci95)))
        text = f"{shown(self.mean)}{spread * (len(self.scores) > 1)} on {self.settings.env}, "
        text += (
            f"seeds {self.seeds[0]} to {self.seeds[-1]}; {_ORIGINS[self.origin].format(self.settings.recipe)}"
        )
        if count := self.stopped.sum():
            text += f". {count} had not ended after {self.frames.max():,} frames; see max_steps"
        if count := len(self.random):
            text += f". A random policy scores {shown(self.random.mean())} on {count} of those seeds"
        return text


def evaluate(
    agent: Any,
    episodes: int = 100,
    seed: int = 0,
    workers: int | Workers | None = None,
    scheduler: Any = None,
    progress: bool = True,
    env: str | Factory | None = None,
    env_kwargs: dict[str, Any] | None = None,
    max_steps: int | None = None,
    with_random: bool = True,
) -> Evaluation:
    """Score an agent on Gymnasium itself, on test episodes that training never plays.

    Args:
        agent: An agent, its file, a run or a shipped name.
        episodes: How many to play, each to its end.
        seed: Gymnasium's seed of the first. The others count up from it.
        workers, scheduler, progress: As for `train`.
        env: An environment's id or factory, in place of the agent's own.
        env_kwargs: Its arguments, in place of the agent's own.
        max_steps: Stops episodes earlier or later than the far-off guard against endless ones.
        with_random: Also play a random policy: on the same episodes or, with pictures, on a tenth of them.

    Returns:
        A result with `scores`, `mean`, `std`, `ci95`, `to_frame()` and `to_dict()`.

    Example:
        >>> rc.evaluate(agent, episodes=3, max_steps=5, progress=False).scores
        array([5., 5., 5.])
    """
    seeds, stored = held_out_seeds(seed, episodes), read_agent(agent)
    player = stored.on_gymnasium(env, env_kwargs, max_steps)
    jobs = [(player, stored.readout, seeds[batch]) for batch in split(episodes, BATCH_SIZE)]
    batches, paths = [], []
    with (
        open_workers(workers, scheduler, len(jobs), not player.extractor.interface.pictures) as pool,
        progress_bar(total=episodes, desc="Evaluating", unit="episode", disable=not progress) as bar,
    ):
        for batch, batch_paths in pool.results(_play_and_follow, jobs):
            batches.append(batch)
            paths += batch_paths
            bar.update(len(batch.scores))
        shared = seeds[: -(-episodes // 10) if player.extractor.interface.pictures else None]
        random = _random_scores(player.environment, shared, pool) if with_random else np.empty(0)
    played, where = Episodes.join(batches), player.environment.settings
    settings = stored.settings.model_copy(update={"env": where.env, "env_kwargs": where.env_kwargs})
    return Evaluation(
        seeds, played.scores, played.frames, ~played.over, random, settings, stored.origin, paths
    )


def random_scores(
    config: Config, episodes: int = 100, seed: int = 0, workers: int | Workers | None = None
) -> np.ndarray:
    """The scores of random actions, held for `frame_skip`, on the episodes that `evaluate` plays."""
    seeds, environment = held_out_seeds(seed, episodes), at_full_length(config)
    with open_workers(workers, None, episodes, not environment.interface.pictures) as pool:
        return _random_scores(environment, seeds, pool)


def _random_scores(environment: Environment, seeds: np.ndarray, workers: Workers) -> np.ndarray:
    jobs = [(environment, seeds[batch]) for batch in split(len(seeds), BATCH_SIZE)]
    return Episodes.join(workers.results(_play_at_random, jobs)).scores


def _play_at_random(environment: Environment, seeds: Sequence[int]) -> Episodes:
    with closing(environment.arena(seeds)) as arena:
        # Copies, in case the environments share one space; and not the episode's own stream of numbers.
        spaces = [deepcopy(env.action_space) for env in arena.envs]  # type: ignore[attr-defined]
        for space, seed in zip(spaces, seeds, strict=True):
            space.seed(int(stream(seed, "random policy").integers(2**31)))
        logits_for = arena.interface.actions.logits_for
        return play(
            arena,
            lambda active: logits_for(np.array([spaces[i].sample() for i in active])),
            environment.settings,
        )


def _play_and_follow(
    player: Player, readout: np.ndarray, seeds: Sequence[int]
) -> tuple[Episodes, list[np.ndarray]]:
    paths: list[list[tuple[float, ...]]] = [[] for _ in seeds]

    def follow(active: np.ndarray, _: np.ndarray) -> None:
        for i in active.tolist():
            if position := player.environment.task.position(features.arena.envs[i]):  # type: ignore[attr-defined]
                paths[i].append(position)

    with player.streaming(seeds) as features:
        played = play(features.arena, features.policy(readout), player.environment.settings, on_frame=follow)
    return played, [np.array(path[::PATH_STRIDE], np.float32) for path in paths]
