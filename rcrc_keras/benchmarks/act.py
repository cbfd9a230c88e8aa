"""One frame at a time through the full model, as in a user's own game loop."""

import os
from collections.abc import Callable

import numpy as np
import pandas as pd

from rcrc_keras.agents.stored import StoredAgent
from rcrc_keras.benchmarks.timing import comparison, measure_rates
from rcrc_keras.config import Config
from rcrc_keras.envs.car_racing.interface import CAR_INTERFACE
from rcrc_keras.seeds import stream
from rcrc_keras.settings.threads import ONEDNN

OURS, PLAIN = "agent.act", "plain traced Keras"
FRAMES = 50


def run(config: Config | None = None) -> pd.DataFrame:
    """The agent sees every frame. The peer is given its frames already resized."""
    os.environ[ONEDNN] = "0"  # before TensorFlow loads: for a lone picture, the peer's faster kernel
    from rcrc_keras.agents.agent import Agent
    from rcrc_keras.benchmarks.peers import plain_keras

    config = config or Config()
    readout = np.zeros((config.features + config.reservoir + 1, 3), np.float32)
    agent, plain = Agent(StoredAgent.of(config, CAR_INTERFACE, readout, {})), plain_keras(config)
    frame = stream(0, "act benchmark").integers(0, 256, CAR_INTERFACE.pictures[0].shape, np.uint8)
    (resized,), state = CAR_INTERFACE.encode([frame], config.image_size), agent.initial_state()
    contenders = {
        OURS: _repeated(lambda: agent.act(frame, state)),
        PLAIN: _repeated(lambda: plain(resized, state.reservoir) @ readout),
    }
    return comparison("One frame", measure_rates(contenders), "frames/s", OURS)


def _repeated(act: Callable[[], object]) -> Callable[[], float]:
    return lambda: len([act() for _ in range(FRAMES)])
