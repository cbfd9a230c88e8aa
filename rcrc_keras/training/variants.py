"""Several runs on the same workers, as sweeps, ablations and notebooks need them."""

import hashlib
import json
import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from pathlib import Path

from rcrc_keras.config import Config
from rcrc_keras.errors import InputError, blaming
from rcrc_keras.progress import progress_bar
from rcrc_keras.settings.groups import BUDGETS
from rcrc_keras.training.loop import learner_for, train
from rcrc_keras.training.runs import Run
from rcrc_keras.workers import Workers

type Plans = Mapping[str, tuple[Config, Run]]


def train_variants(configs: Mapping[str, Config], out: str | Path, workers: Workers) -> dict[str, Run]:
    """Train each into a folder of its name inside `out`, or beside that if it holds another run."""
    plans: dict[str, tuple[Config, Run]] = {}
    for name, config in configs.items():
        plans[name] = config, run_for(config, out, name, [run.folder for _, run in plans.values()])
    check_all(plans)
    return train_all(plans, workers)


def run_for(config: Config, out: str | Path, name: str, taken: Collection[Path] = ()) -> Run:
    folder = Path(out, re.sub(r"\W+", "-", name.lower()) or "run")
    # The second leaves out the budgets, so that raising one continues the run there too.
    runs = [Run(folder), *(Run(f"{folder}-{digest(config, left_out)}") for left_out in (BUDGETS, ()))]
    for run in sorted(runs, key=lambda run: not run.folder.exists()):
        with suppress(InputError):
            run.check_usable(config)
            if run.folder not in taken:
                return run
    return runs[-1]


def check_all(plans: Plans) -> None:
    """Now, so that a slip in the last does not surface hours later."""
    checked = set()
    for name, (config, run) in plans.items():
        with blaming(name):
            if not run.is_complete(config):
                run.check_usable(config)
                if digest(config) not in checked:
                    learner_for(config)
                    checked.add(digest(config))


def train_all(
    plans: Plans, workers: Workers, progress: bool = True, tensorboard: bool = False
) -> dict[str, Run]:
    for name in progress_bar(plans, desc="Runs", unit="run", disable=not progress or len(plans) == 1):
        with blaming(name):
            train(plans[name][0], plans[name][1].folder, workers, None, progress, tensorboard)
    return {name: run for name, (_, run) in plans.items()}


def digest(config: Config, left_out: Collection[str] = ("seed",)) -> str:
    """Defaults are left out too, so that a release with more settings gives the same digest."""
    settings = config.model_dump(mode="json", exclude_defaults=True) | {"generations": config.generations}
    kept = {key: value for key, value in settings.items() if key not in left_out}
    return hashlib.sha256(json.dumps(kept, sort_keys=True).encode()).hexdigest()[:12]
