import numpy as np
import pytest

import rcrc_keras as rc
from rcrc_keras.agents.rollout import play, readout_policy
from rcrc_keras.agents.stored import SHIPPED
from rcrc_keras.envs.arena import SimulatorArena


@pytest.mark.parametrize("recipe", ["evolve", "imitate"])
def test_a_shipped_agent_is_small_and_drives(recipe):
    agent = rc.load_agent(f"carracing-{recipe}")
    assert (agent.settings.recipe, agent.settings.model) == (recipe, "rcrc")
    assert (SHIPPED / f"carracing-{recipe}.keras").stat().st_size < 100_000
    arena = SimulatorArena(agent.settings, range(5))
    played = play(arena, readout_policy(arena, agent.settings, agent.readout), agent.settings)
    assert np.median(played.scores) > 900
