"""A table that is saved after each job, so that a stopped experiment carries on."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from rcrc_keras.errors import InputError
from rcrc_keras.progress import progress_bar
from rcrc_keras.report import read_table, save_table

Job = dict[str, Any]


def resumable_table(
    jobs: Sequence[Job], compute: Callable[[Job], pd.DataFrame], out: str | Path, name: str
) -> pd.DataFrame:
    """The rows of each job, led by its own values. A job is computed unless NAME.csv has rows with those."""
    if not jobs:
        raise InputError(f"There is nothing to compute for {name}: one of its lists is empty.")
    path, keys = Path(out, f"{name}.csv"), list(jobs[0])
    try:
        saved = dict(list(read_table(path).groupby(keys))) if path.exists() else {}
    except ValueError, KeyError:
        raise InputError(f"{path} is damaged. Delete it and run the experiment again.") from None
    wanted = {tuple(job.values()): job for job in jobs}

    def save() -> pd.DataFrame:
        return save_table(pd.concat([saved[k] for k in wanted if k in saved], ignore_index=True), out, name)

    for key in progress_bar([key for key in wanted if key not in saved], desc=name):
        rows = compute(wanted[key])
        saved[key] = rows.assign(**wanted[key])[[*keys, *rows.columns]]
        save()
    return save()
