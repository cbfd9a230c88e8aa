"""Why CMA-ES stops short of the RCRC paper's score: each possible cause, beside a measurement of it."""

import numpy as np
import pandas as pd
from scipy import stats

from rcrc_keras.config import Config
from rcrc_keras.envs.car_racing.interface import CAR_INTERFACE
from rcrc_keras.experiments.rcrc.claims import follows_protocol
from rcrc_keras.experiments.rcrc.driving import Test
from rcrc_keras.experiments.rcrc.paper import SOLVED
from rcrc_keras.models.extractors.extractor import extractor_for
from rcrc_keras.seeds import stream
from rcrc_keras.training.cma.learner import cma_for
from rcrc_keras.training.runs import Run

CAVEAT = (
    "Each possible cause stands beside a sign that it would leave in this one run. The signs that concern "
    "the search are read from the later half of its history. They suggest a cause, and do not prove it. "
    "The paper used CarRacing-v0 and we use v3, whose camera differs."
)
SAME_SIGMA = 0.05  # as a share
COSTLY_STEP = 100  # points
MIN_VALIDATIONS = 3  # for a trend with an error

_Cause = tuple[str, str, str, bool]  # its name, its sign, our measurement, and whether that shows the sign


def falls_short(run: Run, test: Test) -> bool:
    return run.config.model == "rcrc" and follows_protocol(run, test) and test["mean"] < SOLVED


def shortfall_table(run: Run, test: Test, taught: Test | None) -> pd.DataFrame:
    """`taught` tests a readout of the same features. A cause that nothing here measures has no row."""
    config, late = run.config, run.history.tail(len(run.history) // 2)
    causes = [_simulator(test, config), *([_features(taught)] if taught else []), _luck(late, test, config)]
    if late.validation.count() >= MIN_VALIDATIONS:
        causes += [_too_short(late.dropna(subset="validation")), _long_steps(late)]
    if config.step_size_rule == "csa":  # under the other rule, σ wanders too far for one comparison
        causes.append(_slow_adaptation(late.sigma.iloc[-1], config))
    rows = [(*words, "yes" if is_seen else "no") for *words, is_seen in causes]
    return pd.DataFrame(rows, columns=["Possible cause", "Its sign", "Measured", "Sign seen"])


def _simulator(test: Test, config: Config) -> _Cause:
    validation = test["chosen"]["validation"]
    margin = 1.96 * test["std"] * np.sqrt(1 / test["episodes"] + 1 / config.validation_episodes)
    return (
        "Our simulator misleads the search",
        "The agent scores less on Gymnasium, by more than the 95% margin",
        f"{validation:.0f} in the simulator (its best validation) and {test['mean']:.0f} on Gymnasium; "
        f"margin {margin:.0f}",
        validation - test["mean"] > margin,
    )


def _features(taught: Test) -> _Cause:
    return (
        "The fixed features are too poor",
        f"Even a readout fitted with a teacher stays below {SOLVED}",
        f"{taught['mean']:.0f} on Gymnasium, with a teacher",
        taught["mean"] < SOLVED,
    )


def _luck(late: pd.DataFrame, test: Test, config: Config) -> _Cause:
    luckiest = stream(0, "luck").standard_normal((10_000, config.population)).max(axis=1).mean()
    luck, lead = luckiest * test["std"] / np.sqrt(config.episodes), (late.best - late["mean"]).mean()
    return (
        "Luck ranks the candidates",
        "Among equal drivers, as erratic as the tested agent, the best would lead by over half as much",
        f"The best candidate leads the average one by {lead:.0f}; luck alone would give {luck:.0f}",
        luck > lead / 2,
    )


def _too_short(validated: pd.DataFrame) -> _Cause:
    trend = stats.linregress(validated.generation / 100, validated.validation)
    margin = stats.t.ppf(0.975, len(validated) - 2) * trend.stderr
    return (
        "The search needs more generations",
        "Validation still climbs, by more than the trend's 95% margin",
        f"{trend.slope:+.0f} in 100 generations; margin {margin:.0f}",
        trend.slope > margin,
    )


def _long_steps(late: pd.DataFrame) -> _Cause:
    centre, candidates = late.validation.mean(), late["mean"].mean()
    return (
        "σ is too large for fine tuning",
        f"Candidates score over {COSTLY_STEP} less than the readout that they are drawn around",
        f"That readout averages {centre:.0f}, and its candidates {candidates:.0f}",
        centre - candidates > COSTLY_STEP,
    )


def _slow_adaptation(last: float, config: Config) -> _Cause:
    blind = sigma_on_random_scores(config)
    return (
        "CMA-ES does not correct the first σ",
        f"σ ends within {SAME_SIGMA:.0%} of where random scores would take it",
        f"From {config.sigma:g} to {last:.3g}; on random scores to {blind:.3g}",
        abs(last / blind - 1) < SAME_SIGMA,
    )


def sigma_on_random_scores(config: Config) -> float:
    """The last generation's step size. A diagonal covariance leaves its course alike, in far less time."""
    shape = (extractor_for(config, CAR_INTERFACE).size, CAR_INTERFACE.actions.logits)
    search = cma_for(config.replace(covariance="diagonal"), shape)
    random = stream(config.seed, "random scores")
    for _ in range(config.generations - 1):
        search.tell(random.random(len(search.ask())))
    return search.sigma
