"""The world model: its networks against NumPy and SciPy, and its training as a user meets it."""

import shutil
from dataclasses import replace

import numpy as np
import pytest
from rcrc_kit import CARTPOLE, TINY_WORLD, assert_same_run, drive, make_env, scores_of, tiny, trained
from scipy import special, stats

import rcrc_keras as rc
from rcrc_keras.experiments.rcrc import cost, world_check
from rcrc_keras.models import processor
from rcrc_keras.models.backend import keras
from rcrc_keras.models.extractors.world.course import Course
from rcrc_keras.models.extractors.world.cpu_encoder import CpuEncoder
from rcrc_keras.models.extractors.world.networks import MDNRNN, VAE, build_encoder
from rcrc_keras.training.cma import pretraining

pytestmark = pytest.mark.xdist_group("world")
CONFIG = tiny(model="world", image_size=64, max_steps=10, generations=2, **TINY_WORLD)


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return trained(CONFIG, tmp_path_factory.mktemp("world"))


def test_a_run_that_is_stopped_within_the_vaes_training_resumes_exactly(run, tmp_path, monkeypatch):
    advance, steps = Course.advance, []

    def stopping(course, count, batch):
        steps.append(course.done)
        if len(steps) == 2:
            raise KeyboardInterrupt
        return advance(course, count, batch)

    monkeypatch.setattr(pretraining, "STEPS_A_CHECKPOINT", 1)
    monkeypatch.setattr(Course, "advance", stopping)
    with pytest.raises(KeyboardInterrupt):
        trained(CONFIG, tmp_path)
    trained(CONFIG.replace(generations=1), tmp_path)
    resumed = trained(CONFIG, tmp_path)
    assert steps == [0, 1, 1, 0, 1]
    assert_same_run(resumed, run)
    np.testing.assert_equal(resumed.agent.extractor.arrays, run.agent.extractor.arrays)
    assert run.history.frames.tolist() == [80, 120]  # the first counts the random play


def test_its_agent_saves_acts_evaluates_and_records(run, tmp_path):
    run.agent.save(tmp_path / "copy.keras")
    agent = rc.load_agent(tmp_path / "copy.keras")
    _, actions, score = drive(agent, make_env(CONFIG), 0)
    assert np.ptp(actions, axis=0).any()
    assert scores_of(agent, 1, max_steps=10) == pytest.approx([score])
    rc.record(agent, tmp_path / "lap.gif", max_steps=3)
    assert (tmp_path / "lap.gif").read_bytes().startswith(b"GIF")


def test_the_features_are_the_originals_encoder_and_lstm(run):
    extractor, random = run.agent.extractor, np.random.default_rng(0)
    arrays, states, (h, c) = extractor.arrays, extractor.initial_states(2), np.zeros((2, 2, 6))
    previous = np.zeros((2, 7))
    for _ in range(3):
        pictures, logits = random.integers(0, 256, (2, 64, 64, 3), np.uint8), random.normal(size=(2, 3))
        x = pictures / 255
        for n in range(1, 5):
            windows = np.lib.stride_tricks.sliding_window_view(x, (4, 4), (1, 2))[:, ::2, ::2]
            x = np.tensordot(windows, arrays[f"conv{n}_kernel"], ([4, 5, 3], [0, 1, 2]))
            x = np.maximum(x + arrays[f"conv{n}_bias"], 0)
        z = x.reshape(2, -1) @ arrays["means_kernel"] + arrays["means_bias"]
        gates = previous @ arrays["lstm_kernel"] + h @ arrays["lstm_recurrent"] + arrays["lstm_bias"]
        enter, keep, new, show = np.split(gates, 4, axis=1)
        c = special.expit(keep) * c + special.expit(enter) * np.tanh(new)
        h, previous = special.expit(show) * np.tanh(c), np.hstack([z, logits.clip(-1, 1)])
        features, states = extractor([pictures], states)
        states = extractor.after(states, logits).astype(np.float32)
        np.testing.assert_allclose(features, np.hstack([z, h, np.ones((2, 1))]), atol=1e-5)


def test_the_mdn_rnns_loss_is_the_mixtures_log_density_on_the_steps_that_exist():
    network, random = MDNRNN(CONFIG, 3), np.random.default_rng(0)
    previous, latents = (random.standard_normal((2, 3, width), np.float32) for width in (7, 4))
    exists = np.float32([[1, 1, 1], [1, 0, 0]])
    log_weights, means, log_scales = map(np.array, network.predicted(previous))
    densities = (np.exp(log_weights) * stats.norm.pdf(latents[..., None], means, np.exp(log_scales))).sum(-1)
    expected = -np.log(densities)[exists > 0].mean()
    assert np.mean(network((previous, latents, exists))) == pytest.approx(expected, rel=1e-4)


def test_the_vaes_loss_is_squared_error_and_the_divergence_beyond_its_free_share():
    network, pictures = VAE(CONFIG, 3), np.full((2, 64, 64, 3), 51, np.uint8)
    noise = np.zeros((2, 4), np.float32)
    for mean, divergence in ((0, 4 * 0.5), (3, 4 * 3**2 / 2)):
        for variable in network.weights:
            variable.assign(np.zeros(variable.shape))
        network.encoder.get_layer("means").bias.assign(np.full(4, mean))
        np.testing.assert_allclose(network((pictures, noise)), 64 * 64 * 3 * 0.3**2 + divergence, rtol=1e-4)


