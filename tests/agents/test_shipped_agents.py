import numpy as np
import pytest

import rcrc_keras as rc
from rcrc_keras.agents.rollout import Player
from rcrc_keras.agents.stored import SHIPPED
from rcrc_keras.envs.environment import Environment


@pytest.mark.parametrize("recipe", ["evolve", "imitate"])
def test_a_shipped_agent_is_small_and_drives(recipe):
    agent = rc.load_agent(f"carracing-{recipe}")
    assert (agent.settings.recipe, agent.settings.model) == (recipe, "rcrc")
    assert (SHIPPED / f"carracing-{recipe}.keras").stat().st_size < 100_000
    player = Player(
        Environment.of(agent.settings, agent.interface), agent.extractor, agent.extractor.fingerprint
    )
    assert player.environment.is_simulated
    played = player.score(range(5), agent.readout)
    assert np.median(played.scores) > 900
