"""What the rows of `race` add up to."""

import numpy as np
import pandas as pd

from rcrc_keras.experiments.suite.race import PEERS
from rcrc_keras.experiments.suite.tasks import TOLERANCE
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


def speed_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Seconds to the same score. Where the peer has not `arrived`, its figures are lower bounds."""
    return _beside_peers(rows[rows.quoted.notna()]).assign(
        we_arrived=lambda t: t.target >= t.quoted - TOLERANCE * t.quoted.abs() - 1e-9,
        ours=lambda t: t.seconds_to_target,
        our_command=lambda t: t.start_up + t.seconds_to_target,
        peer_command=lambda t: t.peer_start_up + t.peer_seconds,
    )[
        [
            "group",
            "task",
            "preset",
            "seed",
            "peer",
            "target",
            "we_arrived",
            "ours",
            "peer_seconds",
            "ratio",
            "arrived",
            "peer_best",
            "our_command",
            "peer_command",
        ]
    ]


def geometric_means(speeds: pd.DataFrame) -> pd.DataFrame:
    """Without the runs in which we missed the threshold, where the peer had to match our luckiest score."""
    ratios = speeds[speeds.we_arrived].groupby(["group", "peer"], sort=False).ratio
    return ratios.agg(
        tasks="size", geometric_mean=lambda r: np.exp(np.log(r).mean()), least="min"
    ).reset_index()


def equal_time_table(rows: pd.DataFrame) -> pd.DataFrame:
    """Test scores of the tasks with no quoted score, where the peer got as long as we took."""
    return _beside_peers(rows[rows.quoted.isna()])[
        ["task", "seed", "seconds", "test", "peer", "peer_seconds", "peer_test", "random"]
    ]


def _beside_peers(rows: pd.DataFrame) -> pd.DataFrame:
    keys = {key: f"peer_{key}" for key in ("seconds", "best", "test", "start_up")} | {
        "ratio": "ratio",
        "arrived": "arrived",
    }
    tables = [
        rows.assign(peer=library, **{new: rows.get(f"{library}_{key}", np.nan) for key, new in keys.items()})
        for library in PEERS
    ]
    return pd.concat(tables).dropna(subset="peer_seconds").sort_index(kind="stable").reset_index(drop=True)
