"""H-ELM features through the echo state network, in a maze where one frame may not give the cell away."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from rcrc_keras.agents.rollout import play
from rcrc_keras.config import Config
from rcrc_keras.envs.maze.flickering import FlickeringMaze
from rcrc_keras.envs.maze.goal_maze import ACTIONS, GoalMaze
from rcrc_keras.envs.maze.oracle import optimal_return
from rcrc_keras.errors import InputError
from rcrc_keras.experiments.resumable import Job, resumable_table
from rcrc_keras.models.extractors.random_network.esn import ESNCell
from rcrc_keras.models.extractors.random_network.keras_layers import build_reservoir
from rcrc_keras.models.helm.elm import hidden_layer
from rcrc_keras.models.helm.estimators import HELMEncoder
from rcrc_keras.models.helm.network import Dense, Network
from rcrc_keras.models.helm.rows import Rows
from rcrc_keras.seeds import stream
from rcrc_keras.settings.groups import EnvSettings
from rcrc_keras.training.q_learning.fitted_q import ConvergenceError, Transitions, fitted_q

DISCOUNT = 0.9
MAX_WALKS, MAX_UNITS = 10_000, 1024
_ENCODER, _IMAGES_PER_WALK, _NODES_PER_CELL, _GAIN = (400, 100), 4, 2, 15
_RESERVOIR = Config(input_scale=1, leak_rate=0.6, spectral_radius=0.6)
_ACTION_INPUT = 0.4  # against a total of 1 for the radial-basis nodes
_ROUNDS, _EPSILON, _PENALTY, _MAX_SWEEPS, _SETTLED = 3, 0.3, 1.0, 300, 3e-3
_TRAINING_STEPS, _TEST_STEPS, _TEST_WALKS_PER_CELL = 12, 40, 20


@dataclass(frozen=True)
class Walks:
    """A row for each step of a batch of walks, in order of time. `time` counts from 0."""

    time: np.ndarray
    features: np.ndarray
    action: np.ndarray
    reward: np.ndarray

    def transitions(self) -> Transitions:
        """Every step but those of the last moment, after which nothing was seen."""
        known = np.flatnonzero(self.time < self.time[-1])
        terminal = self.reward[known] > 0
        # The walks that go on keep their order, so the nth of these steps leads to the nth later row.
        after = np.where(terminal, 0, np.sum(self.time == 0) + np.cumsum(~terminal) - 1)
        return Transitions(known, self.action[known], self.reward[known], after, terminal)


@dataclass(frozen=True)
class Walker:
    """Its features are [H-ELM nodes; last action], and with a `cell` also the reservoir that those drive."""

    maze: GoalMaze
    dropout: float
    encode: Network
    cell: ESNCell | None

    def walk(
        self, starts: np.ndarray, values: Dense | None, epsilon: float, steps: int, rng: np.random.Generator
    ) -> Walks:
        """ε-greedy on `values`, or at random without them."""
        arena, one_hot = FlickeringMaze(self.maze, starts, self.dropout, rng), np.eye(len(ACTIONS))
        states = np.zeros((len(starts), self.cell.units if self.cell else 0), np.float32)
        last = np.zeros((len(starts), len(ACTIONS)), np.float32)
        taken: list[tuple[np.ndarray, ...]] = []
        rewards: list[np.ndarray] = []

        def policy(active: np.ndarray) -> np.ndarray:
            seen = np.hstack([self.encode(arena.observe(active)[0]), _ACTION_INPUT * last[active]])
            if self.cell:
                states[active] = self.cell(seen, [states[active]])[0]
            features = np.hstack([seen, states[active]])
            actions = rng.integers(len(ACTIONS), size=len(active))
            if values:
                explores = rng.random(len(active)) < epsilon
                actions = np.where(explores, actions, values(features).argmax(axis=1))
            taken.append((np.full(len(active), len(taken)), features, actions))
            last[active] = one_hot[actions]
            return last[active]

        play(arena, policy, EnvSettings(max_steps=steps), on_frame=lambda _, reward: rewards.append(reward))
        time, features, action = map(np.concatenate, zip(*taken, strict=True))
        return Walks(time, features, action, np.concatenate(rewards))

    def learn(self, walks: int, rng: np.random.Generator) -> Dense:
        """Rounds of walks from random cells, each followed by fitted Q-iteration on every step so far."""
        values, features, steps = None, [], None
        for _ in range(_ROUNDS):
            starts = rng.choice(self.maze.free_cells, walks)
            walked = self.walk(starts, values, _EPSILON, _TRAINING_STEPS, rng)
            later = walked.transitions()
            steps = steps.joined(later, sum(map(len, features))) if steps else later
            features.append(walked.features)
            table = np.concatenate(features, dtype=np.float64)
            values, _ = fitted_q(table, steps, len(ACTIONS), DISCOUNT, _PENALTY, _MAX_SWEEPS, _SETTLED)
        assert values
        return values

    def score(self, values: Dense | None, rng: np.random.Generator) -> dict[str, float]:
        """Greedy walks on new frames, from every floor cell alike."""
        starts = self.maze.free_cells.repeat(_TEST_WALKS_PER_CELL, axis=0)
        walked = self.walk(starts, values, 0, _TEST_STEPS, rng)
        return {
            "discounted_return": float(DISCOUNT**walked.time @ walked.reward) / len(starts),
            "reached_goal": float(np.sum(walked.reward > 0)) / len(starts),
            "bumps": float(np.sum(walked.reward < 0)) / len(starts),
        }


def fit_features(maze: GoalMaze, dropout: float, count: int, seed: int) -> Network:
    """The H-ELM's encoder and radial-basis nodes, from `count` first frames of walks and no labels."""
    rng = stream(seed, "encoder images")
    arena = FlickeringMaze(maze, rng.choice(maze.free_cells, count), dropout, rng)
    (images,) = arena.observe(np.arange(count))
    encode = HELMEncoder(_ENCODER, seed=seed).fit(images).network_.merged()
    codes = Rows.of(encode(images.astype(np.float64)))
    return encode.then(hidden_layer(codes, "rbf", _NODES_PER_CELL * maze.grid.size, _GAIN, seed)).merged()


