"""A closed-form readout that predicts the next visual features, rolled forward through the reservoir."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from rcrc_keras.agents.agent import Agent
from rcrc_keras.agents.rollout import FeatureStream, play
from rcrc_keras.config import Config
from rcrc_keras.envs.car_racing.arena import SimulatorArena
from rcrc_keras.errors import InputError
from rcrc_keras.experiments.resumable import Job, resumable_table
from rcrc_keras.models.extractors.extractor import extractor_for
from rcrc_keras.models.extractors.random_network.esn import ESNCell
from rcrc_keras.models.extractors.random_network.keras_layers import build_reservoir
from rcrc_keras.models.ridge import NormalEquations, product
from rcrc_keras.seeds import held_out_seeds, stream, training_seeds, validation_seeds
from rcrc_keras.training.noise import Drift

PREDICTORS = {
    "reservoir and action": ("visual", "state", "action"),
    "no action": ("visual", "state"),
    "no reservoir": ("visual", "action"),
}
PENALTIES = (1e-4, 1e-3, 1e-2, 1e-1, 1.0)  # for each row
MAX_TRACKS = 512
_ZOOM_FRAMES = 50  # the opening zoom is alike on every track, so it would flatter any predictor
_START_EVERY = 10  # steps
_DRIFT_SPREAD, _DRIFT_MEMORY = np.array([0.15, 0.3, 0.05]), 0.7


class Drive(NamedTuple):
    """A row for each step: the visual features, the reservoir's state after them, and the action taken."""

    visual: np.ndarray
    state: np.ndarray
    action: np.ndarray

    def inputs(self, parts: Sequence[str]) -> np.ndarray:
        ones = np.ones((len(self.visual), 1), np.float32)
        return np.hstack([*(getattr(self, part) for part in parts), ones])


