"""The simulator against Gymnasium itself."""

import copy
import subprocess
import sys

import numpy as np
import pytest
from gymnasium.envs.box2d.car_racing import CarRacing
from hypothesis import given, settings
from hypothesis import strategies as st

from rcrc_keras.envs.car_racing.old_camera import OldCameraCarRacing
from rcrc_keras.envs.car_racing.physics import LAP_FRACTION
from rcrc_keras.envs.car_racing.simulator import Simulator
from rcrc_keras.envs.car_racing.tracks import load_track
from rcrc_keras.envs.frames import SCORE_TOP, blank_score, resize
from rcrc_keras.errors import InputError

quick = settings(max_examples=15, deadline=None, derandomize=True, database=None)


class Reference(CarRacing):
    """Gymnasium's environment, drawing only on request because drawing is nearly all of its cost."""

    def __init__(self, seed, domain_randomize=False):
        super().__init__(domain_randomize=domain_randomize)
        self.reset(seed=seed)

    def _render(self, mode):
        return None

    def frame(self):
        return blank_score(super()._render("state_pixels")[None])[0]

    def pose(self):
        hull = self.car.hull
        return *hull.position, hull.angle, *hull.linearVelocity


class OldCameraReference(Reference, OldCameraCarRacing):
    pass


def pose(simulator):
    car = simulator.cars[0]
    return car.x, car.y, car.angle, car.vx, car.vy


