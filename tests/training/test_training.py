import shutil
from copy import copy
from pathlib import Path

import gymnasium as gym
import numpy as np
import pytest
from rcrc_kit import CARTPOLE, assert_same_run, drive, random_agent, run_python, tiny

import rcrc_keras as rc
from rcrc_keras.training.cma.learner import Evolution
from rcrc_keras.workers import Workers

RECIPES = {
    "cma": {},
    "cma components": {"components": 3, "step_size_rule": "tpa", "covariance": "diagonal", "replay": 0.5},
    "gradient": {"recipe": "evolve", "search": "gradient", "frame_skip": 2, "half_life": 2, "patience": 9},
    "smoothed": {"search": "gradient", "smoothing": 5},
    "imitate": {"recipe": "imitate", "teacher_generations": 2, "polish_after": 2},
}


class InOrder(Workers):
    """One worker at its plainest: this process, one job after another."""

    def __init__(self):
        pass

    def everywhere(self, function, *arguments):
        return function(*arguments)

    def results(self, function, jobs):
        return (function(*map(copy, job)) for job in jobs)


@pytest.mark.parametrize("recipe", RECIPES)
def test_two_workers_stopped_and_resumed_equal_one_uninterrupted(recipe, pool, tmp_path):
    config = tiny(**RECIPES[recipe], generations=5)
    straight = rc.train(config, tmp_path / "straight", InOrder(), progress=False)
    for generations in (1, 3, 5):  # each leg ends with a validation that the straight run does not have
        resumed = rc.train(config.replace(generations=generations), tmp_path / "legs", pool, progress=False)
    assert_same_run(straight, resumed)
    assert resumed.history.generation.tolist() == [1, 2, 3, 4, 5]
    assert resumed.history.seconds.is_monotonic_increasing
    assert resumed.manifest["uses_teacher"] == (recipe == "imitate")


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_run_cut_off_after_every_file_that_it_writes_ends_the_same(recipe, tmp_path, monkeypatch):
    config = tiny(**RECIPES[recipe])
    straight = rc.train(config, tmp_path / "straight", InOrder(), progress=False)
    snapshots, move = [], Path.replace

    def move_and_copy(source, target):
        move(source, target)
        if target.parent.name == "watched":
            snapshots.append(shutil.copytree(target.parent, tmp_path / f"cut-{len(snapshots)}"))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", move_and_copy)
        rc.train(config, tmp_path / "watched", InOrder(), progress=False)
    assert len(snapshots) >= 10
    for folder in snapshots:
        assert_same_run(straight, rc.train(config, folder, InOrder(), progress=False))


def test_the_agent_is_the_one_with_the_best_validation_score(pool, tmp_path, monkeypatch):
    balancing = np.float32([[0, 0], [0, 0], [0, 5], [0, 1], [0, 0]])
    readouts = iter([-balancing, balancing, 0 * balancing])
    monkeypatch.setattr(Evolution, "readout", lambda _: next(readouts))
    run = rc.train(tiny(**CARTPOLE, model="dense", validate_every=1), tmp_path, pool, progress=False)
    assert run.manifest["chosen"] == {"generation": 2, "validation": CARTPOLE["max_steps"]}
    np.testing.assert_array_equal(run.agent.readout, balancing)
    assert run.history.frames.diff()[1:].tolist() == (4 * run.history["mean"][1:]).tolist()


def test_training_and_evaluating_leave_keras_to_the_workers(tmp_path):
    code = f"""
import sys, rcrc_keras as rc
with rc.open_workers(1) as pool:
    rc.train(rc.Config(env="CartPole-v1", model="dense", generations=1, episodes=1), {str(tmp_path)!r}, pool)
    print(len(rc.evaluate({str(tmp_path)!r}, 2, workers=pool).scores), "keras" in sys.modules)
"""
    assert run_python("-c", code).stdout.split() == ["2", "False"]


def test_evolve_learns_to_balance_a_pole(pool, tmp_path):
    search = {"recipe": "evolve", "search": "gradient", "sigma": 0.3, "generations": 12, "population": 16}
    config = tiny(env="CartPole-v1", model="dense", max_steps=100, validate_every=4, **search)
    run = rc.train(config, tmp_path, pool, progress=False)
    assert run.history["mean"][0] < 40
    assert rc.evaluate(run.agent, 4, workers=pool, progress=False).mean > 150


@pytest.mark.parametrize("skip", [1, 2])
def test_fit_readout_recovers_a_known_policy(skip):
    config = tiny(env="Pendulum-v1", input_scale=1, ridge=1e-12, frame_skip=skip, batch_size=3)
    teacher = random_agent(config, scale=0.1)
    episodes = (drive(teacher, gym.make(config.env, 20 + seed), seed)[:2] for seed in range(5))
    np.testing.assert_allclose(rc.fit_readout(config, episodes).readout, teacher.readout, atol=1e-3)


def test_fit_readout_copies_choices():
    observations = np.random.default_rng(0).normal(size=(200, 4))
    agent = rc.fit_readout(tiny(**CARTPOLE, model="dense"), [(observations, observations[:, 2] > 0)])
    assert [agent.act([0, 0, angle, 0], agent.initial_state())[0] for angle in (-1, 1)] == [0, 1]


@pytest.mark.parametrize(
    ("episodes", "message"),
    [
        ([], "at least one episode"),
        ([(np.zeros((3, 4)), [0, 1])], "Episode 0 .* 3 observations and 2 actions"),
        ([(np.zeros((1, 4)), [0]), (np.zeros((1, 4)), [2])], "Episode 1 .* not one of the environment's"),
        ([(np.zeros((1, 5)), [0])], r"shape \(4,\), got \(5,\)"),
    ],
)
def test_fit_readout_names_a_bad_episode(episodes, message):
    with pytest.raises(rc.InputError, match=message):
        rc.fit_readout(tiny(**CARTPOLE), episodes)
