"""CPU time to the same validation score: Stable-Baselines3's PPO with the Zoo's settings, beside ours."""

from collections.abc import Sequence
from tempfile import TemporaryDirectory

import pandas as pd

from rcrc_keras.errors import InputError
from rcrc_keras.experiments.suite.race import installed_peers, our_runs, race
from rcrc_keras.experiments.suite.tables import speed_table
from rcrc_keras.experiments.suite.tasks import suite_tasks


def run(tasks: Sequence[str] = ("control", "memory"), seed: int = 0, patience: float = 20) -> pd.DataFrame:
    """A peer is stopped once it has used `patience` times our time."""
    if not (peers := installed_peers()):
        raise InputError("This benchmark needs the extra 'ppo': run pip install \".[ppo]\".")
    chosen = suite_tasks([tasks] if isinstance(tasks, str) else list(tasks))
    entries = {peer: ["control", "memory"] if peer != "sbx" else ["control"] for peer in peers}
    with TemporaryDirectory() as out:
        runs = our_runs(chosen, [seed], 1, out, {})
        return speed_table(runs, race(runs, out, entries, 1, {}, {"default": patience}, {}))
