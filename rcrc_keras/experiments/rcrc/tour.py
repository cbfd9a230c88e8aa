"""One lap of an agent, with everything that passed through it."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from rcrc_keras.agents.agent import Agent
from rcrc_keras.agents.rollout import FeatureStream, play
from rcrc_keras.envs.car_racing.arena import SimulatorArena
from rcrc_keras.errors import InputError
from rcrc_keras.models.backend import keras
from rcrc_keras.models.extractors.random_network.keras_layers import build_visual_model
from rcrc_keras.seeds import held_out_seeds

MAX_FRAMES = 10_000


@dataclass(frozen=True)
class Lap:
    """The arrays have a row for each step, which comes every `frame_skip` frames."""

    track: int
    score: float
    frames: np.ndarray  # the number of the frame
    pictures: np.ndarray
    visual: np.ndarray
    states: np.ndarray  # the reservoir, after the step
    actions: np.ndarray
    positions: np.ndarray


def drive_lap(agent: Agent, track: int, frames: int) -> Lap:
    """Drive Gymnasium's track of seed `track` in our simulator, for at most `frames` frames."""
    config, readout = agent.settings, agent.readout
    if not (agent.interface == SimulatorArena.interface and config.has_reservoir):
        raise InputError("The tour needs a CarRacing agent with a reservoir, such as carracing-evolve.")
    if not 2 * config.frame_skip <= frames <= MAX_FRAMES:
        raise InputError(f"frames must be from {2 * config.frame_skip} to {MAX_FRAMES:,}, got {frames}.")
    arena = SimulatorArena(held_out_seeds(track, 1).tolist())
    stream, steps = FeatureStream(arena, agent.extractor), []

    def policy(active: np.ndarray) -> np.ndarray:
        features, cars = stream(active), arena.simulator.cars
        steps.append((*arena.observe(active, config.image_size), features, np.column_stack([cars.x, cars.y])))
        return stream.acted(active, features @ readout)

    played = play(arena, policy, config.replace(max_steps=frames))
    pictures, features, positions = map(np.concatenate, zip(*steps, strict=True))
    visual, states = np.split(features[:, :-1], [config.extractors * config.features], axis=1)
    actions = arena.interface.actions.squash(features @ readout)
    numbers = config.frame_skip * np.arange(len(steps))
    return Lap(track, float(played.scores[0]), numbers, pictures, visual, states, actions, positions)


def feature_maps(agent: Agent, picture: np.ndarray) -> dict[str, np.ndarray]:
    """What each fixed layer of the first extractor makes of one picture, by the layer's name."""
    model = build_visual_model(agent.settings, fast=False)
    outputs = {layer.name: layer.output for layer in model.layers if layer.weights}
    # Two copies, since Conv2D can be very slow on a lone picture.
    values = keras.Model(model.input, outputs)(np.stack([picture, picture]) / np.float32(255))
    return {name: np.asarray(values[name])[0] for name in outputs}


def fading_memory(agent: Agent, lap: Lap, wipes: int = 8, steps: int = 30) -> pd.DataFrame:
    """Wipe the reservoir at points along the lap, and show it the same pictures as before.

    `distance` is that of its state from the unwiped one, as a share of what it was at the wipe.
    """
    steps = min(steps, len(lap.states) // 2)
    starts = np.unique(np.linspace(steps - 1, len(lap.states) - steps - 1, wipes).astype(int))
    states = agent.extractor.initial_states(len(starts))
    distances = [np.linalg.norm(lap.states[starts], axis=1)]
    for step in range(1, steps + 1):
        _, states = agent.extractor([lap.pictures[starts + step]], states)
        distances.append(np.linalg.norm(states - lap.states[starts + step], axis=1))
    return pd.DataFrame(
        {
            "wiped_at_frame": np.tile(lap.frames[starts], steps + 1),
            "steps": np.arange(steps + 1).repeat(len(starts)),
            "distance": (np.array(distances) / distances[0]).ravel(),
        }
    )
