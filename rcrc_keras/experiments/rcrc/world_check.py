"""Whether a world model has learned anything: its reconstructions and predictions on its agent's laps."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from rcrc_keras.agents.rollout import play
from rcrc_keras.agents.stored import read_agent
from rcrc_keras.seeds import validation_seeds
from rcrc_keras.training.cma.learner import Evolution
from rcrc_keras.training.learner import within
from rcrc_keras.training.loop import learner_for
from rcrc_keras.training.runs import Run

LAPS, SHOWN = 4, 8


class Lap(NamedTuple):
    """A row for each step. Pictures are in 0..1, and a prediction is made before its step's is seen."""

    seen: np.ndarray
    reconstructed: np.ndarray
    predicted: np.ndarray
    latents: np.ndarray
    predicted_latents: np.ndarray


def watched_laps(run: Run) -> list[Lap]:
    """On validation tracks. An agent has no decoder, so there are none without the run's checkpoint."""
    if not (checkpoint := run.read_checkpoint()):
        return []
    from rcrc_keras.models.backend import keras

    agent, learner = read_agent(run), learner_for(run.config)
    steps: list[tuple[np.ndarray, ...]] = []
    assert isinstance(learner, Evolution) and learner.pretraining
    learner.restore(within("search", checkpoint.arrays))
    vae, rnn = (learner.pretraining.course(name).network for name in ("vae", "rnn"))
    player, count = replace(learner.player, extractor=agent.extractor), run.config.latents

    def policy(active: np.ndarray) -> np.ndarray:
        logits = (seen := features(active)) @ agent.readout
        actions = player.environment.interface.actions.as_input(logits)
        steps.append((active, features.inputs[0], np.hstack([seen[:, :count], actions])))
        return features.acted(active, logits)

    with player.streaming(validation_seeds(LAPS).tolist()) as features:
        play(features.arena, policy, player.environment.settings)
    which, pictures, rows = map(np.concatenate, zip(*steps, strict=True))
    laps = []
    for own in (which == lap for lap in range(LAPS)):
        previous = np.vstack([np.zeros_like(rows[:1]), rows[own][:-1]])
        log_weights, means, _ = map(keras.ops.convert_to_numpy, rnn.predicted(previous[None]))
        both = rows[own, :count], (np.exp(log_weights) * means).sum(axis=-1)[0]
        drawn = [vae.decoder.predict(latents, verbose=0) for latents in both]
        laps.append(Lap(pictures[own] / np.float32(255), drawn[0], drawn[1], *both))
    return laps


def errors(laps: list[Lap]) -> pd.DataFrame:
    seen, reconstructed, _, latents, predicted = (
        np.concatenate([rows[1:] for rows in column]) for column in zip(*laps, strict=True)
    )
    last = np.concatenate([lap.latents[:-1] for lap in laps])
    cases = [
        ("The VAE's picture", seen, reconstructed, "the mean picture", seen.mean(axis=0)),
        ("The MDN-RNN's next latents", latents, predicted, "no change", last),
    ]
    rows = [
        (what, np.square(ours - truth).mean(), baseline, np.square(guess - truth).mean())
        for what, truth, ours, baseline, guess in cases
    ]
    return pd.DataFrame(rows, columns=["What", "Mean squared error", "Baseline", "The baseline's"])


def pictures(lap: Lap) -> Figure:
    figure = Figure((1.3 * SHOWN, 4.2), layout="constrained")
    grid, steps = figure.subplots(3, SHOWN), np.linspace(0, len(lap.seen) - 1, SHOWN + 2, dtype=int)[1:-1]
    for row, title, frames in zip(grid, ("Seen", "Reconstructed", "Predicted"), lap[:3], strict=True):
        row[0].set_ylabel(title)
        for axes, step in zip(row, steps, strict=True):
            axes.imshow(frames[step][..., :3].squeeze(), cmap="gray")
            axes.set(xticks=[], yticks=[], title=f"Frame {step + 1}" if frames is lap.seen else "")
    return figure
