"""A program that trains one of our runs on the stopwatch. It learns exactly as `rcrc train` does."""

from math import inf
from typing import Any

from rcrc_keras.config import Config
from rcrc_keras.experiments.suite import tasks  # noqa: F401 (it registers environments)
from rcrc_keras.experiments.suite.stopwatch import Stopwatch, answer
from rcrc_keras.seeds import validation_seeds
from rcrc_keras.training.loop import learner_for
from rcrc_keras.workers import Workers


def train(
    preset: str,
    settings: dict[str, Any],
    target: float,
    frames: float = inf,
    limit: float = inf,
    on_pictures: bool = False,
) -> dict[str, Any]:
    config, workers = Config.from_yaml(preset, **settings), Workers()
    seeds, rehearsal = validation_seeds(config.validation_episodes).tolist(), config.replace(max_steps=1)
    learner_for(rehearsal).advance(1, workers)  # which loads the kernels, as a peer loads its library
    learner, played, number = learner_for(config), 0, 0
    stopwatch = Stopwatch(target, limit, 0, on_pictures)
    while stopwatch.goes_on and played < frames:
        played += int(learner.advance(number := number + 1, workers)["frames"])
        if stopwatch.is_due or played >= frames:
            stopwatch.validate(
                played, lambda: float(learner.player.score(seeds, learner.readout()).scores.mean())
            )
    return stopwatch.record()


if __name__ == "__main__":
    answer(train)
