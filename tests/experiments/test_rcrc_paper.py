"""The verdicts and tables of the paper's CarRacing experiment, on made-up runs."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from pydantic import TypeAdapter
from rcrc_kit import tiny
from scipy import stats

import rcrc_keras as rc
from rcrc_keras.envs.car_racing.interface import CAR_INTERFACE
from rcrc_keras.errors import InputError
from rcrc_keras.evaluation import Evaluation
from rcrc_keras.experiments.beyond.environments import Outcome, task_claims
from rcrc_keras.experiments.rcrc import paper as rcrc_paper
from rcrc_keras.experiments.rcrc.claims import driving_claims, filled_in, paired_gain
from rcrc_keras.experiments.rcrc.cost import Cost
from rcrc_keras.experiments.rcrc.shortfall import falls_short, shortfall_table, sigma_on_random_scores
from rcrc_keras.models.extractors.extractor import extractor_for
from rcrc_keras.reproduce import _plan
from rcrc_keras.training.cma.strategy import CMAES


def made_up(levels, scatters, generations=400, **settings):
    """Runs and tests of the full, visual and dense models that settle at `levels`."""
    random, runs, tests = np.random.default_rng(0), {}, {}
    for model, level, scatter in zip(rcrc_paper.MODEL_NAMES, levels, scatters, strict=False):
        config = rc.Config(model=model, generations=generations, **settings)
        history = pd.DataFrame({"best": random.normal(level, scatter, generations)})
        runs[model] = SimpleNamespace(config=config, history=history)
        tests[model] = Evaluation(
            np.arange(100),
            random.normal(level, 20, 100),
            None,
            np.zeros(100, bool),
            np.zeros(2),
            config,
            "reward",
            [],
        ).to_dict()
    return runs, tests


def measured(claims):
    return [claim for claim in claims if claim.ours and not claim.ours.startswith("not run")]


@pytest.mark.parametrize(
    ("levels", "scatters", "generations", "verdict"),
    [
        ((915, 885, 860), (5, 10, 20), 400, "reproduced"),
        ((500, 550, 600), (20, 10, 5), 400, "not reproduced"),
        ((915, 885, 860), (5, 10, 20), 399, "inconclusive"),
    ],
)
def test_every_measured_claim_can_hold_or_fail_but_only_at_the_papers_scale(
    levels, scatters, generations, verdict
):
    claims = driving_claims(*made_up(levels, scatters, generations))
    assert [claim.verdict for claim in measured(claims)] == [verdict] * 11


@pytest.mark.parametrize(
    ("settings", "verdict"),
    [
        ({"sigma": 0.3, "precision": "int16", "kernels": [4, 4, 4], "padding": "valid"}, "not reproduced"),
        ({"max_steps": 100}, "not tested"),
        ({"patience": 50}, "not tested"),
        ({"components": 64}, "not tested"),
        ({"features": 64}, "not tested"),
        ({"episodes": 2}, "not tested"),
        ({"kernels": [4, 4, 4]}, "not tested"),
        ({"replay": 0.25}, "not tested"),
        ({"weight_decay": 1}, "not tested"),
        ({"env_kwargs": {"lap_complete_percent": 0.5}}, "not tested"),
    ],
)
def test_a_verdict_needs_the_settings_that_the_paper_states_but_not_those_it_leaves_open(settings, verdict):
    claims = measured(driving_claims(*made_up((500, 550, 600), (20, 10, 5), **settings)))
    assert {claim.verdict for claim in claims} == {verdict}
    assert any("simulator" in claim.ours for claim in claims) == ("env_kwargs" not in settings)


@pytest.mark.parametrize(
    ("starts", "pretraining", "verdicts"),
    [
        ((200, 50), 5, ["reproduced", "reproduced"]),  # 2.2 hours against 5.7
        ((200, 50), 1, ["reproduced", "not reproduced"]),
        ((50, 200), 0, ["not reproduced", "reproduced"]),
        ((200, 400), 0, ["not reproduced", "inconclusive"]),  # 2.2 hours against over 4
        ((400, 400), 9, ["inconclusive", "inconclusive"]),
    ],
)
def test_the_world_model_is_judged_by_generations_and_by_hours(starts, pretraining, verdicts):
    (runs, tests), generation = made_up([0] * 4, [5] * 4), np.arange(1, 401)
    for model, start in zip(("rcrc", "world"), starts, strict=True):
        runs[model].history["best"] += np.where(
            generation > start, 900, np.minimum(800 * generation / start, 800)
        )
    hours = {"rcrc": pd.Series(generation / 100), "world": pd.Series(pretraining + generation / 100)}
    assert [claim.verdict for claim in driving_claims(runs, tests, hours)[1:3]] == verdicts


def test_cpu_hours_count_pretraining_frames_and_validations():
    history = pd.DataFrame({"frames": [3600, 7200], "validation": [np.nan, 5]})
    run = SimpleNamespace(config=rc.Config(validation_episodes=9, max_steps=400), history=history)
    cost = Cost(timed_generations=1, frames_a_second=2, pretraining_seconds=3600)
    assert cost.hours(run).tolist() == [1.5, 2.5]


def test_claims_rest_on_the_presets_runs_or_else_on_the_plain_ones_but_never_on_both():
    made = {"rcrc": "rcrc", "plain rcrc": "rcrc", "plain dense": "dense", "taught": "rcrc"}
    runs = {name: SimpleNamespace(config=rc.Config(model=model)) for name, model in made.items()}
    assert rcrc_paper.judged_runs(runs, ["rcrc"]) == {"rcrc": "rcrc"}
    del runs["rcrc"]
    assert rcrc_paper.judged_runs(runs, []) == {"rcrc": "plain rcrc", "dense": "plain dense"}
    with pytest.raises(InputError, match="nothing to train"):
        rcrc_paper.judged_runs({}, [])


def test_plain_runs_decide_only_the_claims_that_the_preset_cannot_and_are_never_set_against_it():
    preset = driving_claims(*made_up([915], [5]))
    runs, tests = (
        {f"plain {m}": each for m, each in part.items()} for part in made_up((500, 550, 600), (20, 10, 5))
    )
    claims = measured(filled_in(preset, runs, tests))
    verdicts = Counter(("plain reading" in claim.claim, claim.verdict) for claim in claims)
    assert verdicts == {(False, "reproduced"): 4, (True, "not reproduced"): 7}
    assert filled_in(preset, {}, {}) == preset
    (both,) = [claim for claim in claims if "plain reading" in claim.ours]
    assert both.ours.startswith(preset[0].ours) and f"and {tests['plain rcrc']['mean']:.0f} ±" in both.ours


def test_a_search_is_named_by_what_it_changes():
    assert rcrc_paper.search_words(rc.Config(sigma=0.3)) == "σ 0.3, all else plain"
    assert rcrc_paper.search_words(rc.Config(whiten=8, mirrored=True)) == "σ 0.1, whiten 8, mirrored"


def test_a_near_miss_is_inconclusive():
    runs, tests = made_up((899, 885, 860), (21, 20, 40))
    for name, level in (("rcrc", 899), ("visual", 630)):
        tests[name] |= {"mean": level, "scores": level + np.tile([-50, 50], 50)}
    runs["rcrc"].history["best"] = 899 + np.tile([-21, 21], 200)
    runs["visual"].history["best"] = 885 + np.tile([-20, 20], 200)
    open_claims = " ".join(c.claim for c in driving_claims(runs, tests) if c.verdict == "inconclusive")
    assert all(
        words in open_claims for words in ("solves CarRacing", "V model", "stable and high", "volatility")
    )


def test_one_model_decides_only_its_own_claims():
    runs, tests = made_up((500, 550, 600), (20, 10, 5))
    alone = driving_claims({"rcrc": runs["rcrc"]}, {"rcrc": tests["rcrc"]})
    assert [claim.verdict for claim in measured(alone)] == ["not reproduced"] * 4
    assert all(claim in driving_claims(runs, tests) for claim in measured(alone))
    assert [claim.verdict for claim in alone if "not run" in claim.ours] == ["not tested"] * 10


@pytest.mark.parametrize(("level", "verdict"), [(930, "reproduced"), (870, "not reproduced")])
def test_a_taught_readout_shows_what_the_features_allow(level, verdict):
    runs, tests = made_up((700, 600, 500), (5, 5, 5))
    runs["taught"], tests["taught"] = (part["rcrc"] for part in made_up([level] * 3, (5, 5, 5), 24))
    (claim,) = (claim for claim in driving_claims(runs, tests) if "with a teacher" in claim.ours)
    assert claim.verdict == verdict


@pytest.mark.parametrize(
    ("gain", "theirs", "expected"),
    [(-30, 0, False), (5, 0, None), (5, 10, None), (5, 37, False), (30, 37, True)],
)
def test_a_gain_is_judged_as_by_a_paired_t_test(gain, theirs, expected):
    random = np.random.default_rng(0)
    worse = random.normal(500, 200, 100)
    better = worse + random.normal(gain, 50, 100)
    low, high = stats.ttest_rel(better, worse).confidence_interval()
    words, holds = paired_gain(better, worse, theirs)
    assert f"{low:+.0f} to {high:+.0f}" in words
    assert holds is expected


def test_each_other_task_with_a_reservoir_gets_its_own_verdict():
    def outcome(gain, **settings):
        history, random = pd.DataFrame({"frames": [10, 20]}), np.arange(10.0)
        run = SimpleNamespace(config=rc.Config(**{"env": "CartPole-v1"} | settings), history=history)
        return Outcome(run, random[::-1] + gain, random)

    left_out = {"blind": outcome(50, model="visual"), "its own": outcome(50, env="CarRacing-v3")}
    claims = task_claims({"easy": outcome(50), "hard": outcome(1), **left_out})
    assert [claim.verdict for claim in claims] == ["reproduced", "inconclusive"]


def test_volatility_ignores_a_steady_climb():
    scores = 2.0 * np.arange(4000) + np.random.default_rng(0).normal(0, 7, 4000)
    assert rcrc_paper.volatility(pd.DataFrame({"best": scores})) == pytest.approx(7, rel=0.1)


def test_table_1_keeps_quoted_and_measured_scores_apart():
    table = rcrc_paper.table_1(made_up((800, 700, 600), (1, 1, 1))[1])
    assert table.loc["RCRC model", "quoted_mean_v0"] == 901
    assert table.our_mean_v3.dropna().sort_values().tolist() == pytest.approx([600, 700, 800], abs=6)
    assert table.quoted_mean_v0.isna().sum() == 1  # the paper does not test its dense model


def test_the_taught_twin_has_the_very_same_features():
    config = tiny(seed=3, leak_rate=0.4)
    twin = rcrc_paper.taught_twin(config)
    frames, states = np.full((1, 16, 16, 3), 99, np.uint8), np.ones((1, 8), np.float32)
    ours, theirs = (extractor_for(c, CAR_INTERFACE)([frames], states)[0] for c in (config, twin))
    assert (twin.recipe, twin.frame_skip) == ("imitate", config.frame_skip)
    np.testing.assert_array_equal(ours, theirs)


def test_models_may_come_in_any_case_and_order():
    assert TypeAdapter(rcrc_paper.Models).validate_python(["dense", "RCRC"]) == ["rcrc", "dense"]


@pytest.mark.parametrize("models", [["rcrc", "visul"], "dense_esn", None])
def test_a_slip_in_models_is_refused_before_it_is_recorded(tmp_path, models):
    with pytest.raises(InputError, match=r"models.*one or more of rcrc, visual, dense"):
        _plan(["paper"], "tiny", tmp_path, {"models": models})


def test_only_a_run_at_the_papers_scale_can_fall_short():
    runs, tests = made_up((700, 915, 700), (5, 5, 5))
    runs["dense"].config = rc.Config(generations=399)
    assert [falls_short(runs[model], tests[model]) for model in runs] == [True, False, False]


def causes(validation=720, taught=930, lead=300, climb=0, step_cost=20, sigma_share=0.5, every=4, **settings):
    """The table for a made-up run that scores 700 ± 200, and by default shows no sign."""
    config = tiny(population=16, episodes=8, generations=40, validation_episodes=64, **settings)
    generation = np.arange(1, 41)
    centre = 700 + climb * generation + generation % 3
    history = pd.DataFrame(
        {
            "generation": generation,
            "validation": np.where(generation % every, np.nan, centre),
            "mean": centre - step_cost,
            "best": centre - step_cost + lead,
            "sigma": sigma_share * sigma_on_random_scores(config),
        }
    )
    test = {"mean": 700, "std": 200, "episodes": 100, "chosen": {"validation": validation}}
    table = shortfall_table(
        SimpleNamespace(config=config, history=history), test, taught and {"mean": taught}
    )
    return dict(zip(table["Possible cause"], table["Sign seen"], strict=True))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"validation": 760, "lead": 255}, None),
        ({"validation": 765}, "simulator"),  # the margin is 1.96 × 200 × √(1/100 + 1/64), or 63
        ({"taught": 800}, "features"),
        ({"lead": 245}, "Luck"),  # the best of 16 is 1.77 deviations up, and 1.77 × 200 / √8 is 125
        ({"climb": 1}, "more generations"),
        ({"step_cost": 200}, "too large"),
        ({"sigma_share": 1.04}, "first σ"),
    ],
)
def test_each_cause_of_a_shortfall_shows_its_own_sign(change, cause):
    table = causes(**change)
    assert len(table) == 6
    assert [cause in name for name, seen in table.items() if seen == "yes"] == [True] * bool(cause)


def test_causes_that_nothing_measures_are_left_out():
    table = causes(taught=None, every=10, step_size_rule="tpa")
    assert list(table) == ["Our simulator misleads the search", "Luck ranks the candidates"]


def test_a_full_covariance_takes_sigma_the_same_way_on_random_scores():
    config = rc.Config(model="dense", features=199, sigma=0.3, generations=60)
    search, random = CMAES(600, 0.3, config.population, seed=1), np.random.default_rng(1)
    for _ in range(59):
        search.tell(random.random(len(search.ask())))
    assert search.sigma < 0.28
    assert sigma_on_random_scores(config) == pytest.approx(search.sigma, rel=0.03)
