"""The RCRC paper's claims about CarRacing, each judged by a stated rule."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd

from rcrc_keras.experiments.driving import Test
from rcrc_keras.experiments.rcrc_paper import MODEL_NAMES, PAPER, QUOTED, SOLVED, last_tenth, volatility
from rcrc_keras.intervals import interval95
from rcrc_keras.report import Claim, verdict
from rcrc_keras.runs import Run

GENERATIONS, POPULATION, EPISODES, TEST_EPISODES = 400, 16, 8, 100
HALFWAY = slice(190, 210)  # the generations around the 200th
_V_MODEL = "World model (V model)"

_Finding = tuple[str, bool | np.ndarray]  # our figure, and whether the claim holds


class _Rule(NamedTuple):
    claim: str
    theirs: str
    needs: tuple[str, ...]  # the runs, whose tests or histories go to `judge` in this order
    judge: Callable[..., _Finding]


def driving_claims(runs: Mapping[str, Run], tests: Mapping[str, Test]) -> list[Claim]:
    """`runs` and `tests` are keyed by model, and "taught". Runs below the paper's scale test nothing."""

    def judged(rule: _Rule, evidence: Mapping[str, object]) -> Claim:
        if missing := [name for name in rule.needs if name not in runs]:
            return Claim(PAPER, rule.claim, rule.theirs, f"not run: {', '.join(missing)}", "not tested")
        ours, holds = rule.judge(*(evidence[name] for name in rule.needs))
        at_scale = all(follows_protocol(runs[name], tests[name]) for name in MODEL_NAMES.keys() & rule.needs)
        return Claim(PAPER, rule.claim, rule.theirs, ours, verdict(bool(holds)) if at_scale else "not tested")

    histories = {name: run.history for name, run in runs.items()}
    untested = [
        ("Figure 4: the world model learns faster than RCRC", "stable after 250 generations, not 400"),
        ("More workers would make training more efficient and stable", "a conjecture"),
    ]
    return [
        *(judged(rule, tests) for rule in _table_1()),
        *(judged(rule, histories) for rule in _figure_4()),
        *(Claim(PAPER, claim, theirs, "", "not tested") for claim, theirs in untested),
    ]


def follows_protocol(run: Run, test: Test) -> bool:
    config = run.config
    is_long = config.generations >= GENERATIONS and test["episodes"] >= TEST_EPISODES
    is_theirs = config.is_car_racing and config.search == "cma"
    return is_long and is_theirs and (config.population, config.episodes) == (POPULATION, EPISODES)


def _table_1() -> list[_Rule]:
    quoted = {name: "{} ± {}".format(*figures) for name, figures in QUOTED.items()}
    gain_rule = "(rule: a gain beyond its 95% margin over the test tracks; one run each)"
    return [
        _Rule(
            f"Table 1: the full model solves CarRacing (rule: a mean of {SOLVED})",
            quoted[MODEL_NAMES["rcrc"]],
            ("rcrc",),
            lambda test: (_score(test), test["mean"] >= SOLVED),
        ),
        _Rule(
            f"The fixed features are enough (rule: the evolved or the taught readout scores {SOLVED})",
            "concluded from Table 1",
            ("rcrc", "taught"),
            _either_solves,
        ),
        _Rule(
            "Table 1: the visual model's score (rule: our 95% interval reaches it)",
            quoted[MODEL_NAMES["visual"]],
            ("visual",),
            lambda test: (_score(test), interval95(test["scores"])[1] >= QUOTED[MODEL_NAMES["visual"]][0]),
        ),
        _Rule(
            "Table 1: the visual model beats the V model (rule: our 95% interval is above its quoted mean)",
            f"against {quoted[_V_MODEL]}",
            ("visual",),
            lambda test: (_score(test), interval95(test["scores"])[0] > QUOTED[_V_MODEL][0]),
        ),
        _Rule(f"The reservoir improves driving {gain_rule}", "+37", ("rcrc", "visual"), _gain),
        _Rule(
            f"Convolutions improve on one dense layer {gain_rule}",
            "no test score given",
            ("visual", "dense"),
            _gain,
        ),
    ]


def _score(test: Test) -> str:
    return f"{test['mean']:.0f} ± {test['std'] or 0:.0f} (episodes: {test['episodes']})"


def _either_solves(evolved: Test, taught: Test) -> _Finding:
    ours = f"with a teacher {_score(taught)}; by CMA-ES {_score(evolved)}"
    return ours, max(taught["mean"], evolved["mean"]) >= SOLVED


def _gain(better: Test, worse: Test) -> _Finding:
    gains = np.subtract(better["scores"], worse["scores"])
    margin = interval95(gains)[1] - gains.mean() if len(gains) > 1 else np.inf
    return f"{gains.mean():+.0f}, margin {margin:.0f}", gains.mean() > margin


def _figure_4() -> list[_Rule]:
    peaks = [
        _Rule(
            f"Figure 4: the {model} model's best candidate passes {level} (rule: in any generation)",
            f"above {level}",
            (model,),
            partial(_peaks_above, level),
        )
        for model, level in (("dense", 880), ("visual", 890))
    ]
    return [
        _Rule(
            "Figure 4: the full model's best candidate at generation 200 (rule: 880, over 20 generations)",
            f"around {SOLVED}",
            ("rcrc",),
            lambda history: _reaches(880, history.best[HALFWAY].mean()),
        ),
        _Rule(
            f"Figure 4: it is stable and high by generation 400 (rule: {SOLVED}, over the last tenth)",
            "stable and high",
            ("rcrc",),
            lambda history: _reaches(SOLVED, last_tenth(history).best.mean()),
        ),
        *peaks,
        _Rule(
            "Figure 4: volatility falls from dense to visual to the full model (rule: in that order)",
            "no figures given",
            ("dense", "visual", "rcrc"),
            _ever_calmer,
        ),
    ]


def _reaches(level: float, score: float) -> _Finding:
    return "not reached" if np.isnan(score) else f"{score:.0f}", score >= level


def _peaks_above(level: float, history: pd.DataFrame) -> _Finding:
    return f"{history.best.max():.0f}", history.best.max() > level


def _ever_calmer(*histories: pd.DataFrame) -> _Finding:
    scatter = [volatility(history) for history in histories]
    return ", ".join(f"{value:.1f}" for value in scatter), bool(np.all(np.diff(scatter) < 0))
