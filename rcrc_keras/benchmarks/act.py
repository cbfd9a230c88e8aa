"""The full model in a user's own game loop: one frame at a time, in batches, and exported to ONNX."""

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import numpy as np
import pandas as pd

from rcrc_keras.agents.exporting import export
from rcrc_keras.agents.stored import StoredAgent, read_agent
from rcrc_keras.benchmarks.timing import comparison, measure_rates
from rcrc_keras.config import Config
from rcrc_keras.envs.car_racing.interface import CAR_INTERFACE
from rcrc_keras.envs.car_racing.vector_env import CarRacingVectorEnv
from rcrc_keras.seeds import stream
from rcrc_keras.settings.threads import ONEDNN
from rcrc_keras.training.loop import learner_for

OURS, PLAIN, ROLLOUT, ONNX = "agent.act", "plain traced Keras", "training's rollout", "onnxruntime"
FRAMES, BATCH = 30, 32
SIGMA = 1e-3  # keeps every car moving, so that the rollout gains nothing from repeated pictures
_rates = partial(measure_rates, rounds=7, clock=process_time)  # all of it runs on one thread


def run(config: Config | None = None) -> pd.DataFrame:
    """Frames for each second of CPU time."""
    os.environ[ONEDNN] = "0"  # before TensorFlow loads: for a lone picture, the peer's faster kernel
    from rcrc_keras.agents.agent import Agent

    config = (config or Config()).replace(max_steps=FRAMES)
    readout = stream(0, "act readout").normal(0, SIGMA, (config.features + config.reservoir + 1, 3))
    agent = Agent(StoredAgent.of(config, CAR_INTERFACE, readout, {}))
    frame = stream(0, "act benchmark").integers(0, 256, CAR_INTERFACE.pictures[0].shape, np.uint8)
    shipped = [
        _exported(name, Agent(read_agent(name)), frame) for name in ("carracing-evolve", "carracing-imitate")
    ]
    return pd.concat([_alone(agent, frame), _batched(agent), *shipped], ignore_index=True)


def _alone(agent: Any, frame: np.ndarray) -> pd.DataFrame:
    """The agent sees every frame. The peer is given its frames already resized."""
    from rcrc_keras.benchmarks.peers import plain_keras

    plain, readout = plain_keras(agent.settings), agent.readout
    (resized,), state = CAR_INTERFACE.encode([frame], agent.settings.image_size), agent.initial_state()
    contenders = {
        OURS: _chained(partial(agent.act, frame), state),
        PLAIN: _chained(lambda same: (plain(resized, same) @ readout, same), state.reservoir),
    }
    return comparison("One frame", _rates(contenders), "frames/s", OURS)


def _batched(agent: Any) -> pd.DataFrame:
    """Both drive the same tracks in the simulator."""
    envs, player = CarRacingVectorEnv(BATCH, size=96), learner_for(agent.settings).player

    def drive() -> float:
        observations, states = envs.reset(seed=0)[0], agent.initial_state(BATCH)
        for _ in range(FRAMES):
            actions, states = agent.act(observations, states)
            observations, *_ = envs.step(actions)
        return FRAMES * BATCH

    contenders = {OURS: drive, ROLLOUT: lambda: player.score(range(BATCH), agent.readout).frames.sum()}
    return comparison(f"A batch of {BATCH}", _rates(contenders, rounds=5), "frames/s", OURS)


def _exported(name: str, agent: Any, frame: np.ndarray) -> pd.DataFrame:
    """Skipped frames count, as in a game."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    with TemporaryDirectory() as folder:
        export(agent, path := Path(folder, "agent.onnx"))
        session = onnxruntime.InferenceSession(path, options)

    def step(state: np.ndarray) -> Any:
        return session.run(["action", "next_state"], {"observation": frame[None], "state": state})

    contenders = {
        ONNX: _chained(step, np.zeros((1, session.get_inputs()[-1].shape[1]), np.float32)),
        OURS: _chained(partial(agent.act, frame), agent.initial_state()),
    }
    return comparison(name, _rates(contenders), "frames/s", OURS)


def _chained(step: Callable[[Any], tuple[Any, Any]], first: Any) -> Callable[[], float]:
    def work() -> float:
        state = first
        for _ in range(FRAMES):
            _, state = step(state)
        return FRAMES

    return work
