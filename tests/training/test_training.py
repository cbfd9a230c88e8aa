import shutil
from pathlib import Path

import numpy as np
import pytest
from rcrc_kit import CARTPOLE, assert_same_run, register_toy, run_python, tiny

import rcrc_keras as rc
from rcrc_keras.training import loop
from rcrc_keras.training.cma.learner import Evolution

RECIPES = {
    "cma": {},
    "cma components": {"components": 3, "step_size_rule": "tpa", "covariance": "diagonal", "replay": 0.5},
    "gradient": {"recipe": "evolve", "search": "gradient", "frame_skip": 2, "half_life": 2, "patience": 9},
    "smoothed": {"search": "gradient", "smoothing": 5},
    "imitate": {"recipe": "imitate", "teacher_generations": 2, "polish_after": 2},
}


@pytest.mark.parametrize("recipe", RECIPES)
def test_two_workers_stopped_and_resumed_equal_one_uninterrupted(recipe, pool, tmp_path):
    config = tiny(**RECIPES[recipe], generations=5)
    straight = rc.train(config, tmp_path / "straight", 1, progress=False)
    for generations in (1, 3, 5):  # each leg ends with a validation that the straight run does not have
        resumed = rc.train(config.replace(generations=generations), tmp_path / "legs", pool, progress=False)
    assert_same_run(straight, resumed)
    assert resumed.history.generation.tolist() == [1, 2, 3, 4, 5]
    assert resumed.history.seconds.is_monotonic_increasing
    assert resumed.manifest["uses_teacher"] == (recipe == "imitate")


@pytest.mark.parametrize("recipe", RECIPES)
def test_a_run_cut_off_after_every_file_that_it_writes_ends_the_same(recipe, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_SECONDS", 0)
    config = tiny(**RECIPES[recipe])
    straight = rc.train(config, tmp_path / "straight", 1, progress=False)
    snapshots, move = [], Path.replace

    def move_and_copy(source, target):
        move(source, target)
        if target.parent.name == "watched":
            snapshots.append(shutil.copytree(target.parent, tmp_path / f"cut-{len(snapshots)}"))

    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", move_and_copy)
        rc.train(config, tmp_path / "watched", 1, progress=False)
    assert len(snapshots) >= 10
    for folder in snapshots:
        assert_same_run(straight, rc.train(config, folder, 1, progress=False))


def test_the_agent_is_the_one_with_the_best_validation_score(tmp_path, monkeypatch):
    balancing = np.float32([[0, 0], [0, 0], [0, 5], [0, 1], [0, 0]])
    readouts = iter([-balancing, balancing, 0 * balancing])
    monkeypatch.setattr(Evolution, "readout", lambda _: next(readouts))
    run = rc.train(tiny(**CARTPOLE, model="dense", validate_every=1), tmp_path, 1, progress=False)
    assert run.manifest["chosen"] == {"generation": 2, "validation": CARTPOLE["max_steps"]}
    np.testing.assert_array_equal(run.agent.readout, balancing)
    assert run.history.frames.diff()[1:].tolist() == (4 * run.history["mean"][1:]).tolist()


def test_training_and_evaluating_do_not_import_keras(tmp_path):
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


@pytest.mark.parametrize("size", [97, 128])
def test_a_picture_larger_than_the_simulators_trains(size, tmp_path):
    cnn = {"model": "rcrc", "filters": (2,), "kernels": (3,), "strides": (4,)}
    run = rc.train(tiny(**cnn, image_size=size, generations=1, max_steps=3), tmp_path, 1, progress=False)
    assert run.history.frames.tolist() == [12]


def test_the_bar_shows_a_small_score(tmp_path, monkeypatch, capsys):
    rc.train(tiny(env=register_toy(monkeypatch, reward=0.001)), tmp_path, 1)
    assert "mean 0.0160, validation 0.0160" in capsys.readouterr().err


def test_quick_generations_are_saved_when_an_error_ends_the_run(tmp_path, monkeypatch):
    config, advance = tiny(**CARTPOLE, generations=5), Evolution.advance

    def fail_after_learning(learner, number, workers):
        row = advance(learner, number, workers)
        if number == 4:
            raise KeyboardInterrupt
        return row

    with monkeypatch.context() as patch:
        patch.setattr(loop, "SAVE_SECONDS", 1e9)
        patch.setattr(Evolution, "advance", fail_after_learning)
        with pytest.raises(KeyboardInterrupt):
            rc.train(config, tmp_path / "stopped", 1, progress=False)
    assert len(rc.Run(tmp_path / "stopped").history) == 3
    assert_same_run(
        *(rc.train(config, tmp_path / name, 1, progress=False) for name in ("stopped", "straight"))
    )
