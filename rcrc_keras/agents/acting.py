"""Playing in someone else's loop: one frame, or one batch of frames, at a time."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from rcrc_keras.agents.stored import StoredAgent, read_agent
from rcrc_keras.errors import InputError


class AgentState(NamedTuple):
    """What an agent remembers of one episode or, where `frames` is an array, of a batch of them."""

    reservoir: np.ndarray
    action: Any = None
    frames: Any = 0

    def restarted(self, is_new: ArrayLike) -> AgentState:
        """The state in which the episodes that `is_new` marks begin again."""
        if (is_old := ~np.asarray(is_new, bool)).shape != np.shape(self.frames):
            raise InputError(f"Expected marks of shape {np.shape(self.frames)}, got {is_old.shape}.")
        return AgentState(self.reservoir * is_old.reshape(-1, 1), self.action, self.frames * is_old)


def initial_state(agent: StoredAgent, count: int | None) -> AgentState:
    if count is None:
        return AgentState(agent.extractor.initial_states(1))
    if not isinstance(count, int | np.integer) or count < 1:
        raise InputError(f"A batch needs at least one episode, got {count!r}.")
    return AgentState(agent.extractor.initial_states(count), None, np.zeros(count, int))


def act(agent: StoredAgent, observation: Any, state: AgentState) -> tuple[Any, AgentState]:
    if not isinstance(state, AgentState):
        raise InputError(f"state must come from initial_state() or act(), got {type(state).__name__}.")
    (memory, held, frames), extractor = state, agent.extractor
    is_batch = isinstance(frames, np.ndarray)
    observations = _unbatched(observation, len(frames)) if is_batch else [observation]
    inputs = extractor.interface.encode(observations, agent.settings.image_size)

    def step(rows: Any) -> tuple[np.ndarray, np.ndarray]:
        features, pending = extractor([each[rows] for each in inputs], memory[rows])
        logits = agent.linear(features)
        return extractor.interface.actions.squash(logits), extractor.after(pending, logits)

    is_due = frames % agent.settings.frame_skip == 0
    if is_due.all() if is_batch else is_due:
        actions, memory = step(slice(None))
        held = actions if is_batch else actions[0]
    elif is_batch and is_due.any():
        held, memory = held.copy(), memory.copy()
        held[is_due], memory[is_due] = step(is_due)
    return held.copy(), AgentState(memory, held, frames + 1)


def _unbatched(batch: Any, count: int) -> Any:
    """A vector environment keeps the batch inside its dicts and tuples."""
    if isinstance(batch, Mapping):
        return [dict(zip(batch, row, strict=True)) for row in _unbatched(tuple(batch.values()), count)]
    if isinstance(batch, tuple) and batch:
        return list(zip(*(_unbatched(part, count) for part in batch), strict=True))
    shape = (len(batch),) if isinstance(batch, list) else np.shape(batch)
    if shape[:1] != (count,):
        raise InputError(f"The state is that of {count} episodes, but the observations have shape {shape}.")
    return batch


class SB3Policy:
    """An agent with the `predict` that Stable-Baselines3 calls, as in its `evaluate_policy`.

    Args:
        agent: An agent, its file, a run or a shipped name.

    Example:
        >>> envs = gym.make_vec("CartPole-v1", 4)
        >>> actions, state = rc.SB3Policy(agent).predict(envs.reset(seed=0)[0])
        >>> actions.shape
        (4,)
    """

    def __init__(self, agent: Any) -> None:
        self._agent = read_agent(agent)

    def predict(
        self,
        observation: Any,
        state: AgentState | None = None,
        episode_start: ArrayLike | None = None,
        deterministic: bool = True,
    ) -> tuple[np.ndarray, AgentState]:
        """The actions and the next state.

        Args:
            observation: A batch from a vector environment.
            state: What the last call returned, or None at first.
            episode_start: Marks the environments that have just been reset.
            deterministic: Has no effect, since an agent adds no noise.
        """
        if state is None:
            first = observation
            while isinstance(first, Mapping | tuple):
                first = next(iter(first.values() if isinstance(first, Mapping) else first))
            state = initial_state(self._agent, len(np.atleast_1d(first)))
        return act(
            self._agent, observation, state if episode_start is None else state.restarted(episode_start)
        )
