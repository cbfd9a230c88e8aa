"""`learn_maze` over seeds, noise levels and mazes, scored against value iteration."""

from collections.abc import Iterable, Sequence
from time import perf_counter, process_time
from typing import Any

import numpy as np
import pandas as pd

from rcrc_keras.envs.maze.goal_maze import GoalMaze
from rcrc_keras.envs.maze.layout import random_layout
from rcrc_keras.envs.maze.oracle import optimal_share
from rcrc_keras.progress import progress_bar
from rcrc_keras.training.q_learning.fitted_q import ConvergenceError, DivergenceError
from rcrc_keras.training.q_learning.learner import MazePolicy, learn_maze


def learning_scores(seeds: Sequence[int]) -> tuple[pd.DataFrame, dict[int, MazePolicy]]:
    """A row for each seed on the paper's maze, and the policy of each that converged."""
    runs = {seed: _learn(GoalMaze(), seed) for seed in progress_bar(seeds, desc="learn_maze")}
    policies = {seed: policy for seed, (_, policy) in runs.items() if policy}
    return pd.DataFrame([row for row, _ in runs.values()]), policies


def noise_scores(noises: Sequence[float], seeds: Sequence[int]) -> pd.DataFrame:
    return _sweep("noise", [(noise, GoalMaze(noise=noise), seed) for noise in noises for seed in seeds])


def size_scores(mazes_by_side: dict[int, int]) -> pd.DataFrame:
    """So many random square mazes of each side. The maze's number is also the learner's seed."""
    numbered = [(side, seed) for side, count in mazes_by_side.items() for seed in range(count)]
    runs = [(side, GoalMaze(random_layout(side, side, seed)), seed) for side, seed in numbered]
    return _sweep("side", runs)


def sweep_table(scores: pd.DataFrame, by: str) -> pd.DataFrame:
    """The % of optimal actions among the runs that gave a policy."""
    return scores.groupby(by).agg(
        runs=("seed", "size"),
        converged=("optimal", "count"),
        mean=("optimal", "mean"),
        std=("optimal", "std"),
        min=("optimal", "min"),
        cpu_seconds=("cpu_seconds", "mean"),
    )


def _sweep(name: str, runs: Iterable[tuple[Any, GoalMaze, int]]) -> pd.DataFrame:
    rows = [{name: at} | _learn(maze, seed)[0] for at, maze, seed in progress_bar(runs, desc=name)]
    return pd.DataFrame(rows)


def _learn(maze: GoalMaze, seed: int) -> tuple[dict[str, Any], MazePolicy | None]:
    wall, cpu = perf_counter(), process_time()
    try:
        policy, outcome = learn_maze(maze, seed), "converged"
    except ConvergenceError as error:
        policy, outcome = None, "diverged" if isinstance(error, DivergenceError) else "did not settle"
    times = {"seconds": perf_counter() - wall, "cpu_seconds": process_time() - cpu}
    row = {"seed": seed, "outcome": outcome, "optimal": np.nan, "rounds": np.nan, "sweeps": np.nan}
    if policy:
        row["optimal"] = 100 * optimal_share(maze, policy.predict, seed=seed)
        row["rounds"], row["sweeps"] = policy.history["round"].max(), len(policy.history)
    return row | times, policy
