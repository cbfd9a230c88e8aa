"""A batch of episodes on Gymnasium itself."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack

import gymnasium as gym
import numpy as np

from rcrc_keras.envs import calls
from rcrc_keras.envs.spaces.interface import Inputs, Interface
from rcrc_keras.envs.spares import SPARES
from rcrc_keras.envs.task import Step, Task
from rcrc_keras.errors import InputError


class GymnasiumArena:
    """Given a `kind`, it uses and leaves spare environments of that kind."""

    def __init__(
        self,
        make: Callable[[], gym.Env],
        task: Task,
        interface: Interface,
        seeds: Sequence[int],
        kind: str | None,
    ) -> None:
        self.interface, self._task, self._kind = interface, task, None
        self.envs: list[gym.Env] = []
        try:
            self.envs.extend((kind and SPARES.take(kind)) or make() for _ in seeds)
            if len({id(env.unwrapped) for env in self.envs}) < len(seeds):
                raise InputError("A factory must make a new environment each time that it is called.")
            self._latest = [calls.reset(env, int(seed)) for env, seed in zip(self.envs, seeds, strict=True)]
        except BaseException:
            self.close()
            raise
        self._kind = kind

    def __len__(self) -> int:
        return len(self.envs)

    def observe(self, active: np.ndarray, image_size: int) -> Inputs:
        return self.interface.encode([self._latest[i] for i in active.tolist()], image_size)

    def step(self, active: np.ndarray, actions: np.ndarray) -> Step:
        # An environment that fails in a step, perhaps because its engine has died, must not be kept.
        kind, self._kind, rows = self._kind, None, []
        # A copy, since an environment may write to an action that is being held.
        for i, action in zip(active.tolist(), actions.copy(), strict=True):
            self._latest[i], reward, terminated, truncated, info = calls.step(self.envs[i], action)
            rows.append((reward, terminated or truncated, terminated and self._task.is_terminal(info)))
        self._kind, step = kind, Step(*map(np.array, zip(*rows, strict=True)))
        if not np.isfinite(step.rewards).all():
            raise InputError("The environment gave a reward that is NaN or infinite.")
        return step

    def close(self) -> None:
        envs, self.envs = self.envs, []
        if self._kind:
            return SPARES.keep(self._kind, envs)
        with ExitStack() as stack:  # all of them, even if one fails
            for env in envs:
                stack.callback(env.close)
