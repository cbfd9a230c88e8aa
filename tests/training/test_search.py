"""The parts of the searches that need no model: CMA-ES, advantages and the rollout loop's accounts."""

import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from rcrc_kit import quick, tiny

import rcrc_keras as rc
from rcrc_keras.agents.rollout import Episodes, play
from rcrc_keras.envs.arena import Step
from rcrc_keras.envs.spaces.interface import CAR_INTERFACE
from rcrc_keras.models.ridge import NormalEquations
from rcrc_keras.training.cma.strategy import CMAES
from rcrc_keras.training.gradient.experience import _Log, estimate
from rcrc_keras.training.gradient.learner import _unit_step


def climb(search, generations):
    """Towards the point with every weight 1."""
    for _ in range(generations):
        candidates = search.ask()
        search.tell(-np.square(candidates - 1) @ np.linspace(1, 9, candidates.shape[1]))
    return search


def through_a_file(state):
    file = io.BytesIO()
    np.savez(file, allow_pickle=False, **state)
    file.seek(0)
    return dict(np.load(file))


@pytest.mark.parametrize("rule", ["csa", "tpa"])
@pytest.mark.parametrize("diagonal", [False, True])
class TestEachForm:
    def test_it_finds_the_top_and_leaves_global_randomness_alone(self, rule, diagonal):
        before = np.random.get_state()  # noqa: NPY002
        search = climb(CMAES(5, 0.5, 10, 0, rule, diagonal), 70)
        np.testing.assert_allclose(search.mean, 1, atol=0.02)
        np.testing.assert_equal(np.random.get_state(), before)  # noqa: NPY002

    @pytest.mark.parametrize("size", [6, 320])
    def test_resuming_at_any_generation_is_exact(self, rule, diagonal, size):
        def new():
            return CMAES(size, 0.5, 8, 0, rule, diagonal)

        resumed, legs = new(), (0, 1, 1, 1, 2, 7, 20, 8)
        for generations in legs:
            state, resumed = through_a_file(climb(resumed, generations).state()), new()
            resumed.restore(state)
        np.testing.assert_array_equal(resumed.ask(), climb(new(), sum(legs)).ask())


def test_resuming_is_exact_at_the_papers_size():
    straight, resumed = climb(CMAES(3075, 0.1, 16, 0), 2), CMAES(3075, 0.1, 16, 0)
    resumed.restore(through_a_file(straight.state()))
    np.testing.assert_equal(climb(resumed, 1).state(), climb(straight, 1).state())


@pytest.mark.parametrize("population", [2, 3])
@pytest.mark.parametrize("diagonal", [False, True])
def test_the_smallest_populations_climb_and_resume(population, diagonal):
    straight, resumed = (CMAES(5, 0.5, population, 0, diagonal=diagonal) for _ in range(2))
    resumed.restore(through_a_file(climb(straight, 5).state()))
    np.testing.assert_array_equal(climb(resumed, 150).mean, climb(straight, 150).mean)
    np.testing.assert_allclose(straight.mean, 1, atol=0.3)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("strategy.tell", 1),
        ("strategy.opts", 1),
        ("strategy.__class__", 1),
        ("sampler.randn", [1.0]),
        ("strategy.N", 10**12),
        ("strategy.countiter", -1),
        ("strategy.sigma", np.nan),
        ("strategy.mean", np.zeros(6)),
        ("strategy.pc", np.full(5, np.nan)),
        ("sampler.C", 1.0),
        ("scales.scaling", np.ones(6)),
        ("injected", np.ones((9, 5))),
    ],
)
def test_a_stored_state_can_only_put_numbers_where_they_belong(key, value):
    state = climb(CMAES(5, 0.5, 6, 0), 2).state() | {key: np.array(value)}
    with pytest.raises(ValueError, match=f"{key}|positive number"):
        CMAES(5, 0.5, 6, 0).restore(state)


@pytest.mark.parametrize("slant", [0, 1])
def test_a_very_thin_covariance_spoils_neither_the_mean_nor_resuming(slant):
    """pycma has one remedy for a ridge along an axis, and another for a slanting one."""
    straight, resumed = CMAES(2, 0.5, 8, 0), CMAES(2, 0.5, 8, 0)
    for _ in range(120):
        x, y = (straight.ask() - 1).T
        straight.tell(-np.square(x) - 1e14 * np.square(y - slant * x))
    resumed.restore(through_a_file(straight.state()))
    np.testing.assert_allclose(straight.mean, 1, atol=0.01)
    np.testing.assert_array_equal(resumed.ask(), straight.ask())