def test_the_notebooks_check_sees_whole_laps_and_needs_the_checkpoint(run, tmp_path):
    laps = world_check.watched_laps(run)
    assert [(lap.seen.shape, lap.predicted.shape) for lap in laps] == [((10, 64, 64, 3),) * 2] * 4
    perfect = [lap._replace(reconstructed=lap.seen, predicted_latents=lap.latents) for lap in laps]
    assert world_check.errors(laps)["Mean squared error"].all()
    assert not world_check.errors(perfect)["Mean squared error"].any()
    assert world_check.watched_laps(rc.Run(tmp_path)) == []


def test_cpu_hours_are_timed_again_only_where_machines_would_be_mixed(run, tmp_path):
    runs = {name: rc.Run(shutil.copytree(run.folder, tmp_path / name)) for name in "ab"}
    hours = cost.hours_of({"a": runs["a"]}, 1)["a"]
    timed = cost.Cost.model_validate_json((tmp_path / "a/cost.json").read_text())
    assert hours[0] * 3600 > timed.pretraining_seconds > 0
    elsewhere = timed.model_copy(update={"pretraining_seconds": 3.6e9, "computed_with": {}})
    (tmp_path / "b/cost.json").write_text(elsewhere.model_dump_json())
    assert cost.hours_of({"b": runs["b"]}, 1)["b"][0] > 1e6
    both = cost.hours_of(runs, 1)
    assert both["a"].equals(hours)
    assert both["b"][0] < 1e6


def test_the_v_model_has_the_same_vae_and_no_memory(run, tmp_path):
    agent = trained(CONFIG.replace(model="vae", generations=1), tmp_path).agent
    assert (agent.readout.shape, agent.extractor.state_size) == ((5, 3), 0)
    np.testing.assert_equal(
        agent.extractor.arrays, {k: run.agent.extractor.arrays[k] for k in agent.extractor.arrays}
    )


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"image_size": 32}, "image_size of 64"),
        ({"search": "gradient"}, "only with CMA-ES"),
        (CARTPOLE, "one picture"),
    ],
)
def test_what_it_cannot_do_is_refused_at_once(settings, words, tmp_path):
    with pytest.raises(rc.InputError, match=words):
        trained(rc.Config(model="world", **settings), tmp_path / "run")
    assert not (tmp_path / "run").exists()


def test_keras_and_rounded_products_give_the_same_step(run):
    extractor, random = run.agent.extractor, np.random.default_rng(0)
    pictures = [random.integers(0, 256, (3, 64, 64, 3), np.uint8)]
    states = random.standard_normal((3, extractor.state_size), np.float32)
    exact = np.hstack(extractor(pictures, states))
    np.testing.assert_array_equal(np.hstack(extractor([pictures[0][:1]], states[:1])), exact[:1])
    rounded = replace(extractor, settings=extractor.settings.model_copy(update={"precision": "int8"}))
    found = np.hstack(rounded(pictures, states))
    np.testing.assert_allclose(found, exact, atol=1e-3)
    assert np.array_equal(found, exact) != processor.has_fast_integers()
    np.testing.assert_allclose(extractor._on_gpu()(*pictures, states), exact, atol=1e-5)


@pytest.mark.parametrize(("channels", "latents"), [(1, 1), (4, 33)])
@pytest.mark.parametrize(("dtype", "error"), [(np.float32, 1e-5), (np.int16, 5e-3)])
@pytest.mark.parametrize("weights", [np.positive, np.abs])  # sums are largest where all have one sign
def test_the_cpu_encoder_agrees_with_keras(channels, latents, dtype, error, weights):
    encoder, random = build_encoder(CONFIG.replace(latents=latents), channels), np.random.default_rng(0)
    arrays = [weights(random.normal(0, 0.1, each.shape)).astype(np.float32) for each in encoder.weights]
    for array in arrays[:6]:
        array[..., ::3] = 0
    arrays[4][..., 1] = 0  # which leaves its bias
    encoder.set_weights(arrays)
    pictures = random.integers(0, 256, (4, 64, 64, channels), np.uint8)
    pictures[0], pictures[1] = 0, 255
    expected, code = map(np.array, encoder(pictures))
    size = max(np.abs(expected).max(), 0.1 * np.linalg.norm(code, axis=1).max())  # a lone latent may cancel
    found = CpuEncoder(arrays[::2], arrays[1::2], dtype)(pictures)
    np.testing.assert_allclose(found, expected, atol=error * size)


def test_only_filters_that_no_picture_excites_are_cleared():
    network = VAE(CONFIG, 3)
    layer, pictures = network.encoder.get_layer("conv1"), np.zeros((2, 2, 64, 64, 3), np.uint8)
    pictures[1, 1, :4, :4] = 255
    layer.set_weights([np.ones(layer.kernel.shape), np.tile([-47, -49], 16)])
    before = np.array(network.encoder(pictures[1])[0])
    network.clear_dead_filters(pictures)
    assert layer.kernel.numpy().any(axis=(0, 1, 2)).tolist() == [True, False] * 16
    np.testing.assert_array_equal(network.encoder(pictures[1])[0], before)


def test_the_decoders_first_layer_is_a_transposed_convolution():
    ours = VAE(CONFIG, 3).decoder.get_layer("up128")
    plain, x = (
        keras.layers.Conv2DTranspose(128, 5, 2, activation="relu"),
        np.random.default_rng(0).random((2, 1, 1, 1024)),
    )
    ours.bias.assign(np.linspace(-1, 1, 128))
    plain.build(x.shape)
    plain.set_weights(ours.get_weights())
    np.testing.assert_allclose(ours(x), plain(x), atol=1e-5)
