"""The RCRC paper's claims about CarRacing, each judged by a stated rule."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from rcrc_keras.config import Config
from rcrc_keras.experiments.rcrc import paper
from rcrc_keras.experiments.rcrc.driving import Test
from rcrc_keras.experiments.rcrc.paper import MODEL_NAMES, PAPER, QUOTED, SOLVED, last_tenth
from rcrc_keras.report import NOT_RUN, Claim, decided, mean_reaches, verdict
from rcrc_keras.scores import interval95
from rcrc_keras.training.runs import Run

GENERATIONS, TEST_EPISODES = 400, 100
# The settings that the paper states. A run that changes one is another experiment.
_STATED = {"env", "env_kwargs", "observation", "max_steps", "frame_skip", "image_size"}
_STATED |= {"strides", "features", "reservoir", "extractors", "sparsity", "spectral_radius"}
_STATED |= {"search", "population", "episodes", "patience", "components", "replay", "weight_decay"}
_FILTER_SIZES = [31, 14, 6]  # of the kernels or of their maps: the paper can be read either way
HALFWAY = slice(190, 210)  # the generations around the 200th
_V_MODEL = MODEL_NAMES["vae"]
WORLD_GENERATIONS, _BLOCK = 250, 25  # by which the paper calls the world model stable
HIGH, _WINDOW = 880, 20  # a best candidate "around 900", on average over this many generations
FAR_CHEAPER = 2  # times
_SCORE, _WORLD = "RCRC's CarRacing score", "RCRC against the world model"
_OTHERS = "RCRC's other claims on CarRacing"
_CALMEST_LAST = ("dense", "visual", "rcrc")
_SCATTER_MARGIN = 0.24  # 95% of the log ratios of two equal volatilities, from 100 generations each

type _Finding = tuple[str, bool | None]  # our figure, and whether the claim holds


class _Rule(NamedTuple):
    claim: str
    theirs: str
    needs: tuple[str, ...]  # the runs, which go to `judge` in this order, or their tests do
    judge: Callable[..., _Finding]
    topic: str = _OTHERS


def driving_claims(
    runs: Mapping[str, Run], tests: Mapping[str, Test], hours: Mapping[str, pd.Series] | None = None
) -> list[Claim]:
    """All are keyed by model, and "taught". Runs off the paper's protocol test nothing.

    `hours` has the CPU hours of each generation.
    """

    def judged(rule: _Rule, evidence: Mapping[str, object]) -> Claim:
        claim = partial(Claim, PAPER, rule.claim, rule.theirs, topic=rule.topic)
        if missing := [name for name in rule.needs if name not in evidence]:
            return claim(NOT_RUN + ", ".join(missing), "not tested")
        ours, holds = rule.judge(*(evidence[name] for name in rule.needs))
        models = MODEL_NAMES.keys() & rule.needs
        if not all(_is_as_stated(runs[name].config) for name in models):
            return claim(ours, "not tested")
        is_long = all(follows_protocol(runs[name], tests[name]) for name in models)
        return claim(ours, verdict(holds if is_long else None))

    untested = [
        ("No past play has to be stored", "by design"),
        ("Candidates can play in parallel", "by design"),
        ("More workers would make training more efficient and stable", "a conjecture"),
        ("Several extractors would score more (future_work has a small trial)", "a conjecture"),
        ("The reservoir could predict features (future_work has a small trial)", "a conjecture"),
    ]
    (score, *table_1), (faster, cheaper) = _table_1(), _against_the_world_model()
    return [
        judged(score, tests),
        judged(faster, runs),
        judged(cheaper, {name: (runs[name].history.best, spent) for name, spent in (hours or {}).items()}),
        *(judged(rule, tests) for rule in table_1),
        *(judged(rule, runs) for rule in _figure_4()),
        *(Claim(PAPER, claim, theirs, "", "not tested", _OTHERS) for claim, theirs in untested),
    ]


def filled_in(claims: list[Claim], plain: Mapping[str, Run], tests: Mapping[str, Test]) -> list[Claim]:
    """A claim that lacks a run is judged on the plain reading's runs alone, and says so.

    The preset's score rests on our choices, so the plain reading's stands beside it.
    """
    names = paper.first_of_each_model(plain)
    runs = {**plain, **{model: plain[name] for model, name in names.items()}}
    others = driving_claims(runs, {name: tests[names.get(name, name)] for name in runs})

    def merged(own: Claim, other: Claim) -> Claim:
        if other.ours.startswith(NOT_RUN) or other == own:
            return own
        if own.ours.startswith(NOT_RUN):
            return replace(other, claim=other.claim.replace(" (rule: ", ", in the plain reading (rule: "))
        both = f"{own.ours} with our choices where the paper is silent, and {other.ours} in the plain reading"
        return replace(own, ours=both) if own.topic == _SCORE else own

    return [merged(own, other) for own, other in zip(claims, others, strict=True)]


def follows_protocol(run: Run, test: Test) -> bool:
    needed = WORLD_GENERATIONS if run.config.model == "world" else GENERATIONS
    is_long = run.config.generations >= needed and test["episodes"] >= TEST_EPISODES
    return is_long and _is_as_stated(run.config)


def _is_as_stated(config: Config) -> bool:
    has_sizes = _FILTER_SIZES in (list(config.kernels), config.map_sizes()[1:])
    return has_sizes and config.model_dump(include=_STATED) == Config().model_dump(include=_STATED)


def _table_1() -> list[_Rule]:
    quoted = {name: "{} ± {}".format(*figures) for name, figures in QUOTED.items()}
    gain_rule = "(rule: the gain's 95% interval over the test tracks is above 0; one run each)"
    rivals = ("World model", "GA")
    full, visual = (QUOTED[MODEL_NAMES[model]][0] for model in ("rcrc", "visual"))
    return [
        _Rule(
            f"Table 1: the full model solves CarRacing (rule: a mean of {SOLVED})",
            quoted[MODEL_NAMES["rcrc"]],
            ("rcrc",),
            lambda test: (_score(test), mean_reaches(SOLVED, test["scores"])),
            _SCORE,
        ),
        _Rule(
            "Table 1: it is comparable to the world model and GA (rule: our 95% interval reaches the lower)",
            f"against {' and '.join(quoted[name] for name in rivals)}",
            ("rcrc",),
            partial(_interval_reaches, min(QUOTED[name][0] for name in rivals)),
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
            partial(_interval_reaches, visual),
        ),
        _Rule(
            "Table 1: the visual model beats the quoted V model (rule: our 95% interval is above its mean)",
            f"against {quoted[_V_MODEL]}",
            ("visual",),
            lambda test: (_score(test), paired_gain(test["scores"], QUOTED[_V_MODEL][0])[1]),
        ),
        _Rule(
            f"The reservoir improves driving {gain_rule}",
            f"{full} against {visual}",
            ("rcrc", "visual"),
            partial(_gain, theirs=full - visual),
        ),
        _Rule(
            f"Convolutions improve on one dense layer {gain_rule}",
            "no test score given",
            ("visual", "dense"),
            _gain,
        ),
    ]


def _score(test: Test) -> str:
    return f"{test['mean']:.0f} ± {test['std'] or 0:.0f} (episodes: {test['episodes']})"


def _interval_reaches(level: float, test: Test) -> _Finding:
    return _score(test), bool(interval95(test["scores"])[1] >= level)


def _either_solves(evolved: Test, taught: Test) -> _Finding:
    ours = f"with a teacher {_score(taught)}; by CMA-ES {_score(evolved)}"
    return ours, mean_reaches(SOLVED, max(taught, evolved, key=lambda test: test["mean"])["scores"])


def _gain(better: Test, worse: Test, theirs: float = 0) -> _Finding:
    return paired_gain(better["scores"], worse["scores"], theirs)


def paired_gain(better: ArrayLike, worse: ArrayLike, theirs: float = 0) -> _Finding:
    """The mean gain on the same episodes, in words, and whether its 95% interval is above zero.

    That is left open while the interval reaches `theirs`, the gain that the paper gives.
    """
    gains = np.subtract(better, worse)
    low, high = interval95(gains)
    interval = f"95% interval {low:+.0f} to {high:+.0f}" if len(gains) > 1 else "one episode"
    return f"{gains.mean():+.0f} ({interval})", decided(bool(low > 0), not high < theirs)


def _against_the_world_model() -> list[_Rule]:
    return [
        _Rule(
            "Figure 4: the world model learns faster (rule: its best candidate is higher over the first "
            f"{WORLD_GENERATIONS} generations, at the 95% level over blocks of {_BLOCK}; one run each)",
            f"stable after {WORLD_GENERATIONS} generations, not {GENERATIONS}",
            ("world", "rcrc"),
            _learns_faster,
            _WORLD,
        ),
        _Rule(
            f"Fixed features are far cheaper (rule: the world model needs {FAR_CHEAPER} times the CPU hours, "
            f"pretraining included, for a best candidate of {HIGH} over {_WINDOW} generations)",
            "no figures given",
            ("world", "rcrc"),
            _far_cheaper,
            _WORLD,
        ),
    ]


def _learns_faster(world: Run, full: Run) -> _Finding:
    count = min(len(world.history), len(full.history), WORLD_GENERATIONS)
    blocks = [run.history.best[:count].groupby(np.arange(count) // _BLOCK).mean() for run in (world, full)]
    lead, holds = paired_gain(*blocks)
    return f"the world model's lead is {lead} {paper.where_trained(world, full)}", holds


def _far_cheaper(*curves: tuple[pd.Series, pd.Series]) -> _Finding:
    """A run that never got so high gives only a lower bound on its hours."""
    bounds, words = [], []
    for best, hours in curves:
        high = hours[best.rolling(_WINDOW).mean() >= HIGH]
        bounds.append((high.iloc[0],) * 2 if len(high) else (hours.iloc[-1], np.inf))
        words.append(f"{'' if len(high) else 'over '}{bounds[-1][0]:.1f}")
    (world_least, world_most), (full_least, full_most) = bounds
    ours = f"an estimated {words[1]} CPU hours for RCRC and {words[0]} for the world model"
    return ours, decided(world_least >= FAR_CHEAPER * full_most, world_most >= FAR_CHEAPER * full_least)


def _figure_4() -> list[_Rule]:
    peaks = [
        _Rule(
            f"Figure 4: the {model} model's best candidate passes {level} (rule: in any of our generations)",
            f"above {level}",
            (model,),
            partial(_peaks_above, level),
        )
        for model, level in (("dense", 880), ("visual", 890))
    ]
    return [
        _Rule(
            f"Figure 4: the full model's best candidate at generation 200 "
            f"(rule: {HIGH}, over {_WINDOW} generations)",
            f"around {SOLVED}",
            ("rcrc",),
            lambda run: _reaches(HIGH, run.history.best[HALFWAY], run),
        ),
        _Rule(
            f"Figure 4: it becomes stable and high (rule: {SOLVED}, over our last tenth)",
            "after 400 generations",
            ("rcrc",),
            lambda run: _reaches(SOLVED, last_tenth(run.history).best, run),
        ),
        *peaks,
        _Rule(
            "Figure 4: volatility falls from dense to visual to the full model (rule: in that order)",
            "no figures given",
            _CALMEST_LAST,
            _ever_calmer,
        ),
    ]


def _reaches(level: float, scores: pd.Series, run: Run) -> _Finding:
    if scores.empty:
        return "not reached", None
    return f"{scores.mean():.0f} {paper.where_trained(run)}", mean_reaches(level, scores)


def _peaks_above(level: float, run: Run) -> _Finding:
    peak, late = run.history.best.max(), last_tenth(run.history).best.mean()
    return f"{peak:.0f} {paper.where_trained(run)}; {late:.0f} on average over the last tenth", peak > level


def _ever_calmer(*runs: Run) -> _Finding:
    scatter = [paper.volatility(run.history) for run in runs]
    # A run that never learns is calm too, so each figure stands beside its level.
    levels = [last_tenth(run.history).best.mean() for run in runs]
    figures = zip(_CALMEST_LAST, scatter, levels, strict=True)
    ours = ", ".join(f"{model} {spread:.1f} at a score of {level:.0f}" for model, spread, level in figures)
    rise = np.diff(np.log(scatter)).max()
    return f"{ours}, {paper.where_trained(*runs)}", decided(rise < 0, rise < _SCATTER_MARGIN)
