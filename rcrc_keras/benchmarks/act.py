"""One frame at a time through the full model, as in a user's own game loop."""

import os
from collections.abc import Callable

import numpy as np
import pandas as pd

from rcrc_keras.agents.rollout import fingerprint
from rcrc_keras.benchmarks.timing import comparison, measure_rates
from rcrc_keras.config import Config
from rcrc_keras.envs.spaces.interface import CAR_INTERFACE
from rcrc_keras.seeds import stream
from rcrc_keras.settings.threads import ONEDNN

OURS, PLAIN = "agent.act", "plain traced Keras"
FRAMES = 50


def run(config: Config | None = None) -> pd.DataFrame:
    """The agent looks at every frame. The peer is given its frames already resized."""
    os.environ[ONEDNN] = "0"  # before TensorFlow loads: for a lone picture, the peer's faster kernel
    from rcrc_keras.agents.agent import Agent
    from rcrc_keras.models.extractors.random_network.extractor import Extractor

    config = config or Config()
    agent = Agent(config, CAR_INTERFACE, fingerprint(config, CAR_INTERFACE))
    plain, readout = Extractor(config, CAR_INTERFACE, fast=False), agent.readout
    frame = stream(0, "act benchmark").integers(0, 256, CAR_INTERFACE.observation_shape, np.uint8)
    prepared, state = CAR_INTERFACE.prepare(frame[None], config), agent.initial_state()
    contenders = {
        OURS: _repeated(lambda: agent.act(frame, state)),
        PLAIN: _repeated(lambda: plain(prepared, state.reservoir)[0] @ readout),
    }
    return comparison("One frame", measure_rates(contenders), "frames/s", OURS)


def _repeated(act: Callable[[], object]) -> Callable[[], float]:
    return lambda: len([act() for _ in range(FRAMES)])
