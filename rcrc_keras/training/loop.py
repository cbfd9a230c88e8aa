"""The training loop that every learner shares: budgets, validation and checkpoints."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Any

import numpy as np

from rcrc_keras.agents.rollout import Episodes, Player
from rcrc_keras.agents.stored import RUN_AGENT, StoredAgent, read_agent
from rcrc_keras.config import Config
from rcrc_keras.envs.environment import Environment
from rcrc_keras.envs.factories import in_use
from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.errors import InputError, first_line
from rcrc_keras.models.extractors.extractor import extractor_for
from rcrc_keras.progress import progress_bar, tell
from rcrc_keras.scores import shown
from rcrc_keras.seeds import validation_seeds
from rcrc_keras.settings.groups import MAX_GENERATIONS
from rcrc_keras.training.budget import is_validation_due, reason_to_stop
from rcrc_keras.training.checkpoint import Checkpoint
from rcrc_keras.training.event_log import EventLog
from rcrc_keras.training.fine_tuning import Start
from rcrc_keras.training.fitting import typical_pictures
from rcrc_keras.training.learner import Learner, under, within
from rcrc_keras.training.migration import checkpoint_from_format_1
from rcrc_keras.training.runs import CHECKPOINT, Run
from rcrc_keras.workers import Workers, check_worker_count, open_workers
from rcrc_keras.workers.jobs import one_thread

SAVE_SECONDS = 1.0  # quicker generations share a checkpoint, or they would mostly wait for the disk
QUICK_SAVE, LONGEST_WAIT = 0.02, 60  # seconds; after a slower save, the next is put off in proportion
STATUS_GENERATIONS = 50  # that the shown speed is over, so that it leaves out any pretraining


def train(
    config: Config,
    out: str | Path,
    workers: int | Workers | None = None,
    scheduler: Any = None,
    progress: bool = True,
    tensorboard: bool = False,
    start_from: Any = None,
) -> Run:
    """Train a readout. The same call again resumes, or returns the finished run.

    Args:
        config: The settings.
        out: The run folder.
        workers: How many local processes play, or what `open_workers` gave. By default one for each core.
        scheduler: A Dask address or client, to play on a cluster instead.
        progress: Show a progress bar.
        tensorboard: Also keep the history as TensorBoard events in the folder.
        start_from: An agent, its file, a run or a shipped name, to fine-tune. Its fixed network takes the
            place of the preset's, and it remains the run's agent until a later one validates as well.

    Example:
        >>> config = rc.Config.from_yaml("evolve", env="CartPole-v1", generations=2, seed=1)
        >>> len(rc.train(config, "tuned", start_from=run, progress=False).history)
        2
    """
    if not isinstance(config, Config):
        raise InputError(f"train needs a Config, such as Config.from_yaml('evolve'); got {config!r}.")
    check_worker_count(workers)
    run, config = Run(out), config.with_known_preset()
    if start := Start.of(start_from) if start_from is not None else None:
        config = start.adapted(config)
    run.check_start(start.facts if start else None, config)
    log = EventLog(run.folder) if tensorboard else None
    if run.is_complete(config):
        if run.settings.env != config.env:  # an older name of a factory says little, so check the spaces
            Environment.of(config, read_agent(run).extractor.interface)
        if log:
            log.catch_up(run.history.to_dict("records"))
        return run
    run.check_usable(config)
    with one_thread(), in_use(config.env):
        # A new run is checked before its folder is made.
        learner = None if (run.folder / CHECKPOINT).exists() else _new_learner(config, start)
        with run.claimed(config):
            training = _Training(run, config, learner, log, start)
            environment = training.learner.player.environment
            if progress:
                tell(f"Training on {environment}.")
            with open_workers(workers, scheduler, is_light=not environment.interface.pictures) as pool:
                training.to_the_end(pool, progress)
    return run


def learner_for(config: Config, stored: Interface | None = None) -> Learner:
    """Also the check that the environment, the extractor and the learner suit each other."""
    config.refuse_idle()
    environment = Environment.of(config, stored)
    extractor = extractor_for(config, environment.interface)
    if extractor.wants_typical:
        typical = typical_pictures(environment, extractor.settings, config.batch_size)
        extractor = replace(extractor, typical=typical)
    player = Player(environment, extractor, extractor.fingerprint)
    return config.learner.load()(config.group(config.learner.settings_class()), player, config.batch_size)


def _new_learner(config: Config, start: Start | None) -> Learner:
    learner = learner_for(config, start.agent.extractor.interface if start else None)
    if start:
        extractor = replace(learner.player.extractor, arrays=start.agent.extractor.arrays)
        learner.player = replace(learner.player, extractor=extractor)
        learner.start_from(start.agent.readout)
    return learner


def play_validation(learner: Learner, agent: StoredAgent, episodes: int, workers: Workers) -> Episodes:
    """Whole episodes, played by the agent as it will be saved."""
    player, seeds = (
        replace(learner.player, extractor=agent.extractor, offset=None),
        validation_seeds(episodes),
    )
    jobs = [(seeds[batch], agent.readout) for batch in learner.batches(episodes, workers)]
    return Episodes.join(workers.results(player.score, jobs))


def _resume(run: Run, config: Config, checkpoint: Checkpoint) -> tuple[Learner, Checkpoint]:
    with _blaming_checkpoint(run):
        checkpoint = checkpoint if checkpoint.interface else checkpoint_from_format_1(checkpoint, run, config)
        interface = Interface.model_validate_json(checkpoint.interface or "")
    learner = learner_for(config, interface)  # which may step the environment, whose errors are its own
    with _blaming_checkpoint(run):
        extractor = replace(learner.player.extractor, arrays=within("extractor", checkpoint.arrays))
        extractor.check(checkpoint.fingerprint)
        learner.player = replace(learner.player, extractor=extractor, offset=checkpoint.arrays.get("offset"))
        blank, stored = learner.state(), within("search", checkpoint.arrays)
        for key in blank.keys() & stored.keys():
            if blank[key].size > 1 and (stored[key].shape != blank[key].shape or np.isnan(stored[key]).any()):
                raise ValueError(f"{key} has a wrong shape or holds NaN")
        learner.restore(stored)
        readout = learner.readout()
        others = [checkpoint.arrays.get(key, readout).shape for key in ("chosen", "offset")]
        if {readout.shape, *others} != {learner.player.readout_shape}:
            raise ValueError("a readout has a wrong shape")
    return learner, checkpoint


@contextmanager
def _blaming_checkpoint(run: Run) -> Iterator[None]:
    try:
        yield
    except InputError:
        raise
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(
            f"{run.folder / CHECKPOINT} does not fit its run ({first_line(error)}), so it cannot be used."
        ) from None


class _Training:
    def __init__(
        self, run: Run, config: Config, new: Learner | None, log: EventLog | None, start: Start | None
    ) -> None:
        self.run, self.config, self.log = run, config, log
        if stored := run.read_checkpoint():
            self.learner, self.checkpoint = _resume(run, config, stored)
            self._start = run.manifest.get("started_from")
        else:
            self._start = start.facts if start else None
            self.learner = new or _new_learner(config, start)
            player = self.learner.player
            self.checkpoint = Checkpoint(
                [*player.fingerprint], interface=player.environment.interface.model_dump_json()
            )
        if config.generations < len(self.checkpoint.history):
            raise InputError(f"{run.folder} already has {len(self.checkpoint.history)} generations.")
        self._unsaved: Checkpoint | None = None
        self._saved_choice: dict[str, float] | None = None
        self._next_save = self._kept = -np.inf
        self._has_warned = False
        self._started = monotonic() - self.checkpoint.seconds

    def to_the_end(self, workers: Workers, progress: bool) -> None:
        config, history = self.config, self.checkpoint.history
        self._kept = self.run.write_manifest(config, self._start)
        self.run.write_history(self.checkpoint)
        if self.log:
            self.log.catch_up(history)
        try:
            if self._start and not self.checkpoint.chosen:
                self._validate(0, workers)
            for _ in self.learner.prepare(workers, progress):
                self._note_checkpoint()
            total = config.generations if config.generations < MAX_GENERATIONS else None
            options: Any = {"desc": "Training", "unit": "gen", "disable": not progress}
            with progress_bar(total=total, initial=len(history), **options) as bar:
                while not (stopped := reason_to_stop(config, history)):
                    history.append(self._generation(len(history) + 1, workers))
                    self._note_checkpoint()
                    if self.log:
                        self.log.add(history[-1])
                    bar.set_postfix_str(self._status(), refresh=False)
                    bar.update()
        finally:
            self._save()
        # A last validation off the schedule stays out of the checkpoint, so it cannot change a longer run.
        if np.isnan(history[-1]["validation"]):
            self._validate(len(history), workers)
        self._save_agent(self.checkpoint)
        self.run.write_manifest(config, self._start, self.checkpoint.chosen, stopped)
        from rcrc_keras.training.curves import write_curve  # Matplotlib is slow to import

        write_curve(self.run)

    def _generation(self, number: int, workers: Workers) -> dict[str, float]:
        row, history = self.learner.advance(number, workers), self.checkpoint.history
        length = row["frames"] / row.pop("episodes")
        frames = row.pop("frames") + (history[-1]["frames"] if history else 0)
        is_due = is_validation_due(self.config, history, frames, length)
        validation = self._validate(number, workers) if is_due else np.nan
        seconds = round(monotonic() - self._started, 2)
        return {"generation": number, "frames": frames, "seconds": seconds, **row, "validation": validation}

    def _validate(self, number: int, workers: Workers) -> float:
        checkpoint, extractor = self.checkpoint, self.learner.player.extractor
        readout = self.learner.player.shifted(self.learner.readout())
        agent = StoredAgent.of(self.config, extractor.interface, readout, extractor.arrays)
        played = play_validation(self.learner, agent, self.config.validation_episodes, workers)
        score, limit = float(played.scores.mean()), self.learner.player.environment.time_limit or np.inf
        if (
            not (played.over.all() or self._has_warned or self.config.is_given("max_steps"))
            and played.frames.max() < limit
        ):
            self._has_warned = True
            tell(f"Training cuts episodes after {self.config.max_steps:,} frames; see max_steps.")
        if not checkpoint.chosen or score >= checkpoint.chosen["validation"]:
            checkpoint.chosen = {"generation": number, "validation": score}
            checkpoint.arrays |= {"chosen": agent.readout} | under("chosen", extractor.arrays)
        return score

    def _note_checkpoint(self) -> None:
        """Keep a copy, since an error or Ctrl-C may come when the learner is half way to its next state."""
        checkpoint, is_due = self.checkpoint, monotonic() >= self._next_save
        state = {key: array if is_due else array.copy() for key, array in self.learner.state().items()}
        arrays = {key: array for key, array in checkpoint.arrays.items() if key.startswith("chosen")}
        arrays |= {} if (offset := self.learner.player.offset) is None else {"offset": offset}
        checkpoint.arrays = (
            arrays | under("search", state) | under("extractor", self.learner.player.extractor.arrays)
        )
        checkpoint.seconds = monotonic() - self._started
        self._unsaved = replace(checkpoint, history=list(checkpoint.history), arrays=dict(checkpoint.arrays))
        if is_due:
            self._save()

    def _save(self) -> None:
        checkpoint, self._unsaved = self._unsaved, None
        if checkpoint:
            # The agent of a run that had ended may be better than any in the checkpoint.
            if checkpoint.chosen and checkpoint.chosen["validation"] >= self._kept:
                self._save_agent(checkpoint)
            started = monotonic()
            self.run.write_checkpoint(checkpoint)
            slowness = max((monotonic() - started) / QUICK_SAVE, 1)
            self._next_save = monotonic() + SAVE_SECONDS * min(slowness, LONGEST_WAIT)

    def _save_agent(self, checkpoint: Checkpoint) -> None:
        if checkpoint.chosen != self._saved_choice:
            interface, arrays = self.learner.player.environment.interface, checkpoint.arrays
            origin: Any = "teacher" if self._start and self._start["uses_teacher"] else None
            StoredAgent.of(self.config, interface, arrays["chosen"], within("chosen", arrays), origin).write(
                self.run.folder / RUN_AGENT
            )
            self._saved_choice = checkpoint.chosen

    def _status(self) -> str:
        (*earlier, row), chosen = self.checkpoint.history[-STATUS_GENERATIONS:], self.checkpoint.chosen
        validation = f", validation {shown(chosen['validation'])}" if chosen else ""
        start = earlier[0] if earlier else {"frames": 0, "seconds": 0}
        speed = (row["frames"] - start["frames"]) / max(row["seconds"] - start["seconds"], 0.01)
        return f"mean {shown(row['mean'])}{validation}, {speed:,.0f} frames/s"
