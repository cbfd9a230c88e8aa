"""The RCRC paper's CarRacing experiment: its Table 1, and what our runs of its protocol reached."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from rcrc_keras.config import Config
from rcrc_keras.envs.environment import Environment
from rcrc_keras.experiments.rcrc.driving import Test, is_car_racing
from rcrc_keras.training.runs import Run

PAPER = "RCRC"
SOLVED = 900
MODEL_NAMES = {
    "rcrc": "RCRC model",
    "visual": "RCRC model (visual model)",
    "dense": "RCRC model (dense model)",
}
# Table 1: the mean and standard deviation of 100 episodes of CarRacing-v0.
QUOTED = {
    "DQN": (343, 18),
    "DQN + Dropout": (892, 41),
    "A3C (continuous)": (591, 45),
    "World model with a random MDN-RNN": (870, 120),
    "World model (V model)": (632, 251),
    "World model": (906, 21),
    "GA": (903, 73),
    MODEL_NAMES["visual"]: (864, 79),
    MODEL_NAMES["rcrc"]: (901, 20),
}
_FIXED_NETWORK = {"seed", "model", "image_size", "filters", "kernels", "strides", "padding", "features"}
_FIXED_NETWORK |= {"reservoir", "extractors", "scaling", "conv_scale", "dense_scale", "input_scale"}
_FIXED_NETWORK |= {"leak_rate", "sparsity", "spectral_radius", "frame_skip", "max_steps"}


def _in_order(models: Any) -> list[str]:
    """One name or several, in any case and order, as the paper lists them."""
    wanted = [str(name).lower() for name in (models if isinstance(models, list | tuple) else [models])]
    if not wanted or not set(wanted) <= set(MODEL_NAMES):
        raise ValueError(f"name one or more of {', '.join(MODEL_NAMES)}")
    return [name for name in MODEL_NAMES if name in wanted]


Models = Annotated[list[str], BeforeValidator(_in_order)]


def taught_twin(config: Config) -> Config:
    """`imitate` on the very same features, which shows how well some readout of them can drive."""
    return Config(recipe="imitate", **config.model_dump(include=_FIXED_NETWORK))


def table_1(tests: Mapping[str, Test]) -> pd.DataFrame:
    """`tests` has an entry for each model that was trained."""
    quoted = pd.DataFrame(QUOTED, index=["quoted_mean_v0", "quoted_std_v0"]).T
    ours = {
        MODEL_NAMES.get(model, model): (test["mean"], test["std"], test["episodes"])
        for model, test in tests.items()
    }
    measured = pd.DataFrame(ours, index=["our_mean_v3", "our_std_v3", "our_episodes"]).T
    return pd.concat([quoted, measured], axis=1).rename_axis("method")


def where_trained(*runs: Run) -> str:
    """The words that mark a score from a history, so that it is not taken for a test score."""
    is_simulated = all(is_car_racing(run.config) and Environment.of(run.config).is_simulated for run in runs)
    return "in the simulator" if is_simulated else "in training"


def last_tenth(history: pd.DataFrame) -> pd.DataFrame:
    return history.tail(max(len(history) // 10, 1))


def volatility(history: pd.DataFrame) -> float:
    """The best candidate's scatter about its trend, over the last quarter of the generations."""
    return float(history.best.tail(len(history) // 4 + 2).diff().std() / np.sqrt(2))


def search_table(runs: Mapping[str, Run]) -> pd.DataFrame:
    """Where each search ended. `best`, `mean` and `worst` are candidates' scores in its last tenth."""
    rows = {}
    for name, run in runs.items():
        history = run.history
        rows[name] = {
            "generations": len(history),
            "frames": history.frames.iloc[-1],
            "highest_best": history.best.max(),
            **last_tenth(history)[["best", "mean", "worst"]].mean(),
            "volatility": volatility(history),
            "last_sigma": history.sigma.iloc[-1],
            "simulator_validation": run.manifest["chosen"]["validation"],
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("run")
