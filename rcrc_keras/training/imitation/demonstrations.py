"""A readout solved in closed form from a user's own recorded observations and actions."""

from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Any

import numpy as np

from rcrc_keras.agents.agent import Agent
from rcrc_keras.agents.rollout import extractor_for, fingerprint
from rcrc_keras.config import Config
from rcrc_keras.envs.arena import interface_of
from rcrc_keras.envs.spaces.interface import Interface
from rcrc_keras.errors import InputError
from rcrc_keras.training.tally import Tally, fit_logits

Demonstration = tuple[Sequence[Any], Sequence[Any]]


def fit_readout(config: Config, episodes: Iterable[Demonstration]) -> Agent:
    """The agent that best copies `episodes`: pairs of (raw observations, the action taken on each).

    Episodes may come from a generator, and only `batch_size` of them are held at a time.
    """
    interface, tally = interface_of(config), Tally()
    checked = (_checked(number, episode, interface) for number, episode in enumerate(episodes))
    count = 0
    while batch := list(islice(checked, config.batch_size)):
        _add_batch(config, interface, batch, tally)
        count += len(batch)
    if not count:
        raise InputError("fit_readout needs at least one episode.")
    blank = Agent(config, interface, fingerprint(config, interface))
    return blank.with_readout(fit_logits(tally.total(), config))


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


def _add_batch(
    config: Config, interface: Interface, batch: list[tuple[Sequence[Any], np.ndarray]], tally: Tally
) -> None:
    extractor = extractor_for(config, interface)
    states = extractor.initial_states(len(batch))
    lengths = np.array([len(logits) for _, logits in batch])
    for frame in range(0, lengths.max(), config.frame_skip):
        active = np.flatnonzero(lengths > frame)
        raw = np.stack([interface.read(batch[i][0][frame], config) for i in active])
        features, states[active] = extractor(interface.prepare(raw, config), states[active])
        tally.add(features, np.stack([batch[i][1][frame] for i in active]))
