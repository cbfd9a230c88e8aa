import os
import threading
from contextlib import closing

import pytest
from rcrc_kit import wait_until

import rcrc_keras as rc
from rcrc_keras.workers import gradual


@pytest.fixture
def workers():
    with closing(gradual.GradualWorkers(2)) as workers:
        yield workers


def test_light_work_stays_in_this_process(workers, monkeypatch):
    monkeypatch.setattr(gradual, "START_SECONDS", float("inf"))
    assert set(workers.results(os.getpid, [()] * 5)) == {os.getpid()}
    assert workers.count == 1


@pytest.mark.parametrize("obstacle", [None, "cannot be sent", "gives another result"])
def test_heavy_work_moves_to_other_processes_if_they_repeat_it(obstacle, workers, monkeypatch):
    monkeypatch.setattr(gradual, "START_SECONDS", 0)
    monkeypatch.setattr(gradual, "SHORTEST_JOB", 0)
    lock = threading.Lock() if obstacle == "cannot be sent" else None
    list(workers.results(lambda _: obstacle and os.getpid(), [(lock,)]))
    wait_until(workers._trial.done)
    assert (list(workers.results(os.getpid, [()])) == [os.getpid()]) == bool(obstacle)


def test_real_episodes_repeat_in_other_processes(workers, monkeypatch, tmp_path):
    monkeypatch.setattr(gradual, "START_SECONDS", 0)
    monkeypatch.setattr(gradual, "SHORTEST_JOB", 0)
    rc.train(
        rc.Config.from_yaml("evolve", env="Pendulum-v1", generations=1), tmp_path, workers, progress=False
    )
    wait_until(workers._trial.done)
    assert workers.count == 2
