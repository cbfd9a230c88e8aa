"""A readout solved in closed form from a user's own recorded observations and actions."""

from collections.abc import Iterable, Sequence
from itertools import batched
from typing import Any

import numpy as np

from rcrc_keras.agents.agent import Agent
from rcrc_keras.agents.stored import StoredAgent
from rcrc_keras.config import Config
from rcrc_keras.envs.environment import Environment
from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.errors import InputError
from rcrc_keras.models.extractors.extractor import extractor_for
from rcrc_keras.training.fitting import fitted_to
from rcrc_keras.training.tally import Tally

type Demonstration = tuple[Sequence[Any], Sequence[Any]]


def fit_readout(config: Config, episodes: Iterable[Demonstration]) -> Agent:
    """The agent that best copies recorded episodes, by ridge regression.

    Args:
        config: The environment and the fixed network.
        episodes: Pairs of (raw observations, the action taken on each). They may come from a generator,
            and only `batch_size` of them are held at a time.

    Example:
        >>> seen = np.random.default_rng(0).normal(0, 0.1, (500, 4))
        >>> copy = rc.fit_readout(rc.Config(env="CartPole-v1"), [(seen, (seen[:, 2] > 0).astype(int))])
        >>> int(copy.act(np.array([0, 0, 0.2, 0]), copy.initial_state())[0])
        1
    """
    interface, tally = Environment.of(config).interface, Tally()
    batch: tuple = ()
    extractor = extractor_for(config, interface)
    checked = (_checked(number, episode, interface) for number, episode in enumerate(episodes))
    for batch in batched(checked, config.batch_size, strict=False):
        if extractor.array_shapes and not extractor.arrays:
            rows = [
                (extractor.numbers(interface.encode(list(seen), config.image_size)), logits)
                for seen, logits in batch
            ]
            extractor = fitted_to(
                extractor, [(x[:: config.frame_skip], y[:: config.frame_skip]) for x, y in rows]
            )
        states, lengths = extractor.initial_states(len(batch)), np.array([len(logits) for _, logits in batch])
        for frame in range(0, lengths.max(), config.frame_skip):
            active = np.flatnonzero(lengths > frame)
            inputs = interface.encode([batch[i][0][frame] for i in active], config.image_size)
            features, pending = extractor(inputs, states[active])
            tally.add(features, logits := np.stack([batch[i][1][frame] for i in active]))
            states[active] = extractor.after(pending, logits)
    if not batch:
        raise InputError("fit_readout needs at least one episode.")
    readout = tally.total().solve(config.ridge * tally.total().count)
    return Agent(StoredAgent.of(config, interface, readout, extractor.arrays, "recordings"))


def _checked(number: int, episode: Demonstration, interface: Interface) -> tuple[Sequence[Any], np.ndarray]:
    try:
        observations, actions = episode
        if not len(observations) == len(actions) > 0:
            raise InputError(f"it has {len(observations)} observations and {len(actions)} actions.")
        return observations, interface.actions.logits_for(np.asarray(actions, float))
    except (TypeError, ValueError) as error:
        raise InputError(
            f"Episode {number} is not a usable pair of (observations, actions): {error}"
        ) from None
