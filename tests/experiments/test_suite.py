import pandas as pd
import pytest

import rcrc_keras as rc
from rcrc_keras.experiments.suite import tables
from rcrc_keras.experiments.suite.race import peer_columns
from rcrc_keras.experiments.suite.tasks import suite_tasks
from rcrc_keras.settings.presets import read_preset


def test_a_task_is_reached_by_its_median_within_three_per_cent():
    scores = {"near": [-102.9, -500, -90], "far": [-103.1, -104, 0]}
    rows = pd.DataFrame([(task, x) for task, own in scores.items() for x in own], columns=["task", "test"])
    rows = rows.assign(group="", preset="", quoted=-100, random=0, frames=0, seconds=0)
    assert tables.score_table(rows).reached.tolist() == ["yes", "no"]


@pytest.mark.parametrize(("last", "arrived"), [(7, True), (6.9, False)])
def test_the_ratio_is_the_peers_last_time_over_ours_to_the_target(last, arrived):
    curve = [{"seconds": 1, "validation": 0}, {"seconds": 30, "validation": last}]
    found = peer_columns({"curve": curve, "test": None, "start_up": 0}, {"target": 7, "seconds_to_target": 2})
    assert (found["ratio"], found["arrived"]) == (15, arrived)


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
