"""What a run costs on this machine's processor, wherever it was trained: its work, at rates timed here."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from time import process_time

import pandas as pd
from pydantic import BaseModel, ValidationError

from rcrc_keras.agents.stored import read_agent
from rcrc_keras.files import checked_file, replacing
from rcrc_keras.provenance import hardware, versions
from rcrc_keras.training.cma.learner import Evolution
from rcrc_keras.training.loop import learner_for
from rcrc_keras.training.runs import Run
from rcrc_keras.workers import Workers
from rcrc_keras.workers.jobs import one_thread

COST_RECORD = "cost.json"
TIMED_EPISODES, TIMED_STEPS = 128, 10  # of a world model's pretraining


class Cost(BaseModel):
    timed_generations: int
    frames_a_second: float  # of CPU time, with the search's own work
    pretraining_seconds: float
    computed_with: dict = {}

    def hours(self, run: Run) -> pd.Series:
        """CPU hours by the end of each generation. A validation episode counts at its full length."""
        config, history = run.config, run.history
        validated = history.validation.notna().cumsum() * config.validation_episodes * config.max_steps
        return (self.pretraining_seconds + (history.frames + validated) / self.frames_a_second) / 3600


def cost_of(run: Run, generations: int) -> Cost:
    """From that many new generations. It is kept in the run folder, since it takes minutes."""
    with suppress(FileNotFoundError, ValidationError):
        cost = Cost.model_validate_json(checked_file(run.folder / COST_RECORD).read_bytes())
        if cost.timed_generations == generations:
            return cost
    learner, workers = learner_for(run.config), Workers()
    extractor = replace(learner.player.extractor, arrays=read_agent(run).extractor.arrays)
    learner.player = replace(learner.player, extractor=extractor)
    with one_thread():
        list(learner.prepare(workers, progress=False))
        started = process_time()
        # Numbered from 2, since the first counts the frames of what came before it.
        frames = sum(learner.advance(number + 2, workers)["frames"] for number in range(generations))
        rate = frames / (process_time() - started)
        cost = Cost(
            timed_generations=generations,
            frames_a_second=rate,
            pretraining_seconds=_pretraining_seconds(run) if getattr(learner, "pretraining", None) else 0,
            computed_with={"versions": versions(), "hardware": hardware()},
        )
    with replacing(run.folder / COST_RECORD) as partial:
        partial.write_text(cost.model_dump_json(indent=2) + "\n")
    return cost


def _pretraining_seconds(run: Run) -> float:
    episodes = min(TIMED_EPISODES, run.config.world_episodes)
    learner = learner_for(run.config.replace(world_episodes=episodes))
    assert isinstance(learner, Evolution) and learner.pretraining
    total = 0.0
    for name, play in learner.pretraining.stages.items():
        seconds, batches = _timed(play, Workers())
        total += seconds * run.config.world_episodes / episodes
        course = learner.pretraining.course(name)
        course.advance(1, batches)  # which compiles
        if steps := min(TIMED_STEPS, course.steps - 1):
            total += _timed(course.advance, steps, batches)[0] * course.steps / steps
    return total


def _timed[R](function: Callable[..., R], *arguments: object) -> tuple[float, R]:
    started = process_time()
    result = function(*arguments)
    return process_time() - started, result