def test_seed_zero_repeats_and_seeds_differ():
    first, again, other = (climb(CMAES(5, 0.5, 6, seed), 3).mean for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_the_rule_is_the_one_asked_for_at_any_size():
    for size in (6, 320):
        assert len({climb(CMAES(size, 0.5, 8, 0, rule), 5).sigma for rule in ("csa", "tpa")}) == 2


def test_at_equal_reward_weight_decay_prefers_smaller_weights():
    decayed, rewarded = CMAES(5, 1, 8, 0), CMAES(5, 1, 8, 0)
    decayed.ask()
    decayed.tell(np.zeros(8), weight_decay=0.01)
    rewarded.tell(-np.linalg.norm(rewarded.ask(), axis=1))
    np.testing.assert_array_equal(decayed.mean, rewarded.mean)


def test_an_oversized_covariance_is_refused_before_anything_is_written(tmp_path):
    with pytest.raises(rc.InputError, match="covariance=diagonal"):
        rc.train(rc.Config(features=4096), tmp_path / "run")
    assert not (tmp_path / "run").exists()
    assert CMAES(14_000, 0.1, 4, 0, diagonal=True).ask().shape == (4, 14_000)
    with pytest.raises(rc.InputError, match="Lower population"):
        CMAES(2_000_000, 0.1, 4096, 0, diagonal=True)


@given(st.lists(st.tuples(st.integers(1, 12), st.booleans()), min_size=1, max_size=4), st.integers(1, 3))
@quick
def test_advantages_and_returns_equal_a_plain_loop(episodes, skip):
    frames, terminal = map(np.array, zip(*episodes, strict=True))
    looks, random = -(-frames // skip), np.random.default_rng(0)
    running = np.arange(looks.max())[:, None] < looks
    rewards, values = random.normal(size=(2, *running.shape)) * running
    discount, trace = 0.9**skip, 0.7**skip
    advantages, returns = np.zeros((2, *running.shape))
    for i, count in enumerate(looks):
        advantage = future = next_value = 0
        for t in reversed(range(count)):
            if t == count - 1 and not terminal[i]:
                future = values[t, i]  # cut short, so the critic's guess stands
            else:
                advantage = (
                    rewards[t, i] + discount * next_value - values[t, i] + discount * trace * advantage
                )
                future = rewards[t, i] + discount * future
            advantages[t, i], returns[t, i], next_value = advantage, future, values[t, i]
    config = tiny(discount=0.9, trace_decay=0.7, frame_skip=skip)
    found = estimate(config, Episodes(rewards.sum(0), frames, terminal), rewards, values[running])
    np.testing.assert_allclose(found, [advantages[running], returns[running]], atol=1e-12)


def test_jumps_follow_each_episode_as_the_batch_shrinks():
    features, lengths = np.random.default_rng(0).normal(size=(9, 4, 5)), np.array([2, 9, 5, 8])
    log = _Log(tiny(smoothing=1), 4)
    for look, rows in enumerate(features):
        active = np.flatnonzero(lengths > look)
        log.look(active, rows[active], np.zeros((len(active), 1)))
    jumps = np.array(
        [features[t, i] - features[t - 1, i] for t in (2, 5, 8) for i in range(4) if t < lengths[i]]
    )
    np.testing.assert_allclose(log.jumps(), 3 * jumps.T @ jumps)


def test_smoothing_equals_least_squares_with_rows_that_ask_for_no_jump():
    random = np.random.default_rng(0)
    x, y = (
        np.column_stack([random.normal(size=(200, 3)).cumsum(0), np.ones(200)]),
        random.normal(size=(200, 2)),
    )
    jumps = 10 * np.diff(x, axis=0)
    expected = np.linalg.lstsq(np.vstack([x, jumps]), np.pad(y, ((0, 199), (0, 0))), rcond=None)[0]
    found = _unit_step(NormalEquations.of(x, y), 0, jumps.T @ jumps)
    np.testing.assert_allclose(found, expected / np.sqrt(np.mean((x @ expected) ** 2)), atol=1e-3)


class Script:
    """An arena whose episodes pay the listed rewards and then end."""

    interface = CAR_INTERFACE

    def __init__(self, *episodes):
        self._left = [list(rewards) for rewards in episodes]

    def __len__(self):
        return len(self._left)

    def step(self, active, actions):
        assert len(actions) == len(active)
        rewards = np.array([self._left[i].pop(0) for i in active], float)
        over = np.array([not self._left[i] for i in active])
        return Step(rewards, over, over)


@pytest.mark.parametrize("skip", [1, 3])
def test_stopping_a_stalled_episode_saves_frames_and_keeps_its_score(skip):
    episodes = [5] + [-0.1] * 19, [-0.1, -0.1, -0.1, 2] * 5, [-0.1, -0.1, -0.1, -100]
    config = tiny(max_steps=20, frame_skip=skip)
    played = play(Script(*episodes), lambda active: np.zeros((len(active), 3)), config, patience=4)
    np.testing.assert_allclose(played.scores, [sum(rewards) for rewards in episodes])
    assert played.frames.tolist() == [5, 20, 4]
