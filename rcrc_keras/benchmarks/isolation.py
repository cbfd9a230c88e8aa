"""Each benchmark runs in a new process, so that its thread limits hold and no other disturbs it."""

import json
import os
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from rcrc_keras.errors import InputError
from rcrc_keras.settings.threads import WORKER_VARIABLES

PER_CORE = ("simulator", "cnn", "training", "act")  # the others may use every core


def run_benchmark(name: str, options: dict[str, Any]) -> pd.DataFrame:
    with TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        ended = subprocess.run(
            [sys.executable, "-P", "-m", __name__, name, table, json.dumps(options)],
            env=os.environ | (WORKER_VARIABLES if name in PER_CORE else {}),
            capture_output=True,
            text=True,
        )
        if ended.returncode:
            raise InputError(f"The benchmark {name!r} failed:\n{ended.stderr[-2000:]}")
        return pd.read_csv(table)


if __name__ == "__main__":
    name, path, options = sys.argv[1:]
    import_module(f"rcrc_keras.benchmarks.{name}").run(**json.loads(options)).to_csv(path, index=False)
