"""The training loop that every recipe shares."""

import sys
from pathlib import Path
from time import monotonic
from typing import TYPE_CHECKING

import numpy as np
from threadpoolctl import threadpool_limits

from rcrc_keras.agents.rollout import Episodes, check_fingerprint, fingerprint, score_readouts
from rcrc_keras.agents.stored import RUN_AGENT, StoredAgent
from rcrc_keras.config import Config
from rcrc_keras.envs.arena import interface_of
from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.errors import InputError, first_line
from rcrc_keras.files import replacing
from rcrc_keras.progress import progress_bar
from rcrc_keras.seeds import validation_seeds
from rcrc_keras.training.cma.learner import Evolution
from rcrc_keras.training.curriculum import episode_seeds, hardest_seeds
from rcrc_keras.training.event_log import EventLog
from rcrc_keras.training.gradient.learner import PolicyGradient
from rcrc_keras.training.imitation.learner import Imitation
from rcrc_keras.training.learner import Search, under, within
from rcrc_keras.training.runs import CHECKPOINT, Checkpoint, Run
from rcrc_keras.workers.dask_workers import Workers, check_worker_count, open_workers, split

if TYPE_CHECKING:
    from distributed import Client


def train(
    config: Config,
    out: str | Path,
    workers: int | Workers | None = None,
    scheduler: str | Client | None = None,
    progress: bool = True,
    tensorboard: bool = False,
) -> Run:
    """Train a readout into the run folder `out`. The same call again resumes, or returns a finished run.

    With `tensorboard`, the whole history is also kept as TensorBoard events in that folder.
    """
    if not isinstance(config, Config):
        raise InputError(f"train needs a Config, such as Config.from_yaml('evolve'); got {config!r}.")
    check_worker_count(workers)
    run, interface = Run(out), interface_of(config)
    log = EventLog(run.folder) if tensorboard else None
    if run.is_complete(config):
        if log:
            log.catch_up(run.history.to_dict("records"))
        return run
    search, batches = search_for(config, interface), useful_workers(config)
    # One thread here too, so that the number of cores cannot change the rounding.
    with run.claimed(config), threadpool_limits(1):
        checkpoint = _resume(run, search)
        if progress and isinstance(workers, int) and workers > batches:
            print(f"These settings have work for {batches} workers; see batch_size.", file=sys.stderr)
        with open_workers(workers, scheduler, useful=batches) as pool:
            training = _Training(run, config, interface, search, pool.knowing(config.env), checkpoint)
            training.to_the_end(progress, log)
    return run


def useful_workers(config: Config) -> int:
    """The batches of a generation or of a validation, whichever has more."""
    return len(split(max(config.population * config.episodes, config.validation_episodes), config.batch_size))


def validation_scores(config: Config, readout: np.ndarray, episodes: int, workers: Workers) -> np.ndarray:
    """Whole episodes, in float32 as the saved agent will play them."""
    config, seeds = config.replace(precision="float32"), validation_seeds(episodes)
    jobs = [(config, readout, seeds[batch], True) for batch in split(episodes, config.batch_size)]
    return Episodes.join(workers.map(score_readouts, jobs)).scores


def search_for(config: Config, interface: Interface) -> Search:
    """Also the check that the search can handle a readout of this shape."""
    if config.recipe == "imitate":
        return Imitation(config, interface)
    return (Evolution if config.search == "cma" else PolicyGradient)(config, interface)


def _resume(run: Run, search: Search) -> Checkpoint | None:
    checkpoint = run.read_checkpoint()
    if checkpoint:
        try:
            _restore(search, checkpoint)
        except (KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{run.folder / CHECKPOINT} does not fit its run ({first_line(error)}), so it cannot be used."
            ) from None
    return checkpoint


def _restore(search: Search, checkpoint: Checkpoint) -> None:
    blank, stored = search.state(), within("search", checkpoint.arrays)
    for key in blank.keys() & stored.keys():
        if blank[key].size > 1 and (stored[key].shape != blank[key].shape or np.isnan(stored[key]).any()):
            raise ValueError(f"{key} has a wrong shape or holds NaN")
    search.restore(stored)
    readout = search.readout()
    if {readout.shape, checkpoint.arrays.get("chosen", readout).shape} != {search.shape}:
        raise ValueError("a readout has a wrong shape")


