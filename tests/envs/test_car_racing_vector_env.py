import gymnasium
import numpy as np
import pytest
from gymnasium.error import ResetNeeded
from gymnasium.vector import AutoresetMode
from gymnasium.wrappers.vector import RecordEpisodeStatistics

from rcrc_keras import CarRacingVectorEnv
from rcrc_keras.envs.frames import blank_score
from rcrc_keras.errors import InputError

COAST = np.zeros((2, 3))


def started(seed=0, **settings):
    envs = CarRacingVectorEnv(2, **settings)
    envs.reset(seed=seed)
    return envs


def track_seeds(envs):
    return [track.seed for track in envs.simulator.tracks]


def test_reset_matches_gymnasiums_vector_environment():
    ours, theirs = CarRacingVectorEnv(2), gymnasium.make_vec("CarRacing-v3", 2)
    assert ours.observation_space == theirs.observation_space
    assert ours.action_space == theirs.action_space
    assert ours.metadata["autoreset_mode"] == theirs.metadata["autoreset_mode"] == AutoresetMode.NEXT_STEP
    assert ours.max_episode_steps == gymnasium.spec("CarRacing-v3").max_episode_steps
    for seed in (5, [9, 2]):
        error = ours.reset(seed=seed)[0].astype(int) - blank_score(theirs.reset(seed=seed)[0])
        assert np.abs(error).mean() < 0.2


def test_the_time_limit_truncates_and_the_next_step_resets():
    envs = RecordEpisodeStatistics(CarRacingVectorEnv(2, size=64))
    envs.reset(seed=0)
    for step in range(1, 1001):
        _, _, terminated, truncated, info = envs.step(COAST)
        assert not terminated.any() and truncated.all() == (step == 1000)
    assert list(info["episode"]["l"]) == [1000, 1000]
    observations, rewards, terminated, truncated, _ = envs.step(np.ones((2, 3)))
    assert not (rewards.any() or terminated.any() or truncated.any())
    fresh, _ = CarRacingVectorEnv(2, size=64).reset(seed=track_seeds(envs.unwrapped))
    np.testing.assert_array_equal(observations, fresh)


def test_only_the_car_that_left_the_field_resets():
    envs, actions = started(size=64), [(0, 0.3, 0), (0, 0, 0)]
    for _ in range(999):
        _, rewards, terminated, _, info = envs.step(actions)
        if terminated.any():
            break
    assert list(terminated) == list(info["_lap_finished"]) == [True, False]
    assert rewards[0] == -100 and not info["lap_finished"][0]
    envs.step(actions)
    assert list(envs.simulator.cars.steps > 0) == [False, True]
    assert track_seeds(envs)[0] != 0 and track_seeds(envs)[1] == 1


def test_later_tracks_are_new_and_follow_from_the_seed():
    def tracks(seed):
        envs = started(seed, max_episode_steps=1)
        envs.step(COAST)
        envs.step(COAST)
        after_autoreset = track_seeds(envs)
        envs.reset()
        return after_autoreset + track_seeds(envs)

    assert tracks(0) == tracks([0, 1]) == tracks(np.arange(2))
    assert len({0, 1, *tracks(0), *tracks(2), *tracks(None)}) == 14


def test_action_types_agree_and_observations_are_not_reused():
    actions = [[0.5, 1, 0], [-0.25, 0.5, 0]]
    results = []
    for given in (actions, np.float32(actions), np.asfortranarray(actions)):
        envs = started()
        results.append([envs.step(given)[0] for _ in range(5)])
    assert results[0][0] in envs.observation_space
    assert (np.array(results) == results[0]).all()
    assert (results[0][0] != results[0][-1]).any()


def test_render_gives_full_size_frames():
    assert started().render() is None
    assert np.shape(started(size=8, render_mode="rgb_array").render()) == (2, 96, 96, 3)


def test_stepping_needs_a_reset():
    with pytest.raises(ResetNeeded):
        CarRacingVectorEnv(2).step(COAST)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: CarRacingVectorEnv(0), "num_envs"),
        (lambda: CarRacingVectorEnv(2, size=97), "from 8 to 96"),
        (lambda: CarRacingVectorEnv(2, size=64.0), "integer"),
        (lambda: CarRacingVectorEnv(2, render_mode="human"), "rgb_array"),
        (lambda: started(-1), "non-negative"),
        (lambda: started([1, 2, 3]), "list of 2"),
        (lambda: started().reset(options={"randomize": True}), "randomize"),
        (lambda: started().step([0, 1, 0]), r"\(2, 3\).*got shape \(3,\)"),
        (lambda: started().step([[0, 1, 0], [0, 1]]), r"\(2, 3\)"),
        (lambda: started().step([[0, 1, 0], [np.nan, 1, 0]]), "NaN in row 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
