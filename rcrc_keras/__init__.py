"""Control from pixels with fixed random networks."""

from importlib import import_module
from typing import Any

import gymnasium

__version__ = "0.5.0"

# Names load on first use, because TensorFlow takes seconds to import.
_HOMES = {
    "Agent": "agents.agent",
    "Config": "config",
    "ESNCell": "models.extractors.random_network.esn",
    "InputError": "errors",
    "Run": "training.runs",
    "SpectralConv2D": "models.convolution.spectral_conv",
    "build_visual_model": "models.extractors.random_network.keras_layers",
    "evaluate": "evaluation",
    "fit_readout": "training.imitation.demonstrations",
    "load_agent": "agents.agent",
    "open_workers": "workers",
    "record": "agents.recording",
    "register_factory": "envs.factories",
    "sweep": "sweeps",
    "train": "training.loop",
    "CarRacingVectorEnv": "envs.car_racing.vector_env",
    "ConvergenceError": "training.q_learning.fitted_q",
    "DivergenceError": "training.q_learning.fitted_q",
    "ELMClassifier": "models.helm.estimators",
    "ELMRegressor": "models.helm.estimators",
    "GoalMaze": "envs.maze.goal_maze",
    "HELMClassifier": "models.helm.estimators",
    "HELMEncoder": "models.helm.estimators",
    "HELMRegressor": "models.helm.estimators",
    "PrototypeEncoder": "models.helm.estimators",
    "learn_maze": "training.q_learning.learner",
    "random_layout": "envs.maze.layout",
}
__all__ = sorted(_HOMES)

gymnasium.register("GoalMaze-v0", entry_point="rcrc_keras.envs.maze.goal_maze:GoalMaze")


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
