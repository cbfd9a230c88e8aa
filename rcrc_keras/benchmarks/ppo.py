"""CPU time to the same validation score: Stable-Baselines3's PPO with the Zoo's settings, beside ours."""

from collections.abc import Sequence
from tempfile import TemporaryDirectory

import pandas as pd

from rcrc_keras.errors import InputError
from rcrc_keras.experiments.suite.race import catch_up, installed_peers, our_runs, race
from rcrc_keras.experiments.suite.tables import speed_table
from rcrc_keras.experiments.suite.tasks import PICTURES, suite_tasks


def run(
    tasks: Sequence[str] = ("control", "memory"), seed: int = 0, patience: float = 20, minutes: float = 30
) -> pd.DataFrame:
    """A peer is stopped after `patience` times our time. On pictures it goes first, for `minutes`."""
    if not (peers := installed_peers()):
        raise InputError("This benchmark needs the extra 'ppo': run pip install \".[ppo]\".")
    chosen = suite_tasks([tasks] if isinstance(tasks, str) else list(tasks))
    pictures = [task for task in chosen if task.group == PICTURES]
    entries = {peer: ["control", "memory"] if peer != "sbx" else ["control"] for peer in peers}
    with TemporaryDirectory() as out:
        table = pd.DataFrame(catch_up(task, seed, 60 * minutes, out) for task in pictures)
        if others := [task for task in chosen if task not in pictures]:
            runs = our_runs(others, [seed], 1, out, {})
            timed = race(runs, out, entries, 1, {}, {"default": patience}, {})
            table = pd.concat([speed_table(runs, timed), table], ignore_index=True)
    return table
