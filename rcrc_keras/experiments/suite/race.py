"""Our runs and the peers', each as a command from a cold start on one core. The run's folder keeps all."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping, Sequence
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from rcrc_keras.config import Config
from rcrc_keras.errors import InputError
from rcrc_keras.experiments.rcrc.driving import tested
from rcrc_keras.experiments.suite import tasks
from rcrc_keras.experiments.suite.tasks import SuiteTask
from rcrc_keras.files import checked_file, replacing
from rcrc_keras.settings.threads import WORKER_VARIABLES
from rcrc_keras.training.runs import Run
from rcrc_keras.training.variants import run_for

COMMAND = "command.json"
PEERS = {"stable_baselines3": "stable-baselines3", "sbx": "sbx-rl"}  # by module, with its package


def our_run(task: SuiteTask, preset: str, seed: int, common: Mapping[str, Any], out: str | Path) -> Run:
    # A budget would otherwise lift the default's own reason to stop.
    settings = {"env": task.env, "seed": seed, "plateau": Config.from_yaml(preset, env=task.env).plateau}
    settings |= task.budget | dict(common)
    config = Config.from_yaml(preset, **settings)
    run = run_for(config, out, f"{task.name} {'default' if preset == 'evolve' else 'tuned'} {seed}")
    if not run.is_complete(config):
        changes = [f"--set={key}={json.dumps(value)}" for key, value in settings.items()]
        done = run.history.seconds.iloc[-1] if (run.folder / "history.csv").exists() else 0
        options = f"--out={run.folder}", "--workers=1", f"--import={tasks.__name__}"
        began, spent = perf_counter(), _childrens_seconds()
        _call("rcrc_keras", "train", preset, *options, *changes)
        wall, spent = perf_counter() - began, _childrens_seconds() - spent
        share = spent / wall or 1  # Windows does not tell
        start_up = share * (wall - (run.history.seconds.iloc[-1] - done))
        _store(run.folder / COMMAND, {"start_up": start_up, "cpu_share": share})
    return run


def our_row(task: SuiteTask, run: Run, test_episodes: int) -> dict[str, Any]:
    """In CPU seconds. `target` is the task's threshold, or our best validation score where that is lower."""
    command = {"start_up": np.nan, "cpu_share": 1} | _load(run.folder / COMMAND)
    history, test = run.history.dropna(subset="validation"), tested(run, test_episodes, 1, with_random=True)
    target = np.fmin(task.threshold, history.validation.max()) if len(history) else np.nan
    first = next((row for row in history.itertuples() if row.validation >= target), run.history.iloc[-1])
    return {
        "test": test["mean"],
        "random": test["random"],
        "frames": run.history.frames.iloc[-1],
        "seconds": command["cpu_share"] * run.history.seconds.iloc[-1],
        "target": target,
        "seconds_to_target": command["cpu_share"] * first.seconds,
        **command,
        "folder": run.folder.name,
    }


def peer_record(
    library: str, task: SuiteTask, run: Run, ours: Mapping[str, Any], patience: float, tests: int
) -> dict[str, Any]:
    """It plays to our target for up to `patience` times our time, or else for as long as we did."""
    path, config = run.folder / f"{library}.json", run.config
    request = {
        "library": library,
        "name": task.name,
        "seed": config.seed,
        "episodes": config.validation_episodes,
    }
    if task.quoted is None:
        request |= {"target": np.inf, "limit": ours["seconds"], "tests": tests}
    else:
        request |= {"target": ours["target"], "limit": patience * ours["seconds_to_target"], "tests": 0}
    if (record := _load(path)).get("request") != request:
        reply = json.loads(_call(f"{__package__}.peer", json.dumps(request)).splitlines()[-1])
        _store(path, record := reply | {"request": request, "version": version(PEERS[library])})
    return record


def peer_columns(record: Mapping[str, Any], ours: Mapping[str, Any]) -> dict[str, Any]:
    """Where the peer has not arrived, its time and the ratio are lower bounds."""
    last = record["curve"][-1]
    return {
        "seconds": last["seconds"],
        "arrived": last["validation"] >= ours["target"],
        "best": max(point["validation"] for point in record["curve"]),
        "test": record["test"],
        "start_up": record["start_up"],
        "ratio": last["seconds"] / ours["seconds_to_target"],
    }


def race(
    chosen: Sequence[SuiteTask],
    seeds: Sequence[int],
    test_episodes: int,
    out: str | Path,
    peers: Mapping[str, Sequence[str]],
    patience: Mapping[str, float],
    common: Mapping[str, Any],
) -> pd.DataFrame:
    """A row for each task, preset and seed. A task with no quoted score runs the first seed alone.

    `peers` lists the tasks or groups of each library. They meet our last preset's seed of median time.
    `patience` has a factor for each task that should not take the one named `default`.
    """
    rows = []
    for task in chosen:
        for preset in task.presets:
            runs = [our_run(task, preset, seed, common, out) for seed in seeds[: None if task.quoted else 1]]
            labels = {"group": task.group, "task": task.name, "preset": preset, "quoted": task.quoted}
            own: list[Any] = [
                labels | {"seed": run.config.seed} | our_row(task, run, test_episodes) for run in runs
            ]
            rows += own
        middle = np.argsort([row["seconds_to_target"] for row in own])[len(own) // 2]
        for library, names in peers.items():
            if task.peer and {task.name, task.group} & set(names):
                factor = patience.get(task.name, patience["default"])
                record = peer_record(library, task, runs[middle], own[middle], factor, test_episodes)
                own[middle] |= {f"{library}_{key}": x for key, x in peer_columns(record, own[middle]).items()}
    return pd.DataFrame(rows)


def installed_peers() -> list[str]:
    return [library for library in PEERS if find_spec(library)]


def _childrens_seconds() -> float:
    return os.times().children_user + os.times().children_system


def _call(module: str, *arguments: str) -> str:
    one_core = WORKER_VARIABLES | {
        "XLA_FLAGS": "--xla_cpu_multi_thread_eigen=false",
        "CUDA_VISIBLE_DEVICES": "-1",
    }
    ended = subprocess.run(
        [sys.executable, "-P", "-m", module, *arguments],
        env=os.environ | one_core,
        capture_output=True,
        text=True,
    )
    if ended.returncode:
        hint = ' Run pip install ".[ppo]".' * ("ModuleNotFoundError" in ended.stderr)
        raise InputError(f"{module} failed: {ended.stderr.strip().rpartition('\n')[2]}{hint}")
    return ended.stdout


def _load(path: Path) -> dict[str, Any]:
    return json.loads(checked_file(path).read_bytes()) if path.exists() else {}


def _store(path: Path, record: Mapping[str, Any]) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(record) + "\n")
