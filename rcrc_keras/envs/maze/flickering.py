"""A batch of walks through one goal maze, whose frames may drop out."""

import numpy as np

from rcrc_keras.envs.maze.goal_maze import GoalMaze
from rcrc_keras.envs.spaces.interface import Inputs, Interface
from rcrc_keras.envs.task import Step
from rcrc_keras.errors import InputError
from rcrc_keras.settings.groups import EnvSettings


class FlickeringMaze:
    """An Arena with a walk from each (row, column) of `starts`. It observes flat images.

    With probability `dropout` a frame shows the bare maze, with no agent, so it says nothing of the cell.
    """

    def __init__(self, maze: GoalMaze, starts: np.ndarray, dropout: float, rng: np.random.Generator) -> None:
        if not 0 <= dropout < 1:
            raise InputError(f"dropout must be at least 0 and below 1, got {dropout}.")
        self.interface = Interface.of(maze, EnvSettings())
        self._maze, self._cells, self._dropout, self._rng = maze, np.array(starts), dropout, rng

    def __len__(self) -> int:
        return len(self._cells)

    def observe(self, active: np.ndarray, image_size: int = 0) -> Inputs:
        images = self._maze.images(self._cells[active], self._rng)
        images[self._rng.random(len(active)) < self._dropout] = self._maze.background
        return [images.reshape(len(active), -1)]

    def step(self, active: np.ndarray, actions: np.ndarray) -> Step:
        moves = map(self._maze.move, map(tuple, self._cells[active].tolist()), actions, strict=True)
        self._cells[active], rewards = map(np.array, zip(*moves, strict=True))
        return Step(rewards, rewards > 0, rewards > 0)

    def close(self) -> None:
        pass
