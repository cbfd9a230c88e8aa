"""Test scores of trained runs, and the tables that report them."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from rcrc_keras.config import Config
from rcrc_keras.envs.car_racing.task import CarRacing
from rcrc_keras.envs.task import task_named
from rcrc_keras.evaluation import evaluate
from rcrc_keras.files import checked_file, replacing
from rcrc_keras.training.runs import Run
from rcrc_keras.workers import Workers

TEST_RECORD = "test.json"
WORST_LAPS = 4
# Means and standard deviations over 100 episodes, as their authors report them.
PUBLISHED = {"AttentionAgent": (914, 15), "World Models": (906, 21), "RCRC": (901, 20)}

Test = dict[str, Any]


def is_car_racing(config: Config) -> bool:
    return isinstance(task_named(config.env), CarRacing)


def tested(run: Run, episodes: int, workers: int | Workers | None = None, with_random: bool = False) -> Test:
    """The Gymnasium evaluation of the run's agent. It is kept in the run folder, since it takes minutes."""
    chosen = run.manifest["chosen"]
    # One for another number of episodes goes beside the first, so that neither is lost.
    for path in (run.folder / TEST_RECORD, run.folder / f"test-{episodes}.json"):
        test = {}
        with suppress(FileNotFoundError, ValueError, TypeError):  # a damaged record is made again
            test = dict(json.loads(checked_file(path).read_bytes()))
        if test.get("chosen") != chosen:
            break
        if test.get("episodes") == episodes:
            return test
    result = evaluate(run.folder, episodes, workers=workers, with_random=with_random)
    worst = [
        {"seed": int(result.seeds[i]), "score": result.scores[i], "path": lap.astype(float).round(1).tolist()}
        for i in np.argsort(result.scores)[:WORST_LAPS]
        if (lap := result.paths[i]).size
    ]
    test = result.to_dict() | {"chosen": chosen, "worst": worst}
    with replacing(path) as partial:
        partial.write_text(json.dumps(test) + "\n")
    return test


def labelled(name: str, run: Run) -> str:
    return f"{name} (with a teacher)" if run.manifest["uses_teacher"] else name


def score_table(runs: Mapping[str, Run], tests: Mapping[str, Test]) -> pd.DataFrame:
    """A row for each run. Frames and minutes are those of the whole run, whichever generation was chosen."""
    rows = []
    for name, run in runs.items():
        test, last = tests[name], run.history.iloc[-1]
        low, high = test["ci95"] or (np.nan, np.nan)
        row = {
            "run": name,
            "recipe": labelled(run.config.recipe, run),
            "model": run.config.model,
            "seed": run.config.seed,
            "frames": int(last.frames),
            "minutes": last.seconds / 60,
            "validation": test["chosen"]["validation"],
            "test_episodes": test["episodes"],
            **{key: test[key] for key in ("mean", "std", "median")},
            "ci95_low": low,
            "ci95_high": high,
            "worst": min(test["scores"]),
        }
        rows.append(row)
    return pd.DataFrame(rows)


def published_table() -> pd.DataFrame:
    rows = [(name, *figures, "quoted; CarRacing-v0") for name, figures in PUBLISHED.items()]
    return pd.DataFrame(rows, columns=["method", "mean", "std", "source"])
