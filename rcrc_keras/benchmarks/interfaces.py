"""The same job through Python, the command and the notebook, each from a cold start."""

import subprocess
import sys
from tempfile import TemporaryDirectory
from time import perf_counter

import pandas as pd

SETTINGS = {"env": "CartPole-v1", "reservoir": 128}
GENERATIONS, EPISODES = 3, 10  # at size 1
_SCRIPT = """
import rcrc_keras as rc
with rc.open_workers() as pool:
    run = rc.train(rc.Config(recipe="evolve", **{settings}), "run", pool)
    rc.evaluate(run.agent, {episodes}, workers=pool)
rc.record(run.agent, "episode.gif")
"""
_NOTEBOOK = """
from rcrc_keras.reproduce import reproduce
reproduce(["train"], "full", overrides={{**{settings}, "test_episodes": {episodes}}})
"""


def run(sizes: tuple[int, ...] = (1, 10)) -> pd.DataFrame:
    """Wall-clock seconds. The job is to train, evaluate and record."""
    rows = [
        ("--help", "command", _seconds(_rcrc("--help"))),
        ("A misspelt setting", "command", _seconds(_rcrc("train --out=run --set=sigam=1"), fails=True)),
    ]
    for size in sizes:
        settings, episodes = SETTINGS | {"generations": GENERATIONS * size}, EPISODES * size
        train = "train evolve --out=run " + " ".join(f"--set={key}={settings[key]}" for key in settings)
        commands = map(_rcrc, [train, f"evaluate run --episodes={episodes}", "record run episode.gif"])
        case = f"{settings['generations']} generations, {episodes} episodes, a GIF"
        rows += [
            (case, "Python", _seconds(["-c", _SCRIPT.format(settings=settings, episodes=episodes)])),
            (case, "three commands", _seconds(*commands)),
            (case, "notebook", _seconds(["-c", _NOTEBOOK.format(settings=settings, episodes=episodes)])),
        ]
    return pd.DataFrame(rows, columns=["case", "interface", "seconds"])


def _rcrc(command: str) -> list[str]:
    return ["-m", "rcrc_keras", *command.split()]


def _seconds(*calls: list[str], fails: bool = False) -> float:
    with TemporaryDirectory() as folder:
        start = perf_counter()
        for arguments in calls:
            ended = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
            if bool(ended.returncode) != fails:
                raise RuntimeError(f"{arguments} ended with status {ended.returncode}: {ended.stderr[-500:]}")
        return perf_counter() - start
