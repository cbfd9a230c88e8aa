import numpy as np
import pytest
from PIL import Image

import rcrc_keras as rc
from rcrc_keras.agents.rollout import Player
from rcrc_keras.agents.stored import SHIPPED
from rcrc_keras.envs.environment import Environment


@pytest.mark.parametrize("recipe", ["evolve", "imitate"])
def test_a_shipped_cnn_is_small(recipe):
    settings = rc.load_agent(f"carracing-{recipe}").settings
    assert (settings.recipe, settings.model) == (recipe, "rcrc")
    assert (SHIPPED / f"carracing-{recipe}.keras").stat().st_size < 100_000


@pytest.mark.parametrize(
    ("name", "laps", "least"),
    [
        ("carracing-retina", 5, 920),
        ("carracing-evolve", 5, 900),
        ("carracing-imitate", 5, 900),
        ("carracing-any-colours", 7, 850),
    ],
)
def test_a_shipped_agent_drives(name, laps, least):
    agent = rc.load_agent(name)
    environment = Environment.of(agent.settings, agent.interface)
    assert environment.simulation["domain_randomize"] == name.endswith("colours")
    player = Player(environment, agent.extractor, agent.extractor.fingerprint)
    assert np.median(player.score(range(laps), agent.readout).scores) > least


@pytest.mark.parametrize("name", ["doom-take-cover", "atari-pong"])
def test_a_shipped_agent_for_a_game_records_with_no_other_setting(name, tmp_path):
    rc.record(name, tmp_path / "game.gif", max_steps=30)
    with Image.open(tmp_path / "game.gif") as film:
        assert film.n_frames > 5
