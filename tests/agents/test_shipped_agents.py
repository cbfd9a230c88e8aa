import numpy as np
import pytest
from PIL import Image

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


def test_the_agent_for_any_colours_drives_in_them():
    agent = rc.load_agent("carracing-any-colours")
    environment = Environment.of(agent.settings, agent.interface)
    assert environment.simulation["domain_randomize"]
    played = Player(environment, agent.extractor, agent.extractor.fingerprint).score(range(7), agent.readout)
    assert np.median(played.scores) > 850


@pytest.mark.parametrize("name", ["doom-take-cover", "atari-pong"])
def test_a_shipped_agent_for_a_game_records_with_no_other_setting(name, tmp_path):
    rc.record(name, tmp_path / "game.gif", max_steps=30)
    with Image.open(tmp_path / "game.gif") as film:
        assert film.n_frames > 5
