import os
import threading
from contextlib import closing

import pytest
from rcrc_kit import wait_until

from rcrc_keras.workers import gradual


@pytest.fixture
def workers():
    with closing(gradual.GradualWorkers(2)) as workers:
        yield workers


def test_light_work_stays_in_this_process(workers, monkeypatch):
    monkeypatch.setattr(gradual, "START_SECONDS", float("inf"))
    assert set(workers.results(os.getpid, [()] * 5)) == {os.getpid()}
    assert workers.count == 1


@pytest.mark.parametrize("travels", [True, False])
def test_heavy_work_moves_to_other_processes_if_it_can(travels, workers, monkeypatch):
    monkeypatch.setattr(gradual, "START_SECONDS", 0)
    monkeypatch.setattr(gradual, "SHORTEST_JOB", 0)
    jobs = [(None if travels else threading.Lock(),)]
    assert list(workers.results(lambda _: os.getpid(), jobs)) == [os.getpid()]
    wait_until(workers._trial.done)
    assert workers.count == 1 + travels
    assert (list(workers.results(lambda _: os.getpid(), jobs)) != [os.getpid()]) == travels
