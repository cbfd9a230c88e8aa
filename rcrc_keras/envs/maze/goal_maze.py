"""The H-ELM paper's task: walk to the goal of a grid maze that is seen only as a noisy image."""

from pathlib import Path
from typing import Any

import gymnasium as gym
import numpy as np

from rcrc_keras.envs.maze.layout import FLOOR, GOAL, PAPER_LAYOUT, WALL, read_layout
from rcrc_keras.errors import InputError, unknown_name

ACTIONS = ("right", "left", "up", "down")
MOVES = ((0, 1), (0, -1), (-1, 0), (1, 0))
CELL_PIXELS = 5
_SHADES = {FLOOR: 1.0, WALL: 0.0, GOAL: 0.5}
_AGENT_SHADE = 0.0

type Cell = tuple[int, int]


class GoalMaze(gym.Env):
    """The H-ELM paper's maze. Observations are float32 images in 0..1, with 5×5 pixels a cell.

    The actions are right, left, up and down. Reaching the goal earns 1 and ends the episode, hitting a wall
    or the edge earns −1, and any other move earns 0. Episodes start on a random floor cell, or on
    `options={"start": (row, column)}`. `info["cell"]` is the true cell, for scoring.

    Args:
        layout: Text or a file of `.` (floor), `#` (wall) and `G` (goal). By default the paper's 6×6.
        noise: The variance of the Gaussian noise on each pixel, before clipping.
        max_steps: Episodes are truncated after this many; by default four for each cell.
        render_mode: None or "rgb_array".

    Example:
        >>> maze = rc.GoalMaze(".G")
        >>> image, info = maze.reset(seed=0)
        >>> maze.step(0)[1:3]
        (1.0, True)
    """

    metadata = {"render_modes": ["rgb_array"], "render_fps": 4}  # noqa: RUF012

    def __init__(
        self,
        layout: str | Path = PAPER_LAYOUT,
        noise: float = 0.1,
        max_steps: int | None = None,
        render_mode: str | None = None,
    ) -> None:
        if not isinstance(noise, int | float | np.number) or not 0 <= noise < np.inf:
            raise InputError(f"noise is a variance, so a finite number from 0 up, got {noise!r}.")
        if max_steps is not None and (not isinstance(max_steps, int | np.integer) or max_steps < 1):
            raise InputError(f"max_steps must be a whole number from 1 up, got {max_steps!r}.")
        if render_mode not in (None, "rgb_array"):
            raise InputError(f"render_mode must be None or 'rgb_array', got {render_mode!r}.")
        self.grid = read_layout(layout)
        self.noise = float(noise)
        self.max_steps = max_steps or 4 * self.grid.size
        self.render_mode = render_mode
        self.free_cells = np.argwhere(self.grid == FLOOR)
        shades = np.vectorize(_SHADES.get, otypes=[np.float32])(self.grid)
        self.background = shades.repeat(CELL_PIXELS, axis=0).repeat(CELL_PIXELS, axis=1)
        self.observation_space = gym.spaces.Box(0, 1, self.background.shape, np.float32)
        self.action_space = gym.spaces.Discrete(len(ACTIONS))
        self._cell: Cell | None = None
        self._steps = 0

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[np.ndarray, dict[str, Any]]:
        super().reset(seed=seed)
        options = options or {}
        for name in options.keys() - {"start"}:
            raise unknown_name("reset option", str(name), ["start"])
        start = options.get("start")
        if start is None:
            start = self.free_cells[self.np_random.integers(len(self.free_cells))]
        self._cell, self._steps = self._checked_start(start), 0
        return self._observe(self._cell), {"cell": self._cell}

    def step(self, action: Any) -> tuple[np.ndarray, float, bool, bool, dict[str, Any]]:
        if self._cell is None or self.grid[self._cell] == GOAL:
            raise gym.error.ResetNeeded("No episode is running. Call reset() first.")
        if np.ndim(action) or action not in range(len(ACTIONS)):
            raise InputError(f"action must be 0 to 3 ({', '.join(ACTIONS)}), got {action!r}.")
        self._cell, reward = self.move(self._cell, int(action))
        self._steps += 1
        arrived = reward > 0
        truncated = not arrived and self._steps >= self.max_steps
        return self._observe(self._cell), reward, arrived, truncated, {"cell": self._cell}

    def render(self) -> Any:
        if self.render_mode is None or self._cell is None:
            return None
        return np.dstack([np.rint(255 * self._seen).astype(np.uint8)] * 3)

    def move(self, cell: Cell, action: int) -> tuple[Cell, float]:
        """The rules: where an action leads from a cell, and its reward."""
        target = (cell[0] + MOVES[action][0], cell[1] + MOVES[action][1])
        if not self._inside(target) or self.grid[target] == WALL:
            return cell, -1.0
        return target, float(self.grid[target] == GOAL)

    def images(self, cells: np.ndarray, rng: np.random.Generator | None = None) -> np.ndarray:
        """One image for each (row, column), with noise drawn from `rng`, or clean without it."""
        images = np.repeat(self.background[None], len(cells), axis=0)
        for image, (top, left) in zip(images, np.asarray(cells) * CELL_PIXELS, strict=True):
            image[top : top + CELL_PIXELS, left : left + CELL_PIXELS] = _AGENT_SHADE
        if rng is not None:
            images += self.noise**0.5 * rng.standard_normal(images.shape, np.float32)
        return images.clip(0, 1, out=images)

    def _observe(self, cell: Cell) -> np.ndarray:
        self._seen = self.images(np.array([cell]), self.np_random)[0]
        return self._seen.copy()

    def _inside(self, cell: Cell) -> bool:
        return 0 <= cell[0] < self.grid.shape[0] and 0 <= cell[1] < self.grid.shape[1]

    def _checked_start(self, start: Any) -> Cell:
        if np.shape(start) != (2,) or not all(isinstance(index, int | np.integer) for index in start):
            raise InputError(f"start must be two whole numbers, (row, column), got {start!r}.")
        cell = (int(start[0]), int(start[1]))
        if not self._inside(cell):
            rows, columns = self.grid.shape
            raise InputError(f"start {cell} is outside the {rows}×{columns} maze, counting from 0.")
        if self.grid[cell] != FLOOR:
            kind = "a wall" if self.grid[cell] == WALL else "the goal"
            raise InputError(f"start {cell} is {kind}. Choose a floor cell.")
        return cell
