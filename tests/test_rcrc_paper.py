"""The verdicts and tables of the paper's CarRacing experiment, on made-up runs."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from rcrc_kit import tiny

import rcrc_keras as rc
from rcrc_keras.envs.interface import CAR_INTERFACE
from rcrc_keras.evaluation import Evaluation
from rcrc_keras.experiments import rcrc_paper
from rcrc_keras.experiments.rcrc_claims import driving_claims
from rcrc_keras.models.extractor import Extractor


def made_up(levels, scatters, generations=400):
    """Runs and tests of the full, visual and dense models that settle at `levels`."""
    random, runs, tests = np.random.default_rng(0), {}, {}
    for model, level, scatter in zip(rcrc_paper.MODEL_NAMES, levels, scatters, strict=True):
        config = rc.Config(model=model, generations=generations)
        history = pd.DataFrame({"best": random.normal(level, scatter, generations)})
        runs[model] = SimpleNamespace(config=config, history=history)
        tests[model] = Evaluation(np.arange(100), random.normal(level, 20, 100), None, config, []).to_dict()
    return runs, tests


@pytest.mark.parametrize(
    ("levels", "scatters", "generations", "verdict"),
    [
        ((915, 885, 860), (5, 10, 20), 400, "reproduced"),
        ((500, 550, 600), (20, 10, 5), 400, "not reproduced"),
        ((915, 885, 860), (5, 10, 20), 399, "not tested"),
    ],
)
def test_every_measured_claim_can_hold_or_fail_but_only_at_the_papers_scale(
    levels, scatters, generations, verdict
):
    claims = driving_claims(*made_up(levels, scatters, generations))
    assert [claim.verdict for claim in claims if claim.ours] == [verdict] * 10


@pytest.mark.parametrize(("level", "verdict"), [(930, "reproduced"), (870, "not reproduced")])
def test_a_taught_readout_shows_what_the_features_allow(level, verdict):
    runs, tests = made_up((700, 600, 500), (5, 5, 5))
    tests["taught"] = made_up([level] * 3, (5, 5, 5))[1]["rcrc"]
    (claim,) = (claim for claim in driving_claims(runs, tests) if "with a teacher" in claim.ours)
    assert claim.verdict == verdict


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
    ours, theirs = (Extractor(c, CAR_INTERFACE)(frames, states)[0] for c in (config, twin))
    assert (twin.recipe, twin.frame_skip) == ("imitate", config.frame_skip)
    np.testing.assert_array_equal(ours, theirs)
