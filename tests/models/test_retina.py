from copy import deepcopy

import gymnasium as gym
import numpy as np
import pytest
from rcrc_kit import Toy, assert_same_run, drive, tiny, trained
from scipy.fft import dctn

import rcrc_keras as rc
from rcrc_keras.agents.stored import read_agent
from rcrc_keras.files import PARAMS
from rcrc_keras.models.backend import keras
from rcrc_keras.models.extractors.retina.outlines import outline_pooling_for
from rcrc_keras.models.extractors.retina.pooling import Pooling, pooling_for
from rcrc_keras.training.fine_tuning import Start
from rcrc_keras.training.gradient.experience import gather_experience
from rcrc_keras.training.loop import learner_for

PICTURE = gym.spaces.Box(0, 255, (20, 20, 3), np.uint8)
MIXED = gym.spaces.Dict(
    depth=gym.spaces.Box(0, 1, (16, 16)), picture=PICTURE, speed=gym.spaces.Box(-9, 9, (2,))
)
SMALL = {"image_size": 16, "features": 8, "retina_readings": 6, "retina_patterns": 3, "generation_frames": 1}


def toy(observations):
    return gym.wrappers.TimeLimit(Toy(deepcopy(observations), gym.spaces.Box(-1, 1, (2,))), 6)


def config_for(observations, **changes):
    return rc.Config.from_yaml("evolve", env=lambda: toy(observations), **SMALL | changes)


@pytest.mark.parametrize(("channels", "count", "side", "patterns"), [(3, 16, 64, 8), (1, 21, 9, 7)])
def test_pooling_equals_a_plain_convolution_and_a_cosine_transform(channels, count, side, patterns):
    pooling = pooling_for(1, 0, channels, count, side, patterns)
    colours, left, above, low, high = pooling.filters
    pictures = np.random.default_rng(0).integers(100, 160, (3, side, side, channels), np.uint8)
    kernel = np.array([[0 * colours, -above * colours], [-left * colours, colours]])
    steps = np.asarray(keras.ops.conv(pictures.astype("f4"), kernel))
    responses = np.maximum(steps - high, low - steps).clip(0, 1)
    assert np.mean((responses > 0) & (responses < 1)) > 0.1
    fading = 1 / (1 + np.arange(patterns)) / 2 / (side - 1)
    expected = dctn(responses, axes=(1, 2))[:, :patterns, :patterns] * np.outer(fading, fading)[..., None]
    np.testing.assert_allclose(pooling(pictures), expected.reshape(3, -1), atol=1e-5)


@pytest.mark.parametrize(("channels", "side"), [(3, 64), (1, 9), (4, 11)])
def test_outlines_are_the_largest_step_in_any_channel(channels, side):
    pooling = outline_pooling_for(1, 0, 6, side, 4)
    pictures = np.random.default_rng(0).integers(60, 200, (3, side, side, channels), np.uint8)
    steps = np.stack(
        [np.abs(np.diff(pictures.astype(int), axis=a, prepend=0)).max(axis=3) for a in (2, 1)], 3
    )
    expected = Pooling(pooling.filters, side, 4)(steps.astype(np.uint8))
    assert expected.std() > 0.05
    np.testing.assert_array_equal(pooling(pictures), expected)
    np.testing.assert_array_equal(pooling(255 - pictures[..., ::-1]), expected)
    np.testing.assert_allclose(pooling.in_keras(pictures, keras.ops), expected, atol=1e-5)


@pytest.mark.parametrize(("stickiness", "products"), [(0, False), (2.5, False), (2.5, True)])
def test_stickiness_is_the_first_lead_of_the_last_choice(stickiness, products):
    def choices():
        return gym.wrappers.TimeLimit(Toy(deepcopy(PICTURE), gym.spaces.Discrete(3)), 400)

    changes = SMALL | {"stickiness": stickiness, "retina_products": products}
    learner = learner_for(rc.Config.from_yaml("evolve", env=choices, **changes))
    sigmas = np.full(3, learner.settings.sigma, "f4")
    _, seen = gather_experience(
        learner.settings, learner.player, learner.readout(), sigmas, False, [1, 2], "ab"
    )
    repeats = np.diff(seen.logits.argmax(axis=1)) == 0
    assert repeats.mean() == pytest.approx(np.exp(stickiness) / (np.exp(stickiness) + 2), abs=0.05)


