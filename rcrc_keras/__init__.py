"""Control from pixels with fixed random networks."""

import gymnasium
import lazy_loader

__version__ = "0.11.1"

# The names are listed in __init__.pyi. They load on first use, because TensorFlow takes seconds to import.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

gymnasium.register("GoalMaze-v0", entry_point="rcrc_keras.envs.maze.goal_maze:GoalMaze")
gymnasium.register(
    "CarRacingOldCamera-v0",
    "rcrc_keras.envs.car_racing.old_camera:OldCameraCarRacing",
    max_episode_steps=1000,
)
