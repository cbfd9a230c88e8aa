"""Control from pixels with fixed random networks."""

from importlib import import_module
from typing import Any

import gymnasium

__version__ = "0.4.2"

# Names load on first use, because TensorFlow takes seconds to import.
_HOMES = {
    "Agent": "agent",
    "Config": "config",
    "ESNCell": "models.esn",
    "InputError": "errors",
    "Run": "runs",
    "SpectralConv2D": "models.spectral_conv",
    "build_visual_model": "models.visual",
    "evaluate": "evaluation",
    "fit_readout": "training.demonstrations",
    "load_agent": "agent_file",
    "open_workers": "workers",
    "record": "recording",
    "register_factory": "factories",
    "sweep": "sweeps",
    "train": "training.loop",
    "CarRacingVectorEnv": "envs.car_racing.vector_env",
    "ConvergenceError": "training.fitted_q",
    "DivergenceError": "training.fitted_q",
    "ELMClassifier": "models.estimators",
    "ELMRegressor": "models.estimators",
    "GoalMaze": "envs.goal_maze",
    "HELMClassifier": "models.estimators",
    "HELMEncoder": "models.estimators",
    "HELMRegressor": "models.estimators",
    "PrototypeEncoder": "models.estimators",
    "learn_maze": "training.q_learning",
    "random_layout": "envs.maze_layout",
}
__all__ = sorted(_HOMES)

gymnasium.register("GoalMaze-v0", entry_point="rcrc_keras.envs.goal_maze:GoalMaze")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
