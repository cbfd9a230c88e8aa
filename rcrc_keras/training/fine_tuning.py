"""Starting a run from a trained agent, whose readout means something only on its own fixed network."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

from rcrc_keras.agents.stored import StoredAgent, read_agent
from rcrc_keras.config import Config
from rcrc_keras.envs.environment import Environment
from rcrc_keras.errors import InputError
from rcrc_keras.settings.parts import EXTRACTORS

_OF_THE_INTERFACE = {"observation", "observation_kind", "rescale", "squashing"}
_FREE = {"seed", "weight_seed", "precision"}


@dataclass(frozen=True)
class Start:
    agent: StoredAgent

    @classmethod
    def of(cls, source: Any) -> Self:
        return cls(read_agent(source))

    @cached_property
    def facts(self) -> dict[str, Any]:
        """For the manifest, where it tells this start from any other."""
        digest = hashlib.sha256(self.agent.readout.tobytes()).hexdigest()[:12]
        return {
            "readout": digest,
            "env": self.agent.settings.env,
            "uses_teacher": self.agent.origin != "reward",
        }

    def adapted(self, config: Config) -> Config:
        """With the agent's network and way of reading. Its `frame_skip` too, unless the user chose one."""
        if config.recipe == "imitate":
            raise InputError("Recipe 'imitate' solves its readout anew, so it has no start. Use 'evolve'.")
        own = self.agent.settings
        if not (config.is_given("model") or own.model == "supplied"):
            config = config.replace(model=own.model)  # for the learner's values that suit that model
        keys = own.group(EXTRACTORS[own.model].settings_class()).used() - _FREE | _OF_THE_INTERFACE
        kept = {key: getattr(own, key) for key in sorted(keys)} | {"weight_seed": own.as_drawn().seed}
        clashes = [
            f"{key} is {value!r} there and {getattr(config, key)!r} here"
            for key, value in kept.items()
            if config.is_given(key) and getattr(config, key) not in (value, None)
        ]
        skip = {} if config.is_given("frame_skip") else {"frame_skip": own.frame_skip}
        # Other spaces are the deeper cause, where both are wrong.
        reading = {key: kept[key] for key in _OF_THE_INTERFACE}
        Environment.of(config.model_copy(update=reading), self.agent.extractor.interface)
        if clashes:
            raise InputError(
                f"start_from keeps the agent's fixed network, but {'; '.join(clashes)}. Leave that out."
            )
        return config.settled().replace(**kept | skip)
