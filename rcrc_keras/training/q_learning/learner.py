"""The H-ELM paper's five steps, from noisy images and rewards to a policy."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import gymnasium as gym
import numpy as np
import pandas as pd
from pydantic import Field

from rcrc_keras.envs.maze.goal_maze import CELL_PIXELS
from rcrc_keras.errors import InputError
from rcrc_keras.models.helm.elm import hidden_layer
from rcrc_keras.models.helm.estimators import ELMClassifier, HELMClassifier, HELMEncoder
from rcrc_keras.models.helm.network import Network
from rcrc_keras.models.helm.rows import Rows
from rcrc_keras.models.helm.settings import Positive, Settings, Widths
from rcrc_keras.progress import progress_bar
from rcrc_keras.seeds import stream
from rcrc_keras.training.q_learning.fitted_q import ConvergenceError, Transitions, fitted_q

MAX_CELLS = 400
_QUIET_SECONDS = 2  # a small maze is learned before a bar is worth drawing
_MAX_ROUND_VALUES = 2**29  # pixels or activations that one round may hold
_ONLY_MAZES = (
    "learn_maze takes a GoalMaze or its like: grey images from 0 to 1, numbered actions, and no positive "
    "reward but at most 1 at the goal. rc.train learns other environments."
)
_NEARLY_BEST = 0.95  # tied actions trade places, while a step away from the goal keeps only γ² of the value


class LoopSettings(Settings):
    """Budgets are per cell, which the image's size gives away, so the defaults fit any maze."""

    seed: int = 0
    hidden: Widths | None = None  # the encoder: 400-100, and wider for large mazes
    activation: Literal["rbf", "tanh"] = "rbf"  # the value function's nodes
    nodes_per_cell: Annotated[float, Field(gt=0, le=50)] = 2
    gain: Positive = 5  # sharp nodes keep the −1 of one cell out of the small values of another
    penalty: Positive = 0.02
    discount: Annotated[float, Field(gt=0, lt=1)] = 0.9
    epsilon: Annotated[float, Field(ge=0, le=1)] = 0.5
    steps_per_cell: Annotated[int, Field(ge=1, le=1000)] = 80  # in each round
    episode_steps: Annotated[int, Field(ge=1)] = 5  # short episodes from random starts cover the maze evenly
    agreement: Annotated[float, Field(gt=0, le=1)] = 0.995  # the convergence test
    max_rounds: Annotated[int, Field(ge=2, le=100)] = 8
    max_sweeps: Annotated[int, Field(ge=1)] = 1000


@dataclass(frozen=True)
class MazePolicy:
    """`history` has a row for each sweep of each round: steps so far, mean value and agreement."""

    classifier: HELMClassifier
    value_function: Network
    history: pd.DataFrame
    image_shape: tuple[int, ...]

    def predict(self, images: Any) -> np.ndarray:
        """The action for each image. A single image gives a single action."""
        actions = self.classifier.predict(self._flat(images))
        return actions[0] if np.shape(images) == self.image_shape else actions

    def action_values(self, images: Any) -> np.ndarray:
        """The learned Q, images × actions."""
        return self.value_function.in_chunks(self._flat(images))

    def _flat(self, images: Any) -> np.ndarray:
        images, pixels = np.asarray(images), self.classifier.n_features_in_
        if self.image_shape not in (images.shape, images.shape[1:]) and images.shape[1:] != (pixels,):
            raise InputError(f"Expected images of shape {self.image_shape}, got an array of {images.shape}.")
        # Unclipped noise strays a little outside 0..1; bytes go far beyond it.
        if not np.abs(images).max(initial=0) < 10:
            raise InputError(f"Expected pixels from 0 to 1, got {images.min()} to {images.max()}.")
        return images.reshape(-1, pixels)