class _Training:
    def __init__(
        self,
        run: Run,
        config: Config,
        interface: Interface,
        search: Search,
        workers: Workers,
        checkpoint: Checkpoint | None,
    ) -> None:
        self.run, self.config, self.interface = run, config, interface
        self.search = search
        self.started = monotonic() - (checkpoint.seconds if checkpoint else 0)
        self.checkpoint = checkpoint or Checkpoint(workers.everywhere(fingerprint, config, interface))
        self.workers = workers.checking(check_fingerprint, config, interface, self.checkpoint.fingerprint)
        self.workers.everywhere(fingerprint, config, interface)  # a mismatch shows before anything is written

    def to_the_end(self, progress: bool, log: EventLog | None) -> None:
        config, history = self.config, self.checkpoint.history
        if config.generations < len(history):
            raise InputError(f"{self.run.folder} already has {len(history)} generations.")
        self.run.write_manifest(config)
        self.run.write_history(self.checkpoint)
        if log:
            log.catch_up(history)
        for _ in self.search.prepare(self.workers, progress):
            self._save_checkpoint()
        bar = progress_bar(
            total=config.generations, initial=len(history), desc="Training", unit="gen", disable=not progress
        )
        with bar:
            while len(history) < config.generations:
                history.append(self._generation(len(history) + 1))
                self._save_checkpoint()
                if log:
                    log.add(history[-1])
                bar.set_postfix_str(self._status(), refresh=False)
                bar.update()
        # A last validation off the schedule stays out of the checkpoint, so it cannot change a longer run.
        if config.generations % config.validate_every:
            self._validate(config.generations)
        self._save_agent()
        self.run.write_manifest(config, self.checkpoint.chosen)

    def _generation(self, number: int) -> dict[str, float]:
        history = self.checkpoint.history
        seeds = episode_seeds(self.config, number, self.checkpoint.arrays.get("hardest", np.empty(0, int)))
        generation = self.search.advance(number, seeds, self.workers)
        self.checkpoint.arrays["hardest"] = hardest_seeds(self.config, seeds, generation.played.scores)
        candidates = generation.played.scores.reshape(self.config.population, -1).mean(axis=1)
        frames = int(generation.played.frames.sum()) + generation.extra_frames
        validation = self._validate(number) if number % self.config.validate_every == 0 else np.nan
        return {
            "generation": number,
            "frames": frames + (history[-1]["frames"] if history else 0),
            "seconds": round(monotonic() - self.started, 2),
            "best": candidates.max(),
            "mean": candidates.mean(),
            "worst": candidates.min(),
            "sigma": generation.sigma,
            "validation": validation,
        }

    def _validate(self, number: int) -> float:
        config, checkpoint, readout = self.config, self.checkpoint, self.search.readout()
        score = float(validation_scores(config, readout, config.validation_episodes, self.workers).mean())
        if not checkpoint.chosen or score >= checkpoint.chosen["validation"]:
            checkpoint.chosen = {"generation": number, "validation": score}
            checkpoint.arrays["chosen"] = readout.copy()
            self._save_agent()
        return score

    def _save_agent(self) -> None:
        """A worker makes the file, because it has Keras loaded already."""
        checkpoint = self.checkpoint
        agent = StoredAgent(self.config, self.interface, checkpoint.fingerprint, checkpoint.arrays["chosen"])
        (contents,) = self.workers.map(StoredAgent.as_file, [(agent,)])
        with replacing(self.run.folder / RUN_AGENT) as partial:
            partial.write_bytes(contents)

    def _save_checkpoint(self) -> None:
        self.checkpoint.seconds = monotonic() - self.started
        self.checkpoint.arrays |= under("search", self.search.state())
        self.run.write_checkpoint(self.checkpoint)

    def _status(self) -> str:
        row, chosen = self.checkpoint.history[-1], self.checkpoint.chosen
        validation = f", validation {chosen['validation']:.0f}" if chosen else ""
        return f"mean {row['mean']:.0f}{validation}, {row['frames'] / row['seconds']:,.0f} frames/s"