@pytest.mark.parametrize("products", [False, True])
def test_fitting_gives_the_features_that_playing_would(products):
    extractor = learner_for(config_for(MIXED, reservoir=4, retina_products=products)).player.extractor
    random = np.random.default_rng(0)
    MIXED.seed(0)
    inputs = extractor.interface.encode([MIXED.sample() for _ in range(40)], 16)
    logits = random.normal(size=(40, 2)).astype("f4")
    fitted, expected = extractor.refitted(extractor.numbers(inputs), logits, np.arange(40) % 20 == 19)
    states = fitted.initial_states(2)
    for step in range(20):
        features, states = fitted([part[step::20] for part in inputs], states)
        states = fitted.after(states, logits[step::20])
        np.testing.assert_allclose(features, expected[step::20], atol=2e-3)


def test_a_small_ball_can_be_located_beside_a_large_score():
    def scenes(scores):
        frames, places = (
            np.full((len(scores), 64, 64, 3), 60, np.uint8),
            random.integers(16, 60, (len(scores), 2)),
        )
        for frame, (row, column), score in zip(frames, places, scores, strict=True):
            frame[row : row + 2, column : column + 2] = 240
            frame[1:7, 4 : 8 + 4 * score] = (90, 190, 90)
        return extractor.numbers([frames]), places

    def features_of(numbers):
        return np.column_stack(
            [(numbers - fitted.arrays["centre"]) @ fitted.arrays["axes"], np.ones(len(numbers))]
        )

    random = np.random.default_rng(0)
    extractor = learner_for(rc.Config.from_yaml("evolve", env=lambda: toy(PICTURE))).player.extractor
    numbers, places = scenes(np.arange(900) // 300)
    fitted, _ = extractor.refitted(numbers, np.zeros((900, 2), "f4"), np.zeros(900, bool))
    weights = np.linalg.lstsq(features_of(numbers), places)[0]
    numbers, places = scenes(np.arange(90) // 30)
    assert np.abs(features_of(numbers) @ weights - places).mean() < 0.5


@pytest.mark.parametrize(
    ("observations", "changes"),
    [(PICTURE, {"retina_sees": "outlines"}), (MIXED, {"retina_products": True, "retina_focus": 2})],
)
def test_act_evaluate_and_keras_agree_on_a_saved_agent(observations, changes, tmp_path):
    run = trained(config_for(observations, generations=2, **changes), tmp_path)
    seen, actions, score = drive(run.agent, toy(observations), 3)
    found = rc.evaluate(run, 4, workers=1, progress=False, env=lambda: toy(observations))
    assert found.scores[3] == pytest.approx(score, abs=1e-6)
    loaded = keras.saving.load_model(tmp_path / "agent.keras")
    states = loaded.initial_state().reservoir
    for observation, action in zip(seen, actions, strict=True):
        found, states = loaded(loaded.interface.encode([observation], 16), states)
        np.testing.assert_allclose(found[0], action, atol=1e-3)


def test_resuming_and_batches_change_no_bit(tmp_path):
    config = config_for(PICTURE, generations=5)
    trained(config.replace(generations=3, batch_size=3), tmp_path / "cut")
    assert_same_run(
        trained(config.replace(batch_size=3), tmp_path / "cut"), trained(config, tmp_path / "whole")
    )


def test_the_default_solves_the_maze(tmp_path):
    run = trained(rc.Config.from_yaml("evolve", env="GoalMaze-v0", max_frames=20_000), tmp_path)
    assert rc.evaluate(run, 30, workers=1, progress=False).mean == 1


def test_the_papers_model_keeps_its_own_preset_values():
    default = rc.Config.from_yaml("evolve", env="GoalMaze-v0")
    paper = default.replace(model="rcrc")
    assert (default.model, paper.features, paper.reservoir, paper.leak_rate) == ("retina", 512, 512, 0.6)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"env": "CartPole-v1", "model": "retina"}, "needs a picture"),
        ({"env": "GoalMaze-v0", "kernels": [4, 4, 4]}, "model 'retina' ignores kernels"),
        ({"env": "CartPole-v1", "retina_sees": "outlines"}, "'sine' ignores retina_sees.*such as 'retina'"),
        ({"spectral_radius": 0.5}, "model 'retina' ignores spectral_radius"),
        ({"env": "CartPole-v1", "stickiness": 2}, "stickiness needs model 'retina'"),
        ({"kernels": [4, 4, 4]}, "model 'retina' ignores kernels.*such as 'rcrc'"),
    ],
)
def test_what_it_cannot_use_is_named(changes, message):
    with pytest.raises(rc.InputError, match=message):
        learner_for(rc.Config.from_yaml("evolve", **changes))


