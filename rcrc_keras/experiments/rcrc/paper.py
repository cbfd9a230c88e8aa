"""The RCRC paper's CarRacing experiment: its Table 1, and what our runs of its protocol reached."""

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
import pandas as pd
from pydantic import BeforeValidator

from rcrc_keras.config import Config
from rcrc_keras.envs.environment import Environment
from rcrc_keras.errors import InputError
from rcrc_keras.experiments.rcrc.driving import Test, is_car_racing
from rcrc_keras.training.runs import Run

PAPER = "RCRC"
SOLVED = 900
MODEL_NAMES = {
    "rcrc": "RCRC model",
    "visual": "RCRC model (visual model)",
    "dense": "RCRC model (dense model)",
    "world": "World model",
    "vae": "World model (V model)",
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
# The settings of the search that the paper leaves open, in the order in which they are named.
_OPEN: tuple[str, ...] = (
    "whiten",
    "first_bias",
    "logit_spreads",
    "mirrored",
    "shared_tracks",
    "mean_step",
    "slowing",
    "cooling",
)
_OPEN += ("running_mean", "step_size_rule", "covariance")
_FIXED_NETWORK = {"seed", "model", "image_size", "filters", "kernels", "strides", "padding", "features"}
_FIXED_NETWORK |= {"reservoir", "extractors", "scaling", "conv_scale", "dense_scale", "input_scale"}
_FIXED_NETWORK |= {"leak_rate", "sparsity", "spectral_radius", "frame_skip", "max_steps"}


def _in_order(models: Any) -> list[str]:
    """One name or a list, in any case and order, as the paper lists them."""
    wanted = [str(name).lower() for name in (models if isinstance(models, list | tuple) else [models])]
    if not set(wanted) <= set(MODEL_NAMES):
        raise ValueError(f"name one or more of {', '.join(MODEL_NAMES)}")
    return [name for name in MODEL_NAMES if name in wanted]


Models = Annotated[list[str], BeforeValidator(_in_order)]


def judged_runs(runs: Mapping[str, Run], models: list[str]) -> dict[str, str]:
    """For each model, the name of the run that its claims rest on, so that all have the same search.

    Those are the runs of `models`. If there are none, each model's first other run stands in.
    """
    if not runs.keys() - {"taught"}:
        raise InputError(
            f"There is nothing to train. Name one or more of {', '.join(MODEL_NAMES)} in models."
        )
    return {model: model for model in models} or first_of_each_model(runs)


def first_of_each_model(runs: Mapping[str, Run]) -> dict[str, str]:
    names = {run.config.model: name for name, run in reversed(list(runs.items())) if name != "taught"}
    return {model: names[model] for model in MODEL_NAMES if model in names}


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


def search_words(config: Config) -> str:
    """σ, and each other open choice in which the search differs from plain CMA-ES."""
    values, plain = config.model_dump(mode="json"), Config().model_dump(mode="json")
    changed = [
        key if values[key] is True else f"{key} {values[key]}" for key in _OPEN if values[key] != plain[key]
    ]
    return ", ".join([f"σ {config.sigma:g}", *(changed or ["all else plain"])])


def search_letters(runs: Mapping[str, Run]) -> tuple[dict[str, str], str]:
    """A letter for each run's search settings, and a key to them."""
    words = {name: search_words(run.config) for name, run in runs.items()}
    letters = {each: chr(ord("A") + n) for n, each in enumerate(dict.fromkeys(words.values()))}
    key = "\n".join(f"Search {letter}: {each}" for each, letter in letters.items())
    return {name: letters[each] for name, each in words.items()}, key


def summary(runs: Mapping[str, Run], tests: Mapping[str, Test]) -> pd.DataFrame:
    """A row for each run, in words. Minutes on a GPU and on a processor cannot be compared."""
    rows = []
    for name, run in runs.items():
        config, test, last = run.config, tests[name], run.history.iloc[-1]
        machine, is_taught = run.manifest["computed_with"][-1]["hardware"], run.manifest["uses_teacher"]
        quoted = None if is_taught else QUOTED.get(MODEL_NAMES.get(config.model, ""))
        rows.append(
            {
                "Run": name,
                "Score": f"{test['mean']:.1f} ± {test['std'] or 0:.1f}",
                "95% interval": "{:.1f} to {:.1f}".format(*test["ci95"]) if test["ci95"] else "",
                "Quoted": "{} ± {}".format(*quoted) if quoted else "",
                "Episodes": test["episodes"],
                "Seed": config.seed,
                "Generations": int(last.generation),
                "Frames": f"{last.frames:,.0f}",
                "Trained in": f"{last.seconds / 60:.0f} min on {machine.get('gpu') or machine['cpu']}",
                "Search": "none: fitted with a teacher" if is_taught else search_words(config),
            }
        )
    return pd.DataFrame(rows)


def where_trained(*runs: Run) -> str:
    """The words that mark a score from a history, so that it is not taken for a test score."""
    is_simulated = all(is_car_racing(run.config) and Environment.of(run.config).is_simulated for run in runs)
    return "in the simulator" if is_simulated else "in training"


def last_tenth(history: pd.DataFrame) -> pd.DataFrame:
    return history.tail(max(len(history) // 10, 1))


def volatility(history: pd.DataFrame) -> float:
    """The best candidate's scatter about its trend, over the last quarter of the generations."""
    return float(history.best.tail(len(history) // 4 + 2).diff().std() / np.sqrt(2))


def choices_table(runs: Mapping[tuple[str, int], Run]) -> pd.DataFrame:
    """For runs keyed by variant and seed. `validation` is the mean of those in the later half of a run."""
    rows = []
    for (variant, seed), run in runs.items():
        history = run.history
        late = history.tail(len(history) // 2).validation.dropna()
        row = {
            "variant": variant,
            "seed": seed,
            "validation": late.mean() if len(late) else run.manifest["chosen"]["validation"],
            "candidates": last_tenth(history)["mean"].mean(),
            "frames": history.frames.iloc[-1],
            "search": search_words(run.config),
        }
        rows.append(row)
    return pd.DataFrame(rows)


def search_table(runs: Mapping[str, Run]) -> pd.DataFrame:
    """Where each search ended. `best`, `mean` and `worst` are candidates' scores in its last tenth."""
    rows = {}
    for name, run in runs.items():
        history = run.history
        rows[name] = {
            "search": search_words(run.config),
            "generations": len(history),
            "frames": history.frames.iloc[-1],
            "highest_best": history.best.max(),
            **last_tenth(history)[["best", "mean", "worst"]].mean(),
            "volatility": volatility(history),
            "last_sigma": history.sigma.iloc[-1],
            "simulator_validation": run.manifest["chosen"]["validation"],
        }
    return pd.DataFrame.from_dict(rows, orient="index").rename_axis("run")
