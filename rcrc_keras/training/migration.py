"""Resuming a run folder of format 1, whose checkpoint lacks the interface and names some arrays otherwise."""

from dataclasses import replace

import numpy as np

from rcrc_keras.agents.stored import read_agent
from rcrc_keras.config import Config
from rcrc_keras.envs.environment import Environment
from rcrc_keras.errors import InputError
from rcrc_keras.training.checkpoint import Checkpoint
from rcrc_keras.training.runs import Run

_DROUGHT_INPUTS = 4  # every critic had them


def checkpoint_from_format_1(old: Checkpoint, run: Run, config: Config) -> Checkpoint:
    try:
        interface = read_agent(run).extractor.interface
    except InputError:  # missing or damaged
        # There is a fingerprint for each fixed matrix, and a reservoir has two.
        had_picture = len(old.fingerprint) > 2 * config.extractors * config.has_reservoir
        interface = Environment.of(
            config.replace(observation_kind="picture" if had_picture else "vector")
        ).interface
    arrays = {key.replace("search.sums.", "search.lessons."): array for key, array in old.arrays.items()}
    prefix = "search.polish." if config.recipe == "imitate" else "search."
    arrays[f"{prefix}hardest"] = arrays.pop("hardest", np.empty(0, int))
    if f"{prefix}critic" in arrays:
        # Those inputs came first, and the statistics were sums.
        size, gram = len(arrays[f"{prefix}critic"]), arrays[f"{prefix}returns.gram"]
        kept = np.r_[_DROUGHT_INPUTS : size - 1, : _DROUGHT_INPUTS * config.watches_droughts, size - 1]
        new = {
            "critic": arrays[f"{prefix}critic"][kept],
            "gram": gram[np.ix_(kept, kept)] / max(gram[-1, -1], 1) / (1 - config.memory),
            "noise": np.ones(interface.actions.logits),
            "frames": np.array(0),
            "length": np.array(np.inf),
            "is_lost": np.array(False),
        }
        arrays |= {prefix + name: array for name, array in new.items()}
    return replace(old, interface=interface.model_dump_json(), arrays=arrays)