@pytest.mark.parametrize("recipe", ["paper", "imitate"])
def test_other_learners_fit_the_axes_on_random_play(recipe, tmp_path):
    changes = {"teacher_generations": 1, "polish_after": 2} if recipe == "imitate" else {}
    run = trained(tiny(recipe=recipe, model="retina", retina_readings=4, **changes), tmp_path)
    assert read_agent(run).extractor.arrays["axes"].any()
    assert run.agent.readout[:4].any()


def test_random_colours_are_seen_as_outlines():
    plain, coloured = (
        rc.Config.from_yaml("evolve", env_kwargs={"domain_randomize": x}) for x in (False, True)
    )
    assert (plain.retina_sees, coloured.retina_sees) == ("colours", "outlines")
    assert coloured.frame_skip == plain.frame_skip


def test_the_default_on_car_racing_has_no_cnn():
    with pytest.raises(rc.InputError, match="model='rcrc'"):
        rc.build_visual_model(rc.Config.from_yaml("evolve"))


def test_focused_sines_can_multiply_the_leading_components():
    def error(focus):
        extractor = learner_for(rc.Config.from_yaml("evolve", retina_focus=focus)).player.extractor
        readings = np.random.default_rng(0).normal(size=(2000, extractor.reading_count)).astype("f4")
        inputs = np.hstack([readings, extractor.more_features(readings, 200)])
        product = readings[:, 0] * readings[:, 1]
        return np.std(inputs[1500:] @ np.linalg.lstsq(inputs[:1500], product[:1500])[0] - product[1500:])

    assert error(3) < 0.5 < 0.9 < error(None)


def test_products_let_a_picture_mean_the_opposite_after_another_action():
    def error(products):
        extractor = learner_for(config_for(PICTURE, retina_products=products)).player.extractor
        random = np.random.default_rng(0)
        is_left, logits = random.random(400) < 0.5, random.choice([-1, 1], (400, 2)).astype("f4")
        pictures = np.zeros((400, 16, 16, 3), np.uint8)
        pictures[is_left, 6:10, 2:6] = pictures[~is_left, 6:10, 10:14] = 255
        features = extractor.refitted(extractor.numbers([pictures]), logits, np.zeros(400, bool))[1][1:]
        is_ahead = is_left[1:] == (logits[:-1, 0] < 0)
        readings = np.column_stack([features[:, : extractor.reading_count], features[:, -1]])
        return np.std(readings @ np.linalg.lstsq(readings, is_ahead)[0] - is_ahead)

    assert error(True) < 0.01 < 0.4 < error(False)


def test_too_many_products_are_refused():
    def choices():
        return Toy(deepcopy(PICTURE), gym.spaces.Discrete(50))

    with pytest.raises(rc.InputError, match="retina_products would give 9,792 readings"):
        learner_for(rc.Config.from_yaml("evolve", env=choices, max_steps=5, retina_products=True))


@pytest.mark.parametrize("env", ["CarRacing-v3", "GoalMaze-v0", "CartPole-v1"])
def test_the_recipes_own_file_means_what_its_name_does(env):
    assert rc.Config.from_yaml(PARAMS / "evolve.yaml", env=env) == rc.Config.from_yaml("evolve", env=env)


def test_fine_tuning_keeps_the_axes_while_they_suit(tmp_path):
    config = config_for(PICTURE, generations=2, episodes=16)
    first = trained(config, tmp_path / "first")
    for generations in (1, 2):
        rc.train(config.replace(generations=generations), tmp_path / "tuned", 1, start_from=first)
    with np.load(tmp_path / "tuned/checkpoint.npz") as arrays:
        np.testing.assert_array_equal(arrays["extractor.axes"], read_agent(first).extractor.arrays["axes"])


def test_fine_tuning_takes_the_learners_values_for_the_agents_model():
    config = rc.Config.from_yaml("evolve", env_kwargs={"domain_randomize": True})
    assert (
        Start.of("carracing-evolve").adapted(config).damping
        == config.replace(model="rcrc").damping
        != config.damping
    )
