"""What each preset costs outside its rollouts, and the speed on many cores that follows from it."""

import math
from collections.abc import Callable, Iterable, Iterator
from tempfile import TemporaryDirectory
from time import process_time, thread_time
from typing import Any

import numpy as np
import pandas as pd

from rcrc_keras.agents.rollout import score_readouts
from rcrc_keras.agents.stored import StoredAgent
from rcrc_keras.config import Config
from rcrc_keras.envs.spaces.interface import CAR_INTERFACE
from rcrc_keras.seeds import validation_seeds
from rcrc_keras.training.loop import train
from rcrc_keras.workers.dask_workers import Result, Workers, open_workers, split
from rcrc_keras.workers.jobs import Job, pack

PRESETS = ("paper", "evolve", "imitate")
CORES = (2, 16, 64, 256)
TIMED_GENERATIONS = 2
TIMED_LOOKS = 50  # of each episode of a batch
BYTES_A_SECOND = 125e6  # 1 Gbit/s


def run(configs: Iterable[Config] | None = None, cores: Iterable[int] = CORES) -> pd.DataFrame:
    """Times are CPU seconds. The last columns are estimates for episodes that all run to `max_steps`."""
    rows = []
    with open_workers(1) as workers:
        for config in configs or map(Config.from_yaml, PRESETS):
            episodes, costs = config.population * config.episodes, {}
            for count in cores:
                sized = config.replace(batch_size=min(config.batch_size, math.ceil(episodes / count)))
                batches = split(episodes, sized.batch_size)
                if sized.batch_size not in costs:
                    (frame,) = workers.map(_frame_seconds, [(config, len(batches[0]))])
                    costs[sized.batch_size] = frame, *_coordination(sized, workers)
                frame, serial, sent, returned = costs[sized.batch_size]
                rollouts = math.ceil(len(batches) / count) * len(batches[0]) * config.max_steps * frame
                seconds = rollouts + serial + (sent + returned) / BYTES_A_SECOND
                rows.append(
                    {
                        "preset": config.recipe,
                        "cores": count,
                        "batch_size": sized.batch_size,
                        "batches": len(batches),
                        "ms a frame": 1000 * frame,
                        "serial ms": 1000 * serial,
                        "MB out": sent / 1e6,
                        "MB back": returned / 1e6,
                        "estimated s": seconds,
                        "estimated % serial": 100 * serial / (rollouts + serial),
                    }
                )
    return pd.DataFrame(rows)


class _Watched(Workers):
    """Notes this thread's CPU time whenever jobs go out, and keeps the jobs and one of their results."""

    def __init__(self, workers: Workers) -> None:
        super().__init__(workers.client)
        self.rounds: list[dict[str, Any]] = []

    def results(self, function: Callable[..., Result], jobs: Iterable[tuple]) -> Iterator[Result]:
        jobs = list(jobs)
        sent = [Job(function, job, self._registry, self._check) for job in jobs]
        self.rounds.append({"began": thread_time(), "function": function, "jobs": sent})
        for result in super().results(function, jobs):
            self.rounds[-1]["result"] = result
            yield result


def _coordination(config: Config, workers: Workers) -> tuple[float, int, int]:
    """A generation's CPU seconds in this process, scheduler included, and its bytes out and back.

    None of them depends on the length of the episodes, which are therefore cut short.
    """
    short = config.replace(max_steps=2 * config.frame_skip, teacher_generations=1, validation_episodes=1)
    short, watched = short.replace(generations=1 + TIMED_GENERATIONS), _Watched(workers)
    with TemporaryDirectory() as folder:
        train(short, folder, watched, progress=False)
    playing = [jobs for jobs in watched.rounds if jobs["function"] is not StoredAgent.as_file]
    *generations, validation = playing[-1 - TIMED_GENERATIONS :]
    serial = (validation["began"] - generations[0]["began"]) / TIMED_GENERATIONS
    jobs, result = generations[-1]["jobs"], generations[-1]["result"]
    sent, returned = [len(job.parcel()) for job in jobs], len(pack(result))
    return serial + _dask_seconds(sent, returned, workers), sum(sent), len(jobs) * returned


def _dask_seconds(sent: list[int], returned: int, workers: Workers) -> float:
    """The CPU time of Dask's threads, on jobs that only move as many bytes. Idle, they use a little too."""
    began = process_time() - thread_time()
    workers.map(lambda _: bytes(returned), [(bytes(size),) for size in sent])
    return process_time() - thread_time() - began


def _frame_seconds(config: Config, episodes: int) -> float:
    """The faster of two rounds, since the first also builds the extractor and the tracks."""
    config = config.replace(max_steps=TIMED_LOOKS * config.frame_skip)
    readout, seeds = np.zeros(CAR_INTERFACE.readout_shape(config)), validation_seeds(episodes).tolist()

    def one_round() -> float:
        began = process_time()
        frames = score_readouts(config, readout, seeds, True).frames.sum()
        return (process_time() - began) / frames

    return min(one_round(), one_round())
