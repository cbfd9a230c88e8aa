import gymnasium as gym
import numpy as np
import pytest
from rcrc_kit import assert_same_run, contents, every_model, fitted_agent, scores_of
from typer.testing import CliRunner

import rcrc_keras as rc
from rcrc_keras import cli

LEARNERS = {"gradient": {"recipe": "evolve"}, "cma": {"recipe": "paper", "population": 8, "episodes": 1}}


def tilted():
    """Its sensor of the pole's angle is off by six degrees."""
    return gym.wrappers.TransformObservation(
        gym.make("CartPole-v1"), lambda x: x + np.float32([0, 0, 0.1, 0]), None
    )


def tuned(config, folder, start):
    return rc.train(config, folder, 1, progress=False, start_from=start)


@pytest.fixture(scope="module")
def first(tmp_path_factory):
    config = rc.Config.from_yaml("evolve", env="CartPole-v1", model="sine", seed=5, target_score=500)
    return tuned(config, tmp_path_factory.mktemp("first"), None)


def test_it_wins_back_what_a_change_of_environment_cost(first, tmp_path):
    config = rc.Config.from_yaml("evolve", env=tilted, max_frames=20_000, validation_episodes=4)
    before = np.mean(scores_of(first.agent, 10, env=tilted))
    assert np.mean(scores_of(tuned(config, tmp_path, first), 10)) > 1.2 * before


@pytest.mark.parametrize("learner", LEARNERS)
def test_each_learner_begins_at_the_agent_and_resumes_exactly(first, learner, tmp_path):
    config = rc.Config(**LEARNERS[learner], env=tilted, sigma=0.01, generations=3, validation_episodes=2)
    whole = tuned(config, tmp_path / "whole", first.agent)
    assert whole.history["mean"][0] > 60  # a new readout lasts about 10 frames
    assert (whole.config.model, whole.config.seed, whole.config.weight_seed) == ("sine", 0, 5)
    part = tuned(config.replace(generations=1), tmp_path / "part", first.folder)
    assert_same_run(whole, tuned(part.config.replace(generations=3), part.folder, None))


def test_the_start_stays_the_agent_while_nothing_beats_it(first, tmp_path):
    config = rc.Config(env="CartPole-v1", sigma=100, generations=1, population=4, episodes=1, max_steps=500)
    run = tuned(config, tmp_path, first)
    assert run.manifest["chosen"]["generation"] == 0
    assert scores_of(run) == scores_of(first)


@every_model
def test_every_extractor_is_taken_over(model, tmp_path):
    agent, space = fitted_agent(model, tmp_path)
    config = rc.Config(env=agent.settings.env, seed=9, sigma=1e-9, generations=1, population=2, max_steps=4)
    copy = tuned(config.replace(episodes=1, validation_episodes=1), tmp_path / "tuned", agent).agent
    observation = space.sample()
    np.testing.assert_allclose(*(a.act(observation, a.initial_state())[0] for a in (agent, copy)), atol=1e-5)


def test_a_shipped_agent_is_tuned_by_the_command_and_keeps_its_teacher_on_record(tmp_path):
    changes = ["generations=1", "episodes=1", "max_steps=60", "validation_episodes=1"]
    options = ["--out", str(tmp_path), "--workers=1", *(f"--set={change}" for change in changes)]
    result = CliRunner().invoke(cli.app, ["train", "evolve", "--start-from=carracing-imitate", *options])
    assert "with a teacher" in result.stdout
    run, shipped = rc.Run(tmp_path), rc.load_agent("carracing-imitate")
    assert (run.agent.stored.origin, run.config.frame_skip) == ("teacher", shipped.settings.frame_skip)
    assert run.agent.extractor.fingerprint == shipped.extractor.fingerprint


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"env": "Acrobot-v1"}, "observations are a vector of 4 numbers, but .* 6 numbers"),
        ({"env": lambda: gym.wrappers.TransformAction(tilted(), int, gym.spaces.Discrete(3))}, "actions are"),
        ({"features": 9}, r"features is \d+ there and 9 here"),
        ({"model": "dense"}, "model is 'sine' there and 'dense' here"),
        ({"recipe": "imitate"}, "has no start"),
    ],
)
def test_a_mismatch_is_named_before_a_folder_is_made(first, changes, message, tmp_path):
    with pytest.raises(rc.InputError, match=message):
        tuned(rc.Config(**{"recipe": "evolve", "env": "CartPole-v1"} | changes), tmp_path / "run", first)
    assert not any(tmp_path.iterdir())


def test_a_folder_is_not_shared_with_another_start_or_with_none(first, tmp_path):
    config = rc.Config.from_yaml("evolve", env="CartPole-v1", generations=1, validation_episodes=1)
    before = contents(tuned(config, tmp_path, first).folder)
    with pytest.raises(rc.InputError, match="did not start from this agent"):
        tuned(config, tmp_path, first.agent.with_readout(2 * first.agent.readout))
    with pytest.raises(rc.InputError, match="weight_seed was 5"):
        tuned(config, tmp_path, None)
    assert contents(tmp_path) == before