def check_memory(conditions: Sequence[tuple[float, float]], walks: int, units: int) -> None:
    if not (10 <= walks <= MAX_WALKS and 8 <= units <= MAX_UNITS):
        raise InputError(
            f"walks must be 10 to {MAX_WALKS:,} and units 8 to {MAX_UNITS:,}, got {walks} and {units}."
        )
    for noise, dropout in conditions:
        FlickeringMaze(GoalMaze(noise=noise), np.zeros((0, 2), int), dropout, stream(0))


def memory_scores(
    conditions: Sequence[tuple[float, float]], seeds: Sequence[int], walks: int, units: int, out: str | Path
) -> pd.DataFrame:
    """Both learners and a random walker, for each (noise variance, dropout) and seed, on the paper's maze."""
    check_memory(conditions, walks, units)

    def scores(job: Job) -> pd.DataFrame:
        maze, dropout, seed = GoalMaze(noise=job["noise"]), job["dropout"], job["seed"]
        encode = fit_features(maze, dropout, _IMAGES_PER_WALK * walks, seed)
        cell = build_reservoir(_RESERVOIR.replace(seed=seed, reservoir=units))
        rows = []
        for name in ("reservoir", "no reservoir", "random"):
            walker = Walker(maze, dropout, encode, cell if name == "reservoir" else None)
            try:
                values = None if name == "random" else walker.learn(walks, stream(seed, "training walks"))
                score = walker.score(values, stream(seed, "test walks"))
                rows.append({"policy": name, "converged": True} | score)
            except ConvergenceError:
                rows.append({"policy": name, "converged": False})
        return pd.DataFrame(rows).assign(optimum=optimal_return(maze, DISCOUNT))

    jobs = [
        {"noise": noise, "dropout": dropout, "seed": seed, "walks": walks, "units": units}
        for seed in seeds
        for noise, dropout in conditions
    ]
    return resumable_table(jobs, scores, out, "maze_by_seed")


def summary(scores: pd.DataFrame) -> pd.DataFrame:
    return scores.groupby(["noise", "dropout", "policy"], sort=False).agg(
        seeds=("seed", "size"),
        converged=("converged", "sum"),
        discounted_return=("discounted_return", "mean"),
        std=("discounted_return", "std"),
        optimum=("optimum", "first"),
        reached_goal=("reached_goal", "mean"),
        bumps=("bumps", "mean"),
    )
