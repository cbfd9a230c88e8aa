"""CMA-ES, and the learner that is built on it."""

import io
import pickle

import numpy as np
import pytest
from rcrc_kit import CARTPOLE, assert_same_run, tiny, trained
from sklearn.decomposition import PCA

import rcrc_keras as rc
from rcrc_keras.models.ridge import NormalEquations
from rcrc_keras.training.cma.strategy import CMAES
from rcrc_keras.training.cma.survey import FADE, whitened_basis
from rcrc_keras.training.loop import learner_for
from rcrc_keras.workers import Workers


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


def test_the_whitened_basis_equals_scikit_learns_pca():
    random = np.random.default_rng(0)
    x = random.normal(size=(300, 6)) @ random.normal(size=(6, 6)) + 3
    features = np.column_stack([x, np.ones(300)])
    found = features @ whitened_basis(NormalEquations.of(features, x[:, :1]), 4)
    expected = PCA(4, whiten=True).fit_transform(x) * np.sqrt(300 / 299 / (1 + np.arange(4) / FADE))
    np.testing.assert_allclose(found[:, :4] * np.sign(found[0, :4] * expected[0]), expected, atol=1e-6)
    np.testing.assert_allclose(found[:, 4], 1)


def test_a_basis_that_keeps_the_rest_reaches_every_readout_and_does_not_lift_the_weak_ones():
    x = np.random.default_rng(0).normal(size=(5000, 5)) * [8, 4, 2, 1, 0.5] + 3
    features = np.column_stack([x, np.ones(5000)])
    basis = whitened_basis(NormalEquations.of(features, x[:, :1]), 2, keeps_rest=True)
    assert np.linalg.matrix_rank(basis) == 6
    expected = np.array([1, 1, 1 / 2, 1 / 4, 1 / 8, 1]) / np.sqrt(1 + np.array([0, 1, 1, 1, 1, 0]) / FADE)
    spreads = np.sqrt(np.square(features @ basis).mean(axis=0))
    np.testing.assert_allclose(spreads, expected / np.linalg.norm(expected), rtol=0.05)


@pytest.mark.parametrize("diagonal", [False, True])
def test_mirrored_candidates_are_opposite_pairs_and_find_the_top(diagonal):
    search = climb(CMAES(5, 0.5, 10, 0, diagonal=diagonal, mirrored=True), 3)
    steps = search.ask() - search.mean
    np.testing.assert_allclose(steps[:5], -steps[5:], atol=1e-12)
    assert np.linalg.matrix_rank(steps) == 5
    np.testing.assert_allclose(climb(search, 90).mean, 1, atol=0.02)


def test_cooling_halves_sigma_and_slowing_halves_the_means_step():
    plain, cooled, slowed = (climb(CMAES(5, 0.5, 8, 0, **o), 1) for o in ({}, {"cooling": 2}, {"slowing": 1}))
    assert cooled.sigma == pytest.approx(plain.sigma / np.sqrt(2))
    start = plain.mean.copy()
    np.testing.assert_allclose(climb(slowed, 1).mean - start, (climb(plain, 1).mean - start) / 2)
    assert slowed.sigma == pytest.approx(plain.sigma)


def test_mean_step_shortens_the_means_step_and_leaves_sigma_alone():
    plain, short = (climb(CMAES(5, 0.5, 8, 0, mean_step=share), 1) for share in (1, 0.3))
    np.testing.assert_allclose(short.mean, 0.3 * plain.mean)
    assert short.sigma == pytest.approx(plain.sigma)


def test_the_search_starts_from_the_first_bias_with_each_logits_own_spread():
    class Recording(Workers):
        def results(self, function, jobs):
            readouts.extend(job[1] for job in jobs)
            return super().results(function, jobs)

    config = tiny(**CARTPOLE, population=64, first_bias=[3, -1], logit_spreads=[1, 10], mirrored=True)
    readouts, learner, start = [], learner_for(config), np.zeros((13, 2))
    start[-1] = 3, -1
    np.testing.assert_array_equal(learner.readout(), start)
    learner.advance(1, Recording())
    steps = np.concatenate(readouts) - start
    np.testing.assert_allclose(steps.mean(axis=0), 0, atol=1e-6)
    np.testing.assert_allclose(steps.std(axis=(0, 1)), [0.1, 1], rtol=0.1)
    with pytest.raises(rc.InputError, match="first_bias needs 2 numbers"):
        learner_for(config.replace(first_bias=[1, 2, 3]))


def test_the_agent_is_the_running_mean_of_the_searchs_means():
    plain, averaged = (learner_for(tiny(**CARTPOLE, sigma=1, running_mean=decay)) for decay in (0, 0.5))
    means = []
    for number in (1, 2, 3):
        assert plain.advance(number, Workers()) == averaged.advance(number, Workers())
        means.append(plain.readout())
    np.testing.assert_allclose(averaged.readout(), np.tensordot([1 / 8, 1 / 4, 1 / 2], means, 1), atol=1e-6)


def test_a_run_with_every_open_choice_resumes_exactly(tmp_path):
    choices = {"whiten": 3, "survey_patience": 5, "first_bias": [0.1, 0], "logit_spreads": [1, 2]}
    choices |= {"mirrored": True, "slowing": 2, "cooling": 3, "running_mean": 0.5}
    config = tiny(**CARTPOLE, **choices, sigma=1, generations=4)
    trained(config.replace(generations=2), tmp_path / "legs")
    assert_same_run(trained(config, tmp_path / "legs"), trained(config, tmp_path / "straight"))


def test_a_feature_that_never_varied_is_not_blown_up():
    features = np.column_stack([np.linspace(-1, 1, 50), np.zeros(50), np.ones(50)])
    assert np.abs(features @ whitened_basis(NormalEquations.of(features, features), 2)).max() < 2


def test_a_candidate_is_not_copied_for_each_of_its_episodes(tmp_path):
    sent = []

    class Weighing(Workers):
        def results(self, function, jobs):
            sent.append(len(pickle.dumps(jobs)))
            return super().results(function, jobs)

    config = tiny(**CARTPOLE, reservoir=256, covariance="diagonal", episodes=24, generations=1)
    run = trained(config, tmp_path, Weighing())
    assert sent[0] < 3 * config.population * run.agent.readout.nbytes
