"""What a run costs on this machine's processor, wherever it was trained: its work, at rates timed here."""

from collections.abc import Mapping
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


def hours_of(runs: Mapping[str, Run], generations: int) -> dict[str, pd.Series]:
    """Each run's CPU hours, from that many new generations.

    Timings take minutes, so the run folders keep them. They serve while all have one machine and release.
    """
    costs = {name: cost for name, run in runs.items() if (cost := _stored(run, generations))}
    setups = [cost.computed_with for cost in costs.values()]
    if len(costs) < len(runs) or any(setup != setups[0] for setup in setups):
        here = {"versions": versions(), "hardware": hardware()}
        costs = {name: cost for name, cost in costs.items() if cost.computed_with == here}
        costs |= {name: _measured(run, generations, here) for name, run in runs.items() if name not in costs}
    return {name: costs[name].hours(run) for name, run in runs.items()}


def _stored(run: Run, generations: int) -> Cost | None:
    with suppress(FileNotFoundError, ValidationError):
        cost = Cost.model_validate_json(checked_file(run.folder / COST_RECORD).read_bytes())
        if cost.timed_generations == generations:
            return cost
    return None


def _measured(run: Run, generations: int, setup: dict) -> Cost:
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
            pretraining_seconds=_pretraining_seconds(run, rate)
            if getattr(learner, "pretraining", None)
            else 0,
            computed_with=setup,
        )
    with replacing(run.folder / COST_RECORD) as partial:
        partial.write_text(cost.model_dump_json(indent=2) + "\n")
    return cost


def _pretraining_seconds(run: Run, frames_a_second: float) -> float:
    """The run's frames count the random play once, and each further network has it played again."""
    episodes = min(TIMED_EPISODES, run.config.world_episodes)
    learner = learner_for(run.config.replace(world_episodes=episodes))
    assert isinstance(learner, Evolution) and learner.pretraining
    pretraining, total = learner.pretraining, 0.0
    for name, play in pretraining.stages.items():
        batches, course = play(Workers()), pretraining.course(name)
        course.advance(1, batches)  # which compiles
        if steps := min(TIMED_STEPS, course.steps - 1):
            started = process_time()
            course.advance(steps, batches)
            total += (process_time() - started) * course.steps / steps
    replayed = (len(pretraining.stages) - 1) * pretraining.frames * run.config.world_episodes / episodes
    return total + replayed / frames_a_second
