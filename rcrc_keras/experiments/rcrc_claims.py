"""The RCRC paper's claims about CarRacing, each judged by a stated rule."""

from collections.abc import Mapping

import numpy as np

from rcrc_keras.experiments.driving import Test
from rcrc_keras.experiments.rcrc_paper import MODEL_NAMES, PAPER, QUOTED, last_tenth, volatility
from rcrc_keras.intervals import interval95
from rcrc_keras.report import Claim, verdict
from rcrc_keras.runs import Run

SOLVED = 900
GENERATIONS, POPULATION, EPISODES, TEST_EPISODES = 400, 16, 8, 100
HALFWAY = slice(190, 210)  # the generations around the 200th

_Finding = tuple[str, str, str, bool]  # the claim with its rule, their figure, ours, and whether it holds


def driving_claims(runs: Mapping[str, Run], tests: Mapping[str, Test]) -> list[Claim]:
    """`runs` and `tests` are keyed by model. Runs below the paper's scale test nothing."""
    at_scale = all(_follows_protocol(runs[model], tests[model]) for model in MODEL_NAMES)
    claims = [
        Claim(PAPER, claim, theirs, ours, verdict(holds) if at_scale else "not tested")
        for claim, theirs, ours, holds in _table_1(tests) + _figure_4(runs) + _features(tests)
    ]
    untested = [
        ("Figure 4: the world model learns faster than RCRC", "stable after 250 generations, not 400"),
        ("More workers would make training more efficient and stable", "a conjecture"),
    ]
    return claims + [Claim(PAPER, claim, theirs, "", "not tested") for claim, theirs in untested]


def _follows_protocol(run: Run, test: Test) -> bool:
    config = run.config
    is_long = config.generations >= GENERATIONS and test["episodes"] >= TEST_EPISODES
    return is_long and (config.population, config.episodes) == (POPULATION, EPISODES)


def _table_1(tests: Mapping[str, Test]) -> list[_Finding]:
    full, visual = tests["rcrc"], tests["visual"]
    quoted = {name: "{} ± {}".format(*figures) for name, figures in QUOTED.items()}
    v_model = "World model (V model)"
    low, high = visual["ci95"] or (np.nan, np.nan)
    return [
        (
            f"Table 1: the full model solves CarRacing (rule: a mean of {SOLVED})",
            quoted[MODEL_NAMES["rcrc"]],
            _score(full),
            full["mean"] >= SOLVED,
        ),
        (
            "Table 1: the visual model's score (rule: our 95% interval reaches it)",
            quoted[MODEL_NAMES["visual"]],
            _score(visual),
            high >= QUOTED[MODEL_NAMES["visual"]][0],
        ),
        (
            "Table 1: the visual model beats the V model (rule: our 95% interval is above its quoted mean)",
            f"against {quoted[v_model]}",
            _score(visual),
            low > QUOTED[v_model][0],
        ),
        _gain("The reservoir improves driving", "+37", full, visual),
        _gain("Convolutions improve on one dense layer", "no test score given", visual, tests["dense"]),
    ]


def _features(tests: Mapping[str, Test]) -> list[_Finding]:
    """Where CMA-ES falls short, this tells a limit of the search from a limit of the features."""
    if not (taught := tests.get("taught")):
        return []
    claim = f"The fixed features are enough to drive well (rule: some readout of them scores {SOLVED})"
    ours = f"with a teacher {_score(taught)}; by CMA-ES {_score(tests['rcrc'])}"
    return [(claim, "concluded from Table 1", ours, max(taught["mean"], tests["rcrc"]["mean"]) >= SOLVED)]


def _score(test: Test) -> str:
    return f"{test['mean']:.0f} ± {test['std'] or 0:.0f} (episodes: {test['episodes']})"


def _gain(claim: str, theirs: str, better: Test, worse: Test) -> _Finding:
    gains = np.subtract(better["scores"], worse["scores"])
    margin = interval95(gains)[1] - gains.mean() if len(gains) > 1 else np.inf
    return (
        f"{claim} (rule: a gain beyond its 95% margin over the test tracks; one run each)",
        theirs,
        f"{gains.mean():+.0f}, margin {margin:.0f}",
        gains.mean() > margin,
    )


def _figure_4(runs: Mapping[str, Run]) -> list[_Finding]:
    histories = {model: runs[model].history for model in ("dense", "visual", "rcrc")}
    halfway, last = histories["rcrc"].best[HALFWAY].mean(), last_tenth(histories["rcrc"]).best.mean()
    scatter = [volatility(history) for history in histories.values()]
    peaks = [
        (
            f"Figure 4: the {model} model's best candidate passes {level} (rule: in any generation)",
            f"above {level}",
            f"{histories[model].best.max():.0f}",
            histories[model].best.max() > level,
        )
        for model, level in (("dense", 880), ("visual", 890))
    ]
    return [
        (
            "Figure 4: the full model's best candidate at generation 200 (rule: 880, over 20 generations)",
            f"around {SOLVED}",
            "not reached" if np.isnan(halfway) else f"{halfway:.0f}",
            halfway >= 880,
        ),
        (
            f"Figure 4: it is stable and high by generation 400 (rule: {SOLVED}, over the last tenth)",
            "stable and high",
            f"{last:.0f}",
            last >= SOLVED,
        ),
        *peaks,
        (
            "Figure 4: volatility falls from dense to visual to the full model (rule: in that order)",
            "no figures given",
            ", ".join(f"{value:.1f}" for value in scatter),
            scatter[0] > scatter[1] > scatter[2],
        ),
    ]
