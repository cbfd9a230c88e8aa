"""Files of every format must always open and resume. Never regenerate a fixture to make these pass."""

import json
import shutil
from pathlib import Path

import gymnasium as gym
import numpy as np
import pandas as pd
import pytest
from gymnasium.spaces import Box, Dict, Discrete, Tuple
from rcrc_kit import register_toy, scores_of, trained

import rcrc_keras as rc
from rcrc_keras import sweeps
from rcrc_keras.experiments.rcrc import driving
from rcrc_keras.models.backend import keras
from rcrc_keras.report import write_report
from rcrc_keras.runner.record import check_folder, read_record
from rcrc_keras.settings import presets

FIXTURES = Path(__file__).parents[1] / "fixtures"
RUN = FIXTURES / "run-format-1"
# What the release that wrote each folder got from two more generations: mean scores, and arrays' norms.
RESUMED = {
    "components": ([10.5, 14.0], {"cma.strategy.mean": 0.880401}),
    # The policy gradient has been mended since, so only what comes before its first update stands.
    "gradient": ([], {}),
    "imitate": ([11.088042], {"evolution.strategy.mean": 0.444019}),
}


def test_the_agent_acts_as_it_did_when_saved():
    agent = rc.load_agent(RUN / "agent.keras")
    state = agent.initial_state()
    for frame in np.random.RandomState(0).randint(0, 256, (3, 96, 96, 3)):
        action, state = agent.act(frame, state)
    np.testing.assert_allclose(action, [0.655308, 0.919670, 0.213661], atol=1e-4)


def test_the_run_resumes_as_it_did_when_saved(tmp_path):
    folder = shutil.copytree(RUN, tmp_path / "run")
    history = rc.train(rc.Run(RUN).config.replace(generations=3), folder, 1, progress=False).history
    assert history[:2].equals(rc.Run(RUN).history)
    assert history.loc[2, ["frames", "mean", "sigma"]].tolist() == pytest.approx(
        [192, 6.88652, 0.465771], 1e-4
    )


def test_a_setting_newer_than_the_files_takes_its_default_not_the_presets(tmp_path, monkeypatch):
    monkeypatch.setattr(presets, "PARAMS", tmp_path)
    (tmp_path / "paper.yaml").write_text("frame_skip: 7")
    manifest, agent = rc.Run(RUN).manifest, rc.load_agent(RUN).get_config()
    del manifest["settings"]["frame_skip"]
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    assert rc.Run(tmp_path).config.frame_skip == 1
    assert (
        rc.Agent.from_config(agent | {"settings": json.dumps(manifest["settings"])}).settings.frame_skip == 1
    )


@pytest.mark.parametrize("search", RESUMED)
def test_each_search_resumes_as_it_did_when_saved(search, tmp_path):
    stored = rc.Run(FIXTURES / f"run-format-1-{search}")
    np.testing.assert_array_equal(stored.agent.readout, stored.read_checkpoint().arrays["chosen"])
    folder = shutil.copytree(stored.folder, tmp_path / "run")
    run = rc.train(stored.config.replace(generations=4), folder, 1, progress=False)
    means, norms = RESUMED[search]
    assert run.history[:2].equals(stored.history)
    assert len(run.history) == 4
    assert run.history["mean"][2 : 2 + len(means)].tolist() == pytest.approx(means, 1e-4)
    arrays = run.read_checkpoint().arrays
    assert {name: np.linalg.norm(arrays[f"search.{name}"]) for name in norms} == pytest.approx(norms, 1e-3)


def test_stored_test_scores_are_used_rather_than_played_again(monkeypatch):
    monkeypatch.setattr(driving, "evaluate", None)
    run = rc.Run(FIXTURES / "run-format-1-components")
    table = driving.score_table({"pole": run}, {"pole": driving.tested(run, 2)})
    assert table.loc[0, ["frames", "mean", "worst"]].tolist() == [1027, 14.5, 14]


def test_a_sweeps_folder_is_recognised_and_nothing_is_trained_again(tmp_path, monkeypatch):
    monkeypatch.setattr("rcrc_keras.training.loop._Training", None)
    folder = shutil.copytree(FIXTURES / "sweep-format-1", tmp_path / "sweep")
    stored = (folder / "summary.csv").read_text()
    (folder / "summary.csv").unlink()
    sweeps.sweep(FIXTURES / "sweep-format-1.yaml", folder, 1, progress=False)
    assert (folder / "summary.csv").read_text() == stored


