"""What the rows of `our_runs` and `race` add up to."""

from typing import Any

import numpy as np
import pandas as pd

from rcrc_keras.experiments.suite.race import OURS
from rcrc_keras.experiments.suite.tasks import TOLERANCE, suite_tasks
from rcrc_keras.scores import shown


def score_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Medians over the seeds. A task is reached when its median is close to the quoted score, or above."""
    table = rows.groupby(["group", "task", "preset"], sort=False).agg(
        quoted=("quoted", "median"),
        median=("test", "median"),
        seeds=("test", lambda scores: ", ".join(map(shown, scores))),
        random=("random", "median"),
        frames=("frames", "median"),
        seconds=("seconds", "median"),
    )
    is_reached = table["median"] >= table.quoted - TOLERANCE * table.quoted.abs()
    table.insert(3, "reached", is_reached.map({True: "yes", False: "no"}).where(table.quoted.notna(), ""))
    return table.reset_index()


def speed_table(runs: pd.DataFrame, timed: pd.DataFrame) -> pd.DataFrame:
    """Median seconds to the threshold. Where a side's median seed did not arrive, they are a lower bound."""
    rows = []
    for task in suite_tasks(list(timed.task[timed.side == OURS].unique())):
        sides = {
            side: _arrival(own, task.threshold)
            for side, own in timed[timed.task == task.name].groupby("side")
        }
        ours = sides.pop(OURS)
        command = runs.command[(runs.task == task.name) & (runs.preset == task.presets[-1])].median()
        rows += [
            {"group": task.group, "task": task.name, "peer": name, "target": task.threshold}
            | {f"our_{key}": ours[key] for key in ("each_seed", "seconds", "arrived")}
            | {f"peer_{key}": peer[key] for key in ("each_seed", "seconds", "arrived", "best")}
            | {"ratio": peer["seconds"] / ours["seconds"], "our_command": command}
            | {"peer_command": peer["start_up"] + peer["seconds"]}
            for name, peer in sides.items()
        ]
    return pd.DataFrame(rows)


def _arrival(seeds: pd.DataFrame, target: float) -> dict[str, Any]:
    """A seed that did not arrive counts as slower than all that did."""
    ends = [(curve[-1]["validation"] < target, curve[-1]["seconds"]) for curve in seeds.curve]
    is_short, seconds = sorted(ends)[len(ends) // 2]
    return {
        "each_seed": ", ".join(f"{'over ' * short}{time:.3g}" for short, time in ends),
        "seconds": seconds,
        "arrived": not is_short,
        "best": max(point["validation"] for curve in seeds.curve for point in curve),
        "start_up": seeds.start_up.median(),
    }


def geometric_means(speeds: pd.DataFrame) -> pd.DataFrame:
    """Over the tasks in which we arrived. The others are named, since their ratio is no lower bound."""
    return pd.DataFrame(
        {"group": group, "peer": peer, "tasks": len(ratios := own.ratio[own.our_arrived])}
        | {"geometric_mean": np.exp(np.log(ratios).mean()), "least": ratios.min()}
        | {"we_did_not_arrive": ", ".join(own.task[~own.our_arrived])}
        for (group, peer), own in speeds.groupby(["group", "peer"], sort=False)
    )


def equal_time_table(runs: pd.DataFrame, timed: pd.DataFrame) -> pd.DataFrame:
    """Test scores of the tasks with no quoted score, where the peer got as long as we took."""
    peers = timed.dropna(subset="test").rename(columns={"side": "peer", "test": "peer_test"})
    peers["peer_seconds"] = [curve[-1]["seconds"] for curve in peers.curve]
    table = runs.merge(peers, on=["task", "seed"])
    return table[["task", "seed", "seconds", "test", "peer", "peer_seconds", "peer_test", "random"]]
