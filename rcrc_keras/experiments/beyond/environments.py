"""One recipe on several environments, each beside a random policy."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from rcrc_keras.agents.stored import read_agent
from rcrc_keras.config import Config
from rcrc_keras.envs.task import MissingExtraError, task_named
from rcrc_keras.evaluation import random_scores
from rcrc_keras.experiments.rcrc.claims import paired_gain
from rcrc_keras.experiments.rcrc.driving import is_car_racing, tested
from rcrc_keras.experiments.rcrc.paper import PAPER
from rcrc_keras.experiments.suite import tasks  # noqa: F401 (it registers the CartPole without velocities)
from rcrc_keras.figures import tidy
from rcrc_keras.files import replacing
from rcrc_keras.report import Claim, verdict
from rcrc_keras.training.runs import Run
from rcrc_keras.training.variants import train_variants
from rcrc_keras.workers import Workers

RANDOM_RECORD = "random.json"
COLUMNS = 2  # of the figure
# Means and standard deviations of the tics survived in 100 episodes, as their authors report them.
PUBLISHED_TAKE_COVER = {
    "AttentionAgent": (1125, 589),
    "World Models": (1092, 556),
    "World Models' random policy": (210, 108),
}


class Outcome(NamedTuple):
    run: Run
    scores: np.ndarray
    random: np.ndarray


def playable(configs: Mapping[str, Config]) -> tuple[dict[str, Config], dict[str, str]]:
    """The tasks whose extras are installed, and for each of the others what to install."""
    left_out = {}
    for name, config in configs.items():
        try:
            task_named(config.env).import_extra()
        except MissingExtraError as error:
            left_out[name] = str(error)
    return {name: config for name, config in configs.items() if name not in left_out}, left_out


def train_and_test(name: str, config: Config, out: str | Path, episodes: int, workers: Workers) -> Outcome:
    """Everything is kept in the task's run folder, so a second call only reads it."""
    run = train_variants({name: config}, out, workers)[name]
    scores, path = tested(run, episodes, workers)["scores"], run.folder / RANDOM_RECORD
    if not path.exists() or len(json.loads(path.read_bytes())) != episodes:
        with replacing(path) as partial:
            partial.write_text(json.dumps(random_scores(config, episodes, workers=workers).tolist()) + "\n")
    return Outcome(run, np.array(scores), np.array(json.loads(path.read_bytes())))


def score_table(outcomes: Mapping[str, Outcome], left_out: Mapping[str, str]) -> pd.DataFrame:
    """A row for each task. Tasks with the same `fixed_weights` share every one of them."""
    networks: dict[tuple[float, ...], int] = {}
    rows: list[dict[str, Any]] = []
    for name, (run, scores, random) in outcomes.items():
        config, last = run.config, run.history.iloc[-1]
        fingerprint = tuple(read_agent(run).extractor.fingerprint)
        row = {
            "task": name,
            "env": config.env,
            "model": config.model,
            "seed": config.seed,
            "fixed_weights": networks.setdefault(fingerprint, len(networks) + 1),
            "generations": int(last.generation),
            "frames": int(last.frames),
            "test_episodes": len(scores),
            "mean": scores.mean(),
            "std": pd.Series(scores).std(),
            "random_mean": random.mean(),
            "random_std": pd.Series(random).std(),
        }
        rows.append(row)
    return pd.DataFrame(rows + [{"task": name, "left_out": reason} for name, reason in left_out.items()])


def against_random(outcomes: Mapping[str, Outcome]) -> Figure:
    """Each task's learning curve, beside a random policy. Those of one environment share their y axis."""
    rows = max(-(-len(outcomes) // COLUMNS), 1)
    figure = Figure((5 * COLUMNS, 3 * rows + 0.4), layout="constrained")
    panels: dict[str, Axes] = {}
    for number, (name, (run, scores, random)) in enumerate(outcomes.items(), 1):
        history, like = run.history, panels.get(env := run.settings.env)
        axes = panels[env] = figure.add_subplot(rows, COLUMNS, number, sharey=like)
        axes.plot(history.frames, history["mean"], alpha=0.5, linewidth=1, label="Training, with noise")
        axes.plot(history.frames, history.validation, "o", color="C0", markersize=4, label="Validation")
        axes.axhline(scores.mean(), color="C1", label="Test: the chosen agent")
        axes.axhline(random.mean(), color="0.3", linestyle="--", label="Test: a random policy")
        axes.set(title=name, xlabel="Training frames", ylabel="Mean score", xlim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter())
        tidy(axes)
        if number == 1:
            figure.legend(loc="outside lower center", ncols=4, frameon=False)
    return figure


def task_claims(outcomes: Mapping[str, Outcome]) -> list[Claim]:
    """The paper tries only CarRacing, so each other task with a reservoir tests that its model is general."""
    claims = []
    for name, (run, scores, random) in outcomes.items():
        config = run.config
        has_reservoir = config.has_reservoir or (config.model == "sine" and config.reservoir)
        if has_reservoir and not is_car_racing(config):
            gain, holds = paired_gain(scores, random)
            claim = f"The fixed layer serves other tasks: {name} (rule: better than random, at the 95% level)"
            ours = f"{gain}, by {config.recipe} in {run.history.frames.iloc[-1]:,} frames"
            # A run that is no better than random may only have been too short.
            claims.append(Claim(PAPER, claim, "stated, not tried", ours, verdict(holds or None)))
    return claims


def published_table() -> pd.DataFrame:
    source = "quoted; DoomTakeCover-v0, at skill 5"
    rows = [(name, *figures, source) for name, figures in PUBLISHED_TAKE_COVER.items()]
    return pd.DataFrame(rows, columns=["method", "mean", "std", "source"])