def test_estimators_predict_as_they_did_when_saved():
    classifier, regressor, encoder = (
        kind.load(FIXTURES / "estimator-format-1" / f"{kind.__name__}.keras")
        for kind in (rc.HELMClassifier, rc.ELMRegressor, rc.PrototypeEncoder)
    )
    x = np.random.RandomState(1).rand(3, 6)
    named = pd.DataFrame(x, columns=list("abcdef"))
    assert (classifier.hidden, classifier.nodes, classifier.scaling) == ((5, 4), 8, "images")
    assert classifier.predict(named).tolist() == ["côté", "haut", "côté"]
    assert classifier.decision_function(named)[0] == pytest.approx([-0.67968875, 0.58064831, -0.90095934])
    assert regressor.predict(x) == pytest.approx([2.75013097, 2.67795156, 2.81971370])
    assert encoder.transform(x)[0] == pytest.approx([0.09104811, 0.76756486])


def test_an_experiments_folder_is_recognised_and_reported(tmp_path):
    folder = shutil.copytree(FIXTURES / "experiment-format-1", tmp_path / "digits")
    record = read_record(folder)
    assert (record.status, record.parameters["nodes"], record.seconds) == ("complete", 12000, 394.5)
    assert check_folder(folder) == record
    report = write_report(tmp_path).read_text()
    assert "98.98% with 60,000 rows" in report
    assert "(digits/scores.csv)" in report


PICTURE = np.random.RandomState(0).randint(0, 256, (96, 96, 3)).astype(np.uint8)
# Each agent's observation space, an observation, and the action that 0.4.2 gave on seeing that twice.
OLD_AGENTS = {
    "dict-key": (
        Dict(screen=Box(0, 255, (20, 30, 3), np.uint8), b=Discrete(3)),
        {"screen": PICTURE[:20, :30], "b": 1},
        [0.341521, 0.038893],
    ),
    "rescaled-tuple": (
        Tuple([Discrete(3, start=2), Dict(a=Box(-1, 3, (3,)))]),
        (3, {"a": [2.5, -0.5, 1]}),
        [0.630823, 0.584299],
    ),
    "channels-first": (
        Box(0, 255, (3, 20, 20), np.uint8),
        PICTURE[:20, :20].transpose(2, 0, 1),
        [0.407905, 0.395285],
    ),
    # Today these would be read as numbers, and have their score blanked.
    "grey": (Box(0, 1, (8, 16)), PICTURE[:8, :16, 0] / 255, [0.011176, -0.004973]),
    "alias": (None, PICTURE, [0.296938, 0.766386, 0.74428]),
}


@pytest.mark.filterwarnings("ignore:.*latest versioned environment")
@pytest.mark.parametrize("name", OLD_AGENTS)
def test_an_agent_of_each_kind_acts_as_it_did_and_can_be_evaluated(name, monkeypatch):
    (space, observation, expected), path = OLD_AGENTS[name], FIXTURES / "agents-format-1" / f"{name}.keras"
    for agent in (rc.load_agent(path), keras.saving.load_model(path)):
        _, state = agent.act(observation, agent.initial_state())
        np.testing.assert_allclose(agent.act(observation, state)[0], expected, atol=1e-5)
    register_toy(monkeypatch, space, Box(-0.1, 0.7, (2,), np.float64))
    assert np.isfinite(scores_of(path, 1, max_steps=3)).all()


@pytest.mark.parametrize("has_agent", [True, False])
def test_a_run_under_a_lambdas_old_name_resumes_and_then_knows_its_factory(has_agent, tmp_path):
    stored = rc.Run(FIXTURES / "run-format-1-lambda")
    folder = shutil.copytree(stored.folder, tmp_path / "run")
    if not has_agent:
        (folder / "agent.keras").unlink()
    config = stored.config.replace(env=lambda: gym.make("CartPole-v1"), generations=4)
    history = trained(config, folder).history
    assert history[:2].equals(stored.history)
    assert history["mean"].tolist() == [9.5, 10.25, 9.75, 10.5]
    with pytest.raises(rc.InputError, match="code or data has changed"):
        trained(config.replace(env=lambda: gym.make("CartPole-v1", 9)), folder)


def test_format_2_plays_and_resumes_with_its_fitted_arrays(tmp_path):
    stored = rc.Run(shutil.copytree(FIXTURES / "run-format-2", tmp_path / "run"))
    scores = rc.evaluate(stored, 2, workers=1, progress=False).scores
    assert scores == pytest.approx([-1307.542, -1344.110], 1e-3)
    history = rc.train(stored.config.replace(generations=5), stored.folder, 1, progress=False).history
    assert history["mean"].tolist() == pytest.approx([-144.044, -116.573, -123.145, -124.577, -125.854], 1e-3)
