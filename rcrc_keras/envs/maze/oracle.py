"""The exact solution of a maze, from its true cells. It scores and labels; no learner may import it."""

from collections.abc import Callable

import numpy as np

from rcrc_keras.envs.maze.goal_maze import ACTIONS, GoalMaze
from rcrc_keras.envs.maze.layout import FLOOR, GOAL, WALL
from rcrc_keras.seeds import stream

CLASSES = (*ACTIONS, "wall", "goal")
# This order of preference among equally good actions gives the class counts of the paper's Figure 3.
_TIE_ORDER = np.array([ACTIONS.index(name) for name in ("down", "right", "left", "up")])


def action_values(maze: GoalMaze, discount: float = 0.9) -> np.ndarray:
    """Q* by value iteration, rows × columns × actions; zero on walls and goals."""
    floor = tuple(maze.free_cells.T)
    moves = [[maze.move(tuple(cell), action) for action in range(len(ACTIONS))] for cell in maze.free_cells]
    targets = np.array([[target for target, _ in row] for row in moves])
    rewards = np.array([[reward for _, reward in row] for row in moves])
    values = np.zeros((*maze.grid.shape, len(ACTIONS)))
    while True:
        updated = rewards + discount * values.max(axis=2)[targets[..., 0], targets[..., 1]]
        if np.array_equal(updated, values[floor]):
            return values
        values[floor] = updated


def optimal_return(maze: GoalMaze, discount: float = 0.9) -> float:
    """The mean value of the floor. Value iteration knows its cell, so no policy on images can do better."""
    return float(action_values(maze, discount).max(axis=2)[tuple(maze.free_cells.T)].mean())


def optimal_actions(maze: GoalMaze) -> np.ndarray:
    """Whether each action starts a shortest path, rows × columns × actions."""
    values = action_values(maze, discount=0.99)  # near 1, so that the longest paths do not underflow
    return (values == values.max(axis=2, keepdims=True)) & (maze.grid == FLOOR)[..., None]


def labelled_images(maze: GoalMaze, per_cell: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The paper's data set: flat noisy images of the agent on every cell, and indices into CLASSES."""
    labels = _TIE_ORDER[optimal_actions(maze)[..., _TIE_ORDER].argmax(axis=2)]
    labels[maze.grid == WALL] = CLASSES.index("wall")
    labels[maze.grid == GOAL] = CLASSES.index("goal")
    cells = np.array(list(np.ndindex(maze.grid.shape))).repeat(per_cell, axis=0)
    return maze.images(cells, rng).reshape(len(cells), -1), labels.repeat(per_cell)


def optimal_share(
    maze: GoalMaze, predict: Callable[[np.ndarray], np.ndarray], images: int = 3000, seed: int = 0
) -> float:
    """The share of new noisy images, spread evenly over the floor, that get an optimal action."""
    cells = maze.free_cells[np.arange(images) % len(maze.free_cells)]
    actions = predict(maze.images(cells, stream(seed, "scoring images")))
    return float(optimal_actions(maze)[cells[:, 0], cells[:, 1], actions].mean())
