import sys
from functools import partial

import gymnasium as gym
import numpy as np
import pytest
from rcrc_kit import CARTPOLE, Toy, tiny

import rcrc_keras as rc
from rcrc_keras.training.budget import reason_to_stop
from rcrc_keras.training.cma.learner import Evolution


def history(*validations):
    rows = enumerate(validations, 1)
    return [
        {"generation": n, "frames": 100 * n, "seconds": 30 * n, "mean": 0, "validation": v} for n, v in rows
    ]


@pytest.mark.parametrize(
    ("budget", "validations", "ends_after", "words"),
    [
        ({"generations": 3}, [1, 2, 3, 4], 3, "3 generations"),
        ({"max_frames": 150}, [1, 2, 3], 2, "150 frames"),
        ({"max_minutes": 1.2}, [1, 2, 3, 4], 3, "1.2 minutes"),
        ({"target_score": 0}, [-1, np.nan, 0, 5], 3, "target of 0.0"),
        ({"plateau": 3}, [1, 9, 9, np.nan, 9.01, 20], 5, "since generation 2"),
        ({"plateau": 1}, [1, 2, 3, 4, 5, 6, 0, 0, 0, 0], 9, "since generation 6"),
    ],
)
def test_a_run_ends_at_its_first_budget_and_says_which(budget, validations, ends_after, words):
    config = tiny(**{"generations": 99} | budget)
    reasons = [reason_to_stop(config, history(*validations[:count])) for count in range(ends_after + 1)]
    assert not any(reasons[:-1])
    assert words in reasons[-1]


def test_a_budget_of_the_users_takes_the_place_of_the_presets():
    pole, car = (rc.Config.from_yaml("evolve", env=env) for env in ("CartPole-v1", "CarRacing-v3"))
    assert pole.plateau == pole.replace(target_score=500).plateau > 0
    assert pole.replace(max_frames=10**6).plateau is None
    assert pole.replace(max_frames=10**6, plateau=3).plateau == 3
    assert car.generations == 325 < car.replace(max_minutes=60).generations


def test_a_raised_budget_continues_the_run_and_a_lowered_one_is_refused(tmp_path):
    config = tiny(**CARTPOLE, generations=99, max_frames=100)
    first = rc.train(config, tmp_path, 1, progress=False).history
    run = rc.train(config.replace(max_frames=400), tmp_path, 1, progress=False)
    assert run.history[: len(first)].equals(first)
    assert run.history.frames.iloc[-2] < 400 <= run.history.frames.iloc[-1]
    assert "400 frames" in run.manifest["stopped"]
    with pytest.raises(rc.InputError, match="would have stopped earlier"):
        rc.train(config, tmp_path, 1)


def test_validations_keep_to_their_share_of_the_frames(tmp_path):
    config = tiny(
        env="Pendulum-v1", generations=7, validate_every=1, validation_episodes=4, validation_share=0.25
    )
    assert rc.train(config, tmp_path, 1, progress=False).history.dropna().generation.tolist() == [3, 6]


def test_the_default_stops_by_itself(tmp_path):
    run = rc.train(rc.Config.from_yaml("evolve", env="CartPole-v1", max_steps=30), tmp_path, progress=False)
    assert "had not improved" in run.manifest["stopped"]
    assert run.manifest["chosen"]["validation"] == 30


def test_a_stored_runs_budgets_give_way_to_a_new_one():
    stored = rc.Config.from_stored(rc.Config.from_yaml("evolve", env="CartPole-v1").model_dump())
    assert stored.plateau
    assert stored.replace(max_frames=10**6).plateau is None


def test_interrupting_a_longer_run_keeps_the_better_agent_that_it_had_ended_with(tmp_path, monkeypatch):
    config = tiny(**CARTPOLE, model="dense", generations=3)
    balancing, advance = np.float32([[0, 0], [0, 0], [0, 5], [0, 1], [0, 0]]), Evolution.advance
    monkeypatch.setattr(
        Evolution, "readout", lambda self: balancing * (1 if self._cma.generations == 3 else -1)
    )
    monkeypatch.setattr(Evolution, "advance", lambda self, n, w: advance(self, n, w) if n < 5 else sys.exit())
    rc.train(config, tmp_path, 1, progress=False)
    for _ in range(2):
        with pytest.raises(SystemExit):
            rc.train(config.replace(generations=9), tmp_path, 1, progress=False)
        np.testing.assert_array_equal(rc.load_agent(tmp_path).readout, balancing)


@pytest.mark.parametrize(("changes", "notices"), [({}, 1), ({"max_steps": 1000}, 0)])
def test_training_says_once_that_it_cuts_episodes_short(changes, notices, tmp_path, capsys):
    endless = partial(Toy, gym.spaces.Discrete(2), gym.spaces.Discrete(2))
    small = {"generations": 2, "episodes": 1, "validation_episodes": 1, "validation_share": None}
    rc.train(rc.Config.from_yaml("evolve", env=endless, **small | changes), tmp_path, 1, progress=False)
    assert capsys.readouterr().err.count("after 1,000 frames") == notices
