"""Frames a second on one core: our CarRacing simulator, Gymnasium's and envpool's."""

from collections.abc import Callable
from typing import Any

import gymnasium
import numpy as np
import pandas as pd

from rcrc_keras.benchmarks.timing import comparison, measure_rates
from rcrc_keras.envs.car_racing.simulator import Simulator
from rcrc_keras.envs.car_racing.vector_env import CarRacingVectorEnv

OURS = "CarRacingVectorEnv"
ENVS = 128
ENVPOOL_ENVS = 4
ROUNDS = 5
STEPS = 100  # a round; with the untimed first one, the rounds stay within an episode
CRUISE_SPEED = 40.0  # m/s
LOOKAHEAD = 3  # tiles


def run() -> pd.DataFrame:
    """Time `step` with cars that follow the road. Resets and the opening zoom fall in the untimed round."""
    actions = _plan_laps((ROUNDS + 1) * STEPS)
    contenders = {
        "64": _replay(_ours(64), actions),
        "96": _replay(_ours(96), actions),
        "Gymnasium": _replay(_gymnasium(), actions[:, :1]),
    }
    if (pool := envpool_cars(ENVPOOL_ENVS)) is not None:
        pool.reset()
        # envpool builds other tracks from these seeds, so its cars leave the road.
        contenders["envpool"] = _replay(pool.step, actions[:, :ENVPOOL_ENVS].astype(np.float32))
    rates = measure_rates(contenders, ROUNDS)
    peers = {name: rates.get(name) for name in ("Gymnasium", "envpool")}
    notes = {name: "draws 96×96" for name, rate in peers.items() if rate}
    tables = [
        comparison(f"CarRacing step, {size}×{size}", {OURS: rates[size], **peers}, "frames/s", OURS, notes)
        for size in ("64", "96")
    ]
    return pd.concat(tables, ignore_index=True)


def _plan_laps(steps: int) -> np.ndarray:
    """(steps, ENVS, 3) actions that keep car i on the track of seed i, found before any timing."""
    simulator = Simulator(range(ENVS))
    cars, everyone = simulator.cars, np.arange(ENVS)
    actions = np.zeros((steps, ENVS, 3))
    for action in actions:
        aims = cars.tiles_visited + LOOKAHEAD
        x, y = np.transpose([track.centre[aim] for track, aim in zip(simulator.tracks, aims, strict=True)])
        action[:, 0] = np.cos(np.arctan2(y - cars.y, x - cars.x) - cars.angle)
        action[:, 1] = 0.3 * (np.hypot(cars.vx, cars.vy) < CRUISE_SPEED)
        simulator.step(everyone, action)
    return actions


def _replay(step: Callable[[np.ndarray], Any], actions: np.ndarray) -> Callable[[], float]:
    remaining = iter(actions)

    def work() -> float:
        for _ in range(STEPS):
            step(next(remaining))
        return STEPS * actions.shape[1]

    return work


def _ours(size: int) -> Callable[[np.ndarray], Any]:
    envs = CarRacingVectorEnv(ENVS, size)
    envs.reset(seed=0)
    return envs.step


def _gymnasium() -> Callable[[np.ndarray], Any]:
    env = gymnasium.make("CarRacing-v3")
    env.reset(seed=0)
    return lambda actions: env.step(actions[0])


def envpool_cars(count: int) -> Any:
    """envpool's CarRacing on one thread, or None if envpool is not installed."""
    try:
        import envpool
    except ImportError:
        return None
    return envpool.make_gymnasium("CarRacing-v3", num_envs=count, num_threads=1, seed=0)
