import json
import subprocess
import sys

import pandas as pd
import pytest

import rcrc_keras as rc
from rcrc_keras.envs.environment import Environment
from rcrc_keras.experiments.suite import race, stopwatch, tables, timed
from rcrc_keras.experiments.suite.tasks import suite_tasks
from rcrc_keras.settings.presets import read_preset


def test_a_task_is_reached_by_its_median_within_three_per_cent():
    scores = {"near": [-102.9, -500, -90], "far": [-103.1, -104, 0]}
    rows = pd.DataFrame([(task, x) for task, own in scores.items() for x in own], columns=["task", "test"])
    rows = rows.assign(group="", preset="", quoted=-100, random=0, frames=0, seconds=0)
    assert tables.score_table(rows).reached.tolist() == ["yes", "no"]


@pytest.mark.parametrize(("last", "arrived"), [(485, True), (484, False)])
def test_the_ratio_is_of_median_times_and_a_seed_that_fell_short_is_the_slowest(last, arrived):
    ends = {"ours": [(1, 500), (2, 490), (9, 500)], "sbx": [(30, last), (50, 100), (20, 500)]}
    rows = pd.DataFrame(
        {"task": "cartpole", "side": side, "start_up": 3, "curve": [{"seconds": time, "validation": score}]}
        for side, seeds in ends.items()
        for time, score in seeds
    )
    runs = pd.DataFrame({"task": ["cartpole"], "preset": "evolve", "command": 4})
    (row,) = tables.speed_table(runs, rows).itertuples()
    assert (row.ratio, row.peer_arrived, row.peer_command) == (15, arrived, 33)


def test_the_stopwatch_stands_still_during_validation(monkeypatch):
    def play():
        clock[0] += 100
        return 1

    clock = [5]
    monkeypatch.setattr(stopwatch, "process_time", lambda: clock[0])
    watch = stopwatch.Stopwatch(target=2, limit=3, due=0)
    for _ in range(2):
        assert watch.goes_on
        clock[0] += 2
        watch.validate(0, play)
    assert ([point["seconds"] for point in watch.curve], watch.goes_on) == ([2, 4], False)


def test_on_pictures_the_stopwatch_counts_an_engine_that_runs_or_has_ended():
    watch = stopwatch.Stopwatch(target=1, limit=9, due=0, on_pictures=True)
    busy = "import time\nwhile time.process_time() < 0.3: pass\nprint(flush=True)\ninput()"
    with subprocess.Popen([sys.executable, "-c", busy], stdin=-1, stdout=-1) as engine:
        engine.stdout.readline()
        assert watch.seconds > 0.25
        engine.communicate(b"\n")
    assert watch.seconds > 0.25


def test_on_pictures_we_chase_the_peers_best_score_on_gymnasium_itself(monkeypatch, tmp_path):
    def reply(module, request):
        asked.append(json.loads(request))
        points = [(10, 5), (40, 9), (60, 7)] if module.endswith("peer") else [(2, 3), (8, 9)]
        return json.dumps({"curve": [{"seconds": time, "validation": score} for time, score in points]})

    asked = []
    monkeypatch.setattr(race, "_call", reply)
    monkeypatch.setattr(race, "version", str)
    row = race.catch_up(*suite_tasks(["car-racing"]), 0, 60, tmp_path)
    assert (row["target"], row["our_arrived"], row["ratio"]) == (9, True, 5)
    peer, ours = asked
    config = rc.Config.from_yaml(ours["preset"], **ours["settings"])
    assert (ours["target"], ours["limit"], config.validation_episodes) == (9, 60, peer["episodes"])
    assert not Environment.of(config).is_simulated


def test_a_timed_run_learns_as_train_does(tmp_path):
    settings = {"env": "CartPole-v1", "validation_episodes": 4, "generation_frames": 200, "max_frames": 1500}
    last = rc.train(
        rc.Config.from_yaml("evolve", validation_share=None, **settings), tmp_path, 1
    ).history.iloc[-1]
    point = timed.train("evolve", settings, 1000, 1500)["curve"][-1]
    assert (point["frames"], point["validation"]) == (last.frames, last.validation)


def test_a_tuned_preset_changes_at_most_three_settings_of_its_own_task():
    tasks = suite_tasks(["control"])
    assert len(tasks) == 12
    for task in tasks:
        for name in task.presets[1:]:
            assert rc.Config.from_yaml(name).env == task.env
            assert len(read_preset(name).keys() - {"recipe", "env"}) <= 3


def test_an_unknown_task_is_named():
    with pytest.raises(rc.InputError, match="Did you mean 'hopper'"):
        suite_tasks(["hoper"])
