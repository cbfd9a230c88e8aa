"""Our runs and the peers', each as a command from a cold start on one core. What is stored is not rerun."""

import json
import os
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from importlib.metadata import version
from importlib.util import find_spec
from operator import itemgetter
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
import pandas as pd

from rcrc_keras.config import Config
from rcrc_keras.errors import InputError
from rcrc_keras.experiments.rcrc.driving import tested
from rcrc_keras.experiments.suite import tasks
from rcrc_keras.experiments.suite.tasks import PICTURES, SuiteTask, suite_tasks
from rcrc_keras.files import checked_file, replacing
from rcrc_keras.settings.threads import WORKER_VARIABLES
from rcrc_keras.training.runs import Run
from rcrc_keras.training.variants import run_for

COMMAND, TIMED, OURS = "command.json", "timed", "ours"
SB3 = "stable_baselines3"
PEERS = {SB3: "stable-baselines3", "sbx": "sbx-rl"}  # by module, with its package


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
        total, earlier = run.history.seconds.iloc[-1], _load(run.folder / COMMAND).get("cpu_share", share)
        start_up = share * (wall - (total - done))
        share += (earlier - share) * done / (total or 1)  # of the whole run, where this resumed it
        _store(run.folder / COMMAND, {"start_up": start_up, "cpu_share": share})
    return run


def our_row(task: SuiteTask, run: Run, test_episodes: int) -> dict[str, Any]:
    """In CPU seconds. `command` is from a cold start to the task's threshold, or else to the run's end."""
    command = {"start_up": np.nan, "cpu_share": 1} | _load(run.folder / COMMAND)
    history, test = run.history, tested(run, test_episodes, 1, with_random=True)
    seconds = command["cpu_share"] * history.seconds
    arrival = next(iter(seconds[history.validation >= task.threshold]), seconds.iloc[-1])
    return {
        "test": test["mean"],
        "random": test["random"],
        "frames": history.frames.iloc[-1],
        "seconds": seconds.iloc[-1],
        "command": command["start_up"] + arrival,
        "folder": run.folder.name,
    }


def our_runs(
    chosen: Sequence[SuiteTask], seeds: Sequence[int], tests: int, out: str | Path, common: Mapping[str, Any]
) -> pd.DataFrame:
    """A row for each task, preset and seed. A task with no quoted score runs the first seed alone."""
    if names := [task.name for task in chosen if task.group == PICTURES]:
        raise InputError(f"Only `rcrc bench ppo` runs the tasks on pictures, such as {names[0]}.")
    return pd.DataFrame(
        {"group": task.group, "task": task.name, "preset": preset, "quoted": task.quoted, "seed": seed}
        | our_row(task, our_run(task, preset, seed, common, out), tests)
        for task in chosen
        for preset in task.presets
        for seed in seeds[: None if task.quoted else 1]
    )


def race(
    runs: pd.DataFrame,
    out: str | Path,
    peers: Mapping[str, Sequence[str]],
    tests: int,
    common: Mapping[str, Any],
    patience: Mapping[str, float],
    longest: Mapping[str, float],
) -> pd.DataFrame:
    """A row for each side and seed on the stopwatch, with its `curve`. We run a task's last preset.

    `peers` lists the tasks or groups of each library. A peer is stopped after its `patience` times our median
    time. A task in `longest` runs its first seed alone, and its peer for at most that many seconds.
    With no quoted score, the peer trains for as long as our run did and then plays `tests` episodes.
    """
    rows = []
    for task in suite_tasks(list(runs.task.unique())):
        own = runs[(runs.task == task.name) & (runs.preset == task.presets[-1])]
        own = own[: 1 if task.name in longest else None]
        libraries = [name for name, met in peers.items() if task.peer and {task.name, task.group} & set(met)]
        if not libraries:
            continue
        request = {"target": np.inf, "limit": own.seconds.median(), "tests": tests}
        if task.quoted:
            ours = [
                _timed(task, row.seed, {"target": task.threshold, "frames": row.frames}, common, out)
                for row in own.itertuples()
            ]
            limit = patience.get(task.name, patience["default"]) * np.median(
                [row["curve"][-1]["seconds"] for row in ours]
            )
            request = {
                "target": task.threshold,
                "limit": min(limit, longest.get(task.name, limit)),
                "tests": 0,
            }
            rows += ours
        episodes = Config.from_yaml(task.presets[-1], env=task.env, **common).validation_episodes
        request |= {"name": task.name, "episodes": episodes}
        rows += [
            _peer(request | {"library": name, "seed": seed}, out) for name in libraries for seed in own.seed
        ]
    return pd.DataFrame(rows, columns=["task", "side", "seed", "start_up", "curve", "test"])


def catch_up(task: SuiteTask, seed: int, seconds: float, out: str | Path) -> dict[str, Any]:
    """PPO trains for that long, and then we train until we match its best validation score.

    There is no ratio if it never improved on its first.
    """
    episodes = Config.from_yaml("evolve", env=task.env, **task.ours).validation_episodes
    request = {"library": SB3, "name": task.name, "seed": seed, "episodes": episodes, "tests": 0}
    curve = _peer(request | {"limit": seconds, "target": np.inf}, out)["curve"]
    best = max(curve, key=itemgetter("validation"))
    ends = {"limit": seconds, "target": best["validation"], "on_pictures": True}
    ours = _timed(task, seed, ends, task.ours, out)["curve"][-1]
    return (
        {"group": task.group, "task": task.name, "peer": SB3, "target": best["validation"]}
        | {"our_seconds": ours["seconds"], "our_arrived": ours["validation"] >= best["validation"]}
        | {"peer_first": curve[0]["validation"], "peer_seconds": best["seconds"]}
        | {"ratio": np.nan if best is curve[0] else best["seconds"] / ours["seconds"]}
    )


def _timed(task: SuiteTask, seed: int, ends: dict, common: Mapping[str, Any], out: str | Path) -> dict:
    request = {"preset": task.presets[-1], "settings": {"env": task.env, "seed": seed, **common}} | ends
    return _record("timed", request, task.name, OURS, seed, out, lambda record: record["request"] == request)


def _peer(request: dict[str, Any], out: str | Path) -> dict[str, Any]:
    def answers(record: Mapping[str, Any]) -> bool:
        """On the way to a target, an earlier run will do if it arrived or had at least as long."""
        asked, last = record["request"], record["curve"][-1]
        is_enough = not asked["tests"] and (
            last["validation"] >= asked["target"] or asked["limit"] >= request["limit"]
        )
        return asked == request or (is_enough and asked | {"limit": request["limit"]} == request)

    return _record("peer", request, request["name"], request["library"], request["seed"], out, answers)


def _record(
    program: str,
    request: dict,
    task: str,
    side: str,
    seed: int,
    out: str | Path,
    answers: Callable[[dict], bool],
) -> dict[str, Any]:
    path = Path(out, TIMED, f"{task}-{side}-{seed}.json")
    if not ((record := _load(path)) and answers(record)):
        reply = json.loads(_call(f"{__package__}.{program}", json.dumps(request)).splitlines()[-1])
        _store(
            path, record := reply | {"request": request, "version": version(PEERS.get(side, "rcrc-keras"))}
        )
    return record | {"task": task, "side": side, "seed": seed}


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
    path.parent.mkdir(exist_ok=True)
    with replacing(path) as partial:
        partial.write_text(json.dumps(record) + "\n")
