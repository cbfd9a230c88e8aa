"""Training a world model on random play, before the search begins."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from rcrc_keras.agents.rollout import Player
from rcrc_keras.errors import InputError
from rcrc_keras.models.extractors.world.extractor import WorldModel
from rcrc_keras.progress import progress_bar
from rcrc_keras.seeds import stream, training_seeds
from rcrc_keras.settings.threads import use_workers_kernels
from rcrc_keras.training.cma.settings import CmaSettings
from rcrc_keras.training.cma.survey import play_at_random
from rcrc_keras.training.learner import State, under, within
from rcrc_keras.workers import Workers, split

if TYPE_CHECKING:
    from rcrc_keras.models.extractors.world.course import Course

MAX_PICTURES = 100_000  # that the VAE learns from: 1.2 GB in colour
PICTURE_EVERY = 8  # steps; neighbours look alike
STRETCH = 100  # steps that the MDN-RNN learns from at a time
STEPS_A_CHECKPOINT = 500
BATCHES_FOR_DEAD_FILTERS = 100
BOLDEST = 4  # times the survey's spread, since trained readouts act far more boldly than the survey does

type Batch = tuple[np.ndarray, ...]


class Pretraining:
    """The play follows from the seed, so it is played again on resuming rather than stored."""

    def __init__(self, settings: CmaSettings, player: Player, batch_size: int) -> None:
        assert isinstance(player.extractor, WorldModel)
        self._settings, self._player, self._batch_size = settings, player, batch_size
        self._world, self.frames = player.extractor.settings, 0
        self._stored: State = {}

    @property
    def stages(self) -> dict[str, Callable[[Workers], Callable[[int], Batch]]]:
        """For each network, what plays its episodes and then gives the batch of each update."""
        return {"vae": self._picture_batches} | (
            {"rnn": self._stretch_batches} if self._world.has_memory else {}
        )

    def run(self, workers: Workers, progress: bool) -> Iterator[None]:
        """Whatever is left, pausing for checkpoints."""
        for name, play in self.stages.items():
            if (course := self.course(name)).done == course.steps:
                continue
            batches, title = play(workers), "VAE" if name == "vae" else "MDN-RNN"
            options: Any = {"desc": title, "unit": "step", "disable": not progress}
            with progress_bar(total=course.steps, initial=course.done, **options) as bar:
                while course.done < course.steps:
                    if not np.isfinite(loss := course.advance(STEPS_A_CHECKPOINT, batches)):
                        raise InputError(f"The {title} diverged. Try another seed or a larger world_batch.")
                    if name == "vae" and course.done == course.steps:
                        numbers = range(min(course.steps, BATCHES_FOR_DEAD_FILTERS))
                        course.network.clear_dead_filters(batches(number)[0] for number in numbers)
                    self._stored = {k: v for k, v in self._stored.items() if not k.startswith(name)}
                    self._stored |= under(name, course.state())
                    bar.set_postfix_str(f"loss {loss:.3g}", refresh=False)
                    bar.update(course.done - bar.n)
                    yield

    def course(self, name: str) -> Course:
        """That of the "vae" or the "rnn", as far as it has come."""
        use_workers_kernels()  # without oneDNN, the VAE's convolutions take half as long again
        from rcrc_keras.models.extractors.world.course import MDNRNN, VAE, Course  # Keras is slow to import

        world, interface = self._world, self._player.environment.interface
        course: Course = (
            Course(VAE(world, interface.pictures[0].channels), world.vae_steps)
            if name == "vae"
            else Course(MDNRNN(world, interface.actions.logits), world.rnn_steps)
        )
        if stored := within(name, self._stored):
            try:
                course.restore(stored)
            except KeyError, ValueError:
                raise InputError("The checkpoint's world model does not fit its run.") from None
        return course

    def player(self, model: str) -> Player:
        """With the networks frozen as they are now. `model` is "world", or "vae" for the VAE alone."""
        blank = replace(
            self._player.extractor, settings=self._world.model_copy(update={"model": model}), arrays={}
        )
        names = ("vae", "rnn") if model == "world" else ("vae",)
        weights = [array for name in names for array in self.course(name).network.kept.get_weights()]
        extractor = replace(blank, arrays=dict(zip(blank.array_shapes, weights, strict=True)))
        return replace(self._player, extractor=extractor)

    def _picture_batches(self, workers: Workers) -> Callable[[int], Batch]:
        world = self._world
        played = list(
            self._play(workers, partial(_pictures, share=MAX_PICTURES / world.world_episodes), self._player)
        )
        pictures, self.frames = np.concatenate([each for each, _ in played]), sum(n for _, n in played)

        def batch(number: int) -> Batch:
            random = stream(world.seed, "vae batch", number)
            noise = random.standard_normal((world.world_batch, world.latents), np.float32)
            return pictures[random.integers(len(pictures), size=world.world_batch)], noise

        return batch

    def _stretch_batches(self, workers: Workers) -> Callable[[int], Batch]:
        world = self._world
        episodes = [rows for part in self._play(workers, _latents, self.player("vae")) for rows in part]
        lengths = np.array([len(rows) for rows in episodes])

        def batch(number: int) -> Batch:
            random = stream(world.seed, "rnn batch", number)
            steps = np.zeros((world.world_batch, STRETCH + 1, episodes[0].shape[1]), np.float32)
            exists = np.zeros((world.world_batch, STRETCH), np.float32)
            for row, which in enumerate(random.choice(len(episodes), len(steps), p=lengths / lengths.sum())):
                rows = episodes[which][random.integers(max(lengths[which] - STRETCH, 0) + 1) :][:STRETCH]
                # The first step follows zeros, as an episode's does in the extractor.
                steps[row, 1 : len(rows) + 1], exists[row, : len(rows)] = rows, 1
            return steps[:, :-1], steps[:, 1:, : world.latents], exists

        return batch

    def _play[R](self, workers: Workers, record: Callable[..., R], player: Player) -> Iterator[R]:
        seeds = training_seeds(self._world.seed, -2, self._world.world_episodes)
        batches = split(len(seeds), self._batch_size)
        return workers.results(record, [(self._settings, player, seeds[batch]) for batch in batches])

    def state(self) -> State:
        return self._stored | {"frames": np.array(self.frames)}

    def restore(self, state: State) -> None:
        self._stored, self.frames = {k: v for k, v in state.items() if k != "frames"}, int(state["frames"])


def _boldness(settings: CmaSettings, seeds: Sequence[int]) -> np.ndarray:
    return BOLDEST ** stream(settings.seed, "boldness", *seeds).uniform(-0.5, 1, (len(seeds), 1))


def _pictures(
    settings: CmaSettings, player: Player, seeds: Sequence[int], share: float
) -> tuple[np.ndarray, int]:
    """At most `share` pictures for each episode, and the frames that were played."""
    seen: list[np.ndarray] = []
    with player.streaming(seeds) as features:

        def look(step: int, active: np.ndarray, logits: np.ndarray) -> None:
            if len(due := active[(active + step) % PICTURE_EVERY == 0]):
                seen.append(features.arena.observe(due, player.extractor.settings.image_size)[0])

        played = play_at_random(settings, player, features.arena, seeds, look, _boldness(settings, seeds))
    pictures = np.concatenate(seen)
    kept = stream(settings.seed, "pictures", *seeds).permutation(len(pictures))[: int(share * len(seeds))]
    return pictures[kept], int(played.frames.sum())


def _latents(settings: CmaSettings, player: Player, seeds: Sequence[int]) -> list[np.ndarray]:
    """For each episode, a row of [latents; action] for each step."""
    steps: list[Batch] = []
    with player.streaming(seeds) as features:

        def look(step: int, active: np.ndarray, logits: np.ndarray) -> None:
            actions = player.environment.interface.actions.as_input(logits)
            steps.append((active, np.hstack([features(active)[:, :-1], actions], dtype=np.float32)))

        play_at_random(settings, player, features.arena, seeds, look, _boldness(settings, seeds))
    which, rows = map(np.concatenate, zip(*steps, strict=True))
    return [rows[which == episode] for episode in range(len(seeds))]