def random_actions(seed, steps):
    """Each held for ten steps, so that the car gets somewhere."""
    rng = np.random.default_rng(seed)
    actions = rng.uniform((-0.6, 0, 0), (0.6, 1, 1), (steps // 10, 3))
    actions[:, 2] *= rng.random(len(actions)) < 0.15
    return actions.repeat(10, axis=0)


def race(centre, x, y, angle, vx, vy):
    """A driver that reaches the speed cap on the straights and brakes hard for the bends."""
    nearest, speed = np.argmin(np.sum((centre - (x, y)) ** 2, axis=1)), np.hypot(vx, vy)
    aims = centre[(nearest + np.array([4, 4 + int(speed / 9)])) % len(centre)]
    near, far = np.cos(np.arctan2(aims[:, 1] - y, aims[:, 0] - x) - angle)
    wanted = 130 * (1 - 0.62 * min(1, 2 * abs(far)))
    return np.array([near, (speed < wanted) * (1 if abs(near) < 0.1 else 0.1), 0.8 * (speed > wanted + 5)])


@pytest.mark.parametrize("seed", [0, 1, 7, 2**63 - 1])
def test_tracks_and_starts_are_gymnasiums(seed):
    reference, simulator = Reference(seed), Simulator([seed])
    np.testing.assert_array_equal(load_track(seed).centre, np.array(reference.track)[:, 2:])
    np.testing.assert_allclose(pose(simulator), reference.pose(), atol=1e-6)
    assert simulator.cars.tiles_visited[0] == reference.tile_visited_count
    assert reference.lap_complete_percent == LAP_FRACTION


@pytest.mark.parametrize("seed", range(3))
def test_open_loop_frames_and_rewards_match(seed):
    reference, simulator = Reference(seed), Simulator([seed])
    theirs, full, small, gap = [], [], [], 0.0
    for action in random_actions(seed, 150):
        theirs.append(reference.frame())
        full.append(simulator.render([0], 96)[0])
        small.append(simulator.render([0], 64)[0])
        gap += reference.step(action)[1] - simulator.step([0], [action])[0][0]
        assert abs(gap) < 5, "more than one tile apart"
    assert abs(gap) < 0.01
    np.testing.assert_array_equal(small, resize(np.array(full), 64))
    error = np.array(full, int) - theirs
    view, dashboard = error[:, :SCORE_TOP], error[:, SCORE_TOP:]
    assert np.abs(view).mean() < 0.1
    assert np.abs(view).mean(axis=(1, 2, 3)).max() < 0.3
    assert np.abs(view.mean(axis=(0, 1, 2))).max() < 0.02, "a colour is biased"
    assert np.abs(view.mean(axis=0)).max() < 4, "a pixel is biased"
    assert np.abs(dashboard).mean() < 0.01


def errors_in_pixels(reference, simulator, actions, every):
    errors = []
    for step, action in enumerate(actions):
        if step % every == 0:
            errors.append(simulator.render([0], 96)[0].astype(int) - reference.frame())
        reference.step(action), simulator.step([0], [action])
    return np.abs(errors)


@pytest.mark.parametrize("seed", range(4))
def test_random_colours_and_their_tracks_are_gymnasiums(seed):
    reference, simulator = Reference(seed, domain_randomize=True), Simulator([seed], domain_randomize=True)
    np.testing.assert_array_equal(simulator.tracks[0].centre, np.array(reference.track)[:, 2:])
    errors = errors_in_pixels(reference, simulator, random_actions(seed, 150), 10)
    assert errors.mean() < 0.3
    assert np.mean(errors > 30) < 1e-3
    assert np.abs(simulator.render([0], 96).astype(int) - Simulator([seed]).render([0], 96)).mean() > 10


@pytest.mark.parametrize("steer", [-1, 1])
def test_the_old_camera_shows_a_skid(steer):
    skid = np.array([[0, 1, 0]] * 60 + [[steer, 1, 0]] * 35, float)
    errors = errors_in_pixels(OldCameraReference(3), Simulator([3], old_camera=True), skid, 5)
    assert errors.mean(axis=(1, 2, 3)).max() < 0.5
    assert errors[:, 64:80, 40:56].mean(axis=(1, 2, 3)).max() < 6, "the car itself"
    assert errors_in_pixels(Reference(3), Simulator([3], old_camera=True), skid, 94)[-1].mean() > 5


@quick
@given(
    speed=st.floats(0, 100),
    spins=st.lists(st.integers(-200, 320), min_size=4, max_size=4),
    yaw_rate=st.floats(-14, 14, width=32),
    steer=st.floats(-0.4375, 0.4375, width=32),
)
def test_dashboard_bars_match_at_any_reading(speed, spins, yaw_rate, steer):
    reference, simulator = Reference(0), Simulator([0])
    hull, wheels, cars = reference.car.hull, reference.car.wheels, simulator.cars
    hull.linearVelocity, hull.angularVelocity, wheels[0].angle = (speed, 0), yaw_rate, hull.angle + steer
    for wheel, spin in zip(wheels, spins, strict=True):
        wheel.omega = spin
    cars.vx, cars.yaw_rate, cars.steer = hull.linearVelocity.x, yaw_rate, wheels[0].joint.angle
    cars.wheel_spin = spins
    error = simulator.render([0], 96)[0].astype(int) - reference.frame()
    assert np.abs(error[SCORE_TOP:]).max() <= 2


@pytest.mark.parametrize("seed", [1, 3, 5])
def test_a_fast_lap_finishes_at_the_same_step(seed):
    reference, simulator = Reference(seed), Simulator([seed])
    centre = simulator.tracks[0].centre
    theirs, ours, top_speed = [], [], 0.0
    for _ in range(1000):
        _, reward, terminated, _, info = reference.step(race(centre, *reference.pose()))
        theirs.append(reward)
        if terminated:
            break
    for _ in range(1000):
        rewards, terminated = simulator.step([0], [race(centre, *pose(simulator))])
        ours.append(rewards[0])
        top_speed = max(top_speed, np.hypot(*pose(simulator)[3:]))
        if terminated[0]:
            break
    assert info["lap_finished"] and simulator.cars.lap_finished[0]
    assert top_speed == pytest.approx(100)
    assert abs(len(ours) - len(theirs)) <= 1
    assert sum(ours) == pytest.approx(sum(theirs), abs=0.11)


@pytest.mark.parametrize(
    "action",
    [(1, 1, 0), (-0.3, 0, 1), (0.2, 0, 0.89), (-5, 7, -1), (np.inf, -1, 2)],
    ids=["power slide", "locked wheels", "hard braking", "out of range", "infinite"],
)
def test_slides_from_speed_match(action):
    reference, simulator = Reference(0), Simulator([0])
    for step in np.array([(0, 1, 0)] * 70 + [action] * 50, float):
        reference.step(step)
        simulator.step([0], [step])
    car = simulator.cars[0]
    np.testing.assert_allclose(pose(simulator), reference.pose(), atol=0.3)
    np.testing.assert_allclose(car.wheel_spin, [wheel.omega for wheel in reference.car.wheels], atol=1)
    assert car.yaw_rate == pytest.approx(reference.car.hull.angularVelocity, abs=0.05)
    assert car.steer == pytest.approx(reference.car.wheels[0].joint.angle, abs=0.005)


def test_leaving_the_field_matches():
    reference, simulator = Reference(0), Simulator([0])
    straight_on, terminated = np.array([0, 0.3, 0]), False
    while not terminated:
        _, reward, terminated, _, _ = reference.step(straight_on)
        rewards, ours = simulator.step([0], [straight_on])
        assert ours[0] == terminated
    assert rewards[0] == reward == -100
    assert np.abs(simulator.render([0], 96)[0].astype(int) - reference.frame()).mean() < 0.5


@quick
@given(seeds=st.lists(st.integers(0, 3), min_size=2, max_size=12), schedule=st.integers(0, 1000))
def test_a_car_is_unaffected_by_its_batch(seeds, schedule):
    rng, batch, alone = np.random.default_rng(schedule), Simulator(seeds), Simulator(seeds[-1:])
    last = len(seeds) - 1
    for _ in range(80):
        active = rng.permutation(len(seeds))[: rng.integers(len(seeds) + 1)]
        actions = rng.uniform((-1, 0, -3), 1, (len(active), 3))
        rewards, _ = batch.step(active, actions)
        if last in active:
            assert alone.step([0], actions[active == last])[0] == rewards[active == last]
    np.testing.assert_array_equal(batch.render(np.arange(len(seeds)), 64)[-1], alone.render([0], 64)[0])


def test_restart_leaves_cars_that_shared_the_track_alone():
    simulator = Simulator([0, 0, 0])
    for action in random_actions(0, 60):
        simulator.step([0, 1, 2], [action] * 3)
    before = simulator.render([1], 96)
    simulator.restart([0, 2], [2, 1])
    np.testing.assert_array_equal(simulator.render([1], 96), before)
    np.testing.assert_array_equal(simulator.render([0, 2], 96), Simulator([2, 1]).render([0, 1], 96))


def test_a_copy_drives_on_its_own():
    simulator = Simulator([0])
    twin = copy.deepcopy(simulator)
    twin.step([0], [(0, 1, 0)])
    assert (simulator.cars.steps[0], twin.cars.steps[0]) == (0, 1)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda simulator: simulator.step([2], [(0, 0, 0)]), "from 0 to 1"),
        (lambda simulator: simulator.render([-1], 64), "from 0 to 1"),
        (lambda simulator: simulator.render([True, False], 64), "indices"),
        (lambda simulator: simulator.step([0], [(0, np.nan, 0)]), "NaN"),
        (lambda simulator: simulator.restart([0], [1, 2]), "1 seeds"),
        (lambda simulator: simulator.restart([0], [-1]), "non-negative"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(InputError, match=message):
        call(Simulator([0, 1]))


def test_loading_is_silent_and_needs_no_tensorflow():
    script = (
        "import sys; from rcrc_keras.envs.car_racing import tracks, vector_env; tracks.load_track(0); "
        "assert not {'keras', 'tensorflow'} & set(sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, check=True).stdout == b""
