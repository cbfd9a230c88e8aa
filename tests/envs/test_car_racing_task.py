"""CarRacing is known by what it is, however it is named."""

import gymnasium as gym
import numpy as np
import pytest
from gymnasium.envs.box2d.car_racing import CarRacing
from rcrc_kit import assert_same_run, interface_of, random_agent, scores_of, tiny, trained

import rcrc_keras as rc
from rcrc_keras.envs.environment import Environment

pytestmark = pytest.mark.filterwarnings("ignore:.*latest versioned environment")
SAME = {
    "alias": "CarRacing",
    "module": "gymnasium.envs.box2d:CarRacing-v3",
    "factory": lambda: gym.make("CarRacing-v3"),
}
NAMES = SAME | {"wrapper": lambda: gym.Wrapper(gym.make("CarRacing-v3")), "class": lambda: CarRacing()}


def drive_briefly(agent, **options):
    """The path tells apart drives that earn the same few tiles."""
    result = rc.evaluate(agent, 1, workers=1, progress=False, max_steps=30, **options)
    return result.scores.tolist(), result.paths[0].tolist()


@pytest.fixture(scope="module")
def driver():
    return random_agent(tiny(dense_scale=0.3), scale=0.3)


@pytest.mark.parametrize("name", NAMES)
def test_an_agent_drives_the_same_under_any_name(driver, name):
    assert drive_briefly(driver, env=NAMES[name]) == drive_briefly(driver)


@pytest.mark.parametrize(
    "changes", [{"env": env} for env in NAMES.values()] + [{"observation": "render"}], ids=[*NAMES, "render"]
)
def test_the_score_is_hidden_and_the_brake_starts_off(changes):
    interface = interface_of(tiny(**changes))
    height, width, _ = shape = interface.pictures[0].shape
    plain = np.full(shape, 200, np.uint8)
    digits, beside = plain.copy(), plain.copy()
    digits[height * 7 // 8 :, : width // 8] = beside[height * 7 // 8 :, width // 8 : width // 4] = 255
    (seen,) = interface.encode([plain, digits, beside], 64)
    assert np.array_equal(seen[0], seen[1])
    assert not np.array_equal(seen[0], seen[2])
    assert interface.actions.squash(np.zeros((1, 3), np.float32)).tolist() == [[0, 0.5, 0]]


@pytest.mark.parametrize("name", SAME)
def test_training_is_the_same_under_any_name(name, tmp_path):
    config = tiny(generations=2, sigma=1)
    assert Environment.of(config.replace(env=SAME[name])).is_simulated
    assert_same_run(
        trained(config.replace(env=SAME[name]), tmp_path / "named"), trained(config, tmp_path / "id")
    )


@pytest.mark.parametrize(
    "factory",
    [
        lambda: gym.wrappers.TransformReward(gym.make("CarRacing-v3"), abs),
        lambda: gym.make("CarRacing-v3", lap_complete_percent=0.5),
        lambda: gym.make("CarRacing-v3", max_episode_steps=5),
        lambda: gym.wrappers.TimeLimit(type("Mine", (CarRacing,), {})(), 1000),
    ],
    ids=["reward", "lap", "limit", "subclass"],
)
def test_the_simulator_does_not_stand_in_for_a_changed_game(factory, tmp_path):
    assert not Environment.of(tiny(env=factory)).is_simulated
    with pytest.raises(rc.InputError, match="needs a teacher"):
        trained(tiny(env=factory, recipe="imitate"), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_a_taught_agent_plays_where_there_is_no_teacher():
    usual = scores_of("carracing-imitate", 1, max_steps=20)
    for options in ({"env_kwargs": {"lap_complete_percent": 0.9}}, {"env": NAMES["wrapper"]}):
        assert scores_of("carracing-imitate", 1, max_steps=20, **options) == usual


@pytest.mark.parametrize(
    "changes", [{"env_kwargs": {"domain_randomize": True}}, {"env": "CarRacingOldCamera-v0"}], ids=str
)
def test_colours_and_the_old_camera_train_in_the_simulator_and_test_on_gymnasium(changes):
    def last_frame(environment):
        arena, active = environment.arena([3]), np.arange(1)
        for step in range(80):
            arena.step(active, np.array([[step > 60, 1, 0]], np.float32))
        return arena.observe(active, 64)[0].astype(int)

    environment = Environment.of(tiny(**changes))
    assert environment.is_simulated
    ours = last_frame(environment)
    assert np.abs(ours - last_frame(environment.unmodified(1000))).mean() < 0.5
    assert np.abs(ours - last_frame(Environment.of(tiny()))).mean() > 3


def test_no_experience_is_dropped_where_rewards_may_be_scaled():
    def scaled():
        return gym.wrappers.TransformReward(gym.make("CarRacing-v3"), lambda reward: 10 * reward)

    assert rc.Config.from_yaml("evolve").enough_reward
    assert rc.Config.from_yaml("evolve", env=scaled).enough_reward is None