def record_drives(driver: Agent, watcher: Config, tracks: Sequence[int]) -> list[Drive]:
    """The driver plays under drifting noise, while the extractor of `watcher` sees each step."""
    config = driver.settings
    arena = SimulatorArena(tracks)
    drive = FeatureStream(arena, driver.extractor).policy(driver.readout)
    watch = FeatureStream(arena, extractor_for(watcher, arena.interface))
    drift = Drift(stream(watcher.seed, "drift", tracks[0]), (len(tracks), 3), _DRIFT_SPREAD, _DRIFT_MEMORY)
    rows: list[list[np.ndarray]] = [[] for _ in tracks]

    def policy(active: np.ndarray) -> np.ndarray:
        logits = drive(active) + drift()[active]
        seen = np.hstack([watch(active)[:, :-1], arena.interface.actions.squash(logits)], dtype=np.float32)
        for car, row in zip(active, seen, strict=True):
            rows[car].append(row)
        return watch.acted(active, logits)

    play(arena, policy, config, config.patience)
    zoom = -(-_ZOOM_FRAMES // config.frame_skip)
    return [Drive(*np.split(np.array(steps)[zoom:], [watcher.features, -3], axis=1)) for steps in rows]


def forecast_errors(
    drives: Sequence[Drive], cell: ESNCell, parts: Sequence[str], readout: np.ndarray, horizon: int
) -> np.ndarray:
    """The mean squared error at 1 to `horizon` steps. After its start, a forecast sees only the actions."""
    steps = _windows(drives, horizon)
    now, errors = steps[0], []
    for truth in steps[1:]:
        visual = product(now.inputs(parts), readout).clip(-1, 1)  # the range of tanh
        state = np.asarray(cell(visual, [now.state])[0]) if "state" in parts else now.state
        now = Drive(visual, state, truth.action)
        errors.append(np.mean((visual - truth.visual) ** 2))
    return np.array(errors)


def _windows(drives: Sequence[Drive], horizon: int) -> list[Drive]:
    """Entry k has a row for each start, and holds what came k steps after it."""
    offsets = np.cumsum([0, *(len(drive.visual) for drive in drives)])
    starts = np.concatenate([np.arange(a, b - horizon, _START_EVERY) for a, b in pairwise(offsets)])
    if not len(starts):
        raise InputError(f"No drive lasted {horizon} steps beyond the opening zoom. Lower horizon.")
    joined = [np.concatenate(part) for part in zip(*drives, strict=True)]
    return [Drive(*(part[starts + k] for part in joined)) for k in range(horizon + 1)]


def compare_predictors(
    train: Sequence[Drive], validation: Sequence[Drive], test: Sequence[Drive], cell: ESNCell, horizon: int
) -> pd.DataFrame:
    """Test errors. Each readout takes the penalty with the least validation error over all the steps."""
    first, *later = _windows(test, horizon)
    mean = np.concatenate([drive.visual for drive in train]).mean(axis=0)
    curves = {
        name: (np.nan, np.array([np.mean((guess - truth.visual) ** 2) for truth in later]))
        for name, guess in (("nothing changes", first.visual), ("the mean", mean))
    }
    for name, parts in PREDICTORS.items():
        pairs = ((drive.inputs(parts)[:-1], drive.visual[1:]) for drive in train if len(drive.visual) > 1)
        statistics = NormalEquations.gather(pairs)
        readouts = {penalty: statistics.solve(penalty * statistics.count) for penalty in PENALTIES}
        tried = {p: forecast_errors(validation, cell, parts, w, horizon).mean() for p, w in readouts.items()}
        best = min(tried, key=tried.__getitem__)
        curves[name] = (best, forecast_errors(test, cell, parts, readouts[best], horizon))
    rows = [
        (name, step + 1, error, error / curves["the mean"][1][step], penalty)
        for name, (penalty, errors) in curves.items()
        for step, error in enumerate(errors)
    ]
    return pd.DataFrame(rows, columns=["predictor", "steps", "error", "relative_error", "penalty"])


def prediction_errors(
    driver: Agent, watcher: Config, seeds: Sequence[int], tracks: int, horizon: int, out: str | Path
) -> pd.DataFrame:
    """Fit on `tracks` training tracks. A sixth as many choose the penalty, and a third as many are the test.

    A seed draws the watcher's weights, the training tracks and the driver's noise.
    """
    check_prediction(watcher, tracks, horizon)

    def errors(job: Job) -> pd.DataFrame:
        config = watcher.replace(seed=job["seed"], precision="float32")
        groups = [
            training_seeds(config.seed, 0, tracks),
            validation_seeds(max(tracks // 6, 1)),
            held_out_seeds(0, max(tracks // 3, 1)),
        ]
        drives = iter(record_drives(driver, config, np.concatenate(groups).tolist()))
        train, validation, test = ([next(drives) for _ in group] for group in groups)
        table = compare_predictors(train, validation, test, build_reservoir(config), horizon)
        return table.assign(training_steps=sum(len(drive.visual) for drive in train))

    jobs = [{"seed": seed, "model": watcher.model, "tracks": tracks, "horizon": horizon} for seed in seeds]
    return resumable_table(jobs, errors, out, "prediction_by_seed")


def check_prediction(watcher: Config, tracks: int, horizon: int) -> None:
    if not watcher.has_reservoir or watcher.extractors != 1:
        raise InputError("Prediction needs one extractor with a reservoir: model 'rcrc' or 'dense_esn'.")
    if not (1 <= tracks <= MAX_TRACKS and horizon >= 1):
        raise InputError(
            f"tracks must be 1 to {MAX_TRACKS} and horizon at least 1, got {tracks} and {horizon}."
        )


def summary(errors: pd.DataFrame, steps: Sequence[int] = (1, 2, 5, 10, 20, 50)) -> pd.DataFrame:
    """The relative error at these steps, averaged over the seeds."""
    shown = errors[errors.steps.isin(steps)]
    return shown.pivot_table("relative_error", "predictor", "steps", sort=False).add_prefix("step_")