def learn_maze(maze: gym.Env, seed: int = 0, **options: Any) -> MazePolicy:
    """Learn a maze from its pictures by the H-ELM paper's Q-learning, through `reset` and `step` alone.

    Args:
        maze: A `GoalMaze`, or an environment like it.
        seed: Fixes the exploration and the random weights.
        **options: The loop's settings, such as `discount`, `epsilon`, `steps_per_cell` and `max_rounds`.

    Returns:
        A policy with `predict(images)`, `action_values(images)`, its `classifier` and its `history`.

    Raises:
        DivergenceError: The values blew up.
        ConvergenceError: The policy did not settle.

    Example:
        >>> maze = rc.GoalMaze("...\\n.#.\\n..G")
        >>> int(rc.learn_maze(maze, seed=1).predict(maze.reset(seed=0, options={"start": (1, 2)})[0]))
        3
    """
    settings = LoopSettings.checked({"seed": seed, **options})
    shape, actions = _spaces(maze)
    cells, nodes, budget = _sizes(int(np.prod(shape)), settings)
    rng = stream(settings.seed, "exploration")
    maze.reset(seed=int(rng.integers(2**31)))

    # Steps 1 to 3. With Q = 0 every action ties, so the first round is random and sees the whole maze.
    images, steps = _explore(maze, lambda _: int(rng.integers(actions)), budget, settings.episode_steps)
    widths = settings.hidden or (max(400, 3 * cells), max(100, cells))
    encoder = HELMEncoder(widths, seed=settings.seed).fit(images)
    encode = encoder.network_.merged()
    features = encode.in_chunks(images)
    previous, history = None, []

    def epsilon_greedy(image: np.ndarray) -> int:
        if rng.random() < settings.epsilon:
            return int(rng.integers(actions))
        return int(greedy(encode(image.reshape(1, -1).astype(np.float64))).argmax())

    rounds = range(1, settings.max_rounds + 1)
    for round_ in progress_bar(rounds, desc="Q-learning", unit="round", delay=_QUIET_SECONDS, leave=False):
        # Step 4. The test asks whether the last round's policy is still greedy, on images it has not seen.
        hidden = hidden_layer(Rows.of(features), settings.activation, nodes, settings.gain, settings.seed)
        output, means = fitted_q(
            hidden(features), steps, actions, settings.discount, settings.penalty, settings.max_sweeps
        )
        greedy = Network([hidden, output])
        agreement = _agreement(previous, greedy, features[steps.before[-budget:]])
        curve = pd.DataFrame({"round": round_, "sweep": range(1, len(means) + 1), "mean_value": means})
        history.append(curve.assign(steps=len(steps.action), agreement=agreement))
        if agreement >= settings.agreement:
            break
        if round_ == settings.max_rounds:
            raise ConvergenceError(
                f"The policy had not settled after {round_} rounds: the last two agree on {agreement:.1%} of "
                f"images, short of {settings.agreement:.1%}. Lower the noise, raise steps_per_cell, "
                "or accept a lower agreement."
            )
        images, later = _explore(maze, epsilon_greedy, budget, settings.episode_steps)
        previous, steps = greedy, steps.joined(later, len(features))
        features = np.concatenate([features, encode.in_chunks(images)])

    # Step 5.
    seen = features[steps.before]
    head = ELMClassifier(nodes, activation="rbf", gain=settings.gain, scaling="none", seed=settings.seed)
    head.fit(seen, greedy(seen).argmax(axis=1))
    classifier = HELMClassifier.stacked(encoder, head)
    return MazePolicy(classifier, encode.then(*greedy.layers), pd.concat(history, ignore_index=True), shape)


def _spaces(maze: Any) -> tuple[tuple[int, ...], int]:
    """The shape of an image, and the number of actions."""
    if not isinstance(maze, gym.Env):
        raise InputError(f"learn_maze takes a GoalMaze, got {type(maze).__name__}.")
    images, actions = maze.observation_space, maze.action_space
    is_grey = isinstance(images, gym.spaces.Box) and len(images.shape) == 2 and images.dtype != np.uint8
    if not (is_grey and isinstance(actions, gym.spaces.Discrete) and actions.start == 0):
        raise InputError(f"{_ONLY_MAZES} This one has observations {images} and actions {actions}.")
    return images.shape or (), int(actions.n)


def _sizes(pixels: int, settings: LoopSettings) -> tuple[int, int, int]:
    """The cells of the maze, the nodes of the value function, and the steps of a round."""
    cells = max(1, pixels // CELL_PIXELS**2)
    if cells > MAX_CELLS:
        raise InputError(f"learn_maze takes up to {MAX_CELLS} cells, such as 20×20, got {cells}.")
    nodes, budget = max(2, round(settings.nodes_per_cell * cells)), settings.steps_per_cell * max(cells, 16)
    if budget * max(pixels, nodes) > _MAX_ROUND_VALUES:
        raise InputError(
            f"A round of {budget:,} steps with {pixels:,} pixels and {nodes:,} nodes holds more than "
            f"{_MAX_ROUND_VALUES:,} values. Lower steps_per_cell or nodes_per_cell."
        )
    return cells, nodes, budget


def _explore(
    maze: gym.Env, choose: Callable[[np.ndarray], int], count: int, episode_steps: int
) -> tuple[np.ndarray, Transitions]:
    """The flat images seen in `count` steps, and the steps."""
    images: list[np.ndarray] = []
    steps: list[tuple[int, int, float, int, bool]] = []
    is_over = True
    for _ in progress_bar(range(count), desc="Exploring", unit="step", delay=_QUIET_SECONDS, leave=False):
        if is_over:
            images.append(maze.reset()[0])
            first = len(steps)
        action = choose(images[-1])
        image, reward, terminated, truncated, _ = maze.step(action)
        if float(reward) > bool(terminated):
            raise InputError(f"{_ONLY_MAZES} This one paid {reward}{'' if terminated else ' and went on'}.")
        steps.append((len(images) - 1, action, float(reward), len(images), bool(terminated)))
        images.append(image)
        is_over = terminated or truncated or len(steps) - first == episode_steps
    return np.reshape(images, (len(images), -1)), Transitions(*map(np.array, zip(*steps, strict=True)))


def _agreement(previous: Network | None, current: Network, features: np.ndarray) -> float:
    """The share of rows where the previous action is as good as the best one, and leads to the goal."""
    if previous is None:
        return np.nan
    values = current(features)
    kept = values[np.arange(len(values)), previous(features).argmax(axis=1)]
    return float(np.mean(kept > _NEARLY_BEST * values.max(axis=1)))
